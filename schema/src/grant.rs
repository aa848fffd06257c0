//! Leave to do what was approved, once. A grant's id is the hash of its record, which the daemon signs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::sealed::Sealed;
use crate::{Digest, Time};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Grant {
    pub request: Digest,
    /// The sequence number of the decision record, which holds the approver's proof.
    pub decision: u64,
    pub worktree: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub roles: Vec<String>,
    /// Empty for a command grant, which binds what its request showed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hunks: Vec<Digest>,
    pub until: Time,
}

/// Some hunks of an edit grant, or the whole of a command grant.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Share {
    pub grant: Digest,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hunks: Vec<Digest>,
}

/// Hunks of one file set aside for a call, until their bytes appear or its window closes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Reservation {
    pub share: Share,
    pub session: String,
    pub call: Sealed<ReservedCall>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ReservedCall {
    pub key: String,
    pub path: String,
    /// The SHA-256 of the file when the call was allowed. Absent if there was none.
    pub before: Option<Digest>,
}
