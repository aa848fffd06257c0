//! The fields that surround a tool's arguments, under every host's names for them.

use std::path::{Path, PathBuf};

use approvald_schema::event::Host;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::BadEvent;

/// Large values are borrowed or skipped, so that reading one costs no copy of a file's content.
#[derive(Default, Deserialize)]
#[serde(default, expecting = "a JSON object")]
pub struct Envelope<'a> {
    pub hook_event_name: Option<String>,
    /// See [`name_event`].
    pub approvald_event: Option<String>,
    #[serde(alias = "sessionId")]
    pub session_id: Option<String>,
    #[serde(alias = "agentId")]
    pub agent_id: Option<String>,
    #[serde(alias = "agentType")]
    pub agent_type: Option<String>,
    #[serde(alias = "directory")]
    pub cwd: Option<PathBuf>,
    /// Where the host is, if the call runs elsewhere.
    pub workspace_cwd: Option<PathBuf>,
    #[serde(alias = "toolName")]
    pub tool_name: Option<String>,
    #[serde(borrow, alias = "toolArgs")]
    pub tool_input: Option<&'a RawValue>,
    pub tool_use_id: Option<String>,
    pub tool_calls: Vec<Batched>,
    pub background_tasks: Option<Vec<IgnoredAny>>,
    pub stop_hook_active: Option<bool>,
    pub file_path: Option<PathBuf>,
}

#[derive(Deserialize)]
pub struct Batched {
    pub tool_use_id: String,
}

impl<'a> Envelope<'a> {
    pub fn read(payload: &'a [u8]) -> Result<Self, BadEvent> {
        // serde would also take an array, field by field.
        if !payload.trim_ascii_start().starts_with(b"{") {
            return Err(BadEvent("it is not a JSON object".to_owned()));
        }
        serde_json::from_slice(payload).map_err(|error| BadEvent(format!("it is not the JSON of an event: {error}")))
    }

    /// Some hosts also run the hooks in Claude Code's settings.
    pub fn sender(&self, installed: Host) -> Host {
        installed
    }

    pub fn cwd(&self) -> Result<&Path, BadEvent> {
        let cwd = self.cwd.as_deref().filter(|cwd| cwd.is_absolute());
        cwd.ok_or_else(|| BadEvent("it has no absolute `cwd`".to_owned()))
    }
}

/// Puts the value of `--event` into the payload, which is all that the daemon gets to read.
pub fn name_event(payload: &mut Vec<u8>, name: &str) {
    if let Some(end) = payload.trim_ascii_end().strip_suffix(b"}").map(<[u8]>::len) {
        payload.truncate(end);
        payload.extend(format!(",\"approvald_event\":{}}}", serde_json::Value::from(name)).bytes());
    }
}
