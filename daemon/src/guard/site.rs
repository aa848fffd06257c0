//! The guard's state for one repository with its worktrees, or for the home. It reads its letters, and judges the
//! files whose time has come.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use approvald_schema::Time;

use super::changed::Changed;
use super::examine::{self, Examiner};
use super::holds::HeldFor;
use super::mailbox::{Letter, Mailbox, Message};
use super::memory::Memory;
use super::pending::{Backlog, Occasion};
use super::prepare::{FIRST_LOOK, prepare};
use super::readiness::Readiness;
use super::record::Recorder;
use super::services::{Health, Services};
use super::snapshot::Snapshot;
use super::tree::{SiteId, Territory, Tree};
use super::watcher::{ORDERED, Watches};
use super::window::Window;
use super::{approval, words};
use crate::worktrees::Inventory;

/// How many names a scan gets through before it lets a waiting call go first.
const SLICE: usize = 400;

/// How often a run is checked for being alive, and a reservation that could not be settled is tried again.
const TICK: Duration = Duration::from_secs(1);

/// A check that failed after this long is not repeated at every call.
const SLOW: Duration = Duration::from_secs(10);

type Reading = (PathBuf, io::Result<Option<Snapshot>>);

pub struct Site {
    services: Arc<Services>,
    mailbox: Arc<Mailbox>,
    pub tree: Tree,
    pub recorder: Recorder,
    pub backlog: Backlog,
    /// The windows that are open as of the last letter.
    windows: Vec<Arc<Window>>,
    /// Closed windows with reservations, whose files may still be pending here.
    leaving: Vec<Arc<Window>>,
    /// Those that every site is done with.
    left: Vec<Arc<Window>>,
    /// For each workspace whose first scan is unfinished, when its first call began.
    unscanned: BTreeMap<PathBuf, Time>,
    /// Why the last round failed, apart from any one file.
    trouble: Option<String>,
    readiness: Readiness,
}

impl Site {
    /// What `memory` knows was watched until `current`.
    pub fn open(
        services: &Arc<Services>,
        id: SiteId,
        mailbox: &Arc<Mailbox>,
        memory: Memory,
        current: Time,
    ) -> Result<Self> {
        let policies = Arc::clone(&services.policies);
        let patterns_of = Box::new(move |top: &Path| policies.situation_at(top, None).guarded_patterns(top));
        let territory = Territory { site: id, all: Arc::clone(&services.territories) };
        let (watches, worktrees) = (Watches::new(&services.watcher, mailbox.clone()), Arc::clone(&services.worktrees));
        let tree = Tree::open(&services.home, worktrees, territory, memory, watches, patterns_of, current)?;
        Ok(Self {
            services: Arc::clone(services),
            mailbox: Arc::clone(mailbox),
            recorder: Recorder::load(Arc::clone(services), &tree)?,
            tree,
            backlog: Backlog::default(),
            windows: Vec::new(),
            leaving: Vec::new(),
            left: Vec::new(),
            unscanned: BTreeMap::new(),
            trouble: None,
            readiness: Readiness::new(services, mailbox),
        })
    }

    /// One round: takes in the letters that are there, and does all that is due. Errors go to the agents, the log and
    /// `status`, and what they kept from being judged stays pending.
    pub fn attend(&mut self) {
        let mut occasions = Vec::new();
        self.trouble = None;
        for index in 0..self.mailbox.begin_round() {
            let Some(letter) = self.mailbox.take() else { break };
            occasions.extend(self.read(letter, index == 0));
        }
        self.check(&occasions);
        for occasion in &occasions {
            if let Occasion::Opening(window) = occasion {
                self.recorder.tell_untold(&self.tree, window);
            }
        }
        let is_stopping = occasions.iter().any(|occasion| matches!(occasion, Occasion::Stopping));
        let tidied = self.settle_reservations().and(self.tidy(is_stopping));
        self.note_trouble(tidied, &[]);
        self.publish_health();
        self.hold_unchecked();
        if !self.is_settled() {
            self.readiness.withdraw();
        }
    }

