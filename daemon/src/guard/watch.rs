//! Opens and closes windows, and has the tree checked at each of those moments.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use anyhow::Result;
use approvald_core::running::{Ending, Journal, Running};
use approvald_schema::event::Agent;
use approvald_schema::record::Body;
use approvald_schema::{Digest, Time};

use super::case::Case;
use super::pending::{Occasion, Pending};
use super::tree::Tree;
use super::window::{Actor, Suspect, Window};
use super::{Services, words};
use crate::hunks;

/// How many names the first call in a workspace waits for. The rest are scanned while it runs.
pub const FIRST_LOOK: usize = 1200;

/// A host that never ends its calls must not fill the daemon's memory.
const MAX_WINDOWS: usize = 4096;

/// How many past windows are remembered, to tell which commits were made while an agent ran.
const MAX_PAST: usize = 20_000;

pub struct Watch {
    pub services: Arc<Services>,
    pub tree: Tree,
    pub windows: Vec<Arc<Suspect>>,
    pub journal: Journal,
    pub pending: BTreeMap<PathBuf, Pending>,
    pub cases: BTreeMap<Digest, Case>,
    /// When agents' calls may have been running, oldest first.
    pub past: VecDeque<(Time, Time)>,
    /// Notices that no running agent could be given, each for the next to work where its path is.
    pub untold: Vec<(PathBuf, String)>,
    /// For each workspace whose first scan is unfinished, when its first call began.
    pub unscanned: BTreeMap<PathBuf, Time>,
    /// Every write that had finished by then has been taken in.
    caught_up: Option<Instant>,
}

impl Watch {
    pub fn start(services: Arc<Services>) -> Result<Self> {
        let policies = Arc::clone(&services.policies);
        let patterns_of = Box::new(move |top: &Path| policies.situation_at(top, None).guarded_patterns(top));
        let (worktrees, inbox) = (Arc::clone(&services.worktrees), Arc::clone(&services.inbox));
        let tree =
            Tree::open(&services.home, worktrees, inbox, services.policies.config().guard.max_watches, patterns_of)?;
        let (windows, pending, cases, past, untold, unscanned, caught_up) = Default::default();
        let journal = Journal::open(&services.home);
        let mut watch = Self { services, tree, windows, journal, pending, cases, past, untold, unscanned, caught_up };
        watch.load_cases()?;
        let mut over = Vec::new();
        watch.attempt(&[], |watch| {
            over = watch.resume_windows()?;
            if !watch.tree.scope.areas().is_empty() {
                watch.note_unwatched(None, watch.tree.current, "the daemon was not running")?;
            }
            watch.resume_plans()?;
            if let Err(error) = watch.store().expire() {
                tracing::warn!("cannot drop old saved work: {error}");
            }
            watch.take_sightings();
            watch.tree.advance(FIRST_LOOK)?;
            watch.catch_up()?;
            watch.settle(Occasion::Writing(&watch.pending.keys().cloned().collect::<Vec<_>>()))
        });
        watch.shut(&over);
        Ok(watch)
    }

    /// An error leaves the files pending, and is reported as unchecked to the agents, the log and `status`.
    pub fn attempt(&mut self, affected: &[Arc<Suspect>], work: impl FnOnce(&mut Self) -> Result<()>) -> bool {
        let result = work(self).and_then(|()| self.tree.memory.commit());
        if let Err(error) = &result {
            self.pending.values_mut().for_each(Pending::fail);
            self.record_failure(affected, error);
        }
        if result.is_err() || !self.pending.values().any(|pending| pending.failed) {
            self.services.set_problem("check", result.as_ref().err().map(words::check_failed));
        }
        let unwatched = self.tree.unwatched_folders();
        self.services.set_problem("watches", (unwatched > 0).then(|| words::out_of_watches(unwatched)));
        result.is_ok()
    }

    /// Here and below, `asked` is when the daemon had the event.
    pub fn open(&mut self, window: Window, asked: Instant) {
        let Window { agent, key, background, hook, shown, situation, assessment, granted } = window;
        if self.windows.len() >= MAX_WINDOWS
            && let Some(oldest) = self.windows.iter().find(|window| window.agent().is_some())
        {
            self.end(&[Arc::clone(oldest)], &[], asked);
        }
        if let Some(host) = self.services.agents.host_of(&agent.session) {
            let (agent, key, workspace) = (agent.clone(), key.clone(), situation.workspace().to_owned());
            self.journal.began(Running { agent, key, background, workspace, host });
        }
        let mut suspect = Suspect::new(Actor::Call { agent: agent.clone(), key }, shown, situation, assessment);
        *suspect.background.get_mut() = background;
        let mut files = Vec::new();
        if let Some(granted) = granted {
            (suspect.grants, files) = (granted.grants, granted.files);
        }
        let ready = self.attempt(&[], |watch| {
            watch.catch_up_to(asked)?;
            watch.prepare(&mut suspect)?;
            if !is_running(hook) {
                watch.note_late(&suspect)?;
            }
            watch.settle(Occasion::Opening(&suspect))?;
            for (path, after) in &files {
                let before = watch.services.worktrees.read(path)?;
                suspect.edits.get_mut().insert(path.clone(), hunks::diff(before.as_ref(), after.as_ref()));
            }
            Ok(())
        });
        if !ready {
            self.services.agents.tell(&agent, words::NOT_READY.to_owned());
        }
        for (_, notice) in self.untold.extract_if(.., |(path, _)| suspect.covers(&self.tree, path)) {
            self.services.agents.tell(&agent, notice);
        }
        suspect.opened = Time::now();
        self.windows.push(Arc::new(suspect));
        self.wake_worker();
    }

