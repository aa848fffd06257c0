//! Which calls are held on which request. None of it outlasts the daemon: after a restart every request is parked.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use approvald_schema::Digest;
use approvald_schema::wire::Ruling;
use tokio::sync::oneshot;

use super::Incoming;
use crate::ledger::State;

/// Names one held call. Earlier calls have lower tickets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(u64);

#[derive(Default)]
pub struct Desk {
    waiters: BTreeMap<Ticket, Waiter>,
    /// The requests on which a call has waited its full time, so that retries return at once.
    parked: HashSet<Digest>,
    issued: u64,
}

pub struct Waiter {
    pub request: Digest,
    pub incoming: Arc<Incoming>,
    pub ruling: oneshot::Sender<Ruling>,
}

impl Desk {
    pub fn with_parked(requests: impl Iterator<Item = Digest>) -> Self {
        Self { parked: requests.collect(), ..Self::default() }
    }

    pub fn park(&mut self, request: Digest) {
        self.parked.insert(request);
    }

    pub fn is_parked(&self, request: &Digest) -> bool {
        self.parked.contains(request)
    }

    pub fn is_awaited(&self, request: &Digest) -> bool {
        self.waiters.values().any(|waiter| waiter.request == *request)
    }

    pub fn wait(&mut self, request: Digest, incoming: Arc<Incoming>) -> (Ticket, oneshot::Receiver<Ruling>) {
        let (ruling, receiver) = oneshot::channel();
        self.issued += 1;
        self.waiters.insert(Ticket(self.issued), Waiter { request, incoming, ruling });
        (Ticket(self.issued), receiver)
    }

    /// The held calls that `wanted` picks, which stay held.
    pub fn waiting(&self, wanted: impl Fn(&Waiter) -> bool) -> Vec<(Ticket, Arc<Incoming>)> {
        let picked = self.waiters.iter().filter(|(_, waiter)| wanted(waiter));
        picked.map(|(ticket, waiter)| (*ticket, Arc::clone(&waiter.incoming))).collect()
    }

    pub fn take(&mut self, ticket: Ticket) -> Option<Waiter> {
        self.waiters.remove(&ticket)
    }

    /// Leaves the call held while its request is open.
    pub fn take_answered(&mut self, ticket: Ticket, state: &State) -> Option<Waiter> {
        self.waiters.get(&ticket).filter(|waiter| !state.is_open(&waiter.request))?;
        self.take(ticket)
    }

    pub fn take_all(&mut self, wanted: impl Fn(&Waiter) -> bool) -> Vec<Waiter> {
        self.waiters.extract_if(.., |_, waiter| wanted(waiter)).map(|(_, waiter)| waiter).collect()
    }

    /// Has the calls that wait on `old` wait on `new`.
    pub fn hand_over(&mut self, old: Digest, new: Digest) {
        self.waiters.values_mut().filter(|waiter| waiter.request == old).for_each(|waiter| waiter.request = new);
        if self.parked.remove(&old) {
            self.park(new);
        }
    }

    pub fn forget_settled(&mut self, state: &State) {
        self.parked.retain(|request| state.is_open(request));
    }
}
