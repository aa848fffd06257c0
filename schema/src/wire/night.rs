//! Queries about the hours in which nobody answers.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::event::Agent;
use crate::{Digest, Time};

/// Each variant names what its answer holds.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum NightQuery {
    /// Nothing. Gated calls park at once until then, or until [`Self::Back`].
    Away { until: Option<Time> },
    /// Nothing.
    Back,
    /// A [`Summary`].
    Summary { since: Time },
}

/// The person has said that they will not answer for a while.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Away {
    pub since: Time,
    pub until: Option<Time>,
}

/// The texts are masked and escaped, except an agent's own fields.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Summary {
    pub since: Time,
    /// The most recently active first.
    pub stories: Vec<Story>,
}

/// What one agent session did, with its subagents.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Story {
    /// Absent for what happened in a worktree with no agent known.
    pub agent: Option<Agent>,
    /// The host's name, for showing.
    pub host: Option<String>,
    pub worktree: String,
    pub live: bool,
    pub last_seen: Time,
    /// The shell command that takes the session up again, if it has exited.
    pub resume: Option<String>,
    pub routine: Routine,
    /// Oldest first. A request that still waits is here however old it is.
    pub happenings: Vec<Happening>,
    /// How many earlier happenings were left out, to keep the story short.
    pub omitted: usize,
}

/// The calls that passed without a question. The log has only their total.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Routine {
    pub commands: u64,
    pub edits: u64,
    pub others: u64,
    /// With how often each ran, the most frequent first.
    pub programs: Vec<(String, u64)>,
    /// Those that an editing tool was let through to.
    pub files: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Happening {
    pub time: Time,
    pub kind: HappeningKind,
    /// The command, or the files.
    pub what: String,
    /// Why, or what came of it.
    pub how: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<Digest>,
    /// Its number in the log.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub record: Option<u64>,
    /// The entry of saved work.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub saved: Option<Digest>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum HappeningKind {
    /// A request is open.
    Waits,
    /// A gated call was let through.
    Ran,
    /// A person said yes, and no call has run under that.
    Approved,
    /// A person said no.
    Denied,
    /// The policy said no.
    Refused,
    /// Guarded files changed, or could not be checked.
    Changed,
    Saved,
    /// A request ended with no answer, or its answer could not be carried out.
    Closed,
}
