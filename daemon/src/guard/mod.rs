//! The tree guard: accounts for every change to a guarded file.
//!
//! A [`window`] is the time in which a call may be writing. Each repository is a [`site`] of its own, as is the home,
//! and learns of windows and of the [`watcher`]'s events through its [`mailbox`]. Its [`tree`] knows what each guarded
//! file held. A touched file is [`pending`] until one of its windows closes. Then [`examine`] gathers the evidence,
//! from which the [`finding`] follows. That goes on [`record`], and what a person must settle becomes one of the
//! [`disputes`]. Every write of the guard's own is a [`plan`], which survives a crash.

mod accounted;
mod answer;
mod approval;
mod by_git;
mod changed;
mod displaced;
mod disputes;
mod effects;
mod examine;
mod expected;
mod finding;
mod first_dotenv;
mod ground;
mod holds;
mod hook_stubs;
mod mailbox;
mod meaning;
mod memory;
mod opening;
mod pending;
mod plan;
mod prepare;
mod readiness;
mod record;
mod resume;
mod run;
mod seal;
mod services;
mod site;
mod sites;
mod snapshot;
mod stored;
mod tree;
mod unseen;
mod watcher;
mod window;
mod windows;
mod words;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use approvald_core::Home;
use approvald_core::marks::Marks;
use approvald_core::running::{Ending, Journal, Running};
use approvald_core::situation::Situation;
use approvald_schema::event::Agent;
use approvald_schema::wire::GuardQuery;
use approvald_schema::{Digest, Time};
use parking_lot::Mutex;

pub use self::answer::Written;
pub use self::expected::expect;
pub use self::opening::{Granted, Opening};
use self::services::Services;
use self::sites::{CHECKING, OPENING, Sites};
use self::watcher::Watcher;
use self::window::Window;
use crate::agents::Agents;
use crate::ledger::Ledger;
use crate::policy::Policies;
use crate::worktrees::Worktrees;

/// None of its methods is called inside a transaction of the ledger. It speaks to an agent through [`Agents::tell`].
pub struct Guard {
    services: Arc<Services>,
    sites: Arc<Sites>,
    journal: Mutex<Journal>,
}

impl Guard {
    pub fn start(
        home: &Home,
        ledger: Arc<Ledger>,
        policies: Arc<Policies>,
        agents: Arc<Agents>,
        worktrees: Arc<Worktrees>,
    ) -> Result<Arc<Self>> {
        let start = || {
            let barriers = memory::folder(home)?.join("barrier");
            readiness::clear(home)?;
            let (watcher, watched) = Watcher::start(&barriers, Marks::of(home), policies.config().guard.max_watches)?;
            let (territories, windows, disputed, health, holds, unseen, calls_wait_until) = Default::default();
            let home = home.clone();
            Self::resume(
                Services {
                    home,
                    ledger,
                    policies,
                    agents,
                    worktrees,
                    watcher,
                    territories,
                    windows,
                    disputed,
                    health,
                    holds,
                    unseen,
                    calls_wait_until,
                },
                watched.unwrap_or_else(Time::now),
            )
        };
        start().map(Arc::new).with_context(|| {
            let folder = home.dir().join("guard");
            format!("the tree guard cannot start; if {} is damaged, move it away to start afresh", folder.display())
        })
    }

    /// Judges what has changed since the daemon was last watching.
    fn resume(services: Services, watched: Time) -> Result<Self> {
        let services = Arc::new(services);
        let (sites, journal) = (Sites::load(&services, watched)?, Journal::open(&services.home));
        services.publish_holds();
        let resumed = resume::windows(&services, journal.running(), watched)?;
        let count = resumed.running.len();
        let mut windows = Vec::new();
        for window in resumed.running.into_iter().chain(resumed.ended) {
            let joined = sites.join(&window.ground, false)?.iter().map(|handle| handle.id).collect();
            windows.push(Arc::new(Window { sites: joined, ..window }));
        }
        windows.iter().for_each(|window| services.windows.add(window));
        let handles = sites.all();
        let has_guarded = handles.len() > 1 || services.territories.has_new_wishes();
        if has_guarded && let Err(error) = services.note_unwatched(None, watched, "the daemon was not running") {
            tracing::error!("cannot log that the daemon was not running: {error:#}");
        }
        sites.start(&handles, &windows)?;
        windows[count..].iter().for_each(|window| services.windows.shut(window));
        sites.end(&windows[count..], OPENING);
        if let Err(error) = services.store().expire() {
            tracing::warn!("cannot drop old saved work: {error}");
        }
        Ok(Self { services, sites, journal: Mutex::new(journal) })
    }

