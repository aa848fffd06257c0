//! Rules on one call: passes it, refuses it, finds its answer, or puts it to a person.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use approvald_core::running::Ending;
use approvald_core::situation::Situation;
use approvald_log::Sealer;
use approvald_schema::assessment::Verdict;
use approvald_schema::event::EventKind;
use approvald_schema::record::{Body, Judgement};
use approvald_schema::request::{Close, Closing, Topic};
use approvald_schema::wire::{Need, Ruling};
use approvald_schema::{Digest, Time};

use super::desk::{Allowed, Desk, Ticket};
use super::gated::{Gated, Judged};
use super::{Broker, Handled, Incoming, grants, words};
use crate::guard::{Granted, Window};
use crate::ledger::{Case, State, Tx};

const MAX_OPEN_PER_SESSION: usize = 1000;
const MAX_OPEN: usize = 10_000;

/// From this many identical denials on, the agent is told to stop, and no more of them are logged.
const TOO_OFTEN: u32 = 3;

/// A call either has its ruling without a person, or needs one.
pub(super) enum Screened<'a> {
    Ruled(Ruling),
    Gated(Box<Gated<'a>>),
}

/// What a person has already said about a gated call.
pub(super) enum Found {
    /// With the requests that it came from.
    Grant(Granted, Vec<Digest>),
    /// This very call has been allowed, and is firing the hook again.
    Echo,
    Denial(String, Digest),
}

impl Broker {
    pub(super) fn call(&self, incoming: &Arc<Incoming>, situation: Situation) -> Handled {
        let gated = match self.screen(incoming, situation) {
            Screened::Ruled(ruling) => return Handled::Ruled(ruling),
            Screened::Gated(gated) => gated,
        };
        let wait = match incoming.need {
            Need::Decision { limit_ms, .. } => {
                gated.judged.situation.config().wait.0.min(Duration::from_millis(limit_ms))
            }
            Need::Ahead | Need::Moment | Need::Nothing => Duration::ZERO,
        };
        let mut desk = self.desk.lock();
        let found = self.ledger.write(|tx| self.find(tx, &desk, &gated));
        let handled = match found {
            Ok(Some(found)) => return Handled::Ruled(self.rule(desk, *gated, found)),
            Ok(None) => self.ask(&mut desk, incoming, &gated, wait),
            Err(error) => Err(error),
        };
        handled.unwrap_or_else(|error| Handled::Ruled(unanswered(gated.topic, words::failed(&error))))
    }

