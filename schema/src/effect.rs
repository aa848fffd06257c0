//! What a call would do to the machine, before any policy is applied.

use std::collections::BTreeSet;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Digest;
use crate::assessment::Level;

/// One simple command of a chain, or the whole of a call that is no shell command.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Part {
    /// As the agent wrote it.
    pub text: String,
    /// The program and its arguments after expansion, which command rules match. For an MCP call, the tool's name.
    pub words: Vec<String>,
    /// The operator that joins it to the part before: `&&`, `||`, `|`, `;` or `&`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
    /// The script, recipe or wrapper that holds it, if the command line itself does not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub within: Option<String>,
    pub effects: Vec<Effect>,
    #[serde(default)]
    pub setting: Setting,
    /// What sets its pushes apart from one to a branch of a known remote.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub push_kinds: BTreeSet<PushKind>,
}

/// What decides a part's meaning besides its words.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Setting {
    /// Where it runs, as the command spells that: several folders in a loop. One that is not known is not absolute.
    pub folders: BTreeSet<PathBuf>,
    /// Of the variables that the command sets for it, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub environment: Option<Digest>,
    /// Of its standard input, if the command supplies that. For an MCP tool, of its arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<Digest>,
    /// Some of the above, or of its words, comes from elsewhere in the command and is not known beforehand.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub uncertain: bool,
    /// The files that the shell writes for it, which its words do not name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub redirected: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PushKind {
    Forced,
    Deleting,
    Tag,
    EveryBranch,
    Mirror,
    UnknownRemote,
}

/// Paths are absolute, with symlinks resolved as the program would follow them. `tree` takes in all below a path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "effect", rename_all = "snake_case")]
pub enum Effect {
    /// Shows, copies or sends the content.
    Read {
        path: PathBuf,
        tree: bool,
    },
    Write {
        path: PathBuf,
        tree: bool,
        how: Writing,
    },
    Delete {
        path: PathBuf,
        tree: bool,
    },
    /// Git throws away the uncommitted work in these files. `whole` if they were swept up and not named.
    Discard {
        paths: Vec<PathBuf>,
        whole: bool,
    },
    /// What these files and folders hold goes too, or may go if that is not `certain`. This has no verdict of its
    /// own: it tells the hook what else to save first.
    Endanger {
        paths: Vec<PathBuf>,
        certain: bool,
    },
    /// Git moves or deletes a ref so that its tip may become unreachable.
    Rewrite {
        worktree: PathBuf,
        reference: String,
    },
    /// Git makes a commit.
    Commit {
        worktree: PathBuf,
    },
    /// Git sends `commit` to `reference` of the remote at `url`. What makes a push risky is an `Act` beside it.
    Push {
        worktree: PathBuf,
        url: String,
        reference: String,
        commit: Option<String>,
    },
    /// Runs code whose effects are not known, handing it these paths.
    Run {
        program: String,
        paths: Vec<PathBuf>,
    },
    /// This local file was read to judge the call. A grant holds only while it has this content.
    Script {
        path: PathBuf,
        digest: Digest,
    },
    /// Starts `approvald run` under this role.
    AssumeRole {
        role: String,
    },
    /// `what` completes "This command …" in plain words: "publishes the crate to a registry".
    Act {
        hazard: Hazard,
        what: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Writing {
    /// Makes the path if it is missing and leaves it otherwise: `mkdir`, `touch`.
    Create,
    Append,
    /// Changes part of the content: `sed -i`, an edit tool.
    Modify,
    /// What the file held is gone.
    Overwrite,
    /// Mode, owner or attributes.
    Metadata,
}

/// What a command can do that no path describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Hazard {
    /// Changes a repository's index, refs or checkout in the ordinary way.
    GitWrite,
    GitRebase,
    GitStash,
    /// Amends, resets or otherwise replaces local commits in a way that the reflog undoes.
    GitAmend,
    /// Changes something beyond this machine that is easily undone, such as opening a pull request.
    RemoteWrite,
    /// Drops stashes, tags, unmerged branches or the reflog.
    GitDrop,
    /// An interactive rebase or a history filter.
    GitHistory,
    /// A forced, deleting, tag or default-branch push.
    GitPush,
    /// Sets a key of git's config that runs code or redirects a push.
    GitConfig,
    /// Merges, releases, publishes or deploys.
    Publish,
    /// Destroys or changes databases, volumes, containers, cloud resources or another machine's files.
    Destroy,
    /// Prints a credential that is not in a file, or sends one away.
    Secret,
    Privilege,
    /// Changes services, schedules, packages or settings of the system.
    System,
    KillByName,
    /// Runs fetched or decoded code.
    RemoteCode,
    /// Starts an agent with its hooks off, or weakens the guard. No rule, role, profile or elevation covers it.
    Unguard,
    /// A destructive command whose target cannot be resolved.
    Unresolved,
    /// Shell that cannot be read with certainty.
    Unreadable,
    /// Raw devices, fork bombs and their like.
    Catastrophe,
    /// Uses approvald's keys, state or approving commands.
    SelfApproval,
    /// Commits or pushes without the project's git hooks.
    SkipHooks,
}

impl Hazard {
    /// The level before any policy switch.
    pub fn level(self) -> Level {
        match self {
            Self::GitWrite | Self::GitRebase | Self::GitStash | Self::GitAmend | Self::RemoteWrite => Level::Medium,
            Self::Catastrophe | Self::SelfApproval => Level::Critical,
            _ => Level::High,
        }
    }
}
