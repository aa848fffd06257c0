//! Takes in what a person decided.

use std::collections::BTreeSet;

use anyhow::ensure;
use approvald_schema::Digest;
use approvald_schema::approver::Approver;
use approvald_schema::progress::Step;
use approvald_schema::record::Body;
use approvald_schema::request::{Close, Closing};
use approvald_schema::statement::{Decision, Signed};
use approvald_schema::wire::{Decided, Ruling};

use super::check::check;
use super::desk::Waiter;
use super::gate::Screened;
use super::release::Released;
use super::{Broker, grants, words};
use crate::ledger::{self, Tx};
use crate::outcome;

impl Broker {
    /// The text to sign. A request that has gone stale is found out here, before anybody signs for it.
    pub fn draft(&self, decisions: Vec<Decision>) -> anyhow::Result<String> {
        if let Some(reason) = self.ledger.halted() {
            anyhow::bail!("{reason}");
        }
        self.check_put_backs(&decisions)?;
        self.recheck_before(&decisions)?;
        self.ledger.read(|log, state| {
            check(state, &decisions)?;
            ledger::draft(log, decisions)
        })
    }

    /// All of the statement goes on record or none of it. Returns what came of each decision.
    pub fn decide(&self, signed: Signed) -> anyhow::Result<Vec<Decided>> {
        let decisions = self.ledger.state().roster.verify(&signed)?.decisions;
        self.take_in(&decisions, |tx| self.record_decisions(tx, signed, &decisions))
    }

    /// `put_on_record` appends the decisions with their grants. A vote may leave its request open.
    pub(super) fn take_in(
        &self,
        decisions: &[Decision],
        put_on_record: impl FnOnce(&mut Tx) -> anyhow::Result<()>,
    ) -> anyhow::Result<Vec<Decided>> {
        let requests: BTreeSet<Digest> = decisions.iter().filter_map(Decision::request).collect();
        let changes_policy = decisions.iter().any(|decision| decision.request().is_none());
        if decisions.iter().any(|decision| matches!(decision, Decision::Thaw { .. })) {
            // A freeze that the log lacks could not be lifted.
            self.policies.refresh();
        }
        self.recheck_before(decisions)?;
        self.check_put_backs(decisions)?;

        // A waiting call is judged afresh, and takes its grant in the transaction that mints it.
        let approved = decisions.iter().filter(|decision| matches!(decision, Decision::Approve { .. }));
        let approved: BTreeSet<Digest> = approved.filter_map(Decision::request).collect();
        let waiting = self.desk.lock().waiting(|waiter| approved.contains(&waiter.request));
        let screened: Vec<_> =
            waiting.iter().map(|(ticket, incoming)| (*ticket, self.screen_again(incoming))).collect();
        let mut released: Vec<Released<'_>> = Vec::new();
        let record = |tx: &mut Tx| {
            put_on_record(tx)?;
            for (ticket, screened) in screened {
                let Some(waiter) = self.desk.lock().take_answered(ticket, tx.state()) else { continue };
                released.push(Released { waiter, screened, found: None });
            }
            released.iter_mut().try_for_each(|call| self.find_for(tx, call))?;
            Ok(&released)
        };
        let others = self.ledger.write_then(record, |released| {
            released.iter().for_each(|call| self.note_released(call));
            self.take_waiters(&requests)
        });
        let others = match others {
            Ok(others) => others,
            Err(error) => {
                released.into_iter().for_each(|call| _ = call.waiter.ruling.send(Ruling::Deny(words::failed(&error))));
                return Err(error);
            }
        };

        self.policies.note_confirmations();
        released.into_iter().for_each(|call| self.release(call));
        others.into_iter().for_each(|waiter| self.wake(waiter));
        if changes_policy {
            self.policy_changed();
        }
        let decided = decisions.iter().map(|decision| self.follow_up(decision)).collect();
        self.recheck_all();
        Ok(decided)
    }