    pub(super) fn screen<'a>(&self, incoming: &'a Incoming, situation: Situation) -> Screened<'a> {
        let (call, relayed) = match &incoming.event.kind {
            EventKind::Before(call) => (call, false),
            EventKind::Prompt(call) if situation.config().relay_prompts => (call, true),
            _ => return Screened::Ruled(Ruling::Pass),
        };
        let mut assessment = situation.assess(call);
        if let Need::Decision { unsaved: Some(why), .. } = &incoming.need {
            // Its window was opened ahead, and no window is open while a call is held.
            self.guard.close(&incoming.event.agent, &Ending::Batch { keys: vec![call.key.clone()] });
            approvald_core::saved::Unsaved(why.clone()).add_to(&mut assessment);
        }
        let judged = Judged { agent: &incoming.event.agent, call, situation, assessment, hook: incoming.hook };
        if incoming.need == Need::Ahead {
            let (passes, may_write) = (judged.assessment.verdict() == Verdict::Pass, judged.assessment.may_write());
            let ruling = passes.then(|| self.pass(judged)).filter(|_| may_write);
            return Screened::Ruled(ruling.unwrap_or(Ruling::Undecided));
        }
        match judged.assessment.enforced() {
            Verdict::Refuse => Screened::Ruled(self.refuse(&judged)),
            Verdict::Pass if !relayed => Screened::Ruled(self.pass(judged)),
            _ => match Gated::new(&self.worktrees, judged, relayed) {
                Ok(gated) => Screened::Gated(Box::new(gated)),
                Err(text) => Screened::Ruled(Ruling::Deny(text)),
            },
        }
    }

    fn pass(&self, judged: Judged<'_>) -> Ruling {
        self.passes.fetch_add(1, Ordering::Relaxed);
        if judged.assessment.verdict() > Verdict::Pass {
            self.record_judgement(&judged, true);
        }
        self.open_window(judged, None);
        Ruling::Pass
    }

    fn refuse(&self, judged: &Judged<'_>) -> Ruling {
        let count = self.agents.refused(judged.agent, judged.text_digest());
        if count <= TOO_OFTEN {
            self.record_judgement(judged, false);
        }
        denial(approvald_core::denial::refused(&judged.assessment), count)
    }

    fn record_judgement(&self, judged: &Judged<'_>, observed: bool) {
        let (verdict, level) = (judged.assessment.verdict(), judged.assessment.level());
        let (origin, mut sealer) = (judged.origin(), Sealer::default());
        let recorded = judged.seal(&mut sealer, &judged.shown()).and_then(|shown| {
            self.ledger.append(Body::Judgement(Judgement { origin, verdict, level, observed, shown }), sealer)
        });
        if let Err(error) = recorded {
            tracing::error!("cannot log a verdict: {error:#}");
        }
    }

    fn open_window(&self, judged: Judged<'_>, granted: Option<Granted>) {
        if judged.assessment.may_write() {
            let (shown, Judged { agent, call, situation, assessment, hook }) = (judged.shown(), judged);
            let (agent, key, background) = (agent.clone(), call.key.clone(), call.background);
            self.guard.open(Window { agent, key, background, hook, shown, situation, assessment, granted });
        }
    }

    /// Reserves or spends the grant that it finds.
    pub(super) fn find(&self, tx: &mut Tx, desk: &Desk, gated: &Gated<'_>) -> anyhow::Result<Option<Found>> {
        if self.is_echo(gated) {
            return Ok(Some(Found::Echo));
        }
        let denies = |case: &&Case| {
            case.was_denied()
                && case.likeness.is_some_and(|likeness| likeness.call == gated.likeness.call)
                && desk.askers(case).any(|asker| asker.session == gated.judged.agent.session)
        };
        let denied = tx.state().cases.values().filter(denies).max_by_key(|case| case.seq);
        let denial = denied.map(|case| words::answered(tx.log(), case).map(|text| Found::Denial(text, case.id)));
        let denial = denial.transpose()?;
        // Once a person has rejected some of a patch, its ordinary files need their approval too.
        let Some(granted) = grants::redeem(tx, gated, denial.is_some(), Time::now())? else { return Ok(denial) };
        let used = tx.state().grants().filter(|(_, held)| granted.grants.contains(&held.id));
        let requests = used.map(|(case, _)| case.id).collect();
        Ok(Some(Found::Grant(granted, requests)))
    }

    fn is_echo(&self, gated: &Gated<'_>) -> bool {
        let call = gated.judged.call;
        let mut allowed = self.allowed.lock();
        let Some(calls) = allowed.get_mut(&gated.judged.agent.session) else { return false };
        calls.iter_mut().any(|earlier| match (earlier.likeness, &call.route) {
            (Some((_, text)), _) if gated.topic == Topic::Prompt => text == gated.judged.text_digest(),
            (Some((effect, _)), route) if earlier.key == call.key && effect == gated.likeness.effect => {
                let is_new = route.as_ref().is_none_or(|route| !earlier.routes.contains(route));
                earlier.routes.extend(route.clone());
                is_new
            }
            _ => false,
        })
    }

    /// Acts on what [`Self::find`] found, once that is on record. The desk is let go before the tree is read.
    pub(super) fn rule(&self, desk: parking_lot::MutexGuard<'_, Desk>, gated: Gated<'_>, found: Found) -> Ruling {
        match found {
            Found::Echo => Ruling::Allow,
            Found::Denial(text, request) => {
                self.agents.retract(gated.judged.agent, &[request]);
                denial(text, self.agents.refused(gated.judged.agent, gated.likeness.call))
            }
            Found::Grant(..) if gated.topic == Topic::Prompt => Ruling::Allow,
            Found::Grant(granted, requests) => {
                let Judged { agent, call, .. } = gated.judged;
                self.allowed.lock().entry(agent.session.clone()).or_default().push(Allowed {
                    key: call.key.clone(),
                    routes: call.route.iter().cloned().collect(),
                    likeness: Some((gated.likeness.effect, gated.judged.text_digest())),
                });
                drop(desk);
                self.agents.retract(agent, &requests);
                tracing::info!(session = agent.session, "allowed under a grant");
                self.open_window(gated.judged, Some(granted));
                Ruling::Allow
            }
        }
    }

    fn ask(
        &self,
        desk: &mut Desk,
        incoming: &Arc<Incoming>,
        gated: &Gated<'_>,
        wait: Duration,
    ) -> anyhow::Result<Handled> {
        let agent = gated.judged.agent;
        if gated.topic == Topic::Prompt && wait.is_zero() {
            return Ok(Handled::Ruled(Ruling::Pass));
        }
        let joined = self.ledger.read(|_, state| {
            let case = state.open_cases().find(|case| case.likeness == Some(gated.likeness));
            case.inspect(|case| desk.join(case, agent))
                .map(|case| case.id)
                .ok_or_else(|| is_full(state, &agent.session))
        });
        let request = match joined {
            Ok(request) => request,
            Err(true) => return Ok(Handled::Ruled(unanswered(gated.topic, words::TOO_MANY.to_owned()))),
            Err(false) => self.open_request(desk, gated)?,
        };
        if wait.is_zero() || desk.is_parked(&request) {
            desk.park(request);
            return Ok(Handled::Ruled(unanswered(gated.topic, words::parked(&request, &gated.shown))));
        }
        let (ticket, ruling) = desk.wait(request, Arc::clone(incoming));
        self.ledger.touch();
        tracing::info!(request = request.short(), session = agent.session, "holding");
        Ok(Handled::Held { ticket, wait, ruling })
    }

    /// An open request for the same call with other effects can no longer be redeemed, so it goes stale.
    fn open_request(&self, desk: &mut Desk, gated: &Gated<'_>) -> anyhow::Result<Digest> {
        let mut sealer = Sealer::default();
        let request = gated.request(&self.worktrees, &mut sealer)?;
        let (id, outdated) = self.ledger.write(|tx| {
            let same_call = |case: &&Case| case.likeness.is_some_and(|likeness| likeness.call == gated.likeness.call);
            let outdated: Vec<Digest> = tx.state().open_cases().filter(same_call).map(|case| case.id).collect();
            for request in &outdated {
                tx.note(Body::Close(Close { request: *request, why: Closing::Stale }))?;
            }
            Ok((tx.append(Body::Request(request), sealer)?.hash, outdated))
        })?;
        for waiter in desk.take_all(|waiter| outdated.contains(&waiter.request)) {
            _ = waiter.ruling.send(Ruling::Deny(words::stale(&waiter.request)));
        }
        tracing::info!(request = id.short(), session = gated.judged.agent.session, "asking");
        Ok(id)
    }

    /// Ends a wait that no answer ended. `None` if the answer is on its way after all.
    pub fn give_up(&self, ticket: Ticket, timed_out: bool) -> Option<Ruling> {
        let mut desk = self.desk.lock();
        let waiter = desk.take(ticket)?;
        self.ledger.touch();
        if matches!(waiter.incoming.event.kind, EventKind::Prompt(_)) {
            self.close_unless_awaited(&desk, waiter.request, Closing::Withdrawn);
            return Some(Ruling::Pass);
        }
        if timed_out {
            desk.park(waiter.request);
        }
        let shown = self.ledger.read(|log, state| state.cases.get(&waiter.request)?.shown(log).ok());
        Some(Ruling::Deny(words::parked(&waiter.request, &shown.unwrap_or_default())))
    }

    pub(super) fn close_unless_awaited(&self, desk: &Desk, request: Digest, why: Closing) {
        let closed = self.ledger.write(|tx| {
            let is_open = tx.state().cases.get(&request).is_some_and(Case::is_open);
            if is_open && desk.waiters().all(|(_, waiter)| waiter.request != request) {
                tx.note(Body::Close(Close { request, why }))?;
            }
            Ok(())
        });
        if let Err(error) = closed {
            tracing::error!("cannot close request {}: {error:#}", request.short());
        }
    }
}

fn is_full(state: &State, session: &str) -> bool {
    state.open_cases().count() >= MAX_OPEN
        || state.open_cases().filter(|case| case.session() == Some(session)).count() >= MAX_OPEN_PER_SESSION
}

/// With no answer a call does not run, and a host's own prompt stands.
pub(super) fn unanswered(topic: Topic, text: String) -> Ruling {
    if topic == Topic::Prompt { Ruling::Pass } else { Ruling::Deny(text) }
}

fn denial(text: String, count: u32) -> Ruling {
    Ruling::Deny(if count >= TOO_OFTEN { format!("{text}\n{}", words::stop_retrying(count)) } else { text })
}
