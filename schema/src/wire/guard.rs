//! Queries about the tree guard.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Digest;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum GuardQuery {
    /// The run's number. The caller and all that it starts are under `role` until [`Self::EndRun`], or until it exits.
    StartRun { role: String, cwd: PathBuf, command: String, report_only: bool },
    /// [`RunReport`]. Only the process that started a run can end it.
    EndRun { run: u64 },
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RunReport {
    pub worktree: String,
    /// In the order of their paths.
    pub touched: Vec<Touched>,
    /// Why the list may be incomplete.
    pub unchecked: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Touched {
    /// From the top of the worktree, or absolute outside it.
    pub path: String,
    pub change: Touch,
    pub outcome: Fate,
    /// Why it could not be put back, or what remains to be done.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// The request in which a person can keep it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<Digest>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Touch {
    Created,
    Modified,
    Deleted,
}

/// What became of a change, from the least grave to the gravest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Permitted,
    /// By git, to content that is already accounted for.
    Git,
    Granted,
    /// Outside the role, and left in place.
    Reported,
    /// Outside the role. The command was confined, so it changed only a private copy.
    Diverted,
    Restored,
    /// Outside the role, and it could not be put back.
    NotRestored,
}
