//! Merges the policy files into the one policy that a call is judged by.

mod check;
mod command;
pub mod defaults;
pub mod glob;
mod path_rule;
mod profile;
pub mod team;

use std::collections::{BTreeMap, BTreeSet};

use approvald_schema::assessment::Level;
use approvald_schema::config::{GitSwitches, Mode, OnBreach, Policy, Rule, RuleAction};
use approvald_schema::standing::Access;
use approvald_schema::team::Approval;

pub use self::check::{Bare, Flaw, Step, check};
pub use self::command::CommandPattern;
pub use self::path_rule::{guarded_by, path_of};
pub use self::profile::{BUILT_IN, Profile};

/// The names under which the first release exported these.
#[doc(hidden)]
pub use self::{MergedPolicy as Terms, MergedRole as RoleTerms};

/// The user's policy and a project's, as one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MergedPolicy {
    pub profile: Profile,
    pub mode: Mode,
    pub ceiling: Level,
    pub on_breach: OnBreach,
    /// Beside the defaults. Like `secret`, it takes in the paths that a rule stops.
    pub protected: BTreeSet<String>,
    pub secret: BTreeSet<String>,
    pub always_writable: BTreeSet<String>,
    /// What the default lists leave out.
    pub exempt: BTreeSet<String>,
    /// Without their examples. One that allows is without its reason too.
    pub rules: BTreeSet<Rule>,
    pub roles: BTreeMap<String, MergedRole>,
    /// What needs a quorum. Only a team's roster has these.
    pub approvals: Vec<Approval>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MergedRole {
    pub profile: Profile,
    /// A path must match an entry of every list.
    pub writes: BTreeSet<Vec<String>>,
    /// The entries that may unlock a protected pattern which they name.
    pub unlocks: BTreeSet<String>,
}

impl MergedRole {
    fn unrestricted(profile: &Profile) -> Self {
        Self { profile: profile.clone(), writes: BTreeSet::new(), unlocks: BTreeSet::new() }
    }

    pub fn read_only(profile: &Profile) -> Self {
        Self { writes: BTreeSet::from([Vec::new()]), ..Self::unrestricted(profile) }
    }
}

impl MergedPolicy {
    /// The strictest that any pairing of the two files' versions says.
    pub fn in_force(user: &[Policy], project: &[Policy]) -> Self {
        let pairs = user.iter().flat_map(|user| project.iter().map(move |project| Self::of(user, project)));
        pairs.reduce(Self::meet).unwrap_or_else(|| Self::of(&Policy::default(), &Policy::default()))
    }

    /// Both files as written. Lists add up, and for a single value the project's stands.
    fn of(user: &Policy, project: &Policy) -> Self {
        let both = |list: fn(&Policy) -> &Vec<String>| list(user).iter().chain(list(project)).cloned().collect();
        let guarded = |access: Access| guarded_by(user, access).chain(guarded_by(project, access)).cloned().collect();
        let git = GitSwitches {
            writes: project.git.writes.or(user.git.writes),
            history: project.git.history.or(user.git.history),
            rebase: project.git.rebase.or(user.git.rebase),
            stash: project.git.stash.or(user.git.stash),
        };
        let named = |name: &str| {
            let custom = || Profile::custom(name, project.profiles.get(name).or_else(|| user.profiles.get(name))?);
            Profile::built_in(name).or_else(custom).unwrap_or_else(|| Profile::unknown(name))
        };
        let profile = named(project.profile.as_deref().or(user.profile.as_deref()).unwrap_or("default")).switched(&git);
        let roles = user.roles.iter().chain(&project.roles).map(|(name, role)| {
            // A switch can narrow a role's own profile and cannot widen it.
            let own = role.profile.as_deref().map(named).map(|own| own.clone().meet(&own.switched(&git)));
            let profile = own.unwrap_or_else(|| profile.clone());
            let (writes, unlocks) = (role.writes.iter().cloned(), role.writes.iter().flatten().cloned());
            (name.clone(), MergedRole { profile, writes: writes.collect(), unlocks: unlocks.collect() })
        });
        let bare = |rule: &Rule| {
            let reason = rule.reason.clone().filter(|_| rule.action != RuleAction::Allow);
            Rule { reason, matches: Vec::new(), not_matches: Vec::new(), ..rule.clone() }
        };
        Self {
            roles: roles.collect(),
            approvals: Vec::new(),
            profile,
            mode: project.mode.or(user.mode).unwrap_or_default(),
            ceiling: project.ceiling.or(user.ceiling).map_or(Level::High, |ceiling| ceiling.min(Level::High)),
            on_breach: project.on_breach.or(user.on_breach).unwrap_or_default(),
            protected: guarded(Access::Write),
            secret: guarded(Access::Read),
            always_writable: both(|policy| &policy.always_writable),
            exempt: both(|policy| &policy.exempt),
            rules: user.rules.iter().chain(&project.rules).map(bare).collect(),
        }
    }

    /// Allows only what both allow.
    fn meet(self, other: Self) -> Self {
        let role = |name: &String| {
            let (own, other) = (self.role(name), other.role(name));
            let (writes, unlocks) = (&own.writes | &other.writes, &own.unlocks & &other.unlocks);
            (name.clone(), MergedRole { profile: own.profile.meet(&other.profile), writes, unlocks })
        };
        let stays = |rule: &&Rule| {
            rule.action != RuleAction::Allow || self.rules.contains(*rule) && other.rules.contains(*rule)
        };
        Self {
            roles: self.roles.keys().chain(other.roles.keys()).map(role).collect(),
            rules: self.rules.union(&other.rules).filter(stays).cloned().collect(),
            mode: self.mode.max(other.mode),
            ceiling: self.ceiling.min(other.ceiling),
            on_breach: self.on_breach.max(other.on_breach),
            protected: &self.protected | &other.protected,
            secret: &self.secret | &other.secret,
            always_writable: &self.always_writable & &other.always_writable,
            exempt: &self.exempt & &other.exempt,
            profile: self.profile.meet(&other.profile),
            approvals: [self.approvals, other.approvals].concat(),
        }
    }

