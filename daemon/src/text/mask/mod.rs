//! Hides credentials.
//!
//! An agent writes the text, and could call anything a password to keep it from the approver. So what is hidden is
//! one word of characters that mean nothing to a shell, and never a path, an address or a reference. Where that
//! leaves part of a credential showing, it shows. Every pass is linear, and no line is added or removed.

mod file;
mod named;
mod names;
mod shapes;
#[cfg(test)]
mod tests;

pub use file::mask_secret_file;

/// Of one length, so as not to give away the secret's.
const DOTS: &str = "••••••";

/// `text` with the values that look like credentials replaced by dots.
pub fn mask(text: &str) -> String {
    let mut hidden = shapes::tokens(text);
    hidden.extend(shapes::url_passwords(text));
    hidden.extend(shapes::private_keys(text));
    hidden.extend(named::values(text));
    // A stable sort merges the four sorted runs in linear time.
    hidden.sort_by_key(|range| range.start);
    let (mut shown, mut done) = (String::with_capacity(text.len()), 0);
    for range in hidden {
        if range.start >= done {
            shown.push_str(&text[done..range.start]);
            shown.push_str(DOTS);
        }
        done = done.max(range.end);
    }
    shown + &text[done..]
}

/// The start of `text` whose characters all pass `test`.
fn leading(text: &str, test: impl Fn(char) -> bool) -> &str {
    &text[..text.find(|c| !test(c)).unwrap_or(text.len())]
}

/// Each longest run of characters that pass `test`, with its offset.
fn runs(text: &str, test: impl Fn(char) -> bool + Copy) -> impl Iterator<Item = (usize, &str)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let start = done + text[done..].find(test)?;
        let run = leading(&text[start..], test);
        done = start + run.len();
        Some((start, run))
    })
}

/// Whether a character neither ends a word nor starts an expansion in a shell.
fn is_inert(c: char) -> bool {
    c.is_alphanumeric() || "_-+/=.:@%^~!#*?".contains(c)
}

/// Whether a run has the mix of cases that base64 has, and that a path has not.
fn is_base64(run: &str) -> bool {
    let capitals = run.bytes().filter(u8::is_ascii_uppercase).count();
    run.len() >= 24 && capitals * 6 >= run.len() && run.contains(|c: char| c.is_ascii_lowercase())
}

/// Whether a value looks generated, as no name or word does: somewhere it keeps changing between digits and cases.
fn is_random(value: &str) -> bool {
    let changes = |piece: &str| {
        let changes = |pair: &&[u8]| {
            pair[0].is_ascii_digit() != pair[1].is_ascii_digit()
                || (pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
        };
        piece.as_bytes().windows(2).filter(changes).count()
    };
    value.len() >= 16
        && value.contains(|c: char| c.is_ascii_digit())
        && runs(value, |c| c.is_ascii_alphanumeric()).any(|(_, piece)| piece.len() >= 10 && changes(piece) >= 3)
}
