//! A question put to a person. A request's id is the hash of its record, so naming it binds all that it shows.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Digest;
use crate::assessment::{Level, Reason};
use crate::effect::Part;
use crate::event::Agent;
use crate::hunk::Hunk;
use crate::sealed::Sealed;

/// Where something happened, and through whom.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Origin {
    /// Absent where no agent is known to have had a hand in it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<Agent>,
    pub worktree: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// The roles in force, sorted. A grant holds for exactly these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub roles: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Request {
    pub origin: Origin,
    pub topic: Topic,
    pub level: Level,
    pub shown: Sealed<Shown>,
    /// The hunks to decide on. Empty for a command.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<FileChange>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    /// An edit tool's call, approved hunk by hunk.
    Edit,
    /// Any other call, approved whole.
    Command,
    /// The host's own permission prompt, relayed.
    Prompt,
    /// A change that no grant covered and that was put back. Keeping it applies it.
    Breach,
    /// A change that nothing attributes and that is still in place.
    Unattributed,
    /// Hunks of commits that exist already. Approving them satisfies an audit, and grants nothing.
    Vouch,
}

impl Topic {
    /// Whether the change has happened, so that the answer is keep or restore, not approve or deny.
    pub fn is_change(self) -> bool {
        matches!(self, Self::Breach | Self::Unattributed)
    }
}

/// What a person is told about a call, beside its hunks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Shown {
    /// The consequence, in plain words.
    pub headline: String,
    pub tool: String,
    /// The command's exact text; for another tool, its arguments. Empty for an edit.
    pub command: String,
    pub cwd: String,
    /// The agent's own words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    pub parts: Vec<Part>,
    pub reasons: Vec<Reason>,
    /// `command` is an edit tool's input for a secret file, so all of its values are masked.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub holds_secret_file: bool,
    /// Absent in a request of the first release, and in one about a change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub form: Option<Form>,
    /// When vouching: for each of the request's files, the commit that made its hunks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub commits: Vec<String>,
}

/// The kind of a call, as far as judging it again needs that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    Shell,
    Mcp,
    /// A confined program's try at something that it may not do.
    Attempt,
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FileChange {
    /// Absolute, with symlinks resolved.
    pub path: String,
    /// In file order. A hunk's id is its digest here.
    pub hunks: Vec<Sealed<Hunk>>,
    /// For a file in a repository that git does not ignore and that is no secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub git: Option<GitFacts>,
}

/// What `audit` follows from the log into a repository's history.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct GitFacts {
    /// The id of the root commit that `HEAD`'s first parents lead to. Empty before the first commit.
    pub repository: String,
    /// From the top of the worktree.
    pub path: String,
    /// Blob ids. Absent where there is no file.
    pub before: Option<String>,
    pub after: Option<String>,
}

/// A request ends without a signed decision.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Close {
    pub request: Digest,
    #[serde(flatten)]
    pub why: Closing,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "why", rename_all = "snake_case")]
pub enum Closing {
    /// Denied from a paired device, which needs no signature to say no.
    Dismissed { device: String, note: Option<String> },
    /// Its file has moved on, so its hunks no longer fit.
    Stale,
    /// There is nothing left to decide, as when the host's own prompt has taken over.
    Withdrawn,
}
