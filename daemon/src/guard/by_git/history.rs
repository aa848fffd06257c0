//! What one repository knows of a path and of where its objects came from.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::UNIX_EPOCH;

use approvald_core::file_time::changed_at;
use approvald_schema::Time;

use crate::worktrees::{Entry, Holding, Staged};

/// How far back a reflog is read.
const REFLOG_DEPTH: &str = "--max-count=500";

/// The commits that git names while it is in the middle of combining others.
const IN_PROGRESS: [&str; 4] = ["MERGE_HEAD", "REBASE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"];

/// A commit that a ref pointed to, and git's word on why.
struct Move {
    commit: String,
    why: String,
}

pub struct History<'a> {
    pub files: &'a Holding<'a>,
    head: OnceCell<Vec<Move>>,
    stashes: OnceCell<Vec<Move>>,
    fetched: OnceCell<Vec<String>>,
}

impl<'a> History<'a> {
    pub fn new(files: &'a Holding<'a>) -> Self {
        Self { files, head: OnceCell::new(), stashes: OnceCell::new(), fetched: OnceCell::new() }
    }

    fn git(&self, args: &str, path: Option<&Path>, input: &[u8]) -> Option<Vec<u8>> {
        self.files.git(&words(args, path), input)
    }

    fn lines(&self, args: &str, input: &[u8]) -> Option<Vec<String>> {
        self.git(args, None, input).map(|output| lines(&output))
    }

    /// Nothing if there is no such revision.
    fn lines_about(&self, revision: &str, args: &str, path: Option<&Path>) -> Vec<String> {
        self.files.git_about(revision, &words(args, path)).map(|output| lines(&output)).unwrap_or_default()
    }

    /// What `HEAD` holds at `path`.
    pub fn committed(&self, path: &Path) -> Option<Option<Entry>> {
        self.files.at("HEAD", path).or_else(|| self.head().is_empty().then_some(None))
    }

    /// Whether the blob is at `path` in `HEAD`, or was before its last move. Most blobs that a check asks about are,
    /// and this costs no run of git for each.
    fn is_at_hand(&self, path: &Path, id: &str) -> bool {
        let before = self.head().iter().skip(1).take(1).map(|step| step.commit.as_str());
        let mut revisions = ["HEAD"].into_iter().chain(before).chain(["ORIG_HEAD"]);
        revisions.any(|revision| self.files.at(revision, path).flatten().is_some_and(|entry| entry.id == id))
    }

    pub fn is_merging(&self) -> bool {
        let exists = |name: &&str| {
            self.files.worktrees.stat(&self.files.repo.git_dir.join(name)).is_ok_and(|found| found.is_some())
        };
        IN_PROGRESS.iter().chain(&["SQUASH_MSG"]).any(exists)
    }

    pub fn blob(&self, id: &str) -> Option<Vec<u8>> {
        self.git(&format!("cat-file blob {id}"), None, b"")
    }

    pub fn holds(&self, path: &Path, id: &str) -> bool {
        self.is_at_hand(path, id) || self.files.has_object(id)
    }

    /// When the object was written here. `None` for a packed one, which a fetch or a clean-up brought.
    pub fn born(&self, id: &str) -> Option<Time> {
        let (folder, name) = id.split_at_checked(2)?;
        let found =
            self.files.worktrees.stat(&self.files.repo.common_dir.join("objects").join(folder).join(name)).ok()??;
        // Git touches an object that it is asked to write again, so the time of creation is the better one.
        let created = found.created().ok().and_then(|created| created.duration_since(UNIX_EPOCH).ok());
        Some(created.map_or_else(|| changed_at(&found), |created| Time(0).plus(created)))
    }

    /// The commit at or below `HEAD` that last changed `path`.
    pub fn last_change(&self, path: &Path) -> Option<String> {
        self.lines_about("HEAD", "rev-list --max-count=1 HEAD", Some(path)).pop()
    }

    fn moves(&self, of: &str) -> Vec<Move> {
        let args = format!("log --no-show-signature --walk-reflogs {REFLOG_DEPTH} --format=%H%x20%gs {of} --");
        let lines = self.lines_about(if of == "--remotes" { "HEAD" } else { of }, &args, None);
        let parse =
            |line: &String| line.split_once(' ').map(|(commit, why)| Move { commit: commit.into(), why: why.into() });
        lines.iter().filter_map(parse).collect()
    }

    fn head(&self) -> &[Move] {
        self.head.get_or_init(|| self.moves("HEAD"))
    }

    /// Whether git made the commit out of others, and not out of whatever was staged.
    pub fn is_replayed(&self, commit: &str) -> bool {
        let combining = ["rebase", "pull", "merge", "cherry-pick", "revert", "commit (merge)", "commit (cherry-pick)"];
        let first = self.head().iter().rfind(|step| step.commit == commit);
        first.is_some_and(|step| combining.iter().any(|verb| step.why.starts_with(verb)))
    }

    /// The tips that came from a remote. A push moves a remote-tracking ref too, and proves nothing.
    fn fetched(&self) -> String {
        let tips = self.fetched.get_or_init(|| {
            let (pushed, fetched): (Vec<Move>, Vec<Move>) =
                self.moves("--remotes").into_iter().partition(|step| step.why == "update by push");
            let mut tips = self.lines("rev-parse --remotes", b"").unwrap_or_default();
            tips.extend(fetched.into_iter().map(|step| step.commit));
            let last = self.files.worktrees.read(&self.files.repo.git_dir.join("FETCH_HEAD")).ok().flatten();
            let last = String::from_utf8_lossy(last.as_ref().map_or(&[], |data| &data.bytes)).into_owned();
            // `git pull . branch` fetches from the repository itself.
            let foreign = last.lines().filter(|line| !line.ends_with(" of ."));
            tips.extend(foreign.filter_map(|line| Some(line.split_once('\t')?.0.to_owned())));
            tips.retain(|tip| tip.bytes().all(|byte| byte.is_ascii_hexdigit()));
            tips.retain(|tip| !pushed.iter().any(|step| step.commit == *tip));
            tips
        });
        tips.iter().map(|tip| format!("{tip}\n")).collect()
    }

