//! What the rules on paths say of one place.

use approvald_schema::assessment::{Ground, Level, Verdict};
use approvald_schema::config::{Rule, RuleAction};
use approvald_schema::standing::Access;

use super::Place;
use super::concern::{Concern, Cover};
use crate::policy::{glob, path_of};

impl Place<'_> {
    /// Whether a rule on paths asks about the access, or denies it.
    pub fn is_stopped_by_a_rule(&self, access: Access) -> bool {
        self.stopping_rules(access).next().is_some()
    }

    /// Those of this agent's policy and of the worktree's own.
    pub(super) fn stopping_rules(&self, access: Access) -> impl Iterator<Item = (&Rule, &String)> {
        let rules = self.policies().flat_map(|(policy, view)| policy.rules.iter().map(move |rule| (rule, view)));
        rules.filter(|(rule, _)| rule.action != RuleAction::Allow).filter_map(move |(rule, view)| {
            Some((rule, path_of(rule, access).filter(|pattern| view.matches(pattern))?))
        })
    }

    /// `does` is what the call does to it.
    pub(super) fn stopped_by_rules(&self, access: Access, does: &str) -> Vec<Concern> {
        let concern = |(rule, pattern): (&Rule, &String)| {
            let (verdict, kind, ground) = match rule.action {
                RuleAction::Deny => (Verdict::Refuse, "deny", Ground::Firm),
                RuleAction::Confirm => (Verdict::Ask, "confirm", Ground::Firm),
                RuleAction::Ask | RuleAction::Allow => (Verdict::Ask, "ask", Ground::AskRule),
            };
            let because = rule.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
            let source = format!("{kind} rule `{pattern}`");
            let concern = Concern::fixed(verdict, Level::High, format!("{does}{because}"), source).on(ground);
            match ground {
                Ground::AskRule => concern.cover(Cover::Spelled(self.path.into())).using(self.path, access),
                _ => concern,
            }
        };
        self.stopping_rules(access).map(concern).collect()
    }

    /// What git keeps for itself is left to the rules on commands.
    pub(super) fn write_allowed_by(&self) -> Option<String> {
        self.allowed_by(Access::Write, &[])?;
        let protected = self.protected_by();
        let is_gits = protected.is_empty() && self.path.iter().any(|name| name == ".git");
        self.allowed_by(Access::Write, &protected).filter(|_| !is_gits)
    }

    /// The rule that allows the access. If protected or secret patterns have `listed` the place, the rule must name
    /// each of them or the file itself, so that a broad pattern opens nothing by accident.
    pub(super) fn allowed_by(&self, access: Access, listed: &[&str]) -> Option<String> {
        let is_aimed = |pattern: &str| {
            glob::singles_out(pattern, self.subject.name()) || listed.iter().all(|it| glob::names(pattern, it))
        };
        let allowing = self.judge.rulebook.policy.rules.iter().filter(|rule| rule.action == RuleAction::Allow);
        let mut patterns = allowing.filter_map(|rule| path_of(rule, access));
        let pattern = patterns.find(|pattern| self.ours.matches(pattern) && is_aimed(pattern))?;
        self.stopping_rules(access).next().is_none().then(|| format!("allow rule `{pattern}`"))
    }
}
