//! The files whose change must not be committed or pushed without a question, as the hook is told of them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use approvald_schema::state::Hold;

use crate::worktrees::Worktrees;

/// Why a site holds files.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum HeldFor {
    /// A person has yet to settle the change.
    Dispute,
    /// An agent may have made the change, and its check has failed.
    FailedCheck,
}

/// Each file comes with whether it is a breach that has reached git.
pub fn by_worktree<'a>(worktrees: &Worktrees, files: impl Iterator<Item = (&'a Path, bool)>) -> Vec<Hold> {
    let mut holds: BTreeMap<(PathBuf, bool), Vec<PathBuf>> = BTreeMap::new();
    for (path, breach) in files {
        let Some(folder) = path.parent() else { continue };
        // Outside a repository nothing is committed, but a host's settings are not believed while they are held.
        let top = worktrees.repo(folder).map(|repo| repo.root);
        let Some(top) = top.or_else(|| folder.to_str().map(PathBuf::from)) else { continue };
        // The state file is JSON. The folder above a name that is not UTF-8 stands in for it.
        let path = path.ancestors().find(|path| path.to_str().is_some()).map(Path::to_owned);
        holds.entry((top, breach)).or_default().extend(path);
    }
    holds.into_iter().map(|((worktree, breach), paths)| Hold { worktree, paths, breach }).collect()
}
