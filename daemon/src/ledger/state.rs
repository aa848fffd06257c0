//! The present, folded from the records.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use approvald_log::cases::{Answerer, Case, Cases, HeldGrant, Violation};
use approvald_log::{Log, Reader, Roster, Stored};
use approvald_schema::assessment::{Ground, Reason};
use approvald_schema::grant::{Reservation, ReservedCall};
use approvald_schema::record::{Body, PolicyStatus};
use approvald_schema::sealed::Sealed;
use approvald_schema::statement::Decision;
use approvald_schema::{Digest, Time};

use super::Binding;

/// How long a denial or a once-in-a-session confirmation answers further calls in its agent session, and how long an
/// agent can still be told of an outcome.
const ANSWER_STANDS: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Clone, Debug, Default)]
pub struct State {
    pub roster: Roster,
    /// The requests that are open or still have an effect, and some that have lately ceased to.
    pub cases: Cases,
    /// For each policy file, the content that an approver last trusted.
    pub trusted: BTreeMap<String, Sealed<String>>,
    /// For each policy file, what has been seen of it since it was last in force as written, oldest first.
    pub policies: BTreeMap<String, Vec<SeenPolicy>>,
    /// The frozen agent sessions. `None` stands for every agent.
    pub frozen: BTreeSet<Option<String>>,
    /// By request. Absent if the content has been erased.
    unsealed: BTreeMap<Digest, Arc<Unsealed>>,
    /// By grant: its expiry on a clock that cannot be set back.
    deadlines: BTreeMap<Digest, Instant>,
    /// Records whose effect has no end, or that end the effect of another such record.
    lasting: BTreeSet<u64>,
}

#[derive(Clone, Copy, Debug)]
pub struct SeenPolicy {
    pub seq: u64,
    pub content: Option<Sealed<String>>,
    pub status: PolicyStatus,
}

/// Which cases a tidying keeps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Keep {
    /// Before erasing, which spares the content of what is kept.
    Effects,
    /// Also those of whose outcome an agent has yet to hear.
    EffectsAndNews,
}

/// What the daemon needs at hand of a request's sealed content.
#[derive(Debug)]
struct Unsealed {
    binding: Binding,
    /// The sources of the rules for which approving it lasts for the agent session.
    confirms: Vec<String>,
}

impl State {
    pub(super) fn replay(log: &Log) -> anyhow::Result<Self> {
        let mut state = Self::default();
        for stored in log.live()? {
            match state.apply(log, &stored) {
                // It has changed nothing, and verifying the log reports it.
                Err(error) if error.is::<Violation>() => {
                    tracing::warn!("record {} {error}", stored.record.seq);
                }
                applied => applied?,
            }
        }
        Ok(state)
    }

    pub fn open_cases(&self) -> impl Iterator<Item = &Case> {
        self.cases.values().filter(|case| case.is_open())
    }

    pub fn is_open(&self, request: &Digest) -> bool {
        self.cases.get(request).is_some_and(Case::is_open)
    }

    /// Every grant that is held, usable or not, with its case.
    pub fn grants(&self) -> impl Iterator<Item = (&Case, &HeldGrant)> {
        self.cases.values().filter_map(|case| Some((case, case.grant.as_ref()?)))
    }

    pub fn is_usable(&self, held: &HeldGrant) -> bool {
        held.is_usable(Time::now()) && self.deadlines.get(&held.id).is_none_or(|deadline| Instant::now() < *deadline)
    }

    /// Each reservation with its case, and the call that it is for.
    pub fn reservations(&self, log: &Reader) -> anyhow::Result<Vec<(&Case, &Reservation, ReservedCall)>> {
        let mut found = Vec::new();
        for (case, held) in self.grants() {
            for reservation in held.reservations() {
                found.extend(log.unseal(&reservation.call)?.map(|(call, _)| (case, reservation, call)));
            }
        }
        Ok(found)
    }

    pub fn is_frozen(&self, session: &str) -> bool {
        self.frozen.iter().any(|frozen| frozen.as_deref().is_none_or(|frozen| frozen == session))
    }

    /// Whether the request is about this call as the agent made it, whatever it would do by now.
    pub fn is_same_call(&self, case: &Case, call: &Binding) -> bool {
        self.unsealed.get(&case.id).is_some_and(|shown| shown.binding.call == call.call)
    }

