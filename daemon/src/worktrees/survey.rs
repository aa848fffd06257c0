//! Looks at folders and at files' attributes.

use std::fs::{self, FileType, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use approvald_classifier::paths;

use super::Worktrees;
use super::files::about;

impl Worktrees {
    /// The attributes of what is at `path`, without following a last symlink.
    pub fn stat(&self, path: &Path) -> io::Result<Option<Metadata>> {
        match fs::symlink_metadata(path) {
            Err(error) if is_absent(&error) => Ok(None),
            other => other.map(Some).map_err(|error| about("examine", path, &error)),
        }
    }

    /// Whether a folder, or a symlink to one, is at `path`.
    pub fn is_folder(&self, path: &Path) -> bool {
        path.is_dir()
    }

    /// An error unless a folder is there that may be listed.
    pub fn check_listable(&self, dir: &Path) -> io::Result<()> {
        fs::read_dir(dir).map(drop)
    }

    /// What a folder holds, in no order. Nothing if it has gone.
    pub fn list(&self, dir: &Path) -> io::Result<Vec<(PathBuf, FileType)>> {
        let list = || -> io::Result<_> {
            let entries = fs::read_dir(dir)?.collect::<io::Result<Vec<_>>>()?;
            Ok(entries.iter().filter_map(|entry| Some((entry.path(), entry.file_type().ok()?))).collect())
        };
        match list() {
            Err(error) if is_absent(&error) => Ok(Vec::new()),
            other => other.map_err(|error| about("list", dir, &error)),
        }
    }

    /// The path that the kernel would reach. It need not exist.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        paths::resolve(&self.machine, path)
    }
}

pub(super) fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}
