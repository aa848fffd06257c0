//! Follows a file's lines back through its changes, by undoing each in turn.

use std::collections::HashMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use approvald_schema::hunk::{Change, Lines};
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

/// Past this a diff is still right, only coarser.
const DIFF_TIME: Duration = Duration::from_secs(1);

/// A line of the file as it was at some time.
struct Line {
    text: Vec<u8>,
    /// Its index in the present file, while it is not known where it came from.
    present: Option<usize>,
}

/// How a change came by the lines that it added.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Authorship {
    Wrote,
    /// They were written earlier, as when git or approvald brings a file back.
    Carried,
}

pub struct Tracer {
    /// As it was before the changes that have been undone.
    file: Vec<Line>,
    /// For each present line, the change that it is put down to so far.
    pub sources: Vec<Option<usize>>,
    /// By text: present lines that were carried in, and whose writer may yet be found.
    carried: HashMap<Vec<u8>, Vec<usize>>,
}

pub fn split(bytes: &[u8]) -> Vec<&[u8]> {
    bytes.split_inclusive(|byte| *byte == b'\n').collect()
}

impl Tracer {
    pub fn new(content: &[u8]) -> Self {
        let line = |(index, text): (usize, &[u8])| Line { text: text.to_vec(), present: Some(index) };
        let file: Vec<Line> = split(content).into_iter().enumerate().map(line).collect();
        Self { sources: vec![None; file.len()], file, carried: HashMap::new() }
    }

    pub fn is_done(&self) -> bool {
        self.carried.values().all(Vec::is_empty) && self.file.iter().all(|line| line.present.is_none())
    }

    /// Puts the lines that a hunk added down to `source`. A hunk that has left no trace is passed over. Give changes
    /// newest first, and the hunks of one change in file order.
    pub fn undo(&mut self, hunk: &Change, source: usize, authorship: Authorship) {
        match hunk {
            Change::Lines(lines) => {
                if let Some(range) = self.locate(lines) {
                    self.replace(range, &split(&lines.removed), source, authorship);
                }
            }
            Change::Create { content, .. } => {
                // Whatever has joined the file without a record is not this change's.
                self.replace_with(0..self.file.len(), &split(content), |_, _| {});
                self.replace(0..self.file.len(), &[], source, authorship);
            }
            Change::Delete { content, .. } => self.replace_with(0..self.file.len(), &split(content), |_, _| {}),
            Change::Rename { .. } | Change::Mode { .. } => {}
        }
    }

    /// For a hunk of the same file in another worktree: it is the writer if all that it added was carried here.
    pub fn claim_carried(&mut self, hunk: &Change, source: usize) {
        let (old, new) = match hunk {
            Change::Lines(lines) => (split(&lines.removed), split(&lines.added)),
            Change::Create { content, .. } => (Vec::new(), split(content)),
            _ => return,
        };
        let added: Vec<&[u8]> = new.into_iter().filter(|line| !old.contains(line)).collect();
        if added.iter().all(|text| self.carried.get(*text).is_some_and(|lines| !lines.is_empty())) {
            for text in added {
                self.take_carried(text).into_iter().for_each(|present| self.sources[present] = Some(source));
            }
        }
    }

    /// Where the added lines lie: within their context, as near as can be to where they were made, or else at the one
    /// place that has them.
    fn locate(&self, hunk: &Lines) -> Option<Range<usize>> {
        let (before, added, after) = (split(&hunk.before), split(&hunk.added), split(&hunk.after));
        let in_context = self.places_of(&[&before[..], &added, &after].concat());
        let nearest = in_context.iter().map(|at| at + before.len()).min_by_key(|at| (at + 1).abs_diff(hunk.line));
        let start = nearest.or_else(|| match self.places_of(&added)[..] {
            [only] if !added.is_empty() => Some(only),
            _ => None,
        })?;
        Some(start..start + added.len())
    }

    fn places_of(&self, lines: &[&[u8]]) -> Vec<usize> {
        let holds = |start: &usize| self.file[*start..].iter().zip(lines).all(|(line, text)| line.text == *text);
        (0..(self.file.len() + 1).saturating_sub(lines.len())).filter(holds).collect()
    }