    /// Whether the request showed all that this call would do, and each reason for which it asks.
    pub fn has_shown(&self, case: &Case, call: &Binding) -> bool {
        // A further change to a file that was unsettled already gives a reason with the same words.
        let is_carried = |path: &String| call.carries_from.iter().any(|top| Path::new(path).starts_with(top));
        let is_news = |change: &Case| {
            change.request.topic.is_change()
                && change.is_unsettled()
                && change.seq > case.seq
                && change.request.files.iter().any(|file| is_carried(&file.path))
        };
        self.unsealed.get(&case.id).is_some_and(|shown| shown.binding.includes(call))
            && (call.carries_from.is_empty() || !self.cases.values().any(is_news))
    }

    /// The sources of the once-in-a-session rules that approving the request has confirmed.
    pub fn confirmed_by(&self, case: &Case) -> &[String] {
        self.unsealed.get(&case.id).filter(|_| case.accepted().is_some()).map_or(&[], |shown| &shown.confirms)
    }

    pub(super) fn apply(&mut self, log: &Reader, stored: &Stored) -> anyhow::Result<()> {
        let seq = stored.record.seq;
        let statement = self.roster.apply(&stored.record.body)?;
        self.cases.apply(stored, statement.as_ref())?;
        statement.into_iter().flat_map(|statement| statement.decisions).for_each(|decision| self.decide(seq, decision));
        match &stored.record.body {
            Body::Start { .. } | Body::Rotate { .. } | Body::FirstApprover(_) => _ = self.lasting.insert(seq),
            Body::TeamVersion(_) | Body::TeamJoin(_) => _ = self.lasting.insert(seq),
            Body::Request(_) => self.unseal(log, stored.hash)?,
            Body::Grant(grant) => {
                let left = grant.until.since(Time::now().max(stored.record.time));
                self.deadlines.extend(Instant::now().checked_add(left).map(|deadline| (stored.hash, deadline)));
            }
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
    pub(super) fn tidy(&mut self, keep: Keep) -> BTreeSet<u64> {
        let matters = |case: &&Case| self.has_effect(case) || keep == Keep::EffectsAndNews && has_news(case);
        let kept: BTreeSet<Digest> = self.cases.values().filter(matters).map(|case| case.id).collect();
        self.cases.retain(|case| kept.contains(&case.id));
        self.unsealed.retain(|request, _| kept.contains(request));
        self.deadlines.retain(|grant, _| self.cases.of_grant(grant).is_some());
        let cases = self.cases.values().flat_map(|case| &case.records);
        let policies = self.policies.values().flatten().map(|seen| &seen.seq);
        cases.chain(policies).chain(&self.lasting).copied().collect()
    }

    fn has_effect(&self, case: &Case) -> bool {
        case.is_unsettled()
            || (case.was_denied() || !self.confirmed_by(case).is_empty()) && is_recent(case)
            || case.grant.as_ref().is_some_and(|held| self.is_usable(held) || !held.reservations().is_empty())
    }

    fn unseal(&mut self, log: &Reader, request: Digest) -> anyhow::Result<()> {
        let Some(case) = self.cases.get(&request) else { return Ok(()) };
        let Some((shown, _)) = log.unseal(&case.request.shown)? else { return Ok(()) };
        let hunks = case.shown_hunks(log)?;
        let binding = Binding::of(&case.request.origin, case.request.topic, &shown, hunks.iter().map(|(_, it)| it))?;
        let once = shown.reasons.into_iter().filter(|reason| hunks.is_empty() && confirms_once(reason));
        let confirms = once.map(|reason| reason.source).collect();
        self.unsealed.insert(request, Arc::new(Unsealed { binding, confirms }));
        Ok(())
    }

    fn decide(&mut self, seq: u64, decision: Decision) {
        if decision.request().is_none() {
            self.lasting.insert(seq);
        }
        match decision {
            Decision::Trust { path, content } => _ = self.trusted.insert(path, content),
            Decision::Thaw { session: None } => self.frozen.clear(),
            Decision::Thaw { session } => _ = self.frozen.remove(&session),
            _ => {}
        }
    }
}

/// Whether an agent has yet to hear how it ended.
fn has_news(case: &Case) -> bool {
    is_recent(case) && case.askers().any(|asker| !case.has_told(&asker.session))
}

fn is_recent(case: &Case) -> bool {
    let since = match case.answerer() {
        Some(Answerer::Approver { time, .. }) => *time,
        _ => case.time,
    };
    Time::now().since(since) < ANSWER_STANDS
}

fn confirms_once(reason: &Reason) -> bool {
    /// How the first release, which stored no ground, began the source of such a reason.
    const FORMAT_1: &str = "confirm once `";
    match reason.ground {
        Ground::Unstated => reason.source.starts_with(FORMAT_1),
        ground => ground == Ground::ConfirmOnce,
    }
}
