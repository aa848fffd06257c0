//! What a change to one of git's config files means.

use std::path::Path;

use approvald_classifier::read;
use approvald_schema::call::Call;
use approvald_schema::effect::{Effect, Hazard};

use crate::RealMachine;
use crate::git::Git;

/// A key, and its value.
pub type Setting = (String, String);

/// Has git list the config on its standard input.
pub const LIST: [&str; 5] = ["config", "--file", "-", "--list", "-z"];

/// What git printed for [`LIST`], in the file's order.
pub fn settings_in(listing: &[u8]) -> Vec<Setting> {
    let listing = String::from_utf8_lossy(listing);
    let settings = listing.split_terminator('\0').map(|setting| setting.split_once('\n').unwrap_or((setting, "")));
    settings.map(|(key, value)| (key.into(), value.into())).collect()
}

/// [`keeps_risky_settings`] for two files. One that git cannot read is not harmless.
pub fn is_harmless(user_home: &Path, old: &[u8], new: &[u8], by_git: bool) -> bool {
    let read =
        |config: &[u8]| Some(settings_in(&Git::new(user_home, Path::new("/")).args(LIST).input(config).bytes().ok()?));
    read(old).zip(read(new)).is_some_and(|(old, new)| keeps_risky_settings(user_home, old, new, by_git))
}

/// Whether no key that runs code or redirects a push changes, in value or order. `by_git` if a git command that policy
/// passed makes the change.
pub fn keeps_risky_settings(user_home: &Path, mut old: Vec<Setting>, mut new: Vec<Setting>, by_git: bool) -> bool {
    old.retain(|setting| is_risky(user_home, setting));
    new.retain(|setting| is_risky(user_home, setting));
    let is_address = |key: &str| key.ends_with(".url") && (key.starts_with("remote.") || key.starts_with("submodule."));
    // A remote that is new redirects no push, and a removed one receives none.
    let counts = |(key, _): &Setting, others: &[Setting]| {
        !by_git || !is_address(key) || others.iter().any(|(other, _)| other == key)
    };
    old.iter().filter(|setting| counts(setting, &new)).eq(new.iter().filter(|setting| counts(setting, &old)))
}

/// Whether setting it by command would need approval.
pub fn is_risky(user_home: &Path, (key, value): &Setting) -> bool {
    let [key, value] = [key, value].map(|word| word.replace('\'', r"'\''"));
    let call = Call::shell(format!("git config '{key}' '{value}'"), user_home);
    let mut effects = read::parts(&call, &RealMachine::new(user_home)).into_iter().flat_map(|part| part.effects);
    effects.any(|effect| matches!(effect, Effect::Act { hazard: Hazard::GitConfig, .. }))
}
