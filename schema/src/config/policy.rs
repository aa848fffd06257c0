//! The keys that say what an agent may do. Both policy files take them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Digest;
use crate::assessment::{Level, Verdict};

/// A project's `.approvald.toml`, or the policy in the user's `config.toml`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    /// `readonly`, `cautious`, `default`, `permissive`, `unrestricted`, or a name from `profiles`.
    pub profile: Option<String>,
    pub mode: Option<Mode>,
    /// Calls above this level are refused, with no way to approve them.
    pub ceiling: Option<Level>,
    pub on_breach: Option<OnBreach>,
    /// Path patterns that ask before a write, beside the default ones.
    pub protected: Vec<String>,
    /// Path patterns that ask before a read, beside the default ones.
    pub secret: Vec<String>,
    /// Path patterns that every profile and role may write, unless they are protected.
    pub always_writable: Vec<String>,
    /// Path patterns that the default protected and secret lists leave out.
    pub exempt: Vec<String>,
    /// The OpenSSH public keys that `approvald audit` trusts. Only a project's file has them.
    pub approvers: Vec<String>,
    /// The id of the team whose roster `approvald audit` goes by. Only a project's file has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub team: Option<Digest>,
    pub git: GitSwitches,
    pub rules: Vec<Rule>,
    pub profiles: BTreeMap<String, CustomProfile>,
    /// By a subagent's type, or the name given to `approvald run --role`.
    pub roles: BTreeMap<String, Role>,
}

impl Policy {
    /// The top-level keys, by which `config.toml` is split into policy and settings.
    pub const KEYS: [&str; 14] = [
        "profile",
        "mode",
        "ceiling",
        "on_breach",
        "protected",
        "secret",
        "always_writable",
        "exempt",
        "approvers",
        "team",
        "git",
        "rules",
        "profiles",
        "roles",
    ];
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Record what would have been asked, and hold back only critical calls.
    Observe,
    #[default]
    Enforce,
}

/// What follows a change to a guarded file that nothing attributes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnBreach {
    /// Leave it in place and ask the person.
    #[default]
    Ask,
    /// If a call was running, treat it as a breach and put the file back.
    Restore,
    /// Put the file back, and freeze the agent.
    Stop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Switch {
    Allow,
    Ask,
    Deny,
}

impl From<Switch> for Verdict {
    fn from(switch: Switch) -> Self {
        match switch {
            Switch::Allow => Self::Pass,
            Switch::Ask => Self::Ask,
            Switch::Deny => Self::Refuse,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GitSwitches {
    /// Staging, commits, checkouts and pushes. `ask` and `deny` take in every other change that git makes.
    pub writes: Option<Switch>,
    /// Amending, resetting commits away, interactive rebases and history filters.
    pub history: Option<Switch>,
    pub rebase: Option<Switch>,
    pub stash: Option<Switch>,
}

/// Has one of `command`, `mcp`, `read` and `write`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// A program and its arguments, in which `*` stands for anything.
    pub command: Option<String>,
    /// The name of an MCP tool, in which `*` stands for anything.
    pub mcp: Option<String>,
    /// A path pattern, for calls that read such a file.
    pub read: Option<String>,
    /// A path pattern, for calls that create, change or delete such a file.
    pub write: Option<String>,
    pub action: RuleAction,
    /// Shown to the person and the agent.
    pub reason: Option<String>,
    /// With `confirm`: one approval lasts for the agent session.
    #[serde(default)]
    pub once: bool,
    /// Commands or tool names that the rule must match, or the file does not load.
    #[serde(default)]
    pub matches: Vec<String>,
    /// Commands or tool names that the rule must not match, or the file does not load.
    #[serde(default)]
    pub not_matches: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RuleAction {
    Allow,
    /// Asks, unless a standing decision or an elevation covers the part.
    Ask,
    /// Asks whatever the risk, and whatever else covers the part.
    Confirm,
    Deny,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CustomProfile {
    /// The built-in profile to start from. Without it, `default`.
    pub extends: Option<String>,
    pub allow: Vec<Class>,
    pub ask: Vec<Class>,
    pub deny: Vec<Class>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Role {
    pub profile: Option<String>,
    /// The path patterns that the role may write. Without the key it is unrestricted; empty, it is read-only.
    pub writes: Option<Vec<String>>,
}

/// A kind of effect, to which a profile gives a verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    ReadWorkspace,
    ReadScratch,
    ReadExternal,
    ReadSensitive,
    ReadSecret,
    WriteWorkspace,
    WriteScratch,
    WriteExternal,
    WriteSensitive,
    WriteProtected,
    Run,
    Discard,
    GitWrite,
    GitRebase,
    GitStash,
    GitAmend,
    GitDrop,
    GitHistory,
    GitPush,
    GitConfig,
    RemoteWrite,
    Publish,
    Destroy,
    Privilege,
    System,
    KillByName,
    RemoteCode,
    Unresolved,
    Unreadable,
    SkipHooks,
}

impl Class {
    pub const ALL: [Self; 30] = [
        Self::ReadWorkspace,
        Self::ReadScratch,
        Self::ReadExternal,
        Self::ReadSensitive,
        Self::ReadSecret,
        Self::WriteWorkspace,
        Self::WriteScratch,
        Self::WriteExternal,
        Self::WriteSensitive,
        Self::WriteProtected,
        Self::Run,
        Self::Discard,
        Self::GitWrite,
        Self::GitRebase,
        Self::GitStash,
        Self::GitAmend,
        Self::GitDrop,
        Self::GitHistory,
        Self::GitPush,
        Self::GitConfig,
        Self::RemoteWrite,
        Self::Publish,
        Self::Destroy,
        Self::Privilege,
        Self::System,
        Self::KillByName,
        Self::RemoteCode,
        Self::Unresolved,
        Self::Unreadable,
        Self::SkipHooks,
    ];

    /// As a policy file spells it.
    pub fn name(self) -> String {
        serde_json::to_value(self).ok().and_then(|name| name.as_str().map(str::to_owned)).unwrap_or_default()
    }
}
