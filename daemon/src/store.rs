//! The daemon's small files, which only the user can read and which are replaced whole.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use anyhow::{Context, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    v: u32,
    data: T,
}

/// Nothing if there is no such file.
pub fn load<T: DeserializeOwned>(path: &Path) -> anyhow::Result<Option<T>> {
    let read = || -> anyhow::Result<Option<T>> {
        let bytes = match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            other => other?,
        };
        let Versioned { v, data } = serde_json::from_slice(&bytes)?;
        ensure!(v == VERSION, "a newer release wrote it");
        Ok(Some(data))
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

pub fn save(path: &Path, data: &impl Serialize) -> anyhow::Result<()> {
    write(path, &serde_json::to_vec(&Versioned { v: VERSION, data })?)
}

pub fn write(path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
    let write = || -> anyhow::Result<()> {
        let dir = path.parent().context("it is in no folder")?;
        DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        let mut file = tempfile::NamedTempFile::new_in(dir)?;
        file.write_all(bytes)?;
        file.as_file().sync_data()?;
        file.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
