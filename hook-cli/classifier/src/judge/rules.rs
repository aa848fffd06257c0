//! Gives a part's concerns their verdicts, by the profiles, rules, standing decisions and ceiling.

use approvald_schema::assessment::{Level, Reason, Verdict};
use approvald_schema::config::{Class, Rule, RuleAction};
use approvald_schema::effect::Part;
use approvald_schema::standing::Standing;

use super::Judge;
use super::concern::{Basis, Concern, Cover};
use crate::policy::{CommandPattern, applies, pattern_of};

const CONFIRM_ONCE: &str = "confirm once";

/// Of reasons that differ only in their words, a part lists this many.
const MAX_ALIKE: usize = 3;

/// Whether one approval of this reason lasts for the agent session.
pub fn is_once(reason: &Reason) -> bool {
    reason.source.starts_with(CONFIRM_ONCE)
}

/// Whether a standing allow or an elevation could stand in for an answer to this reason.
pub fn is_coverable(reason: &Reason) -> bool {
    let source = reason.source.as_str();
    ["profile ", "git.", "secret ", "ask rule"].iter().any(|start| source.starts_with(start)) && !source.ends_with(FIRM)
}

/// Marks the source of a profile's verdict that nothing can lift.
const FIRM: &str = ", every time";

/// A rule or standing decision that allows the part.
struct Allow {
    pattern: CommandPattern,
    source: String,
}

