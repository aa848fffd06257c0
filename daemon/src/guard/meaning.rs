//! Files that hosts, git and ssh write as they work, which are judged by what a change means.

use std::path::Path;

use approvald_classifier::read;
use approvald_core::{RealMachine, settings};
use approvald_schema::call::Call;
use approvald_schema::effect::{Effect, Hazard};
use approvald_schema::hunk::{FileData, Mode};

use crate::worktrees::Worktrees;

/// Why the change needs nobody's approval, if it does not. `by_git` if a git command that policy passed was running.
pub fn harmless(
    worktrees: &Worktrees,
    path: &Path,
    before: Option<&FileData>,
    after: Option<&FileData>,
    by_git: bool,
) -> Option<&'static str> {
    let after = after.filter(|after| after.mode.git() != Mode::SYMLINK)?;
    if before.is_some_and(|before| before.mode.git() == Mode::SYMLINK || before.bytes == after.bytes) {
        return None;
    }
    let (old, new) = (before.map(|data| data.bytes.as_slice()), after.bytes.as_slice());
    if path.ends_with(".ssh/known_hosts") {
        new.starts_with(old.unwrap_or_default()).then_some("only adds known hosts")
    } else if old.is_none() && super::first_dotenv::is_copy(worktrees, path, new) {
        Some("a first dotenv file, copied from its template or from another worktree")
    } else if is_git_config(path) {
        let (old, mut new) = (risky_settings(worktrees, old.unwrap_or_default())?, risky_settings(worktrees, new)?);
        let is_address =
            |key: &str| key.ends_with(".url") && (key.starts_with("remote.") || key.starts_with("submodule."));
        // A remote that is new redirects no push, and a removed one receives none.
        let only_here = |these: &[(String, String)], key: &String| {
            by_git && is_address(key) && these.iter().all(|(other, _)| other != key)
        };
        let kept: Vec<_> = old.iter().filter(|(key, _)| !only_here(&new, key)).cloned().collect();
        new.retain(|(key, _)| !only_here(&old, key));
        (kept == new).then_some("changes no key of git's config that runs code or redirects a push")
    } else {
        settings::is_harmless(path, old, Some(new))
            .then_some("the kind of change that a host makes to its own settings")
    }
}

pub fn is_git_config(path: &Path) -> bool {
    let in_git_dir = || path.iter().any(|name| name.as_encoded_bytes().ends_with(b".git"));
    path.ends_with(".gitconfig")
        || path.ends_with(".config/git/config")
        || ((path.ends_with("config") || path.ends_with("config.worktree"))
            && !path.ends_with("hooks/config")
            && in_git_dir())
}

/// In the file's order, since a later value wins. `None` if git cannot read it.
fn risky_settings(worktrees: &Worktrees, config: &[u8]) -> Option<Vec<(String, String)>> {
    let (read, listing) = worktrees.git(Path::new("/"), &["config", "--file", "-", "--list", "-z"], config).ok()?;
    let listing = String::from_utf8_lossy(&listing);
    let settings = listing.split_terminator('\0').map(|setting| setting.split_once('\n').unwrap_or((setting, "")));
    read.then(|| {
        settings
            .filter(|(key, value)| is_risky(worktrees, key, value))
            .map(|(key, value)| (key.into(), value.into()))
            .collect()
    })
}

/// Whether setting it by command would need approval.
fn is_risky(worktrees: &Worktrees, key: &str, value: &str) -> bool {
    let [key, value] = [key, value].map(|word| word.replace('\'', r"'\''"));
    let call = Call::shell(format!("git config '{key}' '{value}'"), worktrees.user_home());
    let mut effects =
        read::parts(&call, &RealMachine::new(worktrees.user_home())).into_iter().flat_map(|part| part.effects);
    effects.any(|effect| matches!(effect, Effect::Act { hazard: Hazard::GitConfig, .. }))
}
