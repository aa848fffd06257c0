//! Keeps the open windows, notes which were open when a file was touched, and decides when to judge the change.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::Result;
use approvald_hook::running::{Ending, Journal, Running};
use approvald_schema::event::Agent;
use approvald_schema::record::Body;
use approvald_schema::{Digest, Time};

use super::case::Case;
use super::tree::{Sighting, Tree};
use super::window::{Actor, Suspect, Window};
use super::{Services, words};
use crate::hunks;

/// How many names the first call in a workspace waits for. The rest are scanned while it runs.
pub const FIRST_LOOK: usize = 1200;

/// How long a file must lie still before it is judged without a call's end to go by.
const QUIET: Duration = Duration::from_millis(150);

/// The same for a file that a background command may still be writing.
const QUIET_IN_BACKGROUND: Duration = Duration::from_secs(2);

/// The longest that a change waits for another call that may explain it, or before a failed check is tried again.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// A host that never ends its calls must not fill the daemon's memory.
const MAX_WINDOWS: usize = 4096;

/// How many past windows are remembered, to tell which commits were made while an agent ran.
const MAX_PAST: usize = 20_000;

/// A touched file that has not been judged.
pub struct Pending {
    /// The windows that were open when it was touched.
    pub suspects: Vec<Arc<Suspect>>,
    /// The start of an unwatched period in which it may have changed.
    pub gap: Option<Time>,
    pub unknowable: Option<String>,
    pub first: Time,
    last: Instant,
    /// It has been read since it was last touched, and does not switch the hook off.
    screened: bool,
    failed: bool,
}

