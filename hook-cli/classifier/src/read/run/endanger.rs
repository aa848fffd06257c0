//! Work that a program destroys without naming it. Policy has nothing to say of it, but it is saved first.

use std::path::{Path, PathBuf};

use approvald_schema::effect::Effect;

use super::Run;
use crate::read::glob;
use crate::read::holes::is_hole;
use crate::read::limits::WALK;
use crate::{Machine, Repo, paths};

impl Run<'_, '_> {
    /// What these resolved paths hold goes.
    pub fn endanger(&mut self, paths: Vec<PathBuf>) {
        self.record_danger(paths, true);
    }

    /// Some of what they hold may go, and which cannot be told.
    pub fn may_endanger(&mut self, paths: Vec<PathBuf>) {
        self.record_danger(paths, false);
    }

    fn record_danger(&mut self, mut paths: Vec<PathBuf>, certain: bool) {
        paths.sort();
        paths.dedup();
        if !paths.is_empty() && self.world.elsewhere.is_none() {
            self.push(Effect::Endanger { paths, certain });
        }
    }

    /// The program is handed paths of which nothing is known.
    pub(super) fn may_endanger_worktree(&mut self) {
        let repo = self.locate(".").and_then(|cwd| Repo::holding(&self.shell.disk, &cwd));
        self.may_endanger(Vec::from_iter(repo.map(|repo| repo.root)));
    }

    /// The absolute `path` has holes, so it may name any file that fits the rest of it.
    pub(super) fn may_endanger_matches(&mut self, path: &str) {
        let known = path.split(is_hole).next().unwrap_or_default();
        let is_throwaway = self.is_scratch(known) && Repo::holding(&self.shell.disk, Path::new(known)).is_none();
        if !is_throwaway && self.shell.budget.step() {
            let pattern = glob::escape(path).replace(is_hole, "*").replace("**", "*");
            let found = glob::expand(&self.shell.disk, Path::new("/"), &pattern).unwrap_or_default();
            let found = found.iter().map(|name| paths::resolve_parent(&self.shell.disk, Path::new(name))).collect();
            self.may_endanger(found);
        }
    }

    /// What the folder `source` holds is copied into the folder `target`, over any file of the same name.
    pub fn merge_into(&mut self, source: &str, target: &str) {
        self.write_into(target);
        if let (Some(source), Some(target)) = (self.locate(source), self.locate(target)) {
            self.endanger(self.overwritten(source, target));
        }
    }

    /// Only the folders that both sides have are entered. One that is too large to compare counts whole.
    fn overwritten(&self, source: PathBuf, target: PathBuf) -> Vec<PathBuf> {
        let disk = &self.shell.disk;
        let (mut found, mut looked_at, mut open) = (Vec::new(), 0, vec![(source, target)]);
        while let Some((source, target)) = open.pop() {
            if disk.kind(&target).is_none() {
                continue;
            } else if !disk.is_dir(&target) || looked_at > WALK {
                found.push(target);
            } else if disk.is_dir(&source) {
                let names = disk.list(&source).unwrap_or_default();
                looked_at += names.len();
                open.extend(names.iter().map(|name| (source.join(name), paths::resolve(disk, &target.join(name)))));
            }
        }
        found
    }
}
