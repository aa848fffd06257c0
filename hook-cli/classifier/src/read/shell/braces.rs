//! Brace expansion, which comes before every other.

use crate::read::limits::{FIELDS, NESTING};
use crate::read::syntax::{Piece, Word};

#[derive(Clone, Copy)]
pub enum Atom<'w> {
    /// A character that is not quoted.
    Bare(char),
    /// Stands for every number of a range too long to list.
    Number,
    Piece(&'w Piece),
}

pub fn atoms(word: &Word) -> Vec<Atom<'_>> {
    let mut atoms = Vec::new();
    for piece in word {
        match piece {
            Piece::Text { text, quoted: false } => atoms.extend(text.chars().map(Atom::Bare)),
            _ => atoms.push(Atom::Piece(piece)),
        }
    }
    atoms
}

/// The words that `word` stands for, or `None` if they are too many.
pub fn expand(word: Vec<Atom<'_>>) -> Option<Vec<Vec<Atom<'_>>>> {
    let (mut open, mut done) = (vec![word], Vec::new());
    let mut work = FIELDS * NESTING;
    while let Some(word) = open.pop() {
        let Some((start, end, choices)) = first_group(&word) else {
            done.push(word);
            continue;
        };
        work = work.checked_sub(word.len() * choices.len())?;
        open.extend(choices.iter().rev().map(|choice| [&word[..start], choice, &word[end + 1..]].concat()));
        if open.len() + done.len() > FIELDS {
            return None;
        }
    }
    Some(done)
}

/// The first group to close: where it opens and closes, and its choices.
fn first_group<'w>(word: &[Atom<'w>]) -> Option<(usize, usize, Vec<Vec<Atom<'w>>>)> {
    let mut groups: Vec<(usize, Vec<usize>)> = Vec::new();
    for (at, atom) in word.iter().enumerate() {
        match atom {
            Atom::Bare('{') => groups.push((at, Vec::new())),
            Atom::Bare(',') => groups.last_mut().into_iter().for_each(|(_, commas)| commas.push(at)),
            Atom::Bare('}') => {
                let Some((start, commas)) = groups.pop() else { continue };
                if !commas.is_empty() {
                    let bounds = [&[start], commas.as_slice(), &[at]].concat();
                    return Some((
                        start,
                        at,
                        bounds.windows(2).map(|pair| word[pair[0] + 1..pair[1]].to_vec()).collect(),
                    ));
                }
                if let Some(choices) = Some(&word[start + 1..at]).filter(|inside| inside.len() < 64).and_then(range) {
                    return Some((start, at, choices));
                }
            }
            _ => {}
        }
    }
    None
}

fn range<'w>(inside: &[Atom<'w>]) -> Option<Vec<Vec<Atom<'w>>>> {
    let text: String = inside
        .iter()
        .map(|atom| if let Atom::Bare(next) = atom { Some(*next) } else { None })
        .collect::<Option<_>>()?;
    let mut ends = text.split("..");
    let (first, last) = (ends.next()?, ends.next()?);
    let step = ends.next().map_or(Some(1), |step| step.trim_start_matches('-').parse::<usize>().ok())?.max(1);
    if let (Ok(from), Ok(to)) = (first.parse::<i64>(), last.parse::<i64>()) {
        if from.abs_diff(to) > 1000 {
            return Some(vec![vec![Atom::Number]]);
        }
        let width = if first.starts_with('0') { first.len() } else { 0 };
        let numbers = (from.min(to)..=from.max(to)).step_by(step);
        return Some(numbers.map(|number| format!("{number:0width$}").chars().map(Atom::Bare).collect()).collect());
    }
    let (from, to) = (first.parse::<char>().ok()?, last.parse::<char>().ok()?);
    let letters = (from.min(to)..=from.max(to)).step_by(step);
    (from.is_ascii() && to.is_ascii()).then(|| letters.map(|letter| vec![Atom::Bare(letter)]).collect())
}
