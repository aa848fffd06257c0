//! Tells from git's own files, where that is plain, that git ignores a folder and tracks nothing in it.
//!
//! Build scripts wipe their output all day, and starting git for that costs several times the rest of the hook. Any
//! doubt is answered with no, and git is then asked.

use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use approvald_classifier::{Machine, Repo};
use approvald_schema::Time;
use memchr::memmem;
use serde::{Deserialize, Serialize};

use super::open_regular;
use crate::Home;
use crate::file_time::{LAG, changed_at};
use crate::situation::StateFile;

const IGNORE_LIST_BYTES: u64 = 1 << 20;
const PIECE_BYTES: usize = 8 << 10;

/// The versions of the index that spell out each path whole.
const PLAIN_INDEXES: [&[u8]; 2] = [b"DIRC\0\0\0\x02", b"DIRC\0\0\0\x03"];

/// An index of this size takes longer to search than the answer takes to look up.
const LARGE_INDEX_BYTES: u64 = 128 << 10;

/// The folders that one version of an index was found not to track.
#[derive(Serialize, Deserialize)]
struct Searched {
    /// The index's inode, and when it changed.
    version: (u64, Time),
    absent: Vec<PathBuf>,
}

/// With a `home`, the search of a large index is remembered there.
pub fn is_plainly_so(machine: &dyn Machine, home: Option<&Home>, repo: &Repo, dir: &Path) -> bool {
    dir != repo.root && is_ignored(machine, repo, dir) && is_absent_from_the_index(machine, home, repo, dir)
}

/// A `.gitignore` on the way up names it, and neither that one nor a nearer one makes exceptions for anything like it.
fn is_ignored(machine: &dyn Machine, repo: &Repo, dir: &Path) -> bool {
    let name = dir.file_name().unwrap_or_default().to_string_lossy();
    for above in dir.ancestors().skip(1).take_while(|above| above.starts_with(&repo.root)) {
        let file = above.join(".gitignore");
        if machine.kind(&file).is_none() {
            continue;
        }
        let Some(list) = machine.read(&file, IGNORE_LIST_BYTES).filter(|_| machine.read_link(&file).is_none()) else {
            return false;
        };
        let list = String::from_utf8_lossy(&list);
        if list.lines().filter_map(|line| line.strip_prefix('!')).any(|exception| could_match(exception, &name)) {
            return false;
        }
        let is_beside = dir.parent() == Some(above);
        let names_it = |line: &str| line == name || is_beside && line.strip_prefix('/') == Some(&name);
        if list.lines().any(|line| names_it(line.strip_suffix('/').unwrap_or(line))) {
            return true;
        }
    }
    false
}

fn could_match(pattern: &str, name: &str) -> bool {
    let last = pattern.trim_end().trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    last.contains(['*', '?', '[', '\\']) || last.eq_ignore_ascii_case(name)
}

fn is_absent_from_the_index(machine: &dyn Machine, home: Option<&Home>, repo: &Repo, dir: &Path) -> bool {
    let Ok(path) = dir.strip_prefix(&repo.root) else { return false };
    let is_split =
        machine.list(&repo.git_dir).is_none_or(|names| names.iter().any(|it| it.starts_with("sharedindex.")));
    if is_split || machine.folds_case(&repo.root) {
        return false;
    }
    is_absent_from(home, &repo.git_dir.join("index"), path).unwrap_or(false)
}

fn is_absent_from(home: Option<&Home>, index: &Path, path: &Path) -> io::Result<bool> {
    let file = open_regular(index)?;
    let found = file.metadata()?;
    let version = (found.ino(), changed_at(&found));
    // Within a tick of the clock, the next version could get the same inode and time.
    let is_settled = version.1.plus(LAG) < Time::now();
    let Some(memory) =
        home.filter(|_| found.len() >= LARGE_INDEX_BYTES && is_settled).map(|it| StateFile::index(it, index))
    else {
        return is_plain_without(file, path.as_os_str().as_bytes());
    };
    let known = memory.read().ok().flatten().filter(|known: &Searched| known.version == version);
    let mut absent = known.map(|known| known.absent).unwrap_or_default();
    if !absent.iter().any(|known| known == path) {
        if !is_plain_without(file, path.as_os_str().as_bytes())? {
            return Ok(false);
        }
        absent.push(path.into());
        // If it cannot be remembered, the next call searches again.
        _ = memory.write(&Searched { version, absent });
    }
    Ok(true)
}

