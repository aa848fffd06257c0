//! One request, and all that has come of it.

use std::collections::{BTreeMap, BTreeSet};

use approvald_schema::event::Agent;
use approvald_schema::grant::Grant;
use approvald_schema::hunk::Change;
use approvald_schema::progress::{Step, Written};
use approvald_schema::record::{self, Accounting};
use approvald_schema::request::{Closing, Request, Topic};
use approvald_schema::statement::Decision;
use approvald_schema::team::Quorum;
use approvald_schema::{Digest, Time};

use super::{Ballot, HeldGrant, Poll, Revocation, Violation};
use crate::Stored;

#[derive(Clone, Debug)]
pub struct Case {
    pub id: Digest,
    pub seq: u64,
    pub time: Time,
    pub request: Request,
    pub grant: Option<HeldGrant>,
    /// On a machine that is in a team.
    pub poll: Option<Poll>,
    /// The numbers of all records about it.
    pub records: Vec<u64>,
    pub(super) stage: Stage,
    /// Why its latest answer could not be carried out.
    pub(super) failure: Option<String>,
    pub(super) written: Option<Written>,
    agent_gone: bool,
    diverted: bool,
    /// The other agent sessions that made the same call.
    joined: Vec<Agent>,
    told: BTreeSet<String>,
    /// By hunk: the lines of context above and below that still place it.
    narrowed: BTreeMap<Digest, (usize, usize)>,
}

#[derive(Clone, Debug)]
pub(super) enum Stage {
    Open,
    Answered(Answer, Answerer),
    /// A keep or restore that a change record has followed.
    CarriedOut(Answer, Answerer),
    Closed(Closure),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Approved { hunks: Vec<Digest>, until: Time },
    Denied { note: Option<String>, parts: Vec<usize> },
    Keep { hunks: Vec<Digest> },
    Restore { note: Option<String> },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answerer {
    /// Who signed, in which record.
    Approver { id: Digest, record: u64, time: Time },
    /// A paired device, which needs no signature to say no.
    Device(String),
}

/// Why a request ended with no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Closure {
    Stale,
    Superseded { by: Digest },
    Covered,
    Withdrawn,
}

impl Case {
    pub(super) fn new(stored: &Stored, request: Request) -> Self {
        let (id, seq, time) = (stored.hash, stored.record.seq, stored.record.time);
        let (grant, failure, written, agent_gone, diverted, joined, told, narrowed) = Default::default();
        let (stage, records) = (Stage::Open, vec![seq]);
        Self {
            id,
            seq,
            time,
            request,
            grant,
            poll: None,
            records,
            stage,
            failure,
            written,
            agent_gone,
            diverted,
            joined,
            told,
            narrowed,
        }
    }

    pub fn is_open(&self) -> bool {
        matches!(self.stage, Stage::Open)
    }

    /// Whether it is open, or is about a change and its answer has yet to be carried out.
    pub fn is_unsettled(&self) -> bool {
        self.is_open() || self.request.topic.is_change() && matches!(self.stage, Stage::Answered(..))
    }

    pub fn answer(&self) -> Option<&Answer> {
        match &self.stage {
            Stage::Answered(answer, _) | Stage::CarriedOut(answer, _) => Some(answer),
            Stage::Open | Stage::Closed(_) => None,
        }
    }

    pub fn answerer(&self) -> Option<&Answerer> {
        match &self.stage {
            Stage::Answered(_, by) | Stage::CarriedOut(_, by) => Some(by),
            Stage::Open | Stage::Closed(_) => None,
        }
    }

    /// The hunks that were approved or kept, if the answer was a yes.
    pub fn accepted(&self) -> Option<&[Digest]> {
        match self.answer()? {
            Answer::Approved { hunks, .. } | Answer::Keep { hunks } => Some(hunks),
            Answer::Denied { .. } | Answer::Restore { .. } => None,
        }
    }

    /// Whether the person said no to the call as it was, wholly or in part.
    pub fn was_denied(&self) -> bool {
        match self.answer() {
            Some(Answer::Denied { .. }) => true,
            Some(Answer::Approved { hunks, .. }) => hunks.len() < self.hunk_ids().count(),
            _ => false,
        }
    }

    pub fn hunk_ids(&self) -> impl Iterator<Item = Digest> {
        self.request.files.iter().flat_map(|file| &file.hunks).map(|hunk| hunk.digest)
    }