/// What makes it the time to judge.
#[derive(Clone, Copy)]
pub enum Occasion<'a> {
    Opening(&'a Suspect),
    Ending(&'a [Arc<Suspect>]),
    /// The guard is about to write these paths.
    Writing(&'a [PathBuf]),
    Quiet,
    Stopping,
}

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
}

impl Watch {
    pub fn start(services: Arc<Services>) -> Result<Self> {
        let policies = Arc::clone(&services.policies);
        let patterns_of = Box::new(move |top: &Path| policies.situation_at(top, None).guarded_patterns(top));
        let (worktrees, inbox) = (Arc::clone(&services.worktrees), Arc::clone(&services.inbox));
        let tree =
            Tree::open(&services.home, worktrees, inbox, services.policies.config().guard.max_watches, patterns_of)?;
        let (windows, pending, cases, past, untold, unscanned) = Default::default();
        let journal = Journal::open(&services.home);
        let mut watch = Self { services, tree, windows, journal, pending, cases, past, untold, unscanned };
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
            watch.resume_decisions()?;
            watch.settle(Occasion::Writing(&watch.pending.keys().cloned().collect::<Vec<_>>()))
        });
        watch.shut(&over);
        Ok(watch)
    }

    /// An error leaves the files pending, and is reported as unchecked to the agents, the log and `status`.
    pub fn attempt(&mut self, affected: &[Arc<Suspect>], work: impl FnOnce(&mut Self) -> Result<()>) -> bool {
        let result = work(self).and_then(|()| self.tree.memory.commit());
        if let Err(error) = &result {
            self.pending.values_mut().for_each(|pending| (pending.failed, pending.last) = (true, Instant::now()));
            self.record_failure(affected, error);
        }
        if result.is_err() || !self.pending.values().any(|pending| pending.failed) {
            self.services.set_problem("check", result.as_ref().err().map(words::check_failed));
        }
        let unwatched = self.tree.unwatched_folders();
        self.services.set_problem("watches", (unwatched > 0).then(|| words::out_of_watches(unwatched)));
        result.is_ok()
    }

    pub fn open(&mut self, window: Window) {
        let Window { agent, key, background, hook, shown, situation, assessment, granted } = window;
        if self.windows.len() >= MAX_WINDOWS
            && let Some(oldest) = self.windows.iter().find(|window| window.agent().is_some())
        {
            self.end(&[Arc::clone(oldest)], &[]);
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
            watch.catch_up()?;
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

    pub fn close(&mut self, agent: &Agent, ending: &Ending) {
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
            self.end(&ended, &going_on);
            self.journal.ended(agent, ending);
        }
    }

    /// Closes `ended`, and judges what they and `going_on` may have done.
    pub fn end(&mut self, ended: &[Arc<Suspect>], going_on: &[Arc<Suspect>]) {
        let all = [ended, going_on].concat();
        let caught_up = self.attempt(&all, Self::catch_up);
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

    pub fn catch_up(&mut self) -> Result<()> {
        self.drop_dead_runs();
        let since = self.tree.current;
        let lost = self.tree.catch_up();
        self.take_sightings();
        lost?.map_or(Ok(()), |cause| self.note_unwatched(None, since, &cause))
    }

    pub fn take_sightings(&mut self) {
        for (path, sighting) in std::mem::take(&mut self.tree.sightings) {
            let suspects: Vec<_> = self.windows.iter().filter(|window| window.covers(&self.tree, &path)).collect();
            self.tree.unsettled.insert(path.clone());
            let (first, last) = (Time::now(), Instant::now());
            let fresh = Pending {
                suspects: Vec::new(),
                gap: None,
                unknowable: None,
                first,
                last,
                screened: false,
                failed: false,
            };
            let pending = self.pending.entry(path).or_insert(fresh);
            (pending.last, pending.screened) = (last, false);
            for suspect in suspects {
                if !pending.suspects.iter().any(|known| Arc::ptr_eq(known, suspect)) {
                    pending.suspects.push(Arc::clone(suspect));
                }
            }
            match sighting {
                Sighting::Touched => {}
                Sighting::Gap(since) => _ = pending.gap.get_or_insert(since),
                Sighting::Unknowable(why) => pending.unknowable = Some(why),
            }
        }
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

    /// Judges the pending files whose time has come.
    pub fn settle(&mut self, occasion: Occasion<'_>) -> Result<()> {
        self.take_sightings();
        let due = self.pending.iter().filter(|(path, pending)| self.is_due(path, pending, occasion));
        let due: Vec<PathBuf> = due.map(|(path, _)| path.clone()).collect();
        if due.is_empty() {
            return Ok(());
        }
        let findings = self.examine(&due)?;
        self.record(findings)?;
        for path in &due {
            self.pending.remove(path);
            self.tree.unsettled.remove(path);
        }
        Ok(())
    }

    fn is_due(&self, path: &Path, pending: &Pending, occasion: Occasion<'_>) -> bool {
        let names = |suspect: &Suspect| suspect.names(&self.tree, path, pending.first);
        let running = || pending.suspects.iter().filter(|suspect| suspect.is_open() && !suspect.is_background());
        let awaits_a_grant =
            || running().any(|suspect| !suspect.grants.is_empty() && (names(suspect) || suspect.names_to_git(path)));
        // Another call that is known to be writing the file is left to finish, unless this one answers for it too.
        let is_claimed = || running().any(|suspect| names(suspect) || suspect.git_parts().next().is_some());
        match occasion {
            Occasion::Writing(paths) => paths.iter().any(|wanted| wanted == path),
            Occasion::Opening(window) => window.covers(&self.tree, path) && (names(window) || !is_claimed()),
            Occasion::Ending(windows) => {
                let mut ours = windows
                    .iter()
                    .filter(|window| pending.suspects.iter().any(|suspect| Arc::ptr_eq(suspect, window)))
                    .peekable();
                ours.peek().is_some()
                    && !awaits_a_grant()
                    && (!is_claimed() || ours.any(|window| names(window) || window.run().is_some()))
            }
            Occasion::Stopping => running().next().is_none(),
            Occasion::Quiet => {
                let still = pending.last.elapsed();
                patience(pending).is_some_and(|patience| still >= patience)
                    || (!pending.screened && !pending.failed && still >= QUIET && self.switches_off(path))
            }
        }
    }

    /// The worker's round.
    pub fn attend(&mut self) {
        self.attempt(&[], |watch| {
            watch.catch_up()?;
            let still = watch.pending.iter().filter(|(_, pending)| pending.last.elapsed() >= QUIET);
            let still: Vec<PathBuf> = still.map(|(path, _)| path.clone()).collect();
            watch.settle(Occasion::Quiet)?;
            for path in still {
                watch.pending.entry(path).and_modify(|pending| pending.screened = true);
            }
            let (windows, cases) = (&watch.windows, &watch.cases);
            let in_use = |top: &Path| {
                let suspects = windows.iter().chain(watch.pending.values().flat_map(|pending| &pending.suspects));
                suspects.into_iter().any(|suspect| suspect.situation.workspace() == top)
            };
            watch.tree.tidy(in_use, || cases.values().flat_map(Case::contents).collect())
        });
    }

    /// When the worker must next look, if nothing wakes it before.
    pub fn next_due(&self) -> Option<Instant> {
        let due = |pending: &Pending| {
            let screening = (!pending.screened && !pending.failed).then_some(QUIET);
            Some(pending.last + screening.or(patience(pending))?)
        };
        let has_run = self.windows.iter().any(|window| window.run().is_some());
        self.pending.values().filter_map(due).chain(has_run.then(|| Instant::now() + Duration::from_secs(1))).min()
    }
}

/// How long the file must lie still before it is judged by time. `None` if a call's end will come.
fn patience(pending: &Pending) -> Option<Duration> {
    let open = || pending.suspects.iter().filter(|suspect| suspect.is_open());
    match () {
        () if pending.failed => Some(LONGEST_WAIT),
        () if open().next().is_none() => Some(QUIET),
        () if open().all(|suspect| suspect.is_background()) => Some(QUIET_IN_BACKGROUND),
        () => (open().count() < pending.suspects.len()).then_some(LONGEST_WAIT),
    }
}

fn is_running(pid: u32) -> bool {
    let pid = i32::try_from(pid).ok().and_then(rustix::process::Pid::from_raw);
    pid.is_none_or(|pid| rustix::process::test_kill_process(pid) != Err(rustix::io::Errno::SRCH))
}
