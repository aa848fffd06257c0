//! A worktree's first dotenv file, which policy lets an agent copy from its template or from another worktree.

use std::path::{Path, PathBuf};

use approvald_classifier::Machine;
use approvald_classifier::policy::defaults;
use approvald_classifier::policy::glob::Subject;
use approvald_classifier::read::is_dotenv;
use approvald_core::RealMachine;

use crate::worktrees::Worktrees;

/// Whether a new file at `path` with this content is such a copy.
pub fn is_copy(worktrees: &Worktrees, path: &Path, content: &[u8]) -> bool {
    let machine = RealMachine::new(worktrees.user_home());
    let holds_it = |original: PathBuf| {
        original != path && worktrees.read(&original).is_ok_and(|data| data.is_some_and(|data| data.bytes == content))
    };
    is_dotenv(path)
        && (templates(&machine, path).into_iter().any(holds_it)
            || twins(worktrees, &machine, path).into_iter().flatten().any(holds_it))
}

fn templates(machine: &RealMachine, path: &Path) -> Vec<PathBuf> {
    let names = path.parent().and_then(|folder| machine.list(folder)).unwrap_or_default();
    let is_template = |other: &PathBuf| defaults::is_template(&Subject::new(other, machine.home(), &[], false));
    names.into_iter().map(|name| path.with_file_name(name)).filter(is_template).collect()
}

/// The same place in each of the repository's worktrees.
fn twins(worktrees: &Worktrees, machine: &RealMachine, path: &Path) -> Option<Vec<PathBuf>> {
    let repo = worktrees.repo(path)?;
    let inside = path.strip_prefix(&repo.root).ok()?;
    let linked = repo.common_dir.join("worktrees");
    let dot_git = |name: String| {
        let file = machine.read(&linked.join(&name).join("gitdir"), 8192)?;
        Some(linked.join(name).join(String::from_utf8(file).ok()?.trim_end()))
    };
    let dot_gits = machine.list(&linked)?.into_iter().filter_map(dot_git).chain([repo.common_dir.clone()]);
    Some(dot_gits.filter_map(|dot_git| Some(dot_git.parent()?.join(inside))).collect())
}
