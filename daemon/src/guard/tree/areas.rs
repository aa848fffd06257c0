//! Takes up worktrees and single paths, and lets them go.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use approvald_core::settings::Installed;
use approvald_schema::Time;
use serde::{Deserialize, Serialize};

use super::scan::Look;
use super::scope::Area;
use super::{Sighting, Tree, below};
use crate::guard::memory::Fact;
use crate::worktrees::Worktrees;

const DAY: Duration = Duration::from_secs(24 * 3600);

/// A workspace in which no agent has worked for this long is let go at the next start.
const AREA_LIFE: Duration = Duration::from_secs(30 * 24 * 3600);

/// How long a whole tree stays guarded after the last call under a role.
const WHOLE_LIFE: Duration = Duration::from_secs(3600);

/// When an agent last worked in an area.
#[derive(Serialize, Deserialize)]
pub struct Used(pub Time);

impl Fact for Used {
    const KIND: &'static str = "area";
}

/// Where git keeps the hooks and config of the worktree with this top. The folder that worktrees share comes first.
pub fn git_dirs(worktrees: &Worktrees, top: &Path) -> Vec<PathBuf> {
    let repo = worktrees.repo(top).filter(|repo| repo.root == top && top != worktrees.user_home());
    repo.map(|repo| vec![repo.common_dir, repo.git_dir]).unwrap_or_default()
}

impl Tree {
    pub(super) fn resume_areas(&mut self) -> Result<()> {
        for (top, Used(used)) in self.memory.all()? {
            if Time::now().since(used) < AREA_LIFE && self.folder_at(&top).is_some() {
                self.used.insert(top.clone(), used);
                self.add_area(&top, (self.patterns_of)(&top), Look::Again(self.complete))?;
            } else {
                self.remove_area(&top)?;
            }
        }
        Ok(())
    }

