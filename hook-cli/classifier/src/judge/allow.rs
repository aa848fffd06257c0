//! How far an allow rule or a standing allow reaches.

use std::collections::BTreeSet;
use std::path::Path;

use approvald_schema::Digest;
use approvald_schema::assessment::Ground;
use approvald_schema::config::{Rule, RuleAction};
use approvald_schema::effect::{Effect, Hazard, Part};
use approvald_schema::standing::{Bounds, Standing};

use super::concern::Cover;
use super::{Judge, Tier};
use crate::paths::resolve;
use crate::policy::{CommandPattern, pattern_of};

/// A rule or standing decision that matches a part.
pub struct Allow<'a> {
    pattern: CommandPattern,
    /// Set if it was made from a card.
    within: Option<&'a Bounds>,
    pub source: String,
}

/// How much of a part that a person saw must recur.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Breadth {
    SameEffects,
    /// Other arguments, for effects of the same class.
    SameClass,
    /// As `SameClass`, for an MCP tool, whose input is its arguments.
    AnyInput,
}

/// What a standing allow binds if it is made from `parts[index]`, which asked on these grounds.
pub fn bounds(parts: &[Part], index: usize, grounds: BTreeSet<Ground>, breadth: Breadth) -> Bounds {
    let part = &parts[index];
    Bounds {
        grounds,
        push_kinds: part.push_kinds.clone(),
        setting: (breadth != Breadth::AnyInput).then(|| setting_digest(parts, index)),
        effects: (breadth == Breadth::SameEffects).then(|| effects_digest(part)),
    }
}

fn is_within(bounds: &Bounds, parts: &[Part], index: usize) -> bool {
    let part = &parts[index];
    part.push_kinds.is_subset(&bounds.push_kinds)
        && bounds.setting.is_none_or(|digest| digest == setting_digest(parts, index))
        && bounds.effects.is_none_or(|digest| digest == effects_digest(part))
}

/// Of the part's folder, environment and input, and of the other parts that may decide those.
fn setting_digest(parts: &[Part], index: usize) -> Digest {
    let part = &parts[index];
    let depends_on_all = part.setting.uncertain || part.effects.iter().any(has_unknown_meaning);
    let prepares_a_file = |other: &Part| {
        other.effects.iter().any(|effect| matches!(effect, Effect::Write { path, .. } if !path.starts_with("/dev")))
    };
    let feeds =
        |(at, other): &(usize, &Part)| *at != index && (depends_on_all || *at < index && prepares_a_file(other));
    let feeders = parts.iter().enumerate().filter(feeds).map(|(_, other)| (&other.text, &other.words, inputs(other)));
    // With unknown values, the words no longer show where those come from.
    let text = depends_on_all.then_some(&part.text);
    Digest::of(serde_json::json!([inputs(part), text, feeders.collect::<Vec<_>>()]).to_string())
}

fn inputs(Part { setting, within, .. }: &Part) -> serde_json::Value {
    let folders: Vec<_> = setting.folders.iter().map(|folder| folder.to_string_lossy()).collect();
    serde_json::json!([folders, setting.environment, setting.input, within])
}

fn has_unknown_meaning(effect: &Effect) -> bool {
    matches!(effect, Effect::Act { hazard: Hazard::RemoteCode | Hazard::Unresolved | Hazard::Unreadable, .. })
}

/// Without the commit of a push, which is another each time, and without words, which a later release may change.
fn effects_digest(part: &Part) -> Digest {
    let lasting = |effect: &Effect| match effect.clone() {
        Effect::Push { worktree, url, reference, .. } => Effect::Push { worktree, url, reference, commit: None },
        Effect::Act { hazard, .. } => Effect::Act { hazard, what: String::new() },
        other => other,
    };
    let effects: Vec<Effect> = part.effects.iter().map(lasting).collect();
    // A name that is not UTF-8 has no JSON.
    Digest::of(serde_json::to_string(&effects).unwrap_or_else(|_| format!("{effects:?}")))
}

impl<'a> Judge<'a> {
    pub(super) fn rule_allows(rules: &[&Rule]) -> Vec<Allow<'a>> {
        let allow = |rule: &&Rule| {
            let text = pattern_of(rule);
            Some(Allow {
                pattern: CommandPattern::parse(text).ok()?,
                within: None,
                source: format!("allow rule `{text}`"),
            })
        };
        rules.iter().filter(|rule| rule.action == RuleAction::Allow).filter_map(allow).collect()
    }

    pub(super) fn standing_allows(&self, parts: &[Part], index: usize) -> Vec<Allow<'a>> {
        let (part, mut allows) = (&parts[index], Vec::new());
        for standing in &self.rulebook.standing {
            let (text, within) = match standing {
                Standing::Allow { pattern, .. } => (pattern, None),
                Standing::AllowAgain { pattern, within, .. } => (pattern, Some(within)),
                _ => continue,
            };
            let Some(pattern) = CommandPattern::parse(text).ok().filter(|it| it.matches_whole(&part.words)) else {
                continue;
            };
            if within.map_or_else(|| self.runs_in_workspace(part), |bounds| is_within(bounds, parts, index)) {
                allows.push(Allow { pattern, within, source: format!("standing allow `{text}`") });
            }
        }
        allows
    }

    /// Whether the allow, which matches the part, lifts one of its concerns.
    pub(super) fn covers(&self, allow: &Allow<'_>, cover: &Cover, ground: Ground, part: &Part) -> bool {
        if allow.within.is_some_and(|bounds| !bounds.grounds.contains(&ground)) {
            return false;
        }
        let was_shown = allow.within.is_some_and(|bounds| bounds.effects.is_some());
        match cover {
            Cover::Never => false,
            Cover::Any => true,
            Cover::Argument(_) | Cover::Spelled(_) if was_shown => true,
            Cover::Argument(path) => {
                !part.setting.redirected.contains(path)
                    && (self.runs_in_workspace(part) || self.spells(allow, path, part))
            }
            Cover::Spelled(path) => self.spells(allow, path, part),
        }
    }

    /// A relative name in a pattern means a file as seen from the workspace, wherever the part has gone.
    fn spells(&self, allow: &Allow<'_>, path: &Path, part: &Part) -> bool {
        let starts = part.setting.folders.iter().map(|folder| folder.as_path());
        let starts = starts.filter(|_| self.runs_in_workspace(part) && self.place(path).tier == Tier::Workspace);
        let starts: Vec<&Path> =
            starts.chain([self.rulebook.workspace.as_deref().unwrap_or(self.machine.home())]).collect();
        let leads_there = |word: &str| starts.iter().any(|start| resolve(self.machine, &start.join(word)) == path);
        // A link under an allowed name must not lead to another secret.
        allow.pattern.paths().any(|word| Path::new(word).file_name() == path.file_name() && leads_there(word))
    }

    /// An agent with no workspace is at home wherever it runs.
    pub(super) fn runs_in_workspace(&self, part: &Part) -> bool {
        let is_inside =
            |folder: &Path| folder.is_absolute() && self.place(&resolve(self.machine, folder)).tier == Tier::Workspace;
        self.rulebook.workspace.is_none() || part.setting.folders.iter().all(|folder| is_inside(folder))
    }
}
