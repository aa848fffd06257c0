//! Tells quickly whether any of a list of patterns could end in a file's name.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::PathBuf;

const WILD: [char; 5] = ['*', '?', '[', '{', '\\'];

/// Stands for every name that no pattern ends in.
pub const ORDINARY: &str = "\u{1}\u{2}\u{3}\u{4}\u{5}\u{6}\u{7}";

/// In lower case, since a file system may fold it. That only sends a few more names the long way.
#[derive(Default)]
pub struct Names {
    exact: HashSet<String>,
    wild: Vec<String>,
    /// Some pattern singles out [`ORDINARY`], so it stands for nothing.
    all: bool,
}

impl Names {
    pub fn ending<'a>(patterns: impl Iterator<Item = &'a str>) -> Self {
        let mut names = Self::default();
        for pattern in patterns {
            // `*` takes in every name alike.
            let last = pattern.rsplit('/').find(|part| !matches!(*part, "" | "." | "**")).filter(|last| *last != "*");
            let Some(last) = last else { continue };
            if last.contains(WILD) {
                names.all |= fast_glob::glob_match(last, ORDINARY);
                names.wild.extend([last.to_owned(), last.to_lowercase()]);
                names.wild.dedup();
            }
            names.exact.insert(last.to_lowercase());
        }
        names
    }

    pub fn includes(&self, name: &OsStr) -> bool {
        let Some(name) = name.to_str().filter(|name| name.is_ascii() && !self.all) else { return true };
        let matches = |name: &str| self.wild.iter().any(|pattern| fast_glob::glob_match(pattern, name));
        let lower = name.to_ascii_lowercase();
        self.exact.contains(&lower) || matches(name) || (lower != name && matches(&lower))
    }
}

/// The part of a pattern before its first wildcard, unless it starts with one.
pub fn fixed_start(pattern: &str) -> Option<PathBuf> {
    let parts = pattern.split('/').filter(|part| !matches!(*part, "" | "."));
    Some(parts.take_while(|part| !part.contains(WILD)).collect::<PathBuf>()).filter(|start| start.iter().count() > 0)
}

pub fn is_wild(pattern: &str) -> bool {
    pattern.contains(WILD)
}
