//! Reads the database.

use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use approvald_migrations::MIGRATIONS;
use approvald_schema::approver::Approver;
use approvald_schema::record::Body;
use approvald_schema::sealed::{Content, Sealed};
use approvald_schema::statement::Decision;
use approvald_schema::{Bytes, Digest};
use rusqlite::{Connection, OpenFlags, OptionalExtension, Row};
use serde::de::DeserializeOwned;

use super::index::Mark;
use crate::key::{Public, Secret};
use crate::roster::read_statement;
use crate::tree::Nodes;
use crate::{Checkpoint, Entry, Error, Head, Roster, Stored};

/// Reads a log, whether or not a daemon is writing it.
pub struct Reader {
    pub(super) db: Connection,
    pub(super) id: Digest,
}

/// Opens a database, and tells how many migrations it has had.
pub(super) fn connect(database: &Path, access: OpenFlags) -> Result<(Connection, usize), Error> {
    let db = Connection::open_with_flags(database, access | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    // Well below what a hook waits for the daemon, so that the agent hears of the lock.
    db.busy_timeout(Duration::from_secs(2))?;
    db.set_prepared_statement_cache_capacity(32);
    let version: usize = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if version > MIGRATIONS.len() {
        return Err(Error::Newer(format!("{} has layout {version}", database.display())));
    }
    Ok((db, version))
}

impl Reader {
    pub fn open(database: &Path) -> Result<Self, Error> {
        if !database.try_exists().map_err(Error::file(database))? {
            return Err(Error::NoLog(database.to_owned()));
        }
        match connect(database, OpenFlags::SQLITE_OPEN_READ_ONLY)? {
            (_, 0) => Err(Error::NoLog(database.to_owned())),
            (db, _) => Self::over(db),
        }
    }

    pub(super) fn over(db: Connection) -> Result<Self, Error> {
        let mut reader = Self { db, id: Digest::default() };
        reader.id = Digest::of(reader.signed(0)?.record);
        Ok(reader)
    }

    pub fn id(&self) -> Digest {
        self.id
    }

    /// The number of records.
    pub fn size(&self) -> Result<u64, Error> {
        let mut query = self.db.prepare_cached("SELECT coalesce(max(seq) + 1, 0) FROM records")?;
        Ok(query.query_row([], |row| row.get(0))?)
    }

    pub fn head(&self) -> Result<Head, Error> {
        let size = self.size()?;
        Ok(Head { size, root: self.root(size)? })
    }

    pub fn get(&self, seq: u64) -> Result<Stored, Error> {
        Stored::parse(seq, &self.signed(seq)?.record)
    }

    /// The records in `seqs` that exist now, each read when it is asked for. So a page of the newest is
    /// `records(0..u64::MAX)?.rev().take(50)`, and the page before the record `n` is `records(0..n)?.rev().take(50)`.
    pub fn records(&self, seqs: Range<u64>) -> Result<impl DoubleEndedIterator<Item = Result<Stored, Error>>, Error> {
        Ok((seqs.start..seqs.end.min(self.size()?)).map(|seq| self.get(seq)))
    }

    /// The request or grant with this id.
    pub fn find(&self, id: Digest) -> Result<Option<Stored>, Error> {
        Ok(self.marked(Mark::Id(id))?.into_iter().find(|stored| stored.hash == id))
    }

    /// Every request's and grant's id, with its record's number.
    pub fn ids(&self) -> Result<Vec<(Digest, u64)>, Error> {
        let mut query = self.db.prepare("SELECT id, seq FROM marks WHERE mark = 'id'")?;
        Ok(query.query_map([], |row| Ok((Digest(row.get(0)?), row.get(1)?)))?.collect::<Result<_, _>>()?)
    }

    /// The decisions, closings and grant that answer a request, oldest first.
    pub fn answers(&self, request: Digest) -> Result<Vec<Stored>, Error> {
        self.marked(Mark::Answer(request))
    }

    /// The record whose statement has this nonce.
    pub fn with_nonce(&self, nonce: Digest) -> Result<Option<Stored>, Error> {
        Ok(self.marked(Mark::Nonce(nonce))?.pop())
    }

    /// The progress records of a request, oldest first.
    pub fn progress(&self, request: Digest) -> Result<Vec<Stored>, Error> {
        self.marked(Mark::Progress(request))
    }

    /// An approver as last enrolled, for display. Only a [`crate::Roster`] knows whose word counts.
    pub fn approver(&self, id: Digest) -> Result<Option<Approver>, Error> {
        Ok(match self.enrolment(id)?.map(|stored| stored.record.body) {
            Some(Body::FirstApprover(approver)) => Some(approver),
            Some(Body::Decision(signed)) => {
                read_statement(&signed)?.decisions.into_iter().rev().find_map(|decision| match decision {
                    Decision::Enrol { approver } if approver.key.id() == id => Some(approver),
                    _ => None,
                })
            }
            _ => None,
        })
    }

    /// The record in which an approver was last enrolled.
    pub fn enrolment(&self, approver: Digest) -> Result<Option<Stored>, Error> {
        Ok(self.marked(Mark::Approver(approver))?.pop())
    }

    /// The decisions, newest first, each read when it is asked for.
    pub fn decisions(&self) -> Result<impl Iterator<Item = Result<Stored, Error>>, Error> {
        let mut query = self.db.prepare_cached("SELECT seq FROM marks WHERE mark = 'nonce' ORDER BY seq DESC")?;
        let seqs: Vec<u64> = query.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
        Ok(seqs.into_iter().map(|seq| self.get(seq)))
    }

    /// Who may approve now, and the machine's team, with every proof checked.
    pub fn roster(&self) -> Result<Roster, Error> {
        let mut roster = Roster::default();
        self.marked(Mark::Roster)?.iter().try_for_each(|stored| roster.apply(&stored.record.body).map(drop))?;
        Ok(roster)
    }

    /// The value and whether it is secret, checked against its digest. `None` if it was erased.
    pub fn unseal<T: DeserializeOwned>(&self, sealed: &Sealed<T>) -> Result<Option<(T, bool)>, Error> {
        let mut query = self.db.prepare_cached("SELECT salt, text, secret, seq FROM contents WHERE digest = ?")?;
        let found = query.query_row([sealed.digest.0], |row| Ok((content(row)?, row.get(3)?))).optional()?;
        let Some((content, seq)) = found else { return Ok(None) };
        if content.digest() != sealed.digest {
            return Err(Error::record(seq, "has content that is not what it sealed"));
        }
        let value = serde_json::from_str(&content.text)
            .map_err(|error| Error::record(seq, format!("has content that cannot be read: {error}")))?;
        Ok(Some((value, content.secret)))
    }

    /// A record as an export has it, with all of its content, secret or not.
    pub fn entry(&self, seq: u64) -> Result<Entry, Error> {
        let mut query = self.db.prepare_cached("SELECT salt, text, secret FROM contents WHERE seq = ?")?;
        let content = query.query_map([seq], content)?.collect::<Result<_, _>>()?;
        Ok(Entry { content, ..self.signed(seq)? })
    }

    /// Hands over each entry in `seqs` as [`Self::entry`] would, but in one pass. A missing record is passed over.
    pub fn scan<E: From<Error>>(
        &self,
        seqs: Range<u64>,
        mut visit: impl FnMut(Entry) -> Result<(), E>,
    ) -> Result<(), E> {
        let bounds = [seqs.start, seqs.end].map(|seq| seq.min(i64::MAX as u64));
        let prepare = |columns| self.db.prepare(&format!("SELECT {columns} WHERE seq >= ? AND seq < ? ORDER BY seq"));
        let mut records = prepare("seq, record, signature FROM records").map_err(Error::from)?;
        let mut contents = prepare("salt, text, secret, seq FROM contents").map_err(Error::from)?;
        let contents = contents.query_map(bounds, |row| Ok((row.get::<_, u64>(3)?, content(row)?)));
        let mut contents = contents.map_err(Error::from)?.peekable();
        for entry in records.query_map(bounds, entry).map_err(Error::from)? {
            let mut entry = entry.map_err(Error::from)?;
            while let Some(next) = contents.next_if(|next| !matches!(next, Ok((seq, _)) if *seq > entry.seq)) {
                entry.content.push(next.map_err(Error::from)?.1);
            }
            visit(entry)?;
        }
        Ok(())
    }

    /// Signs the present head with the daemon's key, from the folder `keys`.
    pub fn checkpoint(&self, keys: &Path) -> Result<Checkpoint, Error> {
        let head = self.head()?;
        Ok(Checkpoint::sign(self.id, head, &Secret::load(keys, &self.key_for(head.size)?)?))
    }

    /// Demands that the log begins with the checkpoint's records, going by the index and so at once.
    pub fn extends(&self, checkpoint: &Checkpoint) -> Result<(), Error> {
        let size = checkpoint.head.size;
        checkpoint.check(self.id, self.size()?, || Ok((self.root(size)?, self.key_for(size)?)))
    }

    /// The RFC 6962 audit path of a record, in the tree of the first `size`.
    pub fn prove(&self, seq: u64, size: u64) -> Result<Vec<Digest>, Error> {
        if seq >= size { Err(Error::NoRecord(seq)) } else { self.db.audit_path(seq, size) }
    }

    /// The records that name the daemon's keys and the approvers, which every receipt needs.
    pub(crate) fn credentials(&self) -> Result<Vec<u64>, Error> {
        Ok([Mark::Key.find(&self.db)?, Mark::Roster.find(&self.db)?].concat())
    }

    pub(crate) fn root(&self, size: u64) -> Result<Digest, Error> {
        self.db.root(0..size)
    }

    fn marked(&self, mark: Mark) -> Result<Vec<Stored>, Error> {
        mark.find(&self.db)?.into_iter().map(|seq| self.get(seq)).collect()
    }

    /// The key that signs the record `seq`.
    pub(super) fn key_for(&self, seq: u64) -> Result<Public, Error> {
        let named = Mark::Key.find(&self.db)?.into_iter().rfind(|at| *at < seq).unwrap_or(0);
        match self.get(named)?.record.body {
            Body::Start { key, .. } | Body::Rotate { key } => Public::parse(&key).map_err(|error| error.at(named)),
            _ => Err(Error::record(named, "should name the daemon's key, and does not")),
        }
    }

    /// An entry without its content.
    pub(super) fn signed(&self, seq: u64) -> Result<Entry, Error> {
        let mut query = self.db.prepare_cached("SELECT seq, record, signature FROM records WHERE seq = ?")?;
        match query.query_row([i64::try_from(seq).map_err(|_| Error::NoRecord(seq))?], entry).optional()? {
            Some(entry) => Ok(entry),
            None if seq == 0 || seq < self.size()? => Err(Error::record(seq, "is missing")),
            None => Err(Error::NoRecord(seq)),
        }
    }
}

fn entry(row: &Row<'_>) -> rusqlite::Result<Entry> {
    Ok(Entry { seq: row.get(0)?, record: row.get(1)?, signature: Bytes(row.get(2)?), content: Vec::new() })
}

fn content(row: &Row<'_>) -> rusqlite::Result<Content> {
    Ok(Content { salt: Digest(row.get(0)?), text: row.get(1)?, secret: row.get(2)? })
}
