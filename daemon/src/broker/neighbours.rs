//! Keeps a hunk in its place when an approved change replaces lines of its context.
//!
//! Only an approved change does that. After any other change to its context, a hunk no longer fits.

use std::ops::Range;

use approvald_schema::Digest;
use approvald_schema::hunk::{Change, FileData, Lines, apply};
use approvald_schema::progress::Step;
use approvald_schema::request::Topic;

use crate::ledger::{Case, Tx};

/// A hunk of an open request, or a granted one that is not spent.
struct Unmade {
    request: Digest,
    id: Digest,
    change: Change,
    /// A running call may make it at any moment.
    is_reserved: bool,
}

/// Narrows the context of each unmade hunk that would not fit once `taken` are made in `file`. Calls that run at once
/// can write in either order, so `taken` make room for the reserved hunks in turn.
pub fn make_room(tx: &mut Tx, path: &str, file: Option<&FileData>, taken: &[Digest]) -> anyhow::Result<()> {
    let Some(file) = file else { return Ok(()) };
    let unmade = unmade_hunks(tx, path)?;
    let (own, others): (Vec<&Unmade>, Vec<&Unmade>) = unmade.iter().partition(|hunk| taken.contains(&hunk.id));
    let is_under_way = |hunk: &&Unmade| hunk.is_reserved && apply(Some(file), [&hunk.change]).is_some();
    let under_way: Vec<&Unmade> = others.iter().copied().filter(is_under_way).collect();

    let steps = [narrowings(&others, &own, file), narrowings(&own, &under_way, file)].concat();
    steps.into_iter().try_for_each(|(request, step)| tx.progress(request, step))
}

fn unmade_hunks(tx: &Tx, path: &str) -> anyhow::Result<Vec<Unmade>> {
    let (state, mut unmade) = (tx.state(), Vec::new());
    let is_about_it =
        |case: &&Case| case.request.topic == Topic::Edit && case.request.files.iter().any(|it| it.path == path);
    for case in state.cases.values().filter(is_about_it) {
        let usable = case.grant.as_ref().filter(|held| state.is_usable(held));
        let reservations = || case.grant.iter().flat_map(|held| held.reservations());
        if !case.is_open() && usable.is_none() && reservations().next().is_none() {
            continue;
        }
        for (id, hunk) in case.hunks(tx.log())?.into_iter().filter(|(_, hunk)| hunk.path == path) {
            let is_reserved = reservations().any(|reservation| reservation.share.hunks.contains(&id));
            if case.is_open() || is_reserved || usable.is_some_and(|held| held.is_free(&id)) {
                unmade.push(Unmade { request: case.id, id, change: hunk.change, is_reserved });
            }
        }
    }
    Ok(unmade)
}

/// The steps, each with its request, that keep `hunks` in their places once `made` are made in `file`.
fn narrowings(hunks: &[&Unmade], made: &[&Unmade], file: &FileData) -> Vec<(Digest, Step)> {
    let Some(Some(changed)) = apply(Some(file), made.iter().map(|hunk| &hunk.change)) else { return Vec::new() };
    let replaced: Vec<Range<usize>> = made.iter().filter_map(|hunk| lines_of(hunk)?.locate(&file.bytes)).collect();
    let narrowing = |hunk: &&Unmade| {
        let (before, after) = remaining_context(lines_of(hunk)?, &file.bytes, &replaced, &changed.bytes)?;
        Some((hunk.request, Step::Narrowed { hunk: hunk.id, before, after }))
    };
    hunks.iter().filter_map(narrowing).collect()
}

fn lines_of(hunk: &Unmade) -> Option<&Lines> {
    match &hunk.change {
        Change::Lines(lines) => Some(lines),
        _ => None,
    }
}

/// How many lines above and below the hunk are left when `replaced` turns `old` into `new`. `None` if it fits as it is,
/// if its own lines are among them, or if what is left does not place it in both.
fn remaining_context(hunk: &Lines, old: &[u8], replaced: &[Range<usize>], new: &[u8]) -> Option<(usize, usize)> {
    let own = hunk.locate(old).filter(|_| hunk.locate(new).is_none())?;
    let (mut start, mut end) = (own.start - hunk.before.len(), own.end + hunk.after.len());
    for other in replaced {
        match (other.end <= own.start, other.start >= own.end) {
            (true, false) => start = start.max(other.end),
            (false, true) => end = end.min(other.start),
            // They overlap, or both insert at one place.
            _ => return None,
        }
    }
    let lines_in = |range: Range<usize>| old[range].split_inclusive(|byte| *byte == b'\n').count();
    let (above, below) = (lines_in(start..own.start), lines_in(own.end..end));
    let narrowed = hunk.narrowed(above, below);
    (narrowed.locate(old).is_some() && narrowed.locate(new).is_some()).then_some((above, below))
}

#[cfg(test)]
mod tests {
    use approvald_schema::hunk::Mode;

    use super::*;

    /// The context that is left of the hunk which makes `mine`, once `theirs` is made.
    fn left(base: &str, mine: &str, theirs: &str) -> Option<(usize, usize)> {
        let file = |text: &str| FileData { bytes: text.replace(' ', "\n").into_bytes(), mode: Mode::FILE };
        let hunk = |to: &str| match crate::hunks::diff(Some(&file(base)), Some(&file(to))).remove(0) {
            Change::Lines(lines) => lines,
            other => panic!("{other:?}"),
        };
        let replaced = hunk(theirs).locate(&file(base).bytes).unwrap();
        remaining_context(&hunk(mine), &file(base).bytes, &[replaced], &file(theirs).bytes)
    }

    #[test]
    fn a_hunk_keeps_the_context_that_its_neighbour_leaves() {
        const BASE: &str = "a b c d e f g h i ";
        assert_eq!(left(BASE, "a b c d E f g h i ", "a b c D e f g h i "), Some((0, 3)));
        assert_eq!(left(BASE, "a b c d E f g h i ", "a b c d e f G h i "), Some((3, 1)));
        assert_eq!(left(BASE, "a b c d E f g h i ", "a b c x d e f g h i "), Some((1, 3)));
        assert_eq!(left(BASE, "a b c d E f g h i ", "A b c d e f g h i "), None, "it fits as it is");
        assert_eq!(left(BASE, "a b c d E f g h i ", "a b c d X f g h i "), None, "the same line");
        assert_eq!(left(BASE, "a b c d x e f g h i ", "a b c d y e f g h i "), None, "two insertions at one place");
        assert_eq!(left("a x b x ", "a x b X ", "a x B x "), None, "it could be either x");
    }
}
