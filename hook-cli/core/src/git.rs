//! Starts git so that neither the caller's environment nor the repository's hooks choose what runs.

use std::path::Path;
use std::process::{Command, Stdio};

/// A project can set the hook's `PATH`, so git is looked for only here.
const SEARCH: &str = "/usr/local/bin:/opt/homebrew/bin:/usr/bin:/bin:/run/current-system/sw/bin";

/// `user_home` is where git finds the user's own configuration, such as their ignore rules.
pub fn command(user_home: &Path, dir: &Path) -> Command {
    // Given a bare name and another `PATH`, std would fork, which copies the caller's page tables.
    let found = std::env::split_paths(SEARCH).map(|dir| dir.join("git")).find(|program| program.is_file());
    let mut git = Command::new(found.unwrap_or_else(|| "git".into()));
    git.env_clear().env("PATH", SEARCH).env("HOME", user_home).env("LC_ALL", "C");
    git.env("GIT_OPTIONAL_LOCKS", "0").env("GIT_TERMINAL_PROMPT", "0").env("GIT_NO_LAZY_FETCH", "1");
    git.args(["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null", "--no-replace-objects", "-C"]).arg(dir);
    git.stdin(Stdio::null());
    git
}
