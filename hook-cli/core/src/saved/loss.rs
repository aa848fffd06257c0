//! Finds the files that a call would destroy and that git could not bring back.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use approvald_classifier::{FileKind, Machine, Repo};
use approvald_schema::assessment::{Assessment, Level};
use approvald_schema::effect::{Effect, Writing};
use approvald_schema::hunk::{FileData, Mode};

use super::Unsaved;
use super::store::{about, is_absent};
use crate::RealMachine;

const MAX_FILES: usize = 20_000;

/// Copying a file of this size costs less than asking git whether it needs saving.
const SMALL_FILE: u64 = 1 << 20;

/// An ignored folder within these bounds is more likely notes or settings than a cache.
const SMALL_TREE: (usize, u64) = (200, 4 << 20);

/// Past this many, git is asked about the whole worktree.
const MAX_PATHSPECS: usize = 100;

/// Folders that hold build output, if git ignores them or there is no git.
const BUILT_FOLDERS: &str = "node_modules target dist build out coverage __pycache__ .venv venv .tox .cache .next \
                             .nuxt .turbo .gradle .terraform .mypy_cache .pytest_cache .ruff_cache";

/// Endings of build output, if git ignores it.
const BUILT_ENDINGS: &str = "o a so dylib obj class pyc pyo rlib tsbuildinfo";

pub struct Loss<'a> {
    pub files: BTreeSet<PathBuf>,
    /// Content that only git's index holds.
    pub staged: Vec<(PathBuf, FileData)>,
    machine: &'a RealMachine,
    size: u64,
    /// In files and in bytes.
    limit: (usize, u64),
}

impl<'a> Loss<'a> {
    fn new(machine: &'a RealMachine, limit: (usize, u64)) -> Self {
        Self { files: BTreeSet::new(), staged: Vec::new(), machine, size: 0, limit }
    }

    pub fn of(machine: &'a RealMachine, workspace: &Path, call: &Assessment, limit: u64) -> Result<Self, Unsaved> {
        let mut loss = Self::new(machine, (MAX_FILES, limit));
        // By the top of their worktree.
        let mut doubtful: BTreeMap<PathBuf, BTreeSet<&Path>> = BTreeMap::new();
        for (path, by_git) in targets(machine, workspace, call) {
            let kind = machine.kind(path);
            let plain = matches!(kind, Some(FileKind::Symlink | FileKind::File { len: ..=SMALL_FILE }));
            if !by_git && plain && !is_built(path, workspace) {
                loss.add(path)?;
            } else if by_git || kind.is_some() {
                match Repo::holding(machine, path).filter(|repo| !takes_history(path, repo, by_git)) {
                    Some(repo) => _ = doubtful.entry(repo.root).or_default().insert(path),
                    None => loss.walk(path)?,
                }
            }
        }
        let index_too = call.effects().any(|effect| matches!(effect, Effect::Discard { .. }));
        doubtful.iter().try_for_each(|(root, paths)| loss.uncommitted(root, paths, index_too))?;
        Ok(loss)
    }

    fn add(&mut self, path: &Path) -> Result<(), Unsaved> {
        let size = match self.machine.kind(path) {
            Some(FileKind::File { len }) => len,
            Some(FileKind::Symlink) => 0,
            _ => return Ok(()),
        };
        if self.files.insert(path.into()) { self.count(size) } else { Ok(()) }
    }

    fn count(&mut self, size: u64) -> Result<(), Unsaved> {
        self.size += size;
        let excess = match self.limit {
            (files, _) if self.files.len() > files => format!("{files} files"),
            (_, bytes) if self.size > bytes => format!("{} MiB", bytes >> 20),
            _ => return Ok(()),
        };
        Err(Unsaved(format!("it is too large, at over {excess}")))
    }

    /// Everything at or below `path`, but for build output further down.
    fn walk(&mut self, path: &Path) -> Result<(), Unsaved> {
        let mut rest = vec![path.to_owned()];
        while let Some(path) = rest.pop() {
            if self.machine.kind(&path) != Some(FileKind::Dir) {
                self.add(&path)?;
                continue;
            }
            let children = match fs::read_dir(&path) {
                Err(error) if is_absent(&error) => continue,
                children => children.map_err(|error| about(&path, &error))?,
            };
            let in_git = path.iter().any(|name| name == ".git");
            for child in children {
                let child = child?;
                if in_git || !child.file_type()?.is_dir() || !is_listed(BUILT_FOLDERS, &child.file_name()) {
                    rest.push(child.path());
                }
            }
        }
        Ok(())
    }

