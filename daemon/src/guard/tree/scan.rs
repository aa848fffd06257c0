//! Walks folders: a little at a time when they are first seen, and at once when they change.

use std::fs::FileType;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use approvald_classifier::policy::defaults;
use approvald_core::file_time::{LAG, changed_at};
use approvald_schema::Time;

use super::{Folder, Sighting, Tree, below};
use crate::guard::snapshot::{Snapshot, Stamp};
use crate::guard::watcher::{Barrier, News};

/// Reading a file takes about as long as listing this many names.
const READ_COST: usize = 8;

/// What to make of a guarded file that is not known yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Look {
    /// Its folder was being watched, so it is new.
    Live,
    /// It is taken as it is, but if it changed after this time, that change was missed.
    First(Time),
    /// It is new if it arrived after this time, when events stopped.
    Again(Time),
}

impl Tree {
    pub fn is_scanning(&self) -> bool {
        !self.queue.is_empty()
    }

    pub(super) fn enqueue(&mut self, dir: PathBuf, look: Look) {
        if self.queued.contains_key(&dir) {
            return;
        }
        let named = self
            .scope
            .rules_over(&dir)
            .iter()
            .any(|rule| rule.builtin && !rule.floating && rule.top != self.scope.home);
        if named || self.scope.is_way(&dir) {
            self.queue.push_front(dir.clone());
        } else {
            self.queue.push_back(dir.clone());
        }
        self.queued.insert(dir, look);
    }

    /// Looks at waiting folders until about `budget` names have gone by, and at all that a pattern spells out.
    pub fn advance(&mut self, budget: usize) -> Result<()> {
        let mut spent = 0;
        while let Some(dir) = self.queue.pop_front_if(|dir| spent < budget || self.scope.is_way(dir)) {
            spent += self.take_turn(&dir)?;
        }
        Ok(())
    }

    /// Looks at the folders that lead to `path` out of turn.
    pub fn advance_to(&mut self, path: &Path) -> Result<()> {
        if self.is_scanning() {
            for dir in path.ancestors().collect::<Vec<_>>().into_iter().rev() {
                self.take_turn(dir)?;
            }
        }
        Ok(())
    }

    fn take_turn(&mut self, dir: &Path) -> Result<usize> {
        let Some(look) = self.queued.remove(dir) else { return Ok(0) };
        if self.worktrees.resolve(dir) != dir {
            return Ok(1);
        }
        let (cost, subfolders) = self.read_folder(dir, look)?;
        subfolders.into_iter().for_each(|dir| self.enqueue(dir, look));
        Ok(cost)
    }

    /// Takes in what happened before the barrier.
    pub fn take_in(&mut self, news: News, barrier: Option<Barrier>) -> Result<()> {
        if news.lost.is_some() {
            self.rescan()?;
        }
        let mut paths: Vec<(PathBuf, bool)> = news.paths.into_iter().collect();
        paths.sort_unstable();
        let mut walked: Option<PathBuf> = None;
        for (path, structural) in paths {
            if walked.as_ref().is_none_or(|top| !path.starts_with(top)) && self.heard(&path, structural)? {
                walked = Some(path);
            }
        }
        self.current = barrier.map_or(self.current, |Barrier(time)| time.max(self.current));
        Ok(())
    }

    /// Looks at the folders that have no watch.
    pub fn poll_unwatched(&mut self) -> Result<()> {
        self.unwatched.clone().iter().try_for_each(|dir| self.poll(dir))
    }

    /// Finds every change by stamps, without any event.
    pub fn poll_all(&mut self) -> Result<()> {
        self.folders.keys().cloned().collect::<Vec<_>>().iter().try_for_each(|dir| self.poll(dir))
    }

