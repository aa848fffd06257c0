//! Appends to the database.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use approvald_migrations::MIGRATIONS;
use approvald_schema::record::{self, Body, Record};
use approvald_schema::sealed::Content;
use approvald_schema::{Bytes, Digest, Time};
use rusqlite::{Connection, OpenFlags, OptionalExtension, params};

use super::index::{self, Mark};
use super::reader::connect;
use crate::entry::sealed_in;
use crate::error::require;
use crate::key::{Public, Secret, record_message};
use crate::roster::{check_history, read_statement};
use crate::{Error, Reader, Stored, new_key};

/// The one writer. It also reads, and sees what it has appended but not yet committed.
pub struct Log {
    reader: Reader,
    keys: PathBuf,
    /// Signs the next record.
    key: Secret,
    /// The keys that the current transaction has replaced, oldest first.
    replaced: Vec<Secret>,
    /// The current transaction erases content.
    erasing: bool,
}

impl std::ops::Deref for Log {
    type Target = Reader;

    fn deref(&self) -> &Reader {
        &self.reader
    }
}

impl Log {
    /// Creates or migrates the database, and makes the signing key in the folder `keys` on the first start.
    pub fn open(database: &Path, keys: &Path) -> Result<Self, Error> {
        Self::open_after(database, keys, None)
    }

    /// As [`Self::open`]. A new log's first record says why an earlier one was set aside.
    pub fn open_after(database: &Path, keys: &Path, recovery: Option<String>) -> Result<Self, Error> {
        let (db, version) = connect_to_write(database)?;
        if version < MIGRATIONS.len() {
            db.execute_batch("BEGIN IMMEDIATE")?;
            MIGRATIONS.iter().skip(version).try_for_each(|sql| db.execute_batch(sql))?;
            db.pragma_update(None, "user_version", MIGRATIONS.len())?;
            if version == 0 {
                let key = new_key(keys)?;
                let secret = Secret::load(keys, &Public::parse(&key)?)?;
                insert(&db, None, &secret, Body::Start { key, recovery }, Vec::new())?;
            }
            db.execute_batch("COMMIT")?;
        }
        let reader = Reader::over(db)?;
        let key = Secret::load(keys, &reader.key_for(reader.size()?)?)?;
        Ok(Self { reader, keys: keys.to_owned(), key, replaced: Vec::new(), erasing: false })
    }

    /// Makes every index again from the records. Nothing else may be writing.
    pub fn reindex(database: &Path) -> Result<(), Error> {
        let reader = Reader::over(connect_to_write(database)?.0)?;
        reader.db.execute_batch("BEGIN IMMEDIATE; DELETE FROM tree; DELETE FROM marks; DELETE FROM live")?;
        reader.records(0..u64::MAX)?.try_for_each(|stored| index::add(&reader.db, &stored?))?;
        Ok(reader.db.execute_batch("COMMIT")?)
    }

    /// Adds a record to the current transaction, starting one if need be. A decision whose statement is for
    /// another log or another history, or whose nonce has been used, is an error.
    ///
    /// A `rotate` record names a key from [`new_key`], and its commit deletes the old one. An `erase` record erases,
    /// sparing the content of [`Self::live`] records.
    pub fn append(&mut self, body: Body, contents: Vec<Content>) -> Result<Stored, Error> {
        self.begin()?;
        let (db, seq) = (&self.reader.db, self.size()?);
        let mut next_key = None;
        match &body {
            Body::Start { .. } => return Err(Error::rejected("a log starts only once")),
            Body::Rotate { key } => next_key = Some(Secret::load(&self.keys, &Public::parse(key)?)?),
            Body::Decision(signed) => {
                let statement = read_statement(signed)?;
                check_history(&statement, self.id(), seq, db)?;
                require(Mark::Nonce(statement.nonce).find(db)?.is_empty(), "the statement has been used already")?;
            }
            Body::Erase { before } => {
                for row in self.erasable(*before)? {
                    db.prepare_cached("DELETE FROM contents WHERE rowid = ?")?.execute([row])?;
                }
                self.erasing = true;
            }
            _ => {}
        }
        let stored = insert(db, Some(&self.reader), &self.key, body, contents)?;
        if let Some(key) = next_key {
            self.replaced.push(std::mem::replace(&mut self.key, key));
        }
        Ok(stored)
    }

    /// Makes all that was appended durable, with one fsync. Does nothing if nothing was.
    pub fn commit(&mut self) -> Result<(), Error> {
        if self.db.is_autocommit() {
            return Ok(());
        }
        self.db.execute_batch("COMMIT")?;
        // The records are durable now, so a failure to tidy up must not pass for a failure to commit.
        for key in self.replaced.drain(..) {
            _ = key.public().retire(&self.keys);
        }
        if std::mem::take(&mut self.erasing) {
            _ = self.db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
        }
        Ok(())
    }

    pub fn rollback(&mut self) -> Result<(), Error> {
        if let Some(key) = self.replaced.drain(..).next() {
            self.key = key;
        }
        self.erasing = false;
        if !self.db.is_autocommit() {
            self.db.execute_batch("ROLLBACK")?;
        }
        Ok(())
    }

