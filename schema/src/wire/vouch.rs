//! Putting the hunks of existing commits to a person.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::hunk::Change;
use crate::request::GitFacts;

/// The daemon need not believe it: the person sees the hunks, and an audit holds those against the commits.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Vouching {
    /// The top of the worktree, with symlinks resolved.
    pub worktree: String,
    /// Parents first.
    pub files: Vec<CommittedFile>,
}

/// What one commit did to one file.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CommittedFile {
    pub commit: String,
    pub subject: String,
    pub git: GitFacts,
    pub changes: Vec<Change>,
}
