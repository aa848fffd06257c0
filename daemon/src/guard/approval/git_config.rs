//! The change to git's config that an approved `git config` or `git remote` showed.

use std::path::{Path, PathBuf};

use approvald_schema::effect::{Effect, Part};

use crate::guard::meaning::{Setting, is_git_config};

/// Options that take the next word as their value.
const TAKES_A_VALUE: [&str; 9] = ["-C", "-c", "--git-dir", "--work-tree", "-f", "--file", "-t", "--type", "--comment"];

pub struct ConfigChange {
    /// Absent for a repository's own config.
    file: Option<PathBuf>,
    kind: Kind,
}

enum Kind {
    /// `value` is absent where only the shell will know it.
    Set {
        key: String,
        value: Option<String>,
    },
    /// Of a key, or of a whole section.
    Remove {
        name: String,
    },
    RenameRemote {
        from: String,
        to: String,
    },
    /// It opens an editor.
    Any,
}

impl ConfigChange {
    pub fn of(part: &Part) -> Option<Self> {
        let (program, words) = part.words.split_first()?;
        let has = |option: &str| words.iter().any(|word| word == option);
        let set = |key: &str, value: &str| {
            let is_known = !value.contains(['$', '`', '…', '{']);
            Kind::Set { key: key.to_lowercase(), value: is_known.then(|| value.to_owned()) }
        };
        let removes = has("--unset") || has("--unset-all") || has("--remove-section");
        let kind = match operands(words)[..] {
            _ if !Path::new(program).ends_with("git") => return None,
            ["config", "edit", ..] => Kind::Any,
            ["config", ..] if has("-e") || has("--edit") => Kind::Any,
            ["config", "unset" | "remove-section", name, ..] => Kind::Remove { name: name.to_lowercase() },
            ["config", name, ..] if removes => Kind::Remove { name: name.to_lowercase() },
            ["config", "set", key, value, ..] | ["config", key, value, ..] => set(key, value),
            ["remote", "set-url", name, url, ..] => {
                set(&format!("remote.{name}.{}", if has("--push") { "pushurl" } else { "url" }), url)
            }
            ["remote", "remove" | "rm", name] => Kind::Remove { name: format!("remote.{}", name.to_lowercase()) },
            ["remote", "rename", from, to] => Kind::RenameRemote { from: from.to_lowercase(), to: to.to_lowercase() },
            _ => return None,
        };
        let file = part.effects.iter().find_map(|effect| match effect {
            Effect::Write { path, .. } if is_git_config(path) => Some(path.clone()),
            _ => None,
        });
        Some(Self { file, kind })
    }

    pub fn is_about(&self, path: &Path) -> bool {
        let is_global = |path: &Path| path.ends_with(".gitconfig") || path.ends_with(".config/git/config");
        match &self.file {
            Some(file) => file == path || (is_global(file) && is_global(path)),
            None => is_git_config(path) && !is_global(path),
        }
    }

    pub fn adds(&self, added: &Setting, removed: &[Setting]) -> bool {
        let (new_key, new_value) = (added.0.to_lowercase(), &added.1);
        match &self.kind {
            Kind::Set { key, value } => *key == new_key && value.as_ref().is_none_or(|value| value == new_value),
            Kind::Remove { .. } => false,
            Kind::RenameRemote { from, to } => removed.iter().any(|(key, value)| {
                let renamed = key.to_lowercase().replacen(&format!("remote.{from}."), &format!("remote.{to}."), 1);
                renamed == new_key && (value == new_value || new_value.eq_ignore_ascii_case(to))
            }),
            Kind::Any => true,
        }
    }

    pub fn removes(&self, (key, value): &Setting) -> bool {
        let old_key = key.to_lowercase();
        // Git also changes the keys that choose a remote by its name.
        let goes_with = |section: &str| {
            old_key.starts_with(&format!("{section}.")) || section == format!("remote.{}", value.to_lowercase())
        };
        match &self.kind {
            Kind::Set { key, .. } => *key == old_key,
            Kind::Remove { name } => *name == old_key || goes_with(name),
            Kind::RenameRemote { from, .. } => goes_with(&format!("remote.{from}")),
            Kind::Any => true,
        }
    }
}

fn operands(words: &[String]) -> Vec<&str> {
    let (mut words, mut operands) = (words.iter().map(String::as_str), Vec::new());
    while let Some(word) = words.next() {
        if TAKES_A_VALUE.contains(&word) {
            words.next();
        } else if !word.starts_with('-') {
            operands.push(word);
        }
    }
    operands
}
