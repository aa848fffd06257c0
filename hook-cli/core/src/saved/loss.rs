//! Finds the files that a call would destroy and that git could not bring back.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use approvald_classifier::{FileKind, Machine, Repo};
use approvald_schema::hunk::FileData;

use super::entry::{Committed, RawPath};
use super::store::{about, is_absent};
use super::survey::{Staged, Survey};
use super::targets::{Target, Way};
use super::{Unsaved, built};
use crate::git::Git;
use crate::{Home, RealMachine};

const MAX_FILES: usize = 20_000;

/// Copying a file of this size costs less than asking git whether it needs saving.
const SMALL_FILE: u64 = 1 << 20;

/// What is spent on content that may well survive the call.
const ON_A_GUESS: Room = Room { files: 2_000, bytes: 32 << 20, largest: 8 << 20, worktrees: 8 };

/// Where a loss is looked for.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub machine: &'a RealMachine,
    pub workspace: &'a Path,
    /// Absent if nothing may be written.
    pub home: Option<&'a Home>,
}

#[derive(Default)]
pub struct Loss {
    /// Each with whether it is certain to go.
    pub files: BTreeMap<PathBuf, bool>,
    /// Content that only git's index holds.
    pub staged: Vec<(PathBuf, FileData)>,
    /// Those that go, each with whether it is empty.
    pub folders: BTreeMap<PathBuf, bool>,
    pub committed: Vec<Committed>,
}

impl Loss {
    /// `limit` is in bytes. Only what is certain to go can be too large.
    pub fn of(around: Surroundings<'_>, targets: &[Target], limit: u64) -> Result<Self, Unsaved> {
        let mut loss = Self::default();
        let all = Room { files: MAX_FILES, bytes: limit, largest: u64::MAX, worktrees: usize::MAX };
        Search::new(around, targets, true, all, &mut loss).run()?;
        let some = Room { bytes: ON_A_GUESS.bytes.min(limit), ..ON_A_GUESS };
        _ = Search::new(around, targets, false, some, &mut loss).run();
        Ok(loss)
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.staged.is_empty() && self.committed.is_empty()
    }
}

#[derive(Clone, Copy, Default)]
struct Room {
    files: usize,
    bytes: u64,
    /// A larger file is passed over.
    largest: u64,
    /// How many git is asked about.
    worktrees: usize,
}

/// What git makes of a folder that it tracks nothing in.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Folder {
    Untracked,
    /// Also where there is no git, so that the manifests alone say what is output.
    Ignored,
    /// Git's own files, all of which count.
    History,
}

/// One pass over the targets that are certain, or over those that are not.
struct Search<'a> {
    machine: &'a RealMachine,
    workspace: &'a Path,
    home: Option<&'a Home>,
    targets: BTreeMap<&'a Path, Way>,
    certain: bool,
    room: Room,
    used: Room,
    /// The tops of the worktrees that git has been asked about whole.
    entered: BTreeSet<PathBuf>,
    loss: &'a mut Loss,
}

impl<'a> Search<'a> {
    fn new(
        Surroundings { machine, workspace, home }: Surroundings<'a>,
        targets: &'a [Target],
        certain: bool,
        room: Room,
        loss: &'a mut Loss,
    ) -> Self {
        let chosen = targets.iter().filter(|target| target.certain == certain);
        let targets = chosen.map(|target| (target.path.as_path(), target.way)).collect();
        Self { machine, workspace, home, targets, certain, room, used: Room::default(), entered: BTreeSet::new(), loss }
    }

    fn run(mut self) -> Result<(), Unsaved> {
        let mut by_worktree: BTreeMap<PathBuf, (Repo, Vec<&Path>)> = BTreeMap::new();
        for (path, way) in self.targets.clone() {
            let kind = self.machine.kind(path);
            let is_small = matches!(kind, Some(FileKind::Symlink | FileKind::File { len: ..=SMALL_FILE }));
            let name = path.strip_prefix(self.workspace).unwrap_or(path);
            if is_small && way != Way::Discarded && !built::may_be_output(name) {
                self.add(path)?;
                continue;
            }
            let folder = path.parent().filter(|_| kind != Some(FileKind::Dir)).unwrap_or(path);
            match Repo::holding(self.machine, folder) {
                Some(repo) if path.starts_with(&repo.git_dir) => self.walk(path, Folder::History, &[])?,
                Some(repo) if kind == Some(FileKind::Dir) && self.is_plainly_output(&repo, path) => {}
                Some(repo) => by_worktree.entry(repo.root.clone()).or_insert((repo, Vec::new())).1.push(path),
                None if self.lies_in_output(path, self.workspace) => {}
                None => self.walk(path, Folder::Ignored, &[])?,
            }
        }
        by_worktree.values().try_for_each(|(repo, paths)| self.worktree(repo, paths))
    }

