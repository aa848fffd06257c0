//! Keeps a change that nobody has settled from travelling.

use std::path::{Path, PathBuf};

use approvald_schema::assessment::{Ground, Level, Verdict};
use approvald_schema::effect::Part;

use super::Judge;
use super::concern::{Concern, HOLD};
use crate::Repo;

impl Judge<'_> {
    pub(super) fn held_commit(&self, worktree: &Path, parts: &[Part]) -> Option<Concern> {
        let held = self.rulebook.holds.iter().filter(|hold| hold.worktree == worktree).flat_map(|hold| &hold.paths);
        let committed = |path: &&PathBuf| {
            let Some(status) = self.git_on(worktree, &["status", "--porcelain"], path) else { return true };
            status.first().is_some_and(|staged| !b" ?".contains(staged) || parts.iter().any(|part| stages(part, path)))
        };
        let path = held.filter(|path| path.starts_with(worktree)).find(committed)?;
        Some(self.contains("commits", path))
    }

    pub(super) fn held_push(&self, worktree: &Path, commit: Option<&str>) -> Option<Concern> {
        let repository = |root: &Path| Repo::at(self.machine, root).map(|repo| repo.common_dir);
        let holds = self.rulebook.holds.iter();
        let holds = holds.filter(|hold| repository(&hold.worktree).is_some_and(|it| Some(it) == repository(worktree)));
        let (breaches, others): (Vec<_>, Vec<_>) = holds.partition(|hold| hold.breach);
        if let Some(path) = breaches.iter().flat_map(|hold| &hold.paths).next() {
            let what = format!(
                "pushes while an unapproved change to {} is in the index or a commit; a person must settle it first",
                self.show(path)
            );
            return Some(Concern::fixed(Verdict::Refuse, Level::High, what, HOLD));
        }
        others.iter().find_map(|hold| {
            let unpushed = ["log", "-1", "--format=%H", commit.unwrap_or("HEAD"), "--not", "--remotes"];
            let pushed =
                |path: &&PathBuf| self.git_on(&hold.worktree, &unpushed, path).is_none_or(|log| !log.is_empty());
            let path = hold.paths.iter().filter(|path| path.starts_with(&hold.worktree)).find(pushed)?;
            Some(self.contains("pushes", path))
        })
    }

    fn git_on(&self, worktree: &Path, args: &[&str], path: &Path) -> Option<Vec<u8>> {
        self.machine.git(worktree, &[&["--literal-pathspecs"], args, &["--", path.to_str()?]].concat())
    }

    fn contains(&self, verb: &str, path: &Path) -> Concern {
        Concern::always_asks(format!("{verb} a change to {} that nobody has accounted for", self.show(path)), HOLD)
            .on(Ground::UnsettledChange)
    }
}

/// Whether the part is a git command whose arguments could take `path` into the index.
fn stages(part: &Part, path: &Path) -> bool {
    let staging = |word: &&String| ["add", "stage", "commit", "rm", "mv"].contains(&word.as_str());
    let mut words = part.words.iter().skip_while(|word| !staging(word)).skip(1);
    words.any(|word| match word.strip_prefix('-') {
        Some(long) if long.starts_with('-') => ["-all", "-update"].contains(&long) || long.starts_with("-pathspec"),
        Some(letters) => letters.contains(['a', 'A', 'u']),
        None if word.contains(' ') => path.ends_with(word),
        None => {
            let named = word.trim_start_matches(['.', '/']).is_empty() || word.contains(['*', ':', '$']);
            let tail = word.trim_start_matches("../").trim_start_matches("./");
            named || path.ancestors().any(|above| above.ends_with(tail))
        }
    })
}
