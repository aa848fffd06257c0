//! Learns which paths may have changed, and knows when it has heard of every write so far.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use approvald_schema::Time;
use notify::event::{EventKind, EventKindMask, ModifyKind};
use notify::{RecommendedWatcher, RecursiveMode, WatchPathConfig, Watcher as _};
use parking_lot::{Condvar, Mutex};

use crate::guard::snapshot::changed_at;

/// How long the barrier waits before it gives the events up for lost.
const PATIENCE: Duration = Duration::from_secs(5);

/// More paths than this between two looks count as an overflow.
const MAX_NEWS: usize = 200_000;

/// Only inotify watches a folder at a time. Elsewhere adding a watch restarts the stream of events.
const PER_FOLDER: bool = cfg!(target_os = "linux");

#[derive(Debug, Default)]
pub struct News {
    /// Each with whether it was made, removed or renamed, so that all below it may be different too.
    pub paths: HashMap<PathBuf, bool>,
    /// Why events were lost.
    pub lost: Option<String>,
}

#[derive(Default)]
struct Heard {
    news: News,
    /// The number of the last barrier that came through.
    barrier: u64,
    rung: bool,
}

/// Where the watcher's thread leaves what it hears.
#[derive(Default)]
pub struct Inbox {
    heard: Mutex<Heard>,
    barrier: Condvar,
    bell: Condvar,
}

impl Inbox {
    /// Sleeps until there is news, someone rings, or the deadline comes.
    pub fn wait(&self, deadline: Option<Instant>) {
        let mut heard = self.heard.lock();
        if !heard.rung {
            match deadline {
                Some(deadline) => _ = self.bell.wait_until(&mut heard, deadline),
                None => self.bell.wait(&mut heard),
            }
        }
        heard.rung = false;
    }

    pub fn ring(&self) {
        self.heard.lock().rung = true;
        self.bell.notify_one();
    }

    fn receive(&self, barriers: &Path, event: notify::Result<notify::Event>) {
        let mut heard = self.heard.lock();
        match event {
            Ok(event) if !event.need_rescan() && heard.news.paths.len() < MAX_NEWS => {
                let in_place = matches!(
                    event.kind,
                    EventKind::Access(_) | EventKind::Modify(ModifyKind::Data(_) | ModifyKind::Metadata(_))
                );
                return self.note(&mut heard, barriers, event.paths, !in_place);
            }
            Ok(_) => heard.news.lost = Some("the queue of file events overflowed".to_owned()),
            Err(error) => heard.news.lost = Some(format!("the file watcher failed: {error}")),
        }
        heard.rung = true;
        self.barrier.notify_one();
        self.bell.notify_one();
    }

    fn note(&self, heard: &mut Heard, barriers: &Path, paths: Vec<PathBuf>, structural: bool) {
        for path in paths {
            if let Ok(name) = path.strip_prefix(barriers) {
                let number = name.to_str().and_then(|name| name.parse().ok());
                heard.barrier = heard.barrier.max(number.unwrap_or_default());
                self.barrier.notify_one();
            } else {
                *heard.news.paths.entry(path).or_default() |= structural;
                heard.rung = true;
                self.bell.notify_one();
            }
        }
    }
}

pub struct Watcher {
    /// Absent if the system would give none.
    system: Option<RecommendedWatcher>,
    inbox: Arc<Inbox>,
    /// Holds one file, named by the number of the last barrier.
    barriers: PathBuf,
    barrier: u64,
    /// The trees that are watched whole, where the system does not watch by folder.
    trees: Vec<PathBuf>,
    watched: HashSet<PathBuf>,
    limit: usize,
}