    /// The session of the agent that asked first.
    pub fn session(&self) -> Option<&str> {
        self.request.origin.agent.as_ref().map(|agent| agent.session.as_str())
    }

    /// Each agent session that has made this call.
    pub fn askers(&self) -> impl Iterator<Item = &Agent> {
        self.request.origin.agent.iter().chain(&self.joined)
    }

    pub fn was_asked_by(&self, session: &str) -> bool {
        self.askers().any(|asker| asker.session == session)
    }

    /// Whether every agent that had asked was gone when it was answered.
    pub fn agent_was_gone(&self) -> bool {
        self.agent_gone
    }

    /// Whether its hunks are what a confined call wrote to private copies.
    pub fn is_diverted(&self) -> bool {
        self.diverted
    }

    /// A sole asker's grant can hardly be taken without it knowing, so that takes no record of its own.
    pub fn has_told(&self, session: &str) -> bool {
        let took_the_grant = self.joined.is_empty() && self.grant.as_ref().is_some_and(HeldGrant::reached_an_agent);
        took_the_grant || self.told.contains(session)
    }

    /// The change of the hunk `id`, with as much of its context as approved changes have left in place.
    pub fn placed(&self, id: &Digest, change: Change) -> Change {
        match (&change, self.narrowed.get(id)) {
            (Change::Lines(lines), Some((above, below))) => Change::Lines(lines.narrowed(*above, *below)),
            _ => change,
        }
    }

    /// No later record about it could be sound and change a grant, or open it again.
    pub(super) fn is_finished(&self) -> bool {
        match (&self.stage, &self.grant) {
            _ if self.is_unsettled() || self.awaits_grant() => false,
            (_, Some(held)) => held.is_spent(),
            (_, None) => true,
        }
    }

    /// Whether only a quorum of the team can say yes to it.
    pub fn needs_quorum(&self) -> bool {
        self.poll.as_ref().is_some_and(Poll::is_shared)
    }

    /// The votes that answered it. Empty if it is open, or was answered by one of the machine's own approvers.
    pub fn ballots(&self) -> &[Ballot] {
        let (Some(poll), Some(Answerer::Approver { record, .. })) = (&self.poll, self.answerer()) else { return &[] };
        if poll.ballots.last().is_some_and(|last| last.record == *record) { &poll.ballots } else { &[] }
    }

    /// An open request's votes start afresh. An approval that does not meet the new quorum is revoked.
    pub(super) fn set_quorum(&mut self, stored: &Stored, quorum: &Quorum) {
        let poll = Poll { id: stored.hash, seq: stored.record.seq, quorum: quorum.clone(), ballots: Vec::new() };
        if self.is_open() {
            self.poll = Some(poll);
            return;
        }
        let is_met = |hunk: Option<&Digest>| {
            let signers = self.ballots().iter().filter(|ballot| ballot.accepts(hunk));
            Poll::is_met(&quorum.needs, &signers.map(|ballot| ballot.person.as_str()).collect())
        };
        let stands = is_met(None) && self.accepted().unwrap_or_default().iter().all(|hunk| is_met(Some(hunk)));
        if poll.is_shared() && !stands {
            self.grant.iter_mut().for_each(|held| held.revoke(Revocation::Signed));
        }
    }

    /// `poll` is the hash of the `quorum` record that the ballot was signed for.
    pub(super) fn vote(&mut self, poll: Digest, ballot: Ballot, time: Time) -> Result<(), Violation> {
        let about_a_change = matches!(ballot.decision, Decision::Keep { .. } | Decision::Restore { .. });
        let is_asked = self.is_open() && about_a_change == self.request.topic.is_change();
        let hunks: Vec<Digest> = self.hunk_ids().collect();
        let by = Answerer::Approver { id: ballot.signature.signed.approver, record: ballot.record, time };
        let poll = self.poll.as_mut().filter(|own| is_asked && own.id == poll).ok_or(Violation::NotAsked)?;
        if let Some(answer) = poll.cast(ballot, &hunks, time)? {
            self.take(answer, by);
        }
        Ok(())
    }

