//! A gated call: finds what a person has said about it, or puts it to them.

use std::sync::Arc;
use std::time::Duration;

use approvald_log::Sealer;
use approvald_schema::Digest;
use approvald_schema::event::EventKind;
use approvald_schema::record::Body;
use approvald_schema::request::{Request, Topic};
use approvald_schema::wire::{Need, Ruling};

use super::desk::{Ticket, Waiter};
use super::gate::denial;
use super::gated::Gated;
use super::{Broker, Handled, Incoming, grants, words};
use crate::guard::Granted;
use crate::ledger::{Case, Closure, State, Tx};
use crate::outcome;

const MAX_OPEN_PER_SESSION: usize = 1000;
const MAX_OPEN: usize = 10_000;

/// What a person has already said about a gated call.
pub(super) enum Found {
    /// With the requests that it came from.
    Grant(Granted, Vec<Digest>),
    /// This very call has been allowed, and is firing the hook again.
    Echo,
    Denial(String, Digest),
}

/// What the ledger has for a gated call.
enum Placed {
    Answered(Found),
    /// It belongs to this open request, which has replaced the `outdated` ones.
    Asked {
        request: Digest,
        outdated: Vec<Digest>,
    },
    /// It cannot be put to a person.
    Unasked(Ruling),
}

enum Next {
    Act(Found),
    Reply(Handled),
}

impl Broker {
    pub(super) fn ask(&self, incoming: &Arc<Incoming>, gated: Gated<'_>) -> Handled {
        let wait = match incoming.need {
            _ if self.away().is_some() => Duration::ZERO,
            Need::Decision { limit_ms, .. } => {
                gated.judged.situation.config().wait.0.min(Duration::from_millis(limit_ms))
            }
            Need::Begun { .. } | Need::Ahead | Need::Moment | Need::Nothing => Duration::ZERO,
        };
        match self.resolve(incoming, &gated, wait) {
            Ok(Next::Act(found)) => Handled::Ruled(self.act_on(gated, found)),
            Ok(Next::Reply(handled)) => handled,
            Err(error) => Handled::Ruled(unanswered(gated.topic, words::failed(&error))),
        }
    }

    /// Drafting a request runs git, so it is done between two transactions, and only if the first finds it needed.
    fn resolve(&self, incoming: &Arc<Incoming>, gated: &Gated<'_>, wait: Duration) -> anyhow::Result<Next> {
        let mut draft = None;
        loop {
            let seat = |placed: Option<Placed>| placed.map(|placed| self.seat(placed, incoming, gated, wait));
            match self.ledger.write_then(|tx| self.place(tx, gated, wait, draft), seat)? {
                Some(next) => return Ok(next),
                None => draft = Some(gated.request(&self.worktrees)?),
            }
        }
    }

    /// `None` if it takes a new request, and there is no `draft` of one.
    fn place(
        &self,
        tx: &mut Tx,
        gated: &Gated<'_>,
        wait: Duration,
        draft: Option<(Request, Sealer)>,
    ) -> anyhow::Result<Option<Placed>> {
        let agent = gated.judged.agent;
        if let Some(found) = self.find(tx, gated)? {
            return Ok(Some(Placed::Answered(found)));
        }
        if gated.topic == Topic::Prompt && wait.is_zero() {
            return Ok(Some(Placed::Unasked(Ruling::Pass)));
        }
        let shown =
            tx.state().open_cases().find(|case| tx.state().has_shown(case, &gated.binding) && !case.is_diverted());
        if let Some(request) = shown.map(|case| case.id) {
            tx.join(request, agent)?;
            return Ok(Some(Placed::Asked { request, outdated: Vec::new() }));
        }
        if is_full(tx.state(), &agent.session) {
            return Ok(Some(Placed::Unasked(unanswered(gated.topic, words::TOO_MANY.to_owned()))));
        }
        let Some((request, sealer)) = draft else { return Ok(None) };

        // An open request for the same call with other effects could no longer be redeemed.
        let is_outdated = |case: &&Case| tx.state().is_same_call(case, &gated.binding);
        let outdated: Vec<Digest> = tx.state().open_cases().filter(is_outdated).map(|case| case.id).collect();
        let request = tx.append(Body::Request(request), sealer)?.hash;
        outdated.iter().try_for_each(|old| tx.supersede(*old, request))?;
        tracing::info!(request = request.short(), session = agent.session, "asking");
        Ok(Some(Placed::Asked { request, outdated }))
    }

