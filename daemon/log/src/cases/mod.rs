//! The one state machine of requests, grants and standing decisions.
//!
//! It is a pure fold over records: no clock, no storage. The daemon's ledger, the verifier and the audit all use it, so
//! they cannot disagree on what is open, granted, spent or revoked.
//!
//! ```text
//!          ┌─ close ──▶ Closed (stale, superseded, covered, withdrawn)
//! Open ────┼─ deny ───▶ Answered
//!  ▲       ├─ approve ▶ Answered ─ grant ─▶ each unit: free ⇄ reserved ─▶ spent
//!  │       └─ keep or restore ▶ Answered ─ change ─▶ CarriedOut
//!  └─────────── failed ────────────┘
//! ```
//!
//! On a machine in a team, votes take the place of one approver's answer: see [`Poll`].

mod case;
mod content;
mod grant;
mod outcome;
mod poll;

use std::collections::BTreeMap;
use std::sync::Arc;

use approvald_schema::Digest;
use approvald_schema::grant::{Grant, Share};
use approvald_schema::record::{Body, Record};
use approvald_schema::standing::Standing;
use approvald_schema::statement::{Decision, Statement};
use approvald_schema::team::{Act, Signature, SignedVersion, TeamStatement, Vote};

pub use self::case::{Answer, Answerer, Case, Closure};
pub use self::grant::{HeldGrant, Revocation};
pub use self::outcome::{GrantUse, Outcome};
pub use self::poll::{Ballot, Poll};
use crate::Stored;
use crate::team::{self, Edition};

/// A record that breaks a rule, and so has changed nothing. Each completes the sentence "record N …".
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Violation {
    #[error("grants what was not approved, or was granted before")]
    NotApproved,
    #[error("grants other hunks than were requested and approved")]
    OtherHunks,
    #[error("grants until another time than was approved")]
    OtherTime,
    #[error("grants for another worktree or role than was requested")]
    OtherPlace,
    #[error("uses what was never granted, or is spent already")]
    NotGranted,
    #[error("reserves what is reserved already")]
    Reserved,
    #[error("releases what is not reserved")]
    NotReserved,
    #[error("uses a grant that was revoked")]
    Revoked,
    #[error("uses a grant that had expired")]
    Expired,
    #[error("holds a vote that was not asked for")]
    NotAsked,
    #[error("holds one person's second yes")]
    VotedTwice,
}

/// A copy shares the cases that neither side changes.
#[derive(Clone, Debug, Default)]
pub struct Cases {
    by_request: BTreeMap<Digest, Arc<Case>>,
    /// Each grant's request.
    grants: BTreeMap<Digest, Digest>,
    standing: BTreeMap<Digest, HeldStanding>,
    /// The machine's team, and the signature by which it joined. Absent once it has left.
    joined: Option<Joined>,
    forgets_finished: bool,
}

#[derive(Clone, Debug)]
struct Joined {
    team: Digest,
    log: Digest,
    signature: Signature,
}

#[derive(Clone, Debug)]
struct HeldStanding {
    standing: Standing,
    approver: Digest,
    /// The requests that the same statement approved, as when it was offered on a card.
    made_with: Vec<Digest>,
}

/// What a revocation takes with it.
#[derive(Debug, Default)]
pub struct Ended {
    pub standing: Vec<Digest>,
    /// By request.
    pub grants: Vec<(Digest, Revocation)>,
}

impl Cases {
    /// Drops each case as soon as no later record could break a rule about it, so that a long log takes little memory.
    pub fn forgetting_finished() -> Self {
        Self { forgets_finished: true, ..Self::default() }
    }

    pub fn get(&self, request: &Digest) -> Option<&Case> {
        self.by_request.get(request).map(Arc::as_ref)
    }

    pub fn of_grant(&self, grant: &Digest) -> Option<&Case> {
        self.get(self.grants.get(grant)?)
    }

    pub fn values(&self) -> impl Iterator<Item = &Case> {
        self.by_request.values().map(Arc::as_ref)
    }