    /// An answer to a request that is not open has no effect, and nor has one approver's yes where a quorum is needed.
    pub(super) fn decide(&mut self, decision: &Decision, by: Answerer) {
        let answer = match decision.clone() {
            Decision::Approve { .. } | Decision::Keep { .. } if self.needs_quorum() => return,
            Decision::Approve { hunks, until, .. } => Answer::Approved { hunks, until },
            Decision::Deny { note, parts, .. } => Answer::Denied { note, parts },
            Decision::Keep { hunks, .. } => Answer::Keep { hunks },
            Decision::Restore { note, .. } => Answer::Restore { note },
            _ => return,
        };
        self.take(answer, by);
    }

    /// Vouching leaves nothing to do, and nothing to grant.
    fn take(&mut self, answer: Answer, by: Answerer) {
        let is_vouched = self.request.topic == Topic::Vouch && matches!(answer, Answer::Approved { .. });
        self.leave_open(if is_vouched { Stage::CarriedOut(answer, by) } else { Stage::Answered(answer, by) });
    }

    /// Whether it has been approved, and its grant is yet to be minted.
    pub fn awaits_grant(&self) -> bool {
        matches!(self.stage, Stage::Answered(Answer::Approved { .. }, _)) && self.grant.is_none()
    }

    pub(super) fn close(&mut self, why: &Closing) {
        self.leave_open(match why.clone() {
            Closing::Dismissed { device, note } => {
                Stage::Answered(Answer::Denied { note, parts: Vec::new() }, Answerer::Device(device))
            }
            Closing::Stale => Stage::Closed(Closure::Stale),
            Closing::Withdrawn => Stage::Closed(Closure::Withdrawn),
        });
    }

    fn leave_open(&mut self, next: Stage) {
        if self.is_open() {
            (self.stage, self.failure) = (next, None);
        }
    }

    pub(super) fn step(&mut self, step: &Step) {
        match (step.clone(), &self.stage) {
            (Step::Joined { agent }, _) if !self.was_asked_by(&agent.session) => self.joined.push(agent),
            (Step::Narrowed { hunk, before, after }, _) => _ = self.narrowed.insert(hunk, (before, after)),
            (Step::Superseded { by }, Stage::Closed(_)) => self.stage = Stage::Closed(Closure::Superseded { by }),
            (Step::Covered, Stage::Closed(_)) => self.stage = Stage::Closed(Closure::Covered),
            (Step::Diverted, _) => self.diverted = true,
            (Step::AgentGone, _) => self.agent_gone = true,
            (Step::Written(written), _) => self.written = Some(written),
            (Step::Failed { why }, _) => {
                self.failure = Some(why);
                if self.is_unsettled() {
                    self.stage = Stage::Open;
                    self.poll.iter_mut().for_each(|poll| poll.ballots.clear());
                }
            }
            (Step::Told { session }, _) => _ = self.told.insert(session),
            (Step::Joined { .. } | Step::Superseded { .. } | Step::Covered, _) => {}
        }
    }

    /// A change record names it in `under`.
    pub(super) fn carry_out(&mut self, change: &record::Change) {
        if !self.request.topic.is_change() || !self.is_unsettled() {
            return;
        }
        self.stage = match self.stage.clone() {
            Stage::Answered(answer, by) => Stage::CarriedOut(answer, by),
            _ => Stage::Closed(Closure::Withdrawn),
        };
        let failed = change.outcome == Accounting::Unchecked;
        self.failure = failed.then(|| change.note.clone().unwrap_or_default());
    }

    pub(super) fn mint(&mut self, stored: &Stored, grant: &Grant) -> Result<(), Violation> {
        let Stage::Answered(Answer::Approved { hunks, until }, Answerer::Approver { id, record, .. }) = &self.stage
        else {
            return Err(Violation::NotApproved);
        };
        if *record != grant.decision || self.grant.is_some() || self.request.topic.is_change() {
            return Err(Violation::NotApproved);
        }
        let approved: BTreeSet<Digest> = hunks.iter().copied().collect();
        if approved != grant.hunks.iter().copied().collect() || !approved.is_subset(&self.hunk_ids().collect()) {
            return Err(Violation::OtherHunks);
        }
        if grant.until != *until {
            return Err(Violation::OtherTime);
        }
        if (&grant.worktree, &grant.roles) != (&self.request.origin.worktree, &self.request.origin.roles) {
            return Err(Violation::OtherPlace);
        }
        self.grant = Some(HeldGrant::new(stored, grant.clone(), *id));
        Ok(())
    }
}
