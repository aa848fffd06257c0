//! Finds the words that differ between the lines that a hunk removes and those that it adds.

use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag};

/// Past this the marks get coarser. The lines themselves are always shown whole.
const PATIENCE: Duration = Duration::from_millis(30);

/// With less than this share of their text in common, two blocks are a rewrite, and marks would be noise.
const ALIKE: f64 = 0.4;

/// A line in pieces that alternate between unchanged and changed, starting with unchanged.
pub type Pieces = Vec<String>;

/// The removed and the added lines, each in pieces. No line holds a line break.
pub fn mark(removed: &[&str], added: &[&str]) -> [Vec<Pieces>; 2] {
    let (old, new) = (words(removed), words(added));
    let (mut old_changed, mut new_changed, mut common) = (vec![true; old.len()], vec![true; new.len()], 0);
    for op in similar::capture_diff_slices_deadline(Algorithm::Patience, &old, &new, Some(Instant::now() + PATIENCE)) {
        if op.tag() == DiffTag::Equal {
            common += ink(&old[op.old_range()]);
            old_changed[op.old_range()].fill(false);
            new_changed[op.new_range()].fill(false);
        }
    }
    if common == 0 || (common as f64) < ALIKE * ink(&old).min(ink(&new)) as f64 {
        old_changed.fill(false);
        new_changed.fill(false);
    }
    [pieces(&old, &old_changed), pieces(&new, &new_changed)]
}

fn ink(words: &[&str]) -> usize {
    words.iter().map(|word| word.trim().len()).sum()
}

/// Runs of letters and digits, runs of blanks, and each other character alone. A line break ends each line.
fn words<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let class = |c: char| (c.is_alphanumeric() || c == '_', c.is_whitespace());
    let mut words = Vec::new();
    for &line in lines {
        let mut rest = line;
        while let Some(first) = rest.chars().next() {
            let end = match class(first) {
                (false, false) => first.len_utf8(),
                kind => rest.find(|c| class(c) != kind).unwrap_or(rest.len()),
            };
            words.push(&rest[..end]);
            rest = &rest[end..];
        }
        words.push("\n");
    }
    words
}

fn pieces(words: &[&str], changed: &[bool]) -> Vec<Pieces> {
    let (mut lines, mut line, mut piece) = (Vec::new(), Pieces::new(), String::new());
    for (at, &word) in words.iter().enumerate() {
        if word == "\n" {
            line.push(std::mem::take(&mut piece));
            lines.push(std::mem::take(&mut line));
            continue;
        }
        let marking = line.len() % 2 == 1;
        // A space between two changed words reads better as part of the change.
        let bridges = marking && word == " " && changed[at + 1] && words[at + 1] != "\n";
        if marking != (changed[at] || bridges) {
            line.push(std::mem::take(&mut piece));
        }
        piece.push_str(word);
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::mark;

    fn marked(removed: &[&str], added: &[&str]) -> Vec<String> {
        mark(removed, added).concat().iter().map(|pieces| pieces.join("|")).collect()
    }

    #[test]
    fn only_the_changed_words_are_marked() {
        let lines = marked(&["uses: actions/checkout@v4"], &["uses: evil/checkout@v4"]);
        assert_eq!(lines, ["uses: |actions|/checkout@v4", "uses: |evil|/checkout@v4"]);
        assert_eq!(marked(&["run: a b now"], &["run: c d now"]), ["run: |a b| now", "run: |c d| now"]);
        assert_eq!(marked(&["é = 1"], &["é = 1  "]), ["é = 1", "é = 1|  "]);
    }

    #[test]
    fn a_rewrite_or_a_plain_addition_has_no_marks() {
        assert_eq!(marked(&["let total = 0;"], &["return nothing"]), ["let total = 0;", "return nothing"]);
        assert_eq!(marked(&[], &["one", ""]), ["one", ""]);
    }

    #[test]
    fn the_pieces_always_spell_the_lines() {
        let mut random = fastrand::Rng::with_seed(5);
        let mut lines = || -> Vec<String> {
            let count = random.usize(..4);
            let mut line =
                || (0..random.usize(..9)).map(|_| ['a', 'é', ' ', '\t', '.', '語'][random.usize(..6)]).collect();
            (0..count).map(|_| line()).collect()
        };
        for _ in 0..500 {
            let sides = [lines(), lines()];
            let [removed, added] = sides.each_ref().map(|side| side.iter().map(String::as_str).collect::<Vec<_>>());
            let spelled = mark(&removed, &added).map(|side| side.iter().map(|line| line.concat()).collect::<Vec<_>>());
            assert_eq!(spelled, sides);
        }
    }
}
