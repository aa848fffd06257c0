//! Holds each open request against the present, so that no card asks about what is no longer so.

use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, Instant};

use approvald_core::situation::Situation;
use approvald_log::Sealer;
use approvald_schema::Digest;
use approvald_schema::assessment::{Assessment, Ground, Verdict};
use approvald_schema::call::Call;
use approvald_schema::confinement::Attempt;
use approvald_schema::event::Agent;
use approvald_schema::hunk::{Hunk, apply};
use approvald_schema::progress::Step;
use approvald_schema::record::Body;
use approvald_schema::request::{Form, Request, Shown, Topic};
use approvald_schema::statement::Decision;
use approvald_schema::wire::Ruling;

use super::Broker;
use super::proposal::{Proposal, seal_files};
use crate::ledger::{Binding, Case, Closure, Tx};
use crate::{card, outcome};

/// A request that takes longer than this to check, as in a repository with a slow filter, is not checked for every
/// listing, but only after `REST` times as long, and when it is answered.
const SLOW: Duration = Duration::from_secs(2);
const REST: u32 = 20;

/// Until when each slow request is left alone.
pub(super) type Resting = HashMap<Digest, Instant>;

enum Freshness {
    Fresh,
    /// The call now passes without an answer.
    Covered,
    /// It would do something else now, or asks for a further reason.
    Stale,
    /// An approved change has moved in beside its hunks, which are now these.
    Moved(Vec<Proposal>),
}

impl Broker {
    pub(super) fn recheck_all(&self) {
        let state = self.ledger.state();
        self.resting.lock().retain(|request, until| state.is_open(request) && Instant::now() < *until);
        for case in state.open_cases().filter(|case| !self.resting.lock().contains_key(&case.id)) {
            let started = Instant::now();
            let freshness = self.freshness(case);
            if started.elapsed() > SLOW {
                self.resting.lock().insert(case.id, Instant::now() + started.elapsed() * REST);
            }
            if let Err(error) = freshness.and_then(|freshness| self.bring_up_to_date(case, freshness)) {
                tracing::warn!("cannot check request {} against the present: {error:#}", case.id.short());
            }
        }
    }

    /// Closes the requests to which these decisions would not do what they say. A no to a stale request is still a no.
    pub(super) fn recheck_before(&self, decisions: &[Decision]) -> anyhow::Result<()> {
        let state = self.ledger.state();
        for decision in decisions {
            let Some(case) = decision.request().and_then(|id| state.cases.get(&id)).filter(|it| it.is_open()) else {
                continue;
            };
            let freshness = self.freshness(case)?;
            if matches!(decision, Decision::Approve { .. }) || matches!(freshness, Freshness::Covered) {
                self.bring_up_to_date(case, freshness)?;
            }
        }
        Ok(())
    }

    /// Whether the grant of an approved request would cover its call if `agent` made that now.
    pub(super) fn still_fits(&self, case: &Case, agent: &Agent) -> bool {
        let Ok((shown, mut hunks)) = self.content_of(case) else { return false };
        hunks.retain(|(id, _)| case.grant.as_ref().is_some_and(|held| held.is_free(id)));
        self.fit_their_files(&hunks)
            && self.read_again(case, &shown, agent).is_none_or(|now| self.was_shown(case, &shown, now))
    }

    fn freshness(&self, case: &Case) -> anyhow::Result<Freshness> {
        let (topic, is_parked) = (case.request.topic, self.desk.lock().is_parked(&case.id));
        if topic.is_change() || matches!(topic, Topic::Prompt | Topic::Vouch) {
            // The guard looks after a change, and a commit stays as it is. The host has dealt with a prompt that no call waits on.
            return Ok(if topic == Topic::Prompt && is_parked { Freshness::Stale } else { Freshness::Fresh });
        }
        let (shown, hunks) = self.content_of(case)?;
        if let Some(attempt) = Attempt::all_in(&shown).first() {
            let is_covered =
                self.policies.situation_at(Path::new(&case.request.origin.worktree), None).always_allows(attempt);
            return Ok(if is_covered { Freshness::Covered } else { Freshness::Fresh });
        }
        if !case.is_diverted()
            && !self.desk.lock().is_awaited(&case.id)
            && case.askers().all(|agent| passes(&self.situation_of(case, agent), &shown))
        {
            return Ok(Freshness::Covered);
        }
        if topic == Topic::Edit {
            self.freshness_of_edit(case, &hunks)
        } else {
            Ok(self.freshness_of_command(case, &shown))
        }
    }

    fn freshness_of_edit(&self, case: &Case, placed: &[(Digest, Hunk)]) -> anyhow::Result<Freshness> {
        if self.fit_their_files(&self.ledger.read(|log, _| case.shown_hunks(log))?) {
            return Ok(Freshness::Fresh);
        }
        let mut files = Vec::new();
        for hunks in placed.chunk_by(|(_, one), (_, other)| one.path == other.path) {
            let (first, Hunk { path, .. }) = &hunks[0];
            let secret =
                self.ledger.read(|log, _| log.unseal::<Hunk>(&(*first).into()))?.is_none_or(|(_, secret)| secret);
            let changes: Vec<_> = hunks.iter().map(|(_, hunk)| &hunk.change).collect();
            match Proposal::carried_over(Path::new(path), self.worktrees.read(Path::new(path))?, &changes, secret) {
                Some(file) => files.push(file),
                None => return Ok(Freshness::Stale),
            }
        }
        Ok(Freshness::Moved(files))
    }

