//! What each commit of a range changed by itself.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Context, bail, ensure};
use approvald_schema::Time;
use approvald_schema::hunk::{FileData, Mode};
use tempfile::TempDir;

use super::fit::{Side, side_of};
use crate::git::{Git, text};

const SUBMODULE: Mode = Mode(0o160_000);

pub struct History {
    git: Git,
    /// The commit whose policy applies.
    pub base: String,
    pub base_time: Time,
    pub tip: String,
    /// The root commit that the base's first parents lead to.
    pub root: String,
    /// The commits on the way there. A log names the repository by the one at which its clone's history ended, which
    /// is the root unless that clone was shallow.
    pub lineage: HashSet<String>,
    /// Parents first.
    pub commits: Vec<Commit>,
    /// Takes the objects of merges that are made again, so that the repository is only read.
    _scratch: TempDir,
}

pub struct Commit {
    pub id: String,
    /// The end of the second in which it says that it was committed.
    pub time: Time,
    pub parents: Vec<String>,
    pub subject: String,
}

/// A path that a commit changed. For a merge, `old` is what git would have made of it.
pub struct Delta {
    pub path: String,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
    pub conflicted: bool,
}

#[derive(Clone)]
pub struct Entry {
    mode: Mode,
    id: String,
}

#[derive(Clone)]
pub struct Blob {
    /// Empty for content that is in no object.
    pub id: String,
    pub data: FileData,
}

/// A file before and after a commit.
pub struct Versions {
    pub old: Option<Blob>,
    pub new: Option<Blob>,
    /// What git's merge leaves in the file, if it conflicts.
    pub conflict: Option<FileData>,
}

impl History {
    /// `range` is `BASE..TIP`, or anything else that git resolves to one tip. With no base, the root commit's
    /// policy applies.
    pub fn open(git: Git, range: &str) -> anyhow::Result<Self> {
        let objects = git
            .text(&["rev-parse", "--path-format=absolute", "--git-path", "objects"])
            .context("run this in a git repository")?;
        ensure!(
            git.text(&["rev-parse", "--is-shallow-repository"])? == "false",
            "this clone is shallow, and an audit needs the whole history: run `git fetch --unshallow`, or check out with `fetch-depth: 0`"
        );
        let unknown = || format!("{range:?} is not a range of commits here; give one such as origin/main..HEAD");
        ensure!(!range.starts_with('-'), unknown());
        let revisions = git.text(&["rev-parse", &range.replace("...", ".."), "--"]).ok().with_context(unknown)?;
        let revisions: Vec<&str> = revisions.lines().filter(|line| *line != "--").collect();
        let (bases, tips): (Vec<&str>, Vec<&str>) = revisions.iter().partition(|revision| revision.starts_with('^'));
        let [tip] = tips[..] else { bail!(unknown()) };
        let commit = |name: &str| git.resolve(&format!("{name}^{{commit}}"))?.with_context(unknown);
        let tip = commit(tip)?;
        let base = bases.first().map(|base| commit(base.trim_start_matches('^'))).transpose()?;
        let lineage = git.text(&["rev-list", "--first-parent", base.as_ref().unwrap_or(&tip), "--"])?;
        let root = lineage.lines().next_back().with_context(unknown)?.to_owned();
        let lineage = lineage.lines().map(str::to_owned).collect();
        let base = base.unwrap_or_else(|| root.clone());

        let scratch = tempfile::tempdir()?;
        std::fs::create_dir(scratch.path().join("info"))?;
        std::fs::write(scratch.path().join("info/alternates"), objects)?;
        // Paths are then from the top, and the merge attributes of the checked-out change play no part.
        let git = git.top()?.with("GIT_OBJECT_DIRECTORY", scratch.path()).with("GIT_ATTR_SOURCE", &base);
        let commits = list(&git, &[&["--reverse", "--topo-order"], &revisions[..], &["--"]].concat(), "")?;
        let base_time = list(&git, &["--max-count=1", &base, "--"], "")?.first().map(Commit::began).unwrap_or_default();
        Ok(Self { git, base, base_time, tip, root, lineage, commits, _scratch: scratch })
    }

    /// The range's ancestors that changed any of `paths`, parents first.
    pub fn earlier(&self, paths: &BTreeSet<String>) -> anyhow::Result<Vec<Commit>> {
        let within: HashSet<&str> = self.commits.iter().map(|commit| commit.id.as_str()).collect();
        // By default git leaves out a merged branch whose changes cancel. This keeps it, but misreports parents.
        let flags = ["rev-list", "--reverse", "--simplify-merges", &self.tip, "--"];
        let ids = self.git.text(&flags.into_iter().chain(paths.iter().map(String::as_str)).collect::<Vec<_>>())?;
        let ids: Vec<&str> = ids.lines().filter(|id| !within.contains(id)).collect();
        list(&self.git, &["--no-walk=unsorted", "--stdin"], &ids.join("\n"))
    }

    pub fn deltas(&self, commit: &Commit) -> anyhow::Result<Vec<Delta>> {
        let Some((first, others)) = commit.parents.split_first() else { return self.diff(&["--root", &commit.id]) };
        let (mut merged, mut conflicts) = (first.clone(), BTreeSet::new());
        for other in others {
            let flags =
                ["merge-tree", "--write-tree", "--allow-unrelated-histories", "--name-only", "--no-messages", "-z"];
            let output = self.git.attempt(&[&flags[..], &[&merged, other]].concat(), b"")?;
            let mut fields = fields(&output.stdout);
            let tree = fields.next().filter(|_| matches!(output.status.code(), Some(0 | 1))).with_context(|| {
                format!("cannot make the merge {} again, which needs git 2.38: {}", commit.id, text(&output.stderr))
            })?;
            conflicts.extend(fields);
            merged =
                self.git.text(&["commit-tree", "--no-gpg-sign", "-m", "merge", "-p", &merged, "-p", other, &tree])?;
        }
        let mut deltas = self.diff(&[&merged, &commit.id])?;
        deltas.retain(|delta| !conflicts.contains(&delta.path));
        for path in conflicts {
            let (old, new) = (self.entry(&merged, &path)?, self.entry(&commit.id, &path)?);
            deltas.push(Delta { path, old, new, conflicted: true });
        }
        Ok(deltas)
    }