    /// Guards what these patterns protect in the worktree or folder `top`, and with `whole` every file there.
    pub fn guard(&mut self, top: &Path, patterns: &[String], whole: bool) -> Result<()> {
        let now = Time::now();
        self.note_used(top)?;
        let area = self.scope.areas().get(top);
        let was_whole = area.is_some_and(|area| area.whole.is_some());
        if let Some(since) = self.gone.get(top).copied() {
            self.take_back(top, patterns, since)?;
        } else if area.is_none_or(|area| area.patterns != patterns) || self.is_replaced(top) {
            self.shrunk |= area.is_some();
            self.add_area(top, patterns.to_vec(), Look::First(now))?;
        } else if !self.folders.contains_key(top) {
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

    fn note_used(&mut self, top: &Path) -> Result<()> {
        let now = Time::now();
        if self.used.get(top).is_none_or(|used| now.since(*used) > DAY) && self.territory.owns(top) {
            self.used.insert(top.into(), now);
            self.memory.put(top, &Used(now))?;
        }
        Ok(())
    }

    /// For the home's site: guards what the other sites have asked for.
    pub fn grant_wishes(&mut self) -> Result<()> {
        let Some(wished) = self.territory.take_wishes() else { return Ok(()) };
        let home = self.scope.home.clone();
        self.guard(&home, &wished.patterns, false)?;
        wished.paths.iter().try_for_each(|(path, top)| self.guard_also_for(path, top))
    }

    /// For the home's site: keeps the home guarded across a restart.
    pub fn note_home_used(&mut self) -> Result<()> {
        self.note_used(&self.scope.home.clone())
    }

    pub(super) fn add_area(&mut self, top: &Path, patterns: Vec<String>, look: Look) -> Result<()> {
        let git_dirs = git_dirs(&self.worktrees, top);
        git_dirs.iter().for_each(|dir| self.territory.claim_if_free(dir));
        if !self.territory.is_home() || matches!(look, Look::Again(_)) {
            self.territory.all.wish_patterns(top, &patterns);
        }
        let whole = self.scope.areas().get(top).and_then(|area| area.whole);
        let (appeared, folder) = ((look == Look::Live).then(Time::now), self.folder_at(top));
        let roots = self.scope.set_area(top, Area { patterns, git_dirs, appeared, whole, folder });
        self.territory.publish(&self.scope);
        for root in roots {
            if look == Look::Live { self.walk(&root, look)? } else { self.enqueue(root, look) }
        }
        if let Some(Ok(Some(installed))) = self.territory.is_home().then(|| Installed::read(&self.home)) {
            // The hook's program takes a while to read, so the hosts' settings go first.
            self.advance(0)?;
            self.guard_path(&self.worktrees.resolve(&installed.hook), top)?;
        }
        Ok(())
    }

    /// Guards all at or below a path that no pattern reaches, on behalf of the area or home `top`.
    pub fn guard_path(&mut self, path: &Path, top: &Path) -> Result<()> {
        if self.scope.protecting(path).is_some() { Ok(()) } else { self.guard_also_for(path, top) }
    }

    fn guard_also_for(&mut self, path: &Path, top: &Path) -> Result<()> {
        let Some(root) = self.scope.add_extra(path, top) else { return Ok(()) };
        self.territory.publish(&self.scope);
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
        self.territory.unwish(top);
        self.used.remove(top);
        self.gone.remove(top);
        self.shrunk = true;
        let unguarded = |path: &&PathBuf| top != self.scope.home && self.scope.protecting(path).is_none();
        for path in below(&self.files, top).map(|(path, _)| path).filter(unguarded).cloned().collect::<Vec<_>>() {
            self.accept(&path, None, false)?;
        }
        self.memory.forget::<Used>(top)
    }

    /// The area that a path belongs to, or else the home.
    pub fn top_of<'a>(&'a self, path: &'a Path) -> &'a Path {
        let top = self.scope.area_of(path).map(|(top, _)| top).or_else(|| Some(&self.scope.protecting(path)?.top));
        top.unwrap_or(&self.scope.home)
    }

    /// The paths whose times tell whether something guarded has changed in the workspace, or anywhere in the site: its
    /// known files, their folders, and the folders that lead to guarded paths. `None` if there are more than `limit`, or
    /// if a call there would have the site guard more or other than it does.
    pub fn telling_paths(&self, workspace: Option<&Path>, limit: usize) -> Option<Vec<PathBuf>> {
        let areas = self.scope.areas();
        if areas.values().any(|area| area.whole.is_some()) || workspace.is_some_and(|top| self.gone.contains_key(top)) {
            return None;
        }
        let git_dirs = workspace.and_then(|top| areas.get(top)).into_iter().flat_map(|area| &area.git_dirs);
        let roots: Vec<&Path> = git_dirs.map(PathBuf::as_path).chain([workspace.unwrap_or(Path::new("/"))]).collect();
        let files = roots.iter().flat_map(|root| below(&self.files, root).take(limit + 1)).map(|(path, _)| path);
        let is_there = |way: &&Path| self.folders.contains_key(*way) && roots.iter().any(|root| way.starts_with(root));
        let with_folders = files.flat_map(|path| path.ancestors().take(2));
        let mut paths: Vec<&Path> = with_folders.chain(self.scope.ways().filter(is_there)).chain(workspace).collect();
        paths.sort_unstable_by_key(|path| path.as_os_str());
        paths.dedup();
        (paths.len() <= limit).then(|| paths.into_iter().map(Path::to_owned).collect())
    }

    /// The worktree that held `path`, if all of it is gone. A repository that `is_own` to an agent never counts.
    pub fn removed_worktree(&self, path: &Path, is_own: impl Fn(&Path) -> bool) -> Option<PathBuf> {
        let (top, area) = self.scope.area_of(path)?;
        let is_linked = area.git_dirs.first().is_some_and(|dir| !dir.starts_with(top));
        let is_empty = self.worktrees.list(top).is_ok_and(|entries| entries.is_empty());
        (is_empty && (is_linked || !is_own(top))).then(|| top.to_owned())
    }

    fn folder_at(&self, top: &Path) -> Option<(u64, u64)> {
        self.worktrees.stat(top).ok()?.map(|found| (found.dev(), found.ino()))
    }

    /// Whether the folder that was this area's top is no longer there, though another may be.
    pub fn has_gone(&self, top: &Path) -> bool {
        self.scope.areas().get(top).is_some_and(|area| area.folder != self.folder_at(top))
    }

    /// Whether another folder is there, and all that went with the old one has been judged.
    fn is_replaced(&self, top: &Path) -> bool {
        let sighted = self.sightings.iter().map(|(path, _)| path);
        self.has_gone(top)
            && self.folder_at(top).is_some()
            && !self.unsettled.iter().chain(sighted).any(|path| path.starts_with(top))
    }

    /// Its files stay known, so that moving a folder away and back hides no change.
    pub fn note_gone(&mut self, top: &Path) {
        self.gone.entry(top.into()).or_insert(self.current);
    }

    fn take_back(&mut self, top: &Path, patterns: &[String], since: Time) -> Result<()> {
        if self.folder_at(top).is_none() {
            return Ok(());
        }
        self.gone.remove(top);
        self.drop_folders(top);
        self.sightings.extend(below(&self.files, top).map(|(path, _)| (path.clone(), Sighting::Gap(since))));
        self.add_area(top, patterns.to_vec(), Look::Again(since))
    }
}
