//! Asks git about a worktree.

use std::ffi::OsStr;
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::process::Stdio;
use std::sync::mpsc;
use std::time::Duration;

use approvald_classifier::{Machine, Repo};
use approvald_schema::hunk::{FileData, Mode};
use approvald_schema::request::GitFacts;

use super::Worktrees;

/// A filter or a dead mount must not hold the daemon.
const PATIENCE: Duration = Duration::from_secs(20);

/// A commit, and the one with which its line of first parents begins.
#[derive(Clone, Debug)]
pub struct Lineage {
    tip: String,
    root: String,
}

impl Worktrees {
    /// What `audit` follows for a change to the resolved `path`. `None` outside a repository, in git's own folder,
    /// and for an ignored file.
    pub fn git_facts(&self, path: &Path, before: Option<&FileData>, after: Option<&FileData>) -> Option<GitFacts> {
        let repo = self.repo(path.parent()?)?;
        let relative = path.strip_prefix(&repo.root).ok().filter(|relative| !relative.starts_with(".git"))?;
        let (ignored, _) =
            self.git(&repo.root, &["check-ignore", "--stdin", "-z"], relative.to_str()?.as_ref()).ok()?;
        if ignored {
            return None;
        }
        let id = |data: Option<&FileData>| data.map(|data| self.blob_id(&repo, relative, data)).transpose().ok();
        let (before, after) = (id(before)?, id(after)?);
        Some(GitFacts { repository: self.root_commit(&repo), path: relative.to_str()?.to_owned(), before, after })
    }

    /// The id that `git add` would give `data` at this path, with line ends converted and filters applied.
    pub fn blob_id(&self, repo: &Repo, relative: &Path, data: &FileData) -> io::Result<String> {
        let mut args = ["hash-object", "--stdin"].map(OsStr::new).to_vec();
        if data.mode.git() != Mode::SYMLINK {
            args.extend([OsStr::new("--path"), relative.as_os_str()]);
        }
        match self.git(&repo.root, &args, &data.bytes)? {
            (true, id) => Ok(String::from_utf8_lossy(&id).trim_end().to_owned()),
            _ => Err(io::Error::other(format!("git cannot hash {} in {}", relative.display(), repo.root.display()))),
        }
    }

    /// Walks only the commits since the branch was last asked about. Empty before the first commit.
    fn root_commit(&self, repo: &Repo) -> String {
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
        let mut command = approvald_hook::git::command(self.machine.home(), dir);
        if !input.is_empty() {
            let mut file = tempfile::tempfile()?;
            file.write_all(input)?;
            file.rewind()?;
            command.stdin(file);
        }
        let mut git = command.args(args).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let mut stdout = git.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let (sender, receiver) = mpsc::channel();
        std::thread::spawn(move || {
            let mut output = Vec::new();
            sender.send(stdout.read_to_end(&mut output).map(|_| output))
        });
        let output = receiver.recv_timeout(PATIENCE).map_err(|_| {
            _ = git.kill();
            io::Error::new(io::ErrorKind::TimedOut, format!("git did not answer in {}", dir.display()))
        });
        Ok((git.wait()?.success(), output??))
    }
}

#[cfg(test)]
mod tests {
    use approvald_fixture::Fixture;

    use super::*;

    #[test]
    fn facts_are_those_that_a_commit_would_hold() {
        let fixture = Fixture::clean();
        let worktrees = Worktrees::new(&fixture.home);
        fixture.sh("git config core.autocrlf true && printf 'a\\r\\n' > docs/né.md && git add docs");
        let path = fixture.project.join("docs/né.md");
        let data = worktrees.read(&path).unwrap();
        let facts = worktrees.git_facts(&path, None, data.as_ref()).unwrap();
        let ids = format!("{}\n{}\n", facts.repository, facts.after.unwrap());
        assert_eq!(ids, fixture.sh("git rev-parse HEAD :docs/né.md"));
        assert_eq!((facts.path.as_str(), facts.before), ("docs/né.md", None));
        assert_eq!(worktrees.branch(&fixture.project).as_deref(), Some("main"));
        for path in ["project/.env", "project/.git/hooks/pre-push", ".bashrc"] {
            assert_eq!(worktrees.git_facts(&fixture.home.join(path), None, data.as_ref()), None, "{path}");
        }
    }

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
            let facts = worktrees.git_facts(&fixture.project.join("README.md"), None, None).unwrap();
            assert_eq!(facts.repository, fixture.sh("git rev-list --max-parents=0 HEAD").trim(), "{step}");
        }
    }
}
