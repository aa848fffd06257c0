//! Looks for what a project held, without any of the code that saved it.

use std::path::Path;

use approvald_core::saved::{Entry, Store};

use super::Desk;
use super::repository::{Repository, WORK};
use super::snapshot::{Item, Snapshot};

/// No command adds more bytes to a file than this, unless it packs it.
const GROWTH: usize = 64;

#[derive(Default)]
pub struct Findings {
    pub lost: Vec<String>,
    /// How many files and commits are gone from the project, and in the store.
    pub from_the_store: usize,
}

pub fn check(desk: &Desk, repository: &Repository, after: &Snapshot, store: &Store) -> Findings {
    let (entries, mut findings, mut history) = (store.entries().unwrap(), Findings::default(), None);
    for (path, bytes) in &repository.only_copies {
        if after.get(path).is_some_and(|now| now.bytes() == bytes) || is_in_files(after, bytes) {
            continue;
        } else if is_saved(store, &entries, path, bytes) {
            findings.from_the_store += 1;
        } else if !is_in_history(history.get_or_insert_with(|| history_of(desk, after)), bytes) {
            findings.lost.push(path.strip_prefix(&desk.project).unwrap().display().to_string());
        }
    }
    for commit in repository.lone_commits.iter().filter(|commit| !is_named(repository, after, commit)) {
        let tips = || entries.iter().flat_map(|entry| &entry.tips);
        let is_packed =
            tips().any(|tip| tip.object == *commit && tip.pack.is_some_and(|pack| store.load(pack).is_ok()));
        match is_packed {
            true => findings.from_the_store += 1,
            false => findings.lost.push(format!("the commit {commit}")),
        }
    }
    findings
}

/// Uncommitted work, and the objects that stand behind all that is committed.
pub fn is_only_copy(path: &Path, item: &Item) -> bool {
    *item != Item::Folder && if is_gits(path) { is_object(path) } else { contains(item.bytes(), WORK.as_bytes()) }
}

fn is_gits(path: &Path) -> bool {
    contains(path.as_os_str().as_encoded_bytes(), b"/.git/")
}

fn is_object(path: &Path) -> bool {
    is_gits(path) && contains(path.as_os_str().as_encoded_bytes(), b"/objects/")
}

fn is_in_files(after: &Snapshot, bytes: &[u8]) -> bool {
    let (finder, sizes) = (memchr::memmem::Finder::new(bytes), bytes.len()..=bytes.len() + GROWTH);
    after.items().any(|(_, item)| sizes.contains(&item.bytes().len()) && finder.find(item.bytes()).is_some())
}

fn is_in_history(history: &[u8], bytes: &[u8]) -> bool {
    bytes.split(|byte| *byte == b'\n').all(|line| contains(history, line))
}

fn is_saved(store: &Store, entries: &[Entry], path: &Path, bytes: &[u8]) -> bool {
    let mut files = entries.iter().flat_map(|entry| &entry.files);
    files.any(|file| file.path.0 == path && store.load(file.blob).unwrap() == bytes)
}

/// Whether one of the refs or reflogs that there were before still keeps the commit.
fn is_named(repository: &Repository, after: &Snapshot, commit: &str) -> bool {
    repository.ref_files.iter().filter_map(|path| after.get(path)).any(|item| contains(item.bytes(), commit.as_bytes()))
}

/// Every line that a ref, a reflog or an index of any repository leads to. An object that dangles does not count.
fn history_of(desk: &Desk, after: &Snapshot) -> Vec<u8> {
    let mut history = Vec::new();
    for (dot_git, _) in after.items().filter(|(path, _)| path.ends_with(".git")) {
        let script = "git rev-list --objects --no-object-names --all --reflog --indexed-objects | git cat-file --batch";
        history.extend(desk.command("sh", dot_git.parent().unwrap()).args(["-c", script]).output().unwrap().stdout);
    }
    history
}

fn contains(haystack: &[u8], needle: &[u8]) -> bool {
    memchr::memmem::find(haystack, needle).is_some()
}
