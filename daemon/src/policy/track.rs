//! What is in force of one policy file, worked out from the log and the file's present bytes.

use std::path::Path;

use approvald_classifier::policy::MergedPolicy;
use approvald_core::situation::file::{self, Mistake};
use approvald_core::situation::published::{self, Found};
use approvald_log::{Reader, Sealer};
use approvald_schema::config::{Config, Policy};
use approvald_schema::record::{Body, PolicyStatus};
use approvald_schema::sealed::Sealed;
use approvald_schema::state::InForce;
use approvald_schema::wire::PolicyFile;
use serde_json::json;

use crate::ledger::{Ledger, State};
use crate::text::mask;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tracked {
    pub in_force: InForce,
    /// The default for a project's file, which holds no settings.
    pub config: Config,
    /// Absent if there has never been a file.
    pub report: Option<PolicyFile>,
}

#[derive(Clone, Copy)]
pub enum Kind<'a> {
    /// On the first start, the file is taken as it stands.
    User { first_start: bool },
    /// `main` is the main worktree's file, if this is a linked worktree's.
    Project { user: &'a InForce, main: Option<&'a Tracked> },
}

/// A record of the file, with its content unsealed.
struct Version {
    text: Option<String>,
    content: Option<Sealed<String>>,
    status: PolicyStatus,
}

impl Kind<'_> {
    fn parse(self, bytes: &[u8]) -> Result<(Config, Policy), Mistake> {
        match self {
            Self::User { .. } => file::parse_user(bytes),
            Self::Project { user, .. } => {
                Ok((Config::default(), file::parse_project(bytes, Some(&published::custom_profiles(user)))?))
            }
        }
    }

    /// A version from the log was sound when it was recorded, even if a profile that it names has gone since.
    fn recall(self, text: Option<&str>) -> Option<(Config, Policy)> {
        match self {
            Self::User { .. } => file::parse_user(text?.as_bytes()).ok(),
            Self::Project { .. } => Some((Config::default(), file::parse_project(text?.as_bytes(), None).ok()?)),
        }
    }

    /// Whether what is in force has settings or allows something that would end with the file.
    fn adds_to_defaults(self, now: &Tracked) -> bool {
        let versions = now.in_force.versions.as_slice();
        let (without, with) = match self {
            Self::User { .. } => (MergedPolicy::in_force(&[], &[]), MergedPolicy::in_force(versions, &[])),
            Self::Project { user, .. } => {
                (MergedPolicy::in_force(&user.versions, &[]), MergedPolicy::in_force(&user.versions, versions))
            }
        };
        now.config != Config::default() || !without.loosened_by(&with).is_empty()
    }

    /// Each way in which taking `next` as written would loosen what is in force.
    fn waiting(self, now: &Tracked, (config, policy): &(Config, Policy)) -> Vec<String> {
        let (versions, next) = (now.in_force.versions.as_slice(), std::slice::from_ref(policy));
        let mut found = match self {
            Self::Project { user, .. } => MergedPolicy::in_force(&user.versions, versions)
                .loosened_by(&MergedPolicy::in_force(&user.versions, next)),
            Self::User { .. } => {
                let under = |profile: Option<String>| {
                    let project = [Policy { profile, ..Policy::default() }];
                    (MergedPolicy::in_force(versions, &project), MergedPolicy::in_force(next, &project))
                };
                // A project may be using a profile that this file only defines.
                let relaxed = |name: &String| {
                    let (now, next) = under(Some(name.clone()));
                    policy.profiles.contains_key(name) && !now.profile.loosened_by(&next.profile).is_empty()
                };
                let defined = |name: &String| versions.iter().all(|version| version.profiles.contains_key(name));
                let profiles = policy.profiles.keys().filter(|name| defined(name) && relaxed(name));
                let (now, next) = under(None);
                now.loosened_by(&next)
                    .into_iter()
                    .chain(profiles.map(|name| format!("relaxes the profile {name}")))
                    .collect()
            }
        };
        let (kept, wanted) = (json!(published::settle(&now.config, config)), json!(config));
        let changed = wanted.as_object().into_iter().flatten().filter(|(key, value)| kept[key] != **value);
        found.extend(changed.map(|(key, _)| format!("changes the setting {key}")));
        found
    }
}

