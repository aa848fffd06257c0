//! Which git the hook and the daemon run. Neither can go by its own `PATH`, so setup records the person's.

use std::fs;
use std::path::Path;

use anyhow::Context;
use approvald_core::Home;
use approvald_core::git::{Failure, Git};

/// The major and minor number of the oldest git that the tests run.
pub const OLDEST: (u32, u32) = (2, 34);

/// Records the git on `PATH`, if it works without this shell's environment. Its symlinks stay unresolved, since a
/// package manager keeps those, and not their targets, across an upgrade.
pub fn record(home: &Home, user_home: &Path) -> anyhow::Result<()> {
    let Some(program) = super::find_program("git").filter(|program| version(program, user_home).is_ok()) else {
        return Ok(());
    };
    let (link, draft) = (home.git(), home.git().with_extension("new"));
    _ = fs::remove_file(&draft);
    let linked = std::os::unix::fs::symlink(program, &draft).and_then(|()| fs::rename(&draft, &link));
    linked.with_context(|| format!("cannot write {}", link.display()))
}

/// Such as `2.39.3 (Apple Git-146)`.
pub fn version(program: &Path, user_home: &Path) -> Result<String, Failure> {
    let said = Git::of(program, user_home, Path::new("/")).args(["version"]).text()?;
    Ok(said.trim_start_matches("git version ").to_owned())
}

pub fn is_too_old(version: &str) -> bool {
    let mut numbers = version.split('.').map(|number| number.parse::<u32>().ok());
    numbers.next().flatten().zip(numbers.next().flatten()).is_some_and(|found| found < OLDEST)
}
