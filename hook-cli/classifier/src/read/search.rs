//! The paths that `find` and its kin would list, worked out only if something goes on to change them.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use super::glob;
use super::limits::WALK;
use crate::{FileKind, Machine};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Search {
    /// Resolved.
    pub root: PathBuf,
    /// The root as the command spelt it, which is how `-path` sees it.
    pub spelt: String,
    pub test: Test,
    /// Folders that pass any of these are not entered.
    pub pruned: Vec<Test>,
    pub min_depth: usize,
    pub max_depth: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Test {
    Name(String),
    /// With the pattern in lower case.
    AnyCaseName(String),
    Path(String),
    /// `find`'s letters for kinds of file.
    Kind(String),
    Empty,
    /// The top of a worktree.
    Worktree,
    /// Depends on something that is not looked at, such as age or content.
    Maybe,
    Not(Box<Test>),
    All(Vec<Test>),
    Any(Vec<Test>),
}

pub enum Matches {
    /// Nothing in the test narrows the search by name.
    Everything,
    /// These, and perhaps more if the tree was too large to walk.
    These { paths: Vec<PathBuf>, complete: bool },
}

impl Search {
    pub fn below(root: PathBuf, spelt: &str, test: Test) -> Self {
        Self { root, spelt: spelt.to_owned(), test, pruned: Vec::new(), min_depth: 0, max_depth: usize::MAX }
    }

    /// As git and the tools that heed it search.
    pub fn in_one_worktree(self) -> Self {
        Self { pruned: vec![Test::Name(".git".to_owned()), Test::Worktree], ..self }
    }

    /// Paths that stand for what is found: the root joined with each name that is asked for.
    pub fn samples(&self) -> Vec<PathBuf> {
        let names = self.test.names().into_iter().map(|name| name.rsplit('/').next().unwrap_or(name));
        let names = names.map(|name| if name.starts_with("*.env") { &name[1..] } else { name }.trim_end_matches('*'));
        names.filter(|name| !matches!(*name, "" | "." | "..")).map(|name| self.root.join(name)).collect()
    }

    /// With `whole`, a folder that matches stands for all that it holds.
    pub fn matches(&self, machine: &dyn Machine, whole: bool) -> Matches {
        if !self.test.narrows() && self.max_depth == usize::MAX {
            return Matches::Everything;
        }
        let (mut paths, mut looked_at) = (Vec::new(), 0);
        let mut open = VecDeque::from([(self.root.clone(), self.spelt.clone(), 0)]);
        while let Some((path, spelt, depth)) = open.pop_front() {
            let Some(kind) = machine.kind(&path) else { continue };
            let matched = depth >= self.min_depth && self.test.holds(machine, &path, &spelt, kind) != Some(false);
            // Git's objects are many, and are named by their hashes.
            let is_skipped = path.ends_with(".git/objects") && !self.root.ends_with(".git");
            let descend = kind == FileKind::Dir && depth < self.max_depth && !is_skipped;
            let is_pruned = || self.pruned.iter().any(|test| test.holds(machine, &path, &spelt, kind) == Some(true));
            if descend && (depth == 0 || !is_pruned()) && !(matched && whole) && looked_at < WALK {
                for name in machine.list(&path).unwrap_or_default() {
                    looked_at += 1;
                    open.push_back((path.join(&name), format!("{}/{name}", spelt.trim_end_matches('/')), depth + 1));
                }
            }
            paths.extend(matched.then_some(path));
        }
        Matches::These { paths, complete: looked_at < WALK }
    }
}

impl Test {
    /// Matches any of the name patterns, or anything if there are none.
    pub fn named<'a>(patterns: impl IntoIterator<Item = &'a str>) -> Self {
        let name = |pattern: &str| Self::Name(pattern.rsplit('/').next().unwrap_or(pattern).to_owned());
        let names: Vec<Self> = patterns.into_iter().map(name).collect();
        if names.is_empty() { Self::Maybe } else { Self::Any(names) }
    }

    fn names(&self) -> Vec<&str> {
        match self {
            Self::Name(name) | Self::AnyCaseName(name) | Self::Path(name) => vec![name],
            Self::All(tests) | Self::Any(tests) => tests.iter().flat_map(Self::names).collect(),
            Self::Kind(_) | Self::Empty | Self::Worktree | Self::Maybe | Self::Not(_) => Vec::new(),
        }
    }

    fn narrows(&self) -> bool {
        match self {
            Self::Name(name) | Self::AnyCaseName(name) | Self::Path(name) => name != "*",
            Self::Kind(kinds) => !kinds.contains(['f', 'd']),
            Self::Empty | Self::Worktree => true,
            Self::Maybe | Self::Not(_) => false,
            Self::All(tests) => tests.iter().any(Self::narrows),
            Self::Any(tests) => tests.iter().all(Self::narrows),
        }
    }

    /// `None` if it may or may not.
    fn holds(&self, machine: &dyn Machine, path: &Path, spelt: &str, kind: FileKind) -> Option<bool> {
        let name = spelt.trim_end_matches('/').rsplit('/').next().unwrap_or(spelt);
        let settled_by = |tests: &[Self], decisive: bool| {
            let results: Vec<_> = tests.iter().map(|test| test.holds(machine, path, spelt, kind)).collect();
            if results.contains(&Some(decisive)) {
                Some(decisive)
            } else {
                (!results.contains(&None)).then_some(!decisive)
            }
        };
        match self {
            Self::Name(pattern) => Some(glob::matches(pattern, name)),
            Self::AnyCaseName(pattern) => Some(glob::matches(pattern, &name.to_lowercase())),
            Self::Path(pattern) => Some(glob::matches(pattern, spelt)),
            Self::Kind(kinds) => Some(match kind {
                FileKind::File { .. } => kinds.contains('f'),
                FileKind::Dir => kinds.contains('d'),
                FileKind::Symlink => kinds.contains('l'),
                FileKind::Special => kinds.contains(['b', 'c', 'p', 's']),
            }),
            Self::Empty => Some(match kind {
                FileKind::Dir => !spelt.contains("/.git/") && machine.list(path).is_some_and(|names| names.is_empty()),
                _ => kind == FileKind::File { len: 0 },
            }),
            Self::Worktree => Some(machine.kind(&path.join(".git")).is_some()),
            Self::Maybe => None,
            Self::Not(test) => test.holds(machine, path, spelt, kind).map(|holds| !holds),
            Self::All(tests) => settled_by(tests, false),
            Self::Any(tests) => settled_by(tests, true),
        }
    }
}
