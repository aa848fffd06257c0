//! Learns which paths may have changed, and knows when it has heard of every write so far.
//!
//! The system gives a user few watchers, so all sites share one, and each hears only of what it watches.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use approvald_core::file_time::changed_at;
use approvald_core::marks::{self, Marks};
use approvald_schema::Time;
use approvald_schema::wire::Mark;
use notify::event::{EventKind, EventKindMask, ModifyKind};
use notify::{RecommendedWatcher, RecursiveMode, WatchPathConfig, Watcher as _};
use parking_lot::{Condvar, Mutex};

/// How long a barrier waits before it gives the events up for lost.
const PATIENCE: Duration = Duration::from_secs(5);

/// How long a mark is waited on. Its hook may have been killed before it could tell the daemon of the call.
pub const MARK_PATIENCE: Duration = Duration::from_secs(3);

/// Only inotify watches a folder at a time. Elsewhere adding a watch restarts the stream of events.
const PER_FOLDER: bool = cfg!(target_os = "linux");

/// Only inotify reports events in the order in which they happened. Elsewhere a barrier's may overtake a write's, so
/// stamps are compared too.
pub const ORDERED: bool = cfg!(target_os = "linux");

/// What has been heard in some span of time.
#[derive(Debug, Default)]
pub struct News {
    /// Each with whether it was made, removed or renamed, so that all below it may be different too.
    pub paths: HashMap<PathBuf, bool>,
    /// Why events were lost.
    pub lost: Option<String>,
}

/// Its methods run on the watcher's thread, and must not wait.
pub trait Listener: Send + Sync {
    fn hear(&self, path: &Path, structural: bool);
    fn lose(&self, why: &str);
    /// A call begins here, in the order of events.
    fn marked(&self, mark: Mark);
    fn unmarked(&self, mark: Mark);
}

/// Every write that had finished by this time has been heard of.
#[derive(Clone, Copy, Debug)]
pub struct Barrier(pub Time);

#[derive(Default)]
struct Routes {
    listeners: Vec<Arc<dyn Listener>>,
    by_path: HashMap<PathBuf, Vec<Arc<dyn Listener>>>,
    /// The number of the last barrier that came through.
    barrier: u64,
    /// How often events were lost, which a barrier's may have been too.
    losses: u64,
}

impl Routes {
    fn deliver(&self, path: &Path, structural: bool) {
        let watched = path.ancestors().take(if PER_FOLDER { 2 } else { usize::MAX });
        for listener in watched.filter_map(|above| self.by_path.get(above)).flatten() {
            listener.hear(path, structural);
        }
    }

    fn deliver_mark(&self, mark: Mark, kind: EventKind) {
        match kind {
            EventKind::Create(_) => self.listeners.iter().for_each(|listener| listener.marked(mark)),
            EventKind::Remove(_) => self.listeners.iter().for_each(|listener| listener.unmarked(mark)),
            _ => {}
        }
    }

    fn lose(&mut self, why: &str) {
        self.losses += 1;
        self.listeners.iter().for_each(|listener| listener.lose(why));
    }
}

/// The part that the watcher's thread works with.
struct Router {
    routes: Mutex<Routes>,
    came_through: Condvar,
    /// Holds one file, named by the number of the last barrier.
    barriers: PathBuf,
    /// The folder of the marks, with symlinks resolved.
    marks: PathBuf,
}

impl Router {
    fn receive(&self, event: notify::Result<notify::Event>) {
        let mut routes = self.routes.lock();
        match event {
            Ok(event) if !event.need_rescan() => {
                let in_place = matches!(
                    event.kind,
                    EventKind::Access(_) | EventKind::Modify(ModifyKind::Data(_) | ModifyKind::Metadata(_))
                );
                for path in event.paths {
                    if let Ok(name) = path.strip_prefix(&self.barriers) {
                        let number = name.to_str().and_then(|name| name.parse().ok());
                        routes.barrier = routes.barrier.max(number.unwrap_or_default());
                        self.came_through.notify_all();
                    } else if let Ok(name) = path.strip_prefix(&self.marks) {
                        marks::named(name.as_os_str()).inspect(|mark| routes.deliver_mark(*mark, event.kind));
                        self.came_through.notify_all();
                    } else {
                        routes.deliver(&path, !in_place);
                    }
                }
                return;
            }
            Ok(_) => routes.lose("the queue of file events overflowed"),
            Err(error) => routes.lose(&format!("the file watcher failed: {error}")),
        }
        self.came_through.notify_all();
    }
}

