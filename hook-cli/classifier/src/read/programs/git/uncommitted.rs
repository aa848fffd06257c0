//! Asks git which uncommitted work a command would take with it.

use std::path::{Path, PathBuf};

use approvald_schema::effect::Hazard::{GitAmend, GitRebase, GitStash, GitWrite};
use approvald_schema::effect::{Effect, Part};

use super::repository::Git;
use crate::read::run::Run;
use crate::{FileKind, Machine};

/// Which uncommitted work a command throws away.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Loses {
    /// Changes that are not staged.
    Unstaged,
    /// Any change to a tracked file.
    Tracked,
    /// Untracked files too.
    All,
}

impl Git {
    /// The files with such work, as `git status` reports them. `None` if git cannot tell.
    pub fn changed(&self, run: &Run, loses: Loses, pathspecs: &[&str]) -> Option<Vec<PathBuf>> {
        let untracked = if loses == Loses::All { "-unormal" } else { "-uno" };
        let query = [&["status", "--porcelain", "-z", "--no-renames", untracked, "--"], pathspecs].concat();
        let lost = |entry: &str| {
            let [staged, unstaged, b' ', ..] = *entry.as_bytes() else { return None };
            let path = self.root.join(entry[3..].trim_end_matches('/'));
            let states: &[u8] = if loses == Loses::Unstaged { &[unstaged] } else { &[staged, unstaged] };
            if states.iter().any(|state| !b" D".contains(state)) {
                return Some(path);
            }
            // A deleted file has nothing in it to lose, but something else may have taken its place.
            states.contains(&b'D').then(|| self.obstacle(run, &path))?
        };
        Some(self.ask(run, &query)?.split('\0').filter_map(lost).collect())
    }

    /// What git overwrites without a look: files that are marked assume-unchanged or skip-worktree, and untracked
    /// files in the way of tracked ones.
    pub fn overlooked(&self, run: &Run, pathspecs: &[&str]) -> Option<Vec<PathBuf>> {
        let pathspecs = if pathspecs.is_empty() { &[":/"] } else { pathspecs };
        let query = ["ls-files", "--cached", "--killed", "-v", "-z", "--full-name", "--"];
        let listing = self.ask(run, &[&query, pathspecs].concat())?;
        let is_marked =
            |entry: &&str| entry.starts_with(|tag: char| matches!(tag, 'S' | 'K') || tag.is_ascii_lowercase());
        let paths = listing.split('\0').filter(is_marked).filter_map(|entry| Some(self.root.join(entry.get(2..)?)));
        Some(paths.filter(|path| run.shell.disk.kind(path).is_some()).collect())
    }

    /// What is untracked or ignored here, and lies where `revision` has a file.
    pub fn in_the_way_of(&self, run: &Run, revision: &str, pathspecs: &[&str]) -> Option<Vec<PathBuf>> {
        let revision = if revision == "-" { "@{-1}" } else { revision };
        let query = ["diff-index", "--cached", "--name-only", "-z", "--no-renames", "--diff-filter=D"];
        let listing = self.ask(run, &[&query[..], &["--end-of-options", revision, "--"], pathspecs].concat())?;
        Some(listing.split_terminator('\0').filter_map(|name| self.obstacle(run, &self.root.join(name))).collect())
    }

    /// What git must remove to put a file at `path`: whatever is there, or a file where a folder above it belongs.
    pub fn obstacle(&self, run: &Run, path: &Path) -> Option<PathBuf> {
        let found = |place: &Path| Some((place.to_owned(), run.shell.disk.kind(place)?));
        let (nearest, kind) = path.ancestors().take_while(|place| *place != self.root).find_map(found)?;
        (nearest == path || kind != FileKind::Dir).then_some(nearest)
    }

    /// Has `paths` saved first or, if git could not tell them, whatever the worktree holds.
    pub fn endangers(&self, run: &mut Run, paths: Option<Vec<PathBuf>>) {
        match paths {
            Some(paths) => run.endanger(paths),
            None if self.repo.is_some() && !self.is_new_worktree(run) => run.may_endanger(vec![self.root.clone()]),
            None => {}
        }
    }

    /// Git answers for the repository as it is now. After `git reset`, `git checkout .` loses more than it would
    /// have before.
    pub fn allows_for_earlier_parts(&self, run: &mut Run) {
        if run.shell.parts.iter().rev().skip(1).any(outdates_status) {
            self.endangers(run, None);
        }
    }
}

/// Whether the part can change which files git takes to be staged, untracked or ignored, or what a revision holds.
fn outdates_status(part: &Part) -> bool {
    let has_word = |wanted: &str| part.words.iter().any(|word| word == wanted);
    let is_ignore_list = |path: &PathBuf| path.ends_with(".gitignore") || path.ends_with("info/exclude");
    let outdates = |effect: &Effect| match effect {
        Effect::Act { hazard: GitWrite, .. } => !has_word("--hard") && !has_word("clean"),
        Effect::Act { hazard: GitAmend | GitRebase | GitStash, .. } => true,
        Effect::Write { path, .. } | Effect::Delete { path, .. } => is_ignore_list(path),
        Effect::Discard { paths, .. } => paths.iter().any(is_ignore_list),
        _ => false,
    };
    has_word("fetch") || part.effects.iter().any(outdates)
}
