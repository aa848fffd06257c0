//! What a team's roster wants a quorum for. Nothing lifts these concerns: no allow, elevation, role or profile.

use std::path::Path;

use approvald_schema::assessment::Ground;
use approvald_schema::effect::{Effect, Part};
use approvald_schema::team::Approval;

use super::concern::{Basis, Concern};
use super::files::Change;
use super::{Judge, Place};
use crate::policy::team;
use crate::{FileKind, Repo};

impl Judge<'_> {
    /// For the classes among a part's concerns.
    pub(super) fn team_classes(&self, part: &Part, concerns: &[Concern]) -> Vec<Concern> {
        let mut found = Vec::new();
        for (index, entry) in self.rulebook.policy.approvals.iter().enumerate() {
            let is_listed = |concern: &&Concern| matches!(concern.basis, Basis::Class { class, .. } if entry.classes.contains(&class));
            let listed = concerns.iter().find(is_listed).filter(|_| self.works_where(entry, part));
            found.extend(listed.map(|concern| needs_quorum(index, entry, concern.what.clone())));
        }
        found
    }

    /// Whether the agent or the part is in one of the entry's repositories.
    fn works_where(&self, entry: &Approval, part: &Part) -> bool {
        let reached = part.effects.iter().filter_map(|effect| match effect {
            Effect::Push { worktree, .. } | Effect::Commit { worktree } | Effect::Rewrite { worktree, .. } => {
                Some(worktree)
            }
            _ => None,
        });
        let mut folders = self.rulebook.workspace.iter().chain(&part.setting.folders).chain(reached).peekable();
        folders.peek().is_none() || folders.any(|folder| self.is_in_repositories(entry, folder))
    }

    fn is_in_repositories(&self, entry: &Approval, path: &Path) -> bool {
        entry.repositories.is_empty()
            || team::applies_in(entry, self.machine, Repo::holding(self.machine, path).as_ref())
    }
}

impl Place<'_> {
    /// The entries that a change to it falls under, with their indexes.
    pub(super) fn team_entries(&self) -> impl Iterator<Item = (usize, &Approval)> {
        let covers = |(_, entry): &(usize, &Approval)| {
            team::covers(entry, &self.subject, || self.is_own() || !self.protected_by().is_empty())
                && self.judge.is_in_repositories(entry, self.path)
        };
        self.judge.rulebook.policy.approvals.iter().enumerate().filter(covers)
    }

    /// With `tree`, also for what lies below it.
    pub(super) fn team_paths(&self, tree: bool, change: Change, does: &str) -> Vec<Concern> {
        let judge = self.judge;
        if judge.rulebook.policy.approvals.is_empty() {
            return Vec::new();
        }
        let mut found: Vec<Concern> =
            self.team_entries().map(|(index, entry)| needs_quorum(index, entry, does.into())).collect();
        // Tools work on a whole worktree all day, and the tree guard sees what they touched.
        let is_top = judge.rulebook.workspace.as_deref() == Some(self.path);
        if !tree || is_top && change != Change::Delete || judge.machine.kind(self.path) != Some(FileKind::Dir) {
            return found;
        }
        let mut below = self.guarded_below();
        if change == Change::Delete && !self.is_generated() {
            below.extend(self.walk());
        }
        for path in &below {
            let what = format!("{does}, and with it {}", judge.show(path));
            found.extend(
                judge.place(path).team_entries().map(|(index, entry)| needs_quorum(index, entry, what.clone())),
            );
        }
        found
    }
}

fn needs_quorum(index: usize, entry: &Approval, what: String) -> Concern {
    Concern::always_asks(what, format!("team rule {}", index + 1)).on(Ground::Team(entry.selector()))
}
