//! The state files. Each is replaced whole, so a reader sees one version or the next.

use std::fs::DirBuilder;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use approvald_schema::Digest;
use approvald_schema::state::{VERSION, Versioned};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

use crate::Home;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StateFile(PathBuf);

impl StateFile {
    pub const SESSIONS: &str = "sessions";
    pub const PROJECTS: &str = "projects";
    pub const PINS: &str = "pins";
    pub const AGENTS: &str = "agents";
    pub const ACTIVITY: &str = "activity";
    pub const READY: &str = "ready";
    pub const INDEXES: &str = "indexes";

    pub fn shared(home: &Home) -> Self {
        Self(home.state().join("state.json"))
    }

    pub fn session(home: &Home, session: &str) -> Self {
        Self::keyed(home, Self::SESSIONS, &[session.as_bytes()])
    }

    /// The daemon's own memory of an agent session.
    pub fn agent(home: &Home, session: &str) -> Self {
        Self::keyed(home, Self::AGENTS, &[session.as_bytes()])
    }

    /// The daemon's count of an agent session's routine calls.
    pub fn activity(home: &Home, session: &str) -> Self {
        Self::keyed(home, Self::ACTIVITY, &[session.as_bytes()])
    }

    /// Each file that there is in one of the folders above.
    pub fn all(home: &Home, folder: &str) -> impl Iterator<Item = Self> + use<> {
        std::fs::read_dir(home.state().join(folder)).into_iter().flatten().flatten().map(|file| Self(file.path()))
    }

    /// How long ago it was written.
    pub fn age(&self) -> Option<std::time::Duration> {
        self.0.metadata().and_then(|metadata| metadata.modified()).ok()?.elapsed().ok()
    }

    pub fn project(home: &Home, worktree: &Path) -> Self {
        Self::keyed(home, Self::PROJECTS, &[worktree.as_os_str().as_encoded_bytes()])
    }

    /// The hook's memory of what a large index of git's does not track.
    pub fn index(home: &Home, index: &Path) -> Self {
        Self::keyed(home, Self::INDEXES, &[index.as_os_str().as_encoded_bytes()])
    }

    /// Of a workspace, or of the home.
    pub fn ready(home: &Home, workspace: Option<&Path>) -> Self {
        Self::keyed(home, Self::READY, &[workspace.unwrap_or(Path::new("")).as_os_str().as_encoded_bytes()])
    }

    pub fn pin(home: &Home, session: &str, subagent: Option<&str>) -> Self {
        Self::keyed(home, Self::PINS, &[session.as_bytes(), b"\0", subagent.unwrap_or_default().as_bytes()])
    }

    /// A host's id can hold anything, so it never becomes a file name itself.
    fn keyed(home: &Home, folder: &str, key: &[&[u8]]) -> Self {
        Self(home.state().join(folder).join(format!("{}.json", Digest::of_parts(key))))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// `None` if it is missing, and an error if it is damaged or of another version.
    pub fn read<T: DeserializeOwned>(&self) -> io::Result<Option<T>> {
        let Some(bytes) = crate::settings::read(&self.0)? else { return Ok(None) };
        let Versioned { v, state } = serde_json::from_slice(&bytes)?;
        if v == VERSION { Ok(Some(state)) } else { Err(io::Error::other("another release of approvald wrote it")) }
    }

    pub fn write(&self, state: &impl Serialize) -> io::Result<()> {
        self.draft(state)?.persist(&self.0)?;
        Ok(())
    }

    /// It need not be there.
    pub fn remove(&self) -> io::Result<()> {
        std::fs::remove_file(&self.0)
            .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
    }

    /// Fails if the file is there.
    pub(super) fn create(&self, state: &impl Serialize) -> io::Result<()> {
        self.draft(state)?.persist_noclobber(&self.0)?;
        Ok(())
    }

    fn draft(&self, state: &impl Serialize) -> io::Result<NamedTempFile> {
        let folder = self.0.parent().unwrap_or(&self.0);
        let mut file = NamedTempFile::new_in(folder).or_else(|_| {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            NamedTempFile::new_in(folder)
        })?;
        file.write_all(&serde_json::to_vec(&Versioned { v: VERSION, state })?)?;
        Ok(file)
    }
}
