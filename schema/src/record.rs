//! What the log holds. `docs/log-format.md` specifies it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::approver::Approver;
use crate::assessment::{Level, Verdict};
use crate::confinement::Confinement;
use crate::grant::{Grant, Reservation, Share};
use crate::progress::Progress;
use crate::request::{Close, FileChange, Origin, Request, Shown};
use crate::sealed::Sealed;
use crate::statement::Signed;
use crate::team::{Quorum, Signature, SignedVersion, Vote};
use crate::{Bytes, Digest, Time};

/// The name under which the first release exported it.
#[doc(hidden)]
pub use self::Accounting as Outcome;

pub const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Record {
    pub v: u32,
    /// From 0.
    pub seq: u64,
    pub time: Time,
    /// The SHA-256 of the record before. All zeros in the first.
    pub prev: Digest,
    /// The signature of the record before, so that the chain covers signatures too. Empty in the first.
    pub prev_signature: Bytes,
    #[serde(flatten)]
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", content = "body", rename_all = "snake_case")]
pub enum Body {
    /// The first record, whose hash is the log's id. `key` is the daemon's Ed25519 public key.
    Start {
        key: Bytes,
        /// Why an earlier log on this machine was set aside, if one was.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        recovery: Option<String>,
    },
    /// Signed by the old key. The records after it are signed by this one.
    Rotate {
        key: Bytes,
    },
    /// The one enrolment that needs no signature.
    FirstApprover(Approver),
    Request(Request),
    Decision(Signed),
    Close(Close),
    Progress(Progress),
    Grant(Grant),
    Reserve(Reservation),
    Release(Share),
    Spend(Share),
    /// A call that policy refused, or that observe mode let through in place of this verdict.
    Judgement(Judgement),
    Change(Change),
    /// Calls may have run in this time without the tree being checked.
    Unwatched {
        worktree: Option<String>,
        from: Time,
        to: Time,
        cause: String,
    },
    /// A policy file's content, when first seen. Absent if the file has gone.
    Policy {
        path: String,
        content: Option<Sealed<String>>,
        status: PolicyStatus,
    },
    /// Stops one agent session, or all of them, until a signed thaw.
    Freeze {
        session: Option<String>,
    },
    /// This many routine calls passed since the last such record.
    Passes {
        count: u64,
    },
    /// How far a shell call was confined. It holds for the agent session's later calls too, until the next such record.
    Confinement {
        origin: Origin,
        level: Confinement,
    },
    /// The content of settled records older than this was erased.
    Erase {
        before: Time,
    },
    /// The next version of a team's roster.
    TeamVersion(SignedVersion),
    /// A person signs for this machine, which is in their team from here on.
    TeamJoin(Signature),
    Quorum(Quorum),
    Vote(Vote),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Judgement {
    pub origin: Origin,
    pub verdict: Verdict,
    pub level: Level,
    /// The call ran all the same.
    pub observed: bool,
    pub shown: Sealed<Shown>,
}

/// Guarded files changed, with their real hunks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    pub origin: Origin,
    pub outcome: Accounting,
    pub files: Vec<FileChange>,
    /// The grants behind a granted change; the request that a kept or restored one answers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub under: Vec<Digest>,
    /// The role or standing decision that permitted it, or why the check failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Outcome")]
pub enum Accounting {
    Granted,
    Permitted,
    /// With no agent call seen.
    Adopted,
    /// By git, to content that is already accounted for.
    Git,
    Breach,
    Unattributed,
    /// Applied by approvald after a person chose to keep it.
    Kept,
    /// Put back by approvald.
    Restored,
    /// The check failed, so nothing is known.
    Unchecked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PolicyStatus {
    /// In force as written.
    Applied,
    /// In force where it tightens. The rest waits for an approver's trust.
    Untrusted,
    /// Not read, and the last good policy stays in force.
    Broken,
    Deleted,
}