impl Watcher {
    /// Also returns when the watcher that last used the folder `barriers` was last known to be complete.
    pub fn start(barriers: &Path, inbox: Arc<Inbox>, limit: usize) -> io::Result<(Self, Option<Time>)> {
        let last = fs::metadata(barriers).ok().map(|found| changed_at(&found));
        if last.is_some() {
            fs::remove_dir_all(barriers)?;
        }
        fs::create_dir(barriers)?;
        let barriers = barriers.canonicalize()?;
        fs::write(barriers.join("0"), "")?;
        // A write through a memory map shows only when its file is closed.
        let config = notify::Config::default().with_event_kinds(EventKindMask::CORE | EventKindMask::ACCESS_CLOSE);
        let (receiver, folder) = (Arc::clone(&inbox), barriers.clone());
        let system = RecommendedWatcher::new(move |event| receiver.receive(&folder, event), config)
            .and_then(|mut system| system.watch(&barriers, RecursiveMode::NonRecursive).map(|()| system))
            .inspect_err(|error| tracing::warn!("cannot watch files, so every check scans: {error}"));
        Ok((
            Self {
                system: system.ok(),
                inbox,
                barriers,
                barrier: 0,
                trees: Vec::new(),
                watched: HashSet::new(),
                limit,
            },
            last,
        ))
    }

    /// Whether changes to the file, or to the folder's entries, will be heard of. `whole` says that the folders
    /// below will be wanted too.
    pub fn watch(&mut self, path: &Path, whole: bool) -> bool {
        let Some(system) = &mut self.system else { return false };
        if self.trees.iter().any(|tree| path.starts_with(tree)) {
            return true;
        }
        if self.watched.len() >= self.limit && !self.watched.contains(path) {
            return false;
        }
        let whole = whole && !PER_FOLDER;
        let mode = if whole { RecursiveMode::Recursive } else { RecursiveMode::NonRecursive };
        let watched = system.watch_with(path, WatchPathConfig::new(mode).with_dereference_symlinks(false)).is_ok();
        self.trees.extend((watched && whole).then(|| path.to_owned()));
        self.watched.extend(watched.then(|| path.to_owned()));
        watched
    }

    pub fn unwatch(&mut self, path: &Path) {
        if let Some(system) = &mut self.system
            && self.watched.remove(path)
        {
            // The system drops the watch of a path that has gone by itself.
            _ = system.unwatch(path);
        }
        self.trees.retain(|tree| tree != path);
    }

    /// All that happened before this call. Events arrive in order, so once the watcher reports a rename made now,
    /// it has reported every write that had finished.
    pub fn news(&mut self) -> News {
        let name = |number: u64| self.barriers.join(number.to_string());
        let raised = fs::rename(name(self.barrier), name(self.barrier + 1));
        let mut heard = self.inbox.heard.lock();
        self.barrier += u64::from(raised.is_ok());
        match raised {
            _ if self.system.is_none() => {}
            Ok(()) => {
                let deadline = Instant::now() + PATIENCE;
                while heard.barrier < self.barrier && heard.news.lost.is_none() {
                    if self.inbox.barrier.wait_until(&mut heard, deadline).timed_out() {
                        heard.news.lost = Some("the file watcher fell behind".to_owned());
                    }
                }
            }
            Err(error) => {
                tracing::warn!("cannot write in {}, so every check scans: {error}", self.barriers.display());
                heard.news.lost = Some(format!("the file watcher stopped: {error}"));
                let news = std::mem::take(&mut heard.news);
                drop(heard);
                self.system = None;
                return news;
            }
        }
        std::mem::take(&mut heard.news)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_finished_write_is_missed() {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap();
        let (mut watcher, last) = Watcher::start(&root.join("barriers"), Arc::default(), 1).unwrap();
        fs::create_dir(root.join("tree")).unwrap();
        assert!(last.is_none() && watcher.watch(&root.join("tree"), true));
        for round in 0..500 {
            let path = root.join(format!("tree/{}", round % 7));
            fs::write(&path, "x").unwrap();
            assert!(watcher.news().paths.contains_key(&path), "round {round}");
        }
    }
}