pub struct Watcher {
    /// Absent if the system would give none. Taken before the routes.
    system: Mutex<Option<RecommendedWatcher>>,
    router: Arc<Router>,
    /// The number of the last barrier, while there are events to wait for.
    raised: Mutex<Option<u64>>,
    limit: usize,
    pub marks: Marks,
}

impl Watcher {
    /// Also returns when the watcher that last used the folder `barriers` was last known to be complete.
    pub fn start(barriers: &Path, marks: Marks, limit: usize) -> io::Result<(Arc<Self>, Option<Time>)> {
        let last = fs::metadata(barriers).ok().map(|found| changed_at(&found));
        let (barriers, marked) = (empty_folder(barriers)?, empty_folder(marks.folder())?);
        fs::write(barriers.join("0"), "")?;
        // A write through a memory map shows only when its file is closed.
        let config = notify::Config::default().with_event_kinds(EventKindMask::CORE | EventKindMask::ACCESS_CLOSE);
        let (routes, came_through) = Default::default();
        let router = Arc::new(Router { routes, came_through, barriers, marks: marked });
        let receiver = Arc::clone(&router);
        let watch_own_folders = |mut system: RecommendedWatcher| {
            system.watch(&router.barriers, RecursiveMode::NonRecursive)?;
            system.watch(&router.marks, RecursiveMode::NonRecursive).map(|()| system)
        };
        let system = RecommendedWatcher::new(move |event| receiver.receive(event), config)
            .and_then(watch_own_folders)
            .inspect_err(|error| tracing::warn!("cannot watch files, so every check scans: {error}"));
        let raised = Mutex::new(system.is_ok().then_some(0));
        Ok((Arc::new(Self { system: Mutex::new(system.ok()), router, raised, limit, marks }), last))
    }

    /// Where events are [`ORDERED`], once the watcher reports a rename made now, it has reported every write that had
    /// finished.
    pub fn barrier(&self) -> Barrier {
        let (barrier, losses) = (Barrier(Time::now()), self.router.routes.lock().losses);
        let Some(number) = self.raise() else { return barrier };
        let (mut routes, deadline) = (self.router.routes.lock(), Instant::now() + PATIENCE);
        while routes.barrier < number && routes.losses == losses {
            if self.router.came_through.wait_until(&mut routes, deadline).timed_out() {
                routes.lose("the file watcher fell behind");
            }
        }
        barrier
    }

    /// Waits until the calls that have begun so far, and that `wanted` picks, have their windows.
    pub fn await_marks(&self, wanted: impl Fn(&Mark) -> bool) {
        let deadline = Instant::now() + MARK_PATIENCE;
        for mark in self.marks.all().filter(wanted).collect::<Vec<_>>() {
            let mut routes = self.router.routes.lock();
            self.router.came_through.wait_while_until(&mut routes, |_| self.marks.exists(&mark), deadline);
            drop(routes);
            self.marks.remove(&mark);
        }
    }

    fn raise(&self) -> Option<u64> {
        let mut raised = self.raised.lock();
        let (last, name) = ((*raised)?, |number: u64| self.router.barriers.join(number.to_string()));
        *raised = Some(last + 1);
        if let Err(error) = fs::rename(name(last), name(last + 1)) {
            tracing::warn!("cannot write in {}, so every check scans: {error}", self.router.barriers.display());
            (*raised, *self.system.lock()) = (None, None);
            self.router.routes.lock().lose(&format!("the file watcher stopped: {error}"));
        }
        *raised
    }
}

/// Returns its path with symlinks resolved.
fn empty_folder(folder: &Path) -> io::Result<PathBuf> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    folder.canonicalize()
}

