//! All sites, each with a lock and a worker of its own, so that one which is slow keeps no other waiting.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use approvald_schema::Time;
use approvald_schema::wire::Mark;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use super::ground::Ground;
use super::mailbox::{GATHER, Mailbox, Message};
use super::memory::Memory;
use super::services::{Health, Services};
use super::site::Site;
use super::stored;
use super::tree::SiteId;
use super::window::Window;

/// How long a call waits for its window. It is well inside the time in which a hook expects its ruling.
pub const OPENING: Duration = Duration::from_secs(6);

/// How long an event waits for its check. The hook has left by then, and the agent is told at its next step.
pub const CHECKING: Duration = Duration::from_secs(30);

pub struct Handle {
    pub id: SiteId,
    pub mailbox: Arc<Mailbox>,
    /// Absent until its database is open.
    site: Mutex<Option<Site>>,
}

pub struct Sites {
    services: Arc<Services>,
    home: Arc<Handle>,
    /// Taken before the territories.
    repositories: Mutex<BTreeMap<SiteId, Arc<Handle>>>,
}

impl Handle {
    fn new(id: SiteId) -> Arc<Self> {
        Arc::new(Self { id, mailbox: Arc::default(), site: Mutex::new(None) })
    }

    pub fn lock(&self, services: &Arc<Services>) -> Result<MappedMutexGuard<'_, Site>> {
        let mut slot = self.site.lock();
        let site = match slot.take() {
            Some(site) => site,
            None => {
                let memory = Memory::open(&stored::database(&services.home, self.id)?)?;
                Site::open(services, self.id, &self.mailbox, memory, Time::now())?
            }
        };
        Ok(MutexGuard::map(slot, |slot| slot.insert(site)))
    }
}

impl Sites {
    /// Takes up the sites from before this start, which were watched until then. None works before [`Self::start`].
    pub fn load(services: &Arc<Services>, watched: Time) -> Result<Arc<Self>> {
        let (home, mut repositories) = (Handle::new(SiteId::Home), BTreeMap::new());
        for (id, memory) in stored::load(services)? {
            let handle = if id == SiteId::Home { &home } else { &*repositories.entry(id).or_insert(Handle::new(id)) };
            *handle.site.lock() = Some(Site::open(services, id, &handle.mailbox, memory, watched)?);
        }
        Ok(Arc::new(Self { services: Arc::clone(services), home, repositories: Mutex::new(repositories) }))
    }

    /// Has each site judge what changed while the daemon was down, with these calls as witnesses.
    pub fn start(self: &Arc<Self>, handles: &[Arc<Handle>], windows: &[Arc<Window>]) -> Result<()> {
        let deadline = Instant::now() + OPENING;
        // The home goes first, so that the others know which files are its.
        for handle in handles.iter().rev() {
            let own = windows.iter().filter(|window| window.sites.contains(&handle.id)).cloned().collect();
            handle.mailbox.post(self.services.watcher.barrier(), Message::Start(own));
            self.put_to_work(handle)?;
            if handle.id == SiteId::Home {
                handle.mailbox.wait(deadline, false);
            }
        }
        handles.iter().for_each(|handle| handle.mailbox.wait(deadline + OPENING / 2, false));
        Ok(())
    }

    fn put_to_work(self: &Arc<Self>, handle: &Arc<Handle>) -> std::io::Result<()> {
        let (sites, handle) = (Arc::clone(self), Arc::clone(handle));
        std::thread::Builder::new().name("tree guard".to_owned()).spawn(move || sites.work(&handle)).map(drop)
    }

    /// The home comes last.
    pub fn all(&self) -> Vec<Arc<Handle>> {
        self.repositories.lock().values().chain([&self.home]).cloned().collect()
    }

    pub fn get(&self, id: SiteId) -> Option<Arc<Handle>> {
        if id == SiteId::Home { Some(Arc::clone(&self.home)) } else { self.repositories.lock().get(&id).cloned() }
    }

    /// The sites that hold the ground, with the home last. A new one is put to work if `started`.
    pub fn join(self: &Arc<Self>, ground: &Ground, started: bool) -> std::io::Result<Vec<Arc<Handle>>> {
        if ground.is_unseen {
            return Ok(self.all());
        }
        let mut repositories = self.repositories.lock();
        let claimed = ground.areas.iter().flat_map(|area| self.services.territories.claim(&area.top, &area.git_dirs));
        let mut handles = Vec::new();
        for id in claimed.collect::<BTreeSet<SiteId>>() {
            let known = repositories.get(&id).cloned();
            let handle = known.clone().unwrap_or_else(|| Handle::new(id));
            if known.is_none() && started {
                self.put_to_work(&handle)?;
            }
            repositories.insert(id, Arc::clone(&handle));
            handles.push(handle);
        }
        handles.push(Arc::clone(&self.home));
        Ok(handles)
    }

    /// Posts a window that is among the open ones, and waits until what came before it has been judged.
    pub fn open(&self, handles: &[Arc<Handle>], window: &Arc<Window>, patience: Duration) {
        let (barrier, deadline) = (self.services.watcher.barrier(), Instant::now() + patience);
        let late = window.may_have_begun();
        for handle in handles {
            handle.mailbox.post(barrier, Message::Open { window: Arc::clone(window), late });
        }
        if late {
            self.note_late(window);
        }
        // The home's check is of another call's change, which may be another repository's call.
        let awaited = handles.iter().filter(|handle| window.waits_for(handle.id));
        awaited.for_each(|handle| handle.mailbox.wait(deadline, handle.id == SiteId::Home));
        window.let_go.raise();
    }

