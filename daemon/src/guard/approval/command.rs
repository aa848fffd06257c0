//! The writes that an approved command showed. Each covers one change to a file, and only the content that was shown
//! where the command's text settles that.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use approvald_classifier::read::written;
use approvald_core::situation::Situation;
use approvald_schema::Digest;
use approvald_schema::assessment::{Assessment, Verdict};
use approvald_schema::effect::{Effect, Hazard, Writing};
use approvald_schema::hunk::FileData;
use approvald_schema::request::Shown;
use parking_lot::Mutex;

use super::git_config::ConfigChange;
use crate::guard::{effects, meaning};
use crate::worktrees::Worktrees;

/// What happened to one file.
pub struct Write<'a> {
    pub path: &'a Path,
    pub before: Option<&'a FileData>,
    pub after: Option<&'a FileData>,
}

/// How a write compares with those that were shown.
#[derive(Debug, PartialEq, Eq)]
pub enum Fit {
    No,
    /// Its content, or the key that it sets, is as shown.
    Exact,
    /// It is the shown write, which leaves this, and then more.
    UpTo(FileData),
    /// It is the kind of write that was shown, whose content was not known.
    InKind,
    /// It is that kind, with other content than was shown.
    OtherContent,
    /// It is that kind, and the shown write has been made already.
    Again,
}

/// What the command leaves in a file.
struct Content {
    whole: Vec<u8>,
    /// Set if it only appends.
    added: Option<Vec<u8>>,
}

pub struct ShownWrites {
    situation: Situation,
    /// Those of the parts that the person was asked about.
    effects: Vec<Effect>,
    /// The folders that any part fills.
    filled: Vec<Effect>,
    configs: Vec<ConfigChange>,
    contents: BTreeMap<PathBuf, Content>,
    /// It weakens the guard openly, and runs no unknown code.
    unguards: bool,
    /// The guarded files that it deletes, by name and content.
    deleted: Mutex<HashSet<(OsString, Digest)>>,
    /// For each file, the indexes of the effects that have been used on it.
    used: Mutex<BTreeMap<PathBuf, Vec<usize>>>,
}

impl ShownWrites {
    /// Call it before the command runs.
    pub fn new(worktrees: &Worktrees, shown: &Shown, situation: &Situation, assessment: &Assessment) -> Self {
        let was_asked = |index: usize| {
            let mut reasons = assessment.reasons.iter();
            reasons.any(|reason| reason.verdict == Verdict::Ask && reason.part.is_none_or(|part| part == index))
        };
        let (mut effects, mut configs) = (Vec::new(), Vec::new());
        for (_, part) in assessment.parts.iter().enumerate().filter(|(index, _)| was_asked(*index)) {
            let config = ConfigChange::of(part);
            let is_config = |effect: &&Effect| matches!((effect, &config), (Effect::Write { path, .. }, Some(config)) if config.is_about(path));
            effects.extend(part.effects.iter().filter(|effect| !is_config(effect)).cloned());
            configs.extend(config);
        }
        let written = worktrees.written_by(&shown.command, Path::new(&shown.cwd)).into_iter();
        let contents =
            written.filter_map(|(path, content)| Some((path.clone(), Content::of(worktrees, &path, content)?)));
        let fills = |effect: &&Effect| {
            matches!(effect, Effect::Write { tree: true, how: Writing::Overwrite | Writing::Modify, .. })
        };
        Self {
            situation: situation.clone(),
            effects,
            filled: assessment.effects().filter(fills).cloned().collect(),
            configs,
            contents: contents.collect(),
            unguards: assessment.has_hazard(Hazard::Unguard) && !effects::is_opaque(assessment),
            deleted: Mutex::default(),
            used: Mutex::default(),
        }
    }

    /// The files and folders that it deletes.
    pub fn deletes(&self) -> impl Iterator<Item = &Path> {
        self.effects.iter().filter_map(|effect| match effect {
            Effect::Delete { path, .. } => Some(path.as_path()),
            _ => None,
        })
    }