impl Judge<'_> {
    /// The strictest verdict of the profiles in force, and where it comes from.
    pub(super) fn by_profile(&self, class: Class) -> (Verdict, String) {
        let strictest = self.rulebook.roles.iter().max_by_key(|(_, role)| role.profile.verdict(class));
        let profile = strictest.map_or(&self.rulebook.policy.profile, |(_, role)| &role.profile);
        let of_role = strictest.map(|(name, _)| format!(" of the role {name}")).unwrap_or_default();
        (profile.verdict(class), format!("{}{of_role}", profile.source(class)))
    }

    /// With `mcp`, the part's one word is a tool's name.
    pub(super) fn weigh(&self, index: usize, part: &Part, mcp: bool, concerns: Vec<Concern>) -> Vec<Reason> {
        let words = part.words.as_slice();
        let rules: Vec<&Rule> = self.rulebook.policy.rules.iter().filter(|rule| applies(rule, words, mcp)).collect();
        let standing = self.standing_allows(words);
        let by_rule = rules.iter().filter(|rule| rule.action == RuleAction::Allow).filter_map(|rule| {
            let source = format!("allow rule `{}`", pattern_of(rule));
            Some(Allow { pattern: CommandPattern::parse(pattern_of(rule)).ok()?, source })
        });
        let by_rule: Vec<Allow> = by_rule.collect();
        let elevated = self.rulebook.standing.iter().any(|standing| matches!(standing, Standing::Elevate { .. }));

        let mut reasons: Vec<Reason> = Vec::new();
        let mut add = |concern: Concern, allows: &mut dyn Iterator<Item = &Allow>| {
            let (mut verdict, mut source) = self.source_of(&concern);
            if concern.level > self.rulebook.policy.ceiling && verdict < Verdict::Refuse {
                (verdict, source) = (Verdict::Refuse, format!("ceiling {}", self.rulebook.policy.ceiling.name()));
            }
            if verdict == Verdict::Ask {
                let allowed = allows.filter(|allow| covers(allow, &concern.cover, part)).last();
                let elevation = (elevated && !matches!(concern.cover, Cover::Never)).then(|| "elevation".to_owned());
                if let Some(lifted) = allowed.map(|allow| allow.source.clone()).or(elevation) {
                    (verdict, source) = (Verdict::Pass, lifted);
                }
            }
            reasons.push(Reason { verdict, level: concern.level, what: concern.what, source, part: Some(index) });
        };
        let level = concerns.iter().map(|concern| concern.level).max().unwrap_or_default().min(Level::High);
        for concern in concerns {
            add(self.read_only_role(&concern).unwrap_or(concern), &mut by_rule.iter().chain(&standing));
        }
        // Among rules the strictest decides, so only a person's own standing decision lifts one that asks.
        for concern in self.by_rules(&rules, words, level) {
            add(concern, &mut standing.iter());
        }
        fold_alike(reasons)
    }

    fn source_of(&self, concern: &Concern) -> (Verdict, String) {
        match &concern.basis {
            Basis::Fixed { verdict, source } => (*verdict, source.clone()),
            Basis::Class { class, by } => match (self.by_profile(*class), by) {
                ((Verdict::Ask, _), Some(pattern)) => (Verdict::Ask, pattern.clone()),
                ((Verdict::Ask, source), None) if matches!(concern.cover, Cover::Never) => {
                    (Verdict::Ask, source + FIRM)
                }
                (decided, _) => decided,
            },
        }
    }

    /// A role that may write nothing may not have git write for it either.
    fn read_only_role(&self, concern: &Concern) -> Option<Concern> {
        use Class::*;
        let Basis::Class { class: class @ (GitWrite | GitRebase | GitStash | GitAmend), .. } = concern.basis else {
            return None;
        };
        let name = self.read_only()?;
        let what = format!("{}, and the role is read-only", concern.what);
        (self.by_profile(class).0 < Verdict::Refuse).then(|| Concern::always_asks(what, format!("role {name}")))
    }

    fn standing_allows(&self, words: &[String]) -> Vec<Allow> {
        let allow = |standing: &Standing| {
            let Standing::Allow { pattern: text, .. } = standing else { return None };
            let pattern = CommandPattern::parse(text).ok().filter(|pattern| pattern.matches_whole(words))?;
            Some(Allow { pattern, source: format!("standing allow `{text}`") })
        };
        self.rulebook.standing.iter().filter_map(allow).collect()
    }

    /// What the rules and standing decisions that stop a part have to say of it.
    fn by_rules(&self, rules: &[&Rule], words: &[String], level: Level) -> Vec<Concern> {
        let by_rule = |rule: &&Rule| {
            let pattern = pattern_of(rule);
            let (verdict, kind, cover) = match rule.action {
                RuleAction::Allow => return None,
                RuleAction::Ask => (Verdict::Ask, "ask rule", Cover::Any),
                RuleAction::Confirm if rule.once => (Verdict::Ask, CONFIRM_ONCE, Cover::Never),
                RuleAction::Confirm => (Verdict::Ask, "confirm rule", Cover::Never),
                RuleAction::Deny => (Verdict::Refuse, "deny rule", Cover::Never),
            };
            let source = format!("{kind} `{pattern}`");
            let verdict = if self.rulebook.confirmed.contains(&source) { Verdict::Pass } else { verdict };
            let because = rule.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
            Some(
                Concern::fixed(verdict, level, format!("matches the rule on `{pattern}`{because}"), source)
                    .cover(cover),
            )
        };
        let by_standing = |standing: &Standing| {
            let Standing::Ask { pattern, .. } = standing else { return None };
            CommandPattern::parse(pattern).ok().filter(|pattern| pattern.matches_loosely(words))?;
            let what = format!("matches `{pattern}`, about which a person chose always to be asked");
            Some(Concern::fixed(Verdict::Ask, level, what, format!("standing ask `{pattern}`")))
        };
        rules.iter().filter_map(by_rule).chain(self.rulebook.standing.iter().filter_map(by_standing)).collect()
    }
}

fn covers(allow: &Allow, cover: &Cover, part: &Part) -> bool {
    match cover {
        Cover::Any => true,
        Cover::Argument(name) => !part.text.contains('>') || part.words.iter().any(|word| word.contains(name)),
        Cover::Spelled(name) => allow.pattern.spells(name),
        Cover::Never => false,
    }
}

/// A glob can name thousands of files. The assessment's parts still hold every one.
fn fold_alike(mut reasons: Vec<Reason>) -> Vec<Reason> {
    let key = |reason: &Reason| (reason.verdict, reason.level, reason.source.clone());
    reasons.sort_by_cached_key(key);
    reasons.dedup();
    let mut folded = Vec::new();
    for alike in reasons.chunk_by(|one, other| key(one) == key(other)) {
        folded.extend(alike.iter().take(MAX_ALIKE).cloned());
        if let Some(last) = folded.last_mut().filter(|_| alike.len() > MAX_ALIKE) {
            last.what += &format!(" (and {} more)", alike.len() - MAX_ALIKE);
        }
    }
    folded
}
