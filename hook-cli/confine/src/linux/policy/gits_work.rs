//! What git may do that another program may not.

use std::path::Path;

use approvald_classifier::Repo;
use approvald_classifier::judge::Tier;
use approvald_schema::effect::Hazard;

use super::git::{self, GitFile, GitWork};
use super::stance::Stance;
use super::{Change, Policy, within};
use crate::system::process;

impl Policy<'_> {
    /// A refusal would leave a checkout half done. A program can pose as git, so the tree guard checks the bytes.
    pub(super) fn is_gits_work(&self, path: &Path, change: Change, stance: Stance, caller: u32) -> bool {
        if change == Change::Delete && self.new_repositories.iter().any(|top| within(path, top)) {
            return true;
        }
        let is_ours = || self.judge.place(path).tier == Tier::Workspace || self.leaves.is_in_worktree(path);
        match (stance, git::file(path, self.repository.as_deref())) {
            (Stance::GitConfig, _) => {
                self.ticket.is_some_and(|ticket| ticket.has_hazard(Hazard::GitConfig))
                    || (change == Change::Attributes && self.is_installed_git(caller))
            }
            (Stance::Guarded, Some(GitFile::Pointer)) => self.git_work(caller).moves_worktrees,
            (Stance::Guarded, None) => self.git_work(caller).checks_out && is_ours(),
            _ => false,
        }
    }

    /// Lets `git worktree` make a folder beside the workspace, or clear away one of this repository's worktrees.
    /// What is protected in it stays so.
    pub fn notice_worktree(&mut self, path: &Path, change: Change, caller: u32) -> bool {
        if self.leaves.is_in_worktree(path) || !self.git_work(caller).manages_worktrees {
            return false;
        }
        let is_plain_and_new = || {
            let outside = self.workspace.and_then(|top| path.strip_prefix(top).ok()).is_none();
            let is_hidden = outside && path.iter().any(|name| name.as_encoded_bytes().starts_with(b"."));
            let is_free = !is_hidden && !self.tools().runs_later(path) && self.judge.place(path).tier == Tier::External;
            change == Change::MakeFolder && is_free
        };
        let linked = Repo::holding(self.situation.machine(), path)
            .filter(|repo| repo.git_dir != repo.common_dir && Some(&repo.common_dir) == self.repository.as_ref());
        let Some(top) = linked.map(|repo| repo.root).or_else(|| is_plain_and_new().then(|| path.to_owned())) else {
            return false;
        };
        self.leaves.add_worktree(top);
        true
    }

    /// Call it after `path` was made, moved or removed.
    pub fn notice_change(&mut self, path: &Path, change: Change) {
        if path.file_name().is_none_or(|name| name != ".git") {
            return;
        }
        self.forget_folders();
        let top = path.parent().filter(|top| top.read_dir().is_ok_and(|entries| entries.count() == 1));
        self.new_repositories.extend(top.filter(|_| change == Change::MakeFolder).map(Path::to_owned));
    }

    /// Whether the new content of one of git's config files may go in without a person.
    pub fn is_harmless_config(&self, path: &Path, old: &[u8], new: &[u8], caller: u32) -> bool {
        // A submodule's folder says where its files are.
        let is_submodules = path.iter().any(|name| name == "modules") && self.git_work(caller).moves_worktrees;
        let without_place = |config: &[u8]| -> Vec<u8> {
            let lines = config.split_inclusive(|byte| *byte == b'\n');
            lines.filter(|line| !(is_submodules && line.starts_with(b"\tworktree = ../"))).flatten().copied().collect()
        };
        let (old, new) = (without_place(old), without_place(new));
        approvald_core::git_config::is_harmless(self.user_home(), &old, &new, self.is_installed_git(caller))
    }

    fn git_work(&self, caller: u32) -> GitWork {
        if self.is_installed_git(caller) { GitWork::of(caller) } else { GitWork::default() }
    }

    /// A call can give any program that name, but only in a place where it may write.
    fn is_installed_git(&self, caller: u32) -> bool {
        git::is_git(caller) && !self.is_free(&process::program(caller as i32))
    }
}