    /// Posts the window of a call that has begun, in the place of its mark. It waits for no site.
    pub fn open_at(&self, mark: Mark, handles: &[Arc<Handle>], window: &Arc<Window>) {
        let mut unopened: Vec<&Arc<Handle>> = handles.iter().filter(|it| !it.mailbox.open_at(mark, window)).collect();
        if unopened.is_empty() {
            return;
        }
        // The socket can be quicker than the mark's event.
        let barrier = self.services.watcher.barrier();
        unopened.retain(|handle| !handle.mailbox.open_at(mark, window));
        for handle in &unopened {
            handle.mailbox.post(barrier, Message::Open { window: Arc::clone(window), late: true });
        }
        if !unopened.is_empty() {
            self.note_late(window);
        }
    }

    fn note_late(&self, window: &Window) {
        let cause = "a call began before the daemon was ready";
        if let Err(error) = self.services.note_unwatched(Some(window.situation.workspace()), window.opened, cause) {
            tracing::error!("cannot log that {cause}: {error:#}");
        }
    }

    /// Has what these windows may have done judged. Some have closed, and some go on in the background.
    pub fn end(&self, windows: &[Arc<Window>], patience: Duration) {
        let Some(since) = windows.iter().map(|window| window.opened).min() else { return };
        let ids: BTreeSet<SiteId> = windows.iter().flat_map(|window| window.sites.clone()).collect();
        let handles: Vec<Arc<Handle>> = ids.into_iter().filter_map(|id| self.get(id)).collect();
        let (barrier, deadline) = (self.services.watcher.barrier(), Instant::now() + patience);
        handles.iter().for_each(|handle| handle.mailbox.post(barrier, Message::End(windows.to_vec())));
        let has_no_part = !self.home.mailbox.has_heard_since(since)
            && windows.iter().all(|window| window.approval.reserved.is_empty());
        let awaited = handles.iter().filter(|handle| windows.iter().any(|window| window.waits_for(handle.id)));
        awaited.for_each(|handle| handle.mailbox.wait(deadline, handle.id == SiteId::Home && has_no_part));
    }

    /// Has each site look around, and waits for none.
    pub fn wake(&self) {
        self.all().iter().for_each(|handle| handle.mailbox.set_alarm(Instant::now()));
    }

    pub fn stop(&self) {
        let (handles, barrier, deadline) = (self.all(), self.services.watcher.barrier(), Instant::now() + CHECKING);
        handles.iter().for_each(|handle| handle.mailbox.post(barrier, Message::Stop));
        handles.iter().for_each(|handle| handle.mailbox.wait(deadline, false));
    }

    /// Locks a site, and has it judge these paths, so that nothing passes for part of the guard's own write.
    pub fn lock_to_write<'a>(&self, handle: &'a Handle, paths: Vec<PathBuf>) -> Result<MappedMutexGuard<'a, Site>> {
        let mut site = handle.lock(&self.services)?;
        handle.mailbox.post(self.services.watcher.barrier(), Message::Write(paths));
        self.attend(handle, &mut site);
        // What the caller goes on to do may fall due at another time.
        handle.mailbox.set_alarm(Instant::now() + GATHER);
        Ok(site)
    }

    fn attend(&self, handle: &Handle, site: &mut Site) {
        site.attend();
        self.pass_on_wishes();
        handle.mailbox.end_round();
    }

    fn pass_on_wishes(&self) {
        if self.services.territories.has_new_wishes() {
            self.home.mailbox.post(self.services.watcher.barrier(), Message::Look);
        }
    }

    /// Sleeps until a letter comes, a file changes or something falls due.
    fn work(&self, handle: &Arc<Handle>) {
        loop {
            if !handle.mailbox.sleep() {
                handle.mailbox.post(self.services.watcher.barrier(), Message::Look);
            }
            let mut site = match handle.lock(&self.services) {
                Ok(site) => site,
                Err(error) => {
                    self.turn_away(handle, format!("{error:#}"));
                    continue;
                }
            };
            self.attend(handle, &mut site);
            let was_scanning = site.tree.is_scanning();
            while site.scan() && !handle.mailbox.is_due() {}
            self.pass_on_wishes();
            if !handle.mailbox.has_letters() {
                site.publish_readiness();
            }
            // Once a scan is done, what is no longer guarded can be let go.
            let due = if was_scanning && !site.tree.is_scanning() { Some(Instant::now()) } else { site.next_due() };
            due.into_iter().for_each(|due| handle.mailbox.set_alarm(due.max(Instant::now() + GATHER)));
            let is_empty = site.is_empty();
            drop(site);
            if is_empty && self.retire(handle) {
                return;
            }
        }
    }

    /// A site without its database can check nothing. It tries again at its next letter.
    fn turn_away(&self, handle: &Handle, why: String) {
        for letter in (0..handle.mailbox.begin_round()).filter_map(|_| handle.mailbox.take()) {
            self.services.report_failure(letter.message.windows(), &why);
        }
        self.services.health.lock().insert(handle.id, Health { failure: Some(why), unwatched_folders: 0 });
        handle.mailbox.end_round();
    }

    /// Lets go of an empty site, unless someone besides its worker is about to use it.
    fn retire(&self, handle: &Arc<Handle>) -> bool {
        let mut repositories = self.repositories.lock();
        if handle.id == SiteId::Home || Arc::strong_count(handle) > 2 || handle.mailbox.has_letters() {
            return false;
        }
        repositories.remove(&handle.id);
        self.services.territories.release(handle.id);
        self.services.health.lock().remove(&handle.id);
        if let Some(Err(error)) = handle.site.lock().take().map(|site| site.tree.memory.delete()) {
            tracing::warn!("cannot remove a database of the tree guard: {error}");
        }
        true
    }
}
