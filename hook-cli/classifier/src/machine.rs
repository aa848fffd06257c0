//! All that the classifier may know of the machine. Nothing here changes it.

use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    File {
        len: u64,
    },
    Dir,
    Symlink,
    /// A device, socket or pipe.
    Special,
}

pub trait Machine {
    /// The user's home directory, with symlinks resolved.
    fn home(&self) -> &Path;

    /// What is at `path`, without following a symlink in its last component.
    fn kind(&self, path: &Path) -> Option<FileKind>;

    fn read_link(&self, path: &Path) -> Option<PathBuf>;

    /// A regular file's content, unless it is longer than `limit`.
    fn read(&self, path: &Path, limit: u64) -> Option<Vec<u8>>;

    /// The names in a folder, in no order.
    fn list(&self, dir: &Path) -> Option<Vec<String>>;

    /// The output of a git command that only reads, if it succeeds. It costs a process, so ask only when the
    /// verdict depends on it.
    fn git(&self, dir: &Path, args: &[&str]) -> Option<Vec<u8>>;

    /// Whether names that differ only in case are one file there.
    fn folds_case(&self, dir: &Path) -> bool;
}
