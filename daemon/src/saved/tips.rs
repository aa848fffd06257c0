//! Gives saved commits a name again. No branch, tag or stash that exists is moved.

use anyhow::Context;
use approvald_core::git::Git;
use approvald_core::saved::SavedTip;

use super::SavedWork;
use crate::text::escape;

const STASH: &str = "refs/stash";

/// Under which name a tip comes back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Naming {
    NewBranch,
    /// The one that it had, which is free.
    Own,
}

impl SavedWork {
    /// How to bring the tip back, unless it is not lost.
    pub(super) fn naming(&self, tip: &SavedTip) -> Option<Naming> {
        let object = |name: &str| self.git(tip, &["rev-parse", "--verify", "--quiet", "--end-of-options", name]).text();
        let holds = |name: &str| {
            let is_ancestor = self.git(tip, &["merge-base", "--is-ancestor", "--end-of-options", &tip.object, name]);
            is_ancestor.bytes().is_ok()
        };
        if is_stash(tip) {
            let stashes = self.git(tip, &["rev-list", "--walk-reflogs", STASH, "--"]).text().unwrap_or_default();
            return (!stashes.contains(&tip.object)).then_some(Naming::Own);
        }
        match object(&tip.reference) {
            Err(_) if tip.reference.starts_with("refs/") => Some(Naming::Own),
            _ if holds(&tip.reference) || holds(&new_branch(tip)) => None,
            _ => Some(Naming::NewBranch),
        }
    }

    /// Returns what became of it.
    pub(super) fn restore_tip(&self, tip: &SavedTip, naming: Naming) -> anyhow::Result<String> {
        let (worktree, reference) = (tip.worktree.0.display(), escape(&tip.reference));
        if let Some(pack) = tip.pack {
            let unpacked = self.git(tip, &["index-pack", "--stdin"]).input(&self.store.load(pack)?).bytes();
            unpacked.with_context(|| format!("git cannot take the commits of {reference} into {worktree}"))?;
        }
        let commit = format!("{}^{{commit}}", tip.object);
        let commit = self.git(tip, &["rev-parse", "--verify", "--quiet", "--end-of-options", &commit]).text();
        let commit = commit.ok().with_context(|| format!("{worktree} no longer has the commit {}", tip.object))?;
        let branch = new_branch(tip);
        let is_named =
            || self.git(tip, &["rev-parse", "--verify", "--quiet", &branch]).text().is_ok_and(|at| at == commit);
        let named = match naming {
            Naming::NewBranch if is_named() => Ok(Vec::new()),
            Naming::NewBranch => self.git(tip, &["branch", &branch, &commit]).bytes(),
            Naming::Own if is_stash(tip) => {
                self.git(tip, &["stash", "store", "--message", "put back by approvald", &commit]).bytes()
            }
            // The empty old value makes git refuse if the name has been taken meanwhile.
            Naming::Own => self.git(tip, &["update-ref", "--", &tip.reference, &tip.object, ""]).bytes(),
        };
        named.with_context(|| format!("git cannot bring {reference} back in {worktree}"))?;
        Ok(match naming {
            Naming::Own => format!("Restored {reference}"),
            Naming::NewBranch if is_stash(tip) => {
                format!("What {reference} was is now the branch {branch}; apply it with `git stash apply {branch}`")
            }
            Naming::NewBranch => format!("What {reference} was is now the branch {branch}"),
        })
    }

    fn git<'a>(&self, tip: &'a SavedTip, args: &[&str]) -> Git<'a> {
        self.worktrees.git_in(&tip.worktree.0).args(args)
    }
}

pub fn is_stash(tip: &SavedTip) -> bool {
    tip.reference == STASH
}

pub fn new_branch(tip: &SavedTip) -> String {
    format!("saved/{:.12}", tip.object)
}
