//! Checks a log in one pass, holding only what is still open.

mod chain;
mod pipeline;

use std::io::{BufRead, Read};

use approvald_schema::Digest;
use approvald_schema::approver::{Approver, Proof};
use approvald_schema::record::Body;
use approvald_schema::sealed::Content;
use approvald_schema::statement::Statement;

use self::chain::Chain;
use crate::{Checkpoint, Entry, Error, Head, Reader, Receipt, Roster, Stored};

/// The most that one line of an export, or one receipt, may hold.
const LONGEST: u64 = 256 << 20;

const BOM: &[u8] = "\u{feff}".as_bytes();

/// What a verifier knows from outside the log.
#[derive(Clone, Debug, Default)]
pub struct Demands {
    /// The log must extend each.
    pub checkpoints: Vec<Checkpoint>,
    /// Checkpoints of other logs are passed over, as when several logs are checked against one list.
    pub other_logs: bool,
    /// If there are any, the first approver's id must be among them.
    pub approvers: Vec<Digest>,
}

impl Demands {
    pub(crate) fn checkpoints_for(&self, log: Digest) -> impl Iterator<Item = &Checkpoint> {
        self.checkpoints.iter().filter(move |checkpoint| !self.other_logs || checkpoint.log == log)
    }
}

/// A sound log, or a sound receipt.
#[must_use]
#[derive(Clone, Debug)]
pub struct Verification {
    pub log: Digest,
    pub head: Head,
    /// How many records were checked: all, except in a receipt.
    pub checked: u64,
    pub decisions: u64,
    /// Decisions that are only the daemon's word for a Telegram tap.
    pub attested: u64,
    /// This many of the first records are in a checkpoint that was demanded.
    pub anchored: u64,
    /// This many of the first records were seen by an approver who then signed.
    pub countersigned: u64,
    pub first_approver: Option<Approver>,
    /// Why an earlier log was set aside for this one.
    pub recovery: Option<String>,
}

/// A record that passed its own checks. It can be relied on only once the whole source has proved sound.
pub struct Checked<'a> {
    pub stored: &'a Stored,
    pub content: &'a [Content],
    /// For a decision.
    pub statement: Option<&'a Statement>,
    /// With this record taken in.
    pub roster: &'a Roster,
}

pub enum Source<'a> {
    Database(&'a Reader),
    Export(Box<dyn BufRead + 'a>),
    Receipt(Receipt),
}

impl<'a> Source<'a> {
    /// Tells an export from a receipt.
    pub fn text(mut input: impl BufRead + 'a) -> Result<Self, Error> {
        let mut start = Vec::new();
        input.by_ref().take(64).read_to_end(&mut start).map_err(Error::Read)?;
        if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0x1f, 0x8b, ..] = start[..] {
            return Err(Error::Read(std::io::Error::other("it is UTF-16 or compressed; give it as plain UTF-8")));
        }
        let start = start.strip_prefix(BOM).unwrap_or(&start).to_vec();
        let is_receipt = String::from_utf8_lossy(&start).contains("\"approvald_receipt\"");
        let input = std::io::Cursor::new(start).chain(input);
        if is_receipt {
            Receipt::read(input.take(LONGEST)).map(Self::Receipt)
        } else {
            Ok(Self::Export(Box::new(input)))
        }
    }

    /// The error names the first bad record.
    pub fn verify(self, demands: &Demands, mut visit: impl FnMut(Checked<'_>)) -> Result<Verification, Error> {
        let mut chain = Chain::new(demands);
        let verification = match self {
            Self::Receipt(receipt) => receipt.verify(demands, visit)?,
            Self::Export(input) => {
                let read = pipeline::run(|feed| read_export(input, feed), |parsed| chain.push(parsed, &mut visit));
                chain.finish(read)?
            }
            Self::Database(reader) => {
                let read =
                    pipeline::run(|feed| reader.scan(0..u64::MAX, feed), |parsed| chain.push(parsed, &mut visit));
                let verification = chain.finish(read)?;
                let indexed = reader.root(verification.head.size)? == verification.head.root;
                crate::error::require(
                    indexed,
                    "the records are sound, but the index of their tree does not match them",
                )?;
                verification
            }
        };
        match &verification.first_approver {
            _ if demands.approvers.is_empty() => Ok(verification),
            Some(first) if demands.approvers.contains(&first.key.id()) => Ok(verification),
            Some(first) => Err(Error::rejected(format!(
                "the log's first approver, {:?}, does not have the key that was given",
                first.name
            ))),
            None => Err(Error::rejected("the log has no approver, so not the one that was given")),
        }
    }
}

fn read_export(mut input: impl BufRead, mut visit: impl FnMut(Entry) -> Result<(), Error>) -> Result<(), Error> {
    let (mut line, mut seq) = (Vec::new(), 0);
    for number in 1_u64.. {
        line.clear();
        match input.by_ref().take(LONGEST).read_until(b'\n', &mut line).map_err(Error::Read)? as u64 {
            0 => break,
            LONGEST => {
                return Err(Error::record(seq, format!("is over the limit of {LONGEST} bytes, on line {number}")));
            }
            _ if line.trim_ascii().is_empty() => continue,
            _ => {}
        }
        let unreadable = |error| {
            Error::record(seq, format!("cannot be read: line {number} is not one entry of an export ({error})"))
        };
        // Each of the parts that were joined may have been saved with a byte-order mark.
        visit(serde_json::from_slice(line.strip_prefix(BOM).unwrap_or(&line)).map_err(unreadable)?)?;
        seq += 1;
    }
    Ok(())
}

impl Verification {
    pub(crate) fn new(log: Digest, head: Head) -> Self {
        Self {
            log,
            head,
            checked: 0,
            decisions: 0,
            attested: 0,
            anchored: 0,
            countersigned: 0,
            first_approver: None,
            recovery: None,
        }
    }

    pub(crate) fn count(&mut self, body: &Body) {
        self.checked += 1;
        match body {
            Body::Start { recovery, .. } => self.recovery.clone_from(recovery),
            Body::FirstApprover(approver) => self.first_approver = Some(approver.clone()),
            Body::Decision(signed) => {
                self.decisions += 1;
                self.attested += u64::from(matches!(signed.proof, Proof::Telegram { .. }));
            }
            Body::Vote(_) => self.decisions += 1,
            _ => {}
        }
    }
}
