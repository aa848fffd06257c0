//! What the guard remembers across a restart, in a database for each site. Writes reach the disk only when a
//! dispute needs it.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use approvald_core::Home;
use approvald_schema::Digest;
use approvald_schema::hunk::FileData;
use rusqlite::{Connection, OptionalExtension, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::snapshot::{Snapshot, Version};

const VERSION: u32 = 1;

const TABLES: &str = "
    CREATE TABLE IF NOT EXISTS contents (digest BLOB PRIMARY KEY, bytes BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS facts (kind TEXT, key BLOB, json TEXT NOT NULL, PRIMARY KEY (kind, key)) WITHOUT ROWID;";

/// Content that nothing needs any more is dropped after this many bytes of new content.
const SWEEP_AFTER: u64 = 64 << 20;

/// A kind of thing that is remembered, each under a path or an id.
pub trait Fact: Serialize + DeserializeOwned {
    const KIND: &'static str;
}

pub struct Memory {
    db: Connection,
    path: PathBuf,
    added: u64,
}

/// Where the guard keeps what it must remember.
pub fn folder(home: &Home) -> io::Result<PathBuf> {
    make_private(home.dir().join("guard"))
}

pub fn make_private(folder: PathBuf) -> io::Result<PathBuf> {
    DirBuilder::new().recursive(true).mode(0o700).create(&folder).map(|()| folder)
}

impl Memory {
    pub fn open(path: &Path) -> Result<Self> {
        let open = || -> Result<Self> {
            File::options().append(true).create(true).mode(0o600).open(path)?;
            let db = Connection::open(path)?;
            let found: u32 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
            ensure!(found <= VERSION, "a later release of approvald wrote it");
            // A call waits while a new one is made, and an empty database has nothing to lose.
            db.pragma_update(None, "synchronous", if found == 0 { "OFF" } else { "NORMAL" })?;
            db.execute_batch(
                "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL;
                 PRAGMA cache_size = -512; PRAGMA journal_size_limit = 4000000;",
            )?;
            db.execute_batch(&format!("BEGIN; {TABLES} PRAGMA user_version = {VERSION}; COMMIT"))?;
            db.pragma_update(None, "synchronous", "NORMAL")?;
            Ok(Self { db, path: path.into(), added: SWEEP_AFTER })
        };
        open().with_context(|| format!("cannot open {}", path.display()))
    }

    fn change(&self, sql: &str, values: impl rusqlite::Params) -> Result<usize> {
        if self.db.is_autocommit() {
            self.db.execute_batch("BEGIN")?;
        }
        self.db.prepare_cached(sql)?.execute(values).context("cannot update the tree guard's database")
    }

    /// Makes all changes so far survive the daemon's death.
    pub fn commit(&self) -> Result<()> {
        if !self.db.is_autocommit() {
            self.db.execute_batch("COMMIT").context("cannot update the tree guard's database")?;
        }
        Ok(())
    }

    /// Makes them survive a power cut too.
    pub fn flush(&self) -> Result<()> {
        self.commit()?;
        let sync = |path: &Path| File::open(path).and_then(|file| file.sync_all());
        let wal = self.path.with_extension("db-wal");
        sync(&self.path).and_then(|()| sync(&wal)).context("cannot flush the tree guard's database")
    }

    pub fn delete(self) -> io::Result<()> {
        drop(self.db);
        fs::remove_file(self.path)
    }

    pub fn put<T: Fact>(&self, key: impl AsRef<Path>, fact: &T) -> Result<()> {
        let values = params![T::KIND, key.as_ref().as_os_str().as_bytes(), serde_json::to_string(fact)?];
        self.change("REPLACE INTO facts VALUES (?, ?, ?)", values).map(drop)
    }

    pub fn forget<T: Fact>(&self, key: impl AsRef<Path>) -> Result<()> {
        let values = params![T::KIND, key.as_ref().as_os_str().as_bytes()];
        self.change("DELETE FROM facts WHERE kind = ? AND key = ?", values).map(drop)
    }

    pub fn get<T: Fact>(&self, key: impl AsRef<Path>) -> Result<Option<T>> {
        let mut query = self.db.prepare_cached("SELECT json FROM facts WHERE kind = ? AND key = ?")?;
        let values = params![T::KIND, key.as_ref().as_os_str().as_bytes()];
        let json: Option<String> = query.query_row(values, |row| row.get(0)).optional()?;
        Ok(json.map(|json| serde_json::from_str(&json)).transpose()?)
    }

    pub fn all<T: Fact>(&self) -> Result<Vec<(PathBuf, T)>> {
        let mut query = self.db.prepare("SELECT key, json FROM facts WHERE kind = ?")?;
        let rows = query.query_map([T::KIND], |row| Ok((row.get::<_, Vec<u8>>(0)?, row.get::<_, String>(1)?)))?;
        rows.map(|row| {
            let (key, json) = row?;
            Ok((OsString::from_vec(key).into(), serde_json::from_str(&json)?))
        })
        .collect()
    }

    pub fn keep(&mut self, snapshot: &Snapshot) -> Result<()> {
        if let Some(data) = &snapshot.data {
            let values = params![snapshot.version.digest.0, data.bytes];
            self.added +=
                self.change("INSERT OR IGNORE INTO contents VALUES (?, ?)", values)? as u64 * snapshot.version.size;
        }
        Ok(())
    }

    /// The version with its content, if that was kept and is intact.
    pub fn recall(&self, version: Option<Version>) -> Result<Option<Snapshot>> {
        let Some(version) = version else { return Ok(None) };
        let mut query = self.db.prepare_cached("SELECT bytes FROM contents WHERE digest = ?")?;
        let bytes: Option<Vec<u8>> = query.query_row([version.digest.0], |row| row.get(0)).optional()?;
        let bytes = bytes.filter(|bytes| Digest::of(bytes) == version.digest);
        Ok(Some(Snapshot { version, data: bytes.map(|bytes| FileData { bytes, mode: version.mode }) }))
    }

    pub fn is_due_a_sweep(&self) -> bool {
        self.added >= SWEEP_AFTER
    }

    pub fn sweep_soon(&mut self) {
        self.added = SWEEP_AFTER;
    }

    /// Drops all content but `needed`.
    pub fn sweep(&mut self, needed: &HashSet<Digest>) -> Result<()> {
        self.added = 0;
        let mut query = self.db.prepare("SELECT digest FROM contents")?;
        let held = query.query_map([], |row| row.get(0).map(Digest))?.collect::<Result<Vec<_>, _>>()?;
        for digest in held.iter().filter(|digest| !needed.contains(digest)) {
            self.change("DELETE FROM contents WHERE digest = ?", [digest.0])?;
        }
        self.commit()?;
        Ok(self.db.pragma_query(None, "incremental_vacuum", |_| Ok(()))?)
    }
}
