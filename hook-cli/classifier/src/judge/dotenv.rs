//! A worktree's first dotenv file: a copy of its template, or of the same file in another worktree of the repository.
//!
//! Such a copy shows no secret and replaces nothing, and the new file is as secret as the old.

use std::path::Path;

use approvald_schema::config::Class;
use approvald_schema::effect::{Effect, Part, Writing};
use approvald_schema::standing::Access;

use super::concern::Concern;
use super::{Judge, Tier};
use crate::paths::resolve;
use crate::policy::defaults;
use crate::read::is_dotenv;
use crate::{FileKind, Repo};

impl Judge<'_> {
    /// The part's copies of this kind. Their reads and writes are taken out of `effects`.
    pub(super) fn first_dotenvs(&self, part: &Part, parts: &[Part], effects: &mut Vec<&Effect>) -> Vec<Concern> {
        let mut found = Vec::new();
        let program = part.words.first().map_or("", String::as_str);
        let mut at = 0;
        while matches!(program, "cp" | "cat") && at + 1 < effects.len() {
            let copy = match (program, effects[at], effects[at + 1]) {
                ("cp", Effect::Read { path: from, .. }, Effect::Write { path: to, how: Writing::Overwrite, .. }) => {
                    Some((from, to))
                }
                ("cat", Effect::Write { path: to, .. }, Effect::Read { path: from, .. }) if part.words.len() == 2 => {
                    Some((from, to))
                }
                _ => None,
            };
            match copy.filter(|(from, to)| self.is_first_dotenv(from, to, parts)) {
                Some((from, to)) => {
                    let what = format!("makes a first {} from {}", self.show(to), self.show(from));
                    found.push(Concern::of(Class::WriteWorkspace, what));
                    effects.drain(at..at + 2);
                }
                None => at += 1,
            }
        }
        found
    }

    fn is_first_dotenv(&self, from: &Path, to: &Path, parts: &[Part]) -> bool {
        let mut effects = parts.iter().flat_map(|part| &part.effects);
        let is_changed = effects.any(|effect| matches!(effect, Effect::Write { path, .. } if path == from));
        let is_new = is_dotenv(to) && self.machine.kind(to).is_none();
        if !is_new || !matches!(self.machine.kind(from), Some(FileKind::File { .. })) || is_changed {
            return false;
        }
        let (source, target) = (self.place(from), self.place(to));
        let is_free = target
            .protected_by()
            .iter()
            .all(|pattern| defaults::PROTECTED.contains(pattern) && pattern.starts_with("**/"))
            && source.stopping_rules(Access::Read).chain(target.stopping_rules(Access::Write)).next().is_none()
            && target.outside_role().is_none()
            && !target.is_own()
            && !target.is_state();
        let is_ours =
            target.tier == Tier::Workspace || self.is_in_our_repository(to) || self.is_in_new_worktree(to, parts);
        let is_template = defaults::is_template(&source.subject) && from.parent() == to.parent();
        let is_twin =
            from.file_name() == to.file_name() && self.is_in_our_repository(from) && target.secret_by().is_some();
        is_free
            && is_ours
            && (is_template || (is_twin && (self.is_twin_of(from, to) || self.is_in_new_worktree(to, parts))))
    }

    /// Whether both have one place in their worktrees.
    fn is_twin_of(&self, one: &Path, other: &Path) -> bool {
        let inside = |path: &'_ Path| Some(path.strip_prefix(Repo::holding(self.machine, path)?.root).ok()?.to_owned());
        self.is_in_our_repository(other) && inside(one) == inside(other)
    }

    fn is_in_our_repository(&self, path: &Path) -> bool {
        let shared = |path: &Path| Repo::holding(self.machine, path).map(|repo| repo.common_dir);
        self.rulebook.workspace.as_deref().and_then(shared).is_some_and(|ours| Some(ours) == shared(path))
    }

    /// Whether the same command adds a worktree that holds the path.
    fn is_in_new_worktree(&self, path: &Path, parts: &[Part]) -> bool {
        let adds_it = |part: &Part| {
            let given = part.words.iter().skip_while(|word| *word != "add").skip(1);
            let mut folders = given.flat_map(|word| part.setting.folders.iter().map(move |folder| folder.join(word)));
            part.words.starts_with(&["git".to_owned(), "worktree".to_owned(), "add".to_owned()])
                && folders.any(|folder| {
                    self.machine.kind(&folder).is_none() && path.starts_with(resolve(self.machine, &folder))
                })
        };
        parts.iter().any(adds_it)
    }
}
