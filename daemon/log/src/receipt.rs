//! Some records with the proof that a log holds them, which can be checked without the rest of it.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;

use approvald_schema::Digest;
use approvald_schema::record::Body;
use approvald_schema::sealed::Content;
use serde::{Deserialize, Serialize};

use crate::error::require;
use crate::key::Public;
use crate::{Checked, Checkpoint, Demands, Entry, Error, Reader, Roster, Stored, Verification, tree};

const VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Receipt {
    approvald_receipt: u32,
    checkpoint: String,
    records: Vec<Included>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Included {
    entry: Entry,
    proof: Vec<Digest>,
}

impl Receipt {
    /// For the records `seqs`, with those that name the daemon's keys and the approvers. Content goes in if `share`
    /// says so.
    pub fn new(
        log: &Reader,
        keys: &Path,
        seqs: &BTreeSet<u64>,
        share: impl Fn(&Content) -> bool,
    ) -> Result<Self, Error> {
        let checkpoint = log.checkpoint(keys)?;
        let size = checkpoint.head.size;
        let mut seqs = seqs.clone();
        seqs.extend(log.credentials()?.into_iter().filter(|seq| *seq < size));
        let include = |seq| {
            let mut entry = log.entry(seq)?;
            entry.content.retain(&share);
            Ok(Included { entry, proof: log.prove(seq, size)? })
        };
        let records = seqs.into_iter().map(include).collect::<Result<_, Error>>()?;
        let receipt = Self { approvald_receipt: VERSION, checkpoint: checkpoint.to_string(), records };
        receipt.verify(&Demands::default(), |_| {}).map(|_| receipt)
    }

    pub(crate) fn read(input: impl Read) -> Result<Self, Error> {
        let malformed = |error| Error::rejected(format!("the receipt is malformed ({error})"));
        let value: serde_json::Value = serde_json::from_reader(input).map_err(malformed)?;
        match value["approvald_receipt"].as_u64() {
            Some(version) if version > VERSION.into() => Err(Error::Newer(format!("the receipt has format {version}"))),
            _ => serde_json::from_value(value).map_err(malformed),
        }
    }

    /// A receipt has no proof that its tree extends another, so a demanded checkpoint must be of its own tree.
    pub(crate) fn verify(&self, demands: &Demands, mut visit: impl FnMut(Checked<'_>)) -> Result<Verification, Error> {
        require(self.approvald_receipt == VERSION, "the receipt has no known format")?;
        let checkpoint = Checkpoint::parse(&self.checkpoint)?;
        let (log, head) = (checkpoint.log, checkpoint.head);
        let (mut verification, mut roster, mut key, mut next) =
            (Verification::new(log, head), Roster::default(), None, 0);
        for Included { entry, proof } in &self.records {
            let (seq, hash) = (entry.seq, Digest::of(&entry.record));
            if seq < next || !tree::includes(head, seq, hash, proof) {
                return Err(Error::record(seq, "is not proved to be in the receipt's checkpoint"));
            }
            next = seq + 1;
            let stored = Stored::parse(seq, &entry.record);
            let signer = match (key, &stored) {
                (Some(key), _) => key,
                (None, Ok(Stored { record, .. }))
                    if hash == log
                        && let Body::Start { key, .. } = &record.body =>
                {
                    Public::parse(key)?
                }
                (None, _) => return Err(Error::rejected("the receipt does not begin with its log's first record")),
            };
            signer.check_record(log, seq, hash, &entry.signature)?;
            let stored = stored?;
            let body = &stored.record.body;
            key = Some(if let Body::Rotate { key } = body { Public::parse(key)? } else { signer });
            entry.check_content(body)?;
            let statement = roster.apply(body).map_err(|error| error.at(seq))?;
            if statement.as_ref().is_some_and(|statement| statement.log != log || statement.size > seq) {
                return Err(Error::record(seq, "holds a statement that was signed for another log"));
            }
            crate::team::check_place(&stored.record, log).map_err(|error| error.at(seq))?;
            verification.count(body);
            visit(Checked { stored: &stored, content: &entry.content, statement: statement.as_ref(), roster: &roster });
        }
        let key = key.ok_or_else(|| Error::rejected("the receipt holds no records"))?;
        checkpoint.check_signature(&key)?;
        for anchor in demands.checkpoints_for(log) {
            if anchor.head.size != head.size {
                return Err(Error::OtherSize { receipt: head.size, checkpoint: anchor.head.size });
            }
            anchor.check(log, head.size, || Ok((head.root, key)))?;
            verification.anchored = head.size;
        }
        Ok(verification)
    }
}
