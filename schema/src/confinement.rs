//! What the kernel enforces on a shell call, and what it refused.

use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Digest;
use crate::effect::Part;
use crate::event::Agent;
use crate::request::{Form, Shown};

/// How much of a call the kernel held, from the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Confinement {
    /// The call ran with all of the user's rights.
    None,
    /// The same, because a person approved that for this call.
    Lifted,
    /// Observe mode: what would have been refused is logged.
    Observed,
    /// Landlock with no supervisor: the whole workspace is writable.
    Partial,
    Full,
}

impl Confinement {
    /// Completes "The agent is …".
    pub fn words(self) -> &'static str {
        match self {
            Self::None => "not confined",
            Self::Lifted => "not confined, by approval",
            Self::Observed => "observed only",
            Self::Partial => "partly confined",
            Self::Full => "confined",
        }
    }
}

/// What a program tried to do with a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    Read,
    /// Creates it, or changes its content or attributes.
    Write,
    Delete,
    /// The path is a socket's. An abstract name starts with `@`.
    Connect,
    /// The path is the executable of the process that was to get the signal.
    Signal,
}

impl Access {
    pub fn verb(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Delete => "delete",
            Self::Connect => "connect to",
            Self::Signal => "signal a process of",
        }
    }
}

/// One program's try at something that a confined call may not do.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Attempt {
    /// Its executable, as the kernel names it.
    pub program: PathBuf,
    pub access: Access,
    /// With symlinks resolved. Leave for a folder holds for all that is below it.
    pub path: PathBuf,
}

impl Attempt {
    /// Whether leave for this is leave for `other`.
    pub fn covers(&self, other: &Self) -> bool {
        self.program == other.program && self.access == other.access && other.path.starts_with(&self.path)
    }

    /// As a request holds it: a part whose words are the program, the access and the path.
    pub fn to_part(&self, text: String) -> Part {
        let access = serde_json::json!(self.access).as_str().unwrap_or_default().to_owned();
        let words = vec![self.program.to_string_lossy().into_owned(), access, self.path.to_string_lossy().into_owned()];
        Part { text, words, ..Part::default() }
    }

    /// Those that a request shows, the new one first. None unless it is about an attempt.
    pub fn all_in(shown: &Shown) -> Vec<Self> {
        let of_part = |part: &Part| {
            let [program, access, path] = part.words.as_slice() else { return None };
            Some(Self {
                program: program.into(),
                access: serde_json::from_value(access.as_str().into()).ok()?,
                path: path.into(),
            })
        };
        shown.parts.iter().filter(|_| shown.form == Some(Form::Attempt)).filter_map(of_part).collect()
    }
}

/// Completes "Let …".
impl fmt::Display for Attempt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.program.display(), self.access.verb(), self.path.display())
    }
}

/// A call as its supervisor knows it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ConfinedCall {
    /// Absent under `approvald confine` and `approvald run`.
    pub agent: Option<Agent>,
    pub command: String,
    pub cwd: PathBuf,
}

/// What a supervisor asks the daemon. A confined program cannot reach the socket.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ConfineQuery {
    /// [`Leave`]. `given` is what the daemon has allowed this call so far.
    Attempt { call: ConfinedCall, attempt: Attempt, given: Vec<Attempt> },
    /// Whether a person's "run it unconfined once" was there for this call. If so, it is now used up.
    Lift { call: ConfinedCall },
    /// The request that the private copies in this folder of the home became, if they differ from the files.
    Diverted { folder: String, last: bool },
}

/// The daemon's answer to an attempt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Leave {
    /// For the rest of the call, with all else that the same approval showed.
    Given(Vec<Attempt>),
    /// It is with a person.
    Asked(Digest),
    /// The whole text for the agent.
    Denied(String),
}