    fn is_plainly_output(&self, repo: &Repo, dir: &Path) -> bool {
        self.is_output(dir, Folder::Ignored) && super::unknown_to_git::is_plainly_so(self.machine, self.home, repo, dir)
    }

    /// How `path` goes, if it lies at or below a target.
    fn way_of(&self, path: &Path) -> Option<Way> {
        path.ancestors().find_map(|above| self.targets.get(above).copied())
    }

    /// What git cannot bring back at or below `paths`.
    fn worktree(&mut self, repo: &Repo, paths: &[&Path]) -> Result<(), Unsaved> {
        self.used.worktrees += 1;
        if self.used.worktrees > self.room.worktrees {
            return Ok(());
        }
        self.entered.extend(paths.contains(&repo.root.as_path()).then(|| repo.root.clone()));
        let Ok(mut survey) = Survey::take(self.machine.home(), &repo.root, paths) else {
            return paths.iter().try_for_each(|path| self.walk(path, Folder::Untracked, &[]));
        };
        survey.tracked.retain(|file| self.way_of(file).is_some());
        survey.ignored.sort();
        if self.takes_history(repo) {
            self.walk(&repo.root.join(".git"), Folder::History, &[])?;
            survey.tracked.iter().try_for_each(|file| self.add(file))?;
        } else {
            self.note_committed(repo, paths, &survey)?;
        }
        for top in survey.changed.iter().chain(&survey.untracked) {
            self.overlap(top, paths)
                .into_iter()
                .try_for_each(|path| self.walk(path, Folder::Untracked, &survey.ignored))?;
        }
        survey.staged.iter().try_for_each(|staged| self.add_staged(&repo.root, staged))?;
        for top in &survey.submodules {
            self.overlap(top, paths).into_iter().try_for_each(|path| self.walk(path, Folder::Untracked, &[]))?;
        }
        self.walk_unmentioned(repo, paths, &survey)?;
        // Single files go first: they are settings more often than bulk, and a guess may run out of room.
        let (folders, files): (Vec<_>, Vec<_>) =
            survey.ignored.iter().partition(|top| self.machine.kind(top) == Some(FileKind::Dir));
        for top in files.into_iter().filter(|file| !built::is_compiled(file)).chain(folders) {
            for path in self.overlap(top, paths) {
                if !self.lies_in_output(path, &repo.root) {
                    self.walk(path, Folder::Ignored, &[])?;
                }
            }
        }
        Ok(())
    }

    /// Git says nothing of an empty folder, or of files in a submodule that is not checked out.
    fn walk_unmentioned(&mut self, repo: &Repo, paths: &[&Path], survey: &Survey) -> Result<(), Unsaved> {
        let is_deleted = |dir: &&Path| self.certain && self.way_of(dir) == Some(Way::Deleted);
        let folders = survey.tracked_folders(&repo.root).into_iter().filter(is_deleted);
        let inside: Vec<PathBuf> = folders.filter_map(|dir| children(dir).ok()).flatten().collect();
        let mut places: Vec<&Path> = paths.iter().copied().chain(inside.iter().map(PathBuf::as_path)).collect();
        places.retain(|path| *path != repo.root && !path.ends_with(".git"));
        survey.unmentioned(&places).into_iter().try_for_each(|path| self.walk(path, Folder::Untracked, &[]))
    }

