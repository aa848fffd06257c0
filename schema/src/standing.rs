//! Decisions that outlast one request.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::assessment::Ground;
use crate::confinement::Attempt;
use crate::effect::PushKind;
use crate::{Digest, Time};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "rule", rename_all = "snake_case")]
pub enum Standing {
    /// Parts that match `pattern`, as a command rule's does, pass when they run in this worktree.
    Allow {
        worktree: String,
        pattern: String,
    },
    /// Made from a card. For agents in this worktree, parts that match `pattern` pass within what the card showed.
    AllowAgain {
        worktree: String,
        pattern: String,
        within: Bounds,
    },
    /// Parts that match `pattern` ask in this worktree.
    Ask {
        worktree: String,
        pattern: String,
    },
    /// This external folder counts as workspace for one agent session. A sensitive folder never does.
    Folder {
        session: String,
        path: String,
    },
    /// One agent session's high calls pass until then. Protected paths and critical calls are not covered.
    Elevate {
        session: String,
        until: Time,
    },
    Path(Allowance),
    /// In this worktree's confined calls, this program may do this with the path and all that is below it.
    Reach {
        worktree: String,
        attempt: Attempt,
    },
    /// The approval of `request` runs its command unconfined, once, in place of allowing what it asked for.
    Unconfined {
        worktree: String,
        request: Digest,
        /// Of its text, so that no other command need ask the daemon.
        command: Digest,
        until: Time,
    },
}

/// Some files may be read, or changed, without a question until then. The guard's own files never may.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Allowance {
    pub worktree: String,
    /// Absent if it is for every agent in the worktree.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// A file or a folder: absolute, with symlinks resolved, and never read as a pattern.
    pub path: String,
    /// Narrows the folder to the files that match this path pattern, which starts there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub glob: Option<String>,
    pub access: Access,
    pub until: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    Read,
    Write,
}

impl Access {
    pub fn verb(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "edit",
        }
    }
}

impl Allowance {
    /// Its files as a person would write them: from the top of the worktree, if they lie there.
    pub fn pattern(&self) -> String {
        let whole = self.glob.as_ref().map_or_else(|| self.path.clone(), |glob| format!("{}/{glob}", self.path));
        let inside = whole.strip_prefix(&self.worktree).and_then(|rest| rest.strip_prefix('/'));
        inside.unwrap_or(&whole).to_owned()
    }
}

/// What a part must have in common with the one that a person saw.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Bounds {
    /// It asks on no other grounds.
    pub grounds: BTreeSet<Ground>,
    /// It pushes in no other ways.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub push_kinds: BTreeSet<PushKind>,
    /// The digest of its folder, environment and input. Absent for an MCP tool that may have any arguments.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setting: Option<Digest>,
    /// The digest of its effects. Absent where the pattern leaves the arguments open.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effects: Option<Digest>,
}

/// Whose calls a standing decision bears on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope<'a> {
    Worktree(&'a str),
    Session(&'a str),
}

impl Standing {
    pub fn is_live(&self, now: Time) -> bool {
        !matches!(self, Self::Elevate { until, .. } | Self::Unconfined { until, .. } | Self::Path(Allowance { until, .. }) if *until <= now)
    }

    /// Whether it lets through anything that would ask without it.
    pub fn loosens(&self) -> bool {
        !matches!(self, Self::Ask { .. })
    }

    pub fn scope(&self) -> Scope<'_> {
        match self {
            Self::Allow { worktree, .. } | Self::AllowAgain { worktree, .. } | Self::Ask { worktree, .. } => {
                Scope::Worktree(worktree)
            }
            Self::Reach { worktree, .. } | Self::Unconfined { worktree, .. } => Scope::Worktree(worktree),
            Self::Folder { session, .. } | Self::Elevate { session, .. } => Scope::Session(session),
            Self::Path(Allowance { session: Some(session), .. }) => Scope::Session(session),
            Self::Path(Allowance { worktree, .. }) => Scope::Worktree(worktree),
        }
    }
}