    fn replace(&mut self, range: Range<usize>, earlier: &[&[u8]], source: usize, authorship: Authorship) {
        self.replace_with(range, earlier, |tracer, Line { text, present }| {
            let Some(present) = present else { return };
            if authorship == Authorship::Carried {
                tracer.sources[present].get_or_insert(source);
                tracer.carried.entry(text).or_default().push(present);
            } else {
                tracer.sources[present] = Some(source);
            }
        });
    }

    /// Puts `earlier` in the place of `range`. The lines that both have stay as they are, and `gone` gets the others.
    fn replace_with(&mut self, range: Range<usize>, earlier: &[&[u8]], mut gone: impl FnMut(&mut Self, Line)) {
        let later: Vec<Line> = self.file.drain(range.clone()).collect();
        let texts: Vec<&[u8]> = later.iter().map(|line| line.text.as_slice()).collect();
        let steps = capture_diff_slices_deadline(Algorithm::Myers, &texts, earlier, Some(Instant::now() + DIFF_TIME));
        let (mut later, mut earlier, mut lines) = (later.into_iter(), earlier.iter(), Vec::new());
        for step in steps {
            let (ours, theirs) = (later.by_ref().take(step.old_range().len()), step.new_range().len());
            let theirs: Vec<&&[u8]> = earlier.by_ref().take(theirs).collect();
            if step.tag() == DiffTag::Equal {
                lines.extend(ours);
            } else {
                ours.for_each(|line| gone(self, line));
                lines.extend(theirs.iter().map(|text| Line { text: text.to_vec(), present: self.take_carried(text) }));
            }
        }
        self.file.splice(range.start..range.start, lines);
    }

    /// Such a line was there before it was carried in, so that change is not its source.
    fn take_carried(&mut self, text: &[u8]) -> Option<usize> {
        let present = self.carried.get_mut(text).filter(|lines| !lines.is_empty())?.remove(0);
        self.sources[present] = None;
        Some(present)
    }
}

#[cfg(test)]
mod tests {
    use approvald_schema::hunk::{FileData, Mode};

    use super::Authorship::{Carried, Wrote};
    use super::*;

    /// Each version follows from the one before by the change of its index.
    fn sources(versions: &[(String, Authorship)]) -> Vec<Option<usize>> {
        let data = |index: usize| FileData { bytes: versions[index].0.clone().into_bytes(), mode: Mode::FILE };
        let mut tracer = Tracer::new(&data(versions.len() - 1).bytes);
        for index in (1..versions.len()).rev() {
            for hunk in crate::hunks::diff(Some(&data(index - 1)), Some(&data(index))) {
                tracer.undo(&hunk, index, versions[index].1);
            }
        }
        tracer.sources
    }

    #[test]
    fn a_line_that_was_taken_away_and_brought_back_keeps_its_writer() {
        let versions = [("a\nb\n", Wrote), ("a\nx\nb\n", Wrote), ("gone\n", Wrote), ("a\nx\nb\nnew\n", Carried)];
        let versions = versions.map(|(text, authorship)| (text.to_owned(), authorship));
        assert_eq!(sources(&versions), [None, Some(1), None, Some(3)]);
    }

    #[test]
    fn every_line_goes_to_the_change_that_wrote_it() {
        let mut random = fastrand::Rng::with_seed(15);
        for _ in 0..300 {
            let mut file: Vec<(usize, u64)> = (0..random.usize(..30)).map(|_| (0, random.u64(..))).collect();
            let text = |file: &[(usize, u64)]| file.iter().map(|(_, line)| format!("{line}\n")).collect::<String>();
            let mut versions = vec![(text(&file), Wrote)];
            for change in 1..8 {
                for _ in 0..random.usize(1..4) {
                    let start = random.usize(..=file.len());
                    let end = file.len().min(start + random.usize(..3));
                    let added: Vec<_> = (0..random.usize(..3)).map(|_| (change, random.u64(..))).collect();
                    file.splice(start..end, added);
                }
                versions.push((text(&file), Wrote));
            }
            let writers: Vec<_> = file.iter().map(|(change, _)| Some(*change).filter(|change| *change > 0)).collect();
            assert_eq!(sources(&versions), writers);
        }
    }
}
