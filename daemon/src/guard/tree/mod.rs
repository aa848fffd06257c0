//! The guarded files as they were last accounted for, and which of them may have changed since.

mod ignored;
mod scan;
mod scope;
mod watcher;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::ops::Bound;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use approvald_core::Home;
use approvald_core::settings::Installed;
use approvald_schema::hunk::Mode;
use approvald_schema::{Digest, Time};
use serde::{Deserialize, Serialize};

use self::ignored::Ignored;
use self::scan::Look;
use self::scope::{Area, Scope};
pub use self::watcher::Inbox;
use self::watcher::Watcher;
use super::memory::{Fact, Memory};
use super::snapshot::{Snapshot, Stamp, Version};
use crate::worktrees::Worktrees;

const DAY: Duration = Duration::from_secs(24 * 3600);

/// A workspace in which no agent has worked for this long is let go at the next start.
const AREA_LIFE: Duration = Duration::from_secs(30 * 24 * 3600);

/// How long a whole tree stays guarded after the last call under a role.
const WHOLE_LIFE: Duration = Duration::from_secs(3600);

/// The most content that is kept of files that only a role guards. Past it they are known by digest.
const MAX_WHOLE_BYTES: u64 = 1 << 30;

/// A guarded file as it was last accounted for.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Known {
    pub version: Version,
    /// Git made this content, so none of it is a person's uncommitted work.
    pub by_git: bool,
    /// Otherwise only a role guards it, and it is not remembered across a restart.
    pub protected: bool,
    #[serde(skip)]
    stamp: Option<Stamp>,
}

impl Fact for Known {
    const KIND: &'static str = "file";
}

/// When an agent last worked in an area.
#[derive(Serialize, Deserialize)]
struct Used(Time);

impl Fact for Used {
    const KIND: &'static str = "area";
}

/// Why a path needs looking at.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sighting {
    Touched,
    /// It may have changed in a time without events that began then.
    Gap(Time),
    /// What happened to it cannot be known, for this reason.
    Unknowable(String),
}

struct Folder {
    /// The top of the ignored tree that it lies in.
    ignored: Option<PathBuf>,
    stamp: Option<Stamp>,
}

/// The patterns that are guarded in the worktree with a given top.
pub type PatternsOf = Box<dyn Fn(&Path) -> Vec<String> + Send>;

pub struct Tree {
    pub scope: Scope,
    pub memory: Memory,
    /// What has been seen since it was last emptied.
    pub sightings: Vec<(PathBuf, Sighting)>,
    /// Paths whose change waits to be judged, so that no scan takes them as they are.
    pub unsettled: HashSet<PathBuf>,
    /// The last moment up to which every change is known of.
    pub current: Time,
    worktrees: Arc<Worktrees>,
    patterns_of: PatternsOf,
    home: Home,
    watcher: Watcher,
    ignored: Ignored,
    files: BTreeMap<PathBuf, Known>,
    folders: BTreeMap<PathBuf, Folder>,
    /// Folders that have no watch, and so are scanned at every check.
    unwatched: BTreeSet<PathBuf>,
    /// Folders still to be looked at, those where protected files usually lie first.
    queue: VecDeque<PathBuf>,
    queued: HashMap<PathBuf, Look>,
    used: HashMap<PathBuf, Time>,
    whole_bytes: u64,
    /// Less may be guarded than is known, which shows once the queue is empty.
    shrunk: bool,
}

impl Tree {
    /// Takes up the areas from before this start. [`Self::current`] is when they were last watched.
    pub fn open(
        home: &Home,
        worktrees: Arc<Worktrees>,
        inbox: Arc<Inbox>,
        max_watches: usize,
        patterns_of: PatternsOf,
    ) -> Result<Self> {
        let dir = super::folder(home)?;
        let memory = Memory::open(&dir.join("tree.db"))?;
        let (watcher, last) = Watcher::start(&dir.join("barrier"), inbox, max_watches)?;
        let scope = Scope::new(worktrees.user_home().into(), worktrees.resolve(home.dir()));
        let (files, current) = (memory.all()?.into_iter().collect(), last.unwrap_or_default());
        let (sightings, unsettled, ignored, folders, unwatched, queue, queued, used) = Default::default();
        let mut tree = Self {
            scope,
            memory,
            sightings,
            unsettled,
            current,
            worktrees,
            patterns_of,
            home: home.clone(),
            watcher,
            ignored,
            files,
            folders,
            unwatched,
            queue,
            queued,
            used,
            whole_bytes: 0,
            shrunk: true,
        };
        for (top, Used(used)) in tree.memory.all()? {
            if Time::now().since(used) < AREA_LIFE && tree.worktrees.stat(&top).is_ok_and(|found| found.is_some()) {
                tree.used.insert(top.clone(), used);
                tree.add_area(&top, (tree.patterns_of)(&top), Look::Again(current))?;
            } else {
                tree.remove_area(&top)?;
            }
        }
        let known: Vec<PathBuf> = tree.files.keys().cloned().collect();
        tree.sightings.extend(known.into_iter().map(|path| (path, Sighting::Gap(current))));
        Ok(tree)
    }

