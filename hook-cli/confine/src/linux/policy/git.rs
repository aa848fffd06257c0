//! Git's own files, and what the git that wants to write is doing.

use std::ffi::OsStr;
use std::path::Path;

use super::within;
use crate::system::process::{self, Stat};

/// The names by which [`file`] tells paths apart.
pub const NAMES: [&str; 5] = [".git", "hooks", "config", "config.worktree", "commondir"];

/// The subcommands that bring the worktree in line with a commit or the index.
const CHECKS_OUT: &str = "checkout switch restore reset merge pull rebase stash cherry-pick revert am clone worktree \
                          submodule submodule--helper bisect sparse-checkout read-tree";

const TALKS_TO_REMOTES: &str = "push pull fetch clone ls-remote remote submodule lfs";
const SIGNS: &str = "commit tag merge pull rebase cherry-pick revert am";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GitFile {
    Hook,
    Config,
    /// It says where the repository is, and so which hooks and config count.
    Pointer,
    Other,
}

/// What it is, if it is or lies in a repository's own folder.
pub fn file(path: &Path, repository: Option<&Path>) -> Option<GitFile> {
    let names: Vec<&OsStr> = path.iter().collect();
    let ours = repository.filter(|repository| within(path, repository)).map(|repository| repository.iter().count());
    let start = ours.or_else(|| Some(names.iter().position(|name| name.eq_ignore_ascii_case(".git"))? + 1))?;
    let below: Vec<String> = names[start..].iter().map(|name| name.to_string_lossy().to_ascii_lowercase()).collect();
    let below: Vec<&str> = below.iter().map(String::as_str).collect();
    // A branch may be called anything.
    let is_ref = below.iter().any(|name| matches!(*name, "refs" | "logs"));
    Some(match below.as_slice() {
        [] | ["commondir"] | ["worktrees", _, "commondir"] => GitFile::Pointer,
        [.., "hooks", name] if name.ends_with(".sample") => GitFile::Other,
        ["hooks", ..] => GitFile::Hook,
        ["config" | "config.worktree"] | ["worktrees", _, "config.worktree"] => GitFile::Config,
        ["modules", .., "config" | "config.worktree"] if !is_ref => GitFile::Config,
        ["modules", ..] if !is_ref && below.contains(&"hooks") => GitFile::Hook,
        _ => GitFile::Other,
    })
}

pub fn is_git(pid: u32) -> bool {
    process::program(pid as i32).file_name().is_some_and(|name| name == "git")
}

/// `git status` refreshes the index of another repository if it can.
pub fn is_optional_lock(path: &Path, caller: u32) -> bool {
    let only_looks = || is_any("status diff describe", subcommand(&process::arguments(caller as i32)));
    path.ends_with("index.lock") && is_git(caller) && only_looks()
}

/// What a process is doing if it is git, with the gits that started it.
#[derive(Default)]
pub struct GitWork {
    pub checks_out: bool,
    /// It makes or removes worktrees or submodules.
    pub moves_worktrees: bool,
    /// It is `git worktree`.
    pub manages_worktrees: bool,
}

impl GitWork {
    pub fn of(caller: u32) -> Self {
        let mut work = Self::default();
        let lineage = std::iter::successors(Stat::of(caller as i32), |process| Stat::of(process.parent));
        for git in lineage.take_while(|process| is_git(process.pid as u32)) {
            let arguments = process::arguments(git.pid);
            let subcommand = subcommand(&arguments);
            work.checks_out |= is_any(CHECKS_OUT, subcommand);
            work.moves_worktrees |= is_any("worktree submodule submodule--helper clone init mv rm", subcommand);
            work.manages_worktrees |= subcommand == "worktree";
        }
        work
    }
}

/// The names under which the table of credentials knows this git command.
pub fn needs(words: &[String], home: &Path, repository: Option<&Path>) -> Vec<&'static str> {
    let subcommand = subcommand(words);
    let is_set_to_sign = || {
        let own = repository.map(|repository| repository.join("config"));
        let mut files = [home.join(".gitconfig"), home.join(".config/git/config")].into_iter().chain(own);
        let says_so = |text: String| ["gpgsign", "signingkey"].iter().any(|key| text.to_lowercase().contains(key));
        files.any(|file| file.is_file() && std::fs::read_to_string(file).is_ok_and(says_so))
    };
    let remote = is_any(TALKS_TO_REMOTES, subcommand).then_some("git-remote");
    remote.into_iter().chain((is_any(SIGNS, subcommand) && is_set_to_sign()).then_some("git-sign")).collect()
}

fn subcommand(words: &[String]) -> &str {
    let mut words = words.iter().skip(1);
    while let Some(word) = words.next() {
        match word.as_str() {
            "-c" | "-C" | "--git-dir" | "--work-tree" | "--namespace" => _ = words.next(),
            word if word.starts_with('-') => {}
            word => return word,
        }
    }
    ""
}

fn is_any(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}
