//! Makes the folders that restored files need, as they were.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use approvald_core::saved::Entry;
use approvald_schema::hunk::Mode;

use crate::worktrees::Worktrees;

/// What a folder gets whose mode was not recorded, less the umask.
const USUAL: Mode = Mode(0o777);

/// What its owner needs to fill a folder.
const OWNER: u32 = 0o700;

#[derive(Default)]
pub struct Folders {
    /// The projects, in which any folder may be made.
    worktrees: Vec<PathBuf>,
    modes: BTreeMap<PathBuf, Mode>,
    /// To be made although no file goes into them.
    pub empty: Vec<PathBuf>,
    /// Those that were missing, each after the one above it.
    made: Vec<PathBuf>,
}

impl Folders {
    /// Takes in the entry's folders. Of its empty ones, only those that are `wanted` come back.
    pub fn add(&mut self, entry: &Entry, wanted: impl Fn(&Path) -> bool) {
        self.worktrees.push(entry.worktree.0.clone());
        for folder in &entry.folders {
            self.modes.entry(folder.path.0.clone()).or_insert(folder.mode);
        }
        let empty = entry.folders.iter().filter(|folder| folder.empty).map(|folder| folder.path.0.clone());
        // Early entries record no folders, and git does not know a repository without these two.
        let git_dirs = entry.files.iter().filter(|file| file.path.0.ends_with(".git/HEAD"));
        let needed = git_dirs.flat_map(|head| ["refs", "objects"].map(|name| head.path.0.with_file_name(name)));
        self.empty.extend(empty.chain(needed).filter(|path| wanted(path)));
    }

    /// Makes `dir` and what is missing above it. A folder that exists is left as it is.
    pub fn make(&mut self, worktrees: &Worktrees, dir: &Path) -> anyhow::Result<()> {
        let missing: Vec<&Path> = dir.ancestors().take_while(|dir| matches!(worktrees.stat(dir), Ok(None))).collect();
        let Some(top) = missing.last() else { return Ok(()) };
        let is_expected = self.modes.contains_key(*top)
            || self.worktrees.iter().any(|worktree| top.starts_with(worktree))
            || worktrees.repo(top).is_some();
        ensure!(is_expected, "the folder {} has been moved or deleted; make it again first", top.display());
        for dir in missing.into_iter().rev() {
            worktrees.make_folder(dir, self.modes.get(dir).map_or(USUAL, |mode| Mode(mode.0 | OWNER)))?;
            self.made.push(dir.into());
        }
        Ok(())
    }

    /// Gives the new folders their exact modes, which may forbid the writes that came before.
    pub fn finish(self, worktrees: &Worktrees) -> std::io::Result<()> {
        let mut recorded = self.made.iter().rev().filter_map(|dir| Some((dir, *self.modes.get(dir)?)));
        recorded.try_for_each(|(dir, mode)| worktrees.set_folder_mode(dir, mode))
    }
}
