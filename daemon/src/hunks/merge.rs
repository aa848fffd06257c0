//! Combines two changes to one file.

use std::ops::Range;

use approvald_schema::hunk::{FileData, Mode};

use super::diff::{regions, split};

/// `base` with the changes of both `ours` and `theirs`, unless they change the same line or add lines at the same
/// place. Changes to neighbouring lines merge. The inner `None` is no file.
pub fn merge(base: Option<&FileData>, ours: Option<&FileData>, theirs: Option<&FileData>) -> Option<Option<FileData>> {
    if let Some(whole) = one_sided(base, ours, theirs) {
        return Some(whole.cloned());
    }
    let (base, ours, theirs) = (base?, ours?, theirs?);
    if [base, ours, theirs].iter().any(|file| file.mode.git() == Mode::SYMLINK) {
        return None;
    }
    let mode = one_sided(base.mode, ours.mode, theirs.mode)?;
    Some(Some(FileData { bytes: merge_lines(&base.bytes, &ours.bytes, &theirs.bytes)?, mode }))
}

/// The result where at most one side has changed, or both in the same way.
fn one_sided<T: PartialEq>(base: T, ours: T, theirs: T) -> Option<T> {
    if ours == base { Some(theirs) } else { (theirs == base || theirs == ours).then_some(ours) }
}

/// Lines of the base, and what takes their place.
#[derive(PartialEq)]
struct Edit {
    old: Range<usize>,
    new: Vec<u8>,
}

fn edits(base: &[&[u8]], changed: &[u8]) -> Vec<Edit> {
    let changed = split(changed);
    let regions = regions(base, &changed).into_iter();
    regions.map(|region| Edit { old: region.old, new: changed[region.new].concat() }).collect()
}

fn merge_lines(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    let base = split(base);
    let mut all: Vec<Edit> = edits(&base, ours).into_iter().chain(edits(&base, theirs)).collect();
    all.sort_by_key(|edit| (edit.old.start, edit.old.end));
    all.dedup();
    let meet = |pair: &[Edit]| pair[1].old.start < pair[0].old.end || pair[1].old == pair[0].old;
    // A file that one side has written anew has no place left for the other's lines.
    let is_rewritten = all.len() > 1 && all.iter().any(|edit| edit.old == (0..base.len()));
    if is_rewritten || all.windows(2).any(meet) {
        return None;
    }
    let (mut merged, mut done) = (Vec::new(), 0);
    for edit in all {
        append(&mut merged, &base[done..edit.old.start].concat())?;
        append(&mut merged, &edit.new)?;
        done = edit.old.end;
    }
    append(&mut merged, &base[done..].concat())?;
    Some(merged)
}

/// Nothing can follow a line that one side left without its end.
fn append(merged: &mut Vec<u8>, lines: &[u8]) -> Option<()> {
    (lines.is_empty() || merged.last().is_none_or(|last| *last == b'\n')).then(|| merged.extend(lines))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter is a line, and a `!` at the end takes the last line end away.
    fn file(letters: &str) -> FileData {
        let lines: String = letters.chars().flat_map(|letter| [letter, '\n']).collect();
        FileData { bytes: lines.replace("\n!\n", "").into(), mode: Mode::FILE }
    }

    #[test]
    fn changes_merge_unless_they_meet_in_a_line() {
        let cases = [
            ("aBcd", "abCd", Some("aBCd")),
            ("acd", "abCd", Some("aCd")),
            ("aXbcd", "aBcd", Some("aXBcd")),
            ("abXcd", "aBcd", Some("aBXcd")),
            ("aBcD", "aBcd", Some("aBcD")),
            ("Xabcd", "abcdY", Some("XabcdY")),
            ("aBcd", "aXcd", None),
            ("acd", "aBcd", None),
            ("abcdX", "abcdY", None),
            ("aBCd", "abXcd", None),
            ("XY", "abcdZ", None),
            ("abcd!", "abcdX", None),
        ];
        for (one, other, merged) in cases {
            for (ours, theirs) in [(one, other), (other, one)] {
                let found = merge(Some(&file("abcd")), Some(&file(ours)), Some(&file(theirs)));
                assert_eq!(found, merged.map(|letters| Some(file(letters))), "{ours} and {theirs}");
            }
        }
    }

    #[test]
    fn a_mode_merges_with_lines_and_a_deletion_with_nothing() {
        let runnable = |letters| FileData { mode: Mode(0o100_755), ..file(letters) };
        assert_eq!(merge(Some(&file("a")), Some(&runnable("a")), Some(&file("b"))), Some(Some(runnable("b"))));
        assert_eq!(merge(Some(&file("a")), None, Some(&file("a"))), Some(None));
        assert_eq!(merge(Some(&file("a")), None, Some(&file("b"))), None);
        assert_eq!(merge(None, Some(&file("a")), Some(&file("b"))), None);
    }
}