    /// What is left to do may now be due at another time.
    pub fn wake_worker(&self) {
        if !self.pending.is_empty() || self.tree.is_scanning() || !self.unscanned.is_empty() {
            self.services.inbox.ring();
        }
    }

    /// The hook gave up waiting, so what changed just now may be the call's doing.
    fn note_late(&mut self, suspect: &Suspect) -> Result<()> {
        self.catch_up()?;
        let unclaimed = self.pending.iter_mut().filter(|(path, _)| suspect.covers(&self.tree, path));
        unclaimed.for_each(|(_, pending)| _ = pending.gap.get_or_insert(suspect.opened));
        self.note_unwatched(
            Some(suspect.situation.workspace()),
            suspect.opened,
            "a call began before the daemon was ready",
        )
    }

    pub fn close(&mut self, agent: &Agent, ending: &Ending, asked: Instant) {
        let (mut ended, mut going_on) = (Vec::new(), Vec::new());
        for window in &self.windows {
            let Actor::Call { agent: caller, key } = &window.actor else { continue };
            if caller.session != agent.session {
                continue;
            }
            if let Some(background) = ending.returns(key) {
                window.ran.store(true, Ordering::Relaxed);
                window.background.fetch_or(background, Ordering::Relaxed);
            }
            if ending.ends(agent, caller, key, window.is_background()) {
                ended.push(Arc::clone(window));
            } else if window.is_background() {
                // A background command has no end to go by, so each event of its agent is a time to look.
                going_on.push(Arc::clone(window));
            }
        }
        if !ended.is_empty() || !going_on.is_empty() {
            self.end(&ended, &going_on, asked);
            self.journal.ended(agent, ending);
        }
    }

    /// Closes `ended`, and judges what they and `going_on` may have done.
    pub fn end(&mut self, ended: &[Arc<Suspect>], going_on: &[Arc<Suspect>], asked: Instant) {
        let all = [ended, going_on].concat();
        let caught_up = self.attempt(&all, |watch| watch.catch_up_to(asked));
        self.shut(ended);
        if caught_up {
            self.attempt(&all, |watch| watch.settle(Occasion::Ending(&all)));
        }
        self.wake_worker();
    }

    pub fn shut(&mut self, ended: &[Arc<Suspect>]) {
        for window in ended {
            window.closed.store(true, Ordering::Relaxed);
            self.past.push_back((window.opened, Time::now()));
        }
        self.past.drain(..self.past.len().saturating_sub(MAX_PAST));
        self.windows.retain(|window| window.is_open());
    }

    /// Calls that queued for the guard at the same time share one barrier.
    fn catch_up_to(&mut self, asked: Instant) -> Result<()> {
        if self.caught_up > Some(asked) { Ok(()) } else { self.catch_up() }
    }

    pub fn catch_up(&mut self) -> Result<()> {
        self.drop_dead_runs();
        let (since, now) = (self.tree.current, Instant::now());
        let lost = self.tree.catch_up();
        self.take_sightings();
        lost?.map_or(Ok(()), |cause| self.note_unwatched(None, since, &cause))?;
        self.caught_up = Some(now);
        Ok(())
    }

    pub fn note_unwatched(&mut self, worktree: Option<&Path>, from: Time, cause: &str) -> Result<()> {
        let (worktree, to) = (worktree.map(|top| top.to_string_lossy().into_owned()), Time::now());
        self.past.push_back((from, to));
        tracing::info!(worktree, "unwatched since {from}: {cause}");
        self.services
            .ledger
            .write(|tx| tx.note(Body::Unwatched { worktree, from, to, cause: cause.to_owned() }))
            .map(drop)
    }
}

fn is_running(pid: u32) -> bool {
    let pid = i32::try_from(pid).ok().and_then(rustix::process::Pid::from_raw);
    pid.is_none_or(|pid| rustix::process::test_kill_process(pid) != Err(rustix::io::Errno::SRCH))
}
