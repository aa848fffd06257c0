//! Which paths are guarded. Patterns are filed under the folder that their plain beginning leads to, so that a
//! file is tried against few of them.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use approvald_classifier::policy::defaults;
use approvald_classifier::policy::glob::Subject;
use approvald_schema::Time;

use crate::worktrees::Worktrees;

const WILD: [char; 5] = ['*', '?', '[', '{', '\\'];

/// Editors, ssh and git leave these beside guarded files, and nothing runs or reads them.
const LITTER: [&str; 8] = [".*.sw[m-p]", "*~", ".#*", "#*#", "4913", ".DS_Store", "known_hosts.old", "*.sample"];

/// A worktree or folder whose protected files are guarded.
#[derive(Clone, Debug)]
pub struct Area {
    pub patterns: Vec<String>,
    /// Where git keeps its hooks and config, which for a submodule or a linked worktree lies outside it.
    pub git_dirs: Vec<PathBuf>,
    /// Set for a repository that appeared inside another area while that was watched.
    pub appeared: Option<Time>,
    /// Until when every file in it is guarded, for a role.
    pub whole: Option<Time>,
    /// The device and inode of its top.
    pub folder: Option<(u64, u64)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    /// The area, or the home, that it belongs to.
    pub top: PathBuf,
    /// Absent where all at or below the start is guarded.
    pattern: Option<String>,
    /// It is one of the defaults, which spare build output.
    pub builtin: bool,
    /// It may match anywhere in its area, so it is no reason to watch a large ignored tree.
    pub floating: bool,
}

#[derive(Clone)]
pub struct Scope {
    worktrees: Arc<Worktrees>,
    /// The home's site has the rules that belong to the home, and no other site has them.
    for_home: bool,
    pub home: PathBuf,
    /// approvald's own home, which is never looked into.
    pub state: PathBuf,
    areas: BTreeMap<PathBuf, Area>,
    /// Single paths guarded for a reason other than a pattern, each with its area.
    extras: BTreeSet<(PathBuf, PathBuf)>,
    rules: HashMap<PathBuf, Vec<Rule>>,
    /// The starts of the rules, and the folders that lead to them.
    ways: HashSet<PathBuf>,
    /// The folders from which all of those are reached.
    roots: BTreeSet<PathBuf>,
}

impl Scope {
    pub fn new(worktrees: Arc<Worktrees>, state: PathBuf, for_home: bool) -> Self {
        let (areas, extras, rules, ways, roots) = Default::default();
        Self { home: worktrees.user_home().into(), worktrees, for_home, state, areas, extras, rules, ways, roots }
    }

    pub fn areas(&self) -> &BTreeMap<PathBuf, Area> {
        &self.areas
    }

    /// `None` for the home's site.
    pub fn first_workspace(&self) -> Option<&Path> {
        self.areas.keys().map(PathBuf::as_path).find(|top| *top != self.home)
    }

    pub fn roots(&self) -> &BTreeSet<PathBuf> {
        &self.roots
    }

    pub fn set_whole(&mut self, top: &Path, until: Option<Time>) {
        if let Some(area) = self.areas.get_mut(top) {
            area.whole = until;
        }
    }

    /// Returns the roots below which more may now be guarded.
    pub fn set_area(&mut self, top: &Path, area: Area) -> BTreeSet<PathBuf> {
        if self.areas.remove(top).is_some() {
            self.refile();
        }
        let roots = self.file_area(top, &area);
        self.areas.insert(top.into(), area);
        roots
    }

    pub fn remove_area(&mut self, top: &Path) {
        self.areas.remove(top);
        self.extras.retain(|(_, owner)| owner != top);
        self.refile();
    }

    /// Guards all at or below `path`. Returns the root below which it lies, unless it was guarded so already.
    pub fn add_extra(&mut self, path: &Path, top: &Path) -> Option<PathBuf> {
        self.extras.insert((path.into(), top.into()));
        self.file(path.into(), Rule { top: top.into(), pattern: None, builtin: true, floating: false })
    }

    fn refile(&mut self) {
        (self.rules, self.ways, self.roots) = Default::default();
        for (top, area) in self.areas.clone() {
            self.file_area(&top, &area);
        }
        for (path, top) in self.extras.clone() {
            self.add_extra(&path, &top);
        }
    }

    fn file_area(&mut self, top: &Path, area: &Area) -> BTreeSet<PathBuf> {
        let (mut roots, home) = (BTreeSet::new(), self.home.clone());
        for pattern in &area.patterns {
            let builtin = defaults::OWN.iter().chain(defaults::PROTECTED).any(|default| default == pattern);
            let (rest, bases) = match pattern.strip_prefix("~/") {
                Some(rest) => (rest, vec![(home.as_path(), home.as_path())]),
                // The home is no workspace, so of a project's patterns none applies to it.
                None if top == home => (pattern.as_str(), Vec::new()),
                None => (pattern.as_str(), vec![(top, top)]),
            };
            let from_the_root = pattern.starts_with('/').then_some((Path::new("/"), home.as_path()));
            let plain: PathBuf = rest
                .split('/')
                .filter(|name| !matches!(*name, "" | "."))
                .take_while(|name| !name.contains(WILD))
                .collect();
            let floating = plain.as_os_str().is_empty();
            for (base, owner) in bases.into_iter().chain(from_the_root.filter(|_| !floating)) {
                if (owner == home) != self.for_home {
                    continue;
                }
                let rule = Rule {
                    top: owner.into(),
                    pattern: rest.contains(WILD).then(|| pattern.clone()),
                    builtin,
                    floating,
                };
                roots.extend(self.file(base.join(&plain).components().collect(), rule));
            }
        }
        for path in
            area.git_dirs.iter().flat_map(|dir| ["hooks", "config", "config.worktree"].map(|name| dir.join(name)))
        {
            roots.extend(self.file(path, Rule { top: top.into(), pattern: None, builtin: true, floating: false }));
        }
        roots
    }

