//! A site's ready files, which let routine calls begin without waiting for their windows.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use approvald_core::Home;
use approvald_core::file_time::LAG;
use approvald_core::ready;
use approvald_core::situation::StateFile;
use approvald_schema::Time;
use approvald_schema::state::Ready;

use super::mailbox::Mailbox;
use super::services::Services;
use super::tree::Tree;
use super::watcher::ORDERED;
use super::window::Window;

/// To look at more paths than this takes a hook longer than to wait.
const MAX_PATHS: usize = 200;

/// How many of a site's worktrees are kept ready, since each costs a look after every round.
const MAX_WORKSPACES: usize = 32;

pub struct Readiness {
    services: Arc<Services>,
    mailbox: Arc<Mailbox>,
    /// By workspace. `None` is the home.
    places: BTreeMap<Option<PathBuf>, Place>,
    /// Something has happened since the ready files were last gone over.
    pub is_stale: bool,
    /// A file changed so lately that its time says nothing yet.
    pub is_behind: bool,
}

struct Place {
    last_call: Time,
    published: Option<Ready>,
}

/// Removes all ready files.
pub fn clear(home: &Home) -> io::Result<()> {
    StateFile::all(home, StateFile::READY).try_for_each(|file| file.remove())
}

impl Readiness {
    pub fn new(services: &Arc<Services>, mailbox: &Arc<Mailbox>) -> Self {
        let (services, mailbox) = (Arc::clone(services), Arc::clone(mailbox));
        Self { services, mailbox, places: BTreeMap::new(), is_stale: false, is_behind: false }
    }

    /// The site has prepared for this window, and so for the routine calls that follow it in the same workspace.
    pub fn note_call(&mut self, tree: &Tree, window: &Window) {
        // A mark reaches the site that published the workspace's file, and the home.
        let reaches_all = window.sites.len() == 2 && window.situation.has_workspace() && !window.ground.is_unseen;
        if !ORDERED || !reaches_all {
            return;
        }
        let top = (!tree.territory.is_home()).then(|| window.situation.workspace().to_owned());
        self.mailbox.take_marks_in(top.as_deref());
        self.places.entry(top).or_insert(Place { last_call: window.opened, published: None }).last_call = window.opened;

        let oldest = self.places.iter().min_by_key(|(_, place)| place.last_call).map(|(top, _)| top.clone());
        if let Some(top) = oldest.filter(|_| self.places.len() > MAX_WORKSPACES) {
            self.set(&top, None);
            self.places.remove(&top);
        }
    }

    /// Has every call wait for its window again.
    pub fn withdraw(&mut self) {
        (self.is_stale, self.is_behind) = (true, false);
        self.tops().iter().for_each(|top| self.set(top, None));
    }

    /// Call this when every change that the site has heard of is judged.
    pub fn publish(&mut self, tree: &Tree) {
        if !std::mem::take(&mut self.is_stale) {
            return;
        }
        let worktrees = Arc::clone(&self.services.worktrees);
        let is_current = |ready: &Ready| ready::is_current(ready, |path| worktrees.stat(path).ok().flatten());
        self.is_behind = false;
        for top in self.tops() {
            let wanted = wanted(tree, &top);
            let says_the_same = |old: &Ready, new: &Ready| (old.patterns, &old.paths) == (new.patterns, &new.paths);
            match (&self.places[&top].published, wanted) {
                (Some(old), Some(new)) if says_the_same(old, &new) && is_current(old) => {}
                (_, Some(new)) if is_current(&new) => self.set(&top, Some(new)),
                (_, new) => {
                    let lately = tree.current.minus(2 * LAG);
                    self.is_behind |= new.is_some() && self.mailbox.has_heard_since(lately);
                    self.set(&top, None);
                }
            }
        }
    }

    fn tops(&self) -> Vec<Option<PathBuf>> {
        self.places.keys().cloned().collect()
    }

    fn set(&mut self, top: &Option<PathBuf>, ready: Option<Ready>) {
        let Some(place) = self.places.get_mut(top).filter(|place| place.published != ready) else { return };
        let file = StateFile::ready(&self.services.home, top.as_deref());
        match ready.as_ref().map_or_else(|| file.remove(), |ready| file.write(ready)) {
            Ok(()) => place.published = ready,
            // A hook finds the old file out of date by itself, once one of its paths has changed.
            Err(error) => tracing::debug!("cannot write {}: {error}", file.path().display()),
        }
    }
}

impl Drop for Readiness {
    fn drop(&mut self) {
        self.withdraw();
    }
}

fn wanted(tree: &Tree, top: &Option<PathBuf>) -> Option<Ready> {
    let area = tree.scope.areas().get(top.as_ref().unwrap_or(&tree.scope.home))?;
    let patterns = top.as_ref().map(|_| ready::digest_of(&area.patterns));
    Some(Ready { patterns, paths: tree.telling_paths(top.as_deref(), MAX_PATHS)?, as_of: tree.current })
}