    /// Returns whether all below `path` was looked at afresh.
    fn heard(&mut self, path: &Path, structural: bool) -> Result<bool> {
        let was_folder = self.folders.contains_key(path);
        if structural || !was_folder {
            self.drop_folders(path);
            self.sightings.extend(below(&self.files, path).map(|(path, _)| (path.clone(), Sighting::Touched)));
        }
        let Some(parent) = path.parent() else { return Ok(false) };
        let watched = self.folders.contains_key(parent) || self.scope.roots().contains(path);
        if !watched || self.is_waiting(parent) || (was_folder && !structural) {
            return Ok(false);
        }
        if path.ends_with(".gitignore") || path.ends_with(".git") {
            self.meet_git(parent, Look::Live)?;
        }
        match self.worktrees.stat(path) {
            Ok(Some(found)) if found.is_dir() => {
                if self.wants(path) {
                    self.walk(path, Look::Live)?;
                }
                return Ok(true);
            }
            Ok(Some(found)) if found.file_type().is_socket() => {}
            _ if self.is_guarded(path) => self.sightings.push((path.into(), Sighting::Touched)),
            _ => {}
        }
        Ok(false)
    }

    /// Whether a look at the folder is still to come, which will find whatever is new in it.
    fn is_waiting(&self, dir: &Path) -> bool {
        self.is_scanning() && dir.ancestors().any(|above| self.queued.contains_key(above))
    }

    pub(super) fn drop_folders(&mut self, top: &Path) {
        for dir in below(&self.folders, top).map(|(dir, _)| dir.clone()).collect::<Vec<_>>() {
            self.watches.unwatch(&dir);
            self.ignored.forget(&dir);
            self.unwatched.remove(&dir);
            self.folders.remove(&dir);
        }
    }

    /// Reads `top` and the folders below it that are new or lead to protected files, unless they wait their turn.
    pub(super) fn walk(&mut self, top: &Path, look: Look) -> Result<()> {
        let mut rest = vec![top.to_owned()];
        while let Some(dir) = rest.pop() {
            if !self.queued.contains_key(&dir) {
                let (_, subfolders) = self.read_folder(&dir, look)?;
                rest.extend(
                    subfolders.into_iter().filter(|dir| !self.folders.contains_key(dir) || self.scope.is_way(dir)),
                );
            }
        }
        Ok(())
    }

    fn rescan(&mut self) -> Result<()> {
        self.drop_folders(Path::new("/"));
        for root in self.scope.roots().clone() {
            if !self.folders.contains_key(&root) && self.worktrees.resolve(&root) == root {
                self.walk(&root, Look::Again(self.current))?;
            }
        }
        let moved = self.files.keys().filter(|path| self.is_protected(path) || self.has_moved(path));
        let moved: Vec<_> = moved.map(|path| (path.clone(), Sighting::Gap(self.current))).collect();
        self.sightings.extend(moved);
        Ok(())
    }

    /// Finds the writes that no event tells of, such as those through a hard link in another folder.
    pub fn compare_stamps(&mut self, top: &Path) {
        let moved = below(&self.files, top).map(|(path, _)| path).filter(|path| self.has_moved(path));
        let moved: Vec<_> = moved.map(|path| (path.clone(), Sighting::Touched)).collect();
        self.sightings.extend(moved);
    }

    fn has_moved(&self, path: &Path) -> bool {
        let stamp = self.known(path).and_then(|known| known.stamp);
        stamp.is_none() || stamp != self.stamp(path) || path.parent().is_none_or(|dir| !self.folders.contains_key(dir))
    }

    fn stamp(&self, path: &Path) -> Option<Stamp> {
        Stamp::of(&self.worktrees.stat(path).ok()??)
    }

    /// Does for a folder without a watch what its events would have done.
    fn poll(&mut self, dir: &Path) -> Result<()> {
        let Some(folder) = self.folders.get(dir).filter(|_| !self.is_waiting(dir)) else { return Ok(()) };
        if !self.worktrees.stat(dir).is_ok_and(|found| found.is_some_and(|found| found.is_dir())) {
            return self.heard(dir, true).map(drop);
        }
        if folder.stamp.is_none() || folder.stamp != self.stamp(dir) {
            self.walk(dir, Look::Live)?;
        }
        let own = below(&self.files, dir).map(|(path, _)| path).filter(|path| path.parent() == Some(dir));
        let moved: Vec<_> =
            own.filter(|path| self.has_moved(path)).map(|path| (path.clone(), Sighting::Found)).collect();
        self.sightings.extend(moved);
        Ok(())
    }