    /// What git reports as changed, untracked or ignored at or below `paths`.
    fn uncommitted(&mut self, root: &Path, paths: &BTreeSet<&Path>, index_too: bool) -> Result<(), Unsaved> {
        let git = crate::git::Git::new(self.machine.home(), root)
            .args(["--literal-pathspecs", "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"])
            .args(["--ignored=matching", "--ignore-submodules=none", "--"])
            .args(paths.iter().filter(|_| paths.len() <= MAX_PATHSPECS));
        let Ok(status) = git.bytes() else {
            return paths.iter().try_for_each(|path| self.walk(path));
        };
        for line in status.split(|byte| *byte == 0) {
            let [index, file, b' ', name @ ..] = line else { continue };
            let path: PathBuf = root.join(OsStr::from_bytes(name)).components().collect();
            let targeted = path.ancestors().any(|above| paths.contains(above));
            if *index == b'!' {
                // Git names only the top of an ignored tree.
                let below = paths.iter().copied().filter(|target| !targeted && target.starts_with(&path));
                for target in below.chain(targeted.then_some(path.as_path())) {
                    self.ignored(target, root)?;
                }
            } else if !targeted {
                continue;
            } else if *index != b'?' && Repo::at(self.machine, &path).is_some() {
                self.uncommitted(&path, &BTreeSet::from([path.as_path()]), index_too)?;
            } else {
                self.walk(&path)?;
                if index_too && b"MA".contains(index) && *file != b' ' {
                    self.index_version(root, name, path)?;
                }
            }
        }
        Ok(())
    }

    fn ignored(&mut self, path: &Path, root: &Path) -> Result<(), Unsaved> {
        if is_built(path, root) {
            return Ok(());
        }
        if self.machine.kind(path) != Some(FileKind::Dir) {
            return self.add(path);
        }
        let mut tree = Self::new(self.machine, SMALL_TREE);
        if tree.walk(path).is_ok() { tree.files.iter().try_for_each(|file| self.add(file)) } else { Ok(()) }
    }

    fn index_version(&mut self, root: &Path, name: &[u8], path: PathBuf) -> Result<(), Unsaved> {
        let git = crate::git::Git::new(self.machine.home(), root).args(["cat-file", "blob"]);
        let staged = git.args([OsStr::from_bytes(&[b":0:", name].concat())]).bytes();
        let bytes = staged.map_err(|_| about(&path, &io::Error::other("git cannot show its staged content")))?;
        self.count(bytes.len() as u64)?;
        self.staged.push((path, FileData { bytes, mode: Mode::FILE }));
        Ok(())
    }
}

/// The paths whose content goes, each with whether git is what throws it away.
fn targets<'a>(machine: &RealMachine, workspace: &'a Path, call: &'a Assessment) -> Vec<(&'a Path, bool)> {
    let mut targets = Vec::new();
    for (index, part) in call.parts.iter().enumerate() {
        let reasons = || call.reasons.iter().filter(|reason| reason.part.is_none_or(|part| part == index));
        for effect in &part.effects {
            match effect {
                Effect::Discard { paths, .. } => targets.extend(paths.iter().map(|path| (path.as_path(), true))),
                Effect::Delete { path, .. } | Effect::Write { path, how: Writing::Overwrite, .. } => {
                    // Scratch folders and build output are what policy rates low.
                    match reasons().map(|reason| reason.level).max().unwrap_or(Level::Medium) {
                        Level::Low | Level::Critical => {}
                        _ if path.starts_with(workspace) => targets.push((path.as_path(), false)),
                        _ if workspace.starts_with(path) => targets.push((workspace, false)),
                        Level::High if Repo::holding(machine, path).is_some() => targets.push((path, false)),
                        _ => {}
                    }
                }
                _ => {}
            }
        }
    }
    targets
}

/// Whether the repository's own objects go with `path`, so that git can bring nothing back.
fn takes_history(path: &Path, repo: &Repo, by_git: bool) -> bool {
    path.starts_with(&repo.git_dir) || (!by_git && repo.common_dir.starts_with(path))
}

fn is_built(path: &Path, root: &Path) -> bool {
    path.strip_prefix(root).is_ok_and(|below| below.iter().any(|name| is_listed(BUILT_FOLDERS, name)))
        || path.extension().is_some_and(|ending| is_listed(BUILT_ENDINGS, ending))
}

fn is_listed(list: &str, name: &OsStr) -> bool {
    list.split(' ').any(|listed| name == listed)
}
