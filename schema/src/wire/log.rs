//! Queries that change the log, which only the daemon may write while it runs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Time;

/// Each is answered with a line on what was done.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LogQuery {
    /// Replaces the daemon's signing key.
    Rotate,
    /// Erases the content of settled records older than this.
    Erase { before: Time },
}