    /// Whether the guard has had a first look at the workspace that holds this folder.
    pub fn has_met(&self, cwd: &Path) -> bool {
        let Services { territories, worktrees, health, .. } = &*self.services;
        let site = territories.owner(cwd).or_else(|| territories.owner(&worktrees.resolve(cwd)));
        site.is_some_and(|site| health.lock().contains_key(&site))
    }

    /// The call runs once this returns, unless it has a mark and so has begun.
    pub fn open(&self, opening: Opening) {
        if let Some(host) = self.services.agents.host_of(&opening.agent.session) {
            let Opening { agent, key, background, situation, .. } = &opening;
            let (agent, key, workspace) = (agent.clone(), key.clone(), situation.workspace().to_owned());
            self.journal.lock().began(Running { agent, key, background: *background, workspace, host });
        }
        let (mark, window) = (opening.mark, opening.into_window(&self.services));
        match self.sites.join(&window.ground, true) {
            Ok(handles) => {
                let window = Arc::new(Window { sites: handles.iter().map(|handle| handle.id).collect(), ..window });
                self.services.windows.add(&window);
                match mark {
                    Some(mark) => self.sites.open_at(mark, &handles, &window),
                    None => self.sites.open(&handles, &window, OPENING),
                }
            }
            Err(error) => self.services.report_failure(&[Arc::new(window)], &error.to_string()),
        }
        mark.inspect(|mark| self.services.watcher.marks.remove(mark));
        self.sites.end(self.services.windows.make_room().as_slice(), OPENING / 4);
    }

    /// For a while, has every call that may write wait for the daemon's ruling, since the hooks' own may be too lax.
    pub fn make_calls_wait(&self) {
        const FOR: Duration = Duration::from_secs(3600);
        *self.services.calls_wait_until.lock() = Time::now().plus(FOR);
        if let Err(error) = readiness::clear(&self.services.home) {
            tracing::error!("cannot make calls wait for the daemon: {error}");
        }
        self.sites.wake();
    }

    /// Waits until the calls that have begun, in this agent session or in all, have their windows.
    pub fn await_begun(&self, session: Option<&str>) {
        let session = session.map(Digest::of);
        self.services.watcher.await_marks(|mark| session.is_none_or(|session| mark.session == session));
    }

    /// What the agent is told here goes out with the reply to this very event. The grants that were reserved for the
    /// calls that have ended are spent or released.
    pub fn close(&self, agent: &Agent, ending: &Ending) {
        let affected = self.services.windows.end(agent, ending);
        if !affected.is_empty() {
            self.sites.end(&affected, CHECKING);
            self.journal.lock().ended(agent, ending);
        }
    }

    /// Judges what no call may still be writing, so that the next start does not ask about a person's last edits.
    pub fn stop(&self) {
        self.await_begun(None);
        self.sites.stop();
    }

    /// Does what a recorded keep or restore says. Nothing is written unless every file can be merged and saved.
    ///
    /// After an error no change record has the request in `under`, and it can be answered again. The exception is a
    /// request whose content the guard no longer has, which is closed.
    pub fn carry_out(&self, request: Digest) -> Result<Written> {
        answer::carry_out(&self.services, &self.sites, request)
    }

    /// Writes the approved hunks of an edit whose agent has gone, and spends their grant.
    pub fn apply(&self, request: Digest) -> Result<Written> {
        answer::apply(&self.services, &self.sites, request)
    }

    /// Why the daemon cannot see the agent's workspace, if it cannot. That is then also logged, and among the problems.
    pub fn cannot_see(&self, situation: &Situation) -> Option<String> {
        self.services.cannot_see(situation)
    }

    pub fn problems(&self) -> Vec<String> {
        self.services.problems()
    }

    /// `peer` is the client's process id.
    pub fn answer(&self, query: GuardQuery, peer: u32) -> Result<serde_json::Value> {
        Ok(match query {
            GuardQuery::StartRun { role, cwd, command, report_only } => {
                let asked = run::Asked { role, cwd: &cwd, command, report_only, peer };
                run::start(&self.services, &self.sites, asked)?.into()
            }
            GuardQuery::EndRun { run } => serde_json::to_value(run::end(&self.services, &self.sites, run, peer)?)?,
        })
    }
}
