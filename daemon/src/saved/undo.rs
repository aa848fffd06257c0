//! Everything that one agent session destroyed since some time, as it was before the first call that took it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use approvald_core::saved::{Committed, Entry, SavedFile, SavedTip};
use approvald_schema::event::Host;
use approvald_schema::hunk::Mode;
use approvald_schema::statement::Lost;
use approvald_schema::{Digest, Time};
use serde::Serialize;

use super::restore::{Present, Restoration, Returning, Source, versions};
use super::tips::{Naming, is_stash, new_branch};
use super::{SavedWork, name};
use crate::text::escape;

/// A file that was written this long after a call began was not written by that call, as a rule.
const CALL_SPAN: Duration = Duration::from_secs(60);

/// An agent session for whose calls work was saved.
#[derive(Clone, Debug)]
pub struct Session {
    pub id: String,
    pub host: Host,
    /// Those of its latest such call.
    pub worktree: PathBuf,
    pub time: Time,
    pub calls: usize,
}

pub struct Undo {
    pub restoration: Restoration,
    pub view: UndoView,
}

/// The texts are safe to show.
#[derive(Debug, Default, Serialize)]
pub struct UndoView {
    /// Stands for exactly what would be written, and over what.
    pub plan: Digest,
    /// Those that something comes back from, oldest first.
    pub calls: Vec<CallView>,
    pub files: Vec<FileView>,
    pub tips: Vec<String>,
    /// What cannot be put back, and why.
    pub problems: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct CallView {
    pub entry: Digest,
    pub time: Time,
    pub command: String,
}

#[derive(Debug, Serialize)]
pub struct FileView {
    pub path: String,
    pub state: State,
    /// How many other contents later calls destroyed at this path. They stay in the store.
    pub later_versions: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Missing,
    Overwritten,
    /// Somebody, perhaps the person, has written the file since the session last destroyed it.
    EditedSince,
}

impl Undo {
    /// Completes the view with what the restoration alone decides.
    fn new(restoration: Restoration, view: UndoView) -> Self {
        let tips = restoration.tips.iter().map(|(tip, naming)| describe_tip(tip, *naming)).collect();
        Self { view: UndoView { plan: fingerprint(&restoration), tips, ..view }, restoration }
    }
}

impl CallView {
    fn of(time: Time, entry: &Entry) -> Self {
        Self { entry: entry.id, time, command: escape(&entry.command) }
    }
}

impl UndoView {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.tips.is_empty()
    }
}

/// What the calls did to one path.
struct History {
    first: Returning,
    /// The index of the call that `first` is from.
    call: usize,
    last: Time,
    later: BTreeSet<Digest>,
}

impl SavedWork {
    /// The most recent first.
    pub fn sessions(&self, since: Time) -> anyhow::Result<Vec<Session>> {
        let mut sessions: BTreeMap<String, Session> = BTreeMap::new();
        for (time, entry) in self.calls(since)? {
            let Some(agent) = entry.agent else { continue };
            let calls = sessions.get(&agent.session).map_or(0, |session| session.calls) + 1;
            let session = Session { id: agent.session, host: agent.host, worktree: entry.worktree.0, time, calls };
            sessions.insert(session.id.clone(), session);
        }
        let mut sessions: Vec<Session> = sessions.into_values().collect();
        sessions.sort_by_key(|session| std::cmp::Reverse(session.time));
        Ok(sessions)
    }

    /// The entries of calls that were let through, each with the first such time since `since`, oldest first.
    fn calls(&self, since: Time) -> anyhow::Result<Vec<(Time, Entry)>> {
        let first_run = |entry: Entry| Some((*entry.ran.iter().find(|time| **time >= since)?, entry));
        let mut calls: Vec<(Time, Entry)> = self.all_entries()?.into_iter().filter_map(first_run).collect();
        calls.sort_by_key(|(time, entry)| (*time, entry.id));
        Ok(calls)
    }

    /// What a decision to put `lost` back would do. Changes nothing.
    pub fn plan(&self, lost: &Lost) -> anyhow::Result<Undo> {
        match lost {
            Lost::Session { session, since } => self.undo(session, *since, &[]),
            Lost::Entry { entry } => self.undo_entry(&self.find(&entry.to_string())?),
        }
    }

    fn undo_entry(&self, entry: &Entry) -> anyhow::Result<Undo> {
        let mut restoration = self.restoration(entry, &[], false)?;
        restoration.files.retain(is_lost);
        restoration.tips.clear();
        self.add_tips(entry, &mut restoration);
        let files = restoration.files.iter().map(|file| self.file_view(&entry.worktree.0, file, entry.time)).collect();
        let view = UndoView { calls: vec![CallView::of(entry.time, entry)], files, ..UndoView::default() };
        Ok(Undo::new(restoration, view))
    }

