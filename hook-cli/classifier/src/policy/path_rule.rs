//! The part of a policy that is about reading or writing paths.

use approvald_schema::config::{Policy, Rule, RuleAction};
use approvald_schema::standing::Access;

/// The rule's path pattern, if it is about this access.
pub fn path_of(rule: &Rule, access: Access) -> Option<&String> {
    match access {
        Access::Read => rule.read.as_ref(),
        Access::Write => rule.write.as_ref(),
    }
}

/// The file's secret or protected patterns. A path that a rule stops is among them, so that it is also masked or
/// guarded, and counts when its folder is read or deleted.
pub fn guarded_by(policy: &Policy, access: Access) -> impl Iterator<Item = &String> {
    let listed = match access {
        Access::Read => &policy.secret,
        Access::Write => &policy.protected,
    };
    let stopping = policy.rules.iter().filter(|rule| rule.action != RuleAction::Allow);
    listed.iter().chain(stopping.filter_map(move |rule| path_of(rule, access)))
}
