//! The fields that surround a tool's arguments, under every host's names for them.

use std::path::{Path, PathBuf};

use approvald_schema::event::Host;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::{BadEvent, mend_surrogates};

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
    pub permission_mode: Option<IgnoredAny>,
    pub prompt_id: Option<IgnoredAny>,
    pub timestamp: Option<IgnoredAny>,

    // Codex.
    pub turn_id: Option<IgnoredAny>,
    pub parent_tool_use_id: Option<String>,

    // Gemini.
    pub mcp_context: Option<McpContext>,

    // Copilot.
    #[serde(alias = "parentAgentId")]
    pub parent_agent_id: Option<String>,
    #[serde(rename = "toolResult")]
    pub tool_result: Option<IgnoredAny>,

    // OpenCode.
    #[serde(borrow)]
    pub input: Option<&'a RawValue>,
    #[serde(borrow)]
    pub output: Option<&'a RawValue>,

    // Cursor.
    pub cursor_version: Option<IgnoredAny>,
    pub conversation_id: Option<String>,
    pub workspace_roots: Vec<PathBuf>,
    #[serde(borrow)]
    pub command: Option<&'a RawValue>,
    #[serde(borrow)]
    pub tool_output: Option<&'a RawValue>,

    /// Takes the place of `tool_input` where an adapter had to build the arguments.
    #[serde(skip)]
    pub built_input: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
pub struct McpContext {
    pub server_name: String,
    pub tool_name: String,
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

    /// Copilot and Cursor also run the hooks in Claude Code's settings, and other hosts offer to import them.
    pub fn sender(&self, installed: Host) -> Host {
        let stamped = self.timestamp.is_some() && self.tool_use_id.is_none() && self.permission_mode.is_none();
        match self.event_name() {
            _ if installed != Host::Claude => installed,
            _ if self.cursor_version.is_some() || self.conversation_id.is_some() => Host::Cursor,
            Some("BeforeTool" | "AfterTool" | "BeforeAgent" | "AfterAgent") => Host::Gemini,
            _ if stamped => Host::Copilot,
            _ if self.turn_id.is_some() && self.prompt_id.is_none() => Host::Codex,
            _ => installed,
        }
    }

    pub fn event_name(&self) -> Option<&str> {
        self.hook_event_name.as_deref().or(self.approvald_event.as_deref())
    }

    pub fn arguments(&self) -> Option<&RawValue> {
        self.built_input.as_deref().or(self.tool_input)
    }

    /// Unwraps arguments that came as a string which holds a JSON object.
    pub fn unquote_arguments(&mut self) {
        let quoted = self.tool_input.map(RawValue::get).filter(|input| input.starts_with("\"{"));
        self.built_input = quoted.and_then(|input| {
            let mut object = serde_json::from_str::<String>(input).ok()?.into_bytes();
            mend_surrogates(&mut object);
            serde_json::from_slice(&object).ok()
        });
    }

    /// Whether Cursor's result, an object or a string that holds one, names a shell that goes on in the background.
    pub fn left_a_shell_running(&self) -> bool {
        #[derive(Deserialize)]
        struct Started {
            shell_id: Option<IgnoredAny>,
        }
        let is_started = |json: &str| {
            json.starts_with('{') && serde_json::from_str(json).is_ok_and(|it: Started| it.shell_id.is_some())
        };
        let output = self.tool_output.map(RawValue::get).filter(|output| output.contains("shell_id"));
        output.is_some_and(|output| {
            is_started(output) || serde_json::from_str(output).is_ok_and(|inner: String| is_started(&inner))
        })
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
