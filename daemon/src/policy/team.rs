//! The team's part in the policy.

use approvald_classifier::policy::team;
use approvald_schema::config::Policy;
use approvald_schema::state::InForce;
use approvald_schema::team::{Approval, Roster};

use crate::ledger::State;

/// The roster's `[policy]`, which also protects each path that needs a quorum, so that the tree guard watches those.
pub fn policy_of(roster: &Roster) -> anyhow::Result<Policy> {
    let mut policy: Policy = serde_json::from_value(roster.policy.clone().into())?;
    policy.protected.extend(roster.approvals.iter().flat_map(|entry| entry.paths.clone()));
    Ok(policy)
}

/// The user's policy under the team's, the team's alone, and what needs a quorum. If the team's cannot be read, every
/// write asks.
pub(super) fn joined(state: &State, mut user: InForce) -> (InForce, Option<Policy>, Vec<Approval>) {
    let Some((team, _)) = state.roster.membership().joined() else { return (user, None, Vec::new()) };
    let roster = &team.latest().roster;
    let policy = policy_of(roster).ok();
    match &policy {
        Some(policy) => user.versions.iter_mut().for_each(|version| *version = team::over(policy, version)),
        None => (user.good, user.seen) = (false, user.seen.or(Some(team.latest().digest))),
    }
    (user, policy, roster.approvals.clone())
}

pub(super) fn problem(state: &State) -> Option<String> {
    let error = policy_of(&state.roster.membership().joined()?.0.latest().roster).err()?;
    Some(format!("the team's policy cannot be read ({error}), so every write asks; install a later approvald"))
}
