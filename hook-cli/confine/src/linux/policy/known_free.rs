//! The quick way to a ruling on most writes.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use approvald_classifier::Repo;
use approvald_classifier::policy::defaults;

use super::names::{Names, ORDINARY};
use super::stance::Stance;
use super::{Change, Policy, git};

/// Past this many, the folders that are known to be free are forgotten, which bounds the supervisor's memory.
const MOST_FOLDERS: usize = 4096;

impl Policy<'_> {
    /// A repository may have come or gone.
    pub fn forget_folders(&self) {
        self.free_folders.borrow_mut().clear();
    }

    /// Judging a path takes several times as long as writing it. A name that no pattern ends in is judged like any
    /// other such name in its folder, so that is done once for each folder.
    pub(super) fn is_known_free(&self, path: &Path) -> bool {
        let Some((folder, name)) = path.parent().zip(path.file_name()) else { return false };
        if !self.is_ordinary(name) {
            return false;
        }
        if self.free_folders.borrow().contains(folder.as_os_str()) {
            return true;
        }
        let is_free = self.stance(&folder.join(ORDINARY), Change::Write) == Stance::Free && self.is_uniform(folder);
        if is_free {
            if self.free_folders.borrow().len() >= MOST_FOLDERS {
                self.forget_folders();
            }
            self.free_folders.borrow_mut().insert(folder.into());
        }
        is_free
    }

    /// Whether only [`Self::is_ordinary`] tells the files in this folder apart.
    fn is_uniform(&self, folder: &Path) -> bool {
        let special = self.hidden().iter().map(PathBuf::as_path).chain([self.user_home()]);
        let mut special = special.chain(self.workspace).chain(self.tools().run_later());
        let has_own_policy = |repo: Repo| {
            Some(repo.root.as_path()) != self.workspace
                && self.situation.guarded_patterns(&repo.root)
                    != self.situation.guarded_patterns(self.situation.workspace())
        };
        !special.any(|path| path.parent() == Some(folder))
            && !Repo::holding(self.situation.machine(), folder).is_some_and(has_own_policy)
    }

    pub fn is_ordinary(&self, name: &OsStr) -> bool {
        let names = self.guarded_names.get_or_init(|| {
            let patterns = self.situation.guarded_patterns(self.situation.workspace());
            let others = defaults::BINARIES.into_iter().chain(git::NAMES);
            Names::ending(patterns.iter().map(String::as_str).chain(others))
        });
        !names.includes(name)
    }
}
