//! What an entry of a team's roster matches, and how the team's policy joins the user's.

use approvald_schema::config::{Class, GitSwitches, Policy};
use approvald_schema::team::Approval;

use super::MergedPolicy;
use super::glob::Subject;
use crate::{Machine, Repo};

const MAX_GIT_CONFIG: u64 = 1 << 20;

impl MergedPolicy {
    /// With a roster's entries. An exemption would take files out of a class that needs a quorum, so then none holds.
    pub fn with_approvals(mut self, approvals: &[Approval]) -> Self {
        let mut classes = approvals.iter().flat_map(|entry| &entry.classes);
        if classes.any(|class| matches!(class, Class::WriteProtected | Class::ReadSecret)) {
            self.exempt.clear();
        }
        Self { approvals: approvals.to_vec(), ..self }
    }
}

/// Whether changing the path falls under the entry, in a repository where that applies.
pub fn covers(entry: &Approval, path: &Subject<'_>, is_protected: impl FnOnce() -> bool) -> bool {
    entry.paths.iter().any(|pattern| path.matches(pattern))
        || entry.classes.contains(&Class::WriteProtected) && is_protected()
}

/// A repository that has no remote, or a place that is in none, could be any, so every entry applies there.
pub fn applies_in(entry: &Approval, machine: &dyn Machine, repo: Option<&Repo>) -> bool {
    if entry.repositories.is_empty() {
        return true;
    }
    let config = repo.and_then(|repo| machine.read(&repo.common_dir.join("config"), MAX_GIT_CONFIG));
    let remotes = remotes(&String::from_utf8_lossy(&config.unwrap_or_default()));
    let is_named = |address: &String| {
        entry.repositories.iter().any(|end| format!("/{address}").ends_with(&format!("/{}", plain(end))))
    };
    remotes.is_empty() || remotes.iter().any(is_named)
}

fn remotes(git_config: &str) -> Vec<String> {
    let (mut in_remote, mut found) = (false, Vec::new());
    for line in git_config.lines().map(str::trim) {
        match line.split_once('=') {
            _ if line.starts_with('[') => in_remote = line.to_ascii_lowercase().starts_with("[remote"),
            Some((key, address)) if in_remote && key.trim().to_ascii_lowercase().ends_with("url") => {
                found.push(plain(address))
            }
            _ => {}
        }
    }
    found
}

/// `git@Host:acme/api.git` and `https://host/acme/api/` both become `host/acme/api`.
fn plain(address: &str) -> String {
    let address = address.trim().trim_matches('"').to_lowercase();
    let rest = address.rsplit("://").next().and_then(|rest| rest.rsplit('@').next()).unwrap_or_default();
    rest.replace(':', "/").trim_matches('/').trim_end_matches(".git").to_owned()
}

/// Lists add up, and for a single value the team's stands.
pub fn over(team: &Policy, user: &Policy) -> Policy {
    let both = |list: fn(&Policy) -> &Vec<String>| [list(user).as_slice(), list(team)].concat();
    Policy {
        profile: team.profile.clone().or_else(|| user.profile.clone()),
        mode: team.mode.or(user.mode),
        ceiling: team.ceiling.or(user.ceiling),
        on_breach: team.on_breach.or(user.on_breach),
        protected: both(|policy| &policy.protected),
        secret: both(|policy| &policy.secret),
        always_writable: both(|policy| &policy.always_writable),
        exempt: both(|policy| &policy.exempt),
        git: GitSwitches {
            writes: team.git.writes.or(user.git.writes),
            history: team.git.history.or(user.git.history),
            rebase: team.git.rebase.or(user.git.rebase),
            stash: team.git.stash.or(user.git.stash),
        },
        rules: [user.rules.as_slice(), &team.rules].concat(),
        profiles: user.profiles.clone().into_iter().chain(team.profiles.clone()).collect(),
        roles: user.roles.clone().into_iter().chain(team.roles.clone()).collect(),
        ..user.clone()
    }
}