    /// Whether a call would find nothing here to be judged, read or told before it begins.
    fn is_settled(&self) -> bool {
        self.backlog.iter().next().is_none()
            && self.tree.sightings.is_empty()
            && !self.tree.is_scanning()
            && self.tree.unwatched_folders() == 0
            && self.trouble.is_none()
            && !self.recorder.has_untold()
            && *self.services.calls_wait_until.lock() <= Time::now()
    }

    /// Tells the hooks whether routine calls need wait for the site.
    pub fn publish_readiness(&mut self) {
        if self.is_settled() { self.readiness.publish(&self.tree) } else { self.readiness.withdraw() }
    }

    /// With `poll`, the folders that have no watch are looked at too, which serves every letter of the round.
    fn read(&mut self, Letter { mut news, barrier, message }: Letter, poll: bool) -> Option<Occasion> {
        let arriving = message.windows().to_vec();
        if let Message::Start(_) = message {
            let resumed = arriving.iter().try_for_each(|window| prepare(&self.services, &mut self.tree, window));
            self.windows.extend(arriving.iter().cloned());
            let resumed = resumed.and(self.recorder.resume(&mut self.tree)).and(self.tree.advance(FIRST_LOOK));
            self.note_trouble(resumed, &arriving);
        }
        if let Message::Mark(mark) | Message::Unheard(mark) = &message {
            self.services.watcher.marks.remove(mark);
            news.lost.get_or_insert_with(|| "a call began, and its hook was not heard".to_owned());
        }
        let are_unawaited = !arriving.is_empty() && arriving.iter().all(|window| window.is_unawaited);
        self.readiness.is_stale |= !are_unawaited || !news.paths.is_empty() || news.lost.is_some();
        let (since, lost) = (self.tree.current, news.lost.clone());
        let mut taken = self.tree.take_in(news, barrier).and(self.tree.grant_wishes());
        if !ORDERED && !arriving.is_empty() {
            taken = taken.and(self.tree.poll_all());
        } else if poll {
            taken = taken.and(self.tree.poll_unwatched());
        }
        if let Some(cause) = lost {
            taken = taken.and(self.services.note_unwatched(self.tree.scope.first_workspace(), since, &cause));
        }
        self.note_trouble(taken, &arriving);
        match message {
            Message::Open { window, late } => Some(self.admit(window, late)),
            Message::End(windows) => {
                let runs = windows.iter().filter(|window| window.run().is_some());
                runs.for_each(|window| self.tree.compare_stamps(window.situation.workspace()));
                Some(self.dismiss(windows))
            }
            Message::Abandon(window) => {
                self.services.windows.shut(&window);
                window.run().inspect(|run| self.services.policies.end_run(run.process.pid));
                Some(self.dismiss(vec![window]))
            }
            Message::Start(_) => self.after_sightings(Some(Occasion::Starting)),
            Message::Write(paths) => self.after_sightings(Some(Occasion::Writing(paths))),
            Message::Stop => self.after_sightings(Some(Occasion::Stopping)),
            Message::Mark(_) | Message::Unheard(_) | Message::Look => self.after_sightings(None),
        }
    }

    fn after_sightings(&mut self, occasion: Option<Occasion>) -> Option<Occasion> {
        self.take_sightings(None);
        occasion
    }

    fn take_sightings(&mut self, opening: Option<&Arc<Window>>) {
        if !self.tree.sightings.is_empty() {
            let later = opening.cloned().into_iter().chain(self.upcoming());
            let begun: Vec<Arc<Window>> = later.filter(|window| window.may_have_begun()).collect();
            self.backlog.take_sightings(&mut self.tree, &self.windows, &begun);
        }
    }

    /// The windows that the site has yet to learn of, with those of all calls that have begun by now.
    fn upcoming(&self) -> Vec<Arc<Window>> {
        self.services.watcher.await_marks(|mark| self.mailbox.takes(mark));
        self.mailbox.upcoming()
    }