    /// What of the tree at `top` goes: all of it, or those of `paths` that lie in it.
    fn overlap<'p>(&self, top: &'p Path, paths: &[&'p Path]) -> Vec<&'p Path> {
        match self.way_of(top) {
            Some(_) => vec![top],
            // The paths are sorted, so those in one folder stand together.
            None => {
                let from = paths.partition_point(|path| *path < top);
                paths[from..].iter().copied().take_while(|path| path.starts_with(top)).collect()
            }
        }
    }

    /// Whether the repository's own objects go too, so that git can bring nothing back. Git never removes the
    /// workspace's, but `git clean -ff` does remove those of a repository inside it.
    fn takes_history(&self, repo: &Repo) -> bool {
        let goes = |way| way != Way::Discarded || repo.root != self.workspace;
        self.certain && self.way_of(&repo.root).is_some() && self.way_of(&repo.common_dir).is_some_and(goes)
    }

    /// Deleted files that a commit holds need no copy, only a note of where they are.
    fn note_committed(&mut self, repo: &Repo, paths: &[&Path], survey: &Survey) -> Result<(), Unsaved> {
        let deleted: Vec<&Path> =
            paths.iter().copied().filter(|path| self.way_of(path) == Some(Way::Deleted)).collect();
        let Some(commit) = survey.head.clone().filter(|_| !deleted.is_empty() && !survey.tracked.is_empty()) else {
            return Ok(());
        };
        survey.tracked_folders(&repo.root).into_iter().for_each(|folder| self.note_folder(folder, false));
        let raw = |path: &Path| RawPath(path.into());
        let (worktree, repository) = (raw(&repo.root), raw(&repo.common_dir));
        self.loss.committed.push(Committed {
            worktree,
            repository,
            commit,
            paths: deleted.iter().map(|path| raw(path)).collect(),
        });
        // The file by which git knows a submodule or a linked worktree.
        if deleted.contains(&repo.root.as_path()) { self.add(&repo.root.join(".git")) } else { Ok(()) }
    }

    /// Whether `path` lies in a folder of output, somewhere below `top`.
    fn lies_in_output(&self, path: &Path, top: &Path) -> bool {
        let mut above = path.ancestors().skip(1).take_while(|dir| dir.starts_with(top) && *dir != top);
        above.any(|dir| built::holds_output(self.machine, dir))
    }

    /// Everything at or below `start` but build output, and but the sorted paths that are dealt with `apart`.
    fn walk(&mut self, start: &Path, folder: Folder, apart: &[PathBuf]) -> Result<(), Unsaved> {
        let mut rest = VecDeque::from([start.to_owned()]);
        while let Some(path) = rest.pop_front() {
            let is_new = !self.entered.contains(&path);
            if apart.binary_search(&path).is_ok() {
                continue;
            } else if self.machine.kind(&path) != Some(FileKind::Dir) {
                self.add(&path)?;
            } else if let Some(repo) = Repo::at(self.machine, &path).filter(|_| folder != Folder::History && is_new) {
                self.worktree(&repo, &[&path])?;
            } else if !self.is_output(&path, folder) {
                let children = children(&path).map_err(|error| about(&path, &error))?;
                self.note_folder(&path, children.is_empty());
                rest.extend(children);
            }
        }
        Ok(())
    }

    fn is_output(&self, dir: &Path, folder: Folder) -> bool {
        match folder {
            _ if dir == self.workspace => false,
            Folder::Untracked => built::is_tools_own(self.machine, dir),
            Folder::Ignored => built::holds_output(self.machine, dir),
            Folder::History => false,
        }
    }

    /// Notes the folder, and those above it that go too.
    fn note_folder(&mut self, dir: &Path, is_empty: bool) {
        for above in dir.ancestors() {
            let goes = self.way_of(above).is_some_and(|way| way == Way::Deleted || above != self.workspace);
            if !goes || self.loss.folders.contains_key(above) {
                break;
            }
            self.loss.folders.insert(above.into(), is_empty && above == dir);
        }
    }

    fn add(&mut self, path: &Path) -> Result<(), Unsaved> {
        let size = match self.machine.kind(path) {
            _ if self.loss.files.contains_key(path) => return Ok(()),
            Some(FileKind::File { len }) => len,
            Some(FileKind::Symlink) => 0,
            _ => return Ok(()),
        };
        if size > self.room.largest {
            return self.count(0);
        }
        self.count(size)?;
        self.loss.files.insert(path.into(), self.certain);
        path.parent().into_iter().for_each(|dir| self.note_folder(dir, false));
        Ok(())
    }

    fn add_staged(&mut self, root: &Path, Staged { path, mode, object }: &Staged) -> Result<(), Unsaved> {
        let is_discarded = !self.certain || self.targets.values().any(|way| *way == Way::Discarded);
        if !is_discarded || self.way_of(path).is_none() || self.loss.staged.iter().any(|(known, _)| known == path) {
            return Ok(());
        }
        let bytes = Git::new(self.machine.home(), root).args(["cat-file", "blob", object]).bytes();
        let bytes = bytes.map_err(|_| about(path, &io::Error::other("git cannot show its staged content")))?;
        self.count(bytes.len() as u64)?;
        self.loss.staged.push((path.clone(), FileData { bytes, mode: *mode }));
        Ok(())
    }

    fn count(&mut self, size: u64) -> Result<(), Unsaved> {
        self.used.files += 1;
        self.used.bytes = self.used.bytes.saturating_add(size);
        let excess = match self.room {
            Room { files, .. } if self.used.files > files => format!("{files} files"),
            Room { bytes, .. } if self.used.bytes > bytes => format!("{} MiB", bytes >> 20),
            _ => return Ok(()),
        };
        Err(Unsaved(format!("it is too large, at over {excess}")))
    }
}

fn children(dir: &Path) -> io::Result<Vec<PathBuf>> {
    match fs::read_dir(dir) {
        Err(error) if is_absent(&error) => Ok(Vec::new()),
        children => children?.map(|child| Ok(child?.path())).collect(),
    }
}
