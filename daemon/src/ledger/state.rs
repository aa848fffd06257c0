//! The present, folded from the records.

use std::collections::{BTreeMap, BTreeSet};

use approvald_log::{Log, Reader, Roster, Stored};
use approvald_schema::assessment::Ground;
use approvald_schema::grant::{Reservation, ReservedCall};
use approvald_schema::record::{Body, PolicyStatus};
use approvald_schema::request::{Close, Closing, Request};
use approvald_schema::sealed::Sealed;
use approvald_schema::standing::Standing;
use approvald_schema::statement::Decision;
use approvald_schema::{Digest, Time};

use super::{Answer, Case, HeldGrant, Likeness};

#[derive(Debug, Default)]
pub struct State {
    pub roster: Roster,
    /// The requests that are open, or whose answer still has an effect, by id.
    pub cases: BTreeMap<Digest, Case>,
    pub standing: BTreeMap<Digest, Standing>,
    /// For each policy file, the content that an approver last trusted.
    pub trusted: BTreeMap<String, Sealed<String>>,
    /// For each policy file, what has been seen of it since it was last in force as written, oldest first.
    pub policies: BTreeMap<String, Vec<SeenPolicy>>,
    /// The frozen agent sessions. `None` stands for every agent.
    pub frozen: BTreeSet<Option<String>>,
    /// Records whose effect has no end, or that end the effect of another such record.
    lasting: BTreeSet<u64>,
}

#[derive(Clone, Copy, Debug)]
pub struct SeenPolicy {
    pub seq: u64,
    pub content: Option<Sealed<String>>,
    pub status: PolicyStatus,
}

impl State {
    pub(super) fn replay(log: &Log) -> anyhow::Result<Self> {
        let mut state = Self::default();
        for stored in log.live()? {
            state.apply(log, &stored)?;
        }
        Ok(state)
    }

    pub fn open_cases(&self) -> impl Iterator<Item = &Case> {
        self.cases.values().filter(|case| case.is_open())
    }

    /// Every grant that is held, usable or not, with its case.
    pub fn grants(&self) -> impl Iterator<Item = (&Case, &HeldGrant)> {
        self.cases.values().filter_map(|case| Some((case, case.grant.as_ref()?)))
    }

    /// Each reservation with its case, and the call that it is for.
    pub fn reservations(&self, log: &Reader) -> anyhow::Result<Vec<(&Case, &Reservation, ReservedCall)>> {
        let mut found = Vec::new();
        for (case, held) in self.grants() {
            for reservation in &held.reserved {
                found.extend(log.unseal(&reservation.call)?.map(|(call, _)| (case, reservation, call)));
            }
        }
        Ok(found)
    }

    pub fn is_frozen(&self, session: &str) -> bool {
        self.frozen.iter().any(|frozen| frozen.as_deref().is_none_or(|frozen| frozen == session))
    }

    /// A record about a case that has been tidied away changes nothing.
    pub(super) fn apply(&mut self, log: &Reader, stored: &Stored) -> anyhow::Result<()> {
        let (seq, time) = (stored.record.seq, stored.record.time);
        if let Some(statement) = self.roster.apply(&stored.record.body)? {
            statement.decisions.into_iter().for_each(|decision| self.decide(seq, decision));
        }
        match &stored.record.body {
            Body::Start { .. } | Body::Rotate { .. } | Body::FirstApprover(_) => _ = self.lasting.insert(seq),
            Body::Request(request) => self.open(log, stored, request)?,
            Body::Close(Close { request, why: Closing::Dismissed { note, .. } }) => {
                self.answer(seq, request, Answer::Denied { note: note.clone(), parts: Vec::new() });
            }
            Body::Close(Close { request, .. }) => _ = self.cases.remove(request),
            Body::Grant(grant) => {
                if let Some(case) = self.cases.get_mut(&grant.request)
                    && let Body::Decision(signed) = log.get(grant.decision)?.record.body
                {
                    case.grant = Some(HeldGrant::new(stored.hash, grant.clone(), signed.approver, time));
                    case.seqs.push(seq);
                }
            }
            Body::Reserve(reservation) => {
                self.on_grant(seq, &reservation.share.grant, |held| held.reserve(reservation))
            }
            Body::Release(share) => self.on_grant(seq, &share.grant, |held| held.release(share)),
            Body::Spend(share) => self.on_grant(seq, &share.grant, |held| held.spend(share)),
            Body::Change(change) => change.under.iter().for_each(|request| _ = self.cases.remove(request)),
            Body::Policy { path, content, status } => {
                let seen = self.policies.entry(path.clone()).or_default();
                if *status == PolicyStatus::Applied {
                    seen.clear();
                }
                seen.push(SeenPolicy { seq, content: *content, status: *status });
            }
            Body::Freeze { session } => {
                self.frozen.insert(session.clone());
                self.lasting.insert(seq);
            }
            _ => {}
        }
        Ok(())
    }

