//! Decisions that outlast one request.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Time;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "rule", rename_all = "snake_case")]
pub enum Standing {
    /// Parts that match `pattern`, as a command rule's does, pass in this worktree.
    Allow { worktree: String, pattern: String },
    /// Parts that match `pattern` ask in this worktree.
    Ask { worktree: String, pattern: String },
    /// This external folder counts as workspace for one agent session. A sensitive folder never does.
    Folder { session: String, path: String },
    /// One agent session's high calls pass until then. Protected paths and critical calls are not covered.
    Elevate { session: String, until: Time },
}

impl Standing {
    pub fn is_live(&self, now: Time) -> bool {
        !matches!(self, Self::Elevate { until, .. } if *until <= now)
    }
}
