//! The guarded files as they were last accounted for, and which of them may have changed since.

mod areas;
mod ignored;
mod scan;
mod scope;
mod territory;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::ops::Bound;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use approvald_core::Home;
use approvald_schema::hunk::Mode;
use approvald_schema::{Digest, Time};
use serde::{Deserialize, Serialize};

pub use self::areas::{Used, git_dirs};
use self::ignored::Ignored;
use self::scan::Look;
use self::scope::{Area, Scope};
pub use self::territory::{SiteId, Territories, Territory};
use super::memory::{Fact, Memory};
use super::snapshot::{Snapshot, Stamp, Version};
use super::watcher::{ORDERED, Watches};
use crate::worktrees::Worktrees;

/// How often [`Complete`] is brought up to date.
const COMPLETE_EVERY: Duration = Duration::from_secs(1);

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

/// A time by which every guarded file was known, so that one which is not and came later is new.
#[derive(Serialize, Deserialize)]
struct Complete(Time);

impl Fact for Complete {
    const KIND: &'static str = "complete";
}

/// Why a path needs looking at.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sighting {
    /// An event said so.
    Touched,
    /// A scan came across it, which does not tell just when it changed.
    Found,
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
    pub territory: Territory,
    /// What has been seen since it was last emptied.
    pub sightings: Vec<(PathBuf, Sighting)>,
    /// Paths whose change waits to be judged, so that no scan takes them as they are.
    pub unsettled: HashSet<PathBuf>,
    /// The last moment up to which every change is known of.
    pub current: Time,
    worktrees: Arc<Worktrees>,
    patterns_of: PatternsOf,
    home: Home,
    watches: Watches,
    complete: Time,
    ignored: Ignored,
    files: BTreeMap<PathBuf, Known>,
    folders: BTreeMap<PathBuf, Folder>,
    /// Folders that have no watch, and so are scanned at every check.
    unwatched: BTreeSet<PathBuf>,
    /// Folders still to be looked at, those where protected files usually lie first.
    queue: VecDeque<PathBuf>,
    queued: HashMap<PathBuf, Look>,
    used: HashMap<PathBuf, Time>,
    /// The areas whose folder has been moved or removed, each with when.
    gone: HashMap<PathBuf, Time>,
    whole_bytes: u64,
    /// Less may be guarded than is known, which shows once the queue is empty.
    shrunk: bool,
}

impl Tree {
    /// Takes up the areas from before this start, which were watched until `current`.
    pub fn open(
        home: &Home,
        worktrees: Arc<Worktrees>,
        territory: Territory,
        memory: Memory,
        watches: Watches,
        patterns_of: PatternsOf,
        current: Time,
    ) -> Result<Self> {
        let scope = Scope::new(Arc::clone(&worktrees), worktrees.resolve(home.dir()), territory.is_home());
        let files: BTreeMap<PathBuf, Known> = memory.all()?.into_iter().collect();
        let mut tree = Self {
            scope,
            sightings: files.keys().map(|path| (path.clone(), Sighting::Gap(current))).collect(),
            complete: memory.get("")?.map_or(current, |Complete(time)| time),
            memory,
            territory,
            unsettled: HashSet::new(),
            current,
            worktrees,
            patterns_of,
            home: home.clone(),
            watches,
            ignored: Ignored::default(),
            files,
            folders: BTreeMap::new(),
            unwatched: BTreeSet::new(),
            queue: VecDeque::new(),
            queued: HashMap::new(),
            used: HashMap::new(),
            gone: HashMap::new(),
            whole_bytes: 0,
            shrunk: true,
        };
        tree.memory.put("", &Complete(tree.complete))?;
        tree.resume_areas()?;
        Ok(tree)
    }

    /// Remembers how far all has been judged.
    pub fn note_progress(&mut self) -> Result<()> {
        let is_complete = self.unsettled.is_empty() && self.sightings.is_empty() && !self.is_scanning();
        if is_complete && self.current.since(self.complete) >= COMPLETE_EVERY {
            self.complete = self.current;
            self.memory.put("", &Complete(self.complete))?;
        }
        Ok(())
    }

    /// The known files at or below `top`.
    pub fn known_below<'a>(&'a self, top: &'a Path) -> impl Iterator<Item = (&'a PathBuf, &'a Known)> {
        below(&self.files, top)
    }

    /// Call this before the file is moved aside, since its watch would go with it.
    pub fn unwatch_file(&mut self, path: &Path) {
        if !self.folders.contains_key(path) {
            self.watches.unwatch(path);
        }
    }

    pub fn known(&self, path: &Path) -> Option<Known> {
        self.files.get(path).copied()
    }

    pub fn is_protected(&self, path: &Path) -> bool {
        let is_known = self.known(path).is_some_and(|known| known.protected);
        (is_known || self.scope.protecting(path).is_some() || self.is_way_link(path)) && self.territory.holds(path)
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
        !path.ends_with(".git")
            && path.parent().is_some_and(|dir| self.scope.whole_over(dir).is_some())
            && self.territory.holds(path)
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
            self.unwatch_file(path);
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
            self.watches.watch(path, false);
        }
        Ok(())
    }

    /// Guards what a guarded symlink leads to, as with dotfiles that live in a repository.
    fn follow(&mut self, link: &Path) -> Result<()> {
        let mut starts = self.scope.starts_below(link);
        if starts.is_empty() && !self.worktrees.is_folder(link) {
            starts.extend(self.scope.protecting(link).map(|rule| (link.to_owned(), rule.top.clone())));
        }
        for (start, top) in starts {
            let target = self.worktrees.resolve(&start);
            if top.starts_with(&target) || self.scope.home.starts_with(&target) || target.starts_with("/dev") {
                continue;
            }
            if self.territory.owns(&target) {
                self.guard_path(&target, &top)?;
            } else {
                self.territory.wish_path(&target, &top);
            }
        }
        Ok(())
    }

    /// Whether a change to the file gives an event before the next barrier.
    pub fn hears_of(&self, path: &Path) -> bool {
        ORDERED && path.parent().is_none_or(|dir| !self.unwatched.contains(dir))
    }

    pub fn unwatched_folders(&self) -> usize {
        self.unwatched.len()
    }

    /// Lets go of what is no longer guarded. `in_use` tells the areas where a role is still at work, and `needed`
    /// is the content that open disputes refer to.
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
                    self.watches.unwatch(&path);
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
