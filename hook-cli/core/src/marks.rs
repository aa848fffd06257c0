//! The files by which hooks mark the beginning of a call that waits for nobody.
//!
//! The daemon hears of a mark among the events of the guarded files, in order. It removes the mark once it has given
//! the call a window there, so a mark that exists is a call that the daemon has yet to take in.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use approvald_schema::wire::Mark;
use approvald_schema::{Digest, Time};

use crate::Home;

pub struct Marks(PathBuf);

impl Marks {
    pub fn of(home: &Home) -> Self {
        Self(home.state().join("marks"))
    }

    pub fn folder(&self) -> &Path {
        &self.0
    }

    /// It is a link to the workspace's ready file, so it cannot be made once that has been withdrawn.
    pub fn make(&self, mark: &Mark, ready: &Path) -> io::Result<()> {
        fs::hard_link(ready, self.path_of(mark))
    }

    pub fn exists(&self, mark: &Mark) -> bool {
        self.path_of(mark).exists()
    }

    /// It may be gone already.
    pub fn remove(&self, mark: &Mark) {
        _ = fs::remove_file(self.path_of(mark));
    }

    pub fn all(&self) -> impl Iterator<Item = Mark> + use<> {
        fs::read_dir(&self.0).into_iter().flatten().flatten().filter_map(|file| named(&file.file_name()))
    }

    fn path_of(&self, Mark { workspace, session, time, hook }: &Mark) -> PathBuf {
        self.0.join(format!("{workspace}.{session}.{}.{hook}", time.0))
    }
}

/// The mark that has this file name.
pub fn named(name: &OsStr) -> Option<Mark> {
    let [workspace, session, time, hook] = name.to_str()?.split('.').collect::<Vec<_>>()[..] else { return None };
    Some(Mark {
        workspace: workspace.parse().ok()?,
        session: session.parse().ok()?,
        time: Time(time.parse().ok()?),
        hook: hook.parse().ok()?,
    })
}

/// As a mark has it.
pub fn workspace_digest(top: &Path) -> Digest {
    Digest::of(top.as_os_str().as_encoded_bytes())
}
