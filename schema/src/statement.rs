//! What an approver signs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::approver::{Approver, Proof};
use crate::sealed::Sealed;
use crate::standing::Standing;
use crate::{Digest, Time};

pub const VERSION: u32 = 1;

/// Signed as the exact bytes of its JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Statement {
    /// The format's version.
    pub approvald_statement: u32,
    pub log: Digest,
    /// The number of records, and their Merkle root, that the approver saw and so countersigns.
    pub size: u64,
    pub root: Digest,
    pub nonce: Digest,
    pub decisions: Vec<Decision>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "decision", rename_all = "snake_case")]
pub enum Decision {
    /// `hunks` are the approved ones, and the others are denied. A command has none.
    Approve {
        request: Digest,
        hunks: Vec<Digest>,
        until: Time,
    },
    /// `parts` are the indexes of the rejected parts of a chain, if the person singled any out.
    Deny {
        request: Digest,
        note: Option<String>,
        parts: Vec<usize>,
    },
    /// These hunks of a change that has happened are wanted, and its others are not.
    Keep {
        request: Digest,
        hunks: Vec<Digest>,
    },
    Restore {
        request: Digest,
        note: Option<String>,
    },
    Enrol {
        approver: Approver,
    },
    /// Opens pairing, once and until then, to whoever holds the token with this digest. It enrols nobody.
    Invite {
        token: Digest,
        until: Time,
    },
    /// Ends the approver, grant or standing decision with this id.
    Revoke {
        id: Digest,
    },
    /// The policy file at `path` may loosen the policy while it has the content that a policy record sealed.
    Trust {
        path: String,
        content: Sealed<String>,
    },
    /// Lifts one agent session's freeze, or every freeze.
    Thaw {
        session: Option<String>,
    },
    /// `id` is random.
    Standing {
        id: Digest,
        standing: Standing,
    },
    /// Puts saved work back, if what that would write is still what `plan` stands for.
    PutBack {
        lost: Lost,
        plan: Digest,
    },
    /// Signs for changes that were made without a question. Each is the hash of a change record.
    Endorse {
        changes: Vec<Digest>,
    },
}

/// Some of the saved work.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Lost {
    /// All that the agent session destroyed since then.
    Session {
        session: String,
        since: Time,
    },
    Entry {
        entry: Digest,
    },
}

impl Decision {
    /// The request that it settles.
    pub fn request(&self) -> Option<Digest> {
        match self {
            Self::Approve { request, .. }
            | Self::Deny { request, .. }
            | Self::Keep { request, .. }
            | Self::Restore { request, .. } => Some(*request),
            _ => None,
        }
    }
}

/// A statement's exact text, with the proof that `approver` made it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Signed {
    pub statement: String,
    pub approver: Digest,
    pub proof: Proof,
}
