//! The stubs that husky writes anew in each worktree. They only start what a protected file says.

use std::path::{Path, PathBuf};

use crate::worktrees::Worktrees;

/// Whether a new file at `path` with this content repeats the stub in the main worktree.
pub fn repeats_one(worktrees: &Worktrees, path: &Path, content: &[u8]) -> bool {
    let read = |other: &PathBuf| Some(worktrees.read(other).ok()??.bytes).filter(|_| other != path);
    path.parent().is_some_and(|folder| folder.ends_with(".husky/_"))
        && main_twin(worktrees, path).as_ref().and_then(read).is_some_and(|twin| twin == content)
}

/// The same place in the main worktree.
fn main_twin(worktrees: &Worktrees, path: &Path) -> Option<PathBuf> {
    let repo = worktrees.repo(path)?;
    Some(repo.common_dir.parent()?.join(path.strip_prefix(&repo.root).ok()?))
}
