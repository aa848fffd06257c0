//! Cuts a change into hunks that can each be applied without the others.

use std::ops::Range;
use std::time::{Duration, Instant};

use approvald_schema::hunk::{Change, FileData, Lines, find_once};
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

const CONTEXT: usize = 3;

/// A file with more separate changes than this gets one hunk for them all.
const MAX_HUNKS: usize = 500;

/// Past this the diff is still right, only coarser.
const DIFF_TIME: Duration = Duration::from_secs(1);

/// The hunks, in file order, that turn `before` into `after`. `None` is no file.
pub fn diff(before: Option<&FileData>, after: Option<&FileData>) -> Vec<Change> {
    match (before, after) {
        (None, None) => Vec::new(),
        (None, Some(file)) => vec![Change::Create { content: file.bytes.as_slice().into(), mode: file.mode }],
        (Some(file), None) => vec![Change::Delete { content: file.bytes.as_slice().into(), mode: file.mode }],
        (Some(old), Some(new)) => {
            let mode = (old.mode != new.mode).then_some(Change::Mode { from: old.mode, to: new.mode });
            mode.into_iter().chain(lines(&old.bytes, &new.bytes).into_iter().map(Change::Lines)).collect()
        }
    }
}

/// Changed lines, numbered from 0 in each file.
pub(super) struct Region {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

impl Region {
    fn through(&self, last: &Self) -> Self {
        Self { old: self.old.start..last.old.end, new: self.new.start..last.new.end }
    }
}

/// Each line keeps its end.
pub(super) fn split(bytes: &[u8]) -> Vec<&[u8]> {
    bytes.split_inclusive(|byte| *byte == b'\n').collect()
}

fn lines(old_bytes: &[u8], new_bytes: &[u8]) -> Vec<Lines> {
    let (old, new) = (split(old_bytes), split(new_bytes));
    let mut ahead = regions(&old, &new);
    ahead.reverse();
    let around =
        |region: &Region, context| region.old.start.saturating_sub(context)..old.len().min(region.old.end + context);

    // A hunk whose anchor took in another's changed lines would stop fitting once that one was applied. So such
    // neighbours become one hunk.
    let mut settled: Vec<(Region, usize)> = Vec::new();
    while let Some(mut region) = ahead.pop() {
        let mut context = CONTEXT;
        loop {
            if let Some(next) = ahead.pop_if(|next| next.old.start - region.old.end < context) {
                region = region.through(&next);
            } else if let Some((last, _)) = settled.pop_if(|(last, _)| region.old.start - last.old.end < context) {
                region = last.through(&region);
            } else if find_once(old_bytes, &old[around(&region, context)].concat()).is_none() {
                context += context.div_ceil(4);
            } else {
                break;
            }
        }
        settled.push((region, context));
    }

    let hunk = |(region, context): (Region, usize)| {
        let anchor = around(&region, context);
        let joined = |lines: &[&[u8]]| approvald_schema::Bytes(lines.concat());
        Lines {
            line: region.old.start + 1,
            before: joined(&old[anchor.start..region.old.start]),
            after: joined(&old[region.old.end..anchor.end]),
            removed: joined(&old[region.old]),
            added: joined(&new[region.new]),
        }
    };
    settled.into_iter().map(hunk).collect()
}

pub(super) fn regions(old: &[&[u8]], new: &[&[u8]]) -> Vec<Region> {
    let mut regions: Vec<Region> = Vec::new();
    // Counted here, since an insertion's index in the other file need not follow on from the operation before it.
    let (mut old_at, mut new_at) = (0, 0);
    for op in capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(Instant::now() + DIFF_TIME)) {
        let region = Region { old: old_at..old_at + op.old_range().len(), new: new_at..new_at + op.new_range().len() };
        (old_at, new_at) = (region.old.end, region.new.end);
        if op.tag() != DiffTag::Equal {
            regions.push(region);
        }
    }
    match regions.as_slice() {
        [first, .., last] if regions.len() > MAX_HUNKS => vec![first.through(last)],
        _ => regions,
    }
}