    pub fn note_deleted(&self, path: &Path, content: Digest) {
        self.deleted.lock().extend(path.file_name().map(|name| (name.to_owned(), content)));
    }

    /// Whether the write creates one of the guarded files that the command deletes elsewhere.
    pub fn moves(&self, write: &Write<'_>) -> bool {
        let (None, Some(after), Some(name)) = (write.before, write.after, write.path.file_name()) else { return false };
        self.deleted.lock().contains(&(name.to_owned(), Digest::of(&after.bytes)))
    }

    pub fn is_about(&self, path: &Path) -> bool {
        self.effects_on(path).next().is_some() || self.configs.iter().any(|config| config.is_about(path))
    }

    pub fn fit(&self, worktrees: &Worktrees, write: &Write<'_>) -> Result<Fit> {
        let fills = |effect: &Effect| effects::writes(effect, write.path, self.situation.workspace());
        if self.moves(write) && self.filled.iter().any(fills) {
            return Ok(Fit::Exact);
        }
        let is_used = self.used.lock().contains_key(write.path);
        Ok(match self.unused_effect(write) {
            Some((_, effect)) => self.fit_content(effect, write),
            None if self.effects_on(write.path).any(|(_, effect)| is_of_kind(effect, write)) => Fit::Again,
            None if self.configs.iter().any(|config| config.is_about(write.path)) => {
                self.fit_config(worktrees, write)?
            }
            None if self.unguards && !is_used && self.situation.is_own(write.path) => Fit::InKind,
            None => Fit::No,
        })
    }

    /// A file that is still empty, or has only the first of its lines, is not done with.
    pub(super) fn use_up(&self, write: &Write<'_>) {
        let content = self.contents.get(write.path);
        let is_unfinished =
            |after: &FileData| content.map_or(after.bytes.is_empty(), |content| content.begins(&after.bytes));
        let spent: Vec<usize> = match self.unused_effect(write) {
            Some((_, effect)) if writes_content(effect) && write.after.is_some_and(is_unfinished) => return,
            // The content is that of all of them together.
            Some((_, effect)) if writes_content(effect) && content.is_some() => self
                .effects_on(write.path)
                .filter(|(_, effect)| writes_content(effect))
                .map(|(index, _)| index)
                .collect(),
            Some((index, _)) => vec![index],
            None => vec![usize::MAX],
        };
        self.used.lock().entry(write.path.into()).or_default().extend(spent);
    }

    fn effects_on(&self, path: &Path) -> impl Iterator<Item = (usize, &Effect)> {
        self.effects.iter().enumerate().filter(move |(_, effect)| {
            effects::writes(effect, path, self.situation.workspace())
                || matches!(effect, Effect::Delete { path: given, tree: true } if path.starts_with(given))
        })
    }

    fn unused_effect(&self, write: &Write<'_>) -> Option<(usize, &Effect)> {
        let used = self.used.lock().get(write.path).cloned().unwrap_or_default();
        self.effects_on(write.path).find(|(index, effect)| !used.contains(index) && is_of_kind(effect, write))
    }

    fn fit_content(&self, effect: &Effect, write: &Write<'_>) -> Fit {
        let sets_mode = |(_, effect): (usize, &Effect)| !matches!(effect, Effect::Write { how: Writing::Append, .. });
        let has_new_mode = write.before.zip(write.after).is_some_and(|(before, after)| before.mode != after.mode);
        if has_new_mode && !self.effects_on(write.path).any(sets_mode) {
            return Fit::OtherContent;
        }
        match (effect, self.contents.get(write.path).filter(|_| writes_content(effect)), write.after) {
            (Effect::Delete { .. } | Effect::Write { how: Writing::Create, .. }, ..) => Fit::Exact,
            (_, Some(content), Some(after)) => content.fit(bytes(write.before), after),
            (_, Some(_), None) => Fit::OtherContent,
            (_, None, _) => Fit::InKind,
        }
    }