    fn admit(&mut self, window: Arc<Window>, late: bool) -> Occasion {
        let prepared = prepare(&self.services, &mut self.tree, &window);
        self.note_trouble(prepared, std::slice::from_ref(&window));
        if self.tree.is_scanning()
            && window.run().is_none()
            && !window.ground.is_unseen
            && !self.tree.territory.is_home()
        {
            self.unscanned.entry(window.situation.workspace().into()).or_insert(window.opened);
        }
        self.take_sightings(Some(&window));
        if late {
            self.backlog.note_late(&self.tree, &window);
        }
        self.readiness.note_call(&self.tree, &window);
        self.windows.push(Arc::clone(&window));
        Occasion::Opening(window)
    }

    fn dismiss(&mut self, windows: Vec<Arc<Window>>) -> Occasion {
        self.take_sightings(None);
        let has_ended = |open: &mut Arc<Window>| open.closed.is_up() && windows.iter().any(|it| Arc::ptr_eq(it, open));
        let ended = self.windows.extract_if(.., has_ended);
        self.leaving.extend(ended.filter(|window| !window.approval.reserved.is_empty()));
        Occasion::Ending(windows)
    }

    fn check(&mut self, occasions: &[Occasion]) {
        let (services, started) = (Arc::clone(&self.services), Instant::now());
        let due = self.backlog.due(&self.tree, occasions, |path| examine::switches_off(&services, &self.tree, path));
        if due.is_empty() {
            return;
        }
        self.mailbox.begin_check();
        let readings = self.read_files(due);
        let paths: Vec<PathBuf> = readings.iter().map(|(path, _)| path.clone()).collect();
        let inventory = Inventory::new(&services.worktrees, &paths);
        let (mut changes, mut failures) = (Vec::new(), BTreeMap::new());
        let mut examiner = Examiner::new(&services, &self.tree, &inventory);
        for (path, now) in readings {
            match self.backlog.get(&path).map(|pending| examiner.examine(&path, pending, now)).transpose() {
                Ok(found) => changes.extend(found.into_iter().flatten()),
                Err(error) => _ = failures.insert(path, format!("{error:#}")),
            }
        }
        drop(examiner);
        let recorded =
            self.recorder.record(&mut self.tree, &inventory, changes).and_then(|()| self.tree.memory.commit());
        let mut newly_failed = Vec::new();
        for path in paths {
            let Some(why) =
                failures.remove(&path).or_else(|| recorded.as_ref().err().map(|error| format!("{error:#}")))
            else {
                self.backlog.remove(&mut self.tree, &path);
                continue;
            };
            let first_time = self.backlog.get(&path).filter(|pending| !pending.has_failed());
            newly_failed.extend(
                first_time.map(|pending| Changed::unchecked(&path, &pending.windows, words::tried_again(&why))),
            );
            self.backlog.fail(&path, why, started.elapsed() >= SLOW);
        }
        self.recorder.note_failed(&self.tree, newly_failed);
    }

    /// Leaves out a file that a call may have written since the last letter. It is judged in that call's window.
    fn read_files(&self, paths: Vec<PathBuf>) -> Vec<Reading> {
        let read = |path: PathBuf| {
            let now = Snapshot::take(&self.services.worktrees, &path);
            (path, now)
        };
        let mut readings: Vec<Reading> = paths.into_iter().map(read).collect();
        let known = self.windows.iter().cloned().chain(self.upcoming());
        let begun: Vec<Arc<Window>> = known.filter(|window| window.may_have_begun()).collect();
        let has_a_stranger = |path: &Path| {
            let is_stranger =
                |window: &&Arc<Window>| self.backlog.get(path).is_some_and(|pending| !pending.has(window));
            begun.iter().filter(is_stranger).any(|window| window.covers(&self.tree, path))
        };
        if readings.iter().any(|(path, _)| has_a_stranger(path)) {
            self.services.watcher.barrier();
            let is_overtaken = |path: &Path| self.mailbox.has_news_of(path) || !self.tree.hears_of(path);
            readings.retain(|(path, _)| !(is_overtaken(path) && has_a_stranger(path)));
        }
        readings
    }

