//! What the fence lets a call read by itself. The supervisor opens the rest, where policy allows.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, Mode, RenameFlags};

#[derive(Default)]
pub struct Readable {
    /// For each split folder, the entries that have a rule.
    pub split: HashMap<PathBuf, HashSet<OsString>>,
    /// Empty folders in approvald's home that have a rule.
    pub spares: Vec<PathBuf>,
    has_no_fence: bool,
}

impl Readable {
    pub fn everything() -> Self {
        Self { has_no_fence: true, ..Self::default() }
    }

    pub fn includes(&self, path: &Path) -> bool {
        let mut dir = PathBuf::with_capacity(path.as_os_str().len());
        dir.push("/");
        for name in path.iter().skip(1) {
            match self.split.get(&dir) {
                Some(ruled) if ruled.contains(name) => return true,
                Some(_) => dir.push(name),
                None => break,
            }
        }
        self.has_no_fence
    }

    /// A rule stays with its file, so another that takes the name has none.
    pub fn forget(&mut self, path: &Path) {
        if let Some((ruled, name)) = path.parent().and_then(|dir| self.split.get_mut(dir)).zip(path.file_name()) {
            ruled.remove(name);
        }
    }

    /// Makes the folder `path` out of a spare one, if its parent is split. No rule can be added once the call runs,
    /// and a program can only be started from where there is one, as from a tool's first cache in the home.
    pub fn make_folder(&mut self, parent: BorrowedFd<'_>, path: &Path, mode: Mode) -> bool {
        let Some((ruled, name)) = path.parent().and_then(|dir| self.split.get_mut(dir)).zip(path.file_name()) else {
            return false;
        };
        // Another call may have taken one meanwhile.
        while let Some(spare) = self.spares.pop() {
            if rustix::fs::renameat_with(CWD, &spare, parent, name, RenameFlags::NOREPLACE).is_ok() {
                _ = rustix::fs::chmodat(parent, name, mode, rustix::fs::AtFlags::empty());
                ruled.insert(name.to_owned());
                return true;
            }
        }
        false
    }
}
