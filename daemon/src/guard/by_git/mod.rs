//! Tells ordinary git work from a change that only passes through git.
//!
//! A change is git's if git's own state explains it, if the new content comes from somewhere trusted, and if the
//! old content can still be had from git. After a failure of git, which the inventory keeps, no answer counts.

mod history;
mod merge;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use approvald_core::file_time::changed_at;
use approvald_schema::Time;
use approvald_schema::hunk::FileData;

use self::history::History;
use crate::worktrees::{Inventory, Staged};

/// File times come from a clock that may lag by this many milliseconds, or by a second on some file systems.
const CLOCK_SLACK: u64 = 1000;

/// What the calls that were running could have done.
#[derive(Debug, Default)]
pub struct Hands {
    /// When the first of them began.
    pub since: Time,
    /// One runs `git stash`.
    pub stash: bool,
    /// Something other than git may have written the file.
    pub other: bool,
    /// The words of the git commands, some of which name commits.
    pub words: Vec<String>,
    /// The stashes that there were, since a popped one has no name afterwards.
    pub stashes: Vec<String>,
}

pub struct Question<'a> {
    pub path: &'a Path,
    pub before: Option<&'a FileData>,
    pub after: Option<&'a FileData>,
    /// Git made the old content too, as it does conflict markers, so none of it is a person's work.
    pub before_by_git: bool,
    pub hands: &'a Hands,
    /// Whether this content of the file was accounted for, or found in a breach, if it has been seen.
    pub accounted: &'a dyn Fn(&[u8]) -> Option<bool>,
    /// Whether an agent's call may have been running at this time.
    pub busy: &'a dyn Fn(Time) -> bool,
}

/// Answers the questions of one check, asking each repository for its history once.
pub struct Git<'a> {
    inventory: &'a Inventory<'a>,
    histories: HashMap<PathBuf, History<'a>>,
}

/// Where a change has got to besides the worktree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Index,
    Commit,
}

impl<'a> Git<'a> {
    pub fn over(inventory: &'a Inventory<'a>) -> Self {
        Self { inventory, histories: HashMap::new() }
    }

    /// The history of the repository that tracks `path`, if git has written its index since then. Git does so
    /// whenever it changes the checkout, which spares starting it for most changes.
    fn active<'p>(&mut self, path: &'p Path, since: Time) -> Option<(&History<'a>, &'p Path)> {
        let (holding, relative) = self.inventory.find(path)?;
        let index = holding.worktrees.stat(&holding.repo.git_dir.join("index")).ok()??;
        if changed_at(&index).0 + CLOCK_SLACK < since.0 {
            return None;
        }
        Some((self.histories.entry(holding.repo.root.clone()).or_insert_with(|| History::new(holding)), relative))
    }

    pub fn made(&mut self, question: &Question) -> bool {
        let found = self.active(question.path, question.hands.since);
        found.and_then(|(history, path)| Inquiry { history, path, question }.made()).unwrap_or(false)
    }

    /// Whether the index or the last commit holds `after` where the file held `before`.
    pub fn reach(
        &mut self,
        path: &Path,
        since: Time,
        before: Option<&FileData>,
        after: Option<&FileData>,
    ) -> Option<Reach> {
        let (history, path) = self.active(path, since)?;
        let (before, after) = (history.files.identify(path, before)?, history.files.identify(path, after)?);
        if before == after {
            None
        } else if history.committed(path)? == after && (after.is_some() || history.last_change(path).is_some()) {
            Some(Reach::Commit)
        } else {
            let tracked = after.is_some() || history.committed(path)?.is_some();
            (tracked && history.files.staged(path)? == Staged::One(after)).then_some(Reach::Index)
        }
    }

    /// Content that was staged or committed at the path during the calls, though the file is as it was.
    pub fn smuggled(&mut self, question: &Question) -> Option<FileData> {
        let (history, path) = self.active(question.path, question.hands.since)?;
        let inquiry = Inquiry { history, path, question };
        let staged = match history.files.staged(path)? {
            Staged::One(entry) => entry,
            Staged::Unmerged(_) => None,
        };
        let now = history.files.identify(path, question.after)?;
        let entries = [history.committed(path)?, staged].into_iter().flatten();
        let fresh = |id: &str| history.born(id).is_some_and(|born| born >= question.hands.since);
        let entry = entries.into_iter().find(|entry| Some(entry) != now.as_ref() && fresh(&entry.id))?;
        let bytes = history.blob(&entry.id)?;
        let data = FileData { bytes, mode: entry.mode };
        let merged = !inquiry.authored() && inquiry.is_merge(&data);
        (!inquiry.is_trusted(&entry.id, &data.bytes) && !merged).then_some(data)
    }
}