    /// A denial from a paired device, which needs no signature.
    pub fn dismiss(&self, request: Digest, device: String, note: Option<String>) -> anyhow::Result<Decided> {
        let decisions = [Decision::Deny { request, note: note.clone(), parts: Vec::new() }];
        self.recheck_before(&decisions)?;
        let record = |tx: &mut Tx| {
            check(tx.state(), &decisions)?;
            tx.note(Body::Close(Close { request, why: Closing::Dismissed { device, note } }))?;
            self.note_if_gone(tx, request)
        };
        let waiters = self.ledger.write_then(record, |()| self.take_waiters(&[request].into()))?;
        waiters.into_iter().for_each(|waiter| self.wake(waiter));
        Ok(self.follow_up(&decisions[0]))
    }

    /// Stops one agent session, or every agent.
    pub fn freeze(&self, session: Option<String>) -> anyhow::Result<()> {
        let frozen = self.policies.freeze(session);
        // A freeze holds even if the hooks' state files cannot be written.
        self.guard.make_calls_wait();
        self.end_settled_waits();
        frozen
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

    fn record_decisions(&self, tx: &mut Tx, signed: Signed, decisions: &[Decision]) -> anyhow::Result<()> {
        check(tx.state(), decisions)?;
        let frozen = tx.state().frozen.clone();
        let team = tx.state().roster.membership().joined().map(|(team, _)| team.id());
        tx.note(Body::Decision(signed))?;
        for decision in decisions {
            match decision {
                Decision::Approve { request, .. } => {
                    grants::mint(tx, *request)?;
                    self.note_if_gone(tx, *request)?;
                }
                Decision::Deny { request, .. } => self.note_if_gone(tx, *request)?,
                Decision::Revoke { id } if team == Some(*id) => tx.renew_quorums()?,
                // In the log's format this lifts every freeze, so those of single sessions are made again.
                Decision::Thaw { session: None } if frozen.contains(&None) => {
                    for session in frozen.iter().filter(|session| session.is_some()) {
                        tx.note(Body::Freeze { session: session.clone() })?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub(super) fn note_if_gone(&self, tx: &mut Tx, request: Digest) -> anyhow::Result<()> {
        let is_gone =
            tx.state().cases.get(&request).is_some_and(|case| case.session().is_some() && self.is_deserted(case));
        if is_gone { tx.progress(request, Step::AgentGone) } else { Ok(()) }
    }

    fn take_waiters(&self, requests: &BTreeSet<Digest>) -> Vec<Waiter> {
        let (state, mut desk) = (self.ledger.state(), self.desk.lock());
        desk.forget_settled(&state);
        desk.take_all(|waiter| requests.contains(&waiter.request) && !state.is_open(&waiter.request))
    }

    pub(super) fn policy_changed(&self) {
        self.policies.refresh();
        self.end_settled_waits();
    }

    /// Ends the waits of the calls that now pass or are refused.
    fn end_settled_waits(&self) {
        let waiting = self.desk.lock().waiting(|_| true);
        for (ticket, incoming) in waiting {
            let Screened::Ruled(ruling) = self.screen_again(&incoming) else { continue };
            let Some(waiter) = self.desk.lock().take(ticket) else { continue };
            self.withdraw_unless_awaited(waiter.request);
            _ = waiter.ruling.send(ruling);
        }
    }

    /// Does what a recorded decision still needs, and says what is then on record.
    fn follow_up(&self, decision: &Decision) -> Decided {
        if let Decision::PutBack { lost, plan } = decision {
            return self.put_back(lost, *plan);
        }
        let done = outcome::person::done(decision);
        let Some(request) = decision.request() else {
            return Decided { text: done + &self.still_frozen(decision), failed: false };
        };
        let recorded = self.carry_out(request).and_then(|()| self.ledger.case(request));
        self.post_outcome(request);
        match recorded {
            Ok(case) => outcome::person::decided(decision, &case, self.resume_command(&case)),
            Err(error) => {
                Decided { text: format!("{done} But what came of it is not on record: {error:#}"), failed: true }
            }
        }
    }

    fn still_frozen(&self, decision: &Decision) -> String {
        let sessions: Vec<String> = self.policies.frozen().into_iter().flatten().collect();
        if sessions.is_empty() || *decision != (Decision::Thaw { session: None }) {
            return String::new();
        }
        format!(
            " But these were also frozen one by one, and stay frozen until each is thawed: {}.",
            sessions.join(", ")
        )
    }
}
