use approvald_schema::hunk::{Change, FileData, Mode, apply};
use fastrand::Rng;

use super::{cover, diff};

fn file(bytes: impl Into<Vec<u8>>) -> FileData {
    FileData { bytes: bytes.into(), mode: Mode::FILE }
}

/// Few distinct lines make anchors repeat; many make them unique.
fn random_pair(rng: &mut Rng) -> (FileData, FileData) {
    let kinds = [2, 5, 1000][rng.usize(..3)];
    let line = |rng: &mut Rng| format!("line {}{}", rng.usize(..kinds), ["\n", "\n", "\n", "\r\n"][rng.usize(..4)]);
    let old: Vec<String> = (0..rng.usize(..60)).map(|_| line(rng)).collect();
    let mut new = old.clone();
    for _ in 0..rng.usize(1..5) {
        let at = rng.usize(..=new.len());
        let added: Vec<String> = (0..rng.usize(..3)).map(|_| line(rng)).collect();
        new.splice(at..new.len().min(at + rng.usize(..3)), added);
    }
    let mut join =
        |lines: Vec<String>| file(if rng.u8(..5) == 0 { lines.concat().trim_end().into() } else { lines.concat() });
    (join(old), join(new))
}

fn covered(before: &FileData, after: &FileData, hunks: &[Change]) -> Option<Vec<usize>> {
    cover(Some(before), Some(after), None, &hunks.iter().collect::<Vec<_>>())
}

#[test]
fn every_choice_of_hunks_applies_and_is_covered() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..600 {
        let (old, new) = random_pair(&mut rng);
        let hunks = diff(Some(&old), Some(&new));
        assert_eq!(apply(Some(&old), &hunks), Some(Some(new)));
        let some: Vec<&Change> = hunks.iter().filter(|_| rng.bool()).collect();
        let partly = apply(Some(&old), some).unwrap().unwrap();
        let chosen = covered(&old, &partly, &hunks).unwrap();
        assert_eq!(apply(Some(&old), chosen.iter().map(|index| &hunks[*index])), Some(Some(partly)));
    }
}

#[test]
fn one_different_byte_is_never_covered() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..600 {
        let (old, mut new) = random_pair(&mut rng);
        let hunks = diff(Some(&old), Some(&new));
        // No line holds a `#`, so no choice of hunks can bring one.
        let at = rng.usize(..=new.bytes.len());
        new.bytes.splice(at..new.bytes.len().min(at + rng.usize(..2)), *b"#");
        assert_eq!(covered(&old, &new, &hunks), None);
    }
}

#[test]
fn the_same_line_at_another_position_is_not_covered() {
    let mut rng = Rng::with_seed(3);
    for _ in 0..300 {
        let kinds = rng.usize(1..6);
        let old: Vec<String> = (0..40).map(|_| format!("step {}\n", rng.usize(..kinds))).collect();
        let inserted = |at: usize| file([&old[..at], &["new\n".to_owned()], &old[at..]].concat().concat());
        let (approved, other) = (rng.usize(..=40), rng.usize(..=40));
        let base = file(old.concat());
        let hunks = diff(Some(&base), Some(&inserted(approved)));
        assert_eq!(covered(&base, &inserted(other), &hunks).is_some(), approved == other);
    }
}

#[test]
fn an_unrelated_change_keeps_a_hunk_and_a_second_match_voids_it() {
    let hunks = diff(Some(&file("a\nb\nc\nd\ne\nf\ng\nh\n")), Some(&file("a\nb\nc\nd\ne\nf\ng\nH\n")));
    assert_eq!(covered(&file("z\nb\nc\nd\ne\nf\ng\nh\n"), &file("z\nb\nc\nd\ne\nf\ng\nH\n"), &hunks), Some(vec![0]));
    assert_eq!(covered(&file("e\nf\ng\nh\ne\nf\ng\nh\n"), &file("e\nf\ng\nH\ne\nf\ng\nh\n"), &hunks), None);
    assert_eq!(covered(&file("the\nf\ng\nh\n"), &file("the\nf\ng\nH\n"), &hunks), None);
}

#[test]
fn changes_three_lines_apart_are_two_hunks_that_apply_in_either_order() {
    let (old, new) = (file("a\nb\nc\nd\ne\n"), file("A\nb\nc\nd\nE\n"));
    let hunks = diff(Some(&old), Some(&new));
    for (first, second) in [(0, 1), (1, 0)] {
        let halfway = apply(Some(&old), [&hunks[first]]).unwrap();
        assert_eq!(apply(halfway.as_ref(), [&hunks[second]]), Some(Some(new.clone())));
    }
    assert_eq!(diff(Some(&old), Some(&file("A\nb\nc\nD\ne\n"))).len(), 1);
}

#[test]
fn creating_deleting_moving_and_mode_each_need_their_own_hunk() {
    let (plain, script) = (file("x\n"), FileData { bytes: b"x\n".to_vec(), mode: Mode::EXECUTABLE });
    let rename = Change::Rename { to: "/b".into() };
    let all =
        [diff(None, Some(&plain)), diff(Some(&plain), None), diff(Some(&plain), Some(&script)), vec![rename]].concat();
    let all: Vec<&Change> = all.iter().collect();
    assert_eq!(cover(None, Some(&plain), None, &all), Some(vec![0]));
    assert_eq!(cover(None, Some(&script), None, &all), None);
    assert_eq!(cover(Some(&plain), None, None, &all), Some(vec![1]));
    assert_eq!(cover(Some(&file("y\n")), None, None, &all), None);
    assert_eq!(cover(Some(&plain), Some(&script), None, &all), Some(vec![2]));
    assert_eq!(cover(Some(&plain), Some(&plain), Some("/b"), &all), Some(vec![3]));
    assert_eq!(cover(Some(&plain), Some(&plain), Some("/c"), &all), None);
}
