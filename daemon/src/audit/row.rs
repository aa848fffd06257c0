//! What an audit says of one hunk.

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
        Self {
            status: Status::Unaccounted,
            signed: false,
            approval: None,
            log: None,
            record: None,
            time: None,
            note,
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