    /// Changes nothing. With `within`, only the files at or below those paths count.
    pub fn undo(&self, session: &str, since: Time, within: &[PathBuf]) -> anyhow::Result<Undo> {
        let is_wanted = |path: &Path| within.is_empty() || within.iter().any(|top| path.starts_with(top));
        let mut calls = self.calls(since)?;
        calls.retain(|(_, entry)| entry.agent.as_ref().is_some_and(|agent| agent.session == session));
        let (mut restoration, mut view) = (Restoration::default(), UndoView::default());
        let (mut histories, mut used) = (BTreeMap::new(), BTreeSet::new());
        for (index, (time, entry)) in calls.iter().enumerate() {
            if let Err(gone) = self.ensure_worktree(entry) {
                view.problems.push(escape(&format!("{}: {gone}", entry.id.short())));
                continue;
            }
            restoration.worktree.clone_from(&entry.worktree.0);
            restoration.folders.add(entry, is_wanted);
            let last = entry.ran.last().copied().unwrap_or(*time);
            for file in self.destroyed(entry, last, &mut view.problems).into_iter().filter(|file| is_wanted(&file.path))
            {
                note(&mut histories, file, index, last);
            }
            if within.is_empty() && self.add_tips(entry, &mut restoration) {
                used.insert(index);
            }
        }
        for History { first, call, last, later } in histories.into_values().filter(|it| is_lost(&it.first)) {
            let file = self.file_view(&restoration.worktree, &first, last);
            view.files.push(FileView { later_versions: later.len(), ..file });
            restoration.files.push(first);
            used.insert(call);
        }
        view.calls = used.into_iter().map(|index| CallView::of(calls[index].0, &calls[index].1)).collect();
        Ok(Undo::new(restoration, view))
    }

    /// What the entry's call took, which last ran at `time`.
    fn destroyed(&self, entry: &Entry, time: Time, problems: &mut Vec<String>) -> Vec<Returning> {
        // If the call may never have touched a file, a later change to it is somebody else's.
        let is_its_doing = |file: &&SavedFile| !file.guessed || !self.was_written_after(&file.path.0, time);
        let saved = versions(entry.files.iter().filter(is_its_doing).collect(), false);
        let mut files: Vec<Returning> = saved.into_iter().map(|file| self.returning(file)).collect();
        for committed in &entry.committed {
            match self.missing_of(committed) {
                Ok(missing) => files.extend(missing),
                Err(error) => problems.push(escape(&format!("{}: {error}", entry.id.short()))),
            }
        }
        files
    }

    /// The deleted files that are still missing, as the commit has them.
    fn missing_of(&self, committed: &Committed) -> std::io::Result<Vec<Returning>> {
        let (top, repository) = (&committed.worktree.0, &committed.repository.0);
        let deleted: BTreeSet<&Path> = committed.paths.iter().map(|path| path.0.as_path()).collect();
        let git = self.git_objects(repository).args(["ls-tree", "-r", "-z", "--end-of-options", &committed.commit]);
        let file = |line: &[u8]| {
            let (facts, name) = line.split_at(memchr::memchr(b'\t', line)?);
            let [mode, "blob", object] = str::from_utf8(facts).ok()?.split(' ').collect::<Vec<_>>()[..] else {
                return None;
            };
            let path = top.join(OsStr::from_bytes(&name[1..]));
            let is_missing =
                path.ancestors().any(|above| deleted.contains(above)) && matches!(self.worktrees.stat(&path), Ok(None));
            let source = Source::Git { repository: repository.clone(), object: object.to_owned() };
            let mode = Mode(u32::from_str_radix(mode, 8).ok()?);
            is_missing.then_some(Returning {
                path,
                mode,
                source,
                secret: false,
                staged: false,
                present: Present::Missing,
            })
        };
        Ok(git.bytes()?.split(|byte| *byte == 0).filter_map(file).collect())
    }

    /// Returns whether the entry has any that is lost. Of a branch, only the first tip comes back.
    fn add_tips(&self, entry: &Entry, restoration: &mut Restoration) -> bool {
        let before = restoration.tips.len();
        // Oldest first, so that stashes get their order back.
        for tip in entry.tips.iter().rev() {
            let is_known = restoration.tips.iter().any(|(known, _)| {
                (&known.worktree, &known.reference) == (&tip.worktree, &tip.reference)
                    && (known.object == tip.object || !is_stash(tip))
            });
            if let Some(naming) = self.naming(tip).filter(|_| !is_known) {
                restoration.tips.push((tip.clone(), naming));
            }
        }
        restoration.tips.len() > before
    }

    fn file_view(&self, worktree: &Path, file: &Returning, destroyed: Time) -> FileView {
        let state = match file.present {
            Present::Missing => State::Missing,
            _ if self.was_written_after(&file.path, destroyed) => State::EditedSince,
            _ => State::Overwritten,
        };
        FileView { path: name(worktree, &file.path, file.staged), state, later_versions: 0 }
    }

    fn was_written_after(&self, path: &Path, call: Time) -> bool {
        let written = self.worktrees.stat(path).ok().flatten().and_then(|found| u64::try_from(found.mtime()).ok());
        written.is_some_and(|seconds| Time(0).plus(Duration::from_secs(seconds)) > call.plus(CALL_SPAN))
    }
}

fn note(histories: &mut BTreeMap<PathBuf, History>, file: Returning, call: usize, time: Time) {
    let Some(history) = histories.get_mut(&file.path) else {
        histories.insert(file.path.clone(), History { first: file, call, last: time, later: BTreeSet::new() });
        return;
    };
    history.last = history.last.max(time);
    if let Source::Store(blob) = file.source
        && file.source != history.first.source
    {
        history.later.insert(blob);
    }
}

/// A version that only the index held does not replace a file.
fn is_lost(file: &Returning) -> bool {
    !file.is_in_place() && (!file.staged || file.present == Present::Missing)
}

fn describe_tip(tip: &SavedTip, naming: Naming) -> String {
    escape(&match naming {
        Naming::Own => format!("{} at {:.12}", tip.reference, tip.object),
        Naming::NewBranch => format!("what {} was, as the new branch {}", tip.reference, new_branch(tip)),
    })
}

fn fingerprint(restoration: &Restoration) -> Digest {
    let files: Vec<_> =
        restoration.files.iter().map(|file| (&file.path, file.mode, &file.source, file.present)).collect();
    // It is only ever compared with one that the same program made.
    Digest::of(format!("{files:?} {:?}", restoration.tips))
}
