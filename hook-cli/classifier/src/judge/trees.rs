//! What a whole tree takes with it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

use approvald_schema::config::Class;
use approvald_schema::effect::{Effect, Part, Writing};
use approvald_schema::standing::Access;

use super::concern::{Concern, Cover, OWN_FILES};
use super::files::{Change, file_name};
use super::{Judge, Place, Tier};
use crate::FileKind;
use crate::policy::glob::Subject;
use crate::policy::{MergedPolicy, defaults};

/// How many names are looked at in search of a protected file. Past that, the tree guard is what notices.
const MAX_VISITS: usize = 400;

impl Judge<'_> {
    /// `rm -rf dir/*` names every entry of a folder, which is no different from naming the folder.
    pub(super) fn sweeps(&self, part: &Part) -> Vec<Concern> {
        let mut deleted: BTreeMap<&Path, BTreeSet<String>> = BTreeMap::new();
        let is_recursive = part.effects.iter().any(|effect| matches!(effect, Effect::Delete { tree: true, .. }));
        for effect in part.effects.iter().filter(|_| is_recursive) {
            if let Effect::Delete { path, .. } = effect {
                deleted.entry(path.parent().unwrap_or(path)).or_default().insert(file_name(path));
            }
        }
        let swept = |(dir, names): (&Path, BTreeSet<String>)| {
            let shared = || {
                let what = format!("deletes everything in {}, which other programs use too", dir.display());
                defaults::SCRATCH
                    .iter()
                    .any(|scratch| dir == Path::new(scratch))
                    .then(|| Concern::of(Class::WriteExternal, what))
            };
            let concern = self.vital(dir, Change::Delete, "everything in ").or_else(shared)?;
            let all = || {
                let mut visible = self.machine.list(dir)?.into_iter().filter(|name| !name.starts_with('.'));
                Some(visible.all(|name| names.contains(&name)))
            };
            (names.contains("*") || names.len() > 1 && all() == Some(true)).then_some(concern)
        };
        deleted.into_iter().filter_map(swept).collect()
    }

    /// A change to the whole of the root, the home, a system tree or the workspace.
    fn vital(&self, dir: &Path, change: Change, extent: &str) -> Option<Concern> {
        let does = |which: &str| format!("{} {extent}{}, {which}", change.verb(), self.show(dir));
        let wipes = change == Change::Delete;
        let ruins = wipes || change == Change::Write(Writing::Metadata);
        let subject = Subject::new(dir, self.machine.home(), &[], self.folds_case());
        let listed = |tree: &&str| tree.matches('/').count() == subject.names().len() && subject.matches(tree);
        let system = match subject.names() {
            [] => true,
            [name] if defaults::is_system(name) => true,
            _ => defaults::SYSTEM_TREES.iter().any(listed),
        };
        let workspace = self.rulebook.workspace.as_deref().filter(|workspace| self.within(workspace, dir));
        if self.within(self.machine.home(), dir) && dir.parent().is_some() {
            return wipes.then(|| Concern::critical(does("which holds all of the user's files")));
        }
        if system && workspace != Some(dir) && ruins {
            return Some(Concern::critical(does("which the system cannot do without")));
        }
        if wipes && self.within(&self.rulebook.state, dir) {
            return Some(Concern::critical(does("which holds approvald's keys and state")));
        }
        // The guard's own files go with it.
        workspace.filter(|_| ruins).map(|_| Concern::always_asks(does("the whole workspace"), OWN_FILES))
    }
}

