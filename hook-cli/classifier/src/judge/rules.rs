//! Gives a part's concerns their verdicts, by the profiles, rules, standing decisions and ceiling.

use std::path::Path;

use approvald_schema::assessment::{Ground, Level, Reason, Verdict};
use approvald_schema::config::{Class, Rule, RuleAction};
use approvald_schema::effect::Part;
use approvald_schema::standing::Standing;

use super::Judge;
use super::allow::Allow;
use super::concern::{Basis, Concern, Cover};
use crate::policy::{CommandPattern, applies, pattern_of};

/// Of reasons that differ only in their words, a part lists this many.
const MAX_ALIKE: usize = 3;

/// Whether one approval of this reason lasts for the agent session.
pub fn is_once(reason: &Reason) -> bool {
    reason.ground == Ground::ConfirmOnce
}

/// Whether a standing allow or an elevation could stand in for an answer to this reason.
pub fn is_coverable(reason: &Reason) -> bool {
    reason.ground.is_liftable()
}

impl Judge<'_> {
    /// The strictest verdict of the profiles in force, and where it comes from.
    pub(super) fn by_profile(&self, class: Class) -> (Verdict, String) {
        let strictest = self.rulebook.roles.iter().max_by_key(|(_, role)| role.profile.verdict(class));
        let profile = strictest.map_or(&self.rulebook.policy.profile, |(_, role)| &role.profile);
        let of_role = strictest.map(|(name, _)| format!(" of the role {name}")).unwrap_or_default();
        (profile.verdict(class), format!("{}{of_role}", profile.source(class)))
    }

    /// The reasons of `parts[index]`. With `mcp`, its one word is a tool's name.
    pub(super) fn weigh(&self, parts: &[Part], index: usize, mcp: bool, concerns: Vec<Concern>) -> Vec<Reason> {
        let (part, words) = (&parts[index], parts[index].words.as_slice());
        let rules: Vec<&Rule> = self.rulebook.policy.rules.iter().filter(|rule| applies(rule, words, mcp)).collect();
        let mut allows = Self::rule_allows(&rules);
        let by_rule = allows.len();
        allows.extend(self.standing_allows(parts, index));

        let level = concerns.iter().map(|concern| concern.level).max().unwrap_or_default().min(Level::High);
        let mut reasons: Vec<Reason> = Vec::new();
        for concern in concerns {
            reasons.push(self.reason(self.read_only_role(&concern).unwrap_or(concern), part, index, &allows));
        }
        // Among rules the strictest decides, so only a person's own standing decision lifts one that asks.
        for concern in self.by_rules(&rules, words, level) {
            reasons.push(self.reason(concern, part, index, &allows[by_rule..]));
        }
        fold_alike(reasons)
    }

    fn reason(&self, concern: Concern, part: &Part, index: usize, allows: &[Allow<'_>]) -> Reason {
        let (mut verdict, mut source, ground) = self.basis_of(&concern);
        let ceiling = self.rulebook.policy.ceiling;
        if concern.level > ceiling && verdict < Verdict::Refuse {
            (verdict, source) = (Verdict::Refuse, format!("ceiling {}", ceiling.name()));
        }
        if let Some(rule) = concern.allowed_by.clone().filter(|_| verdict == Verdict::Ask) {
            (verdict, source) = (Verdict::Pass, rule);
        }
        let file = concern.file.as_ref().filter(|_| verdict == Verdict::Ask);
        if let Some(allowance) = file.and_then(|file| self.allowance_for(Path::new(&file.path), file.access)) {
            (verdict, source) = (Verdict::Pass, allowance);
        }
        if verdict == Verdict::Ask && ground.is_liftable() {
            let is_elevated = self.rulebook.standing.iter().any(|it| matches!(it, Standing::Elevate { .. }));
            if let Some(allow) = allows.iter().rfind(|allow| self.covers(allow, &concern.cover, ground, part)) {
                (verdict, source) = (Verdict::Pass, allow.source.clone());
            } else if is_elevated {
                (verdict, source) = (Verdict::Pass, "elevation".to_owned());
            }
        }
        let ground = if verdict == Verdict::Refuse { Ground::Firm } else { ground };
        let file = concern.file.filter(|_| verdict == Verdict::Ask);
        Reason { verdict, level: concern.level, what: concern.what, source, part: Some(index), ground, file }
    }

    fn basis_of(&self, concern: &Concern) -> (Verdict, String, Ground) {
        let (class, by) = match &concern.basis {
            Basis::Fixed { verdict, source, ground } => return (*verdict, source.clone(), *ground),
            Basis::Class { class, by } => (*class, by),
        };
        let ground = if matches!(concern.cover, Cover::Never) { Ground::Firm } else { Ground::Class(class) };
        let (verdict, profile) = self.by_profile(class);
        let source = match (verdict, by) {
            (Verdict::Ask, Some(pattern)) => pattern.clone(),
            (Verdict::Ask, None) if ground == Ground::Firm => profile + ", every time",
            _ => profile,
        };
        (verdict, source, ground)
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

    /// What the rules and standing decisions that stop a part have to say of it.
    fn by_rules(&self, rules: &[&Rule], words: &[String], level: Level) -> Vec<Concern> {
        let by_rule = |rule: &&Rule| {
            let pattern = pattern_of(rule);
            let (verdict, kind, ground) = match rule.action {
                RuleAction::Allow => return None,
                RuleAction::Ask => (Verdict::Ask, "ask rule", Ground::AskRule),
                RuleAction::Confirm if rule.once => (Verdict::Ask, "confirm once", Ground::ConfirmOnce),
                RuleAction::Confirm => (Verdict::Ask, "confirm rule", Ground::Firm),
                RuleAction::Deny => (Verdict::Refuse, "deny rule", Ground::Firm),
            };
            let source = format!("{kind} `{pattern}`");
            let verdict = if self.rulebook.confirmed.contains(&source) { Verdict::Pass } else { verdict };
            let because = rule.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
            Some(
                Concern::fixed(verdict, level, format!("matches the rule on `{pattern}`{because}"), source)
                    .on(ground)
                    .cover(Cover::Any),
            )
        };
        let by_standing = |standing: &Standing| {
            let Standing::Ask { pattern, .. } = standing else { return None };
            CommandPattern::parse(pattern).ok().filter(|pattern| pattern.matches_loosely(words))?;
            let what = format!("matches `{pattern}`, about which a person chose always to be asked");
            Some(Concern::fixed(Verdict::Ask, level, what, format!("standing ask `{pattern}`")).on(Ground::StandingAsk))
        };
        rules.iter().filter_map(by_rule).chain(self.rulebook.standing.iter().filter_map(by_standing)).collect()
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
