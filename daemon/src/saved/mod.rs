//! Brings saved work back, for the command line and for the inbox. None of it needs the daemon.
//!
//! One entry, or an [`Undo`] of many, gives a [`Restoration`]. That is shown, and then carried out.

mod diff;
mod folders;
mod moved;
mod restore;
mod tips;
mod undo;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use approvald_core::Home;
use approvald_core::saved::{Cause, Entry, Store};
use approvald_schema::config::{SavedConfig, Span};

pub use self::moved::move_entry;
pub use self::restore::{Restoration, Restored, versions};
pub use self::undo::{Session, State, Undo, UndoView};
use crate::text::{escape, mask};
use crate::worktrees::Worktrees;

/// How many of an entry's paths its summary names.
const NAMED: usize = 3;

pub struct SavedWork {
    pub store: Store,
    pub worktrees: Worktrees,
    /// The folder that the person is in, which helps to find a project that has moved.
    here: Option<PathBuf>,
}

impl SavedWork {
    pub fn new(home: &Home, user_home: &Path, here: Option<PathBuf>) -> Self {
        // Looking for lost work must not be what makes an entry expire.
        let unbounded = SavedConfig { keep: Span(Duration::MAX), max_store_mib: u64::MAX, ..SavedConfig::default() };
        Self { store: Store::new(home, unbounded), worktrees: Worktrees::new(user_home), here }
    }

    /// Those with content, newest first.
    pub fn entries(&self) -> anyhow::Result<Vec<Entry>> {
        Ok(self.all_entries()?.into_iter().filter(Entry::has_content).collect())
    }

    /// With credentials in their commands masked, and with the paths that their projects have now.
    fn all_entries(&self) -> anyhow::Result<Vec<Entry>> {
        let mut entries = self.store.all_entries().context("cannot read the store of saved work")?;
        entries.iter_mut().for_each(|entry| entry.command = mask(&entry.command));
        self.follow_moves(&mut entries);
        Ok(entries)
    }

    pub fn find(&self, prefix: &str) -> anyhow::Result<Entry> {
        let mut found = self.entries()?;
        found.retain(|entry| entry.id.to_string().starts_with(&prefix.to_ascii_lowercase()));
        let count = found.len();
        ensure!(count < 2, "{count} saved entries have an id that starts with {prefix:?}; give more of it");
        found.pop().with_context(|| format!("no saved entry has the id {prefix:?}; see `approvald saved list`"))
    }
}

/// A path as a person knows it, and safe to show.
pub fn name(worktree: &Path, path: &Path, staged: bool) -> String {
    escape(&path.strip_prefix(worktree).unwrap_or(path).to_string_lossy()) + if staged { " (staged)" } else { "" }
}

/// The first few files and refs that the entry holds, safe to show.
pub fn summary(entry: &Entry) -> String {
    let files = entry.files.iter().map(|file| name(&entry.worktree.0, &file.path.0, file.staged));
    let mut names: Vec<String> = files.chain(entry.tips.iter().map(|tip| escape(&tip.reference))).take(NAMED).collect();
    let more = entry.files.len() + entry.tips.len() - names.len();
    names.extend((more > 0).then(|| format!("and {more} more")));
    names.join(", ")
}

/// How the saved files stand to the entry's command.
pub fn occasion(cause: Cause) -> &'static str {
    match cause {
        Cause::Discard => "before",
        Cause::Breach => "undone after",
        Cause::Replaced => "replaced by",
    }
}
