//! Finds the approved hunks that make exactly a given change.

use approvald_schema::hunk::{Change, FileData, apply};

/// The indexes of some of `offered` that turn `before` into `after` and move it to `moved_to`, if any do.
pub fn cover(
    before: Option<&FileData>,
    after: Option<&FileData>,
    moved_to: Option<&str>,
    offered: &[&Change],
) -> Option<Vec<usize>> {
    let find = |wanted: Change| offered.iter().position(|change| **change == wanted);
    let (Some(old), Some(new)) = (before, after) else {
        let whole = |change: &&Change| matches!(change, Change::Create { .. } | Change::Delete { .. });
        let makes_it =
            |change: &&Change| whole(change) && apply(before, [*change]).is_some_and(|got| got.as_ref() == after);
        return offered.iter().position(makes_it).map(|index| vec![index]);
    };
    let mut chosen = cover_lines(&old.bytes, &new.bytes, offered)?;
    if old.mode != new.mode {
        chosen.push(find(Change::Mode { from: old.mode, to: new.mode })?);
    }
    if let Some(to) = moved_to {
        chosen.push(find(Change::Rename { to: to.to_owned() })?);
    }
    Some(chosen)
}

/// A choice of hunks under which `old` up to `old_at` has become `new` up to `new_at`.
struct Choice {
    old_at: usize,
    new_at: usize,
    chosen: Vec<usize>,
}

fn cover_lines(old: &[u8], new: &[u8], offered: &[&Change]) -> Option<Vec<usize>> {
    let mut placed = Vec::new();
    for (index, change) in offered.iter().enumerate() {
        if let Change::Lines(lines) = change {
            placed.extend(lines.locate(old).map(|range| (range, &lines.added, index)));
        }
    }
    placed.sort_by_key(|(range, _, index)| (range.start, range.end, *index));

    let mut choices = vec![Choice { old_at: 0, new_at: 0, chosen: Vec::new() }];
    for (range, added, index) in placed {
        // A choice that cannot reach this hunk through unchanged bytes cannot reach a later one either.
        let gap = |choice: &Choice| old.get(choice.old_at..range.start);
        choices.retain(|choice| gap(choice).is_none_or(|gap| new[choice.new_at..].starts_with(gap)));
        for taken in 0..choices.len() {
            let choice = &choices[taken];
            let Some(at) = gap(choice).map(|gap| choice.new_at + gap.len()) else { continue };
            let (old_at, new_at) = (range.end, at + added.len());
            let known = choices.iter().any(|other| (other.old_at, other.new_at) == (old_at, new_at));
            if !known && new[at..].starts_with(added) {
                choices.push(Choice { old_at, new_at, chosen: [&choice.chosen[..], &[index]].concat() });
            }
        }
    }
    choices.into_iter().find(|choice| old[choice.old_at..] == new[choice.new_at..]).map(|choice| choice.chosen)
}
