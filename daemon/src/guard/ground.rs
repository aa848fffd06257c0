//! Where a call works, and so which files it answers for.

use std::path::{Path, PathBuf};

use approvald_classifier::Machine;
use approvald_core::situation::Situation;
use approvald_core::situation::file::PROJECT_FILE;
use approvald_schema::assessment::Assessment;

use super::tree::git_dirs;
use crate::worktrees::Worktrees;

pub struct Ground {
    /// Its workspace first, if it has one.
    pub areas: Vec<Workplace>,
    /// The protected files that it names, which no pattern of those areas may reach.
    pub named: Vec<PathBuf>,
    /// The daemon cannot see its workspace, which may be any that it knows by another path.
    pub is_unseen: bool,
}

pub struct Workplace {
    pub top: PathBuf,
    /// The one that worktrees share comes first.
    pub git_dirs: Vec<PathBuf>,
    pub patterns: Vec<String>,
    /// A role guards every file there.
    pub whole: bool,
}

impl Ground {
    pub fn unseen() -> Self {
        Self { areas: Vec::new(), named: Vec::new(), is_unseen: true }
    }

    /// With `approved`, the files that it names in its workspace count too.
    pub fn of(
        worktrees: &Worktrees,
        situation: &Situation,
        cwd: &Path,
        assessment: &Assessment,
        approved: bool,
    ) -> Self {
        let workspace = situation.has_workspace().then(|| situation.workspace());
        let is_foreign = |path: &Path| !path.starts_with("/dev") && workspace.is_none_or(|top| !path.starts_with(top));
        let named = assessment.paths().filter(|path| approved || is_foreign(path));
        let named = named.filter(|path| situation.is_guarded(path));
        let mut ground = Self { areas: Vec::new(), named: named.map(Path::to_owned).collect(), is_unseen: false };
        if let Some(top) = workspace {
            ground.add(worktrees, situation, top, situation.has_writes_list());
        }

        // A call that runs in another worktree, or names a protected file there, answers for that too.
        let elsewhere = (Some(cwd) != workspace).then(|| worktrees.resolve(cwd));
        let repos = elsewhere.iter().chain(&ground.named).filter_map(|place| worktrees.repo(place));
        for top in repos.map(|repo| repo.root).collect::<Vec<_>>() {
            let is_apart = !ground.has_top(&top) && !situation.machine().home().starts_with(&top);
            if is_apart && situation.is_own(&top.join(PROJECT_FILE)) {
                ground.add(worktrees, situation, &top, false);
            }
        }
        ground
    }

    fn add(&mut self, worktrees: &Worktrees, situation: &Situation, top: &Path, whole: bool) {
        let (git_dirs, patterns) = (git_dirs(worktrees, top), situation.guarded_patterns(top));
        self.areas.push(Workplace { top: top.into(), git_dirs, patterns, whole });
    }

    pub fn has_top(&self, top: &Path) -> bool {
        self.areas.iter().any(|area| area.top == top)
    }

    pub fn holds(&self, path: &Path) -> bool {
        let mut folders = self.areas.iter().flat_map(|area| std::iter::once(&area.top).chain(area.git_dirs.first()));
        folders.any(|folder| path.starts_with(folder))
    }
}
