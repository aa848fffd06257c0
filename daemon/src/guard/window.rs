//! The time in which a call or a run may be writing.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use approvald_core::Home;
use approvald_core::confinement::Trace;
use approvald_core::process::Process;
use approvald_core::situation::Situation;
use approvald_schema::Time;
use approvald_schema::assessment::Assessment;
use approvald_schema::effect::{Effect, Hazard, Part};
use approvald_schema::event::Agent;
use approvald_schema::request::{Origin, Shown};
use approvald_schema::wire::Touched;
use parking_lot::Mutex;

use super::approval::Approval;
use super::effects;
use super::ground::Ground;
use super::tree::{SiteId, Tree};

pub enum Actor {
    Call { agent: Agent, key: String },
    Run(Run),
}

/// An `approvald run`, which answers for its whole worktree.
pub struct Run {
    pub report_only: bool,
    pub process: Process,
    /// The calls in which an agent openly started it, by agent session and key.
    pub callers: Vec<(String, String)>,
    /// If an agent's call started it without an approval for that, it permits only what one of these does.
    pub limits: Vec<Situation>,
    pub touched: Mutex<BTreeMap<PathBuf, Touched>>,
    pub unchecked: Mutex<Vec<String>>,
}

impl Run {
    pub fn was_started_by(&self, window: &Window) -> bool {
        let Actor::Call { agent, key } = &window.actor else { return false };
        self.callers.iter().any(|caller| (&caller.0, &caller.1) == (&agent.session, key))
    }

    pub fn note_unchecked(&self, why: String) {
        let mut unchecked = self.unchecked.lock();
        if !unchecked.contains(&why) {
            unchecked.push(why);
        }
    }
}

#[derive(Default)]
pub struct Flag(AtomicBool);

impl Flag {
    pub fn raise(&self) {
        self.0.store(true, Ordering::SeqCst);
    }

    pub fn is_up(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }
}

/// It outlives its closing for as long as a change in it waits to be judged.
pub struct Window {
    pub actor: Actor,
    pub opened: Time,
    /// The process id of the hook. The call begins once that has exited.
    pub hook: Option<u32>,
    /// Its call began without waiting for it.
    pub is_unawaited: bool,
    pub shown: Shown,
    pub situation: Situation,
    pub assessment: Assessment,
    pub ground: Ground,
    /// The sites that hold its ground, and the home.
    pub sites: Vec<SiteId>,
    pub approval: Approval,
    /// The stashes when it opened, if it may pop one.
    pub stashes: Mutex<Vec<String>>,
    /// The guard no longer keeps the call waiting.
    pub let_go: Flag,
    pub background: Flag,
    /// The host said that the tool has run.
    pub ran: Flag,
    pub closed: Flag,
}

impl Window {
    pub fn new(actor: Actor, shown: Shown, situation: Situation, assessment: Assessment, ground: Ground) -> Self {
        Self {
            actor,
            opened: Time::now(),
            hook: None,
            is_unawaited: false,
            shown,
            situation,
            assessment,
            ground,
            sites: Vec::new(),
            approval: Approval::default(),
            stashes: Mutex::default(),
            let_go: Flag::default(),
            background: Flag::default(),
            ran: Flag::default(),
            closed: Flag::default(),
        }
    }

    pub fn agent(&self) -> Option<&Agent> {
        match &self.actor {
            Actor::Call { agent, .. } => Some(agent),
            Actor::Run(_) => None,
        }
    }

    pub fn run(&self) -> Option<&Run> {
        match &self.actor {
            Actor::Call { .. } => None,
            Actor::Run(run) => Some(run),
        }
    }

    pub fn origin(&self) -> Origin {
        self.situation.origin(self.agent())
    }

    /// Whether it is an editing tool's.
    pub fn is_edit(&self) -> bool {
        self.shown.command.is_empty() && self.agent().is_some()
    }

    /// Whether an end is still to come that says when it stopped writing.
    pub fn is_in_foreground(&self) -> bool {
        !self.closed.is_up() && !self.background.is_up()
    }