    /// The last site to be done with a window settles what is left of its reservations. One whose file could not be
    /// checked stays reserved, so that it is spent along with its change.
    fn settle_reservations(&mut self) -> Result<()> {
        let is_done = |window: &mut Arc<Window>| {
            let mut pending = window.approval.reserved.iter().filter_map(|reserved| self.backlog.get(&reserved.path));
            pending.all(|pending| !pending.has(window))
        };
        let done = self.leaving.extract_if(.., is_done);
        self.left.extend(done.filter(|window| window.approval.count_site_done() == window.sites.len()));
        while let Some(window) = self.left.last() {
            approval::settle(&self.services.ledger, &self.services.worktrees, &window.approval.reserved)?;
            self.left.pop();
        }
        Ok(())
    }

    fn tidy(&mut self, is_stopping: bool) -> Result<()> {
        self.recorder.review_displaced(&mut self.tree, is_stopping)?;
        let in_use = |top: &Path| {
            let mut windows = self.windows.iter().chain(self.backlog.iter().flat_map(|(_, pending)| &pending.windows));
            windows.any(|window| window.situation.workspace() == top)
        };
        let disputed =
            || self.recorder.disputes.all().flat_map(|dispute| dispute.versions()).map(|it| it.digest).collect();
        self.tree.tidy(in_use, disputed)?;
        self.tree.note_progress()?;
        self.tree.memory.commit()
    }

    /// Goes on with the first look at new workspaces. Returns whether there is more to do.
    pub fn scan(&mut self) -> bool {
        if !self.tree.is_scanning() && self.unscanned.is_empty() {
            return false;
        }
        let scanned = self.scan_a_slice();
        let goes_on = scanned.is_ok() && self.tree.is_scanning();
        self.note_trouble(scanned, &[]);
        self.publish_health();
        goes_on
    }

    fn scan_a_slice(&mut self) -> Result<()> {
        self.tree.advance(SLICE)?;
        self.take_sightings(None);
        while !self.tree.is_scanning()
            && let Some((top, since)) = self.unscanned.pop_first()
        {
            self.services.note_unwatched(
                Some(&top),
                since,
                "calls ran before the first scan had reached every folder",
            )?;
        }
        self.tree.memory.commit()
    }

    fn note_trouble(&mut self, result: Result<()>, affected: &[Arc<Window>]) {
        if let Err(error) = result {
            let why = format!("{error:#}");
            self.services.report_failure(affected, &why);
            self.trouble = Some(why);
        }
    }

    fn publish_health(&self) {
        let failure = self.backlog.any_failure().or(self.trouble.as_deref()).map(str::to_owned);
        let health = Health { failure, unwatched_folders: self.tree.unwatched_folders() };
        self.services.health.lock().insert(self.tree.territory.site, health);
    }

    fn hold_unchecked(&self) {
        let unchecked = self.backlog.iter().filter(|(_, pending)| pending.has_failed() && pending.may_be_an_agents());
        let files = unchecked.map(|(path, _)| (path.as_path(), false));
        self.services.set_holds(self.tree.territory.site, HeldFor::FailedCheck, files);
    }

    /// When the site must next look, if nothing wakes it before.
    pub fn next_due(&self) -> Option<Instant> {
        let ticks = !self.left.is_empty() || self.windows.iter().any(|window| window.run().is_some());
        let tick = ticks.then(|| Instant::now() + TICK);
        let catch_up = self.readiness.is_behind.then(Instant::now);
        [self.backlog.next_due(), self.recorder.displaced.next_due(), tick, catch_up].into_iter().flatten().min()
    }

    /// Whether it has nothing left to guard or to finish.
    pub fn is_empty(&self) -> bool {
        self.tree.scope.areas().is_empty()
            && [&self.windows, &self.leaving, &self.left].iter().all(|windows| windows.is_empty())
            && self.backlog.iter().next().is_none()
            && self.recorder.disputes.all().next().is_none()
            && self.recorder.displaced.is_empty()
    }
}
