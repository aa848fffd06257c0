//! Settings of the tree guard and of the store of saved work.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Span;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GuardConfig {
    /// The most file watches that the daemon takes. Folders past it are scanned at every call.
    pub max_watches: usize,
}

impl Default for GuardConfig {
    fn default() -> Self {
        Self { max_watches: 100_000 }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SavedConfig {
    /// How long saved work is kept.
    pub keep: Span,
    /// The size of the store in MiB. Past it, the oldest entries go.
    pub max_store_mib: u64,
    /// The most that is saved before one call, in MiB. A call that would lose more asks.
    pub max_call_mib: u64,
}

impl Default for SavedConfig {
    fn default() -> Self {
        Self { keep: Span(Duration::from_secs(14 * 24 * 3600)), max_store_mib: 2048, max_call_mib: 256 }
    }
}
