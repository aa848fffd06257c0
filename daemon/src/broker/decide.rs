//! Takes in what a person decided, and gets it to the agent.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use approvald_schema::approver::Approver;
use approvald_schema::record::Body;
use approvald_schema::request::{Close, Closing, Topic};
use approvald_schema::statement::{Decision, Signed};
use approvald_schema::wire::{Decided, Ruling};
use approvald_schema::{Digest, Time};

use super::desk::{Desk, Ticket, Waiter};
use super::gate::{Screened, unanswered};
use super::{Broker, Incoming, grants, words};
use crate::ledger::{self, Case, State};

const MAX_NOTE: usize = 4000;

impl Broker {
    /// The text to sign.
    pub fn draft(&self, decisions: Vec<Decision>) -> anyhow::Result<String> {
        self.ledger.read(|log, state| {
            check(state, &decisions)?;
            ledger::draft(log, decisions)
        })
    }

    /// All of the statement takes effect or none of it. Returns what came of each decision.
    pub fn decide(&self, signed: Signed) -> anyhow::Result<Vec<Decided>> {
        let decisions = self.ledger.read(|_, state| state.roster.verify(&signed))?.decisions;
        let requests: BTreeSet<Digest> = decisions.iter().filter_map(Decision::request).collect();
        let approves =
            |id: &Digest| decisions.iter().any(|it| matches!(it, Decision::Approve { request, .. } if request == id));
        if let Some(stale) = self.close_stale(|case| approves(&case.id))?.first() {
            bail!("request {} is stale: its file has changed since, so the agent must ask again", stale.short());
        }

        // A waiting call is judged afresh, and takes its grant in the transaction that mints it.
        let waiting = self.waiting(|waiter| approves(&waiter.request));
        let screened: Vec<(Ticket, Screened<'_>)> =
            waiting.iter().map(|(ticket, incoming)| (*ticket, self.screen_again(incoming))).collect();
        let mut desk = self.desk.lock();
        let first = screened.into_iter().filter(|(ticket, _)| desk.waiters().any(|(waiting, _)| waiting == *ticket));
        let first: Vec<(Ticket, Screened<'_>)> = first.collect();
        let found = self.ledger.write(|tx| {
            check(tx.state(), &decisions)?;
            let seq = tx.note(Body::Decision(signed))?.record.seq;
            for decision in &decisions {
                if let Decision::Approve { request, hunks, until } = decision {
                    grants::mint(tx, seq, *request, hunks, *until)?;
                }
            }
            let find = |(_, screened): &(Ticket, Screened<'_>)| match screened {
                Screened::Gated(gated) => self.find(tx, &desk, gated),
                Screened::Ruled(_) => Ok(None),
            };
            first.iter().map(find).collect::<anyhow::Result<Vec<_>>>()
        })?;

        let mut ready = Vec::new();
        for ((ticket, screened), found) in first.into_iter().zip(found) {
            if let (Screened::Gated(gated), Some(found)) = (screened, found) {
                ready.extend(desk.take(ticket).map(|waiter| (waiter, gated, found)));
            }
        }
        let others = desk.take_all(|waiter| requests.contains(&waiter.request));
        let heard: Vec<(Digest, String)> = (ready.iter().map(|(waiter, ..)| waiter).chain(&others))
            .map(|waiter| (waiter.request, waiter.incoming.event.agent.session.clone()))
            .collect();
        drop(desk);
        self.policies.note_confirmations();
        for (waiter, gated, found) in ready {
            _ = waiter.ruling.send(self.rule(self.desk.lock(), *gated, found));
        }
        others.into_iter().for_each(|waiter| self.wake(waiter));
        if decisions.iter().any(|decision| decision.request().is_none()) {
            self.policy_changed();
        }
        Ok(decisions.iter().map(|decision| self.follow_up(decision, &heard)).collect())
    }

    /// A denial from a paired device, which needs no signature.
    pub fn dismiss(&self, request: Digest, device: String, note: Option<String>) -> anyhow::Result<Decided> {
        let decision = Decision::Deny { request, note: note.clone(), parts: Vec::new() };
        let mut desk = self.desk.lock();
        self.ledger.write(|tx| {
            check(tx.state(), std::slice::from_ref(&decision))?;
            tx.note(Body::Close(Close { request, why: Closing::Dismissed { device, note } }))
        })?;
        let waiters = desk.take_all(|waiter| waiter.request == request);
        drop(desk);
        let heard: Vec<_> =
            waiters.iter().map(|waiter| (request, waiter.incoming.event.agent.session.clone())).collect();
        waiters.into_iter().for_each(|waiter| self.wake(waiter));
        Ok(self.follow_up(&decision, &heard))
    }

    /// Stops one agent session, or every agent. It needs no signature, since it only takes away.
    pub fn freeze(&self, session: Option<String>) -> anyhow::Result<()> {
        self.ledger.write(|tx| {
            if !tx.state().frozen.contains(&session) {
                tx.note(Body::Freeze { session })?;
            }
            Ok(())
        })?;
        self.policy_changed();
        Ok(())
    }

    pub fn enrol_first(&self, approver: Approver) -> anyhow::Result<()> {
        self.ledger.write(|tx| {
            ensure!(
                tx.state().roster.approvers().is_empty(),
                "an approver is already enrolled, and must sign for each further one: add --key with their private key"
            );
            tx.note(Body::FirstApprover(approver)).map(drop)
        })
    }

    fn waiting(&self, wanted: impl Fn(&Waiter) -> bool) -> Vec<(Ticket, Arc<Incoming>)> {
        let desk = self.desk.lock();
        let wanted = desk.waiters().filter(|(_, waiter)| wanted(waiter));
        wanted.map(|(ticket, waiter)| (ticket, Arc::clone(&waiter.incoming))).collect()
    }

    fn screen_again<'a>(&self, incoming: &'a Incoming) -> Screened<'a> {
        let Incoming { event, hook, .. } = incoming;
        self.screen(incoming, self.policies.situation(event, self.policies.pin(event), *hook))
    }

