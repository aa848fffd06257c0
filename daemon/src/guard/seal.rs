//! Puts a file's change into the form that the log holds.

use std::path::Path;

use anyhow::Result;
use approvald_log::Sealer;
use approvald_schema::request::{FileChange, GitFacts};

use super::meaning::is_git_config;
use super::snapshot::{Snapshot, content};
use super::tree::Tree;
use crate::worktrees::Inventory;
use crate::{hunks, text};

pub struct Sides<'a> {
    pub path: &'a Path,
    pub before: Option<&'a Snapshot>,
    pub after: Option<&'a Snapshot>,
    pub secret: bool,
}

impl Sides<'_> {
    /// An audit follows only protected files.
    pub fn is_audited(&self, tree: &Tree) -> bool {
        !self.secret && tree.is_protected(self.path)
    }

    pub fn git_facts(&self, inventory: &Inventory<'_>) -> Option<GitFacts> {
        inventory.facts(self.path, content(self.before)?, content(self.after)?)
    }

    pub fn seal(&self, tree: &Tree, inventory: &Inventory<'_>, sealer: &mut Sealer) -> Result<FileChange> {
        let path = self.path;
        let [before, after] = [self.before, self.after].map(|side| side.map(|side| side.clone().for_keeping(path)));
        let [old, new] = [&before, &after].map(|side| side.as_ref().map(Snapshot::shown));
        let holds_a_credential = || {
            let mut texts = [&old, &new].into_iter().flatten().map(|data| String::from_utf8_lossy(&data.bytes));
            is_git_config(path) && texts.any(|config| text::mask(&config) != config)
        };
        let kept =
            Sides { path, before: before.as_ref(), after: after.as_ref(), secret: self.secret || holds_a_credential() };
        let git = kept.is_audited(tree).then(|| kept.git_facts(inventory)).flatten();
        hunks::seal(sealer, &path.to_string_lossy(), hunks::diff(old.as_ref(), new.as_ref()), kept.secret, git)
    }
}
