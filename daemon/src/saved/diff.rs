//! What putting saved files back would change.

use approvald_schema::Digest;
use approvald_schema::hunk::{FileData, Hunk};

use super::restore::{Present, Restoration, Returning};
use super::{SavedWork, name};
use crate::card::HunkView;
use crate::hunks;
use crate::text::escape;

/// The largest file whose lines are shown.
const MAX_SHOWN: usize = 1 << 20;

/// From a file as it is now to the saved one. The texts are safe to show.
pub struct FileDiff {
    pub path: String,
    pub hunks: Vec<HunkView>,
    /// Why there are no hunks.
    pub remark: Option<String>,
}

impl SavedWork {
    /// Of the files that differ, one at a time. Secrets are masked unless `reveal`.
    pub fn differences(&self, restoration: &Restoration, reveal: bool) -> impl Iterator<Item = FileDiff> {
        restoration.files.iter().filter_map(move |file| {
            let path = name(&restoration.worktree, &file.path, file.staged);
            match self.hunks(file, reveal) {
                Ok(hunks) if hunks.is_empty() => None,
                Ok(hunks) => Some(FileDiff { path, hunks, remark: None }),
                Err(_) if file.is_in_place() => None,
                Err(why) => Some(FileDiff { path, hunks: Vec::new(), remark: Some(escape(&format!("{why:#}"))) }),
            }
        })
    }

    fn hunks(&self, file: &Returning, reveal: bool) -> anyhow::Result<Vec<HunkView>> {
        let (now, saved) = (self.worktrees.read(&file.path)?, self.content(file)?);
        let is_text = |data: &FileData| data.bytes.len() <= MAX_SHOWN && !data.bytes.contains(&0);
        let state = if file.present == Present::Missing { "is missing" } else { "differs" };
        anyhow::ensure!(now.iter().chain([&saved]).all(is_text), "it {state}, and is binary or too large to show");
        let view = |change| {
            let hunk = Hunk { path: String::new(), change };
            HunkView::new("", Digest::default(), &hunk, file.secret, reveal)
        };
        Ok(hunks::diff(now.as_ref(), Some(&saved)).into_iter().map(view).collect())
    }
}
