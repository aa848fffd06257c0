//! The one interface through which the daemon touches worktrees and the user's files.

mod aside;
mod files;
mod folders;
mod git;
mod inventory;
mod survey;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use approvald_classifier::read::written;
use approvald_classifier::{Machine, Repo};
use approvald_core::RealMachine;
use parking_lot::Mutex;

pub use self::aside::Aside;
pub use self::files::{MAX_FILE, Replacement, read_open};
pub use self::inventory::{Entry, Holding, Inventory, Staged};

#[derive(Debug)]
pub struct Worktrees {
    machine: RealMachine,
    /// By repository and branch, since finding a root commit walks the whole history.
    lineages: Mutex<HashMap<(PathBuf, Option<String>), git::Lineage>>,
}

impl Worktrees {
    /// `user_home` has its symlinks resolved.
    pub fn new(user_home: impl Into<PathBuf>) -> Self {
        Self { machine: RealMachine::new(user_home), lineages: Mutex::default() }
    }

    pub fn user_home(&self) -> &Path {
        self.machine.home()
    }

    /// The innermost worktree that holds the resolved `path`.
    pub fn repo(&self, path: &Path) -> Option<Repo> {
        Repo::holding(&self.machine, path)
    }

    /// What a shell command would leave in the files that it writes, where its text settles that.
    pub fn written_by(&self, command: &str, cwd: &Path) -> BTreeMap<PathBuf, written::Content> {
        written::contents(command, cwd, &self.machine)
    }

    /// The branch checked out in the worktree that holds `path`.
    pub fn branch(&self, path: &Path) -> Option<String> {
        self.repo(path)?.branch(&self.machine)
    }
}
