//! The tree guard: accounts for every change to a guarded file.
//!
//! The [`tree`] knows what each guarded file held and hears which were touched. A [`window`] is a call that may be
//! writing, and the [`watch`] keeps the open ones. A touched file is [`pending`] until one of its windows closes, and
//! then its change gets a [`verdict`], with help from [`by_git`] and [`meaning`]. That goes on [`record`], and what a
//! person must settle becomes a [`case`]. Every write of the guard's own is a [`plan`], which survives a crash.

mod by_git;
mod case;
mod expected;
mod first_dotenv;
mod meaning;
mod memory;
mod pending;
mod plan;
mod prepare;
mod record;
mod resume;
mod run;
mod snapshot;
mod tree;
mod verdict;
mod watch;
mod window;
mod words;

use std::collections::BTreeMap;
use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use approvald_core::Home;
use approvald_core::running::Ending;
use approvald_schema::Digest;
use approvald_schema::event::Agent;
use approvald_schema::wire::GuardQuery;
use parking_lot::{Mutex, MutexGuard};

pub use self::expected::expect;
use self::pending::Occasion;
use self::tree::Inbox;
use self::watch::Watch;
pub use self::window::{Granted, Window};
use crate::agents::Agents;
use crate::ledger::Ledger;
use crate::policy::Policies;
use crate::worktrees::Worktrees;

/// How long the worker lets events gather before it takes them in.
const GATHER: Duration = Duration::from_millis(25);

/// How many names a scan gets through before it lets a waiting call go first.
const SLICE: usize = 400;

/// What the guard works with.
struct Services {
    home: Home,
    ledger: Arc<Ledger>,
    policies: Arc<Policies>,
    agents: Arc<Agents>,
    worktrees: Arc<Worktrees>,
    inbox: Arc<Inbox>,
    /// By topic. Apart from the watch, so that `status` never waits for a check.
    problems: Mutex<BTreeMap<&'static str, String>>,
}

impl Services {
    fn set_problem(&self, topic: &'static str, problem: Option<String>) {
        let mut problems = self.problems.lock();
        match problem {
            Some(problem) if problems.insert(topic, problem.clone()).is_none() => tracing::warn!("{problem}"),
            Some(_) => {}
            None => _ = problems.remove(topic),
        }
    }
}

/// What the guard wrote to carry out an answer.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Written {
    pub paths: Vec<PathBuf>,
    /// The entry of saved work that holds what was replaced.
    pub saved: Option<Digest>,
    /// Git's index or a commit may still hold what was rejected.
    pub still_in_git: bool,
}

/// None of its methods is called with the ledger locked. It speaks to an agent through [`Agents::tell`].
pub struct Guard {
    services: Arc<Services>,
    watch: Mutex<Watch>,
}

impl Guard {
    pub fn start(
        home: &Home,
        ledger: Arc<Ledger>,
        policies: Arc<Policies>,
        agents: Arc<Agents>,
        worktrees: Arc<Worktrees>,
    ) -> anyhow::Result<Arc<Self>> {
        let (inbox, problems) = Default::default();
        let services = Arc::new(Services { home: home.clone(), ledger, policies, agents, worktrees, inbox, problems });
        let watch = Watch::start(Arc::clone(&services)).with_context(|| {
            let folder = home.dir().join("guard");
            format!("the tree guard cannot start; if {} is damaged, move it away to start afresh", folder.display())
        })?;
        let guard = Arc::new(Self { services, watch: Mutex::new(watch) });
        let worker = Arc::clone(&guard);
        std::thread::Builder::new().name("tree guard".to_owned()).spawn(move || worker.work())?;
        Ok(guard)
    }

    /// Scans, and judges what no call's end will: it sleeps until a file changes or something falls due.
    fn work(&self) {
        loop {
            let mut watch = self.watch.lock();
            watch.attend();
            finish_scan(&mut watch);
            let due = watch.next_due();
            drop(watch);
            self.services.inbox.wait(due);
            std::thread::sleep(GATHER);
        }
    }

    /// The call runs once this returns.
    pub fn open(&self, window: Window) {
        let asked = Instant::now();
        self.watch.lock().open(window, asked);
    }

    /// What the agent is told here goes out with the reply to this very event.
    pub fn close(&self, agent: &Agent, ending: &Ending) {
        let asked = Instant::now();
        self.watch.lock().close(agent, ending, asked);
    }

    /// Judges what no call may still be writing, so that the next start does not ask about a person's last edits.
    pub fn stop(&self) {
        self.watch.lock().attempt(&[], |watch| {
            watch.catch_up()?;
            watch.settle(Occasion::Stopping)
        });
    }

    /// Does what a recorded keep or restore says. Nothing is written unless every file can be merged and saved.
    ///
    /// After an error no change record has the request in `under`, and it can be answered again. The exception is a
    /// request whose content the guard no longer has, which is closed.
    pub fn carry_out(&self, request: Digest) -> anyhow::Result<Written> {
        self.watch.lock().carry_out(request)
    }

    /// Writes the approved hunks of an edit whose agent has gone, and spends their grant.
    pub fn apply(&self, request: Digest) -> anyhow::Result<Written> {
        self.watch.lock().apply(request)
    }

    pub fn problems(&self) -> Vec<String> {
        self.services.problems.lock().values().cloned().collect()
    }

    /// `peer` is the client's process id.
    pub fn answer(&self, query: GuardQuery, peer: u32) -> anyhow::Result<serde_json::Value> {
        let mut watch = self.watch.lock();
        Ok(match query {
            GuardQuery::StartRun { role, cwd, command, report_only } => {
                let run = watch.prepare_run(role, &cwd, command, report_only, peer)?;
                finish_scan(&mut watch);
                watch.start_run(run)?.into()
            }
            GuardQuery::EndRun { run } => serde_json::to_value(watch.end_run(run, peer)?)?,
        })
    }
}

fn finish_scan(watch: &mut MutexGuard<'_, Watch>) {
    while watch.scan(SLICE) {
        MutexGuard::bump(watch);
    }
}

/// Where the guard keeps what it must remember.
fn folder(home: &Home) -> io::Result<PathBuf> {
    let folder = home.dir().join("guard");
    DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    Ok(folder)
}