    fn freshness_of_command(&self, case: &Case, shown: &Shown) -> Freshness {
        let Some(now) = case.askers().next().and_then(|agent| self.read_again(case, shown, agent)) else {
            return Freshness::Fresh;
        };
        // A held call that has become harmless still waits for its answer, and a no stops it.
        let is_held_harmless = now.verdict() == Verdict::Pass && self.desk.lock().is_awaited(&case.id);
        if is_held_harmless || self.was_shown(case, shown, now) { Freshness::Fresh } else { Freshness::Stale }
    }

    fn bring_up_to_date(&self, case: &Case, freshness: Freshness) -> anyhow::Result<()> {
        let closure = match freshness {
            Freshness::Fresh => return Ok(()),
            Freshness::Moved(files) => return self.carry_over(case, &files),
            Freshness::Covered => Closure::Covered,
            Freshness::Stale => Closure::Stale,
        };
        let take_waiters = |closed| self.desk.lock().take_all(|waiter| closed && waiter.request == case.id);
        for waiter in self.ledger.write_then(|tx| tx.close(case.id, closure), take_waiters)? {
            self.answer_waiter(waiter, Ruling::Deny(outcome::agent::stale(&case.id)));
        }
        self.post_outcome(case.id);
        Ok(())
    }

    /// Asks again with the hunks as they now lie, unless the agent has done so itself.
    fn carry_over(&self, case: &Case, files: &[Proposal]) -> anyhow::Result<()> {
        let (shown, mut sealer) = (self.ledger.read(|log, _| case.shown(log))?, Sealer::default());
        let binding =
            Binding::of(&case.request.origin, Topic::Edit, &shown, files.iter().flat_map(|file| &file.hunks))?;
        let files = seal_files(&self.worktrees, files, &mut sealer)?;
        let request = Request { shown: card::seal_shown(&mut sealer, &shown, false)?, files, ..case.request.clone() };
        let supersede = |tx: &mut Tx| {
            if !tx.state().is_open(&case.id) {
                return Ok(None);
            }
            let asked =
                tx.state().open_cases().find(|other| tx.state().has_shown(other, &binding)).map(|other| other.id);
            let by = asked.map_or_else(|| tx.append(Body::Request(request), sealer).map(|stored| stored.hash), Ok)?;
            if case.is_diverted() {
                tx.progress(by, Step::Diverted)?;
            }
            tx.supersede(case.id, by).map(|()| Some(by))
        };
        self.ledger.write_then(supersede, |by| by.into_iter().for_each(|by| self.desk.lock().hand_over(case.id, by)))
    }

    fn content_of(&self, case: &Case) -> anyhow::Result<(Shown, Vec<(Digest, Hunk)>)> {
        self.ledger.read(|log, _| Ok((case.shown(log)?, case.hunks(log)?)))
    }

    /// A file that cannot be read just now has not been shown to have moved on.
    fn fit_their_files(&self, hunks: &[(Digest, Hunk)]) -> bool {
        hunks.chunk_by(|(_, one), (_, other)| one.path == other.path).all(|hunks| {
            let Ok(file) = self.worktrees.read(Path::new(&hunks[0].1.path)) else { return true };
            apply(file.as_ref(), hunks.iter().map(|(_, hunk)| &hunk.change)).is_some()
        })
    }

    pub(super) fn passes_once_trusted(&self, case: &Case) -> bool {
        let trusted = case.askers().next().and_then(|agent| self.situation_of(case, agent).once_trusted());
        let shown = || self.ledger.read(|log, _| case.shown(log));
        let is_attempt = |shown: &Shown| case.is_diverted() || !Attempt::all_in(shown).is_empty();
        matches!(case.request.topic, Topic::Command | Topic::Edit)
            && trusted.is_some_and(|trusted| shown().is_ok_and(|shown| !is_attempt(&shown) && passes(&trusted, &shown)))
    }

    /// A shell command as it would be judged now. What any other call does is all in its text.
    fn read_again(&self, case: &Case, shown: &Shown, agent: &Agent) -> Option<Assessment> {
        let is_shell = shown.form == Some(Form::Shell);
        is_shell.then(|| self.situation_of(case, agent).assess(&Call::shell(&shown.command, &shown.cwd)))
    }

    fn was_shown(&self, case: &Case, shown: &Shown, now: Assessment) -> bool {
        let now = Shown { parts: now.parts, reasons: now.reasons, ..shown.clone() };
        let binding = Binding::of(&case.request.origin, case.request.topic, &now, []);
        binding.is_ok_and(|binding| self.ledger.state().has_shown(case, &binding))
    }

    fn situation_of(&self, case: &Case, agent: &Agent) -> Situation {
        let host = self.agents.host_of(&agent.session).map(|host| host.pid);
        self.policies.situation_again(agent, &case.request.origin, host)
    }
}

/// Whether the effects that were shown pass in this situation.
fn passes(situation: &Situation, shown: &Shown) -> bool {
    let Some(call) = card::call_to_judge(shown) else { return false };
    let mut assessment = situation.judge().assess(&call, shown.parts.clone());
    // Only the hook can tell whether work can be saved by now.
    let from_the_hook = shown.reasons.iter().filter(|reason| reason.part.is_none() && reason.ground == Ground::Firm);
    assessment.reasons.extend(from_the_hook.cloned());
    assessment.enforced() == Verdict::Pass
}
