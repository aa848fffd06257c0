//! The same situation under another policy, to tell a person what a change would do.

use std::sync::Arc;

use approvald_classifier::Machine;
use approvald_classifier::policy::{MergedPolicy, team};
use approvald_schema::config::Rule;

use super::file::{self, PROJECT_FILE};
use super::{Situation, published, role_in};

impl Situation {
    /// As it would be once both policy files were trusted as they now stand. `None` if that would change nothing.
    pub fn once_trusted(&self) -> Option<Self> {
        let bytes = |path: &_| file::read(&self.machine, path)?.ok();
        let user = bytes(&self.home.config()).and_then(|bytes| file::parse_user(&bytes).ok());
        let user = user.map_or_else(
            || self.shared.policy.versions.clone(),
            |(_, policy)| vec![team::over(&self.shared.team_policy.clone().unwrap_or_default(), &policy)],
        );
        let tops = [Some(self.workspace.clone()), published::main_worktree(&self.machine, &self.workspace)];
        let mut files = tops.into_iter().flatten().map(|top| top.join(PROJECT_FILE));
        let project = files.find(|file| self.machine.kind(file).is_some());
        let project = project.and_then(|file| file::parse_project(&bytes(&file)?, None).ok());
        let project = project.map_or_else(|| self.project_versions.clone(), |policy| vec![policy]);
        let policy = MergedPolicy::in_force(&user, &project).with_approvals(&self.shared.approvals);
        (policy != *self.rulebook.policy).then(|| self.under(policy))
    }

    /// With these rules, which all allow, in force as well.
    pub fn allowing(&self, rules: &[Rule]) -> Self {
        let mut policy = MergedPolicy::clone(&self.rulebook.policy);
        policy.rules.extend(rules.iter().cloned());
        self.under(policy)
    }

    fn under(&self, policy: MergedPolicy) -> Self {
        let mut other = self.clone();
        other.rulebook.roles = self.roles().into_iter().map(|name| role_in(&policy, name)).collect();
        other.rulebook.policy = Arc::new(policy);
        other
    }
}
