//! What a host reports, in terms that are the same for every host.

use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::call::Call;

/// The program that runs an agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Host {
    Claude,
    Codex,
    Gemini,
    Copilot,
    OpenCode,
    Cursor,
}

impl Host {
    pub const ALL: [Self; 6] = [Self::Claude, Self::Codex, Self::Gemini, Self::Copilot, Self::OpenCode, Self::Cursor];

    /// The value of `--host`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Copilot => "copilot",
            Self::OpenCode => "opencode",
            Self::Cursor => "cursor",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|host| host.name() == name)
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex CLI",
            Self::Gemini => "Gemini CLI",
            Self::Copilot => "Copilot CLI",
            Self::OpenCode => "OpenCode",
            Self::Cursor => "Cursor",
        })
    }
}

/// Starts the agent session of a call that `setup` or `doctor` made up, which shows nothing about its host.
pub const PROBE_SESSION: &str = "approvald-test-";

/// Who makes a call. All but `host` is text from the host.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Agent {
    pub host: Host,
    /// The agent session. Workspaces, freezes, denials and elevations belong to one.
    pub session: String,
    /// The subagent's id, if one makes the call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subagent: Option<String>,
    /// The subagent's type, which selects a role.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent_type: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    pub agent: Agent,
    /// Where the host is, from which a new agent session's workspace is pinned.
    pub cwd: PathBuf,
    pub kind: EventKind,
    /// Whether a notice in the reply to this event reaches the agent.
    pub hears: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    /// A call is about to run.
    Before(Call),
    /// The host is about to ask the person about a call itself.
    Prompt(Call),
    /// The call with this [`Call::key`] has ended, well or badly, or has gone on in the background.
    After {
        key: String,
        background: bool,
    },
    /// The calls with these keys are over, whether they ran or not.
    BatchEnd {
        keys: Vec<String>,
    },
    /// The call with this key took the agent into a worktree, or out of one; [`Event::cwd`] is where it is now.
    Moved {
        key: String,
        entered: bool,
    },
    /// The agent or subagent has ended its turn.
    Stop {
        background_tasks: bool,
    },
    SessionEnd,
    /// The host is about to load this settings file again.
    ConfigChange {
        path: PathBuf,
    },
    /// Anything else.
    Other,
}