    /// Watches one folder and takes in its files. Returns the work done, and the subfolders worth a look.
    fn read_folder(&mut self, dir: &Path, look: Look) -> Result<(usize, Vec<PathBuf>)> {
        let found =
            self.worktrees.stat(dir).ok().flatten().filter(|found| found.is_dir() && self.territory.reaches(dir));
        let Some(found) = found else { return Ok((1, Vec::new())) };
        let is_area = self.scope.areas().contains_key(dir) && dir != self.scope.home;
        // The watch comes before the listing, so that nothing falls between the two.
        if self.watches.watch(dir, is_area) {
            self.unwatched.remove(dir);
        } else {
            self.unwatched.insert(dir.into());
        }
        let ignored = self.ignored_top(dir).filter(|_| !is_area);
        self.folders.insert(dir.into(), Folder { ignored, stamp: Stamp::of(&found) });
        let entries = self.worktrees.list(dir).unwrap_or_else(|error| {
            self.drop_folders(dir);
            let hidden = below(&self.files, dir).map(|(path, _)| (path.clone(), Sighting::Touched));
            self.sightings.extend(hidden);
            if look == Look::Live && self.scope.is_way(dir) {
                self.sightings.push((dir.into(), Sighting::Unknowable(error.to_string())));
            }
            Vec::new()
        });
        if entries.iter().any(|(path, _)| path.file_name().is_some_and(|name| name == ".gitignore" || name == ".git")) {
            self.meet_git(dir, look)?;
        }

        let mut cost = entries.len() + READ_COST;
        let (subfolders, files): (Vec<_>, Vec<_>) = entries.into_iter().partition(|(_, kind)| kind.is_dir());
        let (rules, whole) = (self.scope.rules_over(dir), self.scope.whole_over(dir).is_some());
        let guarded = |(path, kind): &(PathBuf, FileType)| {
            let wanted = (whole && !path.ends_with(".git"))
                || self.scope.protecting_among(&rules, path).is_some()
                || (kind.is_symlink() && self.scope.is_way(path));
            wanted && !kind.is_socket() && self.territory.holds(path)
        };
        for (path, _) in files.into_iter().filter(guarded).collect::<Vec<_>>() {
            cost += READ_COST;
            self.meet_file(path, look)?;
        }
        Ok((cost, subfolders.into_iter().map(|(path, _)| path).filter(|path| self.wants(path)).collect()))
    }

    /// A repository inside an area, such as a submodule, has protected files of its own.
    fn meet_git(&mut self, dir: &Path, look: Look) -> Result<()> {
        let Some((top, _)) = self.scope.area_of(dir) else { return Ok(()) };
        self.ignored.load(&self.worktrees, dir);
        if top != dir && self.territory.owns(dir) && self.worktrees.repo(dir).is_some_and(|repo| repo.root == dir) {
            self.add_area(dir, (self.patterns_of)(dir), look)?;
        }
        Ok(())
    }

    pub(super) fn meet_file(&mut self, path: PathBuf, look: Look) -> Result<()> {
        if let Some(known) = self.known(&path) {
            // A file that only a role guarded may be protected now, and a symlink's target must be found again.
            if look != Look::Live && self.is_protected(&path) {
                let baseline = self.baseline(&path)?;
                self.accept(&path, baseline.as_ref(), known.by_git)?;
                self.files.entry(path).and_modify(|now| now.stamp = known.stamp);
            }
            return Ok(());
        }
        let changed = |path: &Path, since: Time| {
            self.worktrees.stat(path).is_ok_and(|found| found.is_some_and(|found| changed_at(&found) > since))
        };
        match look {
            _ if self.unsettled.contains(&path) || !self.territory.holds(&path) => {}
            Look::Live => self.sightings.push((path, Sighting::Found)),
            // Renaming a folder changes no time of the files in it.
            Look::Again(since) if self.up_to_a_root(&path).any(|above| changed(above, since.minus(LAG))) => {
                self.sightings.push((path, Sighting::Gap(since)));
            }
            _ => {
                // One that cannot be read now is reported if it ever changes.
                let Ok(snapshot) = Snapshot::take_in_place(&self.worktrees, &path) else { return Ok(()) };
                if matches!(look, Look::First(since) if changed(&path, since)) && self.is_protected(&path) {
                    let why = "it changed before the first scan of this workspace reached it";
                    self.sightings.push((path.clone(), Sighting::Unknowable(why.to_owned())));
                }
                self.accept(&path, snapshot.as_ref(), false)?;
            }
        }
        Ok(())
    }

