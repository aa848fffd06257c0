//! From a file's two states to hunks, and back.

mod cover;
mod diff;
mod merge;
#[cfg(test)]
mod tests;

use approvald_log::Sealer;
use approvald_schema::hunk::{Change, Hunk};
use approvald_schema::request::{FileChange, GitFacts};

pub use self::cover::cover;
pub use self::diff::diff;
pub use self::merge::merge;

/// One file's entry in a request or a change record. A secret file's blob ids would give its content away.
pub fn seal(
    sealer: &mut Sealer,
    path: &str,
    changes: Vec<Change>,
    secret: bool,
    git: Option<GitFacts>,
) -> anyhow::Result<FileChange> {
    let seal = |change| sealer.seal(&Hunk { path: path.to_owned(), change }, secret);
    let hunks = changes.into_iter().map(seal).collect::<Result<_, _>>()?;
    Ok(FileChange { path: path.to_owned(), hunks, git: git.filter(|_| !secret) })
}
