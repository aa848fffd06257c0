//! Files that hosts, git and ssh write as they work, which are judged by what a change means.

use std::path::Path;

use approvald_core::git::Failure;
pub use approvald_core::git_config::Setting;
use approvald_core::{Home, git_config, settings};
use approvald_schema::hunk::{FileData, Mode};

use crate::worktrees::Worktrees;

pub struct ChangedSettings {
    pub added: Vec<Setting>,
    pub removed: Vec<Setting>,
}

/// Why the change needs nobody's approval, if it does not. `by_git` if a git command that policy passed was running.
pub fn harmless(
    worktrees: &Worktrees,
    path: &Path,
    before: Option<&FileData>,
    after: Option<&FileData>,
    by_git: bool,
) -> Result<Option<&'static str>, Failure> {
    let Some(after) = after.filter(|after| after.mode.git() != Mode::SYMLINK) else { return Ok(None) };
    if before.is_some_and(|before| before.mode.git() == Mode::SYMLINK || before.bytes == after.bytes) {
        return Ok(None);
    }
    let (old, new) = (before.map(|data| data.bytes.as_slice()), after.bytes.as_slice());
    Ok(if path.ends_with(".ssh/known_hosts") {
        new.starts_with(old.unwrap_or_default()).then_some("only adds known hosts")
    } else if old.is_none() && super::first_dotenv::is_copy(worktrees, path, new) {
        Some("a first dotenv file, copied from its template or from another worktree")
    } else if old.is_none() && super::hook_stubs::repeats_one(worktrees, path, new) {
        Some("a hook manager's stub, the same as in the main worktree")
    } else if is_git_config(path) {
        keeps_risky_settings(worktrees, old.unwrap_or_default(), new, by_git)?
            .then_some("changes no key of git's config that runs code or redirects a push")
    } else {
        settings::is_harmless(path, old, Some(new))
            .then_some("the kind of change that a host makes to its own settings")
    })
}

/// How the change switches the hook off, if it does.
pub fn switches_off(home: &Home, path: &Path, before: Option<&FileData>, after: Option<&FileData>) -> Option<String> {
    let is_plain = |data: &&FileData| data.mode.git() != Mode::SYMLINK;
    if before.is_some_and(|data| !is_plain(&data)) {
        return None;
    }
    let (before, after) = (before.map(|data| data.bytes.as_slice()), after.filter(is_plain));
    let after = after.map(|data| data.bytes.as_slice());
    settings::switches_off(path, before, after).or_else(|| settings::removes_wrapper(home, path, before, after))
}

fn keeps_risky_settings(worktrees: &Worktrees, old: &[u8], new: &[u8], by_git: bool) -> Result<bool, Failure> {
    let settings = read_settings(worktrees, old)?.zip(read_settings(worktrees, new)?);
    Ok(settings.is_some_and(|(old, new)| git_config::keeps_risky_settings(worktrees.user_home(), old, new, by_git)))
}

/// A key whose values have changed their order has them all removed and added, since a later value wins. `None` if
/// git cannot read either.
pub fn changed_settings(worktrees: &Worktrees, old: &[u8], new: &[u8]) -> Result<Option<ChangedSettings>, Failure> {
    let (Some(old), Some(new)) = (read_settings(worktrees, old)?, read_settings(worktrees, new)?) else {
        return Ok(None);
    };
    let kept = |these: &[Setting], those: &[Setting], key: &str| -> Vec<Setting> {
        these.iter().filter(|setting| setting.0 == key && those.contains(setting)).cloned().collect()
    };
    let has_changed = |setting: &&Setting| {
        !(old.contains(setting) && new.contains(setting))
            || kept(&old, &new, &setting.0) != kept(&new, &old, &setting.0)
    };
    let [added, removed] = [&new, &old].map(|settings| settings.iter().filter(has_changed).cloned().collect());
    Ok(Some(ChangedSettings { added, removed }))
}

pub fn is_git_config(path: &Path) -> bool {
    let in_git_dir = || path.iter().any(|name| name.as_encoded_bytes().ends_with(b".git"));
    path.ends_with(".gitconfig")
        || path.ends_with(".config/git/config")
        || ((path.ends_with("config") || path.ends_with("config.worktree"))
            && !path.ends_with("hooks/config")
            && in_git_dir())
}

/// In the file's order. `None` if git rejects it, or is not installed.
fn read_settings(worktrees: &Worktrees, config: &[u8]) -> Result<Option<Vec<Setting>>, Failure> {
    let git = worktrees.git_in(Path::new("/")).args(git_config::LIST).input(config);
    let output = match git.output() {
        Err(Failure::NotStarted(why)) if why.kind() == std::io::ErrorKind::NotFound => return Ok(None),
        output => output?,
    };
    Ok(output.status.success().then(|| git_config::settings_in(&output.stdout)))
}
