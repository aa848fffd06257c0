//! Gives a held call its ruling, once its request has been answered or closed. It is never asked about again.

use approvald_schema::wire::Ruling;

use super::ask::{Found, unanswered};
use super::desk::Waiter;
use super::gate::Screened;
use super::{Broker, words};
use crate::ledger::Tx;
use crate::outcome;

/// A held call that has been judged afresh.
pub(super) struct Released<'a> {
    pub waiter: Waiter,
    pub screened: Screened<'a>,
    pub found: Option<Found>,
}

impl Broker {
    /// Does all of the steps below, in a transaction of its own.
    pub(super) fn wake(&self, waiter: Waiter) {
        if let Some(text) = self.denial_of(&waiter) {
            return self.answer_waiter(waiter, Ruling::Deny(text));
        }
        let incoming = waiter.incoming.clone();
        let mut call = Released { screened: self.screen_again(&incoming), waiter, found: None };
        let held = &mut call;
        match self.ledger.write_then(|tx| self.find_for(tx, held).map(|()| held), |call| self.note_released(call)) {
            Ok(()) => self.release(call),
            Err(error) => _ = call.waiter.ruling.send(Ruling::Deny(words::failed(&error))),
        }
    }

    pub(super) fn find_for(&self, tx: &mut Tx, call: &mut Released<'_>) -> anyhow::Result<()> {
        if let Screened::Gated(gated) = &call.screened {
            call.found = self.find(tx, gated)?;
        }
        Ok(())
    }

    pub(super) fn note_released(&self, call: &Released<'_>) {
        if let (Screened::Gated(gated), Some(found)) = (&call.screened, &call.found) {
            self.note_allowed(gated, found);
        }
    }

    pub(super) fn release(&self, Released { waiter, screened, found }: Released<'_>) {
        let ruling = match (screened, found) {
            (Screened::Gated(gated), Some(found)) => self.act_on(*gated, found),
            _ if let Some(text) = self.denial_of(&waiter) => Ruling::Deny(text),
            (Screened::Gated(gated), None) => unanswered(gated.topic, words::overtaken(&waiter.request)),
            (Screened::Ruled(ruling), _) => ruling,
        };
        self.answer_waiter(waiter, ruling);
    }

    /// A no holds even if the call has meanwhile stopped needing a yes.
    fn denial_of(&self, waiter: &Waiter) -> Option<String> {
        self.ledger.read(|log, state| {
            let case = state.cases.get(&waiter.request).filter(|case| case.was_denied())?;
            Some(outcome::agent::denial(log, case).unwrap_or_else(|error| words::failed(&error)))
        })
    }

    pub(super) fn answer_waiter(&self, Waiter { request, incoming, ruling: hook }: Waiter, ruling: Ruling) {
        if hook.send(ruling).is_ok() {
            self.note_told(&incoming.event.agent, &[request]);
        }
    }
}
