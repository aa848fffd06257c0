//! The end of a log that is kept elsewhere: enough to tell whether more records extend it.

use approvald_schema::record::Body;
use approvald_schema::{Bytes, Digest};
use serde::{Deserialize, Serialize};

use crate::key::Public;
use crate::tree::{leaf, parent};
use crate::{Checkpoint, Entry, Error, Stored};

/// It checks the chain and the daemon's signature. What the records mean is for a verifier.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tail {
    log: Digest,
    size: u64,
    last: (Digest, Bytes),
    /// Signs the next record. Empty before the first.
    key: Bytes,
    /// The roots of the tree's complete subtrees, largest first.
    peaks: Vec<Digest>,
}

impl Tail {
    pub fn empty(log: Digest) -> Self {
        Self { log, size: 0, last: Default::default(), key: Bytes::default(), peaks: Vec::new() }
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// The tail after these entries, and their records.
    pub fn extended(mut self, entries: &[Entry]) -> Result<(Self, Vec<Stored>), Error> {
        let mut records = Vec::new();
        for (index, entry) in entries.iter().enumerate() {
            let stored = entry.read()?;
            let record = &stored.record;
            if (record.seq, record.prev, &record.prev_signature) != (self.size, self.last.0, &self.last.1) {
                return Err(Error::record(record.seq, "does not follow the record before it"));
            }
            match (&record.body, self.size) {
                (Body::Start { key, .. }, 0) if stored.hash == self.log => self.key = key.clone(),
                (Body::Start { .. }, _) | (_, 0) => {
                    return Err(Error::record(record.seq, "is not the start of this log"));
                }
                _ => {}
            }
            // Each record covers the signature before it, so a key's last one vouches for the others.
            if index + 1 == entries.len() || matches!(record.body, Body::Rotate { .. }) {
                Public::parse(&self.key)?.check_record(self.log, record.seq, stored.hash, &entry.signature)?;
            }
            if let Body::Rotate { key } = &record.body {
                self.key = key.clone();
            }
            self.grow(stored.hash);
            self.last = (stored.hash, entry.signature.clone());
            records.push(stored);
        }
        Ok((self, records))
    }

    /// Demands that the checkpoint is this log's own, of exactly these records.
    pub fn matches(&self, checkpoint: &Checkpoint) -> Result<(), Error> {
        let root = self.peaks.iter().rev().copied().reduce(|right, left| parent(left, right)).unwrap_or_default();
        checkpoint.check(self.log, self.size, || Ok((root, Public::parse(&self.key)?)))
    }

    fn grow(&mut self, hash: Digest) {
        let joined = self.peaks.split_off(self.peaks.len().saturating_sub(self.size.trailing_ones() as usize));
        self.peaks.push(joined.into_iter().rev().fold(leaf(hash), |right, left| parent(left, right)));
        self.size += 1;
    }
}
