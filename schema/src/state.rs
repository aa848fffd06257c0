//! The files from which the hook judges a call alone, whether or not the daemon is up.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::config::{Config, Policy};
use crate::standing::Standing;
use crate::team::Approval;
use crate::{Digest, Time};

pub const VERSION: u32 = 1;

/// Wraps each file's content.
#[derive(Debug, Serialize, Deserialize)]
pub struct Versioned<T> {
    pub v: u32,
    pub state: T,
}

/// What holds for every agent. It does not grow with the number of agent sessions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Shared {
    pub user_home: PathBuf,
    /// approvald's home, with symlinks resolved.
    pub home: Option<PathBuf>,
    /// The folder of the daemon's binary.
    pub binaries: Option<PathBuf>,
    /// The guard's own files that are not where they usually are: behind a symlink, or in a moved folder.
    pub displaced: Vec<PathBuf>,
    pub config: Config,
    pub policy: InForce,
    pub frozen: bool,
    /// Agent sessions that were frozen while the log could take no record. The daemon logs them when it can.
    pub frozen_unlogged: BTreeSet<String>,
    pub holds: Vec<Hold>,
    pub runs: Vec<Run>,
    /// What needs a quorum, on a machine that is in a team.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub approvals: Vec<Approval>,
    /// The team's policy alone. `policy` has it merged in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub team_policy: Option<Policy>,
}

/// What is in force of one policy file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InForce {
    /// Of the bytes last seen. Absent if there was no file.
    pub seen: Option<Digest>,
    /// The last trusted version, then those since. A call gets the strictest that any of them says, so an edit
    /// tightens at once and loosens only when trust drops the versions before it.
    pub versions: Vec<Policy>,
    /// Whether any version has ever been read.
    pub good: bool,
}

impl Default for InForce {
    fn default() -> Self {
        Self { seen: None, versions: vec![Policy::default()], good: false }
    }
}

impl InForce {
    /// There is a file, and nobody knows what it means to say.
    pub fn is_unknown(&self) -> bool {
        self.seen.is_some() && !self.good
    }
}

/// A change that nobody has settled.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hold {
    pub worktree: PathBuf,
    /// Absolute.
    pub paths: Vec<PathBuf>,
    /// A breach that reached the index or a commit, which holds back every push. Otherwise it is unattributed,
    /// and the commits and pushes that contain it ask.
    pub breach: bool,
}

/// An `approvald run`, whose role binds every process below it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    pub pid: u32,
    /// Tells the process from a later one with the same id.
    pub started: u64,
    pub role: String,
}

/// What holds in one worktree.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Project {
    /// Absent while the worktree has no policy of its own.
    pub policy: Option<InForce>,
    pub standing: Vec<Standing>,
}

/// What holds for one agent session.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Session {
    pub frozen: bool,
    pub standing: Vec<Standing>,
    /// The sources of the once-in-a-session confirmations that a person has given.
    pub confirmed: BTreeSet<String>,
    /// Who the daemon has something to tell: a subagent by its id, the agent itself by an empty string.
    pub mail: BTreeSet<String>,
}

/// Where one agent or subagent works.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pin {
    pub workspace: PathBuf,
    /// The worktrees that it created.
    pub created: Vec<PathBuf>,
}

/// Says that the tree guard has nothing to do before a routine call in a workspace, or in the home.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ready {
    /// Of the patterns that it guards in the workspace. Absent for the home.
    pub patterns: Option<Digest>,
    /// The guarded files, their folders, and the folders that lead to guarded paths.
    pub paths: Vec<PathBuf>,
    /// Every change to them until then has been judged.
    pub as_of: Time,
}
