//! The policy in force, and what the hook is told of it.

mod freeze;
mod memory;
mod offers;
mod team;
mod track;
mod watch;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use approvald_classifier::Machine;
use approvald_core::process::Process;
use approvald_core::situation::file::{self, PROJECT_FILE};
use approvald_core::situation::{Situation, SituationBuilder, StateFile, pin, published};
use approvald_core::{Home, RealMachine, settings};
use approvald_schema::Time;
use approvald_schema::config::Config;
use approvald_schema::event::{Agent, Event, EventKind};
use approvald_schema::request::Origin;
use approvald_schema::state::{Hold, InForce, Pin, Project, Run, Shared};
use approvald_schema::wire::{LiveStanding, PolicyFile, PolicyQuery};
use parking_lot::Mutex;
use serde_json::json;

use self::memory::Memory;
pub use self::offers::{Offer, describe, offers_on};
pub use self::team::policy_of;
use self::track::{Kind, Tracked};
use crate::ledger::Ledger;

/// Past this many, the pins are read from their files again.
const MAX_PINS: usize = 10_000;
const PRUNE_EVERY: Duration = Duration::from_secs(24 * 3600);

/// Only `config`, `set_mail` and the setters may be called inside a transaction of the ledger.
pub struct Policies {
    /// With symlinks resolved, so that the log knows `config.toml` by one name.
    home: Home,
    machine: RealMachine,
    ledger: Arc<Ledger>,
    /// Taken before the ledger, and held from reading a changed file until the result is in `memory`.
    tracking: Mutex<()>,
    /// Taken last, and only briefly.
    memory: Mutex<Memory>,
    pins: Mutex<HashMap<(String, Option<String>), Pin>>,
    pruned: Mutex<Instant>,
    watcher: OnceLock<anyhow::Result<notify::RecommendedWatcher>>,
}

impl Policies {
    pub fn open(home: &Home, user_home: &Path, ledger: Arc<Ledger>) -> anyhow::Result<Arc<Self>> {
        let home = Home::new(home.dir().canonicalize()?);
        let machine = RealMachine::new(user_home);
        let first_start = ledger.read(|log, _| log.head())?.size <= 1;
        let user =
            Tracked::of(&ledger, &home.config(), &file::read(&machine, &home.config()), Kind::User { first_start })?;

        // These only hold an agent back, so they are safe to take from a file. `freeze` sets it with the daemon down.
        let before: Shared = StateFile::shared(&home).read().ok().flatten().unwrap_or_default();
        let mut memory = Memory::default();
        memory.unlogged_freezes = before.frozen_unlogged.iter().cloned().map(Some).collect();
        memory.unlogged_freezes.extend(before.frozen.then_some(None));
        memory.shared = Arc::new(Shared {
            user_home: user_home.to_owned(),
            home: Some(home.dir().to_owned()),
            binaries: std::env::current_exe().ok().and_then(|binary| binary.parent().map(Path::to_owned)),
            config: user.config.clone(),
            policy: user.in_force.clone(),
            runs: before.runs.into_iter().filter(is_running).collect(),
            ..before
        });
        memory.user = user;

        let (memory, pruned) = (Mutex::new(memory), Mutex::new(Instant::now()));
        let (tracking, pins, watcher) = Default::default();
        let policies = Arc::new(Self { home, machine, ledger, tracking, memory, pins, pruned, watcher });
        policies.watcher.get_or_init(|| watch::start(&policies.home, Arc::downgrade(&policies)));
        policies.note_confirmations();
        policies.refresh();
        Ok(policies)
    }

    pub fn situation(&self, event: &Event, pin: Pin, hook: u32) -> Situation {
        let session = self.memory.lock().session(&event.agent.session);
        Situation::new(&self.home, self.builder(pin).of_agent(&event.agent, session, Some(hook)))
    }

    /// What `agent` would be in if it repeated a call from `origin`. `host` is the id of its host's process.
    pub fn situation_again(&self, agent: &Agent, origin: &Origin, host: Option<u32>) -> Situation {
        let stored = StateFile::pin(&self.home, &agent.session, agent.subagent.as_deref()).read::<Pin>();
        let created = stored.ok().flatten().unwrap_or_default().created;
        let builder = self.builder(Pin { workspace: origin.worktree.clone().into(), created });
        let session = self.memory.lock().session(&agent.session);
        let mut builder = builder.of_agent(agent, session, host);
        builder.run_roles.clone_from(&origin.roles);
        Situation::new(&self.home, builder)
    }

    /// For an event that needs no ruling: takes in changed policy files, and lets go of what has had its time.
    pub fn take_in(&self, event: &Event, pin: &Pin) {
        self.shared();
        self.policy_in(&pin.workspace);
        if matches!(event.kind, EventKind::Stop { .. } | EventKind::SessionEnd) {
            self.prune();
        }
        if event.kind == EventKind::SessionEnd {
            self.change(|memory| _ = memory.confirmed.remove(&event.agent.session));
        }
    }

