//! What an edit tool's call would do to each file, as the files are now.

use std::path::{Path, PathBuf};

use approvald_classifier::paths::{resolve, resolve_parent};
use approvald_core::predict::predict;
use approvald_core::situation::Situation;
use approvald_log::Sealer;
use approvald_schema::assessment::Verdict;
use approvald_schema::call::{Action, Call, EditOp, FileEdit};
use approvald_schema::event::Host;
use approvald_schema::hunk::{Change, FileData, Hunk, apply};
use approvald_schema::request::FileChange;

use super::gated::Judged;
use super::words;
use crate::hunks;
use crate::worktrees::{Inventory, Worktrees};

/// The most that the files of one request may hold, before or after the change.
pub const MAX_BYTES: usize = 8 << 20;

pub struct Proposal {
    pub path: PathBuf,
    pub before: Option<FileData>,
    /// At `moved_to`, if the file moves.
    pub after: Option<FileData>,
    pub moved_to: Option<PathBuf>,
    pub hunks: Vec<Hunk>,
    pub secret: bool,
    /// The call needs a grant for this file. Otherwise it is shown only because it comes in the same patch.
    pub gated: bool,
}

/// The error is the whole text for the agent.
pub fn propose(worktrees: &Worktrees, judged: &Judged<'_>, edits: &[FileEdit]) -> Result<Vec<Proposal>, String> {
    let Judged { agent, call, situation, assessment, .. } = judged;
    let alone = |edit: &FileEdit| Call { action: Action::Edit { edits: vec![edit.clone()] }, ..Call::clone(call) };
    let gated = |edit| edits.len() == 1 || situation.assess(&alone(edit)).verdict() > Verdict::Pass;
    let gated: Vec<bool> = edits.iter().map(gated).collect();
    let gated_as_a_whole = !gated.contains(&true) || assessment.deciding().iter().any(|reason| reason.part.is_none());

    let mut proposals: Vec<Proposal> = Vec::new();
    let mut size = 0;
    for (edit, gated) in edits.iter().zip(gated) {
        let gated = gated || gated_as_a_whole;
        match files_of(worktrees, situation, agent.host, edit) {
            Ok(files) => {
                for (path, before, after, moved_to) in files {
                    size += [&before, &after].into_iter().flatten().map(|file| file.bytes.len()).max().unwrap_or(0);
                    if size > MAX_BYTES {
                        return Err(words::too_large(&path, MAX_BYTES));
                    }
                    if proposals.iter().any(|other| other.path == path) {
                        return Err(words::inexact(&path, "The call changes it twice. Change it once."));
                    }
                    let secret = std::iter::once(&path).chain(&moved_to).any(|path| situation.is_secret(path));
                    let hunks = hunks_of(&path, before.as_ref(), after.as_ref(), moved_to.as_deref())?;
                    proposals.push(Proposal { path, before, after, moved_to, hunks, secret, gated });
                }
            }
            Err(text) if gated => return Err(text),
            Err(_) => {}
        }
    }
    proposals.retain(|proposal| !proposal.hunks.is_empty());
    if proposals.is_empty() { Err(words::NO_CHANGE.to_owned()) } else { Ok(proposals) }
}

/// A path, what it holds before and after, and where it moves to.
type Touched = (PathBuf, Option<FileData>, Option<FileData>, Option<PathBuf>);

fn files_of(worktrees: &Worktrees, situation: &Situation, host: Host, edit: &FileEdit) -> Result<Vec<Touched>, String> {
    let read = |path: &Path| worktrees.read(path).map_err(|error| words::unreadable(path, &error));
    let machine = situation.machine();
    let (path, moved_to) = match &edit.op {
        EditOp::Delete => (resolve_parent(machine, &edit.path), None),
        EditOp::Patch { move_to: Some(to), .. } => (resolve(machine, &edit.path), Some(resolve(machine, to))),
        _ => (resolve(machine, &edit.path), None),
    };
    let moved_to = moved_to.filter(|to| *to != path);
    let before = read(&path)?;
    let after = predict(host, &edit.op, before.as_ref());
    // One answer for a miss and for a match that changes nothing, or guesses at the content would cost nothing.
    if situation.is_secret(&path) && moved_to.is_none() && after.as_ref().ok().is_none_or(|after| *after == before) {
        return Err(words::inexact(&path, "Make an edit that matches the file exactly and changes it."));
    }
    let after = after.map_err(|why| words::inexact(&path, &why.0))?;
    let mut files = Vec::new();
    if let Some(to) = &moved_to {
        // A move overwrites what is in its way, and the person must see that go.
        files.push((to.clone(), read(to)?, None, None));
    }
    files.push((path, before, after, moved_to));
    Ok(files)
}

fn hunks_of(
    path: &Path,
    before: Option<&FileData>,
    after: Option<&FileData>,
    moved_to: Option<&Path>,
) -> Result<Vec<Hunk>, String> {
    let text = |path: &Path| {
        path.to_str().map(str::to_owned).ok_or_else(|| words::inexact(path, "Its real name is not valid UTF-8."))
    };
    let rename = moved_to.map(text).transpose()?.map(|to| Change::Rename { to });
    let path = text(path)?;
    Ok(rename.into_iter().chain(hunks::diff(before, after)).map(|change| Hunk { path: path.clone(), change }).collect())
}

/// A request's files. This runs git.
pub fn seal_files(worktrees: &Worktrees, files: &[Proposal], sealer: &mut Sealer) -> anyhow::Result<Vec<FileChange>> {
    let (inventory, mut sealed) = (Inventory::new(worktrees, files.iter().map(|file| &file.path)), Vec::new());
    for file in files {
        let stays = file.after.as_ref().filter(|_| file.moved_to.is_none());
        let git = inventory.facts(&file.path, file.before.as_ref(), stays);
        let changes = file.hunks.iter().map(|hunk| hunk.change.clone()).collect();
        sealed.push(hunks::seal(sealer, &file.path.to_string_lossy(), changes, file.secret, git)?);
    }
    Ok(sealed)
}

impl Proposal {
    /// Earlier hunks cut again from the file as it now is, if they fit it.
    pub fn carried_over(path: &Path, before: Option<FileData>, changes: &[&Change], secret: bool) -> Option<Self> {
        let after = apply(before.as_ref(), changes.iter().copied())?;
        let moved_to = changes.iter().find_map(|change| match change {
            Change::Rename { to } => Some(PathBuf::from(to)),
            _ => None,
        });
        let hunks = hunks_of(path, before.as_ref(), after.as_ref(), moved_to.as_deref()).ok()?;
        Some(Self { path: path.to_owned(), before, after, moved_to, hunks, secret, gated: true })
    }

    /// Each path that the call leaves changed, with what it then holds.
    pub fn results(&self) -> Vec<(PathBuf, Option<FileData>)> {
        match &self.moved_to {
            Some(to) => vec![(self.path.clone(), None), (to.clone(), self.after.clone())],
            None => vec![(self.path.clone(), self.after.clone())],
        }
    }
}
