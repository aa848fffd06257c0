//! What several changes to one file come to.

use std::collections::HashSet;

use approvald_schema::Digest;
use approvald_schema::hunk::{Change, FileData, Hunk, Lines, apply};

use super::Step;
use crate::card::{HunkView, Line, Sign};
use crate::hunks;

pub struct Net {
    pub hunks: Vec<Hunk>,
    /// The lines that the steps touch and `hunks` do not.
    pub undone: Vec<Line>,
}

impl Net {
    /// Takes the steps back from the file as it is. `None` if one does not fit, or changes more than lines.
    pub fn of(path: &str, present: Option<FileData>, steps: &[&Step]) -> Option<Self> {
        let mut first = present.clone();
        for step in steps.iter().rev() {
            let undoing: Vec<Change> = step.iter().map(|hunk| reversed(&hunk.change)).collect::<Option<_>>()?;
            first = apply(first.as_ref(), &undoing)?;
        }
        let changes = hunks::diff(first.as_ref(), present.as_ref());
        let hunks: Vec<Hunk> = changes.into_iter().map(|change| Hunk { path: path.to_owned(), change }).collect();
        let mut seen: HashSet<String> = changed_lines(&hunks).map(|line| line.text).collect();
        let undone = changed_lines(steps.iter().copied().flatten()).filter(|line| seen.insert(line.text.clone()));
        Some(Self { undone: undone.collect(), hunks })
    }
}

fn reversed(change: &Change) -> Option<Change> {
    match change.clone() {
        Change::Lines(lines) => Some(Change::Lines(Lines { removed: lines.added, added: lines.removed, ..lines })),
        Change::Create { content, mode } => Some(Change::Delete { content, mode }),
        Change::Delete { .. } | Change::Mode { .. } | Change::Rename { .. } => None,
    }
}

fn changed_lines<'a>(hunks: impl IntoIterator<Item = &'a Hunk>) -> impl Iterator<Item = Line> {
    let lines = hunks.into_iter().flat_map(|hunk| HunkView::new("", Digest::default(), hunk, false, false).lines);
    lines.filter(|line| matches!(line.sign, Sign::Added | Sign::Removed))
}
