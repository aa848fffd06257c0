//! The state files. Each is replaced whole, so a reader sees one version or the next.

use std::fs::DirBuilder;
use std::io::{self, Write};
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
    const AGENTS: &str = "agents";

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

    /// Each [`Self::agent`] file that there is.
    pub fn agents(home: &Home) -> impl Iterator<Item = Self> {
        std::fs::read_dir(home.state().join(Self::AGENTS)).into_iter().flatten().flatten().map(|file| Self(file.path()))
    }

    pub fn project(home: &Home, worktree: &Path) -> Self {
        Self::keyed(home, Self::PROJECTS, &[worktree.as_os_str().as_encoded_bytes()])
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
