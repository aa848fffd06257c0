//! What git knows of some paths. Each question is put once for all of them, since a check may cover thousands.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use approvald_classifier::Repo;
use approvald_core::git::{Failure, Git};
use approvald_schema::Digest;
use approvald_schema::hunk::{FileData, Mode};
use approvald_schema::request::GitFacts;
use sha1::{Digest as _, Sha1};

use super::Worktrees;

/// Git tries every path against every entry, so past this many it is quicker to list the whole tree.
const MAX_PATHSPECS: usize = 32;

/// A file as git records it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub id: String,
    pub mode: Mode,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Staged {
    One(Option<Entry>),
    Unmerged(Vec<Entry>),
}

/// Each path's entries, with whether they are sides of a conflict.
type Listing = HashMap<PathBuf, Vec<(Entry, bool)>>;

/// Git is asked only when an answer is first needed, and is not asked again.
pub struct Inventory<'a> {
    worktrees: &'a Worktrees,
    /// The top of the worktree that holds each path.
    tops: HashMap<PathBuf, PathBuf>,
    holdings: HashMap<PathBuf, Holding<'a>>,
}

/// The part of an inventory that lies in one worktree. Its paths are relative to the top.
///
/// Once git has failed there it is asked nothing more, and every answer is void: see [`Inventory::failure`].
pub struct Holding<'a> {
    pub worktrees: &'a Worktrees,
    pub repo: Repo,
    paths: BTreeSet<PathBuf>,
    /// By revision.
    trees: RefCell<HashMap<String, Option<Listing>>>,
    index: OnceCell<Option<Listing>>,
    ignored: OnceCell<Option<HashSet<PathBuf>>>,
    filtered: OnceCell<Option<HashSet<PathBuf>>>,
    root_commit: OnceCell<Option<String>>,
    /// By path and content, the ids that git had to be asked for. A filter can be slow.
    ids: RefCell<HashMap<(PathBuf, Digest), String>>,
    failure: OnceCell<Failure>,
}

impl<'a> Inventory<'a> {
    /// The paths have their symlinks resolved.
    pub fn new(worktrees: &'a Worktrees, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let mut inventory = Self { worktrees, tops: HashMap::new(), holdings: HashMap::new() };
        for path in paths {
            inventory.add(worktrees, path.as_ref());
        }
        inventory
    }

    pub fn worktrees(&self) -> &'a Worktrees {
        self.worktrees
    }

    fn add(&mut self, worktrees: &'a Worktrees, path: &Path) -> Option<()> {
        let repo = worktrees.repo(path.parent()?)?;
        // To git, a `.git` without this is no repository.
        worktrees.stat(&repo.git_dir.join("HEAD")).ok()??;
        let relative = path.strip_prefix(&repo.root).ok().filter(|relative| !relative.starts_with(".git"))?;
        self.tops.insert(path.into(), repo.root.clone());
        let holding = self.holdings.entry(repo.root.clone()).or_insert_with(|| {
            let (paths, trees, index, ignored, filtered, root_commit, ids, failure) = Default::default();
            Holding { worktrees, repo, paths, trees, index, ignored, filtered, root_commit, ids, failure }
        });
        holding.paths.insert(relative.into());
        Some(())
    }

    /// The worktree that holds `path`, and its name there. `None` outside a repository and in git's own folder.
    pub fn find<'p>(&self, path: &'p Path) -> Option<(&Holding<'a>, &'p Path)> {
        let top = self.tops.get(path)?;
        Some((self.holdings.get(top)?, path.strip_prefix(top).ok()?))
    }

    /// Why nothing that was said of `path` counts. Where git is not installed, there is no history to miss.
    pub fn failure(&self, path: &Path) -> Option<&Failure> {
        let is_absent =
            |failure: &Failure| matches!(failure, Failure::NotStarted(why) if why.kind() == ErrorKind::NotFound);
        self.find(path)?.0.failure.get().filter(|failure| !is_absent(failure))
    }

    /// What `audit` follows for a change to `path`. `None` where git could not track it, and for an ignored file.
    pub fn facts(&self, path: &Path, before: Option<&FileData>, after: Option<&FileData>) -> Option<GitFacts> {
        let (holding, path) = self.find(path)?;
        if holding.is_ignored(path)? {
            return None;
        }
        let id = |data| Some(holding.identify(path, data)?.map(|entry| entry.id));
        let (repository, before, after) = (holding.root_commit()?.to_owned(), id(before)?, id(after)?);
        Some(GitFacts { repository, path: path.to_str()?.to_owned(), before, after })
    }
}

