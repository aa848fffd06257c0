//! What a path is, to this agent under this policy.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use approvald_schema::assessment::Verdict;
use approvald_schema::config::{Class, RuleAction};
use approvald_schema::standing::{Access, Standing};

use super::Judge;
use crate::Repo;
use crate::paths::resolve;
use crate::policy::glob::{self, Subject};
use crate::policy::{MergedPolicy, MergedRole, defaults};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tier {
    Workspace,
    Scratch,
    External,
    Sensitive,
}

pub struct Place<'a> {
    pub(super) judge: &'a Judge<'a>,
    pub(super) path: &'a Path,
    pub tier: Tier,
    /// The worktree that holds it, unless that is the workspace.
    pub(super) repo: Option<Repo>,
    /// Seen from every worktree that holds it.
    pub(super) subject: Subject<'a>,
    /// Seen from this agent's own worktrees alone.
    pub(super) ours: Subject<'a>,
    /// The policy of `repo`.
    theirs: Option<Arc<MergedPolicy>>,
    /// The folder in the host's settings for which it counts as workspace.
    pub(super) host_folder: Option<PathBuf>,
}

impl Judge<'_> {
    /// `path` has its symlinks resolved.
    pub fn place<'a>(&'a self, path: &'a Path) -> Place<'a> {
        let (rulebook, home, fold) = (self.rulebook, self.machine.home(), self.folds_case());
        let workspace = rulebook.workspace.as_deref().filter(|workspace| self.within(path, workspace));
        let depth = workspace.map_or(0, |workspace| workspace.iter().count());
        let mut between = path.ancestors().take(path.iter().count().saturating_sub(depth));
        let repo = between.find_map(|dir| Repo::at(self.machine, dir));
        let top = repo.as_ref().map(|repo| repo.root.as_path());
        let opened = rulebook.standing.iter().find_map(|standing| match standing {
            Standing::Folder { path: folder, .. } => Some(Path::new(folder)).filter(|dir| self.within(path, dir)),
            _ => None,
        });
        let seen_with = |opened: Option<&Path>| {
            Subject::new(path, home, &[workspace, top, opened].into_iter().flatten().collect::<Vec<_>>(), fold)
                .in_any_home()
        };
        let subject = seen_with(opened);

        let linked = repo.as_ref().is_some_and(|repo| repo.git_dir != repo.common_dir);
        let tier = match workspace {
            Some(_) if linked => Tier::External,
            Some(_) => Tier::Workspace,
            None => self.tier_outside(path, &subject),
        };
        let mut created = rulebook.created.iter().map(PathBuf::as_path);
        let created = created.find(|created| tier != Tier::Sensitive && self.within(path, created));
        let own = created.is_some() || tier == Tier::Workspace;
        let tier = if own || tier == Tier::External && opened.is_some() { Tier::Workspace } else { tier };
        let host_folder = (tier == Tier::External).then(|| (self.host_folder_of)(path)).flatten();
        let (tier, subject) = match &host_folder {
            Some(folder) => (Tier::Workspace, seen_with(Some(folder))),
            None => (tier, subject),
        };
        let ours: Vec<&Path> = created.or(workspace).filter(|_| own).into_iter().collect();
        let theirs = repo.as_ref().map(&self.policy_of);
        Place {
            judge: self,
            path,
            tier,
            ours: Subject::new(path, home, &ours, fold),
            subject,
            repo,
            theirs,
            host_folder,
        }
    }

    fn tier_outside(&self, path: &Path, subject: &Subject<'_>) -> Tier {
        let home = self.machine.home();
        let any = |patterns: &[&str]| patterns.iter().any(|pattern| subject.matches(pattern));
        let workspace = self.rulebook.workspace.as_deref();
        let scratch = |dir: &&str| self.within(path, Path::new(dir)) && path != Path::new(dir);
        if home != Path::new("/") && self.within(path, home) {
            return match () {
                () if any(defaults::HOME_SCRATCH) => Tier::Scratch,
                () if any(defaults::SENSITIVE_IN_HOME) => Tier::Sensitive,
                () if workspace.is_some_and(|workspace| !self.within(workspace, home)) => Tier::Sensitive,
                () => Tier::External,
            };
        }
        match path.iter().nth(1).and_then(|name| name.to_str()) {
            _ if defaults::SCRATCH.iter().any(scratch) => Tier::Scratch,
            Some(first) if !defaults::is_system(first) => Tier::External,
            _ => Tier::Sensitive,
        }
    }

    pub(super) fn within(&self, path: &Path, dir: &Path) -> bool {
        glob::within(path, dir, self.folds_case())
    }
}

