//! The daemon's core, put together.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use approvald_core::Home;
use approvald_schema::Time;
use approvald_schema::wire::{LiveAgent, Status};

use crate::agents::{Agents, Labels};
use crate::anchor::{self, Anchors};
use crate::broker::Broker;
use crate::guard::Guard;
use crate::ledger::{Case, Ledger};
use crate::policy::Policies;
use crate::saved::SavedWork;
use crate::worktrees::Worktrees;

/// Its methods block, so call them off the async runtime's threads.
pub struct Daemon {
    pub home: Home,
    pub ledger: Arc<Ledger>,
    pub policies: Arc<Policies>,
    pub agents: Arc<Agents>,
    pub labels: Labels,
    pub guard: Arc<Guard>,
    pub anchors: Arc<Anchors>,
    pub saved: Arc<SavedWork>,
    pub broker: Broker,
    started: Time,
}

impl Daemon {
    pub fn open(home: Home, user_home: &Path) -> anyhow::Result<Self> {
        let worktrees = Arc::new(Worktrees::new(user_home));
        let ledger = Arc::new(Ledger::open(&home).map_err(|error| anchor::explain(&home, error))?);
        let policies = Policies::open(&home, user_home, Arc::clone(&ledger))?;
        let state = ledger.state();
        let askers: HashSet<&str> = state.cases.values().flat_map(Case::askers).map(|it| it.session.as_str()).collect();
        let agents = Arc::new(Agents::open(&home, Arc::clone(&policies), |session| askers.contains(session)));
        let guard = Guard::start(&home, ledger.clone(), policies.clone(), agents.clone(), worktrees.clone())?;
        let saved = Arc::new(SavedWork::new(&home, user_home, None));
        let broker = Broker::new(
            &home,
            ledger.clone(),
            policies.clone(),
            agents.clone(),
            guard.clone(),
            worktrees,
            saved.clone(),
        );
        let anchors = Anchors::new(&home, user_home, ledger.clone(), policies.clone());
        let labels = Labels::open(&home);
        Ok(Self { home, ledger, policies, agents, labels, guard, anchors, saved, broker, started: Time::now() })
    }

    /// Without what the inbox and the notifiers add to it.
    pub fn status(&self) -> anyhow::Result<Status> {
        let (frozen, agents, last_fired) = (self.policies.frozen(), self.agents.live(), self.agents.last_fired());
        let with_level =
            |live: LiveAgent| LiveAgent { confinement: self.broker.confinement_of(&live.agent.session), ..live };
        let agents: Vec<LiveAgent> = agents.into_iter().map(with_level).collect();
        let grant_lifetime = self.policies.config().grant_lifetime;
        let mut status = self.ledger.read(|log, state| {
            let is_frozen = |session: &String| frozen.contains(&None) || frozen.contains(&Some(session.clone()));
            let with_freeze = |live: LiveAgent| LiveAgent { frozen: is_frozen(&live.agent.session), ..live };
            log.head().map(|head| Status {
                version: env!("CARGO_PKG_VERSION").to_owned(),
                pid: std::process::id(),
                url: None,
                started: self.started,
                log: log.id(),
                records: head.size,
                approvers: state.roster.approvers().len(),
                grant_lifetime,
                pending: state.open_cases().count(),
                grants: state.grants().filter(|(_, held)| state.is_usable(held)).count(),
                frozen: frozen.contains(&None),
                away: self.broker.away(),
                agents: agents.into_iter().map(with_freeze).collect(),
                last_fired,
                problems: self.ledger.halted().into_iter().map(str::to_owned).collect(),
            })
        })?;
        if status.approvers == 0 && self.ledger.state().roster.membership().joined().is_none() {
            status
                .problems
                .push("no approver is enrolled, so nothing can be approved; run `approvald setup`".to_owned());
        }
        status.problems.extend(self.policies.problems());
        status.problems.extend(self.guard.problems());
        status.problems.extend(self.anchors.problems());
        status.problems.extend(self.broker.hub_trouble());
        Ok(status)
    }
}