/// One listener's share of the watcher.
pub struct Watches {
    watcher: Arc<Watcher>,
    listener: Arc<dyn Listener>,
    /// The trees that are watched whole, where the system does not watch by folder.
    trees: Vec<PathBuf>,
    watched: HashSet<PathBuf>,
}

impl Watches {
    pub fn new(watcher: &Arc<Watcher>, listener: Arc<dyn Listener>) -> Self {
        watcher.router.routes.lock().listeners.push(Arc::clone(&listener));
        Self { watcher: Arc::clone(watcher), listener, trees: Vec::new(), watched: HashSet::new() }
    }

    /// Whether changes to the file, or to the folder's entries, will be heard of. `whole` says that the folders
    /// below will be wanted too.
    pub fn watch(&mut self, path: &Path, whole: bool) -> bool {
        let watcher = Arc::clone(&self.watcher);
        let mut system = watcher.system.lock();
        let Some(system) = system.as_mut() else { return false };
        if self.trees.iter().any(|tree| path.starts_with(tree)) {
            return true;
        }
        if !self.watched.contains(path) {
            let mut routes = watcher.router.routes.lock();
            if routes.by_path.len() >= watcher.limit && !routes.by_path.contains_key(path) {
                return false;
            }
            routes.by_path.entry(path.into()).or_default().push(Arc::clone(&self.listener));
            self.watched.insert(path.into());
        }
        let whole = whole && !PER_FOLDER;
        let mode = if whole { RecursiveMode::Recursive } else { RecursiveMode::NonRecursive };
        let watched = system.watch_with(path, WatchPathConfig::new(mode).with_dereference_symlinks(false)).is_ok();
        self.trees.extend((watched && whole).then(|| path.to_owned()));
        if !watched {
            self.leave(path);
        }
        watched
    }

    pub fn unwatch(&mut self, path: &Path) {
        if self.watched.contains(path) {
            let watcher = Arc::clone(&self.watcher);
            let mut system = watcher.system.lock();
            if let (true, Some(system)) = (self.leave(path), system.as_mut()) {
                // The system drops the watch of a path that has gone by itself.
                _ = system.unwatch(path);
            }
        }
        self.trees.retain(|tree| tree != path);
    }

    /// Returns whether nobody listens there any more.
    fn leave(&mut self, path: &Path) -> bool {
        self.watched.remove(path);
        let mut routes = self.watcher.router.routes.lock();
        let Some(listeners) = routes.by_path.get_mut(path) else { return true };
        listeners.retain(|listener| !Arc::ptr_eq(listener, &self.listener));
        listeners.is_empty() && routes.by_path.remove(path).is_some()
    }
}

impl Drop for Watches {
    fn drop(&mut self) {
        self.watched.clone().iter().for_each(|path| self.unwatch(path));
        self.watcher.router.routes.lock().listeners.retain(|listener| !Arc::ptr_eq(listener, &self.listener));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Listener for Mutex<News> {
        fn hear(&self, path: &Path, structural: bool) {
            self.lock().paths.insert(path.into(), structural);
        }

        fn lose(&self, why: &str) {
            self.lock().lost = Some(why.to_owned());
        }

        fn marked(&self, _: Mark) {}

        fn unmarked(&self, _: Mark) {}
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn no_finished_write_is_missed_and_none_reaches_another_listener() {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap();
        let (watcher, last) =
            Watcher::start(&root.join("barriers"), Marks::of(&approvald_core::Home::new(&root)), 1).unwrap();
        fs::create_dir(root.join("tree")).unwrap();
        let [stays, leaves] = [(); 2].map(|()| Arc::new(Mutex::new(News::default())));
        let mut watches = [&stays, &leaves].map(|news| Watches::new(&watcher, news.clone()));
        assert!(last.is_none() && watches.iter_mut().all(|watches| watches.watch(&root.join("tree"), true)));
        watches[1].unwatch(&root.join("tree"));
        for round in 0..500 {
            let path = root.join(format!("tree/{}", round % 7));
            fs::write(&path, "x").unwrap();
            watcher.barrier();
            assert!(std::mem::take(&mut *stays.lock()).paths.contains_key(&path), "round {round}");
        }
        assert!(leaves.lock().paths.is_empty());
    }
}