impl Place<'_> {
    /// Whether it is approvald's home, or lies in it, as the keys that `setup` makes do.
    pub fn is_state(&self) -> bool {
        self.judge.within(self.path, &self.judge.rulebook.state)
    }

    /// Whether it is one of the guard's own files.
    pub fn is_own(&self) -> bool {
        let folder = self.path.parent().unwrap_or(self.path);
        let installed = || folder.ends_with("bin") || self.judge.rulebook.binaries.as_deref() == Some(folder);
        self.by_default(defaults::OWN).next().is_some()
            || defaults::MANAGED.iter().any(|dir| self.judge.within(self.path, Path::new(dir)))
            || self.judge.rulebook.displaced.iter().any(|file| self.judge.within(self.path, file))
            || defaults::BINARIES.contains(&self.subject.name()) && installed()
    }

    /// Every protected pattern that matches.
    pub fn protected_by(&self) -> Vec<&str> {
        let by_default = self.by_default(defaults::PROTECTED).filter(|_| !self.is_exempt());
        by_default.chain(self.by_policy(|policy| &policy.protected)).collect()
    }

    /// Whether this agent's policy takes it out of the default protected and secret lists.
    pub fn is_exempt(&self) -> bool {
        self.judge.rulebook.policy.exempt.iter().any(|pattern| self.ours.matches(pattern))
    }

    pub fn secret_by(&self) -> Option<&str> {
        let by_default = || {
            let lists = [defaults::SECRET, defaults::PRIVATE_KEYS];
            let mut system = defaults::SYSTEM_SECRET.iter().copied().filter(|_| self.tier == Tier::Sensitive);
            let system = || system.find(|pattern| self.subject.matches(pattern));
            let found = lists.into_iter().find_map(|list| list.iter().copied().find(|pattern| self.hides(pattern)));
            found
                .or_else(system)
                .filter(|_| !self.is_public() && !defaults::is_template(&self.subject) && !self.is_exempt())
        };
        self.by_policy(|policy| &policy.secret).next().or_else(by_default)
    }

    pub fn is_private_key(&self) -> bool {
        !self.is_public() && defaults::PRIVATE_KEYS.iter().any(|pattern| self.hides(pattern))
    }

    pub fn is_always_writable(&self) -> bool {
        self.judge.rulebook.policy.always_writable.iter().any(|pattern| self.ours.matches(pattern))
    }

    /// The first role in force whose `writes` leave it out.
    pub fn outside_role(&self) -> Option<&str> {
        let listed = |list: &Vec<String>| list.iter().any(|entry| self.ours.matches(entry));
        let (name, _) = self.judge.rulebook.roles.iter().find(|(_, role)| !role.writes.iter().all(listed))?;
        (self.tier != Tier::Scratch && !self.is_always_writable()).then_some(name)
    }

    /// The roles that lift these protected patterns from it. All in force must.
    pub(super) fn unlocked_by(&self, patterns: &[&str]) -> Option<String> {
        let roles = &self.judge.rulebook.roles;
        let unlocks = |role: &MergedRole, pattern: &str| {
            role.unlocks.iter().any(|entry| self.ours.matches(entry) && glob::names(entry, pattern))
        };
        let all = roles.iter().all(|(_, role)| patterns.iter().all(|pattern| unlocks(role, pattern)));
        (all && !roles.is_empty()).then(|| self.role_names())
    }

    /// What lets an agent change it without asking, although it is guarded.
    pub fn permitted_by(&self) -> Option<String> {
        if self.is_own() || self.is_state() || self.outside_role().is_some() || self.team_entries().next().is_some() {
            return None;
        }
        if let Some(action) = self.stopping_rules(Access::Write).map(|(rule, _)| rule.action).max() {
            let may_ask = action == RuleAction::Ask && self.judge.by_profile(Class::WriteProtected).0 < Verdict::Refuse;
            return self.judge.allowance_for(self.path, Access::Write).filter(|_| may_ask);
        }
        let protected = self.protected_by();
        if protected.is_empty() {
            let by_role = self.judge.rulebook.roles.iter().any(|(_, role)| !role.writes.is_empty());
            let writable = || self.is_always_writable().then(|| "always_writable".to_owned());
            return writable().or_else(|| by_role.then(|| self.role_names()));
        }
        let (verdict, source) = self.judge.by_profile(Class::WriteProtected);
        self.unlocked_by(&protected).or_else(|| match verdict {
            Verdict::Pass => Some(source),
            Verdict::Ask => self.write_allowed_by().or_else(|| self.judge.allowance_for(self.path, Access::Write)),
            Verdict::Refuse => None,
        })
    }

    /// Whether it lies in a folder that a build or a package manager fills.
    pub fn is_generated(&self) -> bool {
        defaults::is_generated(&self.subject)
    }

    /// This agent's policy and the worktree's own, each with the view that its patterns are matched in.
    pub(super) fn policies(&self) -> impl Iterator<Item = (&MergedPolicy, &Subject<'_>)> {
        let inside = self.judge.rulebook.workspace.as_deref().is_some_and(|dir| self.judge.within(self.path, dir));
        let view = if inside { &self.subject } else { &self.ours };
        let theirs = self.theirs.as_deref().map(|policy| (policy, &self.subject));
        std::iter::once((&*self.judge.rulebook.policy, view)).chain(theirs)
    }

    pub(super) fn patterns(
        &self,
        list: fn(&MergedPolicy) -> &BTreeSet<String>,
    ) -> impl Iterator<Item = (&str, &Subject<'_>)> {
        self.policies().flat_map(move |(policy, view)| list(policy).iter().map(move |text| (text.as_str(), view)))
    }

    /// A repository made in a scratch folder guards nothing unless its own policy says so.
    pub(super) fn has_defaults(&self) -> bool {
        self.tier != Tier::Scratch || self.repo.as_ref().is_some_and(|repo| repo.git_dir != repo.common_dir)
    }

    fn by_policy(&self, list: fn(&MergedPolicy) -> &BTreeSet<String>) -> impl Iterator<Item = &str> {
        self.patterns(list).filter(|(pattern, view)| view.matches(pattern)).map(|(pattern, _)| pattern)
    }

    fn by_default(&self, patterns: &'static [&'static str]) -> impl Iterator<Item = &str> {
        let matches = |pattern: &&str| defaults::guards(pattern, &self.subject) || self.is_target(pattern);
        patterns.iter().copied().filter(|_| self.has_defaults()).filter(matches)
    }

    /// A secret is known by its name wherever it lies, in a worktree or not.
    fn hides(&self, pattern: &str) -> bool {
        let Some(name) = pattern.strip_prefix("**/") else {
            return self.subject.matches(pattern) || self.is_target(pattern);
        };
        let installed = || {
            self.path.iter().any(|name| name == "node_modules" || name == "site-packages")
                || defaults::PUBLISHED.iter().any(|pattern| self.subject.matches(pattern))
        };
        let made_up = || self.tier == Tier::Scratch && self.judge.machine.kind(self.path).is_none();
        fast_glob::glob_match(name, self.subject.name()) && !installed() && !made_up()
    }

    /// Whether the file in the home that `pattern` names is a symlink to here, as with dotfiles in a repository.
    /// The disk is consulted only if the names agree.
    fn is_target(&self, pattern: &str) -> bool {
        let Some(rest) = pattern.strip_prefix("~/").map(|rest| rest.trim_end_matches('/')) else { return false };
        let name = rest.rsplit('/').next().unwrap_or(rest).trim_start_matches('.');
        let names = self.subject.names();
        let candidates = if pattern.ends_with('/') { names } else { &names[names.len().saturating_sub(1)..] };
        let machine = self.judge.machine;
        candidates.iter().any(|candidate| candidate.trim_start_matches('.') == name)
            && self.judge.within(self.path, &resolve(machine, &machine.home().join(rest)))
    }

    pub(super) fn is_public(&self) -> bool {
        let name = self.subject.name();
        name.ends_with(".pub")
            || name.contains("pub") && name.ends_with(".pem")
            || defaults::PUBLIC_SSH.contains(&name) && self.path.parent().is_some_and(|dir| dir.ends_with(".ssh"))
    }

    fn role_names(&self) -> String {
        let names: Vec<&str> = self.judge.rulebook.roles.iter().map(|(name, _)| name.as_str()).collect();
        format!("role {}", names.join(" and "))
    }
}
