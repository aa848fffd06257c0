//! What policy makes of a call's effects.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Digest;
use crate::config::Class;
use crate::effect::{Effect, Hazard, Part};
use crate::standing::Access;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    #[default]
    Low,
    Medium,
    High,
    Critical,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    #[default]
    Pass,
    Ask,
    Refuse,
}

impl Level {
    pub fn name(self) -> &'static str {
        ["low", "medium", "high", "critical"][self as usize]
    }
}

impl Verdict {
    pub fn name(self) -> &'static str {
        ["pass", "ask", "refuse"][self as usize]
    }
}

/// One reason for a verdict. The order of the fields puts the weightiest reason last.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Reason {
    pub verdict: Verdict,
    pub level: Level,
    /// The consequence in plain words: "discards uncommitted changes in 3 files".
    pub what: String,
    /// The rule, list, profile or role that decided, in words for a person. Logic goes by `ground`.
    pub source: String,
    /// The index of the part that it is about, unless it is about the whole call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<usize>,
    #[serde(default)]
    pub ground: Ground,
    /// Set if it asks, and an allowance for this file would lift it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<FileUse>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct FileUse {
    /// Absolute, with symlinks resolved.
    pub path: String,
    pub access: Access,
}

/// What kind of thing gave a reason its verdict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ground {
    /// The first release stored none.
    #[default]
    Unstated,
    /// A profile's verdict on this class, which a standing decision can lift.
    Class(Class),
    /// A rule that asks, which a standing decision can lift.
    AskRule,
    /// A rule whose one approval lasts for the agent session.
    ConfirmOnce,
    /// A person chose always to be asked about it. Any answer to the call meets that.
    StandingAsk,
    /// The call would commit or push a change that nobody has settled.
    UnsettledChange,
    /// A policy file cannot be read.
    BrokenPolicy,
    /// The call, which asks anyway, also wants out of its host's sandbox.
    BeyondSandbox,
    /// An entry of the team's roster matches, the one with this selector. Only its quorum lifts that.
    Team(Digest),
    /// Anything else. Only an answer to this very call lifts it.
    Firm,
}

impl Ground {
    /// Whether a standing allow or an elevation could stand in for an answer.
    pub fn is_liftable(self) -> bool {
        matches!(self, Self::Class(_) | Self::AskRule)
    }
}

impl Reason {
    /// A reason to ask that concerns the whole call.
    pub fn asks(what: impl Into<String>, source: impl Into<String>) -> Self {
        let (what, source) = (what.into(), source.into());
        Self { verdict: Verdict::Ask, level: Level::High, what, source, part: None, ground: Ground::Firm, file: None }
    }
}

#[must_use]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Assessment {
    pub parts: Vec<Part>,
    /// The verdict and level are the maximum of these, so their order cannot matter and none can lower another.
    pub reasons: Vec<Reason>,
    /// In observe mode: the call runs whatever its verdict, unless it is critical.
    #[serde(default)]
    pub observing: bool,
}

impl Assessment {
    pub fn level(&self) -> Level {
        self.reasons.iter().map(|reason| reason.level).max().unwrap_or_default()
    }

    /// What policy says, observe mode aside.
    pub fn verdict(&self) -> Verdict {
        self.reasons.iter().map(|reason| reason.verdict).max().unwrap_or_default()
    }

    /// What happens to the call.
    pub fn enforced(&self) -> Verdict {
        if self.observing && self.level() < Level::Critical { Verdict::Pass } else { self.verdict() }
    }

    /// The reasons that have the deciding verdict, weightiest first.
    pub fn deciding(&self) -> Vec<&Reason> {
        let verdict = self.verdict();
        let mut reasons: Vec<&Reason> = self.reasons.iter().filter(|reason| reason.verdict == verdict).collect();
        reasons.sort_by_key(|reason| std::cmp::Reverse(reason.level));
        reasons
    }

    pub fn effects(&self) -> impl Iterator<Item = &Effect> {
        self.parts.iter().flat_map(|part| &part.effects)
    }

    /// The paths that the call may write, or hands to a program.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        let paths = self.effects().flat_map(|effect| match effect {
            Effect::Write { path, .. } | Effect::Delete { path, .. } => std::slice::from_ref(path),
            Effect::Discard { paths, .. } | Effect::Run { paths, .. } => paths,
            _ => &[],
        });
        paths.map(PathBuf::as_path)
    }

    pub fn has_hazard(&self, wanted: Hazard) -> bool {
        self.effects().any(|effect| matches!(effect, Effect::Act { hazard, .. } if *hazard == wanted))
    }

    /// Whether the call could change a file, and so needs a window.
    pub fn may_write(&self) -> bool {
        self.effects().any(|effect| !matches!(effect, Effect::Read { .. } | Effect::Script { .. }))
    }

    /// Adds a reason to ask that concerns the whole call.
    pub fn ask(&mut self, what: impl Into<String>, source: impl Into<String>) {
        self.reasons.push(Reason::asks(what, source));
    }
}