struct Inquiry<'a> {
    history: &'a History<'a>,
    /// From the top of the worktree.
    path: &'a Path,
    question: &'a Question<'a>,
}

impl Inquiry<'_> {
    fn made(&self) -> Option<bool> {
        let Self { history, path, question: &Question { hands, after: content, .. } } = *self;
        if content.is_some_and(|data| (self.question.accounted)(&data.bytes) == Some(false)) {
            return Some(false);
        }
        let (before, after) =
            (history.files.identify(path, self.question.before)?, history.files.identify(path, content)?);
        if before == after {
            // Writing a file anew resets the permission bits that git does not record.
            return Some(!hands.other);
        }
        let committed = history.committed(path)? == after;
        let placed = match history.files.staged(path)? {
            _ if committed => !(hands.other && self.authored()),
            Staged::Unmerged(_) => true,
            _ if hands.stash || !hands.other => true,
            Staged::One(staged) if staged == after => history.is_merging(),
            // These put uncommitted work aside and back by themselves, if they are set to.
            Staged::One(_) => hands.words.iter().any(|word| ["pull", "rebase", "merge"].contains(&word.as_str())),
        };
        if !placed {
            return Some(false);
        }
        let lost = |id: &str| !self.question.before_by_git && !history.remembers(path, id);
        let exact = match (&after, content) {
            (Some(entry), Some(data)) => self.is_trusted(&entry.id, &data.bytes),
            // A deletion that is neither staged nor committed is git's only if a stash holds it.
            _ => committed || !hands.other || history.is_merging() || history.lacks(path, &hands.stashes),
        };
        Some(match content {
            _ if exact && (committed || !hands.other) => !before.is_some_and(|entry| lost(&entry.id)),
            Some(data) => self.is_merge(data),
            None => exact && !before.is_some_and(|entry| lost(&entry.id)),
        })
    }

    /// Whether one of the calls made the commit that last changed the file, and not by replaying another.
    fn authored(&self) -> bool {
        self.history.last_change(self.path).is_some_and(|commit| {
            self.history.born(&commit).is_some_and(|born| born >= self.question.hands.since)
                && !self.history.is_replayed(&commit)
                && !self.history.has_fetched_commit(&commit)
        })
    }

    /// Content that the guard has accounted for, that entered the repository while no agent ran, or that was fetched.
    fn is_trusted(&self, id: &str, bytes: &[u8]) -> bool {
        (self.question.accounted)(bytes).unwrap_or_else(|| match self.history.born(id) {
            Some(born) if (self.question.busy)(born) => self.history.has_fetched_blob(self.path, id),
            Some(_) => true,
            None => self.history.holds(self.path, id),
        })
    }

    fn is_merge(&self, data: &FileData) -> bool {
        let Question { hands, before, before_by_git, .. } = *self.question;
        let ids = self.history.sources(self.path, &hands.words, &hands.stashes);
        let load = |id: &String| self.history.blob(id).filter(|bytes| self.is_trusted(id, bytes));
        let mut sources: Vec<Vec<u8>> = ids.iter().filter_map(load).collect();
        sources.extend(before.filter(|_| before_by_git).map(|before| before.bytes.clone()));
        merge::explains(before.map_or(&[], |before| &before.bytes), &sources, &data.bytes)
    }
}