    fn role(&self, name: &str) -> MergedRole {
        self.roles.get(name).cloned().unwrap_or_else(|| MergedRole::unrestricted(&self.profile))
    }

    /// Every protected pattern, the defaults first.
    pub fn all_protected(&self) -> impl Iterator<Item = &str> {
        defaults::PROTECTED.iter().copied().chain(self.protected.iter().map(String::as_str))
    }

    /// The patterns of the rules on paths that ask about this access, or deny it.
    pub fn stopped_paths(&self, access: approvald_schema::standing::Access) -> impl Iterator<Item = &String> {
        let stopping = self.rules.iter().filter(|rule| rule.action != approvald_schema::config::RuleAction::Allow);
        stopping.filter_map(move |rule| path_of(rule, access))
    }

    /// Each way in which `next` is less strict, in words.
    pub fn loosened_by(&self, next: &Self) -> Vec<String> {
        let mut found = Vec::new();
        let classes = self.profile.loosened_by(&next.profile);
        found.extend((!classes.is_empty()).then(|| format!("relaxes {}", classes.join(", "))));
        found.extend((next.mode < self.mode).then(|| "only observes".to_owned()));
        found.extend((next.ceiling > self.ceiling).then(|| format!("raises the ceiling to {}", next.ceiling.name())));
        found.extend((next.on_breach < self.on_breach).then(|| "relaxes on_breach".to_owned()));
        found.extend(beyond(&self.protected, &next.protected).map(|pattern| format!("stops protecting {pattern}")));
        found.extend(beyond(&self.secret, &next.secret).map(|pattern| format!("stops treating {pattern} as secret")));
        let opened = next.always_writable.difference(&self.always_writable);
        found.extend(opened.map(|pattern| format!("makes {pattern} always writable")));
        found
            .extend(next.exempt.difference(&self.exempt).map(|pattern| format!("exempts {pattern} from the defaults")));

        let allowed = next.rules.difference(&self.rules).filter(|rule| rule.action == RuleAction::Allow);
        found.extend(allowed.map(|rule| format!("allows {}", subject_of(rule))));
        let kept = |rule: &&Rule| {
            let same = |other: &&Rule| subjects(other) == subjects(rule);
            next.rules.iter().filter(same).any(|other| !other.once && other.action >= rule.action || other == *rule)
        };
        let dropped = self.rules.iter().filter(|rule| rule.action != RuleAction::Allow && !kept(rule));
        found.extend(dropped.map(|rule| format!("drops or relaxes the rule on {}", subject_of(rule))));

        for name in self.roles.keys().chain(next.roles.keys()).collect::<BTreeSet<_>>() {
            let (now, then) = (self.role(name), next.role(name));
            let mut relaxed = now.profile.loosened_by(&then.profile);
            relaxed.retain(|class| !classes.contains(class));
            found.extend((!relaxed.is_empty()).then(|| format!("relaxes {} for the role {name}", relaxed.join(", "))));
            let narrowed = |list| then.writes.iter().any(|new| beyond(new, list).next().is_none());
            found.extend((!now.writes.iter().all(narrowed)).then(|| format!("lets the role {name} write more")));
            let unlocking = |entry: &&String| next.all_protected().any(|pattern| glob::names(entry, pattern));
            let unlocked = then.unlocks.difference(&now.unlocks).filter(unlocking);
            found.extend(unlocked.map(|entry| format!("lets the role {name} write the protected {entry}")));
        }
        found
    }
}

pub fn pattern_of(rule: &Rule) -> &str {
    subjects(rule).into_iter().flatten().next().unwrap_or_default()
}

/// A sound rule has exactly one.
fn subjects(rule: &Rule) -> [Option<&str>; 4] {
    [&rule.command, &rule.mcp, &rule.read, &rule.write].map(Option::as_deref)
}

/// What the rule is about, in words: "`git push`", or "writing `infra/`".
pub fn subject_of(rule: &Rule) -> String {
    match (&rule.read, &rule.write) {
        (Some(path), _) => format!("reading `{path}`"),
        (_, Some(path)) => format!("writing `{path}`"),
        _ => format!("`{}`", pattern_of(rule)),
    }
}

/// Whether the rule is about these words: a command's, or with `mcp`, a tool's name.
pub fn applies(rule: &Rule, words: &[String], mcp: bool) -> bool {
    let pattern = if mcp { &rule.mcp } else { &rule.command };
    pattern.as_deref().and_then(|pattern| CommandPattern::parse(pattern).ok()).is_some_and(|pattern| {
        if rule.action == RuleAction::Allow { pattern.matches_whole(words) } else { pattern.matches_loosely(words) }
    })
}

/// The patterns that may match something which none of `others` does.
fn beyond<'a, T>(patterns: &'a T, others: &'a T) -> impl Iterator<Item = &'a String>
where
    &'a T: IntoIterator<Item = &'a String>,
{
    patterns.into_iter().filter(move |pattern| !others.into_iter().any(|other| glob::contains(other, pattern)))
}
