//! What a change to one of git's config files means.

use std::path::Path;

use approvald_classifier::read;
use approvald_schema::call::Call;
use approvald_schema::effect::{Effect, Hazard};

use crate::RealMachine;
use crate::git::Git;

/// Whether going from `old` to `new` changes no key that runs code or redirects a push. `by_git` if a git command
/// that policy passed makes the change. A file that git cannot read is not harmless.
pub fn is_harmless(user_home: &Path, old: &[u8], new: &[u8], by_git: bool) -> bool {
    let (Some(old), Some(mut new)) = (risky_settings(user_home, old), risky_settings(user_home, new)) else {
        return false;
    };
    // A remote that is new redirects no push, and a removed one receives none.
    let is_missing_address = |settings: &[(String, String)], key: &String| {
        by_git && is_address(key) && settings.iter().all(|(other, _)| other != key)
    };
    let kept: Vec<_> = old.iter().filter(|(key, _)| !is_missing_address(&new, key)).cloned().collect();
    new.retain(|(key, _)| !is_missing_address(&old, key));
    kept == new
}

fn is_address(key: &str) -> bool {
    key.ends_with(".url") && (key.starts_with("remote.") || key.starts_with("submodule."))
}

/// In the file's order, since a later value wins. `None` if git cannot read it.
fn risky_settings(user_home: &Path, config: &[u8]) -> Option<Vec<(String, String)>> {
    if config.is_empty() {
        return Some(Vec::new());
    }
    let git = Git::new(user_home, Path::new("/")).args(["config", "--file", "-", "--list", "-z"]);
    let listing = git.input(config).bytes().ok()?;
    let listing = String::from_utf8_lossy(&listing);
    let settings = listing.split_terminator('\0').map(|setting| setting.split_once('\n').unwrap_or((setting, "")));
    let risky = settings.filter(|(key, value)| is_risky(user_home, key, value));
    Some(risky.map(|(key, value)| (key.into(), value.into())).collect())
}

/// Whether setting it by command would need approval.
fn is_risky(user_home: &Path, key: &str, value: &str) -> bool {
    let [key, value] = [key, value].map(|word| word.replace('\'', r"'\''"));
    let call = Call::shell(format!("git config '{key}' '{value}'"), user_home);
    let mut effects = read::parts(&call, &RealMachine::new(user_home)).into_iter().flat_map(|part| part.effects);
    effects.any(|effect| matches!(effect, Effect::Act { hazard: Hazard::GitConfig, .. }))
}
