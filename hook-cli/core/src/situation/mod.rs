//! All that bears on a call besides the call: the workspace, policy, roles, standing decisions, freezes and holds.

pub mod file;
mod host_folders;
mod other_policy;
pub mod pin;
mod protected;
pub mod published;
mod store;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use approvald_classifier::judge::{Judge, Place, Rulebook};
use approvald_classifier::paths::resolve;
use approvald_classifier::policy::{MergedPolicy, MergedRole, defaults};
use approvald_classifier::{Machine, Repo, read};
use approvald_schema::Time;
use approvald_schema::assessment::{Assessment, Ground, Reason};
use approvald_schema::call::Call;
use approvald_schema::config::{Config, Mode, OnBreach, Policy};
use approvald_schema::confinement::{Access, Attempt};
use approvald_schema::effect::{Effect, Part, Writing};
use approvald_schema::event::{Agent, Event, Host};
use approvald_schema::request::Origin;
use approvald_schema::standing::Standing;
use approvald_schema::state::{Pin, Project, Run, Session, Shared};

use self::host_folders::HostFolder;
pub use self::protected::ProtectedSet;
pub use self::store::StateFile;
use crate::live::{Caller, RealLive};
use crate::process::Process;
use crate::{Home, RealMachine};

/// The name under which the first release exported it.
#[doc(hidden)]
pub use self::SituationBuilder as Facts;

/// What a situation is made from: the daemon's memory, or what it published of it.
#[derive(Clone, Debug)]
pub struct SituationBuilder {
    pub shared: Arc<Shared>,
    pub project: Project,
    pub session: Session,
    pub pin: Pin,
    /// The subagent's type, which is a role only if the policy has one of that name.
    pub agent_type: Option<String>,
    /// The roles of the runs above the agent. One that the policy does not have is read-only.
    pub run_roles: Vec<String>,
    pub has_mail: bool,
    pub caller: Caller,
    /// Absent for no agent in particular.
    pub host: Option<Host>,
}

impl SituationBuilder {
    /// For work in this folder by no agent in particular, from the published state. Nothing is written.
    pub fn at(home: &Home, cwd: &Path) -> Self {
        let (shared, _) = published::shared(home);
        let machine = RealMachine::new(&shared.user_home);
        let pin = Pin { workspace: pin::workspace_at(&machine, cwd), created: Vec::new() };
        let project = published::project(home, &machine, &shared.policy, &pin.workspace);
        Self::new(Arc::new(shared), project, pin)
    }

    pub fn new(shared: Arc<Shared>, project: Project, pin: Pin) -> Self {
        let session = Session::default();
        Self {
            shared,
            project,
            session,
            pin,
            agent_type: None,
            run_roles: Vec::new(),
            has_mail: false,
            caller: Caller::default(),
            host: None,
        }
    }

    /// As seen by this agent, whose hook is the process `hook`.
    pub fn of_agent(self, agent: &Agent, session: Session, hook: Option<u32>) -> Self {
        let has_mail = session.mail.contains(agent.subagent.as_deref().unwrap_or_default());
        let caller = Caller { session: agent.session.clone(), process: hook };
        let (host, agent_type) = (Some(agent.host), agent.agent_type.clone());
        Self { session, has_mail, caller, host, agent_type, ..self }.under_runs(hook)
    }

    /// With the roles of the runs that this process is, or lies below.
    pub fn under_runs(self, process: Option<u32>) -> Self {
        Self { run_roles: process.map(|pid| roles_above(&self.shared.runs, pid)).unwrap_or_default(), ..self }
    }
}

fn roles_above(runs: &[Run], pid: u32) -> Vec<String> {
    if runs.is_empty() {
        return Vec::new();
    }
    let above: Vec<(u32, u64)> = Process::ancestry(pid).map(|process| (process.pid, process.started)).collect();
    runs.iter().filter(|run| above.contains(&(run.pid, run.started))).map(|run| run.role.clone()).collect()
}