    /// Guards what these patterns protect in the worktree or folder `top`, and with `whole` every file there.
    pub fn guard(&mut self, top: &Path, patterns: Vec<String>, whole: bool) -> Result<()> {
        let now = Time::now();
        if self.used.get(top).is_none_or(|used| now.since(*used) > DAY) {
            self.used.insert(top.into(), now);
            self.memory.put(top, &Used(now))?;
        }
        let area = self.scope.areas().get(top);
        let was_whole = area.is_some_and(|area| area.whole.is_some());
        if area.is_none_or(|area| area.patterns != patterns) {
            self.shrunk |= area.is_some();
            self.add_area(top, patterns, Look::First(now))?;
        } else if !self.folders.contains_key(top) && !self.queued.contains_key(top) {
            self.enqueue(top.into(), Look::First(now));
        }
        if whole {
            self.scope.set_whole(top, Some(now.plus(WHOLE_LIFE)));
            if !was_whole {
                self.enqueue(top.into(), Look::First(now));
            }
        }
        Ok(())
    }

    fn add_area(&mut self, top: &Path, patterns: Vec<String>, look: Look) -> Result<()> {
        let repo = self.worktrees.repo(top).filter(|repo| repo.root == top && top != self.scope.home);
        let git_dirs = repo.map(|repo| vec![repo.common_dir, repo.git_dir]).unwrap_or_default();
        let whole = self.scope.areas().get(top).and_then(|area| area.whole);
        let appeared = (look == Look::Live).then(Time::now);
        let known_home = self.scope.roots().contains(&self.scope.home);
        for root in self.scope.set_area(top, Area { patterns, git_dirs, appeared, whole }) {
            match look {
                Look::Live if root != self.scope.home => self.walk(&root, look)?,
                Look::Live => self.enqueue(root, Look::First(Time::now())),
                _ => self.enqueue(root, look),
            }
        }
        match Installed::read(&self.home) {
            Ok(Some(installed)) if !known_home => self.guard_path(&self.worktrees.resolve(&installed.hook), None),
            _ => Ok(()),
        }
    }

    /// Guards all at or below a path that no pattern reaches, on behalf of an area or else of every agent.
    pub fn guard_path(&mut self, path: &Path, top: Option<&Path>) -> Result<()> {
        if self.scope.protecting(path).is_some() {
            return Ok(());
        }
        let top = top.unwrap_or(&self.scope.home).to_owned();
        let Some(root) = self.scope.add_extra(path, &top) else { return Ok(()) };
        let look = Look::First(Time::now());
        self.advance_to(path)?;
        for dir in path.ancestors().take_while(|above| above.starts_with(&root)).collect::<Vec<_>>().into_iter().rev() {
            if dir == path || !self.folders.contains_key(dir) {
                self.enqueue(dir.into(), look);
                self.advance_to(dir)?;
            }
        }
        self.meet_file(path.into(), look)
    }

    /// Lets go of a worktree that is gone or unused.
    pub fn remove_area(&mut self, top: &Path) -> Result<()> {
        self.scope.remove_area(top);
        self.used.remove(top);
        self.shrunk = true;
        let unguarded = |path: &&PathBuf| top != self.scope.home && self.scope.protecting(path).is_none();
        for path in below(&self.files, top).map(|(path, _)| path).filter(unguarded).cloned().collect::<Vec<_>>() {
            self.accept(&path, None, false)?;
        }
        self.memory.forget::<Used>(top)
    }

    pub fn known(&self, path: &Path) -> Option<Known> {
        self.files.get(path).copied()
    }

    pub fn is_protected(&self, path: &Path) -> bool {
        self.known(path).is_some_and(|known| known.protected)
            || self.scope.protecting(path).is_some()
            || self.is_way_link(path)
    }

    /// A symlink in the place of a folder that leads to protected files stands for them all.
    fn is_way_link(&self, path: &Path) -> bool {
        self.scope.is_way(path)
            && self.worktrees.stat(path).is_ok_and(|found| found.is_some_and(|found| found.is_symlink()))
    }

    /// Whether both are hard links to one file.
    pub fn are_linked(&self, one: &Path, other: &Path) -> bool {
        let identity = |path: &Path| {
            let found = self.worktrees.stat(path).ok()??;
            (found.is_file() && found.nlink() > 1).then(|| (found.dev(), found.ino()))
        };
        identity(one).is_some_and(|one| identity(other) == Some(one))
    }

