//! What machines and the hub send each other, as JSON below `/v1/teams/ID/`. `docs/hub.md` lists the routes.

use std::collections::BTreeSet;
use std::time::Duration;

use approvald_log::Entry;
use approvald_schema::team::{Signature, SignedVersion};
use approvald_schema::wire::{Applicant, Decided, Delivery};
use approvald_schema::{Digest, Time};
use serde::{Deserialize, Serialize};

use crate::card::Tally;

/// The longest that the hub keeps a poll waiting. Proxies commonly give up after 30 or 60 seconds.
pub const LONG_POLL: Duration = Duration::from_secs(25);

/// The most that an upload may hold. Any other body may hold [`MAX_BODY`].
pub const MAX_UPLOAD: usize = 16 << 20;
pub const MAX_BODY: usize = 1 << 20;

/// The next part of a machine's log, and its news.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Upload {
    /// How many records the machine takes the hub to hold. If that is wrong, nothing is stored.
    pub from: u64,
    /// How many it has itself.
    pub size: u64,
    pub entries: Vec<Entry>,
    /// Of all `size` records, once the entries reach that far.
    pub checkpoint: Option<String>,
    pub reports: Vec<Report>,
    pub results: Vec<VoteResult>,
    /// Asks for [`Uploaded::unfinished`].
    pub resumes: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Uploaded {
    pub stored: bool,
    /// How many records the hub holds.
    pub size: u64,
    /// The requests of which it expects to hear more.
    pub unfinished: Vec<Digest>,
}

/// Where a request stands, on its machine's word. It is only ever shown.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub id: Digest,
    /// The numbers of its record, and of its last `quorum` record.
    pub seq: u64,
    pub quorum_seq: u64,
    pub delivery: Delivery,
    pub worktree: String,
    /// The agent sessions that made the call.
    pub sessions: Vec<String>,
    pub tally: Tally,
    /// Those whose yes counts. They and the machine's owner may say no.
    pub counts: BTreeSet<String>,
    /// What became of it, as the inbox shows that. Absent while it is open.
    pub receipt: Option<serde_json::Value>,
    /// Nothing more will come of it.
    pub finished: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct VoteResult {
    /// The digest of its statement.
    pub vote: Digest,
    /// Or why it was not taken in.
    pub result: Result<Decided, String>,
}

/// What waits for a machine.
#[derive(Debug, Serialize, Deserialize)]
pub struct Mail {
    /// The number of the hub's latest version, and those after the machine's own.
    pub roster: u64,
    pub versions: Vec<SignedVersion>,
    /// Each comes again until its result has been uploaded.
    pub votes: Vec<Signature>,
    /// How many of the machine's records the hub holds.
    pub size: u64,
}

/// The open requests, oldest first.
#[derive(Debug, Serialize, Deserialize)]
pub struct Listing {
    /// Another whenever the list is.
    pub version: u64,
    pub requests: Vec<Listed>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Listed {
    /// Its place among all of the hub's requests.
    pub number: u64,
    pub log: Digest,
    pub machine: String,
    pub owner: String,
    /// With the yeses that the machine has yet to collect.
    pub report: Report,
}

impl Listed {
    pub fn is_answerable_by(&self, person: &str) -> bool {
        self.owner == person || self.report.counts.contains(person)
    }

    /// Why its machine would not take this person's answer, as far as the hub can tell.
    pub fn objection(&self, person: &str, is_yes: bool) -> Option<String> {
        let (id, needed) = (self.report.id.short(), &self.report.tally.needed);
        if self.report.receipt.is_some() {
            Some(self.not_open())
        } else if !self.is_answerable_by(person) {
            Some(format!("request {id} is not for {person} to answer: it needs {needed}"))
        } else if is_yes && !self.report.counts.contains(person) {
            Some(format!("{person} owns the machine, so their yes does not count for request {id}: it needs {needed}"))
        } else {
            None
        }
    }

    /// For whoever tries to answer it once it is settled.
    pub fn not_open(&self) -> String {
        let said = |field| self.report.receipt.as_ref().and_then(|receipt| receipt[field].as_str()).unwrap_or_default();
        format!("request {} is no longer open. {}. {}", self.report.id.short(), said("verdict"), said("progress"))
    }
}

/// All that it takes to show a request, and to check what is shown.
#[derive(Debug, Serialize, Deserialize)]
pub struct Dossier {
    pub listed: Listed,
    pub request: Entry,
    pub quorum: Entry,
    pub enrolment: Signature,
}

/// The hub has stored a vote.
#[derive(Debug, Serialize, Deserialize)]
pub struct Posted {
    /// Absent if the machine has not collected it yet.
    pub result: Option<Result<Decided, String>>,
}

impl Posted {
    pub fn decided(self, machine: &str) -> anyhow::Result<Decided> {
        let text = format!("The hub holds your answer, and {machine} has not collected it yet. It counts once it has.");
        self.result.unwrap_or(Ok(Decided { text, failed: false })).map_err(anyhow::Error::msg)
    }
}

/// The hub has stored a version's signatures.
#[derive(Debug, Serialize, Deserialize)]
pub struct Published {
    /// How many more admins must sign before it is in force.
    pub lacking: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Machine {
    pub log: Digest,
    pub name: String,
    pub owner: String,
    /// The id of the token that it joined with.
    pub token: Option<Digest>,
    pub status: MachineStatus,
    pub seen: Time,
    pub records: u64,
    /// The repositories that its log names.
    pub repositories: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MachineStatus {
    Joined,
    Left,
    Removed,
}

/// A machine's last checkpoint, with the hub's cosignature.
#[derive(Debug, Serialize, Deserialize)]
pub struct Witnessed {
    pub checkpoint: String,
    /// The hub's verifier key.
    pub witness: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Passkey {
    pub id: Digest,
    pub name: String,
    pub person: String,
}

/// Opens the pairing of a browser with the hub's inbox.
#[derive(Debug, Serialize, Deserialize)]
pub struct Invitation {
    pub invite: Digest,
    pub until: Time,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Pairing {
    /// Where browsers reach the hub.
    pub origin: String,
    pub applicant: Option<Applicant>,
}
