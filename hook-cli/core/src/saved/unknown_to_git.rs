//! Tells from git's own files, where that is plain, that git ignores a folder and tracks nothing in it.
//!
//! Build scripts wipe their output all day, and starting git for that costs several times the rest of the hook. Any
//! doubt is answered with no, and git is then asked.

use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use approvald_classifier::{Machine, Repo};
use memchr::memmem;

use super::open_regular;

const IGNORE_LIST_BYTES: u64 = 1 << 20;
const PIECE_BYTES: usize = 32 << 10;

/// The versions of the index that spell out each path whole.
const PLAIN_INDEXES: [&[u8]; 2] = [b"DIRC\0\0\0\x02", b"DIRC\0\0\0\x03"];

pub fn is_plainly_so(machine: &dyn Machine, repo: &Repo, dir: &Path) -> bool {
    dir != repo.root && is_ignored(machine, repo, dir) && is_absent_from_the_index(machine, repo, dir)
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

fn is_absent_from_the_index(machine: &dyn Machine, repo: &Repo, dir: &Path) -> bool {
    let Ok(path) = dir.strip_prefix(&repo.root).map(|path| path.as_os_str().as_bytes()) else { return false };
    let is_split =
        machine.list(&repo.git_dir).is_none_or(|names| names.iter().any(|it| it.starts_with("sharedindex.")));
    if is_split || machine.folds_case(&repo.root) {
        return false;
    }
    open_regular(&repo.git_dir.join("index")).and_then(|index| is_plain_without(index, path)).unwrap_or(false)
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
            assert_eq!(is_plainly_so(&machine, &repo, &fixture.project.join("web/dist")), expected, "{setup}");
        }
    }
}
