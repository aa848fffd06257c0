//! The log in its database.

use std::collections::BTreeSet;
use std::path::Path;

use approvald_schema::Digest;
use approvald_schema::record::{Body, Record};
use approvald_schema::sealed::{Content, Sealed};
use serde::de::DeserializeOwned;

#[derive(Debug, thiserror::Error)]
pub enum Error {}

#[derive(Clone, Debug)]
pub struct Stored {
    pub record: Record,
    /// Computed from the stored bytes.
    pub hash: Digest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Head {
    pub size: u64,
    pub root: Digest,
}

/// Reads a log, whether or not a daemon is writing it.
pub struct Reader {}

impl Reader {
    pub fn open(_database: &Path) -> Result<Self, Error> {
        todo!()
    }

    pub fn id(&self) -> Digest {
        todo!()
    }

    pub fn head(&self) -> Result<Head, Error> {
        todo!()
    }

    pub fn get(&self, _seq: u64) -> Result<Stored, Error> {
        todo!()
    }

    /// The value and whether it is secret, checked against its digest. `None` if it was erased.
    pub fn unseal<T: DeserializeOwned>(&self, _sealed: &Sealed<T>) -> Result<Option<(T, bool)>, Error> {
        todo!()
    }
}

/// The one writer. It also reads, and sees what it has appended but not yet committed.
pub struct Log {
    reader: Reader,
}

impl std::ops::Deref for Log {
    type Target = Reader;

    fn deref(&self) -> &Reader {
        &self.reader
    }
}

impl Log {
    /// Creates or migrates the database, and makes the signing key in the folder `keys` on the first start.
    pub fn open(_database: &Path, _keys: &Path) -> Result<Self, Error> {
        todo!()
    }

    /// Adds a record to the current transaction, starting one if need be. A decision whose statement is for
    /// another log or another history, or whose nonce has been used, is an error.
    pub fn append(&mut self, _body: Body, _contents: Vec<Content>) -> Result<Stored, Error> {
        todo!()
    }

    /// Makes all that was appended durable, with one fsync. Does nothing if nothing was.
    pub fn commit(&mut self) -> Result<(), Error> {
        todo!()
    }

    pub fn rollback(&mut self) -> Result<(), Error> {
        todo!()
    }

    /// The records that make up the present state, oldest first, each with its signature checked: those that
    /// the last [`Self::keep_live`] named, and all that came after it.
    pub fn live(&self) -> Result<Vec<Stored>, Error> {
        todo!()
    }

    /// Part of the current transaction. It is what keeps the daemon's start from slowing as the log grows.
    pub fn keep_live(&mut self, _seqs: &BTreeSet<u64>) -> Result<(), Error> {
        todo!()
    }
}