    /// Those that have been neither revoked nor used up, by id. Some may have run out.
    pub fn standing(&self) -> impl Iterator<Item = (Digest, &Standing)> {
        let is_used_up = |standing: &Standing| {
            let Standing::Unconfined { request, .. } = standing else { return false };
            self.by_request.get(request).is_none_or(|case| case.grant.as_ref().is_some_and(HeldGrant::is_spent))
        };
        self.standing.iter().map(|(id, held)| (*id, &held.standing)).filter(move |(_, standing)| !is_used_up(standing))
    }

    /// Who signed a standing decision.
    pub fn signer_of(&self, standing: &Digest) -> Option<Digest> {
        self.standing.get(standing).map(|held| held.approver)
    }

    /// What revoking `id` ends. It is a grant's, an approver's or a standing decision's.
    pub fn ended_by(&self, id: &Digest) -> Ended {
        let mut ended = Ended::default();
        for (key, held) in &self.standing {
            // What an approver only tightened does no harm, and ending it would loosen the policy unasked.
            let loosens = held.standing.loosens();
            if key == id || held.approver == *id && loosens {
                ended.standing.push(*key);
                let made_with = held.made_with.iter().filter(|_| loosens);
                ended.grants.extend(made_with.map(|request| (*request, Revocation::WithStanding)));
            }
        }
        let is_revoked = |held: &HeldGrant| held.id == *id || held.approver == *id;
        let revoked = self.values().filter(|case| case.grant.as_ref().is_some_and(is_revoked));
        ended.grants.extend(revoked.map(|case| (case.id, Revocation::Signed)));
        ended
    }

    /// Forgets the other cases. A later record about one of them changes nothing.
    pub fn retain(&mut self, keep: impl Fn(&Case) -> bool) {
        self.by_request.retain(|_, case| keep(case));
        self.grants.retain(|_, request| self.by_request.contains_key(request));
    }

