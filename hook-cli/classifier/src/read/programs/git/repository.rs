//! The repository that a git command acts on, as the command has left it so far.

use std::path::{Path, PathBuf};

use super::config::Config;
use crate::read::disk::Made;
use crate::read::holes::{UNKNOWN, disarmed, is_known};
use crate::read::run::Run;
use crate::{Machine, Repo};

/// The longest file of git's that is read for a name.
const FILE_BYTES: u64 = 16 << 20;

pub struct Git {
    /// The top of the worktree or, where there is none yet, the folder that git runs in.
    pub root: PathBuf,
    /// The folder that git runs in, if it is known and on this machine.
    pub cwd: Option<PathBuf>,
    pub repo: Option<Repo>,
}

impl Git {
    pub fn here(run: &Run) -> Self {
        Self::at(run, ".")
    }

    pub fn at(run: &Run, word: &str) -> Self {
        let cwd = run.locate(word);
        let repo = cwd.as_ref().and_then(|cwd| Repo::holding(&run.shell.disk, cwd));
        let root = repo.as_ref().map(|repo| repo.root.clone()).or(cwd.clone());
        Self { root: root.unwrap_or_else(|| run.show(&run.world.cwd).into()), cwd, repo }
    }

    /// Whether this very command makes the worktree, so that it holds nobody's work.
    pub fn is_new_worktree(&self, run: &Run) -> bool {
        run.shell.disk.is_new(self.repo.as_ref().map_or(&self.root, |repo| &repo.git_dir))
    }

    /// Whether it makes the repository too, so that the branches, stashes and settings are nobody's either.
    pub fn is_new(&self, run: &Run) -> bool {
        run.shell.disk.is_new(self.repo.as_ref().map_or(&self.root, |repo| &repo.common_dir))
    }

    pub fn branch(&self, run: &Run) -> Option<String> {
        self.repo.as_ref()?.branch(&run.shell.disk)
    }

    pub fn config(&self, run: &Run) -> Config {
        Config::load(run, self.repo.as_ref())
    }

    /// A file of the repository, such as `refs/heads/main`.
    pub fn file(&self, run: &Run, name: &str) -> Option<String> {
        let path = self.repo.as_ref()?.common_dir.join(name);
        String::from_utf8(run.shell.disk.read(&path, FILE_BYTES)?).ok()
    }

    /// The object that a full ref names. It is unknown if the command has moved the ref, and `None` if there is no
    /// such ref.
    pub fn resolve(&self, run: &Run, reference: &str) -> Option<String> {
        let dir = &self.repo.as_ref()?.common_dir;
        if run.shell.disk.made.contains_key(&dir.join(reference)) {
            return Some(UNKNOWN.to_owned());
        }
        if let Some(loose) = self.file(run, reference) {
            let id = loose.trim();
            return Some(
                if id.len() >= 40 && id.chars().all(|digit| digit.is_ascii_hexdigit()) { id } else { UNKNOWN }
                    .to_owned(),
            );
        }
        match self.file(run, "packed-refs") {
            Some(packed) => {
                packed.lines().find_map(|line| Some(line.strip_suffix(reference)?.strip_suffix(' ')?.to_owned()))
            }
            None if run.shell.disk.is_dir(&dir.join("reftable")) => {
                self.ask(run, &["rev-parse", "--verify", reference]).map(|id| id.trim().to_owned())
            }
            None => None,
        }
    }

    /// Whether the full ref exists only because this command makes it.
    pub fn has_just_made(&self, run: &Run, reference: &str) -> bool {
        let Some(path) = self.repo.as_ref().map(|repo| repo.common_dir.join(reference)) else { return false };
        let is_packed =
            || self.file(run, "packed-refs").is_some_and(|packed| packed.lines().any(|line| line.ends_with(reference)));
        let is_table = || path.ancestors().any(|dir| run.shell.disk.is_dir(&dir.join("reftable")));
        run.shell.disk.made.contains_key(&path)
            && run.shell.disk.real.kind(&path).is_none()
            && !is_packed()
            && !is_table()
    }

    /// Notes that the command makes or moves the full ref.
    pub fn moves(&self, run: &mut Run, reference: &str) {
        if let Some(repo) = &self.repo {
            run.shell.disk.made.insert(repo.common_dir.join(reference), Made::File(UNKNOWN.to_owned()));
        }
    }

    /// `-` is known only if this command has switched before.
    pub fn switches_to(&self, run: &mut Run, branch: &str) {
        let Some(repo) = &self.repo else { return };
        let left = self.branch(run).map_or(UNKNOWN.into(), |name| disarmed(&name).into_owned());
        let previous = run.shell.disk.made.insert(repo.git_dir.join("@{-1}"), Made::File(left));
        let branch = match (branch, &previous) {
            ("-", Some(Made::File(previous))) => previous,
            ("-", _) => UNKNOWN,
            _ => branch,
        };
        run.shell.disk.made.insert(repo.git_dir.join("HEAD"), Made::File(format!("ref: refs/heads/{branch}\n")));
    }

    /// Starts git, which must only read.
    pub fn ask(&self, run: &Run, args: &[&str]) -> Option<String> {
        let dir: &Path = self.cwd.as_ref().filter(|_| self.repo.is_some() && args.iter().all(|arg| is_known(arg)))?;
        let args: Vec<String> = args.iter().map(|arg| as_pathspec(arg)).collect();
        let args: Vec<&str> = args.iter().map(String::as_str).collect();
        let output = run.shell.may_start_git().then(|| run.shell.disk.git(dir, &args))??;
        Some(String::from_utf8_lossy(&output).into_owned())
    }
}

/// A name that is not UTF-8 can only be given as a pattern, in which its brackets no longer stand for themselves.
fn as_pathspec(word: &str) -> String {
    match word.contains(char::REPLACEMENT_CHARACTER) {
        true => word.replace([char::REPLACEMENT_CHARACTER, '[', ']', '\\'], "*"),
        false => word.to_owned(),
    }
}