    fn file(&mut self, start: PathBuf, rule: Rule) -> Option<PathBuf> {
        if self.rules.get(&start).is_some_and(|rules| rules.contains(&rule)) {
            return None;
        }
        let root = match start.starts_with(&rule.top) {
            true => rule.top.clone(),
            false => start.ancestors().skip(1).find(|above| self.worktrees.is_folder(above))?.to_owned(),
        };
        self.ways.extend(start.ancestors().take_while(|above| above.starts_with(&root)).map(Path::to_owned));
        self.rules.entry(start).or_default().push(rule);
        self.roots.insert(root.clone());
        Some(root)
    }

    pub fn is_way(&self, path: &Path) -> bool {
        self.ways.contains(path)
    }

    pub fn ways(&self) -> impl Iterator<Item = &Path> {
        self.ways.iter().map(PathBuf::as_path)
    }

    /// The plain paths that are guarded at or below `path`, each with its area.
    pub fn starts_below(&self, path: &Path) -> Vec<(PathBuf, PathBuf)> {
        let below = self.rules.iter().filter(|(start, _)| start.starts_with(path));
        let plain = below.flat_map(|(start, rules)| {
            rules.iter().filter(|rule| rule.pattern.is_none()).map(move |rule| (start, rule))
        });
        plain.map(|(start, rule)| (start.clone(), rule.top.clone())).collect()
    }

    /// The rules that start at or above the folder, the outermost first.
    pub fn rules_over(&self, dir: &Path) -> Vec<&Rule> {
        let mut rules: Vec<&Rule> = dir.ancestors().filter_map(|above| self.rules.get(above)).flatten().collect();
        if dir.iter().any(|name| name == ".git") {
            rules.retain(|rule| rule.pattern.is_none() || !(rule.floating || rule.builtin));
        }
        rules.reverse();
        rules
    }

    /// The outermost rule that protects the file at `path`.
    pub fn protecting(&self, path: &Path) -> Option<&Rule> {
        self.protecting_among(&self.rules_over(path.parent()?), path)
    }

    /// The areas, or the home, on whose behalf the file at `path` is protected.
    pub fn guarded_for(&self, path: &Path) -> Vec<&Path> {
        let over = self.rules_over(path.parent().unwrap_or(path));
        self.matching(&over, path).into_iter().flatten().map(|rule| rule.top.as_path()).collect()
    }

    /// `over` are the rules over the file's folder.
    pub fn protecting_among<'a>(&'a self, over: &[&'a Rule], path: &Path) -> Option<&'a Rule> {
        self.matching(over, path)?.into_iter().min_by_key(|rule| rule.top.as_os_str().len())
    }

    /// `None` where no rule protects it.
    fn matching<'a>(&'a self, over: &[&'a Rule], path: &Path) -> Option<Vec<&'a Rule>> {
        let name = path.file_name()?.as_encoded_bytes();
        let matches = |rule: &&Rule| {
            let Some(pattern) = &rule.pattern else { return true };
            let subject = || Subject::new(path, &self.home, &[&rule.top], cfg!(target_os = "macos"));
            if !rule.builtin {
                return subject().matches(pattern);
            }
            // These defaults name files, and the name alone rules out nearly all of a tree.
            let last = pattern.rsplit('/').next().unwrap_or_default();
            (!rule.floating || fast_glob::glob_match(last, name)) && defaults::guards(pattern, &subject())
        };
        let own = self.rules.get(path).into_iter().flatten();
        let rules: Vec<&Rule> = over.iter().copied().chain(own).filter(matches).collect();
        // A sample counts as litter only among git's hooks, where `git init` puts it.
        let litter = &LITTER[..LITTER.len() - usize::from(!path.parent()?.ends_with("hooks"))];
        (!rules.is_empty() && !litter.iter().any(|pattern| fast_glob::glob_match(pattern, name))).then_some(rules)
    }

    /// The area that guards every file of this folder for a role.
    pub fn whole_over<'a>(&self, dir: &'a Path) -> Option<&'a Path> {
        let whole = |above: &&Path| self.areas.get(*above).is_some_and(|area| area.whole.is_some());
        dir.ancestors().find(whole).filter(|_| !dir.iter().any(|name| name == ".git"))
    }

    /// The innermost area that holds `path`.
    pub fn area_of<'a>(&self, path: &'a Path) -> Option<(&'a Path, &Area)> {
        path.ancestors().find_map(|above| Some((above, self.areas.get(above)?))).filter(|(top, _)| *top != self.home)
    }
}
