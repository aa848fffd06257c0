//! The rules of requests and grants: nothing is granted beyond an approval, and nothing is spent twice.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use approvald_schema::grant::{Grant, Share};
use approvald_schema::record::Body;
use approvald_schema::statement::{Decision, Statement};
use approvald_schema::{Digest, Time};

use crate::Stored;

/// The daemon reads its clock once to decide and again to write the record.
const GRACE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Grants {
    open: HashMap<Digest, Asked>,
    /// By request: approvals that have not yet had their grant.
    approved: HashMap<Digest, Approval>,
    /// Grants with something unspent.
    live: HashMap<Digest, Live>,
}

struct Asked {
    worktree: String,
    roles: Vec<String>,
    hunks: BTreeSet<Digest>,
    grantable: bool,
}

struct Approval {
    asked: Asked,
    decision: u64,
    hunks: BTreeSet<Digest>,
    until: Time,
}

struct Live {
    /// Whether each unspent unit is reserved.
    units: HashMap<Unit, bool>,
    until: Time,
    revoked: bool,
}

/// A hunk, or the whole of a grant that has none.
type Unit = Option<Digest>;

fn units(hunks: &[Digest]) -> impl Iterator<Item = Unit> {
    hunks.iter().copied().map(Some).chain(hunks.is_empty().then_some(None))
}

impl Grants {
    /// The error completes the sentence "record N ...".
    pub fn apply(&mut self, stored: &Stored, statement: Option<&Statement>) -> Result<(), &'static str> {
        let (seq, time) = (stored.record.seq, stored.record.time);
        match &stored.record.body {
            Body::Request(request) => {
                let asked = Asked {
                    worktree: request.origin.worktree.clone(),
                    roles: request.origin.roles.clone(),
                    hunks: request.files.iter().flat_map(|file| &file.hunks).map(|hunk| hunk.digest).collect(),
                    grantable: !request.topic.is_change(),
                };
                self.open.insert(stored.hash, asked);
            }
            Body::Close(close) => _ = self.open.remove(&close.request),
            Body::Decision(_) => {
                statement.iter().flat_map(|statement| &statement.decisions).for_each(|each| self.decide(seq, each));
            }
            Body::Grant(grant) => self.mint(stored.hash, grant)?,
            Body::Reserve(reservation) => self.each_unit(&reservation.share, |live, unit, reserved| {
                if reserved {
                    return Err("reserves what is reserved already");
                }
                live.units.insert(unit, true);
                live.usable(time)
            })?,
            Body::Release(share) => self.each_unit(share, |live, unit, reserved| {
                live.units.insert(unit, false);
                reserved.then_some(()).ok_or("releases what is not reserved")
            })?,
            Body::Spend(share) => self.each_unit(share, |live, unit, reserved| {
                live.units.remove(&unit);
                if reserved { Ok(()) } else { live.usable(time) }
            })?,
            _ => {}
        }
        Ok(())
    }

    /// A decision on a request that is not open has no effect.
    fn decide(&mut self, seq: u64, decision: &Decision) {
        match (decision, decision.request().and_then(|request| self.open.remove(&request))) {
            (Decision::Approve { request, hunks, until }, Some(asked)) if asked.grantable => {
                let hunks = hunks.iter().copied().collect();
                self.approved.insert(*request, Approval { asked, decision: seq, hunks, until: *until });
            }
            (Decision::Revoke { id }, _) => _ = self.live.entry(*id).and_modify(|live| live.revoked = true),
            _ => {}
        }
    }

    fn mint(&mut self, id: Digest, grant: &Grant) -> Result<(), &'static str> {
        let approval = self.approved.remove(&grant.request).filter(|approval| approval.decision == grant.decision);
        let Approval { asked, hunks, until, .. } =
            approval.ok_or("grants what was not approved, or was granted before")?;
        if grant.hunks.iter().copied().collect::<BTreeSet<_>>() != hunks || !hunks.is_subset(&asked.hunks) {
            return Err("grants other hunks than were requested and approved");
        }
        if grant.until != until {
            return Err("grants until another time than was approved");
        }
        if grant.worktree != asked.worktree || grant.roles != asked.roles {
            return Err("grants for another worktree or role than was requested");
        }
        self.live
            .insert(id, Live { units: units(&grant.hunks).map(|unit| (unit, false)).collect(), until, revoked: false });
        Ok(())
    }

    /// `act` is told whether the unit is reserved.
    fn each_unit(
        &mut self,
        share: &Share,
        act: impl Fn(&mut Live, Unit, bool) -> Result<(), &'static str>,
    ) -> Result<(), &'static str> {
        const GONE: &str = "uses what was never granted, or is spent already";
        let live = self.live.get_mut(&share.grant).ok_or(GONE)?;
        for unit in units(&share.hunks) {
            let reserved = *live.units.get(&unit).ok_or(GONE)?;
            act(live, unit, reserved)?;
        }
        if live.units.is_empty() {
            self.live.remove(&share.grant);
        }
        Ok(())
    }
}

impl Live {
    fn usable(&self, time: Time) -> Result<(), &'static str> {
        match self {
            Self { revoked: true, .. } => Err("uses a grant that was revoked"),
            Self { until, .. } if time > until.plus(GRACE) => Err("uses a grant that had expired"),
            _ => Ok(()),
        }
    }
}
