//! A worktree's first dotenv file, which policy lets an agent copy from its template or from another worktree.

use std::path::{Path, PathBuf};

use approvald_classifier::policy::defaults;
use approvald_classifier::policy::glob::Subject;
use approvald_classifier::read::is_dotenv;

use crate::worktrees::Worktrees;

/// Whether a new file at `path` with this content is such a copy.
pub fn is_copy(worktrees: &Worktrees, path: &Path, content: &[u8]) -> bool {
    let holds_it = |original: PathBuf| {
        original != path && worktrees.read(&original).is_ok_and(|data| data.is_some_and(|data| data.bytes == content))
    };
    is_dotenv(path)
        && (templates(worktrees, path).into_iter().any(holds_it)
            || twins(worktrees, path).into_iter().flatten().any(holds_it))
}

fn templates(worktrees: &Worktrees, path: &Path) -> Vec<PathBuf> {
    let beside = path.parent().and_then(|folder| worktrees.list(folder).ok()).unwrap_or_default();
    let is_template = |other: &PathBuf| defaults::is_template(&Subject::new(other, worktrees.user_home(), &[], false));
    beside.into_iter().map(|(other, _)| other).filter(is_template).collect()
}

/// The same place in each of the repository's worktrees.
fn twins(worktrees: &Worktrees, path: &Path) -> Option<Vec<PathBuf>> {
    let repo = worktrees.repo(path)?;
    let inside = path.strip_prefix(&repo.root).ok()?;
    let dot_git = |(linked, _): (PathBuf, _)| {
        let file = worktrees.read(&linked.join("gitdir")).ok()??;
        Some(linked.join(String::from_utf8(file.bytes).ok()?.trim_end()))
    };
    let dot_gits = worktrees
        .list(&repo.common_dir.join("worktrees"))
        .ok()?
        .into_iter()
        .filter_map(dot_git)
        .chain([repo.common_dir.clone()]);
    Some(dot_gits.filter_map(|dot_git| Some(dot_git.parent()?.join(inside))).collect())
}