    /// Runs before any other transaction, so that an answer cannot slip in between a request and its waiting call.
    fn seat(&self, placed: Placed, incoming: &Arc<Incoming>, gated: &Gated<'_>, wait: Duration) -> Next {
        let (request, outdated) = match placed {
            Placed::Answered(found) => {
                self.note_allowed(gated, &found);
                return Next::Act(found);
            }
            Placed::Unasked(ruling) => return Next::Reply(Handled::Ruled(ruling)),
            Placed::Asked { request, outdated } => (request, outdated),
        };
        self.agents.keep(gated.judged.agent);
        let mut desk = self.desk.lock();
        for waiter in desk.take_all(|waiter| outdated.contains(&waiter.request)) {
            _ = waiter.ruling.send(Ruling::Deny(outcome::agent::stale(&waiter.request)));
        }
        // Asked again here, since the person may have left while the request was drafted.
        let is_away = self.away().is_some();
        if wait.is_zero() || is_away || desk.is_parked(&request) {
            desk.park(request);
            return Next::Reply(Handled::Ruled(unanswered(gated.topic, self.parked(&request, &gated.shown, is_away))));
        }
        if self.is_cut_off(&request) {
            return Next::Reply(Handled::Ruled(unanswered(gated.topic, self.parked(&request, &gated.shown, is_away))));
        }
        let (ticket, ruling) = desk.wait(request, Arc::clone(incoming));
        self.ledger.touch();
        tracing::info!(request = request.short(), session = gated.judged.agent.session, "holding");
        Next::Reply(Handled::Held { ticket, wait, ruling })
    }

    /// Reserves or spends the grant that it finds. Pass that to [`Self::note_allowed`] before the next transaction.
    pub(super) fn find(&self, tx: &mut Tx, gated: &Gated<'_>) -> anyhow::Result<Option<Found>> {
        if self.allowed.lock().is_echo(gated) {
            return Ok(Some(Found::Echo));
        }
        let (state, session) = (tx.state(), &gated.judged.agent.session);
        let denies =
            |case: &&Case| case.was_denied() && state.is_same_call(case, &gated.binding) && case.was_asked_by(session);
        let denial = match state.cases.values().filter(denies).max_by_key(|case| case.seq) {
            Some(case) => Some((outcome::agent::denial(tx.log(), case)?, case.id)),
            None => None,
        };
        // Once a person has rejected some of a patch, its ordinary files need their approval too.
        if let Some(granted) = grants::redeem(tx, gated, denial.is_some())? {
            let cases = granted.grants.iter().filter_map(|grant| tx.state().cases.of_grant(grant));
            let requests: Vec<Digest> = cases.map(|case| case.id).collect();
            requests.iter().try_for_each(|request| tx.told(*request, session))?;
            return Ok(Some(Found::Grant(granted, requests)));
        }
        let Some((text, request)) = denial else { return Ok(None) };
        tx.told(request, session)?;
        Ok(Some(Found::Denial(text, request)))
    }

    pub(super) fn note_allowed(&self, gated: &Gated<'_>, found: &Found) {
        if matches!(found, Found::Grant(..)) && gated.topic != Topic::Prompt {
            self.allowed.lock().add(gated);
        }
    }

    /// Acts on what [`Self::find`] found, once that is on record.
    pub(super) fn act_on(&self, gated: Gated<'_>, found: Found) -> Ruling {
        let agent = gated.judged.agent;
        match found {
            Found::Echo => Ruling::Allow,
            Found::Denial(text, request) => {
                self.agents.retract(agent, &[request]);
                denial(text, self.agents.refused(agent, gated.binding.call))
            }
            Found::Grant(..) if gated.topic == Topic::Prompt => Ruling::Allow,
            Found::Grant(granted, requests) => {
                self.agents.retract(agent, &requests);
                tracing::info!(session = agent.session, "allowed under a grant");
                self.open_window(gated.judged, Some(granted), None);
                Ruling::Allow
            }
        }
    }

    /// Ends a wait that no answer ended. `None` if the answer is on its way after all.
    pub fn give_up(&self, ticket: Ticket, timed_out: bool) -> Option<Ruling> {
        let waiter = self.desk.lock().take(ticket)?;
        Some(self.leave_unanswered(&waiter, timed_out))
    }

    /// The ruling for a call that has been taken from the desk. With `parks`, its retries return at once.
    pub(super) fn leave_unanswered(&self, waiter: &Waiter, parks: bool) -> Ruling {
        if parks {
            self.desk.lock().park(waiter.request);
        }
        self.ledger.touch();
        if matches!(waiter.incoming.event.kind, EventKind::Prompt(_)) {
            self.withdraw_unless_awaited(waiter.request);
            return Ruling::Pass;
        }
        let shown = self.ledger.read(|log, state| state.cases.get(&waiter.request)?.shown(log).ok());
        Ruling::Deny(self.parked(&waiter.request, &shown.unwrap_or_default(), self.away().is_some()))
    }

    pub(super) fn withdraw_unless_awaited(&self, request: Digest) {
        let withdrawn = self.ledger.write(|tx| {
            let is_awaited = self.desk.lock().is_awaited(&request);
            Ok(!is_awaited && tx.close(request, Closure::Withdrawn)?)
        });
        if let Err(error) = withdrawn {
            tracing::error!("cannot close request {}: {error:#}", request.short());
        }
    }
}

pub(super) fn is_full(state: &State, session: &str) -> bool {
    state.open_cases().count() >= MAX_OPEN
        || state.open_cases().filter(|case| case.session() == Some(session)).count() >= MAX_OPEN_PER_SESSION
}

/// With no answer a call does not run, and a host's own prompt stands.
pub(super) fn unanswered(topic: Topic, text: String) -> Ruling {
    if topic == Topic::Prompt { Ruling::Pass } else { Ruling::Deny(text) }
}
