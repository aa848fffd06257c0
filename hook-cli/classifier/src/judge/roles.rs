//! An agent that puts a command under a role of its own choosing.

use approvald_schema::effect::Part;

use super::Judge;
use super::concern::Concern;
use crate::policy::{MergedRole, glob};

impl Judge<'_> {
    /// A role is for a person to hand out, so an agent may take one by itself only if that narrows what it can do.
    pub(super) fn assumed_role(&self, name: &str, part: &Part) -> Option<Concern> {
        // In another worktree the name is that worktree's to define.
        let role = self.rulebook.policy.roles.get(name).filter(|_| self.runs_in_workspace(part));
        let what = match role {
            Some(role) if !self.is_wider(role) => return None,
            Some(_) => format!("takes the role {name}, which may do more than this agent"),
            None => format!("takes the role {name}, which this workspace's policy does not limit"),
        };
        Some(Concern::always_asks(what, format!("role {name}")))
    }

    fn is_wider(&self, role: &MergedRole) -> bool {
        let policy = &self.rulebook.policy;
        let unlocks = |pattern: &str| role.unlocks.iter().any(|entry| glob::names(entry, pattern));
        let mut profiles = self.rulebook.roles.iter().map(|(_, own)| &own.profile).chain([&policy.profile]);
        policy.all_protected().any(unlocks) || profiles.any(|own| !own.loosened_by(&role.profile).is_empty())
    }
}
