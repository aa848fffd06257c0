//! Which site a path belongs to, so that no file is judged twice.
//!
//! A repository's site claims its worktrees and git's folders, and the innermost claim holds. The home's site has what
//! patterns protect outside any workspace, and what a guarded symlink leads to outside its own site. It keeps such a
//! file even where a repository has claimed the folder.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use approvald_schema::Digest;
use parking_lot::{Mutex, RwLock};

use super::scope::Scope;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SiteId {
    Repository(Digest),
    Home,
}

#[derive(Default)]
pub struct Territories {
    claims: RwLock<BTreeMap<PathBuf, SiteId>>,
    home_scope: RwLock<Option<Arc<Scope>>>,
    wishes: Mutex<Wishes>,
}

/// What other sites need the home's site to guard.
#[derive(Default)]
struct Wishes {
    /// By the area whose policy has them.
    patterns: BTreeMap<PathBuf, Vec<String>>,
    /// Each with the area that leads there.
    paths: Vec<(PathBuf, PathBuf)>,
    are_new: bool,
}

impl Territories {
    /// The repository's site that has claimed the place.
    pub fn owner(&self, path: &Path) -> Option<SiteId> {
        owner(&self.claims.read(), path)
    }

    /// The site that judges the file.
    pub fn holder(&self, path: &Path) -> SiteId {
        let is_homes = || self.home_scope.read().as_ref().is_some_and(|scope| scope.protecting(path).is_some());
        self.owner(path).filter(|_| !is_homes()).unwrap_or(SiteId::Home)
    }

    /// Finds the site for a worktree or folder, which is a new one unless it lies in another or shares git's folder
    /// with one. Returns that, and every other site that holds a part of it.
    pub fn claim(&self, top: &Path, git_dirs: &[PathBuf]) -> BTreeSet<SiteId> {
        let mut claims = self.claims.write();
        let folders = || std::iter::once(top).chain(git_dirs.iter().map(PathBuf::as_path));
        let site = folders().find_map(|folder| owner(&claims, folder));
        let site = site.unwrap_or_else(|| SiteId::Repository(Digest::of(top.as_os_str().as_bytes())));
        let mut sites: BTreeSet<SiteId> = within(&claims, top).collect();
        for folder in folders() {
            let known = owner(&claims, folder);
            sites.insert(known.unwrap_or_else(|| *claims.entry(folder.into()).or_insert(site)));
        }
        sites
    }

    /// Takes up a claim from before this start.
    pub fn reclaim(&self, top: &Path, site: SiteId) {
        self.claims.write().insert(top.into(), site);
    }

    pub fn release(&self, site: SiteId) {
        self.claims.write().retain(|_, owner| *owner != site);
    }

    /// Has the home's site guard those of the area's patterns that point outside it.
    pub fn wish_patterns(&self, top: &Path, patterns: &[String]) {
        let outside = || patterns.iter().filter(|pattern| pattern.starts_with(['~', '/']));
        let mut wishes = self.wishes.lock();
        if !wishes.patterns.get(top).is_some_and(|known| known.iter().eq(outside())) {
            wishes.patterns.insert(top.into(), outside().cloned().collect());
            wishes.are_new = true;
        }
    }

    pub fn has_new_wishes(&self) -> bool {
        self.wishes.lock().are_new
    }
}

/// One site's view.
pub struct Territory {
    pub site: SiteId,
    pub all: Arc<Territories>,
}

/// All patterns that are wished for, and the paths that have been since the last time.
pub(super) struct Wished {
    pub patterns: Vec<String>,
    pub paths: Vec<(PathBuf, PathBuf)>,
}

impl Territory {
    pub fn is_home(&self) -> bool {
        self.site == SiteId::Home
    }

    /// Whether the site may guard something there.
    pub fn owns(&self, path: &Path) -> bool {
        self.is_home() || self.all.owner(path) == Some(self.site)
    }

    /// Whether the site judges the file, if it is guarded.
    pub fn holds(&self, path: &Path) -> bool {
        self.is_home() || self.all.holder(path) == self.site
    }

    /// Whether it owns the folder, or one below it.
    pub(super) fn reaches(&self, dir: &Path) -> bool {
        self.owns(dir) || within(&self.all.claims.read(), dir).any(|site| site == self.site)
    }

    pub(super) fn claim_if_free(&self, dir: &Path) {
        let mut claims = self.all.claims.write();
        if owner(&claims, dir).is_none() {
            claims.insert(dir.into(), self.site);
        }
    }

    pub(super) fn wish_path(&self, path: &Path, top: &Path) {
        let mut wishes = self.all.wishes.lock();
        wishes.paths.push((path.into(), top.into()));
        wishes.are_new = true;
    }

    pub(super) fn unwish(&self, top: &Path) {
        self.all.wishes.lock().patterns.remove(top);
    }

    pub(super) fn take_wishes(&self) -> Option<Wished> {
        if !self.is_home() {
            return None;
        }
        let mut wishes = self.all.wishes.lock();
        std::mem::take(&mut wishes.are_new).then(|| {
            let patterns: BTreeSet<String> = wishes.patterns.values().flatten().cloned().collect();
            Wished { patterns: patterns.into_iter().collect(), paths: std::mem::take(&mut wishes.paths) }
        })
    }

    /// Lets the other sites see what the home's guards.
    pub(super) fn publish(&self, scope: &Scope) {
        if self.is_home() {
            *self.all.home_scope.write() = Some(Arc::new(scope.clone()));
        }
    }
}

fn owner(claims: &BTreeMap<PathBuf, SiteId>, path: &Path) -> Option<SiteId> {
    path.ancestors().find_map(|above| claims.get(above)).copied()
}

/// The sites with a claim at or below `top`.
fn within(claims: &BTreeMap<PathBuf, SiteId>, top: &Path) -> impl Iterator<Item = SiteId> {
    let from_there = claims.range::<Path, _>((Bound::Included(top), Bound::Unbounded));
    from_there.take_while(move |(path, _)| path.starts_with(top)).map(|(_, site)| *site)
}