    fn up_to_a_root<'a>(&self, path: &'a Path) -> impl Iterator<Item = &'a Path> {
        path.ancestors().take_while(|above| !self.scope.roots().contains(*above))
    }

    fn ignored_top(&self, dir: &Path) -> Option<PathBuf> {
        let inherited = dir.parent().and_then(|parent| self.folders.get(parent)?.ignored.clone());
        inherited.or_else(|| (self.ignored.names(dir) == Some(true)).then(|| dir.to_owned()))
    }

    /// Whether a guarded file could lie below this folder, and it is not a large ignored tree.
    fn wants(&mut self, dir: &Path) -> bool {
        if self.scope.is_way(dir) {
            return true;
        }
        let rules = self.scope.rules_over(dir);
        if rules.is_empty() || dir == self.scope.state {
            return false;
        }
        if rules.iter().any(|rule| !rule.floating && !rule.builtin) {
            return true;
        }
        let name = dir.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        let ignored = self.ignored_top(dir);
        if defaults::GENERATED.contains(&name) {
            return name != "__pycache__" && ignored.is_none() && self.ignored.names(dir).is_some();
        }
        let Some(top) = ignored.filter(|_| rules.iter().all(|rule| rule.floating)) else { return true };
        self.worktrees.stat(&dir.join(".git")).is_ok_and(|found| found.is_none())
            && !self.ignored.is_large(&self.worktrees, &top)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::sync::Arc;

    use approvald_core::Home;
    use approvald_core::marks::Marks;
    use approvald_fixture::Fixture;
    use parking_lot::Mutex;

    use super::*;
    use crate::guard::memory::Memory;
    use crate::guard::tree::{Territories, Territory};
    use crate::guard::watcher::{Watcher, Watches};
    use crate::worktrees::Worktrees;

    #[test]
    fn stamps_find_what_no_event_has_told_of_yet() {
        let (fixture, all) = (Fixture::clean(), Arc::new(Territories::default()));
        fixture.sh("echo A=1 | tee same.env changed.env docs/removed.env");
        // A stamp tells nothing until its time is past doubt.
        while Stamp::of(&fixture.project.join("docs/removed.env").metadata().unwrap()).is_none() {
            std::thread::sleep(std::time::Duration::from_millis(200));
        }
        let (watcher, _) =
            Watcher::start(&fixture.home.join("barriers"), Marks::of(&Home::new(&fixture.home)), 100).unwrap();
        let mut tree = Tree::open(
            &Home::new(fixture.home.join("state")),
            Arc::new(Worktrees::new(&fixture.home)),
            Territory { site: all.claim(&fixture.project, &[]).pop_first().unwrap(), all },
            Memory::open(&fixture.home.join("tree.db")).unwrap(),
            Watches::new(&watcher, Arc::new(Mutex::new(News::default()))),
            Box::new(|_| Vec::new()),
            Time::now(),
        )
        .unwrap();
        tree.guard(&fixture.project, &["**/*.env".to_owned()], false).unwrap();
        tree.advance(usize::MAX).unwrap();

        fixture.sh("echo A=2 > changed.env; rm docs/removed.env; mkdir -p web/new; echo > web/new/made.env");
        tree.poll_all().unwrap();
        let found: BTreeSet<&Path> = tree.sightings.iter().map(|(path, _)| path.as_path()).collect();
        let changed = ["changed.env", "docs/removed.env", "web/new/made.env"].map(|name| fixture.project.join(name));
        assert_eq!(found, changed.iter().map(PathBuf::as_path).collect());
    }
}