    pub fn is_guarded(&self, path: &Path) -> bool {
        self.files.contains_key(path) || self.is_protected(path) || self.is_in_whole(path)
    }

    fn is_in_whole(&self, path: &Path) -> bool {
        !path.ends_with(".git") && path.parent().is_some_and(|dir| self.scope.whole_over(dir).is_some())
    }

    /// The file as it was last accounted for.
    pub fn baseline(&self, path: &Path) -> Result<Option<Snapshot>> {
        self.memory.recall(self.known(path).map(|known| known.version))
    }

    /// Makes `now` what later changes are measured against.
    pub fn accept(&mut self, path: &Path, now: Option<&Snapshot>, by_git: bool) -> Result<()> {
        let (was, protected) = (self.known(path), self.is_protected(path));
        let Some(now) = now.filter(|_| protected || self.is_in_whole(path)) else {
            if self.files.remove(path).is_some_and(|known| known.protected) {
                self.memory.forget::<Known>(path)?;
            }
            if !self.folders.contains_key(path) {
                self.watcher.unwatch(path);
            }
            return Ok(());
        };
        let found = self.worktrees.stat(path).ok().flatten();
        let known = Known { version: now.version, by_git, protected, stamp: found.as_ref().and_then(Stamp::of) };
        if was.is_none_or(|was| (was.version, was.by_git, was.protected) != (known.version, by_git, protected)) {
            self.whole_bytes += if protected { 0 } else { now.version.size };
            if protected || self.whole_bytes <= MAX_WHOLE_BYTES {
                self.memory.keep(now)?;
            }
            if protected {
                self.memory.put(path, &known)?;
            }
        }
        self.files.insert(path.into(), known);
        if protected && now.version.mode.git() == Mode::SYMLINK {
            self.follow(path)?;
        } else if protected && found.is_some_and(|found| found.is_file()) {
            // A write through another hard link is reported to the file, and not to its folder.
            self.watcher.watch(path, false);
        }
        Ok(())
    }

    /// Guards what a guarded symlink leads to, as with dotfiles that live in a repository.
    fn follow(&mut self, link: &Path) -> Result<()> {
        let mut starts = self.scope.starts_below(link);
        if starts.is_empty() && !self.worktrees.resolve(link).is_dir() {
            starts.extend(self.scope.protecting(link).map(|rule| (link.to_owned(), rule.top.clone())));
        }
        for (start, top) in starts {
            let target = self.worktrees.resolve(&start);
            if !top.starts_with(&target) && !self.scope.home.starts_with(&target) && !target.starts_with("/dev") {
                self.guard_path(&target, Some(&top))?;
            }
        }
        Ok(())
    }

    pub fn unwatched_folders(&self) -> usize {
        self.unwatched.len()
    }

    /// Lets go of what is no longer guarded. `in_use` tells the areas where a role is still at work, and `needed`
    /// is the content that open cases refer to.
    pub fn tidy(&mut self, in_use: impl Fn(&Path) -> bool, needed: impl FnOnce() -> Vec<Digest>) -> Result<()> {
        let over =
            |(top, area): &(&PathBuf, &Area)| area.whole.is_some_and(|until| until <= Time::now()) && !in_use(top);
        for top in self.scope.areas().iter().filter(over).map(|(top, _)| top.clone()).collect::<Vec<_>>() {
            self.scope.set_whole(&top, None);
            self.shrunk = true;
        }
        if !self.queue.is_empty() {
            return Ok(());
        }
        if std::mem::take(&mut self.shrunk) {
            for (path, known) in self.files.clone() {
                let protected = known.protected && (self.scope.protecting(&path).is_some() || self.scope.is_way(&path));
                if known.protected && !protected {
                    self.memory.forget::<Known>(&path)?;
                }
                if protected || self.is_in_whole(&path) {
                    self.files.insert(path, Known { protected, ..known });
                } else {
                    self.files.remove(&path);
                    self.watcher.unwatch(&path);
                }
            }
            self.memory.sweep_soon();
        }
        if self.memory.is_due_a_sweep() {
            self.whole_bytes =
                self.files.values().filter(|known| !known.protected).map(|known| known.version.size).sum();
            self.memory.sweep(&self.files.values().map(|known| known.version.digest).chain(needed()).collect())?;
        }
        Ok(())
    }
}

/// The entries at or below `top`.
fn below<'a, T>(map: &'a BTreeMap<PathBuf, T>, top: &'a Path) -> impl Iterator<Item = (&'a PathBuf, &'a T)> {
    map.range::<Path, _>((Bound::Included(top), Bound::Unbounded)).take_while(move |(path, _)| path.starts_with(top))
}
