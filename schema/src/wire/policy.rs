//! Queries about policy.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Digest;
use crate::record::PolicyStatus;
use crate::sealed::Sealed;
use crate::standing::Standing;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PolicyQuery {
    /// A list of [`PolicyFile`], read afresh: the user's, then that of the worktree with this top.
    Files { worktree: Option<PathBuf> },
    /// A list of [`LiveStanding`].
    Standing,
    /// A list of the frozen agent sessions, in which null stands for every agent.
    Frozen,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PolicyFile {
    pub path: String,
    pub status: PolicyStatus,
    /// What a trust decision names.
    pub content: Option<Sealed<String>>,
    /// The last content that was in force as written.
    pub applied: Option<Sealed<String>>,
    /// What trusting the file would loosen.
    pub waiting: Vec<String>,
    /// What is amiss, with the next step.
    pub problem: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LiveStanding {
    pub id: Digest,
    #[serde(flatten)]
    pub standing: Standing,
}