/// Reads a piece at a time, since fresh memory for all of a large index costs more than searching it.
fn is_plain_without(mut index: impl Read, path: &[u8]) -> io::Result<bool> {
    let mut header = [0; 8];
    index.read_exact(&mut header)?;
    if !PLAIN_INDEXES.contains(&&header[..]) {
        return Ok(false);
    }
    let finder = memmem::Finder::new(path);
    let (mut piece, mut kept) = (vec![0; PIECE_BYTES + path.len()], 0);
    loop {
        let filled = match index.read(&mut piece[kept..])? {
            0 => return Ok(true),
            read => kept + read,
        };
        let next = |from: usize| Some(from + finder.find(&piece[from..filled])?);
        let ends_a_name = |at: usize| matches!(piece[..filled].get(at + path.len()), Some(b'/' | 0));
        if std::iter::successors(next(0), |at| next(at + 1)).any(ends_a_name) {
            return Ok(false);
        }
        // A name may go on in the next piece.
        kept = filled.min(path.len());
        piece.copy_within(filled - kept..filled, 0);
    }
}

#[cfg(test)]
mod tests {
    use approvald_fixture::Fixture;

    use super::*;
    use crate::RealMachine;

    #[test]
    fn a_name_is_found_wherever_a_piece_ends() {
        for padding in PIECE_BYTES - 10..PIECE_BYTES + 10 {
            for (name, is_absent) in [("aaaaa/x", false), ("aaaa\0", false), ("aaaab/", true)] {
                let index = [PLAIN_INDEXES[0], &vec![1; padding], name.as_bytes()].concat();
                assert_eq!(is_plain_without(&index[..], b"aaaa").unwrap(), is_absent, "{name} at {padding}");
            }
        }
    }

    #[test]
    fn the_search_of_a_large_index_is_remembered_until_the_index_changes() {
        let fixture = Fixture::clean();
        fixture.sh("mkdir bulk dist; (cd bulk; touch $(seq 2000)); git add bulk; echo dist > .gitignore; touch dist/a");
        let (machine, home) = (RealMachine::new(&fixture.home), Home::new(fixture.home.join("state")));
        let repo = Repo::at(&machine, &fixture.project).unwrap();
        let is_unknown = || {
            std::thread::sleep(2 * LAG);
            is_plainly_so(&machine, Some(&home), &repo, &fixture.project.join("dist"))
        };
        assert!(is_unknown() && is_unknown());
        assert_eq!(StateFile::all(&home, StateFile::INDEXES).count(), 1);
        fixture.sh("git add -f dist/a");
        assert!(!is_unknown());
    }

    #[test]
    fn only_what_is_plain_spares_asking_git() {
        const TRACK: &str = "git add -f web/dist/a.js";
        for (setup, expected) in [
            ("echo dist/ > .gitignore", true),
            ("printf '/dist\\r\\n!.env.example\\n' > web/.gitignore", true),
            ("echo /dist > .gitignore", false),
            ("echo distant > .gitignore", false),
            ("echo dist > .gitignore; echo '!dist/' > web/.gitignore", false),
            ("printf 'dist\\n!d*\\n' > .gitignore", false),
            (&format!("echo dist > .gitignore; {TRACK}"), false),
            (
                &format!(
                    "echo dist > .gitignore; echo > web/d; git add web/d; {TRACK}; git update-index --index-version 4"
                ),
                false,
            ),
            (&format!("echo dist > .gitignore; {TRACK}; git update-index --split-index"), false),
        ] {
            let fixture = Fixture::clean();
            fixture.write("web/dist/a.js", "built\n");
            fixture.sh(&format!(": > .gitignore; {setup}"));
            let machine = RealMachine::new(&fixture.home);
            let repo = Repo::at(&machine, &fixture.project).unwrap();
            assert_eq!(is_plainly_so(&machine, None, &repo, &fixture.project.join("web/dist")), expected, "{setup}");
        }
    }
}
