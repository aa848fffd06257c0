//! What a confined call may do with a path. The hook's own judge says what policy makes of it. Added here is what
//! only a running program needs: its ticket, the caches of tools, and git's work.

mod git;
mod gits_work;
mod known_free;
mod leave;
mod names;
mod needs;
mod secrets;
mod stance;
mod tools;

use std::cell::{OnceCell, RefCell};
use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use approvald_classifier::Repo;
use approvald_classifier::judge::{Judge, Tier};
use approvald_classifier::policy::defaults;
use approvald_core::confinement::Ticket;
use approvald_core::situation::Situation;
use approvald_schema::assessment::{Assessment, Verdict};
use approvald_schema::call::Call;
use approvald_schema::confinement::Access;
use approvald_schema::effect::{Effect, Hazard, Part};
use approvald_schema::standing;

pub use self::git::is_git;
use self::leave::Leaves;
use self::names::Names;
use self::secrets::Secrets;
use self::stance::Stance;
use self::tools::Tools;
pub use self::tools::is_tool_device;
use crate::invocation::Job;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// Makes a file, or changes its content.
    Write,
    /// Mode, owner, times or extended attributes.
    Attributes,
    Symlink,
    Delete,
    MakeFolder,
    RemoveFolder,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ruling {
    Allow,
    /// Allowed by a ticket, a person or git's work. The tree guard must hear of `under` first.
    Excepted {
        under: PathBuf,
        guarded: bool,
    },
    /// To a private copy.
    Divert,
    /// One of git's config files: allowed if the new content is harmless, and otherwise diverted.
    ByMeaning,
    /// Refused, and put to a person.
    Ask,
    /// approvald's home, which nobody can open to an agent.
    Never,
    /// Refused without a word, since programs try it in passing and do well without.
    Quiet,
}

pub struct Policy<'a> {
    situation: &'a Situation,
    judge: Judge<'a>,
    ticket: Option<&'a Ticket>,
    workspace: Option<&'a Path>,
    /// The folder of the workspace's repository, which a linked worktree has outside itself.
    repository: Option<PathBuf>,
    secrets: Secrets,
    has_rules_on_reading: bool,
    leaves: Leaves,
    tools: OnceCell<Tools>,
    guarded_names: OnceCell<Names>,
    /// Folders in which a file with an ordinary name may be changed.
    free_folders: RefCell<HashSet<OsString>>,
    /// Repositories that this call made in an empty folder.
    new_repositories: Vec<PathBuf>,
}

impl<'a> Policy<'a> {
    pub fn new(situation: &'a Situation, job: &'a Job) -> Self {
        let workspace = situation.has_workspace().then(|| situation.workspace());
        let repository = workspace.and_then(|top| Repo::at(situation.machine(), top)).map(|repo| repo.common_dir);
        let mut policy = Self {
            situation,
            judge: situation.judge(),
            ticket: job.ticket.as_ref(),
            workspace,
            leaves: Leaves::of(job, situation, repository.as_deref()),
            repository,
            secrets: Secrets::default(),
            has_rules_on_reading: !situation.stopped_paths(situation.workspace(), standing::Access::Read).is_empty(),
            tools: OnceCell::new(),
            guarded_names: OnceCell::new(),
            free_folders: RefCell::default(),
            new_repositories: Vec::new(),
        };
        policy.secrets = Secrets::find(&policy);
        policy
    }