impl Tracked {
    /// Logs the file's content and status if either is news.
    pub fn of(ledger: &Ledger, path: &Path, found: &Found, kind: Kind<'_>) -> anyhow::Result<Self> {
        let name = path.to_string_lossy().into_owned();
        let (trusted, history) = ledger.read(|log, state| recorded(log, state, &name))?;
        let mut now = Self::recalled(kind, trusted.as_deref(), &history);
        now.in_force.seen = published::digest(found);
        let bytes = found.as_ref().and_then(|bytes| bytes.as_deref().ok());
        let text = bytes.map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        let vouched = text.is_some() && text == trusted
            || match kind {
                Kind::User { first_start } => first_start,
                Kind::Project { main, .. } => main.is_some_and(|main| main.applies(&now.in_force)),
            };

        let (status, waiting, problem) = match found.clone().map(|bytes| kind.parse(&bytes?)) {
            None if history.is_empty() => return Ok(now),
            None => {
                let matters = !kind.waiting(&now, &Default::default()).is_empty() || kind.adds_to_defaults(&now);
                let next = "put it back, or leave an empty file there and run `approvald trust`";
                let problem = format!("{name} has gone, and its last policy stays in force; {next}");
                (PolicyStatus::Deleted, Vec::new(), matters.then_some(problem))
            }
            Some(Err(mistake)) => {
                let until = if now.in_force.good { "the last good policy stays in force" } else { "writes ask" };
                (PolicyStatus::Broken, Vec::new(), Some(format!("{name}: {mistake} (until it is mended, {until})")))
            }
            Some(Ok(next)) => {
                let waiting = if vouched { Vec::new() } else { kind.waiting(&now, &next) };
                if waiting.is_empty() {
                    let base = Self::recalled(kind, trusted.as_deref(), &[]).in_force.versions;
                    (now.config, now.in_force.versions) = (next.0, if vouched { Vec::new() } else { base });
                    now.apply(kind, next.1);
                    (PolicyStatus::Applied, waiting, None)
                } else {
                    now.tighten(next);
                    let problem = format!("{name} {}, which waits for `approvald trust`", waiting.join("; "));
                    (PolicyStatus::Untrusted, waiting, Some(problem))
                }
            }
        };
        let content = match history.last().filter(|last| (&last.text, last.status) == (&text, status)) {
            Some(last) => last.content,
            None => record(ledger, &name, text, status, kind),
        };
        let applied = history.first().filter(|first| first.status == PolicyStatus::Applied);
        let applied = applied.and_then(|first| first.content);
        now.report = Some(PolicyFile { path: name, status, content, applied, waiting, problem });
        Ok(now)
    }

    /// Whether this file is in force as written, and the other has the same bytes.
    fn applies(&self, other: &InForce) -> bool {
        self.in_force.seen == other.seen
            && self.report.as_ref().is_some_and(|report| report.status == PolicyStatus::Applied)
    }

    /// What was in force after the last record.
    fn recalled(kind: Kind<'_>, trusted: Option<&str>, history: &[Version]) -> Self {
        let mut now = Self::default();
        if let Kind::Project { main, .. } = kind {
            match kind.recall(trusted) {
                Some((_, policy)) => now.in_force = InForce { seen: None, versions: vec![policy], good: true },
                None => now.in_force = main.map(|main| main.in_force.clone()).unwrap_or_default(),
            }
        }
        for version in history {
            match (version.status, kind.recall(version.text.as_deref())) {
                (PolicyStatus::Applied, Some((config, policy))) => {
                    now.config = config;
                    now.apply(kind, policy);
                }
                (PolicyStatus::Untrusted, Some(next)) => now.tighten(next),
                _ => {}
            }
        }
        now
    }

    /// A project's version that loosens nothing today would still, if it stood alone, outrank a stricter
    /// `config.toml` tomorrow. So only the user's replaces those before it.
    fn apply(&mut self, kind: Kind<'_>, policy: Policy) {
        if matches!(kind, Kind::User { .. }) {
            self.in_force.versions.clear();
        }
        published::tighten(&mut self.in_force, policy);
    }

    fn tighten(&mut self, (config, policy): (Config, Policy)) {
        self.config = published::settle(&self.config, &config);
        published::tighten(&mut self.in_force, policy);
    }
}

/// The trusted text, and the records since the file was last in force as written.
fn recorded(log: &Reader, state: &State, name: &str) -> anyhow::Result<(Option<String>, Vec<Version>)> {
    let text = |content: Option<&Sealed<String>>| {
        anyhow::Ok(content.map(|content| log.unseal(content)).transpose()?.flatten().map(|(text, _)| text))
    };
    let versions = state.policies.get(name).into_iter().flatten();
    let versions = versions
        .map(|seen| Ok(Version { text: text(seen.content.as_ref())?, content: seen.content, status: seen.status }));
    Ok((text(state.trusted.get(name))?, versions.collect::<anyhow::Result<_>>()?))
}

/// A log that cannot be written must not keep a file from tightening, so a failure only leaves nothing to trust.
fn record(
    ledger: &Ledger,
    name: &str,
    text: Option<String>,
    status: PolicyStatus,
    kind: Kind<'_>,
) -> Option<Sealed<String>> {
    let recorded = ledger.write(|tx| {
        let mut sealer = Sealer::default();
        // A notifier's address can be all that it takes to read the alerts.
        let secret = |text: &str| matches!(kind, Kind::User { .. }) && text.contains("://") || mask(text) != text;
        let content = text.map(|text| sealer.seal(&text, secret(&text))).transpose()?;
        tx.append(Body::Policy { path: name.to_owned(), content, status }, sealer)?;
        Ok(content)
    });
    tracing::info!(file = name, ?status, "policy changed");
    recorded.inspect_err(|error| tracing::error!("cannot log the change to {name}: {error:#}")).ok().flatten()
}
