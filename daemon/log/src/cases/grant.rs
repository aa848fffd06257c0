//! A grant's units, each of which is used once.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use approvald_schema::grant::{Grant, Reservation, Share};
use approvald_schema::{Digest, Time};

use super::Violation;
use crate::Stored;

/// The daemon reads its clock once to decide and again to write the record.
const GRACE: Duration = Duration::from_secs(60);

/// How far the clock may be set back before the grants from what is now the future stop counting.
const CLOCK_SLACK: Duration = Duration::from_secs(60);

/// A hunk, or the whole of a grant that has none.
type Unit = Option<Digest>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum UnitState {
    Free,
    Reserved,
    Spent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Revocation {
    /// The standing decision that came with its approval was revoked. The first release went on using such a grant,
    /// so doing that does not make a log unsound.
    WithStanding,
    /// A statement revoked the grant, or its approver.
    Signed,
}

#[derive(Clone, Debug)]
pub struct HeldGrant {
    pub id: Digest,
    /// The number of its record.
    pub seq: u64,
    pub minted: Time,
    pub grant: Grant,
    /// Who signed its decision.
    pub approver: Digest,
    pub revoked: Option<Revocation>,
    units: BTreeMap<Unit, UnitState>,
    reservations: Vec<Reservation>,
    reached_an_agent: bool,
}

fn units(hunks: &[Digest]) -> impl Iterator<Item = Unit> {
    hunks.iter().copied().map(Some).chain(hunks.is_empty().then_some(None))
}

impl HeldGrant {
    pub(super) fn new(stored: &Stored, grant: Grant, approver: Digest) -> Self {
        Self {
            id: stored.hash,
            seq: stored.record.seq,
            minted: stored.record.time,
            units: units(&grant.hunks).map(|unit| (unit, UnitState::Free)).collect(),
            grant,
            approver,
            revoked: None,
            reservations: Vec::new(),
            reached_an_agent: false,
        }
    }

    /// Whether a call could take some of it.
    pub fn is_usable(&self, now: Time) -> bool {
        self.revoked.is_none() && self.is_in_time(now) && self.units.values().any(|state| *state == UnitState::Free)
    }

    pub fn is_in_time(&self, now: Time) -> bool {
        now < self.grant.until && self.minted.since(now) < CLOCK_SLACK
    }

    /// Whether the hunk is the grant's, and neither reserved nor spent.
    pub fn is_free(&self, hunk: &Digest) -> bool {
        self.units.get(&Some(*hunk)) == Some(&UnitState::Free)
    }

    pub fn has_spent(&self, hunk: &Digest) -> bool {
        self.units.get(&Some(*hunk)) == Some(&UnitState::Spent)
    }

    /// Those that calls hold now.
    pub fn reservations(&self) -> &[Reservation] {
        &self.reservations
    }

    /// Whether none of it is reserved or spent.
    pub fn is_untouched(&self) -> bool {
        self.units.values().all(|state| *state == UnitState::Free)
    }

    pub fn is_spent(&self) -> bool {
        self.units.values().all(|state| *state == UnitState::Spent)
    }

    /// Whether a call was ever allowed under it. approvald's own write spends hunks without reserving them.
    pub fn reached_an_agent(&self) -> bool {
        self.reached_an_agent
    }

    pub(super) fn reserve(&mut self, reservation: &Reservation, time: Time) -> Result<(), Violation> {
        if self.states_of(&reservation.share)?.contains(&UnitState::Reserved) {
            return Err(Violation::Reserved);
        }
        self.may_be_taken(time)?;
        self.set(&reservation.share, UnitState::Reserved);
        self.reservations.push(reservation.clone());
        self.reached_an_agent = true;
        Ok(())
    }

    pub(super) fn release(&mut self, share: &Share) -> Result<(), Violation> {
        if self.states_of(share)?.contains(&UnitState::Free) {
            return Err(Violation::NotReserved);
        }
        self.set(share, UnitState::Free);
        Ok(())
    }

    /// What was reserved in time can be spent after the grant has ended.
    pub(super) fn spend(&mut self, share: &Share, time: Time) -> Result<(), Violation> {
        if self.states_of(share)?.contains(&UnitState::Free) {
            self.may_be_taken(time)?;
        }
        self.set(share, UnitState::Spent);
        self.reached_an_agent |= self.grant.hunks.is_empty();
        Ok(())
    }

    pub(super) fn revoke(&mut self, how: Revocation) {
        self.revoked = self.revoked.max(Some(how));
    }

    fn may_be_taken(&self, time: Time) -> Result<(), Violation> {
        if self.revoked == Some(Revocation::Signed) {
            Err(Violation::Revoked)
        } else if time > self.grant.until.plus(GRACE) {
            Err(Violation::Expired)
        } else {
            Ok(())
        }
    }

    /// An error if the share names a unit twice, or one that is spent or not the grant's.
    fn states_of(&self, share: &Share) -> Result<Vec<UnitState>, Violation> {
        let mut named = BTreeSet::new();
        let state_of = |unit| self.units.get(&unit).copied().filter(|it| *it != UnitState::Spent && named.insert(unit));
        units(&share.hunks).map(state_of).collect::<Option<_>>().ok_or(Violation::NotGranted)
    }

    fn set(&mut self, share: &Share, state: UnitState) {
        self.units.extend(units(&share.hunks).map(|unit| (unit, state)));
        let is_reserved = |unit| self.units.get(&unit) == Some(&UnitState::Reserved);
        self.reservations.retain(|reservation| units(&reservation.share.hunks).any(is_reserved));
    }
}