    /// A conflict starts from a side that the result is not, since even taking one side whole is a choice that
    /// someone made.
    pub fn versions(&self, commit: &Commit, delta: &Delta) -> anyhow::Result<Versions> {
        let (old, new) = (self.load(delta.old.clone())?, self.load(delta.new.clone())?);
        if !delta.conflicted {
            return Ok(Versions { old, new, conflict: None });
        }
        let view = |side| {
            let FileData { bytes, mode } = &old.as_ref()?.data;
            Some(Some(Blob { id: String::new(), data: FileData { bytes: side_of(bytes, side)?, mode: *mode } }))
        };
        let mut starts: Vec<Option<Blob>> = [Side::Ours, Side::Theirs].into_iter().filter_map(view).collect();
        for parent in &commit.parents {
            starts.push(self.file(parent, &delta.path)?);
        }
        let start = starts.into_iter().find(|start| data(start) != data(&new));
        Ok(Versions { old: start.unwrap_or_else(|| new.clone()), new, conflict: old.map(|marked| marked.data) })
    }

    /// The names that a file had before it was renamed, in the history that leads to `commit`.
    pub fn former_names(&self, commit: &Commit, path: &str) -> anyhow::Result<Vec<String>> {
        let Some(parent) = commit.parents.first() else { return Ok(Vec::new()) };
        let args = [
            "log",
            "--follow",
            "--diff-filter=R",
            "--name-status",
            "--no-show-signature",
            "--format=",
            "-z",
            parent,
            "--",
            path,
        ];
        Ok(fields(&self.git.feed(&args, b"")?).skip(1).step_by(3).collect())
    }

    pub fn file(&self, commit: &str, path: &str) -> anyhow::Result<Option<Blob>> {
        self.load(self.entry(commit, path)?)
    }

    fn entry(&self, commit: &str, path: &str) -> anyhow::Result<Option<Entry>> {
        let listed = self.git.text(&["ls-tree", commit, "--", path])?;
        Ok(match listed.split([' ', '\t']).collect::<Vec<_>>()[..] {
            [mode, "blob" | "commit", id, ..] => Entry::parse(mode, id),
            _ => None,
        })
    }

    fn load(&self, entry: Option<Entry>) -> anyhow::Result<Option<Blob>> {
        let Some(Entry { mode, id }) = entry else { return Ok(None) };
        let bytes = if mode == SUBMODULE { format!("{id}\n").into_bytes() } else { self.git.blob(&id)? };
        Ok(Some(Blob { id, data: FileData { bytes, mode } }))
    }

    fn diff(&self, trees: &[&str]) -> anyhow::Result<Vec<Delta>> {
        let flags = ["diff-tree", "-r", "-z", "--no-renames", "--no-commit-id", "--ignore-submodules=none"];
        let fields: Vec<String> = fields(&self.git.feed(&[&flags[..], trees].concat(), b"")?).collect();
        let delta = |[facts, path]: &[String; 2]| match facts.trim_start_matches(':').split(' ').collect::<Vec<_>>()[..]
        {
            [old_mode, new_mode, old, new, _] => {
                let (old, new) = (Entry::parse(old_mode, old), Entry::parse(new_mode, new));
                Ok(Delta { path: path.clone(), old, new, conflicted: false })
            }
            _ => bail!("git diff-tree printed {facts:?}"),
        };
        fields.as_chunks().0.iter().map(delta).collect()
    }
}

impl Commit {
    /// The start of the second in which it says that it was committed.
    pub fn began(&self) -> Time {
        Time(self.time.0.saturating_sub(999))
    }
}

impl Entry {
    /// Git writes a mode of zeros where there is no file.
    fn parse(mode: &str, id: &str) -> Option<Self> {
        let mode = Mode(u32::from_str_radix(mode, 8).ok().filter(|mode| *mode != 0)?);
        Some(Self { mode, id: id.to_owned() })
    }
}

pub fn data(blob: &Option<Blob>) -> Option<&FileData> {
    blob.as_ref().map(|blob| &blob.data)
}

fn fields(output: &[u8]) -> impl Iterator<Item = String> {
    output
        .split(|byte| *byte == 0)
        .filter(|field| !field.is_empty())
        .map(|field| String::from_utf8_lossy(field).into_owned())
}

fn list(git: &Git, args: &[&str], input: &str) -> anyhow::Result<Vec<Commit>> {
    let flags = ["rev-list", "--no-commit-header", "--format=%H%x00%ct%x00%P%x00%s"];
    let commit = |line: &str| match line.splitn(4, '\0').collect::<Vec<_>>()[..] {
        [id, seconds, parents, subject] => Ok(Commit {
            id: id.to_owned(),
            time: Time(
                seconds.parse::<u64>().map_or(u64::MAX, |seconds| seconds.saturating_mul(1000).saturating_add(999)),
            ),
            parents: parents.split_whitespace().map(str::to_owned).collect(),
            subject: subject.to_owned(),
        }),
        _ => bail!("git rev-list printed {line:?}"),
    };
    text(&git.feed(&[&flags[..], args].concat(), input.as_bytes())?).lines().map(commit).collect()
}
