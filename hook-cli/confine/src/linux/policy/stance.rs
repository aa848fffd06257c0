//! What the hook's judge makes of a change to a path, in the terms of a running program.

use std::ffi::OsStr;
use std::path::Path;

use approvald_classifier::Repo;
use approvald_classifier::judge::{Place, Tier};
use approvald_classifier::policy::defaults;
use approvald_core::confinement::needs_leave;
use approvald_schema::assessment::{Ground, Reason, Verdict};
use approvald_schema::config::Class;
use approvald_schema::effect::{Effect, Writing};

use super::git::{self, GitFile};
use super::names::ORDINARY;
use super::{Change, Policy, within};

/// What a path is to this call, before any exception.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stance {
    Free,
    Guarded,
    GitConfig,
    Outside,
    State,
}

impl Policy<'_> {
    pub(super) fn stance(&self, path: &Path, change: Change) -> Stance {
        let place = self.judge.place(path);
        let is_folder = matches!(change, Change::MakeFolder | Change::RemoveFolder);
        let is_our_git = self.repository.as_deref().is_some_and(|repository| within(path, repository));
        let is_ours = place.tier == Tier::Workspace || is_our_git || self.leaves.is_in_worktree(path);
        if place.is_state() {
            return Stance::State;
        }
        if !is_ours && (self.secrets.is_spelled_out(path) || self.tools().runs_later(path)) {
            return Stance::Outside;
        }
        if !is_ours && self.tools().may_keep(path, change) || self.is_in_a_dependency(path, &place) {
            return Stance::Free;
        }
        let git_file = git::file(path, self.repository.as_deref()).filter(|_| is_ours);
        match git_file {
            Some(GitFile::Config) if change != Change::MakeFolder => Stance::GitConfig,
            Some(GitFile::Hook | GitFile::Pointer) if !is_folder && change != Change::Attributes => Stance::Guarded,
            Some(GitFile::Hook) if !is_folder => Stance::Guarded,
            Some(_) => Stance::Free,
            // An empty folder does nothing, unless it stands in the way of a settings file.
            None if is_folder && is_ours && !(place.is_own() && path.extension().is_some()) => Stance::Free,
            None if needs_leave(&place) && is_folder => Stance::Outside,
            None if needs_leave(&place) => Stance::Guarded,
            None if is_ours => self.stance_in_workspace(path, change, &place),
            None if self.verdict(effect(path, change)) == Verdict::Pass => Stance::Free,
            None => Stance::Outside,
        }
    }

    /// A profile that asks before every write has had its answer, since the call runs.
    fn stance_in_workspace(&self, path: &Path, change: Change, place: &Place<'_>) -> Stance {
        if place.is_generated() || place.tier != Tier::Workspace {
            return Stance::Free;
        }
        let is_settled = |reason: &Reason| match reason.verdict {
            Verdict::Pass => true,
            Verdict::Ask => reason.ground == Ground::Class(Class::WriteWorkspace),
            Verdict::Refuse => false,
        };
        if self.assess(effect(path, change)).reasons.iter().all(is_settled) { Stance::Free } else { Stance::Guarded }
    }

    /// Whether it lies in a repository that a build or a package manager has cloned for itself.
    fn is_in_a_dependency(&self, path: &Path, place: &Place<'_>) -> bool {
        let is_dependency = |repo: Repo| {
            let top = self.workspace.and_then(|workspace| repo.root.strip_prefix(workspace).ok());
            let is_generated = |name: &OsStr| defaults::GENERATED.iter().any(|generated| name == *generated);
            top.is_some_and(|top| top.iter().any(is_generated))
                && self.judge.place(&repo.root.with_file_name(ORDINARY)).protected_by().is_empty()
                && !self.repository.as_deref().is_some_and(|ours| within(&repo.root, ours))
        };
        place.tier == Tier::Workspace
            && place.is_generated()
            && Repo::holding(self.situation.machine(), path).is_some_and(is_dependency)
    }
}

/// The judge takes an overwrite to bring a whole folder, as only a symlink can here.
fn effect(path: &Path, change: Change) -> Effect {
    let (path, tree) = (path.to_owned(), false);
    match change {
        Change::Write | Change::MakeFolder => Effect::Write { path, tree, how: Writing::Append },
        Change::Attributes => Effect::Write { path, tree, how: Writing::Metadata },
        Change::Symlink => Effect::Write { path, tree, how: Writing::Overwrite },
        Change::Delete | Change::RemoveFolder => Effect::Delete { path, tree },
    }
}