impl Holding<'_> {
    /// The entry that `git add` would make of `data`, with line ends converted and filters applied.
    pub fn identify(&self, path: &Path, data: Option<&FileData>) -> Option<Option<Entry>> {
        let Some(FileData { bytes, mode }) = data else { return Some(None) };
        let mode = mode.git();
        let verbatim = mode == Mode::SYMLINK || !(bytes.contains(&b'\r') || self.is_filtered(path)?);
        let header = format!("blob {}\0", bytes.len());
        // The length of any id tells which hash the repository uses.
        let id = match self.root_commit()?.len() {
            40 if verbatim => hex::encode(Sha1::new_with_prefix(header).chain_update(bytes).finalize()),
            64 if verbatim => Digest::of_parts(&[header.as_bytes(), bytes]).to_string(),
            _ => self.hash(path, bytes, verbatim)?,
        };
        Some(Some(Entry { id, mode }))
    }

    fn hash(&self, path: &Path, bytes: &[u8], verbatim: bool) -> Option<String> {
        let key = (if verbatim { PathBuf::new() } else { path.into() }, Digest::of(bytes));
        if let Some(id) = self.ids.borrow().get(&key) {
            return Some(id.clone());
        }
        let mut args = ["hash-object", "--stdin"].map(OsStr::new).to_vec();
        args.extend((!verbatim).then_some([OsStr::new("--path"), path.as_os_str()]).into_iter().flatten());
        let id = approvald_core::git::text(&self.git(&args, bytes)?);
        self.ids.borrow_mut().insert(key, id.clone());
        Some(id)
    }

    /// What the commit holds at `path`. `None` if there is no such commit.
    pub fn at(&self, revision: &str, path: &Path) -> Option<Option<Entry>> {
        let mut trees = self.trees.borrow_mut();
        let tree = trees.entry(revision.to_owned()).or_insert_with(|| {
            self.parse(&self.git_about(revision, &self.listing(&["ls-tree", "-r", "-z", revision]))?)
        });
        Some(tree.as_ref()?.get(path).and_then(|entries| entries.first()).map(|(entry, _)| entry.clone()))
    }

    pub fn staged(&self, path: &Path) -> Option<Staged> {
        let index = self
            .index
            .get_or_init(|| self.parse(&self.git(&self.listing(&["ls-files", "--stage", "-z"]), b"")?))
            .as_ref()?;
        Some(match index.get(path).map(Vec::as_slice).unwrap_or_default() {
            [] => Staged::One(None),
            [(entry, false)] => Staged::One(Some(entry.clone())),
            sides => Staged::Unmerged(sides.iter().map(|(entry, _)| entry.clone()).collect()),
        })
    }

    fn listing<'w>(&'w self, command: &[&'w str]) -> Vec<&'w OsStr> {
        let words = ["--literal-pathspecs"].iter().chain(command).chain(&["--"]).map(|word| OsStr::new(*word));
        let paths = self.paths.iter().filter(|_| self.paths.len() <= MAX_PATHSPECS);
        words.chain(paths.map(|path| path.as_os_str())).collect()
    }

    fn parse(&self, listed: &[u8]) -> Option<Listing> {
        let mut listing = Listing::new();
        for line in listed.split(|byte| *byte == 0) {
            let Some(tab) = line.iter().position(|byte| *byte == b'\t') else { continue };
            let path = Path::new(OsStr::from_bytes(&line[tab + 1..]));
            if !self.paths.contains(path) {
                continue;
            }
            let fields = String::from_utf8_lossy(&line[..tab]);
            let (mode, id, conflicts) = match fields.split(' ').collect::<Vec<_>>()[..] {
                [_, "commit", _] => continue,
                [mode, "blob", id] => (mode, id, false),
                [mode, id, stage] => (mode, id, stage != "0"),
                _ => return None,
            };
            let entry = Entry { id: id.to_owned(), mode: Mode(u32::from_str_radix(mode, 8).ok()?) };
            listing.entry(path.into()).or_default().push((entry, conflicts));
        }
        Some(listing)
    }

    /// A tracked file never is.
    fn is_ignored(&self, path: &Path) -> Option<bool> {
        let ignored = self.ignored.get_or_init(|| {
            // With the index, it would go through all of that for each path.
            let args = ["check-ignore", "--no-index", "--stdin", "-z"];
            // Git refuses to be asked about a path that leads through a symlink.
            let names = names(self.paths.iter().filter(|path| self.is_in_place(path)));
            let listed = self.run(|git| git.args(args).input(&names).ask())?.unwrap_or_default();
            Some(listed.split(|byte| *byte == 0).map(|name| OsStr::from_bytes(name).into()).collect())
        });
        Some(ignored.as_ref()?.contains(path) && self.staged(path)? == Staged::One(None))
    }

    fn is_in_place(&self, path: &Path) -> bool {
        self.repo.root.join(path).parent().is_some_and(|dir| self.worktrees.resolve(dir) == dir)
    }

    /// Whether an attribute may make git store other bytes than the file's, besides converting line ends.
    fn is_filtered(&self, path: &Path) -> Option<bool> {
        let filtered = self.filtered.get_or_init(|| {
            let args = ["check-attr", "--stdin", "-z", "filter", "ident", "working-tree-encoding"];
            let listed = self.git(&args, &names(self.paths.iter()))?;
            let fields: Vec<&[u8]> = listed.split(|byte| *byte == 0).collect();
            let set = fields.as_chunks().0.iter().filter(|[_, _, value]| *value != b"unspecified");
            Some(set.map(|[name, ..]| OsStr::from_bytes(name).into()).collect())
        });
        Some(filtered.as_ref()?.contains(path))
    }

    fn root_commit(&self) -> Option<&str> {
        self.root_commit.get_or_init(|| self.run(|_| self.worktrees.root_commit(&self.repo))).as_deref()
    }

    /// The output of a git command that must succeed.
    pub fn git(&self, args: &[impl AsRef<OsStr>], input: &[u8]) -> Option<Vec<u8>> {
        self.run(|git| git.args(args).input(input).bytes())
    }

    /// The same for a command that may fail because there is no such revision, and for no other reason.
    pub fn git_about(&self, revision: &str, args: &[impl AsRef<OsStr>]) -> Option<Vec<u8>> {
        self.run(|git| match git.args(args).bytes() {
            Err(Failure::Failed { .. }) if !self.worktrees.has_revision(&self.repo.root, revision)? => Ok(None),
            other => other.map(Some),
        })?
    }

    pub fn has_object(&self, id: &str) -> bool {
        self.run(|git| git.args(["cat-file", "-e", id]).ask()).flatten().is_some()
    }

    fn run<'g, T>(&'g self, ask: impl FnOnce(Git<'g>) -> Result<T, Failure>) -> Option<T> {
        if self.failure.get().is_some() {
            return None;
        }
        ask(self.worktrees.git_in(&self.repo.root)).map_err(|failure| _ = self.failure.set(failure)).ok()
    }
}

