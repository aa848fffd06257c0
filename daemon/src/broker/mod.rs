//! Between agents and people: rules on each call, keeps requests open, and takes in decisions.

mod allowed;
mod ask;
mod away;
mod carry_out;
mod check;
mod confined;
mod decide;
mod desk;
mod gate;
mod gated;
mod grants;
mod listing;
mod mail;
mod neighbours;
mod news;
mod passes;
mod proposal;
mod put_back;
mod recheck;
mod release;
mod team;
mod vouch;
mod words;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use approvald_core::Home;
use approvald_core::process::Process;
use approvald_core::running::Ending;
use approvald_schema::event::{Agent, Event, EventKind};
use approvald_schema::wire::{Need, Ruling};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use self::allowed::Allowed;
use self::away::Absence;
use self::confined::Levels;
use self::desk::Desk;
pub use self::desk::Ticket;
use self::gate::Screened;
pub use self::mail::Mail;
pub use self::news::Expected;
use self::recheck::Resting;
use crate::agents::Agents;
use crate::guard::Guard;
use crate::ledger::Ledger;
use crate::policy::Policies;
use crate::saved::SavedWork;
use crate::worktrees::Worktrees;

pub struct Broker {
    home: Home,
    ledger: Arc<Ledger>,
    policies: Arc<Policies>,
    agents: Arc<Agents>,
    guard: Arc<Guard>,
    worktrees: Arc<Worktrees>,
    saved: Arc<SavedWork>,
    absence: Absence,
    /// These four are held only for a moment, and never while another lock is taken.
    desk: Mutex<Desk>,
    allowed: Mutex<Allowed>,
    resting: Mutex<Resting>,
    levels: Mutex<Levels>,
    passes: AtomicU64,
    /// Why the team's hub is out of reach, while it is.
    hub_trouble: Mutex<Option<String>>,
}

/// An event as it reached the socket.
pub struct Incoming {
    pub event: Event,
    pub need: Need,
    /// The hook's process id, from the kernel.
    pub hook: u32,
}

impl Incoming {
    fn host(&self) -> Option<Process> {
        match self.need {
            // A hook in a container counts process ids in its own way.
            Need::Begun { mark, host } if mark.hook == self.hook => Process::find(host),
            _ => Process::host_of(self.hook),
        }
    }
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
        home: &Home,
        ledger: Arc<Ledger>,
        policies: Arc<Policies>,
        agents: Arc<Agents>,
        guard: Arc<Guard>,
        worktrees: Arc<Worktrees>,
        saved: Arc<SavedWork>,
    ) -> Self {
        let desk = Mutex::new(Desk::with_parked(ledger.state().open_cases().map(|case| case.id)));
        let (allowed, resting, passes, hub_trouble) = Default::default();
        let absence = Absence::open(home);
        let (home, levels) = (home.clone(), Mutex::new(Levels::new(home)));
        let broker = Self {
            home,
            levels,
            ledger,
            policies,
            agents,
            guard,
            worktrees,
            saved,
            absence,
            desk,
            allowed,
            resting,
            passes,
            hub_trouble,
        };
        broker.resume_answers();
        broker.post_untold_outcomes();
        broker.collect_abandoned();
        broker
    }

    /// Also returns the host's process when it is first seen, for [`Self::host_exited`].
    pub fn event(&self, incoming: &Arc<Incoming>) -> (Handled, Option<Process>) {
        let Incoming { event, need, hook } = &**incoming;
        if !matches!(need, Need::Begun { .. }) {
            self.guard.await_begun(Some(&event.agent.session));
        }
        let pin = self.policies.pin(event);
        let host = self.agents.heard(&event.agent, &pin.workspace, || incoming.host());
        self.agents.activity.heard(event, &pin.workspace);
        if matches!(event.kind, EventKind::Before(_) | EventKind::Other) && event.agent.subagent.is_none() {
            self.agents.stop_listening(&event.agent.session);
        }
        if matches!(event.kind, EventKind::Before(_) | EventKind::Prompt(_)) && *need != Need::Nothing {
            let handled = match self.screen(incoming, self.policies.situation(event, pin, *hook)) {
                Screened::Ruled(ruling) => Handled::Ruled(ruling),
                Screened::Gated(gated) => self.ask(incoming, *gated),
            };
            return (handled, host);
        }
        if !matches!(event.kind, EventKind::After { .. } | EventKind::BatchEnd { .. }) {
            // After a call, the event before it has just done this.
            self.policies.take_in(event, &pin);
        }
        if let EventKind::Before(call) = &event.kind {
            self.count_pass(&event.agent, call, &[]);
        }
        if let Some(ending) = Ending::of(&event.kind) {
            self.end(&event.agent, &ending);
        }
        (Handled::Ruled(Ruling::Pass), host)
    }

    pub fn host_exited(&self, host: &Process) {
        self.guard.await_begun(None);
        self.agents.hosted_by(host).iter().for_each(|agent| self.end(agent, &Ending::Session));
    }

    fn end(&self, agent: &Agent, ending: &Ending) {
        self.allowed.lock().end(agent, ending);
        self.guard.close(agent, ending);
        self.log_levels(agent, ending);
        if *ending == Ending::Session {
            self.agents.ended(&agent.session);
            self.record_passes();
            self.ledger.touch();
        }
    }
}
