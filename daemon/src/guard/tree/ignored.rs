//! Which folders git ignores, and which of those are too large to watch.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::worktrees::Worktrees;

/// An ignored tree with more entries than this is not watched.
const MAX_ENTRIES: usize = 500;

#[derive(Default)]
pub struct Ignored {
    /// By the folder whose files they are, with whether it is the top of a repository.
    rules: HashMap<PathBuf, (Gitignore, bool)>,
    large: HashSet<PathBuf>,
}

impl Ignored {
    /// Reads the rules of a folder that has a `.gitignore` or a `.git`.
    pub fn load(&mut self, worktrees: &Worktrees, dir: &Path) {
        let repo = worktrees.repo(dir).filter(|repo| repo.root == dir);
        let exclude = repo.as_ref().map(|repo| repo.common_dir.join("info/exclude"));
        let mut builder = GitignoreBuilder::new(dir);
        for file in exclude.into_iter().chain([dir.join(".gitignore")]) {
            let bytes = worktrees.read(&file).ok().flatten().map(|data| data.bytes).unwrap_or_default();
            // A line that git would not understand either ignores nothing.
            String::from_utf8_lossy(&bytes).lines().for_each(|line| _ = builder.add_line(None, line));
        }
        self.rules.insert(dir.into(), (builder.build().unwrap_or_else(|_| Gitignore::empty()), repo.is_some()));
    }

    pub fn forget(&mut self, dir: &Path) {
        self.rules.remove(dir);
        self.large.remove(dir);
    }

    /// Whether a rule names this folder itself. `None` outside a repository, unless one does.
    pub fn names(&self, dir: &Path) -> Option<bool> {
        for (rules, is_top) in dir.ancestors().skip(1).filter_map(|above| self.rules.get(above)) {
            let found = rules.matched(dir, true);
            if !found.is_none() || *is_top {
                return Some(found.is_ignore());
            }
        }
        None
    }

    /// Whether the ignored tree at `top` is too large to watch. Repositories in it are not counted, nor watched.
    pub fn is_large(&mut self, worktrees: &Worktrees, top: &Path) -> bool {
        let (mut rest, mut count) = (vec![top.to_owned()], 0);
        while !self.large.contains(top)
            && let Some(dir) = rest.pop()
        {
            let entries = worktrees.list(&dir).unwrap_or_default();
            if !entries.iter().any(|(path, _)| path.ends_with(".git")) {
                count += entries.len();
                rest.extend(entries.into_iter().filter(|(_, kind)| kind.is_dir()).map(|(path, _)| path));
            }
            self.large.extend((count > MAX_ENTRIES).then(|| top.to_owned()));
        }
        self.large.contains(top)
    }
}