    /// Each setting that matters must come or go as one of the commands showed, and each command counts once.
    fn fit_config(&self, worktrees: &Worktrees, write: &Write<'_>) -> Result<Fit> {
        let configs: Vec<&ConfigChange> = self.configs.iter().filter(|config| config.is_about(write.path)).collect();
        if self.used.lock().get(write.path).is_some_and(|used| used.len() >= configs.len()) {
            return Ok(Fit::OtherContent);
        }
        let Some(changed) = meaning::changed_settings(worktrees, bytes(write.before), bytes(write.after))? else {
            return Ok(Fit::OtherContent);
        };
        let shows_added = |added: &_| configs.iter().any(|config| config.adds(added, &changed.removed));
        let shows_removed = |removed: &_| configs.iter().any(|config| config.removes(removed));
        let is_harmless = |setting: &_| !approvald_core::git_config::is_risky(worktrees.user_home(), setting);
        let has_shown = changed.added.iter().any(shows_added) || changed.removed.iter().any(shows_removed);
        let has_no_more = changed.added.iter().all(|added| shows_added(added) || is_harmless(added))
            && changed.removed.iter().all(|removed| shows_removed(removed) || is_harmless(removed));
        Ok(if has_shown && has_no_more { Fit::Exact } else { Fit::OtherContent })
    }
}

impl Content {
    fn of(worktrees: &Worktrees, path: &Path, written::Content { start, text }: written::Content) -> Option<Self> {
        let appends = start.as_deref() == Some(path);
        let first = match start {
            Some(start) if appends => bytes(worktrees.read(&start).ok()?.as_ref()).to_vec(),
            Some(start) => worktrees.read(&start).ok()??.bytes,
            None => Vec::new(),
        };
        Some(Self { whole: [&first, text.as_bytes()].concat(), added: appends.then(|| text.into_bytes()) })
    }

    /// Whether `lines` are its first ones, and not all.
    fn begins(&self, lines: &[u8]) -> bool {
        lines.len() < self.whole.len()
            && self.whole.starts_with(lines)
            && lines.last().is_none_or(|last| *last == b'\n')
    }

    fn fit(&self, before: &[u8], after: &FileData) -> Fit {
        if after.bytes == self.whole || self.begins(&after.bytes) {
            return Fit::Exact;
        }
        // Another writer may have appended first.
        let is_appended = |added: &&Vec<u8>| {
            after.bytes.strip_prefix(before).is_some_and(|tail| memchr::memmem::find(tail, added).is_some())
        };
        let shown = match self.added.as_ref().filter(is_appended) {
            _ if after.bytes.starts_with(&self.whole) => self.whole.clone(),
            Some(added) => [before, added].concat(),
            None => return Fit::OtherContent,
        };
        if shown == after.bytes { Fit::Exact } else { Fit::UpTo(FileData { bytes: shown, mode: after.mode }) }
    }
}

fn bytes(file: Option<&FileData>) -> &[u8] {
    file.map_or(&[], |file| &file.bytes)
}

fn writes_content(effect: &Effect) -> bool {
    matches!(effect, Effect::Write { how: Writing::Append | Writing::Modify | Writing::Overwrite, .. })
}

fn is_of_kind(effect: &Effect, &Write { before, after, .. }: &Write<'_>) -> bool {
    match effect {
        Effect::Write { how: Writing::Create, .. } => before.is_none() && bytes(after).is_empty(),
        Effect::Write { how: Writing::Metadata, .. } => before.map(|file| &file.bytes) == after.map(|file| &file.bytes),
        Effect::Write { how: Writing::Append, .. } => after.is_some_and(|after| after.bytes.starts_with(bytes(before))),
        Effect::Delete { .. } => after.is_none(),
        _ => true,
    }
}