    /// Takes in the next record. `statement` is a decision's, whose proof the caller has checked.
    pub fn apply(&mut self, stored: &Stored, statement: Option<&Statement>) -> Result<(), Violation> {
        let record = &stored.record;
        match &record.body {
            Body::Request(request) => {
                self.by_request.insert(stored.hash, Arc::new(Case::new(stored, request.clone())));
            }
            Body::Decision(signed) => {
                statement.into_iter().for_each(|statement| self.decide(record, signed.approver, &statement.decisions));
            }
            Body::Close(close) => _ = self.change(&close.request, record, |case| case.close(&close.why)),
            Body::Progress(progress) => _ = self.change(&progress.request, record, |case| case.step(&progress.step)),
            Body::Change(change) => {
                change.under.iter().for_each(|request| _ = self.change(request, record, |case| case.carry_out(change)));
            }
            Body::Grant(grant) => self.mint(stored, grant)?,
            Body::Reserve(reservation) => {
                self.use_grant(&reservation.share, record, |held| held.reserve(reservation, record.time))?;
            }
            Body::Release(share) => self.use_grant(share, record, |held| held.release(share))?,
            Body::Spend(share) => self.use_grant(share, record, |held| held.spend(share, record.time))?,
            Body::Quorum(quorum) => _ = self.change(&quorum.request, record, |case| case.set_quorum(stored, quorum)),
            Body::Vote(vote) => self.vote(record, vote)?,
            Body::TeamVersion(version) => self.revoke_removed(record, version),
            Body::TeamJoin(signature) => {
                if let Ok(TeamStatement { team, act: Act::Machine { log, .. }, .. }) =
                    team::read_statement(&signature.signed)
                {
                    self.joined = Some(Joined { team, log, signature: signature.clone() });
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn vote(&mut self, record: &Record, Vote { person, signature }: &Vote) -> Result<(), Violation> {
        let Ok(TeamStatement { act: Act::Answer { quorum, decision, .. }, time: signed, until, .. }) =
            team::read_statement(&signature.signed)
        else {
            return Err(Violation::NotAsked);
        };
        let request = decision.request().ok_or(Violation::NotAsked)?;
        let (person, signature) = (person.clone(), signature.clone());
        let ballot = Ballot { person, decision, signature, signed, until, record: record.seq };
        self.change(&request, record, |case| case.vote(quorum, ballot, record.time)).unwrap_or(Err(Violation::NotAsked))
    }

    /// Ends the grants that rest on someone whom this version drops, or all of them if it drops the machine.
    fn revoke_removed(&mut self, record: &Record, version: &SignedVersion) {
        let (Some(joined), Ok(edition)) = (&self.joined, Edition::read(version, None)) else { return };
        let is_removed = edition.speaker(&joined.signature).is_none() || edition.roster.revoked.contains(&joined.log);
        let is_void = |ballot: &Ballot| edition.speaker(&ballot.signature) != Some(&ballot.person);
        let rests_on_removed = |case: &Case, held: &HeldGrant| match case.ballots() {
            [] => edition.roster.revoked.contains(&held.approver),
            ballots => ballots.iter().any(is_void),
        };
        let is_ended =
            |case: &&Case| case.grant.as_ref().is_some_and(|held| is_removed || rests_on_removed(case, held));
        for request in self.values().filter(is_ended).map(|case| case.id).collect::<Vec<_>>() {
            self.change(&request, record, |case| {
                case.grant.iter_mut().for_each(|held| held.revoke(Revocation::Signed))
            });
        }
    }

    fn decide(&mut self, record: &Record, approver: Digest, decisions: &[Decision]) {
        for decision in decisions {
            match decision {
                Decision::Revoke { id } => self.revoke(record, id),
                Decision::Standing { id, standing } => {
                    let made_with = decisions.iter().filter_map(approved_request).collect();
                    self.standing.insert(*id, HeldStanding { standing: standing.clone(), approver, made_with });
                }
                _ => {
                    let Some(request) = decision.request() else { continue };
                    let by = Answerer::Approver { id: approver, record: record.seq, time: record.time };
                    self.change(&request, record, |case| case.decide(decision, by));
                }
            }
        }
    }

    fn revoke(&mut self, record: &Record, id: &Digest) {
        self.joined.take_if(|joined| joined.team == *id);
        let Ended { standing, grants } = self.ended_by(id);
        self.standing.retain(|key, _| !standing.contains(key));
        for (request, how) in grants {
            self.change(&request, record, |case| case.grant.iter_mut().for_each(|held| held.revoke(how)));
        }
    }

    fn mint(&mut self, stored: &Stored, grant: &Grant) -> Result<(), Violation> {
        let minted = self.change(&grant.request, &stored.record, |case| case.mint(stored, grant));
        minted.unwrap_or(Err(Violation::NotApproved))?;
        self.grants.insert(stored.hash, grant.request);
        Ok(())
    }

    fn use_grant(
        &mut self,
        share: &Share,
        record: &Record,
        act: impl FnOnce(&mut HeldGrant) -> Result<(), Violation>,
    ) -> Result<(), Violation> {
        let request = *self.grants.get(&share.grant).ok_or(Violation::NotGranted)?;
        self.change(&request, record, |case| case.grant.as_mut().map(act))
            .flatten()
            .unwrap_or(Err(Violation::NotGranted))
    }

    /// `None` if there is no such case.
    fn change<T>(&mut self, request: &Digest, record: &Record, change: impl FnOnce(&mut Case) -> T) -> Option<T> {
        let case = Arc::make_mut(self.by_request.get_mut(request)?);
        case.records.push(record.seq);
        let result = change(case);
        if self.forgets_finished && case.is_finished() {
            case.grant.iter().for_each(|held| _ = self.grants.remove(&held.id));
            self.by_request.remove(request);
        }
        Some(result)
    }
}

fn approved_request(decision: &Decision) -> Option<Digest> {
    decision.request().filter(|_| matches!(decision, Decision::Approve { .. }))
}
