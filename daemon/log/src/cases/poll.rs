//! The votes on one request, and when they come to an answer. This is the one place that decides a quorum.

use std::collections::BTreeSet;

use approvald_schema::statement::Decision;
use approvald_schema::team::{Need, Quorum, Signature};
use approvald_schema::{Digest, Time};

use super::{Answer, Violation};

/// From a `quorum` record on.
#[derive(Clone, Debug)]
pub struct Poll {
    /// The hash of that record.
    pub id: Digest,
    pub seq: u64,
    pub quorum: Quorum,
    /// The last of each person. Once the request is answered, only those that counted.
    pub ballots: Vec<Ballot>,
}

#[derive(Clone, Debug)]
pub struct Ballot {
    pub person: String,
    pub decision: Decision,
    pub signature: Signature,
    /// When its signer made it, and until when it counts.
    pub signed: Time,
    pub until: Time,
    /// The number of its record.
    pub record: u64,
}

impl Ballot {
    /// The hunks that it says yes to. `None` if it says no.
    pub fn accepted(&self) -> Option<&[Digest]> {
        match &self.decision {
            Decision::Approve { hunks, .. } | Decision::Keep { hunks, .. } => Some(hunks),
            _ => None,
        }
    }

    /// With no hunk, whether it says yes at all.
    pub fn accepts(&self, hunk: Option<&Digest>) -> bool {
        self.accepted().is_some_and(|hunks| hunk.is_none_or(|hunk| hunks.contains(hunk)))
    }
}

impl Poll {
    /// Whether an entry of the roster matches, so that no single approver's yes will do.
    pub fn is_shared(&self) -> bool {
        !self.quorum.rules.is_empty()
    }

    pub fn counts(&self, person: &str) -> bool {
        self.quorum.needs.iter().any(|need| need.people.contains(person))
    }

    /// Those whose yes to the hunk stands.
    pub fn signers(&self, hunk: Option<&Digest>, now: Time) -> BTreeSet<&str> {
        let standing = self.ballots.iter().filter(|ballot| now <= ballot.until && ballot.accepts(hunk));
        standing.map(|ballot| ballot.person.as_str()).collect()
    }

    /// What is still needed, each with how many people, for the hunk that is nearest to its quorum.
    pub fn lacking(&self, hunks: &[Digest], now: Time) -> Vec<(usize, &Need)> {
        let lacking = |hunk| {
            let signers = self.signers(hunk, now);
            let needs = self.quorum.needs.iter().map(|need| (need.lacks(&signers), need));
            needs.filter(|(count, _)| *count > 0).collect::<Vec<_>>()
        };
        let nearest =
            hunks.iter().map(Some).map(lacking).min_by_key(|needs| needs.iter().map(|it| it.0).sum::<usize>());
        nearest.unwrap_or_else(|| lacking(None))
    }

    /// Whether these ballots would meet the needs for the hunk, or with none for the whole.
    pub(super) fn is_met(needs: &[Need], signers: &BTreeSet<&str>) -> bool {
        !needs.is_empty() && needs.iter().all(|need| need.lacks(signers) == 0)
    }

    /// The answer, if this ballot brings one about. `hunks` are the request's.
    pub(super) fn cast(&mut self, ballot: Ballot, hunks: &[Digest], now: Time) -> Result<Option<Answer>, Violation> {
        let is_yes = ballot.accepted().is_some();
        if is_yes && !self.counts(&ballot.person) {
            return Err(Violation::NotAsked);
        }
        if is_yes && self.signers(None, now).contains(ballot.person.as_str()) {
            return Err(Violation::VotedTwice);
        }
        let decision = ballot.decision.clone();
        self.ballots.retain(|earlier| earlier.person != ballot.person);
        self.ballots.push(ballot);

        let is_met = |hunk| Self::is_met(&self.quorum.needs, &self.signers(hunk, now));
        let agreed: Vec<Digest> = hunks.iter().filter(|hunk| is_met(Some(hunk))).copied().collect();
        if is_yes && agreed.is_empty() && !(hunks.is_empty() && is_met(None)) {
            return Ok(None);
        }
        self.ballots.retain(|ballot| if is_yes { now <= ballot.until } else { ballot.accepted().is_none() });
        Ok(match decision {
            Decision::Approve { until, .. } => {
                let until = self.ballots.iter().map(|ballot| ballot.until).fold(until, Time::min);
                Some(Answer::Approved { hunks: agreed, until })
            }
            Decision::Keep { .. } => Some(Answer::Keep { hunks: agreed }),
            Decision::Deny { note, parts, .. } => Some(Answer::Denied { note, parts }),
            Decision::Restore { note, .. } => Some(Answer::Restore { note }),
            _ => None,
        })
    }
}
