//! Asks git about a worktree.

use std::path::Path;

use approvald_classifier::{Machine, Repo};
use approvald_core::git::{self, Failure, Git};

use super::Worktrees;

/// A commit, and the one with which its line of first parents begins.
#[derive(Clone, Debug)]
pub struct Lineage {
    tip: String,
    root: String,
}

impl Worktrees {
    /// Walks only the commits since the branch was last asked about. Empty before the first commit.
    pub(super) fn root_commit(&self, repo: &Repo) -> Result<String, Failure> {
        let key = (repo.git_dir.clone(), repo.branch(&self.machine));
        let Some(tip) = self.git_in(&repo.root).args(["rev-parse", "--verify", "--quiet", "HEAD"]).ask()? else {
            return Ok(String::new());
        };
        let (tip, known) = (git::text(&tip), self.lineages.lock().get(&key).cloned());
        if let Some(known) = known.as_ref().filter(|known| known.tip == tip) {
            return Ok(known.root.clone());
        }
        let walk = self.git_in(&repo.root).args(["rev-list", "--ignore-missing", "--first-parent", "--max-parents=0"]);
        let found = walk.args([&tip]).args(known.as_ref().map(|known| format!("^{}", known.tip))).text()?;
        let root = known.filter(|_| found.is_empty()).map_or(found, |known| known.root);
        self.lineages.lock().insert(key, Lineage { tip, root: root.clone() });
        Ok(root)
    }

    /// The commits of the stashes, newest first.
    pub fn stashes(&self, top: &Path) -> Result<Vec<String>, Failure> {
        if self.repo(top).is_none() || !self.has_revision(top, "refs/stash")? {
            return Ok(Vec::new());
        }
        let listed = self.git_in(top).args(["rev-list", "--walk-reflogs", "refs/stash", "--"]).text()?;
        Ok(listed.lines().map(str::to_owned).collect())
    }

    pub(super) fn has_revision(&self, top: &Path, revision: &str) -> Result<bool, Failure> {
        Ok(self.git_in(top).args(["rev-parse", "--verify", "--quiet", "--end-of-options", revision]).ask()?.is_some())
    }

    pub fn git_in<'a>(&self, dir: &'a Path) -> Git<'a> {
        Git::new(self.machine.home(), dir)
    }
}

#[cfg(test)]
mod tests {
    use approvald_fixture::Fixture;

    use super::*;

    #[test]
    fn a_repository_is_named_by_the_root_commit_that_it_has_now() {
        let fixture = Fixture::clean();
        let worktrees = Worktrees::new(&fixture.home);
        let commit = "git commit -q --allow-empty -m";
        let anew = format!("rm -rf .git; git init -q; {commit} anew");
        for step in
            ["true", &format!("{commit} amended --amend"), &format!("{commit} next"), "git reset -q HEAD^", &anew]
        {
            fixture.sh(step);
            let root = worktrees.root_commit(&worktrees.repo(&fixture.project).unwrap()).unwrap();
            assert_eq!(root, fixture.sh("git rev-list --max-parents=0 HEAD").trim(), "{step}");
        }
        assert_eq!(worktrees.branch(&fixture.project).as_deref(), Some("main"));
    }
}
