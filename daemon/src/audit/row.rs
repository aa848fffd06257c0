//! What an audit says of one hunk.

use std::sync::Arc;

use approvald_log::cases::Ballot;
use approvald_log::team::Enrolment;
use approvald_schema::approver::Proof;
use approvald_schema::hunk::{Change, FileData, find_once};
use approvald_schema::{Digest, Time};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// A trusted approver said yes to this hunk.
    Approved,
    /// A trusted approver said yes to a command, and the daemon says that the command made this hunk.
    Command,
    /// The daemon says that a role or a standing decision permitted it.
    Permitted,
    /// The daemon says that it changed with no agent call seen.
    Adopted,
    Unaccounted,
}

/// How a change is accounted for.
#[derive(Clone, Debug, Serialize)]
pub struct Account {
    pub status: Status,
    /// An approver's own key signed for exactly this, and it can count only once. A strict audit passes nothing else.
    pub signed: bool,
    pub approval: Option<Approval>,
    pub log: Option<Digest>,
    /// The number of the request or change in that log.
    pub record: Option<u64>,
    /// Of the decision, or else of the change.
    pub time: Option<Time>,
    pub note: Option<String>,
    /// It was permitted and signed for later, so the approval names a change record and not a request.
    pub afterwards: bool,
    #[serde(skip)]
    pub votes: Option<Arc<Votes>>,
    /// The trusted key that the approver's enrolment leads back to.
    #[serde(skip)]
    pub trusted_through: Option<Digest>,
}

/// The yeses of a team's people to one request.
#[derive(Debug)]
pub struct Votes {
    pub machine: Enrolment,
    /// The digest of the version that they were signed under.
    pub roster: Digest,
    /// The latest that any signer, or the machine, gives.
    pub time: Time,
    pub ballots: Vec<Ballot>,
}

impl Votes {
    /// Those for the hunk, or for a command as a whole.
    pub fn for_hunk(&self, hunk: &Digest) -> impl Iterator<Item = &Ballot> {
        self.ballots
            .iter()
            .filter(move |ballot| ballot.accepted().is_some_and(|hunks| hunks.is_empty() || hunks.contains(hunk)))
    }
}

/// One of a team's people who signed for a hunk.
#[derive(Clone, Debug, Serialize)]
pub struct Signer {
    pub person: String,
    pub key: Digest,
    pub proof: &'static str,
}

impl Signer {
    pub fn of(Ballot { person, signature, .. }: &Ballot) -> Self {
        Self { person: person.clone(), key: signature.signed.approver, proof: proof_name(&signature.signed.proof) }
    }
}

pub fn proof_name(proof: &Proof) -> &'static str {
    match proof {
        Proof::Ssh { .. } => "ssh",
        Proof::Passkey { .. } => "passkey",
        Proof::Telegram { .. } => "telegram",
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Approval {
    pub approver: String,
    pub approver_id: Digest,
    /// `ssh`, `passkey` or `telegram`.
    pub proof: &'static str,
    pub request: Digest,
}

impl Account {
    pub fn unaccounted(note: Option<String>) -> Self {
        let (approval, log, record, time, votes, trusted_through) = Default::default();
        Self {
            status: Status::Unaccounted,
            signed: false,
            approval,
            log,
            record,
            time,
            note,
            votes,
            trusted_through,
            afterwards: false,
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Row {
    pub commit: String,
    pub subject: String,
    pub path: String,
    /// In the commit's version of the file, as far as it can be told.
    pub line: Option<usize>,
    /// The id of the logged hunk.
    pub hunk: Option<Digest>,
    #[serde(flatten)]
    pub account: Account,
    /// For a hunk that a team voted on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub signers: Vec<Signer>,
    /// Absent if its content was withheld.
    #[serde(skip)]
    pub change: Option<Change>,
    /// The ids of the file's blobs before and after. The first is absent if logged hunks lead away from it.
    #[serde(skip)]
    pub blobs: (Option<String>, Option<String>),
}

/// Where a hunk's added lines are in the file that holds them.
pub fn line_in(file: Option<&FileData>, change: &Change) -> Option<usize> {
    let Change::Lines(lines) = change else { return None };
    let file = &file?.bytes;
    let find =
        |before: &[u8], after: &[u8]| Some(find_once(file, &[before, &lines.added, after].concat())? + before.len());
    let offset = find(&lines.before, &lines.after).or_else(|| find(b"", b""));
    Some(offset.map_or(lines.line, |offset| memchr::memchr_iter(b'\n', &file[..offset]).count() + 1))
}