    /// Rules on a call whose request has been answered. It does not ask again.
    fn wake(&self, waiter: Waiter) {
        // A no holds even if the call has meanwhile stopped needing a yes.
        let denial = self.ledger.read(|log, state| {
            state.cases.get(&waiter.request).filter(|case| case.was_denied()).map(|case| words::answered(log, case))
        });
        if let Some(text) = denial {
            _ = waiter.ruling.send(Ruling::Deny(text.unwrap_or_else(|error| words::failed(&error))));
            return;
        }
        let ruling = match self.screen_again(&waiter.incoming) {
            Screened::Ruled(ruling) => ruling,
            Screened::Gated(gated) => {
                let desk = self.desk.lock();
                match self.ledger.write(|tx| self.find(tx, &desk, &gated)) {
                    Ok(Some(found)) => self.rule(desk, *gated, found),
                    Ok(None) => unanswered(gated.topic, words::overtaken(&waiter.request)),
                    Err(error) => unanswered(gated.topic, words::failed(&error)),
                }
            }
        };
        _ = waiter.ruling.send(ruling);
    }

    /// Publishes the new policy, and ends the waits that it settles.
    fn policy_changed(&self) {
        self.policies.refresh();
        for (ticket, incoming) in self.waiting(|_| true) {
            if let Screened::Ruled(ruling) = self.screen_again(&incoming) {
                let mut desk = self.desk.lock();
                if let Some(waiter) = desk.take(ticket) {
                    self.close_unless_awaited(&desk, waiter.request, Closing::Withdrawn);
                    _ = waiter.ruling.send(ruling);
                }
            }
        }
    }