    pub fn may_have_begun(&self) -> bool {
        self.is_unawaited || self.let_go.is_up() || self.hook.is_some_and(|hook| !is_running(hook))
    }

    /// Whether a change to `path` while it is open is a change in this window.
    pub fn covers(&self, tree: &Tree, path: &Path) -> bool {
        if self.ground.holds(path) {
            return true;
        }
        match tree.scope.guarded_for(path).as_slice() {
            [] => tree.scope.area_of(path).is_none(),
            tops => tops.iter().any(|top| *top == tree.scope.home || self.ground.holds(top)),
        }
    }

    /// One whose ground is unseen is known to every site, and must not wait for each.
    pub fn waits_for(&self, site: SiteId) -> bool {
        site == SiteId::Home || !self.ground.is_unseen
    }

    /// Whether it runs code that could write anything.
    pub fn is_opaque(&self) -> bool {
        self.run().is_some() || effects::is_opaque(&self.assessment)
    }

    pub fn git_parts(&self) -> impl Iterator<Item = &Part> {
        self.assessment.parts.iter().filter(|part| effects::is_git(part))
    }

    pub fn runs_git(&self) -> bool {
        self.git_parts().next().is_some()
    }

    pub fn has_hazard(&self, hazard: Hazard) -> bool {
        self.assessment.has_hazard(hazard)
    }

    /// Whether a program other than git is told to write `path`, under any of its names, or is handed it.
    pub fn names(&self, tree: &Tree, path: &Path) -> bool {
        let writes = |effect: &Effect| {
            effects::writes(effect, path, self.situation.workspace())
                || matches!(effect, Effect::Write { path: given, .. } if tree.are_linked(given, path))
        };
        let mut parts = self.assessment.parts.iter().filter(|part| !effects::is_git(part));
        parts.any(|part| part.effects.iter().any(writes) || self.hands_over(tree, part, path))
    }

    /// Programs are handed secrets to read, and a server runs for hours beside the person, so neither counts.
    fn hands_over(&self, tree: &Tree, part: &Part, path: &Path) -> bool {
        // A folder of ordinary files is handed to test runners all day, and says nothing of one file in it.
        let is_guarded = |given: &Path| tree.scope.is_way(given) || tree.scope.protecting(given).is_some();
        let leads_there = |given: &PathBuf| {
            given == path || (effects::singles_out(given, path, self.situation.workspace()) && is_guarded(given))
        };
        let hands = |effect: &Effect| matches!(effect, Effect::Run { paths, .. } if paths.iter().any(leads_there));
        effects::runs_code(part)
            && !self.background.is_up()
            && (part.effects.iter().any(hands) || effects::spells(part, path, Path::new(&self.shown.cwd)))
            && !self.situation.is_secret(path)
    }

    /// Whether a git command is told to write `path`, as `git checkout REV -- path` and `git apply` are.
    pub fn names_to_git(&self, path: &Path) -> bool {
        let mut effects = self.git_parts().flat_map(|part| &part.effects);
        effects.any(|effect| effects::writes(effect, path, self.situation.workspace()))
    }

    /// Whether it was confined, and so cannot have changed `path`. Ask only after the file has been read.
    pub fn was_kept_from(&self, home: &Home, path: &Path) -> bool {
        let traced = match &self.actor {
            Actor::Call { agent, key } => Trace::read(home, &agent.session, key),
            Actor::Run(run) => Trace::read(home, Trace::RUNS, &Trace::key_of_run(&run.process)),
        };
        traced.is_some_and(|traced| traced.rules_out(&self.situation, path))
    }

    /// Whether another agent's call has this window.
    pub fn is_rival_of(&self, other: &Self) -> bool {
        self.agent().zip(other.agent()).is_some_and(|(one, other)| one != other)
    }
}

fn is_running(pid: u32) -> bool {
    let pid = i32::try_from(pid).ok().and_then(rustix::process::Pid::from_raw);
    pid.is_none_or(|pid| rustix::process::test_kill_process(pid) != Err(rustix::io::Errno::SRCH))
}