    /// Forgets what no longer matters, and returns the records from which the rest can be folded again.
    pub(super) fn tidy(&mut self) -> BTreeSet<u64> {
        let now = Time::now();
        self.cases.retain(|_, case| case.still_matters(now));
        let cases = self.cases.values().flat_map(|case| &case.seqs);
        let policies = self.policies.values().flatten().map(|seen| &seen.seq);
        cases.chain(policies).chain(&self.lasting).copied().collect()
    }

    fn open(&mut self, log: &Reader, stored: &Stored, request: &Request) -> anyhow::Result<()> {
        let (id, seq, time) = (stored.hash, stored.record.seq, stored.record.time);
        let request = request.clone();
        let (likeness, confirms, answer, grant) = Default::default();
        let mut case = Case { id, seq, time, request, likeness, confirms, answer, grant, seqs: vec![seq] };
        if let Some((shown, _)) = log.unseal(&case.request.shown)? {
            let hunks = case.hunks(log)?;
            let hunks = hunks.iter().map(|(_, hunk)| hunk);
            case.likeness = Some(Likeness::of(&case.request.origin, case.request.topic, &shown, hunks)?);
            let once = shown
                .reasons
                .into_iter()
                .filter(|reason| case.request.files.is_empty() && reason.ground == Ground::ConfirmOnce);
            case.confirms = once.map(|reason| reason.source).collect();
        }
        self.cases.insert(id, case);
        Ok(())
    }

    fn decide(&mut self, seq: u64, decision: Decision) {
        if decision.request().is_none() {
            self.lasting.insert(seq);
        }
        match decision {
            Decision::Approve { request, hunks, .. } => self.answer(seq, &request, Answer::Approved { hunks }),
            Decision::Deny { request, note, parts } => self.answer(seq, &request, Answer::Denied { note, parts }),
            Decision::Keep { request, hunks } => self.answer(seq, &request, Answer::Keep { hunks }),
            Decision::Restore { request, note } => self.answer(seq, &request, Answer::Restore { note }),
            Decision::Revoke { id } => {
                self.standing.remove(&id);
                let grants = self.cases.values_mut().filter_map(|case| case.grant.as_mut());
                grants.filter(|held| held.id == id || held.approver == id).for_each(HeldGrant::revoke);
            }
            Decision::Trust { path, content } => _ = self.trusted.insert(path, content),
            Decision::Thaw { session: None } => self.frozen.clear(),
            Decision::Thaw { session } => _ = self.frozen.remove(&session),
            Decision::Standing { id, standing } => _ = self.standing.insert(id, standing),
            Decision::Enrol { .. } | Decision::Invite { .. } => {}
        }
    }

    fn answer(&mut self, seq: u64, request: &Digest, answer: Answer) {
        if let Some(case) = self.cases.get_mut(request) {
            case.answer = Some(answer);
            case.seqs.push(seq);
        }
    }

    fn on_grant(&mut self, seq: u64, id: &Digest, change: impl FnOnce(&mut HeldGrant)) {
        for case in self.cases.values_mut() {
            if let Some(held) = case.grant.as_mut().filter(|held| held.id == *id) {
                change(held);
                case.seqs.push(seq);
                return;
            }
        }
    }
}