fn names<'p>(paths: impl Iterator<Item = &'p PathBuf>) -> Vec<u8> {
    paths.flat_map(|path| path.as_os_str().as_bytes().iter().copied().chain([0])).collect()
}

#[cfg(test)]
mod tests {
    use approvald_fixture::Fixture;

    use super::*;

    #[test]
    fn ids_are_those_that_git_gives_however_many_paths_there_are() {
        for (format, more) in [("sha1", 0), ("sha256", 0), ("sha1", MAX_PATHSPECS)] {
            let fixture = Fixture::clean();
            fixture.sh(&format!(
                r"rm -rf .git; git init -q --object-format={format}; git commit -q --allow-empty -m start
                git config core.autocrlf input; git config filter.shout.clean 'tr a-z A-Z'
                printf 'loud filter=shout\nstamped ident\n' > .gitattributes; echo a > loud; echo '$Id: 1 $' > stamped
                printf 'a\r\n' > né.md; printf '\0\r\n' > binary; : > empty; echo a > '[a]*'; ln -s loud link
                echo a > forced.pyc; git add -f forced.pyc; git add -A; git commit -qm all"
            ));
            let names = ["loud", "stamped", "né.md", "binary", "empty", "[a]*", "link", "forced.pyc", "README.md"];
            let others = (0..more).map(|number| number.to_string());
            let worktrees = Worktrees::new(&fixture.home);
            let paths = names.map(str::to_owned).into_iter().chain(others).map(|name| fixture.project.join(name));
            let inventory = Inventory::new(&worktrees, paths);
            for name in names {
                let path = fixture.project.join(name);
                let data = worktrees.read(&path).unwrap();
                let facts = inventory.facts(&path, None, data.as_ref()).unwrap();
                let ids = format!("{}\n{}\n", facts.repository, facts.after.unwrap());
                assert_eq!(ids, fixture.sh(&format!("git rev-parse HEAD^ ':{name}'")), "{name}");
                assert_eq!((facts.path.as_str(), facts.before), (name, None));
                let (holding, name) = inventory.find(&path).unwrap();
                let entry = holding.identify(name, data.as_ref()).unwrap();
                assert_eq!(holding.at("HEAD", name), Some(entry.clone()));
                assert_eq!(holding.staged(name), Some(Staged::One(entry)));
                assert_eq!([holding.at("HEAD^", name), holding.at("nothing", name)], [Some(None), None]);
            }
        }
    }

    #[test]
    fn what_git_would_not_track_has_no_facts() {
        let fixture = Fixture::clean();
        let worktrees = Worktrees::new(&fixture.home);
        let paths = ["project/.env", "project/.git/hooks/pre-push", ".bashrc"].map(|path| fixture.home.join(path));
        let inventory = Inventory::new(&worktrees, &paths);
        assert_eq!(paths.map(|path| inventory.facts(&path, None, None)), [None, None, None]);
    }
}