    pub fn has_fetched_commit(&self, commit: &str) -> bool {
        let others: String = self.fetched().lines().map(|tip| format!("^{tip}\n")).collect();
        let args = format!("rev-list --max-count=1 --ignore-missing {commit} --stdin");
        !others.is_empty() && self.git(&args, None, others.as_bytes()).is_some_and(|unreached| unreached.is_empty())
    }

    pub fn has_fetched_blob(&self, path: &Path, id: &str) -> bool {
        let tips = self.fetched();
        let search = format!("log --no-show-signature --ignore-missing --stdin -1 -m --format=%H --find-object={id}");
        !tips.is_empty()
            && (self.blobs(path, tips.lines().map(str::to_owned)).contains(id)
                || self.git(&search, Some(path), tips.as_bytes()).is_some_and(|found| !found.is_empty()))
    }

    /// The blobs that these revisions hold at `path`.
    fn blobs(&self, path: &Path, revisions: impl Iterator<Item = String>) -> BTreeSet<String> {
        let path_bytes = path.as_os_str().as_bytes();
        // Before git 2.38, a batch has no way to name a path with a line end.
        if path_bytes.iter().any(|byte| b"\r\n".contains(byte)) {
            return revisions.filter_map(|revision| Some(self.files.at(&revision, path)??.id)).collect();
        }
        let name = |revision: String| [revision.as_bytes(), b":", path_bytes, b"\n"].concat();
        let names: Vec<u8> = revisions.flat_map(name).collect();
        let lines = self.lines("cat-file --batch-check=%(objecttype)%(objectname)", &names).unwrap_or_default();
        let ids = lines.iter().filter_map(|line| line.strip_prefix("blob"));
        ids.filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit())).map(str::to_owned).collect()
    }

    /// `HEAD`, where it has been lately, and the stashes with their untracked files.
    fn recent(&self) -> impl Iterator<Item = String> {
        let stashes = self.stashes.get_or_init(|| self.moves("refs/stash")).iter();
        let stashes = stashes.flat_map(|stash| [stash.commit.clone(), format!("{}^3", stash.commit)]);
        let autostashes = ["rebase-merge/autostash", "rebase-apply/autostash"].into_iter().filter_map(|name| {
            let data = self.files.worktrees.read(&self.files.repo.git_dir.join(name)).ok()??;
            Some(String::from_utf8_lossy(data.bytes.trim_ascii()).into_owned())
        });
        let named = ["HEAD", "ORIG_HEAD", "MERGE_AUTOSTASH"].map(str::to_owned);
        self.head().iter().map(|step| step.commit.clone()).chain(stashes).chain(autostashes).chain(named)
    }

    /// Whether a person could get this blob of `path` back from a commit or a stash.
    pub fn remembers(&self, path: &Path, id: &str) -> bool {
        self.is_at_hand(path, id) || self.blobs(path, self.recent()).contains(id)
    }

    /// Whether one of the commits has nothing at `path`.
    pub fn lacks(&self, path: &Path, commits: &[String]) -> bool {
        commits.iter().any(|commit| self.blobs(path, [commit.clone()].into_iter()).is_empty())
    }

    /// The blobs of `path` that a merge, rebase, pick or pop which has just run may have combined.
    pub fn sources(&self, path: &Path, words: &[String], stashes: &[String]) -> BTreeSet<String> {
        let usual = ["HEAD", "HEAD^", "HEAD^2", "ORIG_HEAD", "FETCH_HEAD", "refs/stash"].into_iter().chain(IN_PROGRESS);
        let named = words.iter().flat_map(|word| word.split("..")).filter(|word| is_revision(word));
        let named = named.flat_map(|word| [word.to_owned(), format!("{word}^")]);
        let stashes = stashes.iter().flat_map(|stash| [stash.clone(), format!("{stash}^"), format!("{stash}^3")]);
        // Back to where the last rebase started, which is the commit that it was made onto.
        let onto = self.head().iter().take_while(|step| step.why.starts_with("rebase") || step.why.starts_with("pull"));
        let onto = onto.map(|step| step.commit.clone());
        let mut ids = self.blobs(path, usual.map(str::to_owned).chain(named).chain(stashes).chain(onto));
        if let Some(Staged::Unmerged(entries)) = self.files.staged(path) {
            ids.extend(entries.into_iter().map(|entry| entry.id));
        }
        ids
    }
}

fn words<'a>(args: &'a str, path: Option<&'a Path>) -> Vec<&'a OsStr> {
    let words = ["--literal-pathspecs"].into_iter().chain(args.split(' ')).map(OsStr::new);
    words.chain(path.into_iter().flat_map(|path| [OsStr::new("--"), path.as_os_str()])).collect()
}

fn lines(output: &[u8]) -> Vec<String> {
    String::from_utf8_lossy(output).lines().map(str::to_owned).collect()
}

/// Plain names only: a form such as `@{upstream}` ends the whole query if it does not resolve.
fn is_revision(word: &str) -> bool {
    word.starts_with(char::is_alphanumeric) && word.chars().all(|c| c.is_alphanumeric() || "/._-~^".contains(c))
}