    /// Does what a recorded decision still needs. `heard` has the requests and sessions that were waiting.
    fn follow_up(&self, decision: &Decision, heard: &[(Digest, String)]) -> Decided {
        let done = words::done(decision);
        let Some(request) = decision.request() else { return Decided { text: done, failed: false } };
        let outcome = if matches!(decision, Decision::Keep { .. } | Decision::Restore { .. }) {
            self.carry_out(request)
        } else {
            self.deliver(request, matches!(decision, Decision::Approve { .. }), heard)
        };
        match outcome {
            Ok(outcome) => Decided { text: format!("{done} {outcome}"), failed: false },
            Err(error) => Decided { text: format!("{done} But it failed: {error:#}"), failed: true },
        }
    }

    fn deliver(&self, request: Digest, approved: bool, heard: &[(Digest, String)]) -> anyhow::Result<String> {
        let mut desk = self.desk.lock();
        let news = self.ledger.read(|log, state| {
            let news = state.cases.get(&request).map(|case| {
                let askers: Vec<_> = desk.askers(case).cloned().collect();
                anyhow::Ok((askers, words::answered(log, case)?, self.would_apply(&desk, case)))
            });
            desk.forget_settled(state);
            news.transpose()
        })?;
        drop(desk);
        if let Some((askers, notice, applies)) = news {
            if approved && applies {
                return self.apply(request);
            }
            for asker in askers.iter().filter(|asker| !heard.contains(&(request, asker.session.clone()))) {
                self.agents.tell_answer(asker, request, notice.clone());
            }
        }
        let was_waiting = heard.iter().any(|(id, _)| *id == request);
        if was_waiting {
            self.agents.answered(request);
            self.ledger.touch();
        }
        Ok(match (was_waiting, approved) {
            (true, _) => "The agent was waiting, and has its answer.",
            (false, true) => "The agent will be told at its next step, and the call passes when it retries.",
            (false, false) => "The agent will be told at its next step.",
        }
        .to_owned())
    }

    /// An edit whose every agent has gone will not be retried, so approving it writes it.
    pub(super) fn would_apply(&self, desk: &Desk, case: &Case) -> bool {
        case.request.topic == Topic::Edit && desk.askers(case).all(|asker| self.agents.is_gone(&asker.session))
    }
}

/// Whether each decision makes sense now. Who may make it is the roster's business.
fn check(state: &State, decisions: &[Decision]) -> anyhow::Result<()> {
    ensure!(!decisions.is_empty(), "the statement decides nothing");
    let mut seen = BTreeSet::new();
    for decision in decisions {
        if let Decision::Revoke { id } = decision {
            let known = state.standing.contains_key(id) || state.grants().any(|(_, held)| held.id == *id);
            ensure!(
                known || state.roster.get(id).is_some(),
                "there is no approver, grant or standing decision {}",
                id.short()
            );
        }
        let Some(id) = decision.request() else { continue };
        let case = state.cases.get(&id).filter(|case| case.is_open() && seen.insert(id));
        let case =
            case.with_context(|| format!("request {} is no longer open; see `approvald pending`", id.short()))?;
        let about_a_change = matches!(decision, Decision::Keep { .. } | Decision::Restore { .. });
        ensure!(
            about_a_change == case.request.topic.is_change(),
            "request {} takes {}",
            id.short(),
            if about_a_change { "approve or deny" } else { "a signed keep or restore" }
        );
        match decision {
            Decision::Approve { until, .. } if *until <= Time::now() => {
                bail!("the approval ran out at {until}; check the clock and approve again")
            }
            Decision::Approve { hunks, .. } | Decision::Keep { hunks, .. } => {
                let (own, chosen): (BTreeSet<_>, BTreeSet<_>) =
                    (case.hunk_ids().collect(), hunks.iter().copied().collect());
                ensure!(
                    chosen.is_subset(&own) && chosen.len() == hunks.len(),
                    "those are not hunks of request {}",
                    id.short()
                );
                ensure!(
                    own.is_empty() || !chosen.is_empty(),
                    "no hunk of request {} was chosen; deny it instead",
                    id.short()
                );
            }
            Decision::Deny { note: Some(note), .. } | Decision::Restore { note: Some(note), .. } => {
                ensure!(note.len() <= MAX_NOTE, "the note is longer than {MAX_NOTE} bytes");
            }
            _ => {}
        }
    }
    Ok(())
}
