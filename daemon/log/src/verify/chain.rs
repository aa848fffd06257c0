//! Follows a whole log from its first record.

use std::collections::HashSet;

use approvald_schema::approver::Proof;
use approvald_schema::record::Body;
use approvald_schema::{Bytes, Digest};

use super::pipeline::Parsed;
use super::{Checked, Demands, Verification};
use crate::cases::Cases;
use crate::error::require;
use crate::key::Public;
use crate::roster::check_history;
use crate::team::check_place;
use crate::tree::{Edge, Nodes};
use crate::{Error, Head, Roster};

/// One signature vouches for all records before it. Checking one in this many bounds the search for the first bad one.
const STRIDE: usize = 1024;

pub(super) struct Chain<'a> {
    demands: &'a Demands,
    verification: Verification,
    /// Absent before the first record.
    key: Option<Public>,
    /// The hash and the signature of the last record.
    last: (Digest, Bytes),
    /// The number, hash and signature of each record since the last whose signature was checked.
    unvouched: Vec<(u64, Digest, Bytes)>,
    tree: Edge,
    roster: Roster,
    nonces: HashSet<Digest>,
    cases: Cases,
    /// The root and the key at the size of each checkpoint that has been passed.
    passed: Vec<(Head, Public)>,
}

impl<'a> Chain<'a> {
    pub fn new(demands: &'a Demands) -> Self {
        Self {
            demands,
            verification: Verification::new(Digest::default(), Head { size: 0, root: Digest::default() }),
            key: None,
            last: Default::default(),
            unvouched: Vec::new(),
            tree: Edge::default(),
            roster: Roster::default(),
            nonces: HashSet::new(),
            cases: Cases::forgetting_finished(),
            passed: Vec::new(),
        }
    }

    pub fn push(
        &mut self,
        Parsed { entry, stored, content }: Parsed,
        visit: &mut impl FnMut(Checked<'_>),
    ) -> Result<(), Error> {
        let seq = self.tree.size;
        if entry.seq != seq {
            let hint = if seq == 0 { " (a resumed export is checked together with its earlier parts)" } else { "" };
            return Err(Error::record(seq, format!("is missing: record {} is in its place{hint}", entry.seq)));
        }
        let hash = stored.as_ref().map_or_else(|_| Digest::of(&entry.record), |stored| stored.hash);
        // Noted before any error, so that a record of an unknown kind is believed only if it is signed.
        self.unvouched.push((seq, hash, entry.signature.clone()));
        let stored = stored?;
        let record = &stored.record;
        if (record.prev, &record.prev_signature) != (self.last.0, &self.last.1) {
            return Err(Error::record(seq, "does not follow the record before it"));
        }
        match (&record.body, self.key) {
            (Body::Start { key, .. }, None) => {
                (self.key, self.verification.log) = (Some(Public::parse(key).map_err(|error| error.at(seq))?), hash);
            }
            (_, None) => return Err(Error::record(seq, "is not the start of a log")),
            (Body::Start { .. }, Some(_)) => return Err(Error::record(seq, "starts the log a second time")),
            (Body::Rotate { key }, Some(_)) => {
                self.vouch()?;
                self.key = Some(Public::parse(key).map_err(|error| error.at(seq))?);
            }
            _ if self.unvouched.len() >= STRIDE => self.vouch()?,
            _ => {}
        }
        content?;
        let statement = self.roster.apply(&record.body).map_err(|error| error.at(seq))?;
        if let (Some(statement), Body::Decision(signed)) = (&statement, &record.body) {
            check_history(statement, self.verification.log, seq, &self.tree).map_err(|error| error.at(seq))?;
            require(self.nonces.insert(statement.nonce), "its statement was used before")
                .map_err(|error| error.at(seq))?;
            if !matches!(signed.proof, Proof::Telegram { .. }) {
                self.verification.countersigned = self.verification.countersigned.max(statement.size);
            }
        }
        if let Some(nonce) = check_place(record, self.verification.log).map_err(|error| error.at(seq))? {
            require(self.nonces.insert(nonce), "its statement was used before").map_err(|error| error.at(seq))?;
        }
        self.cases.apply(&stored, statement.as_ref()).map_err(|why| Error::record(seq, why.to_string()))?;
        self.tree.push(hash)?;
        if let Some(key) = self.key.filter(|_| self.demands.checkpoints.iter().any(|known| known.head.size == seq + 1))
        {
            self.passed.push((self.head()?, key));
        }
        self.verification.count(&record.body);
        visit(Checked {
            stored: &stored,
            content: &entry.content,
            statement: statement.as_ref(),
            roster: &self.roster,
        });
        self.last = (hash, entry.signature);
        Ok(())
    }

    /// `read` is how pushing the entries ended.
    pub fn finish(mut self, read: Result<(), Error>) -> Result<Verification, Error> {
        if let Err(error) = read {
            self.check_each()?;
            return Err(error);
        }
        require(self.key.is_some(), "it holds no records")?;
        self.vouch()?;
        self.verification.head = self.head()?;
        for checkpoint in self.demands.checkpoints_for(self.verification.log) {
            let size = checkpoint.head.size;
            let passed = self.passed.iter().find(|(head, _)| head.size == size).map(|(head, key)| (head.root, *key));
            checkpoint.check(self.verification.log, self.tree.size, || passed.ok_or(Error::NoRecord(size)))?;
            self.verification.anchored = self.verification.anchored.max(size);
        }
        Ok(self.verification)
    }

    fn head(&self) -> Result<Head, Error> {
        Ok(Head { size: self.tree.size, root: self.tree.root(0..self.tree.size)? })
    }

    fn vouch(&mut self) -> Result<(), Error> {
        if let Some(Err(error)) = self.unvouched.last().map(|last| self.check(last)) {
            self.check_each()?;
            return Err(error);
        }
        self.unvouched.clear();
        Ok(())
    }

    /// A changed record shows only at the next one, or at the next signature that is checked. This finds it.
    fn check_each(&self) -> Result<(), Error> {
        self.unvouched.iter().try_for_each(|record| self.check(record))
    }

    fn check(&self, (seq, hash, signature): &(u64, Digest, Bytes)) -> Result<(), Error> {
        self.key.map_or(Ok(()), |key| key.check_record(self.verification.log, *seq, *hash, signature))
    }
}
