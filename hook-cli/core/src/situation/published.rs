//! The daemon's state as the hook sees it: what was published, tightened by the policy files as they are now.

use std::path::{Path, PathBuf};

use approvald_classifier::paths::resolve;
use approvald_classifier::{Machine, Repo};
use approvald_schema::Digest;
use approvald_schema::config::{Config, NotifyConfig, Policy};
use approvald_schema::state::{InForce, Project, Shared};

use super::StateFile;
use super::file::{self, Mistake, PROJECT_FILE};
use crate::{Home, RealMachine};

/// A policy file's bytes, or why they cannot be had. `None` if there is no file.
pub type Found = Option<Result<Vec<u8>, Mistake>>;

/// Tells one state of a file from another.
pub fn digest(found: &Found) -> Option<Digest> {
    found.as_ref().map(|bytes| bytes.as_ref().map_or_else(|_| Digest::default(), Digest::of))
}

/// Takes in a version that nobody has trusted.
pub fn tighten(in_force: &mut InForce, policy: Policy) {
    if !in_force.versions.contains(&policy) {
        in_force.versions.push(policy);
    }
    in_force.good = true;
}

/// `now`, with those of `next`'s settings that need no trust. Whatever sends data away, exposes the inbox or keeps
/// less waits for it, and so does any setting that is not named here.
pub fn settle(now: &Config, next: &Config) -> Config {
    let loopback = next.listen.parse::<std::net::SocketAddr>().is_ok_and(|address| address.ip().is_loopback());
    let ntfy = next.notify.ntfy.as_ref().and(now.notify.ntfy.clone());
    let slack = next.notify.slack.as_ref().and(now.notify.slack.clone());
    let webhook = next.notify.webhook.as_ref().and(now.notify.webhook.clone());
    Config {
        wait: next.wait,
        grant_lifetime: next.grant_lifetime,
        relay_prompts: next.relay_prompts,
        listen: if loopback { &next.listen } else { &now.listen }.clone(),
        public_url: next.public_url.as_ref().and(now.public_url.clone()),
        advice: next.advice.as_ref().and(now.advice.clone()),
        notify: NotifyConfig {
            gap: next.notify.gap,
            desktop: next.notify.desktop,
            ntfy,
            slack,
            webhook,
            ..now.notify.clone()
        },
        ..now.clone()
    }
}

/// The names that a project's file may use besides its own and the built-in ones.
pub fn custom_profiles(user: &InForce) -> Vec<String> {
    user.versions.iter().flat_map(|policy| policy.profiles.keys()).cloned().collect()
}

/// The main worktree, whose policy a linked one starts from.
pub fn main_worktree(machine: &dyn Machine, root: &Path) -> Option<PathBuf> {
    let repo = Repo::at(machine, root).filter(|repo| repo.git_dir != repo.common_dir)?;
    repo.common_dir.parent().filter(|main| repo.common_dir.ends_with(".git") && *main != root).map(Path::to_owned)
}

/// With the state file that is damaged, if one is.
pub(super) fn shared(home: &Home) -> (Shared, Option<PathBuf>) {
    let stored = StateFile::shared(home).read::<Shared>();
    let damaged = stored.is_err().then(|| StateFile::shared(home).path().to_owned());
    let stored = stored.ok().flatten();
    // The daemon's first start will take the file as it stands.
    let unstarted = stored.is_none() && !home.database().exists();
    let mut shared = stored.unwrap_or_else(|| {
        let user_home = resolve(&RealMachine::new("/"), &std::env::home_dir().unwrap_or_default());
        Shared { user_home, ..Shared::default() }
    });
    let found = file::read(&RealMachine::new(&shared.user_home), &home.config());
    if let Some((config, policy)) = changed(&mut shared.policy, found, file::parse_user) {
        if unstarted {
            (shared.config, shared.policy.versions) = (config, Vec::new());
        } else {
            shared.config = settle(&shared.config, &config);
        }
        tighten(&mut shared.policy, policy);
    }
    (shared, damaged)
}

/// What holds in the worktree with this top. Its `policy` is always set.
pub(super) fn project(home: &Home, machine: &dyn Machine, user: &InForce, root: &Path) -> Project {
    let own = |root: &Path, inherited: &dyn Fn() -> InForce| {
        let stored: Project = StateFile::project(home, root).read().ok().flatten().unwrap_or_default();
        let mut in_force = stored.policy.unwrap_or_else(inherited);
        let parse = |bytes: &[u8]| file::parse_project(bytes, Some(&custom_profiles(user)));
        if let Some(policy) = changed(&mut in_force, file::read(machine, &root.join(PROJECT_FILE)), parse) {
            tighten(&mut in_force, policy);
        }
        Project { policy: Some(in_force), ..stored }
    };
    own(root, &|| {
        main_worktree(machine, root).and_then(|main| own(&main, &InForce::default).policy).unwrap_or_default()
    })
}

/// What the file says, if it can be read and the daemon has not yet seen it.
fn changed<T>(in_force: &mut InForce, found: Found, parse: impl Fn(&[u8]) -> Result<T, Mistake>) -> Option<T> {
    let seen = std::mem::replace(&mut in_force.seen, digest(&found));
    found.filter(|_| seen != in_force.seen)?.and_then(|bytes| parse(&bytes)).ok()
}
