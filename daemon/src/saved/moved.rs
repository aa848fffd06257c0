//! Follows a project that has been renamed since its work was saved.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use approvald_core::saved::{Entry, FolderId, RawPath};

use super::SavedWork;

impl SavedWork {
    pub(super) fn follow_moves(&self, entries: &mut [Entry]) {
        let mut places: HashMap<(PathBuf, FolderId), Option<PathBuf>> = HashMap::new();
        for entry in entries {
            let Some(id) = entry.worktree_id else { continue };
            let place = places.entry((entry.worktree.0.clone(), id));
            if let Some(place) = place.or_insert_with(|| self.new_place(&entry.worktree.0, id)) {
                move_entry(entry, place);
            }
        }
    }

    /// Looks where the person is, and beside the old place. If they work in a new folder at the old place, such as a
    /// fresh clone, that is the one they mean.
    fn new_place(&self, old: &Path, id: FolderId) -> Option<PathBuf> {
        if id.is_at(old) || self.here.as_ref().is_some_and(|here| here.starts_with(old)) {
            return None;
        }
        let around = self.here.iter().flat_map(|here| here.ancestors()).map(Path::to_owned);
        let beside = old.parent().and_then(|parent| self.worktrees.list(parent).ok()).unwrap_or_default();
        around.chain(beside.into_iter().map(|(path, _)| path)).find(|dir| id.is_at(dir))
    }

    /// Refuses to make a project's folder again, unless the entry's own call deleted it.
    pub(super) fn ensure_worktree(&self, entry: &Entry) -> anyhow::Result<()> {
        let top = &entry.worktree.0;
        let was_deleted = entry.files.iter().any(|file| !file.guessed)
            && (entry.folders.iter().any(|folder| folder.path.0 == *top)
                || entry.files.iter().any(|file| file.path.0 == top.join(".git/HEAD")));
        let mut paths = entry.files.iter().map(|file| &file.path).chain(entry.tips.iter().map(|tip| &tip.worktree));
        let is_needed = !entry.committed.is_empty() || paths.any(|path| path.0.starts_with(top));
        ensure!(
            was_deleted || !is_needed || self.worktrees.stat(top)?.is_some(),
            "the project is no longer at {}; run this in its new folder, or name that with --into",
            top.display()
        );
        Ok(())
    }
}

/// Gives the entry the paths that it would have if its worktree lay at `new`.
pub fn move_entry(entry: &mut Entry, new: &Path) {
    let old = entry.worktree.0.clone();
    let mut paths: Vec<&mut RawPath> = vec![&mut entry.worktree];
    paths.extend(entry.files.iter_mut().map(|file| &mut file.path));
    paths.extend(entry.folders.iter_mut().map(|folder| &mut folder.path));
    paths.extend(entry.tips.iter_mut().map(|tip| &mut tip.worktree));
    for committed in &mut entry.committed {
        paths.extend([&mut committed.worktree, &mut committed.repository].into_iter().chain(&mut committed.paths));
    }
    for RawPath(path) in paths {
        if let Ok(inside) = path.strip_prefix(&old) {
            *path = new.iter().chain(inside).collect();
        }
    }
}
