//! Puts files back, once whatever they replace is saved in its turn.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use approvald_core::saved::{Cause, Entry, SavedFile, SavedTip};
use approvald_schema::Digest;
use approvald_schema::hunk::{FileData, Mode};

use super::folders::Folders;
use super::tips::Naming;
use super::{SavedWork, name};
use crate::text::escape;

/// All that is to be put back.
#[derive(Default)]
pub struct Restoration {
    /// Paths are shown from here.
    pub(super) worktree: PathBuf,
    pub(super) files: Vec<Returning>,
    pub(super) folders: Folders,
    pub(super) tips: Vec<(SavedTip, Naming)>,
}

/// One file to put back.
pub struct Returning {
    pub path: PathBuf,
    pub mode: Mode,
    pub source: Source,
    pub secret: bool,
    pub staged: bool,
    /// What is there now. The file is put back only while that is so.
    pub present: Present,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Store(Digest),
    Git { repository: PathBuf, object: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Present {
    Missing,
    File(Digest),
    /// A folder, or something that cannot be read.
    Other,
}

/// What came of it. The texts are safe to show.
pub struct Restored {
    pub done: Vec<String>,
    pub failures: Vec<String>,
    /// The entry that holds what was replaced.
    pub replaced: Option<Digest>,
}

impl Returning {
    pub fn is_in_place(&self) -> bool {
        matches!((&self.source, self.present), (Source::Store(saved), Present::File(now)) if *saved == now)
    }
}

impl SavedWork {
    /// The entry's files at or below `within`, or all that it holds if that is empty.
    pub fn restoration(&self, entry: &Entry, within: &[PathBuf], staged: bool) -> anyhow::Result<Restoration> {
        self.ensure_worktree(entry)?;
        let is_wanted = |path: &Path| within.is_empty() || within.iter().any(|top| path.starts_with(top));
        let files = versions(entry.files.iter().filter(|file| is_wanted(&file.path.0)).collect(), staged);
        let mut restoration = Restoration {
            worktree: entry.worktree.0.clone(),
            files: files.into_iter().map(|file| self.returning(file)).collect(),
            folders: Folders::default(),
            tips: entry.tips.iter().filter(|_| within.is_empty()).map(|tip| (tip.clone(), Naming::NewBranch)).collect(),
        };
        restoration.folders.add(entry, is_wanted);
        Ok(restoration)
    }

    pub(super) fn returning(&self, file: &SavedFile) -> Returning {
        let (path, source) = (file.path.0.clone(), Source::Store(file.blob));
        Returning {
            present: self.present(&path),
            path,
            mode: file.mode,
            source,
            secret: file.secret,
            staged: file.staged,
        }
    }

    pub(super) fn present(&self, path: &Path) -> Present {
        self.worktrees.content_digest(path).map_or(Present::Other, |now| now.map_or(Present::Missing, Present::File))
    }

    pub(super) fn content(&self, file: &Returning) -> io::Result<FileData> {
        let bytes = match &file.source {
            Source::Store(blob) => self.store.load(*blob)?,
            Source::Git { repository, object } => {
                self.git_objects(repository).args(["cat-file", "blob", object]).bytes()?
            }
        };
        Ok(FileData { bytes, mode: file.mode })
    }

    /// For reading a repository whose worktree may be gone.
    pub(super) fn git_objects<'a>(&self, repository: &'a Path) -> approvald_core::git::Git<'a> {
        self.worktrees.git_in(repository).args(["--git-dir=.", "--work-tree=.", "--literal-pathspecs"])
    }

    /// `command` is what the entry of replaced files will say replaced them. One file's failure stops no other.
    pub fn restore(&self, restoration: Restoration, command: String) -> anyhow::Result<Restored> {
        let replaced = self
            .save_replaced(&restoration, command)
            .context("nothing was restored, since what it would replace cannot be saved")?;
        let Restoration { worktree, files, mut folders, tips } = restoration;
        let (mut done, mut failures) = (Vec::new(), Vec::new());
        for file in &files {
            match self.put_back(file, &mut folders) {
                Ok(()) => done.push(format!("Restored {}", name(&worktree, &file.path, file.staged))),
                Err(error) => failures.push(error),
            }
        }
        for dir in std::mem::take(&mut folders.empty) {
            failures.extend(folders.make(&self.worktrees, &dir).err());
        }
        failures.extend(folders.finish(&self.worktrees).err().map(Into::into));
        for (tip, naming) in &tips {
            match self.restore_tip(tip, *naming) {
                Ok(line) => done.push(line),
                Err(error) => failures.push(error),
            }
        }
        let mut failures: Vec<String> = failures.iter().map(|error| escape(&format!("{error:#}"))).collect();
        failures.dedup();
        Ok(Restored { done, failures, replaced })
    }

    fn save_replaced(&self, restoration: &Restoration, command: String) -> io::Result<Option<Digest>> {
        let mut saving = self.store.begin(Cause::Replaced, &restoration.worktree, command)?;
        for file in restoration.files.iter().filter(|file| !file.is_in_place()) {
            self.worktrees.save(&mut saving, &file.path, file.secret)?;
        }
        saving.finish()
    }

    fn put_back(&self, file: &Returning, folders: &mut Folders) -> anyhow::Result<()> {
        let data = self.content(file)?;
        folders.make(&self.worktrees, file.path.parent().unwrap_or(&file.path))?;
        let is_unchanged = self.present(&file.path) == file.present;
        ensure!(is_unchanged, "cannot write {}: it has just been changed, and is left as it is", file.path.display());
        Ok(self.worktrees.write(&file.path, Some(&data))?)
    }
}

/// One version of each path: the staged one or the worktree's as asked, where there are both.
pub fn versions(mut files: Vec<&SavedFile>, staged: bool) -> Vec<&SavedFile> {
    files.sort_by_key(|file| (&file.path.0, file.staged != staged));
    files.dedup_by_key(|file| &file.path);
    files
}
