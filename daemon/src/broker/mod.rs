//! Between agents and people: rules on each call, keeps requests open, and takes in decisions.

mod decide;
mod desk;
mod gate;
mod gated;
mod grants;
mod listing;
mod proposal;
mod words;
mod written;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use approvald_core::process::Process;
use approvald_core::running::Ending;
use approvald_schema::event::{Agent, Event, EventKind};
use approvald_schema::record::Body;
use approvald_schema::wire::{Need, Ruling};
use parking_lot::Mutex;
use tokio::sync::oneshot;

pub use self::desk::Ticket;
use self::desk::{Allowed, Desk};
use crate::agents::Agents;
use crate::guard::Guard;
use crate::ledger::Ledger;
use crate::policy::Policies;
use crate::worktrees::Worktrees;

pub struct Broker {
    ledger: Arc<Ledger>,
    policies: Arc<Policies>,
    agents: Arc<Agents>,
    guard: Arc<Guard>,
    worktrees: Arc<Worktrees>,
    /// Taken before the ledger, and held from ruling on a call until the ruling is on record.
    desk: Mutex<Desk>,
    /// For each agent session, the calls that were allowed under a grant and have not ended.
    allowed: Mutex<HashMap<String, Vec<Allowed>>>,
    passes: AtomicU64,
}

/// An event as it reached the socket.
pub struct Incoming {
    pub event: Event,
    pub need: Need,
    /// The hook's process id, from the kernel.
    pub hook: u32,
}

#[must_use]
pub enum Handled {
    Ruled(Ruling),
    /// With a person. If `ruling` has not come after `wait`, or the hook leaves, call [`Broker::give_up`].
    Held {
        ticket: Ticket,
        wait: Duration,
        ruling: oneshot::Receiver<Ruling>,
    },
}

impl Broker {
    pub fn new(
        ledger: Arc<Ledger>,
        policies: Arc<Policies>,
        agents: Arc<Agents>,
        guard: Arc<Guard>,
        worktrees: Arc<Worktrees>,
    ) -> Self {
        let desk = Mutex::new(ledger.read(|_, state| Desk::with_parked(state.open_cases().map(|case| case.id))));
        let (allowed, passes) = Default::default();
        let broker = Self { ledger, policies, agents, guard, worktrees, desk, allowed, passes };
        broker.resume_decisions();
        if let Err(error) = broker.resume_grants() {
            tracing::error!("cannot take up the grants from before this start: {error:#}");
        }
        broker
    }

    /// Also returns the host's process when it is first seen, for [`Self::host_exited`].
    pub fn event(&self, incoming: &Arc<Incoming>) -> (Handled, Option<Process>) {
        let Incoming { event, need, hook } = &**incoming;
        let pin = self.policies.pin(event);
        let host = self.agents.heard(&event.agent, &pin.workspace, *hook);
        if matches!(event.kind, EventKind::Before(_) | EventKind::Prompt(_)) && *need != Need::Nothing {
            return (self.call(incoming, self.policies.situation(event, pin, *hook)), host);
        }
        if !matches!(event.kind, EventKind::After { .. } | EventKind::BatchEnd { .. }) {
            // After a call, the event before it has just done this.
            self.policies.take_in(event, &pin);
        }
        if matches!(event.kind, EventKind::Before(_)) {
            self.passes.fetch_add(1, Ordering::Relaxed);
        }
        if let Some(ending) = Ending::of(&event.kind) {
            self.end(&event.agent, &ending);
        }
        (Handled::Ruled(Ruling::Pass), host)
    }

    pub fn host_exited(&self, host: &Process) {
        self.agents.hosted_by(host).iter().for_each(|agent| self.end(agent, &Ending::Session));
    }

    fn end(&self, agent: &Agent, ending: &Ending) {
        if let Err(error) = self.settle(agent, ending) {
            tracing::error!("cannot settle a reserved grant: {error:#}");
        }
        self.guard.close(agent, ending);
        if *ending == Ending::Session {
            self.agents.ended(&agent.session);
            self.record_passes();
            self.ledger.touch();
        }
    }

    /// Logs how many routine calls have passed since this was last called.
    pub fn record_passes(&self) {
        let count = self.passes.swap(0, Ordering::Relaxed);
        if count > 0 && self.ledger.write(|tx| tx.note(Body::Passes { count })).is_err() {
            self.passes.fetch_add(count, Ordering::Relaxed);
        }
    }
}