    /// Where the agent works.
    pub fn pin(&self, event: &Event) -> Pin {
        let agent = &event.agent;
        let key = (agent.session.clone(), agent.subagent.clone());
        let known = self.pins.lock().get(&key).cloned();
        let pin = pin::follow(&self.home, &self.machine, event, known.clone());
        if known.as_ref() != Some(&pin) && !agent.session.is_empty() {
            let mut pins = self.pins.lock();
            if pins.len() >= MAX_PINS {
                pins.clear();
            }
            pins.insert(key, pin.clone());
        }
        pin
    }

    /// For work in the folder `cwd` by no agent in particular, under the roles of the runs above `process`.
    pub fn situation_at(&self, cwd: &Path, process: Option<u32>) -> Situation {
        let builder = self.builder(Pin { workspace: pin::workspace_at(&self.machine, cwd), created: Vec::new() });
        Situation::new(&self.home, builder.under_runs(process))
    }

    pub fn config(&self) -> Arc<Config> {
        Arc::new(self.memory.lock().shared.config.clone())
    }

    /// Takes in the ledger's state, and publishes it before returning.
    pub fn refresh(&self) {
        let _tracking = self.tracking.lock();
        self.log_freezes();
        let state = self.ledger.state();
        let files: Vec<PathBuf> = state.policies.keys().map(PathBuf::from).collect();
        self.track_user();
        let roots = files.iter().filter(|file| file.ends_with(PROJECT_FILE)).filter_map(|file| file.parent());
        // Main worktrees first, since the linked ones start from them.
        let mut roots: Vec<_> = roots.map(|root| (published::main_worktree(&self.machine, root), root)).collect();
        roots.sort();
        roots.iter().for_each(|(main, root)| self.track_project(root, main.as_deref()));

        let displaced = settings::displaced(&self.home, self.machine.home());
        let mut memory = self.memory.lock();
        Arc::make_mut(&mut memory.shared).displaced = displaced;
        memory.standing = state.cases.standing().map(|(id, standing)| (id, standing.clone())).collect();
        memory.set_frozen(&state.frozen);
        memory.republish(&self.home);
        drop(memory);
        self.ledger.touch();
    }

    /// Remembers which once-in-a-session confirmations the approved requests gave.
    pub fn note_confirmations(&self) {
        let (state, mut given) = (self.ledger.state(), Vec::new());
        for case in state.cases.values() {
            let rules = state.confirmed_by(case).iter();
            given.extend(rules.filter_map(|rule| Some((case.session()?.to_owned(), rule.clone()))));
        }
        if !given.is_empty() {
            self.change(|memory| {
                given
                    .into_iter()
                    .for_each(|(session, rule)| _ = memory.confirmed.entry(session).or_default().insert(rule));
            });
        }
    }

    pub fn set_mail(&self, agent: &Agent, waiting: bool) {
        let reader = agent.subagent.clone().unwrap_or_default();
        let mut memory = self.memory.lock();
        let readers = memory.mail.entry(agent.session.clone()).or_default();
        let changed = if waiting { readers.insert(reader) } else { readers.remove(&reader) };
        memory.mail.retain(|_, readers| !readers.is_empty());
        if changed {
            memory.publish(&self.home);
        }
    }

    /// Replaces all of the tree guard's holds.
    pub fn set_holds(&self, holds: Vec<Hold>) {
        self.change(|memory| Arc::make_mut(&mut memory.shared).holds = holds);
    }

    /// Puts the process and all below it under the role, until [`Self::end_run`] or its exit.
    pub fn start_run(&self, process: &Process, role: &str) {
        self.change(|memory| {
            let runs = &mut Arc::make_mut(&mut memory.shared).runs;
            runs.retain(is_running);
            runs.push(Run { pid: process.pid, started: process.started, role: role.to_owned() });
        });
    }

    pub fn end_run(&self, pid: u32) {
        self.change(|memory| Arc::make_mut(&mut memory.shared).runs.retain(|run| run.pid != pid && is_running(run)));
    }

    /// Whether a loosening of `config.toml`, or of this worktree's file, waits for trust.
    pub fn has_untrusted(&self, worktree: &Path) -> bool {
        let main = published::main_worktree(&self.machine, worktree);
        self.files(main.as_deref().into_iter().chain([worktree])).iter().any(|file| !file.waiting.is_empty())
    }

    pub fn problems(&self) -> Vec<String> {
        let roots: Vec<PathBuf> = self.memory.lock().projects.keys().cloned().collect();
        let files = self.files(roots.iter().map(PathBuf::as_path).filter(|root| root.exists()));
        let unwatched = self.watcher.get().and_then(|watcher| watcher.as_ref().err()).map(|error| {
            format!("cannot watch config.toml ({error:#}), so an edit applies only at an agent's next call")
        });
        let unpublished = self.memory.lock().unpublished.clone();
        files
            .into_iter()
            .filter_map(|file| file.problem)
            .chain(unwatched)
            .chain(unpublished)
            .chain(team::problem(&self.ledger.state()))
            .collect()
    }

