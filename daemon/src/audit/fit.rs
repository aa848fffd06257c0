//! Makes a logged hunk on a file as git holds it, which need not be the file that the hunk was cut from.

use approvald_schema::Bytes;
use approvald_schema::hunk::{self, Change, FileData, Lines};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Ours,
    Theirs,
}

/// `file` with all of `changes` made, if each fits. `lf` says that git has converted the file's line ends.
pub fn apply(file: Option<&FileData>, changes: &[&Change], lf: bool) -> Option<Option<FileData>> {
    let fitted: Option<Vec<Change>> = changes.iter().map(|change| fit(file, change, lf)).collect();
    hunk::apply(file, &fitted?)
}

fn fit(file: Option<&FileData>, change: &Change, lf: bool) -> Option<Change> {
    let stored = |bytes: &Bytes| if lf { without_cr(bytes) } else { bytes.clone() };
    Some(match change {
        Change::Create { content, mode } => Change::Create { content: stored(content), mode: mode.git() },
        Change::Delete { content, mode } => Change::Delete { content: stored(content), mode: *mode },
        Change::Mode { from, to } => Change::Mode { from: from.git(), to: to.git() },
        Change::Rename { .. } => return None,
        Change::Lines(Lines { line, before, removed, added, after }) => {
            let [before, removed, added, after] = [before, removed, added, after].map(stored);
            // A hunk that resolves a conflict showed both sides, and the commit starts from one of them.
            let sides = [Side::Ours, Side::Theirs].map(|side| side_of(&removed, side).map(Bytes));
            let removals = std::iter::once(removed.clone()).chain(sides.into_iter().flatten());
            let mut variants = removals.flat_map(|removed| {
                let whole =
                    Lines { line: *line, before: before.clone(), removed, added: added.clone(), after: after.clone() };
                narrowed(whole)
            });
            Change::Lines(variants.find(|variant| file.is_some_and(|file| variant.locate(&file.bytes).is_some()))?)
        }
    })
}

/// A hunk with its whole anchor, then with less of it, since a rebase brings in changes nearby. One line stays on each
/// side, as git itself does not merge changes that touch.
fn narrowed(whole: Lines) -> impl Iterator<Item = Lines> {
    const ALL: usize = usize::MAX;
    const KEPT: [(usize, usize); 11] =
        [(ALL, ALL), (ALL, 2), (2, ALL), (ALL, 1), (1, ALL), (3, 3), (3, 1), (1, 3), (2, 1), (1, 2), (1, 1)];
    KEPT.into_iter().map(move |(above, below)| whole.narrowed(above, below))
}

/// `text` with each of its conflicts resolved to one side. `None` unless it holds conflicts, and only whole ones.
pub fn side_of(text: &[u8], side: Side) -> Option<Vec<u8>> {
    #[derive(Clone, Copy, PartialEq)]
    enum Place {
        Outside,
        Within(Side),
        Base,
    }
    let (mut place, mut kept) = (Place::Outside, Vec::new());
    for line in lines(text) {
        match (place, line.first_chunk()) {
            (Place::Outside, Some(b"<<<<<<<")) => place = Place::Within(Side::Ours),
            (Place::Within(Side::Ours), Some(b"|||||||")) => place = Place::Base,
            (Place::Within(Side::Ours) | Place::Base, Some(b"=======")) => place = Place::Within(Side::Theirs),
            (Place::Within(Side::Theirs), Some(b">>>>>>>")) => place = Place::Outside,
            _ if place == Place::Outside || place == Place::Within(side) => kept.extend_from_slice(line),
            _ => {}
        }
    }
    (place == Place::Outside && kept.len() < text.len()).then_some(kept)
}

pub fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|byte| *byte == b'\n')
}

fn without_cr(bytes: &[u8]) -> Bytes {
    let parts = lines(bytes).flat_map(|line| line.strip_suffix(b"\r\n").map_or([line, b""], |text| [text, b"\n"]));
    Bytes(parts.flatten().copied().collect())
}
