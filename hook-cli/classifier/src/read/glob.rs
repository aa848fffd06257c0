//! The shell's patterns, against text and against the files on disk.

use std::path::Path;

use super::holes::disarmed;
use super::limits::{FIELDS, WALK};
use crate::{FileKind, Machine};

/// Whether `pattern` matches all of `text`. As in `case`, a `*` also matches slashes.
pub fn matches(pattern: &str, text: &str) -> bool {
    if !pattern.contains(['*', '?', '[', '\\']) {
        return pattern == text;
    }
    // fast-glob also knows braces, a leading `!`, `**` and path separators, and knows no named classes.
    let (mut plain, mut rest) = (String::with_capacity(pattern.len()), pattern);
    while let Some(next) = rest.chars().next() {
        let mut length = next.len_utf8();
        match next {
            '\\' => {
                length += rest[1..].chars().next().map_or(0, char::len_utf8);
                plain.push_str(&rest[..length]);
            }
            '[' if rest.starts_with("[[:") && rest.contains(":]]") => {
                length = rest.find(":]]").map_or(length, |end| end + 3);
                plain.push('?');
            }
            '*' if plain.ends_with('*') && !plain.ends_with("\\*") => {}
            '{' | '}' => plain.extend(['\\', next]),
            '!' if plain.is_empty() => plain.push_str("\\!"),
            _ => plain.push(next),
        }
        rest = &rest[length..];
    }
    let (plain, text) = (plain.replace('/', "\x01"), text.replace('/', "\x01"));
    // It takes `?` for one byte, as a shell in the C locale does. In other locales it is one character.
    fast_glob::glob_match(&plain, &text)
        || (!text.is_ascii() && plain.contains(['?', '[']) && fast_glob::glob_match(narrowed(&plain), narrowed(&text)))
}

/// With one byte in place of each character that is not ASCII.
fn narrowed(text: &str) -> String {
    text.replace(|next: char| !next.is_ascii(), "\x02")
}

pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for next in text.chars() {
        escaped.extend("*?[]\\".contains(next).then_some('\\').into_iter().chain([next]));
    }
    escaped
}

pub fn is_pattern(text: &str) -> bool {
    let mut chars = text.chars();
    while let Some(next) = chars.next() {
        match next {
            '\\' => _ = chars.next(),
            '*' | '?' => return true,
            '[' => return chars.as_str().contains([']', '*', '?']),
            _ => {}
        }
    }
    false
}

fn unescaped(pattern: &str) -> String {
    let mut chars = pattern.chars();
    std::iter::from_fn(|| chars.next().and_then(|next| if next == '\\' { chars.next() } else { Some(next) })).collect()
}

/// The paths that `pattern` matches from `cwd`, spelt as it spells them. `None` if there are too many to list.
/// `**` crosses folders, as it does in zsh.
pub fn expand(machine: &dyn Machine, cwd: &Path, pattern: &str) -> Option<Vec<String>> {
    let mut found = vec![String::new()];
    let mut components = pattern.split('/').peekable();
    let mut looked_at = 0;
    while let Some(component) = components.next() {
        let slash = if components.peek().is_some() { "/" } else { "" };
        if !is_pattern(component) {
            let name = unescaped(component);
            found.iter_mut().for_each(|path| path.extend([name.as_str(), slash]));
            continue;
        }
        let deep = component == "**" && !slash.is_empty();
        let mut open = std::mem::take(&mut found);
        while let Some(dir) = open.pop() {
            for name in machine.list(&cwd.join(&dir)).unwrap_or_default() {
                looked_at += 1;
                if (name.starts_with('.') && !component.starts_with('.')) || !matches(component, &name) {
                    continue;
                }
                let path = [&dir, disarmed(&name).as_ref(), slash].concat();
                if !deep {
                    found.push(path);
                } else if looked_at < WALK && machine.kind(&cwd.join(&dir).join(&name)) == Some(FileKind::Dir) {
                    open.push(path);
                }
            }
            found.extend(deep.then_some(dir));
            if found.len() > FIELDS || looked_at > 10 * WALK {
                return None;
            }
        }
    }
    if !pattern.rsplit('/').next().is_some_and(is_pattern) {
        found.retain(|path| machine.kind(&cwd.join(path)).is_some());
    }
    found.sort();
    Some(found)
}
