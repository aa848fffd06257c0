//! Settings of the log.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Span;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LogConfig {
    /// The URL or absolute path of a git repository to publish checkpoints to.
    pub anchor: Option<String>,
    /// How often a checkpoint is published, if the log has grown.
    pub anchor_every: Span,
    /// Command text and file content are erased from settled records of this age. By default they are kept.
    pub erase_after: Option<Span>,
}

impl Default for LogConfig {
    fn default() -> Self {
        Self { anchor: None, anchor_every: Span(Duration::from_secs(900)), erase_after: None }
    }
}