    /// The records that make up the present state, oldest first, each with its signature checked: those that
    /// the last [`Self::keep_live`] named, and all that came after it.
    pub fn live(&self) -> Result<Vec<Stored>, Error> {
        let checked = |seq| {
            let entry = self.signed(seq)?;
            self.key_for(seq)?.check_record(self.id(), seq, Digest::of(&entry.record), &entry.signature)?;
            Stored::parse(seq, &entry.record)
        };
        let (size, kept) = self.kept()?.unwrap_or_default();
        kept.into_iter().chain(size..self.size()?).map(checked).collect()
    }

    /// Part of the current transaction. It is what keeps the daemon's start from slowing as the log grows.
    pub fn keep_live(&mut self, seqs: &BTreeSet<u64>) -> Result<(), Error> {
        self.begin()?;
        let (size, seqs) = (self.size()?, serde_json::to_string(seqs).map_err(Error::Json)?);
        let signature = self.key.sign(&self.live_message(size, &seqs)?);
        let mut replace = self.db.prepare_cached("REPLACE INTO live VALUES (0, ?, ?, ?)")?;
        replace.execute(params![size, seqs, signature.0])?;
        Ok(())
    }

    /// What [`Self::keep_live`] stored. A list that is not intact counts as none, so the whole log is read instead.
    fn kept(&self) -> Result<Option<(u64, Vec<u64>)>, Error> {
        let row = self.db.query_row("SELECT size, seqs, signature FROM live", [], |row| row.try_into());
        let Some((size, seqs, signature)): Option<(u64, String, Vec<u8>)> = row.optional()? else { return Ok(None) };
        let intact = size <= self.size()? && self.key_for(size)?.signed(&self.live_message(size, &seqs)?, &signature);
        Ok(serde_json::from_str(&seqs).ok().filter(|_| intact).map(|seqs| (size, seqs)))
    }

    fn live_message(&self, size: u64, seqs: &str) -> Result<Vec<u8>, Error> {
        Ok(format!("approvald live v1\n{}\n{seqs}", self.root(size)?).into_bytes())
    }

    /// The rows of content that an `erase` record with this time would erase.
    pub fn erasable(&self, before: Time) -> Result<Vec<i64>, Error> {
        let spared: HashSet<Digest> = self.live()?.iter().flat_map(|stored| sealed_in(&stored.record.body)).collect();
        let mut old = self.db.prepare("SELECT rowid, digest FROM contents WHERE time < ?")?;
        let old = old.query_map([before.0.min(i64::MAX as u64)], |row| Ok((row.get(0)?, Digest(row.get(1)?))))?;
        let old: Vec<(i64, Digest)> = old.collect::<Result<_, _>>()?;
        Ok(old.into_iter().filter(|(_, digest)| !spared.contains(digest)).map(|(row, _)| row).collect())
    }

    fn begin(&self) -> Result<(), Error> {
        if self.db.is_autocommit() {
            self.db.execute_batch("BEGIN IMMEDIATE")?;
        }
        Ok(())
    }
}

fn connect_to_write(database: &Path) -> Result<(Connection, usize), Error> {
    // SQLite gives its journal the database's mode. An existing file is not opened here, since closing it would
    // drop the locks that SQLite holds on it in this process.
    if !database.exists() {
        File::options().append(true).create(true).mode(0o600).open(database).map_err(Error::file(database))?;
    }
    let (db, version) = connect(database, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    db.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON",
    )?;
    Ok((db, version))
}

/// Stores the record that follows the last of `log`, or the first record.
fn insert(
    db: &Connection,
    log: Option<&Reader>,
    key: &Secret,
    body: Body,
    contents: Vec<Content>,
) -> Result<Stored, Error> {
    let (seq, prev, prev_signature) = match log {
        Some(log) => {
            let last = log.signed(log.size()? - 1)?;
            (last.seq + 1, Digest::of(last.record), last.signature)
        }
        None => (0, Digest::default(), Bytes::default()),
    };
    let record = Record { v: record::VERSION, seq, time: Time::now(), prev, prev_signature, body };
    if let Some(log) = log
        && let Some(nonce) = crate::team::check_place(&record, log.id())?
    {
        require(Mark::Nonce(nonce).find(db)?.is_empty(), "the statement has been used already")?;
    }
    let text = serde_json::to_string(&record).map_err(Error::Json)?;
    let hash = Digest::of(&text);
    let signature = key.sign(&record_message(log.map_or(hash, Reader::id), hash));
    db.prepare_cached("INSERT INTO records VALUES (?, ?, ?)")?.execute(params![seq, text, signature.0])?;
    let mut sealed: HashSet<Digest> = sealed_in(&record.body).into_iter().collect();
    for content in contents {
        let digest = content.digest();
        if sealed.remove(&digest) {
            let row = params![seq, digest.0, record.time.0, content.secret, content.salt.0, content.text];
            db.prepare_cached("INSERT INTO contents VALUES (?, ?, ?, ?, ?, ?)")?.execute(row)?;
        }
    }
    let stored = Stored { record, hash };
    index::add(db, &stored)?;
    Ok(stored)
}