    pub fn user_home(&self) -> &'a Path {
        approvald_classifier::Machine::home(self.situation.machine())
    }

    pub fn workspace(&self) -> Option<&'a Path> {
        self.workspace
    }

    /// What the fence must keep out of reach.
    pub fn hidden(&self) -> &[PathBuf] {
        &self.secrets.hidden
    }

    /// What the ticket opens inside a hidden folder.
    pub fn opened_secrets(&self) -> impl Iterator<Item = &Path> {
        let is_hidden = |path: &&Path| self.hidden().iter().any(|hidden| within(path, hidden));
        self.leaves.paths(Access::Read).filter(is_hidden).filter(|path| !self.is_state(path))
    }

    pub fn writable_without_supervisor(&self) -> Vec<PathBuf> {
        let own = self.workspace.into_iter().chain(self.repository.as_deref()).chain(self.leaves.paths(Access::Write));
        let scratch = defaults::SCRATCH.iter().map(Path::new);
        own.chain(scratch).chain(self.tools().folders()).map(Path::to_owned).collect()
    }

    pub fn sockets_without_supervisor(&self) -> Vec<PathBuf> {
        let services = tools::SERVICES.iter().map(Path::new);
        self.workspace
            .into_iter()
            .chain(services)
            .chain(self.leaves.paths(Access::Connect))
            .map(Path::to_owned)
            .collect()
    }

    pub fn may_signal_others(&self) -> bool {
        self.ticket.is_some_and(|ticket| ticket.has_hazard(Hazard::KillByName))
    }

    pub fn has_leave_to_connect(&self, path: &Path) -> bool {
        self.leaves.covers(Access::Connect, path) && !self.is_state(path)
    }

    /// To a socket that this agent session did not make. `program` is the caller's executable.
    pub fn connect(&self, path: &Path, program: &Path) -> Ruling {
        if self.is_state(path) {
            Ruling::Never
        } else if tools::is_service(path) {
            Ruling::Allow
        } else if self.has_leave_to_connect(path) {
            Ruling::Excepted { under: path.to_owned(), guarded: false }
        } else if tools::is_browser(program) {
            Ruling::Quiet
        } else {
            Ruling::Ask
        }
    }

    /// `path` has its symlinks resolved, here and below.
    pub fn read(&self, path: &Path) -> Ruling {
        if self.is_state(path) {
            Ruling::Never
        } else if self.is_read_stopped_by_a_rule(path) {
            Ruling::Ask
        } else if !self.secrets.might_include(path) || !self.is_kept_secret(path) {
            Ruling::Allow
        } else if tools::is_tried_in_passing(path, self.user_home()) {
            Ruling::Quiet
        } else {
            Ruling::Ask
        }
    }

    fn is_read_stopped_by_a_rule(&self, path: &Path) -> bool {
        self.has_rules_on_reading
            && self.judge.place(path).is_stopped_by_a_rule(standing::Access::Read)
            && !self.leaves.covers(Access::Read, path)
            && self.verdict(Effect::Read { path: path.to_owned(), tree: false }) != Verdict::Pass
    }

    /// Whether it is a secret outside the workspace that neither policy nor the ticket lets this call read.
    fn is_kept_secret(&self, path: &Path) -> bool {
        // Behind a symlink, a secret may lie under a name that says nothing. It is judged where the pattern has it.
        let spelled = self.secrets.as_spelled(path);
        !self.is_in_workspace(path)
            && !self.leaves.covers(Access::Read, path)
            && self.is_outside_secret(&spelled)
            && self.verdict(Effect::Read { path: spelled, tree: false }) != Verdict::Pass
    }

    fn is_outside_secret(&self, path: &Path) -> bool {
        if self.is_in_workspace(path) {
            return false;
        }
        let place = self.judge.place(path);
        // Tests make keys in scratch folders, and toolchains ship them.
        let is_made_up = || place.tier == Tier::Scratch || self.tools().is_installed(path);
        place.secret_by().is_some() && (self.secrets.is_spelled_out(path) || !is_made_up())
    }

    /// `caller` is the thread that wants it.
    pub fn change(&self, path: &Path, change: Change, caller: u32) -> Ruling {
        let stance = if change != Change::Symlink && self.is_known_free(path) {
            Stance::Free
        } else {
            self.stance(path, change)
        };
        let guarded = stance != Stance::Outside;
        match stance {
            Stance::Free => Ruling::Allow,
            Stance::State => Ruling::Never,
            _ => match self.leaves.for_change(path, change, guarded) {
                Some(under) => Ruling::Excepted { under: under.to_owned(), guarded },
                None if self.is_gits_work(path, change, stance, caller) => {
                    Ruling::Excepted { under: path.to_owned(), guarded }
                }
                None => self.refusal(path, change, stance, caller),
            },
        }
    }

    fn refusal(&self, path: &Path, change: Change, stance: Stance, caller: u32) -> Ruling {
        // `sed -i` and editors write a new file beside the one that they may change, and then rename it.
        let is_draft = || {
            let is_new = path.symlink_metadata().is_err() && change != Change::MakeFolder;
            is_new && self.leaves.is_beside_a_file(path)
        };
        let is_in_passing =
            || tools::is_tried_in_passing(path, self.user_home()) || git::is_optional_lock(path, caller);
        match stance {
            Stance::GitConfig => Ruling::ByMeaning,
            Stance::Guarded if !self.is_outside_secret(path) => Ruling::Divert,
            _ if is_in_passing() => Ruling::Quiet,
            _ if is_draft() => Ruling::Divert,
            _ => Ruling::Ask,
        }
    }

    /// The places where a pattern spells out a guarded file, or a folder of them.
    pub fn guarded_places(&self) -> Vec<PathBuf> {
        let patterns = self.situation.guarded_patterns(self.situation.workspace());
        let place = |pattern: &String| match pattern.strip_prefix("~/") {
            Some(rest) => Some(self.user_home().join(names::fixed_start(rest)?)),
            None => Some(self.workspace?.join(names::fixed_start(pattern)?)),
        };
        patterns.iter().filter_map(place).chain(self.hidden().iter().cloned()).collect()
    }

    /// Whether it is the `.git` of a clone or submodule, which goes wherever its worktree does.
    pub fn is_anothers_repository(&self, path: &Path) -> bool {
        path.ends_with(".git") && path.parent() != self.workspace && self.repository.as_deref() != Some(path)
    }

    /// Whether policy lets anyone change it.
    pub fn is_free(&self, path: &Path) -> bool {
        self.is_known_free(path) || self.stance(path, Change::Write) == Stance::Free
    }

    fn verdict(&self, effect: Effect) -> Verdict {
        self.assess(effect).verdict()
    }

    fn assess(&self, effect: Effect) -> Assessment {
        let part = Part { effects: vec![effect], ..Part::default() };
        self.judge.assess(&Call::shell("", self.situation.workspace()), vec![part])
    }

    fn tools(&self) -> &Tools {
        self.tools.get_or_init(|| Tools::find(self.situation.machine(), self.workspace))
    }

    fn is_state(&self, path: &Path) -> bool {
        within(path, self.situation.state_folder())
    }

    fn is_in_workspace(&self, path: &Path) -> bool {
        self.workspace.is_some_and(|workspace| within(path, workspace))
    }
}

/// `Path::starts_with` for paths that are already in their plainest form, at a tenth of its cost.
pub fn within(path: &Path, dir: &Path) -> bool {
    let (path, dir) = (path.as_os_str().as_encoded_bytes(), dir.as_os_str().as_encoded_bytes());
    path.strip_prefix(dir).is_some_and(|rest| rest.is_empty() || rest.starts_with(b"/") || dir == b"/")
}