    pub fn answer(&self, query: PolicyQuery) -> anyhow::Result<serde_json::Value> {
        Ok(match query {
            PolicyQuery::Files { worktree } => {
                let main = worktree.as_deref().and_then(|root| published::main_worktree(&self.machine, root));
                json!(self.files(main.iter().chain(&worktree).map(PathBuf::as_path)))
            }
            PolicyQuery::Standing => {
                let (standing, now) = (self.memory.lock().standing.clone(), Time::now());
                let live = standing.into_iter().filter(|(_, standing)| standing.is_live(now));
                json!(live.map(|(id, standing)| LiveStanding { id, standing }).collect::<Vec<_>>())
            }
            PolicyQuery::Frozen => json!(self.frozen()),
        })
    }

    /// The user's file, then these worktrees', each read afresh.
    fn files<'a>(&self, roots: impl Iterator<Item = &'a Path>) -> Vec<PolicyFile> {
        self.shared();
        let user = self.memory.lock().user.report.clone();
        let project = |root: &Path| {
            self.policy_in(root);
            self.memory.lock().projects.get(root)?.report.clone()
        };
        user.into_iter().chain(roots.filter_map(project)).collect()
    }

    fn builder(&self, pin: Pin) -> SituationBuilder {
        let (shared, policy) = (self.shared(), self.policy_in(&pin.workspace));
        let project = Project { policy: Some(policy), ..self.memory.lock().project(&pin.workspace) };
        SituationBuilder::new(shared, project, pin)
    }

    /// With `config.toml` as it is now.
    fn shared(&self) -> Arc<Shared> {
        let seen = published::digest(&file::read(&self.machine, &self.home.config()));
        if self.memory.lock().user.in_force.seen != seen {
            // What a project's file loosens depends on the user's, so all are weighed again.
            self.refresh();
        }
        Arc::clone(&self.memory.lock().shared)
    }

    /// With the project's file as it is now.
    fn policy_in(&self, root: &Path) -> InForce {
        let main = published::main_worktree(&self.machine, root);
        let inherited = main.as_deref().map(|main| self.own_policy(main, None, InForce::default()));
        self.own_policy(root, main.as_deref(), inherited.unwrap_or_default())
    }

    fn own_policy(&self, root: &Path, main: Option<&Path>, inherited: InForce) -> InForce {
        let known = || self.memory.lock().projects.get(root).map(|tracked| tracked.in_force.clone());
        let seen = published::digest(&file::read(&self.machine, &root.join(PROJECT_FILE)));
        match known() {
            Some(known) if known.seen == seen => known,
            None if seen.is_none() || seen == inherited.seen => inherited,
            _ => {
                let tracking = self.tracking.lock();
                self.track_project(root, main);
                self.memory.lock().publish(&self.home);
                drop(tracking);
                known().unwrap_or(inherited)
            }
        }
    }

    fn track_user(&self) {
        let (path, last) = (self.home.config(), self.memory.lock().user.clone());
        let user = self.track(&path, Kind::User { first_start: false }, last);
        let (policy, team_policy, approvals) = team::joined(&self.ledger.state(), user.in_force.clone());
        let mut memory = self.memory.lock();
        let shared = Arc::make_mut(&mut memory.shared);
        (shared.config, shared.policy) = (user.config.clone(), policy);
        (shared.team_policy, shared.approvals) = (team_policy, approvals);
        memory.user = user;
    }

    fn track_project(&self, root: &Path, main: Option<&Path>) {
        let memory = self.memory.lock();
        let (user, last) = (memory.shared.policy.clone(), memory.projects.get(root).cloned().unwrap_or_default());
        let main = main.and_then(|main| memory.projects.get(main)).cloned();
        drop(memory);
        let tracked = self.track(&root.join(PROJECT_FILE), Kind::Project { user: &user, main: main.as_ref() }, last);
        self.memory.lock().projects.insert(root.to_owned(), tracked);
    }

    /// If the log cannot be read, `last` stays in force and writes ask.
    fn track(&self, path: &Path, kind: Kind<'_>, mut last: Tracked) -> Tracked {
        let found = file::read(&self.machine, path);
        Tracked::of(&self.ledger, path, &found, kind).unwrap_or_else(|error| {
            tracing::error!("cannot weigh {} against the log: {error:#}", path.display());
            (last.in_force.seen, last.in_force.good) = (published::digest(&found), false);
            last
        })
    }

    fn change(&self, change: impl FnOnce(&mut Memory)) {
        let mut memory = self.memory.lock();
        change(&mut memory);
        memory.publish(&self.home);
    }

    fn prune(&self) {
        let mut pruned = self.pruned.lock();
        if pruned.elapsed() > PRUNE_EVERY {
            *pruned = Instant::now();
            self.memory.lock().republish(&self.home);
        }
    }
}

fn is_running(run: &Run) -> bool {
    Process::find(run.pid).is_some_and(|process| process.started == run.started)
}