impl Place<'_> {
    /// What changing all below it comes to, beyond changing the path itself.
    pub(super) fn whole_tree(&self, change: Change) -> Vec<Concern> {
        let judge = self.judge;
        if let Some(concern) = judge.vital(self.path, change, "") {
            return vec![concern];
        }
        if change == Change::Delete && self.host_folder.as_deref() == Some(self.path) {
            let what = format!("deletes {}, a whole folder that the agent was given", judge.show(self.path));
            return vec![Concern::of(Class::WriteExternal, what)];
        }
        // Formatters and archives work on a whole worktree all day, and the tree guard sees what they touched.
        let top = judge.rulebook.workspace.as_deref() == Some(self.path);
        if top || !self.has_defaults() || judge.machine.kind(self.path) != Some(FileKind::Dir) {
            return Vec::new();
        }
        // A clone inside the workspace is the agent's to remove, whatever its own CI and hooks.
        let is_ours = self.tier == Tier::Workspace && self.host_folder.is_none();
        let clone = is_ours && self.repo.as_ref().is_some_and(|repo| repo.root == self.path);
        let defaults: &[&[&str]] = if clone { &[] } else { &[defaults::OWN, defaults::PROTECTED] };
        let mut below = self.named_below(defaults, |policy| &policy.protected);
        below
            .extend(judge.rulebook.binaries.iter().filter(|dir| dir.ends_with("bin")).map(|dir| dir.join("approvald")));
        below.extend(judge.rulebook.displaced.iter().cloned());
        below.retain(|path| judge.within(path, self.path));
        if change == Change::Delete && self.tier == Tier::Workspace && !self.is_generated() && !clone {
            below.extend(self.walk());
        }
        let does =
            |file: &Path| format!("{} {}, and with it {}", change.verb(), judge.show(self.path), judge.show(file));
        let concern = |path: &PathBuf| {
            let place = judge.place(path);
            if place.is_own() {
                return Some(Concern::always_asks(does(path), OWN_FILES));
            }
            let patterns = place.protected_by();
            let by = format!("protected `{}`", patterns.first().filter(|_| place.unlocked_by(&patterns).is_none())?);
            let concern = Concern::of(Class::WriteProtected, does(path)).allowed_by(place.write_allowed_by());
            Some(concern.by(by).cover(Cover::Never))
        };
        let by_rules = |path: &PathBuf| judge.place(path).stopped_by_rules(Access::Write, &does(path));
        below.iter().filter_map(concern).chain(below.iter().flat_map(by_rules)).collect()
    }

    /// Putting a folder or link where a missing `.github` or `.claude` would be brings whatever it holds.
    pub(super) fn planted(&self) -> Option<Concern> {
        let judge = self.judge;
        let is_new =
            self.subject.name().starts_with('.') && self.has_defaults() && judge.machine.kind(self.path).is_none();
        let mut patterns = defaults::OWN.iter().chain(defaults::PROTECTED).filter(|_| is_new);
        let file = judge.show(&self.path.join(patterns.find_map(|pattern| self.subject.leads_below(pattern))?));
        let what = format!("puts {} in place, which may bring {file}", judge.show(self.path));
        Some(Concern::always_asks(what, OWN_FILES))
    }

    /// A secret in this folder that a pattern spells the way to. A search of a worktree is routine, and is let be.
    pub(super) fn secret_below(&self) -> Option<PathBuf> {
        let judge = self.judge;
        if judge.rulebook.workspace.as_deref() == Some(self.path) {
            return None;
        }
        if judge.within(&judge.rulebook.state, self.path) {
            return Some(judge.rulebook.state.clone());
        }
        let below = self.named_below(&[defaults::SECRET, defaults::PRIVATE_KEYS], |policy| &policy.secret);
        below.into_iter().find(|path| {
            let place = judge.place(path);
            place.secret_by().is_some_and(|pattern| place.allowed_by(Access::Read, &[pattern]).is_none())
        })
    }

    /// What the rules say of reading the files in this folder that their patterns spell the way to.
    pub(super) fn stopped_reads_below(&self) -> Vec<Concern> {
        let judge = self.judge;
        if judge.rulebook.workspace.as_deref() == Some(self.path) {
            return Vec::new();
        }
        let stopped = |path: PathBuf| {
            let does = format!("reads all of {}, with {}", judge.show(self.path), judge.show(&path));
            judge.place(&path).stopped_by_rules(Access::Read, &does)
        };
        self.named_below(&[], |policy| &policy.secret).into_iter().flat_map(stopped).collect()
    }

    /// What the protected patterns, the default ones too, lead to below it.
    pub(super) fn guarded_below(&self) -> Vec<PathBuf> {
        self.named_below(&[defaults::OWN, defaults::PROTECTED], |policy| &policy.protected)
    }

    /// What exists below it where these patterns lead. Where one goes on with a wildcard, what that folder holds.
    fn named_below(&self, defaults: &[&[&str]], list: fn(&MergedPolicy) -> &BTreeSet<String>) -> Vec<PathBuf> {
        let machine = self.judge.machine;
        let defaults = defaults.iter().copied().flatten().map(|pattern| (*pattern, &self.subject));
        let found = |(pattern, view): (&str, &Subject<'_>)| {
            let start: PathBuf = self.path.join(view.leads_below(pattern)?).components().collect();
            machine.kind(&start)?;
            let names = pattern.contains(['*', '?']).then(|| machine.list(&start)).flatten().unwrap_or_default();
            let inside: Vec<PathBuf> = names.iter().take(MAX_VISITS).map(|name| start.join(name)).collect();
            Some(inside.into_iter().chain([start]))
        };
        defaults.chain(self.patterns(list)).filter_map(found).flatten().collect()
    }

    /// The paths nearest below it, without what builds fill.
    pub(super) fn walk(&self) -> Vec<PathBuf> {
        let machine = self.judge.machine;
        let (mut found, mut folders) = (Vec::new(), VecDeque::from([self.path.to_owned()]));
        // Without a pattern of the policy's own, only hidden files can match.
        let all_count = self.patterns(|policy| &policy.protected).next().is_some();
        let mut visits = 0;
        while let Some(folder) = folders.pop_front() {
            for name in machine.list(&folder).unwrap_or_default() {
                visits += 1;
                let path = folder.join(&name);
                if visits > MAX_VISITS {
                    return found;
                } else if machine.kind(&path) != Some(FileKind::Dir) {
                    found.extend((all_count || name.starts_with('.') || folder.ends_with(".claude")).then_some(path));
                } else if name != ".git" && !defaults::GENERATED.contains(&name.as_str()) {
                    folders.push_back(path);
                }
            }
        }
        found
    }
}
