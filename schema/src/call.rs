//! One use of a tool, whichever host it came from.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Call {
    /// Ties together the events of one call: the host's id for it, or a digest of its input where it has none.
    pub key: String,
    /// Set where `key` is a digest: the hook format that the call arrived in. The same key in another format is
    /// the same call firing a second hook; in the same format it is a new call.
    pub route: Option<String>,
    /// The host's name for the tool.
    pub tool: String,
    /// The absolute folder that the call runs in.
    pub cwd: PathBuf,
    /// What the agent says that the call is for.
    pub description: Option<String>,
    /// The call goes on after its tool has returned.
    pub background: bool,
    /// The arguments by which it asks its host for more than the host's sandbox allows, each as `name: value`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub beyond_sandbox: Vec<String>,
    pub action: Action,
}

impl Call {
    /// A shell command that no host sent, as `explain` and `replay` judge.
    pub fn shell(command: impl Into<String>, cwd: impl Into<PathBuf>) -> Self {
        Self {
            key: String::new(),
            route: None,
            tool: "Bash".to_owned(),
            cwd: cwd.into(),
            description: None,
            background: false,
            beyond_sandbox: Vec::new(),
            action: Action::Shell { command: command.into() },
        }
    }
}

/// Paths are absolute, with symlinks not yet resolved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Shell {
        command: String,
    },
    /// A call that may do anything and that approvald cannot read, such as PowerShell. It asks.
    Unreadable {
        text: String,
        why: String,
    },
    Edit {
        edits: Vec<FileEdit>,
    },
    Read {
        path: PathBuf,
    },
    /// Shows matching lines of the files at or below `root`, narrowed by `glob`.
    Search {
        root: PathBuf,
        glob: Option<String>,
    },
    /// `input` is the tool's arguments as JSON.
    Mcp {
        name: String,
        input: String,
    },
    /// A tool that this version does not know. It passes, and the tree is checked after it.
    Unknown,
    /// Changes no file and shows no file's content. Tools that only host subagents are among these.
    Inert,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FileEdit {
    pub path: PathBuf,
    pub op: EditOp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EditOp {
    Write {
        content: String,
    },
    Replace {
        old: String,
        new: String,
        all: bool,
    },
    /// One file's chunks of an `apply_patch` text, and where the file moves to.
    Patch {
        chunks: String,
        move_to: Option<PathBuf>,
    },
    Delete,
    /// The file changes in a way that cannot be predicted.
    Opaque {
        why: String,
    },
}