#[derive(Clone, Debug)]
pub struct Situation {
    home: Home,
    machine: RealMachine,
    shared: Arc<Shared>,
    workspace: PathBuf,
    rulebook: Rulebook,
    has_mail: bool,
    in_run: bool,
    caller: Caller,
    host: Option<Host>,
    host_folders: OnceLock<Vec<HostFolder>>,
    /// What is in force of the project's file.
    project_versions: Vec<Policy>,
    /// The policy of the other worktrees that have come up.
    others: Arc<Mutex<BTreeMap<PathBuf, Arc<MergedPolicy>>>>,
}

impl Situation {
    /// The hook's view, from the files that the daemon published. Pins the workspace of a new agent session.
    pub fn load(home: &Home, event: &Event) -> Self {
        let (shared, damaged) = published::shared(home);
        let machine = RealMachine::new(&shared.user_home);
        let pin = pin::follow(home, &machine, event, None);
        let project = published::project(home, &machine, &shared.policy, &pin.workspace);
        let session = StateFile::session(home, &event.agent.session).read().ok().flatten().unwrap_or_default();
        let builder = SituationBuilder::new(Arc::new(shared), project, pin).of_agent(
            &event.agent,
            session,
            Some(std::process::id()),
        );
        let mut situation = Self::new(home, builder);
        situation.rulebook.unknown_policy = damaged.or(situation.rulebook.unknown_policy);
        situation
    }

    pub fn new(home: &Home, builder: SituationBuilder) -> Self {
        let SituationBuilder { shared, project, session, pin, agent_type, run_roles, has_mail, caller, host } = builder;
        let machine = RealMachine::new(&shared.user_home);
        let project_policy = project.policy.unwrap_or_default();
        let policy = MergedPolicy::in_force(&shared.policy.versions, &project_policy.versions);
        let policy = policy.with_approvals(&shared.approvals);
        let in_run = !run_roles.is_empty();
        let names: BTreeSet<String> =
            agent_type.into_iter().filter(|name| policy.roles.contains_key(name)).chain(run_roles).collect();
        let current = |standing: &Standing| standing.is_live(Time::now());
        let unknown_user = shared.policy.is_unknown().then(|| home.config());
        let rulebook = Rulebook {
            workspace: Some(pin.workspace.clone()).filter(|dir| pin::can_be_workspace(&machine, dir)),
            // A folder counts once the worktree is really there, since the call that would add it may be denied.
            created: pin.created.into_iter().filter(|dir| published::main_worktree(&machine, dir).is_some()).collect(),
            roles: names.into_iter().map(|name| role_in(&policy, name)).collect(),
            policy: Arc::new(policy),
            standing: project.standing.into_iter().chain(session.standing).filter(current).collect(),
            confirmed: session.confirmed,
            holds: shared.holds.clone(),
            frozen: shared.frozen || session.frozen,
            unknown_policy: unknown_user
                .or_else(|| project_policy.is_unknown().then(|| pin.workspace.join(file::PROJECT_FILE))),
            state: shared.home.clone().unwrap_or_else(|| resolve(&machine, &absolute(home.dir()))),
            binaries: shared.binaries.clone(),
            displaced: shared.displaced.clone(),
        };
        Self {
            home: home.clone(),
            machine,
            shared,
            workspace: pin.workspace,
            rulebook,
            has_mail,
            in_run,
            caller,
            host,
            host_folders: OnceLock::new(),
            project_versions: project_policy.versions,
            others: Arc::default(),
        }
    }

    pub fn assess(&self, call: &Call) -> Assessment {
        self.assess_on(&self.machine, call)
    }

    /// With the call's effects worked out on another view of the machine.
    pub fn assess_on(&self, machine: &dyn Machine, call: &Call) -> Assessment {
        let is_secret = |path: &Path| self.is_secret(path) || path.starts_with(&self.rulebook.state);
        let live = RealLive { caller: &self.caller, workspace: &self.workspace };
        self.judge().assess(call, read::parts_now(call, machine, &is_secret, &live))
    }

