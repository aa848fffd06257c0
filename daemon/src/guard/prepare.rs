//! Gets the tree ready for a window, without keeping its call waiting for a large workspace.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use approvald_classifier::Machine;
use approvald_core::situation::file::PROJECT_FILE;
use approvald_schema::Time;
use approvald_schema::effect::Hazard;

use super::watch::{FIRST_LOOK, Watch};
use super::window::Suspect;

impl Watch {
    /// Makes sure that all which the call answers for is guarded.
    pub fn prepare(&mut self, suspect: &mut Suspect) -> Result<()> {
        let (worktrees, situation) = (Arc::clone(&self.services.worktrees), &suspect.situation);
        let workspace = if situation.has_workspace() { situation.workspace() } else { situation.machine().home() };
        let whole = situation.has_workspace() && (situation.has_writes_list() || suspect.run().is_some());
        self.tree.guard(workspace, situation.guarded_patterns(workspace), whole)?;
        let mut areas: Vec<PathBuf> = situation.has_workspace().then(|| workspace.to_owned()).into_iter().collect();

        // A call that runs in another worktree, or names a protected file elsewhere, answers for that too.
        let cwd = Path::new(&suspect.shown.cwd);
        let mut places: Vec<PathBuf> = (cwd != workspace).then(|| worktrees.resolve(cwd)).into_iter().collect();
        let foreign =
            |path: &&Path| !(path.starts_with("/dev") || (situation.has_workspace() && path.starts_with(workspace)));
        let protected = |path: &&Path| situation.is_protected(path) || situation.is_own(path);
        let named: Vec<&Path> =
            suspect.paths().filter(|path| foreign(path) || !suspect.grants.is_empty()).filter(protected).collect();
        places.extend(named.iter().map(|path| path.to_path_buf()));
        for top in places.iter().filter_map(|place| worktrees.repo(place)).map(|repo| repo.root) {
            let guards_its_files = || situation.is_own(&top.join(PROJECT_FILE));
            if !areas.contains(&top) && !situation.machine().home().starts_with(&top) && guards_its_files() {
                self.tree.guard(&top, situation.guarded_patterns(&top), false)?;
                areas.push(top);
            }
        }
        self.tree.advance(FIRST_LOOK)?;
        for path in suspect.paths() {
            self.tree.advance_to(path)?;
        }
        for path in named {
            self.tree.guard_path(path, None)?;
        }
        if self.tree.is_scanning() && suspect.run().is_none() {
            self.unscanned.entry(workspace.into()).or_insert_with(Time::now);
        }

        let git_dirs =
            areas.iter().filter_map(|top| self.tree.scope.areas().get(top)).flat_map(|area| area.git_dirs.first());
        let git_dirs: Vec<PathBuf> = git_dirs.cloned().collect();
        if suspect.has_hazard(Hazard::GitStash) {
            let listed = areas
                .iter()
                .filter_map(|top| worktrees.git_text(top, &["rev-list", "--walk-reflogs", "refs/stash", "--"]));
            suspect.stashes = listed.flat_map(|ids| ids.lines().map(str::to_owned).collect::<Vec<_>>()).collect();
        }
        suspect.areas = [areas, git_dirs].concat();
        Ok(())
    }

    /// Goes on with the first look at new workspaces. Returns whether there is more to do.
    pub fn scan(&mut self, budget: usize) -> bool {
        let work = |watch: &mut Self| {
            watch.tree.advance(budget)?;
            watch.take_sightings();
            while !watch.tree.is_scanning()
                && let Some((top, since)) = watch.unscanned.pop_first()
            {
                watch.note_unwatched(Some(&top), since, "calls ran before the first scan had reached every folder")?;
            }
            Ok(())
        };
        (self.tree.is_scanning() || !self.unscanned.is_empty()) && self.attempt(&[], work) && self.tree.is_scanning()
    }
}
