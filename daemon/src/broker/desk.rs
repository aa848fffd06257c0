//! Who is waiting on which request. None of it outlasts the daemon: after a restart every request is parked.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use approvald_schema::Digest;
use approvald_schema::event::Agent;
use approvald_schema::wire::Ruling;
use tokio::sync::oneshot;

use super::Incoming;
use crate::ledger::{Case, State};

/// Names one held call. Earlier calls have lower tickets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(u64);

#[derive(Default)]
pub struct Desk {
    waiters: BTreeMap<Ticket, Waiter>,
    attention: HashMap<Digest, Attention>,
    issued: u64,
}

pub struct Waiter {
    pub request: Digest,
    pub incoming: Arc<Incoming>,
    pub ruling: oneshot::Sender<Ruling>,
}

#[derive(Default)]
struct Attention {
    /// A call has waited its full time, so retries return at once.
    parked: bool,
    /// Other agent sessions that made the same call.
    joined: Vec<Agent>,
}

/// A call that was allowed under a grant.
pub struct Allowed {
    pub key: String,
    /// The hook formats through which it has been allowed, where its key is not the host's own.
    pub routes: Vec<String>,
    /// What it does, and its text. Absent if it was allowed before this start.
    pub likeness: Option<(Digest, Digest)>,
}

impl Desk {
    pub fn with_parked(requests: impl Iterator<Item = Digest>) -> Self {
        let mut desk = Self::default();
        requests.for_each(|request| desk.park(request));
        desk
    }

    pub fn park(&mut self, request: Digest) {
        self.attention.entry(request).or_default().parked = true;
    }

    pub fn is_parked(&self, request: &Digest) -> bool {
        self.attention.get(request).is_some_and(|attention| attention.parked)
    }

    pub fn join(&mut self, case: &Case, agent: &Agent) {
        if !self.askers(case).any(|asker| asker.session == agent.session) {
            self.attention.entry(case.id).or_default().joined.push(agent.clone());
        }
    }

    /// Each agent session that has made this call.
    pub fn askers<'a>(&'a self, case: &'a Case) -> impl Iterator<Item = &'a Agent> {
        let joined = self.attention.get(&case.id).into_iter().flat_map(|attention| &attention.joined);
        case.request.origin.agent.iter().chain(joined)
    }

    pub fn wait(&mut self, request: Digest, incoming: Arc<Incoming>) -> (Ticket, oneshot::Receiver<Ruling>) {
        let (ruling, receiver) = oneshot::channel();
        self.issued += 1;
        self.waiters.insert(Ticket(self.issued), Waiter { request, incoming, ruling });
        (Ticket(self.issued), receiver)
    }

    pub fn waiters(&self) -> impl Iterator<Item = (Ticket, &Waiter)> {
        self.waiters.iter().map(|(ticket, waiter)| (*ticket, waiter))
    }

    pub fn take(&mut self, ticket: Ticket) -> Option<Waiter> {
        self.waiters.remove(&ticket)
    }

    pub fn take_all(&mut self, wanted: impl Fn(&Waiter) -> bool) -> Vec<Waiter> {
        self.waiters.extract_if(.., |_, waiter| wanted(waiter)).map(|(_, waiter)| waiter).collect()
    }

    pub fn forget_settled(&mut self, state: &State) {
        self.attention.retain(|request, _| state.cases.contains_key(request));
    }
}
