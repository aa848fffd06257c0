//! What becomes of a request besides its answer. The log's other records cannot show these steps.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Digest;
use crate::event::Agent;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Progress {
    pub request: Digest,
    #[serde(flatten)]
    pub step: Step,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "step", rename_all = "snake_case")]
pub enum Step {
    /// Another agent session made the same call.
    Joined {
        agent: Agent,
    },
    /// An approved change took over the rest of this hunk's context, so only these many lines still place it.
    Narrowed {
        hunk: Digest,
        before: usize,
        after: usize,
    },
    /// It closed as stale, and this request asks the same about the present state.
    Superseded {
        by: Digest,
    },
    /// It was withdrawn because the call now passes without an answer.
    Covered,
    /// Its hunks are what a confined call wrote to private copies. No call will make them, so approving writes them.
    Diverted,
    /// When it was answered, every agent that had asked was gone.
    AgentGone,
    Written(Written),
    /// The answer could not be carried out. A request about a change is open again.
    Failed {
        why: String,
    },
    /// This agent session has heard how it ended.
    Told {
        session: String,
    },
}

/// What approvald wrote to carry out an answer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Written {
    /// Absolute.
    pub paths: Vec<String>,
    /// The saved work that holds what was replaced.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub saved: Option<Digest>,
    /// Git's index or a commit may hold what was rejected.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub still_in_git: bool,
}
