//! Queries about the notifiers and the second opinion.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Digest;
use crate::assessment::Level;

/// Each variant names what its answer holds.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum NotifyQuery {
    /// A [`Trial`] of each route that is set up. A tap in Telegram is awaited for this long.
    Test { wait_ms: u64 },
    /// The user name of the bot with this token.
    TelegramBot { token: String },
    /// The [`Approver`](crate::approver::Approver) to enrol for whoever sends the bot this code in time.
    TelegramChat { code: String, wait_ms: u64 },
    /// The [`Advice`] on an open request so far, or nothing if there will be none.
    Advice { request: Digest },
}

/// What came of a test message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Trial {
    pub route: String,
    pub ok: bool,
    /// How far the message is known to have got, or what went wrong.
    pub outcome: String,
}

/// A model's view of a command. It is no part of what is signed, and changes no verdict.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Advice {
    /// The model has been asked.
    Waiting,
    Unavailable,
    Given(Opinion),
}

/// Its text is a model's, which an agent may have swayed. It is already escaped and masked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Opinion {
    pub model: String,
    pub summary: String,
    pub modifies: Vec<String>,
    pub risk: Level,
    pub recommendation: Recommendation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Recommendation {
    Approve,
    /// Look closely first.
    Review,
    Deny,
}

impl Recommendation {
    pub fn name(self) -> &'static str {
        ["approve", "review", "deny"][self as usize]
    }
}
