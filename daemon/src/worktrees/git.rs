//! Asks git about a worktree.

use std::ffi::OsStr;
use std::io;
use std::path::Path;

use approvald_classifier::{Machine, Repo};
use approvald_core::git::Git;

use super::Worktrees;

/// A commit, and the one with which its line of first parents begins.
#[derive(Clone, Debug)]
pub struct Lineage {
    tip: String,
    root: String,
}

impl Worktrees {
    /// Walks only the commits since the branch was last asked about. Empty before the first commit.
    pub(super) fn root_commit(&self, repo: &Repo) -> String {
        let find = || {
            let key = (repo.git_dir.clone(), repo.branch(&self.machine));
            let tip = self.git_text(&repo.root, &["rev-parse", "--verify", "--quiet", "HEAD"])?;
            let known = self.lineages.lock().get(&key).cloned();
            if let Some(known) = known.as_ref().filter(|known| known.tip == tip) {
                return Some(known.root.clone());
            }
            let walked = known.as_ref().map(|known| format!("^{}", known.tip));
            let args = ["rev-list", "--ignore-missing", "--first-parent", "--max-parents=0", &tip];
            let found = self.git_text(&repo.root, &args.into_iter().chain(walked.as_deref()).collect::<Vec<_>>())?;
            let root = if found.is_empty() { known?.root } else { found };
            self.lineages.lock().insert(key, Lineage { tip, root: root.clone() });
            Some(root)
        };
        find().unwrap_or_default()
    }

    /// The output of a git command, without its last line end, if it succeeds.
    pub fn git_text(&self, dir: &Path, args: &[impl AsRef<OsStr>]) -> Option<String> {
        let (succeeded, output) = self.git(dir, args, b"").ok()?;
        succeeded.then(|| String::from_utf8_lossy(&output).trim_end().to_owned())
    }

    /// Whether a git command succeeded, and its output.
    pub fn git(&self, dir: &Path, args: &[impl AsRef<OsStr>], input: &[u8]) -> io::Result<(bool, Vec<u8>)> {
        let output = self.git_in(dir).args(args).input(input).output()?;
        Ok((output.status.success(), output.stdout))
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
            let root = worktrees.root_commit(&worktrees.repo(&fixture.project).unwrap());
            assert_eq!(root, fixture.sh("git rev-list --max-parents=0 HEAD").trim(), "{step}");
        }
        assert_eq!(worktrees.branch(&fixture.project).as_deref(), Some("main"));
    }
}