    pub fn judge(&self) -> Judge<'_> {
        Judge::new(&self.rulebook, &self.machine, |repo: &Repo| self.policy_in(&repo.root))
            .with_host_folders(|path| self.host_folder_of(path))
    }

    pub fn machine(&self) -> &RealMachine {
        &self.machine
    }

    /// Where the agent was started, if it has no workspace.
    pub fn workspace(&self) -> &Path {
        &self.workspace
    }

    /// An agent that was started in the home or root directory has none.
    pub fn has_workspace(&self) -> bool {
        self.rulebook.workspace.is_some()
    }

    /// The names of the roles in force, sorted.
    pub fn roles(&self) -> Vec<String> {
        self.rulebook.roles.iter().map(|(name, _)| name.clone()).collect()
    }

    /// Who works here, where and under which roles, as the log records it.
    pub fn origin(&self, agent: Option<&Agent>) -> Origin {
        Origin {
            agent: agent.cloned(),
            worktree: self.workspace.to_string_lossy().into_owned(),
            branch: Repo::holding(&self.machine, &self.workspace).and_then(|repo| repo.branch(&self.machine)),
            roles: self.roles(),
        }
    }

    /// The names of the roles that the workspace's policy has.
    pub fn defined_roles(&self) -> Vec<String> {
        self.rulebook.policy.roles.keys().cloned().collect()
    }

    /// Whether a role in force has a `writes` list, so that the whole tree is guarded.
    pub fn has_writes_list(&self) -> bool {
        self.rulebook.roles.iter().any(|(_, role)| !role.writes.is_empty())
    }

    /// Whether the agent lies below an `approvald run`.
    pub fn is_in_run(&self) -> bool {
        self.in_run
    }

    pub fn config(&self) -> &Config {
        &self.shared.config
    }

    pub fn on_breach(&self) -> OnBreach {
        self.rulebook.policy.on_breach
    }

    pub fn is_observing(&self) -> bool {
        self.rulebook.policy.mode == Mode::Observe
    }

    /// Whether the daemon has something to tell this agent.
    pub fn has_mail(&self) -> bool {
        self.has_mail
    }

    /// The patterns outside which nothing in the worktree with this top is protected or one of the guard's own
    /// files. Those that start with `~/` lie in the home. [`approvald_classifier::policy::glob`] has their syntax.
    pub fn guarded_patterns(&self, worktree: &Path) -> Vec<String> {
        let policy = self.policy_in(worktree);
        let in_home = |path: &PathBuf| Some(format!("~/{}", path.strip_prefix(&self.shared.user_home).ok()?.to_str()?));
        let patterns = defaults::OWN.iter().copied().chain(policy.all_protected()).map(str::to_owned);
        patterns.chain(self.shared.displaced.iter().filter_map(in_home)).collect()
    }

    /// The patterns of that worktree's rules which ask about this access, or deny it.
    pub fn stopped_paths(&self, worktree: &Path, access: approvald_schema::standing::Access) -> Vec<String> {
        self.policy_in(worktree).stopped_paths(access).cloned().collect()
    }

    /// The patterns of the secrets, by default and by the workspace's policy.
    pub fn secret_patterns(&self) -> impl Iterator<Item = &str> {
        let defaults = [defaults::SECRET, defaults::PRIVATE_KEYS, defaults::SYSTEM_SECRET];
        defaults.into_iter().flatten().copied().chain(self.rulebook.policy.secret.iter().map(String::as_str))
    }

    /// Whether a standing decision lets a confined program do this.
    pub fn always_allows(&self, wanted: &Attempt) -> bool {
        let allows =
            |standing: &Standing| matches!(standing, Standing::Reach { attempt, .. } if attempt.covers(wanted));
        self.rulebook.standing.iter().any(allows) && self.team_reasons(wanted.access, &wanted.path).is_empty()
    }

    /// Why a confined program's access to the path, and to all below it, needs a team's quorum.
    pub fn team_reasons(&self, access: Access, path: &Path) -> Vec<Reason> {
        if self.rulebook.policy.approvals.is_empty() {
            return Vec::new();
        }
        let (tree, path) = (path.is_dir(), path.to_owned());
        let effect = match access {
            Access::Read => Effect::Read { path, tree },
            Access::Write => Effect::Write { path, tree, how: Writing::Modify },
            Access::Delete => Effect::Delete { path, tree },
            Access::Connect | Access::Signal => return Vec::new(),
        };
        let parts = vec![Part { effects: vec![effect], ..Part::default() }];
        let reasons = self.judge().assess(&Call::shell("", &self.workspace), parts).reasons.into_iter();
        reasons
            .filter(|reason| matches!(reason.ground, Ground::Team(_)))
            .map(|it| Reason { part: None, ..it })
            .collect()
    }

    /// Whether a person has said to run this command unconfined once. Only the daemon knows if it has run since.
    pub fn may_lift(&self, text: &str) -> bool {
        let lifts = |standing: &Standing| matches!(standing, Standing::Unconfined { command, .. } if *command == approvald_schema::Digest::of(text.as_bytes()));
        self.rulebook.standing.iter().any(lifts)
    }

    /// Whether this host's shell calls go through the wrapper.
    pub fn confines(&self, host: Host) -> bool {
        crate::confinement::is_on(&self.home, host)
    }

    /// approvald's home, with symlinks resolved.
    pub fn state_folder(&self) -> &Path {
        &self.rulebook.state
    }

    /// By the policy of the worktree that it lies in. Here and below, `path` has its symlinks resolved.
    pub fn is_protected(&self, path: &Path) -> bool {
        !self.judge().place(path).protected_by().is_empty()
    }

    /// Whether an exemption is all that keeps it from being guarded.
    pub fn is_exempt(&self, path: &Path) -> bool {
        let judge = self.judge();
        let is_free = |place: Place<'_>| place.is_exempt() && place.protected_by().is_empty() && !place.is_own();
        !self.rulebook.policy.exempt.is_empty() && is_free(judge.place(path))
    }

    /// Whether it is one of the guard's own files.
    pub fn is_own(&self, path: &Path) -> bool {
        self.judge().place(path).is_own()
    }

    /// Whether it is protected, or one of the guard's own files.
    pub fn is_guarded(&self, path: &Path) -> bool {
        let judge = self.judge();
        let place = judge.place(path);
        place.is_own() || !place.protected_by().is_empty()
    }

    /// Whether the file's content is a secret.
    pub fn is_secret(&self, path: &Path) -> bool {
        self.judge().place(path).secret_by().is_some()
    }

    pub fn is_private_key(&self, path: &Path) -> bool {
        self.judge().place(path).is_private_key()
    }

    /// The role, list or profile that lets this agent change a guarded file without asking.
    pub fn permitted_by(&self, path: &Path) -> Option<String> {
        let judge = self.judge();
        let place = judge.place(path);
        // A run reports every path that it touched, also where its role has no list to name them.
        let free = || self.in_run && !self.has_writes_list() && place.protected_by().is_empty() && !place.is_own();
        place.permitted_by().or_else(|| free().then(|| format!("role {}", self.roles().join(" and "))))
    }

    /// With only those of its allowances that `holds` picks.
    pub fn with_allowances(&self, holds: impl Fn(&Standing) -> bool) -> Cow<'_, Self> {
        let stays = |standing: &Standing| !matches!(standing, Standing::Path(_)) || holds(standing);
        if self.rulebook.standing.iter().all(stays) {
            return Cow::Borrowed(self);
        }
        let mut narrowed = self.clone();
        narrowed.rulebook.standing.retain(stays);
        Cow::Owned(narrowed)
    }

    /// Another worktree's policy only adds to what is guarded, so the daemon too can take it from the files.
    fn policy_in(&self, worktree: &Path) -> Arc<MergedPolicy> {
        if worktree == self.workspace {
            return self.rulebook.policy.clone();
        }
        let load = || {
            let user = &self.shared.policy;
            let project = published::project(&self.home, &self.machine, user, worktree).policy.unwrap_or_default();
            Arc::new(MergedPolicy::in_force(&user.versions, &project.versions))
        };
        let mut others = self.others.lock().unwrap_or_else(PoisonError::into_inner);
        others.entry(worktree.to_owned()).or_insert_with(load).clone()
    }
}

fn role_in(policy: &MergedPolicy, name: String) -> (String, MergedRole) {
    let role = policy.roles.get(&name).cloned().unwrap_or_else(|| MergedRole::read_only(&policy.profile));
    (name, role)
}

fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.to_owned())
}
