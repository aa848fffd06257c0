//! From effects to an assessment, under a policy.
//!
//! Each effect yields concerns: what it does, and the class or fixed rule that it falls under. The profile gives
//! a concern its verdict, and `rules` then weighs rules, standing decisions and the ceiling.

mod allow;
mod allowance;
mod concern;
mod dotenv;
mod files;
mod holds;
mod mcp;
mod path_rules;
mod place;
mod roles;
mod rules;
mod team;
#[cfg(test)]
mod tests;
mod trees;

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use approvald_schema::assessment::{Assessment, Ground, Reason, Verdict};
use approvald_schema::call::{Action, Call};
use approvald_schema::config::{Class, Mode};
use approvald_schema::effect::{Effect, Hazard, Part, Writing};
use approvald_schema::standing::Standing;
use approvald_schema::state::Hold;

pub use self::allow::{Breadth, bounds};
use self::concern::{Concern, Cover};
pub use self::files::OUTSIDE;
pub use self::place::{Place, Tier};
pub use self::rules::{is_coverable, is_once};
use crate::policy::{MergedPolicy, MergedRole};
use crate::{Machine, Repo};

/// The name under which the first release exported it.
#[doc(hidden)]
pub use self::Rulebook as Scene;

/// All that bears on a call besides the call and the machine. Paths have their symlinks resolved.
#[derive(Clone, Debug)]
pub struct Rulebook {
    /// Absent for an agent that was started in the home or root directory.
    pub workspace: Option<PathBuf>,
    /// The worktrees that this agent created.
    pub created: Vec<PathBuf>,
    pub policy: Arc<MergedPolicy>,
    /// The roles in force, sorted by name. Each of them must allow a call.
    pub roles: Vec<(String, MergedRole)>,
    /// The standing decisions for this agent session and worktree that have not run out.
    pub standing: Vec<Standing>,
    pub confirmed: BTreeSet<String>,
    pub holds: Vec<Hold>,
    pub frozen: bool,
    /// A policy file that has never been readable.
    pub unknown_policy: Option<PathBuf>,
    /// approvald's home.
    pub state: PathBuf,
    pub binaries: Option<PathBuf>,
    /// The guard's own files that no default pattern names.
    pub displaced: Vec<PathBuf>,
}

type PolicyOf<'a> = dyn Fn(&Repo) -> Arc<MergedPolicy> + 'a;
type FolderOf<'a> = dyn Fn(&Path) -> Option<PathBuf> + 'a;

pub struct Judge<'a> {
    rulebook: &'a Rulebook,
    machine: &'a dyn Machine,
    policy_of: Box<PolicyOf<'a>>,
    host_folder_of: Box<FolderOf<'a>>,
    fold: OnceCell<bool>,
}

impl<'a> Judge<'a> {
    /// `policy_of` gives the policy of a worktree other than the workspace.
    pub fn new(
        rulebook: &'a Rulebook,
        machine: &'a dyn Machine,
        policy_of: impl Fn(&Repo) -> Arc<MergedPolicy> + 'a,
    ) -> Self {
        let (policy_of, host_folder_of) = (Box::new(policy_of), Box::new(|_: &Path| None));
        Self { rulebook, machine, policy_of, host_folder_of, fold: OnceCell::new() }
    }

    /// `folder_of` gives the folder that holds an external path, if the person has opened one in the host's settings.
    pub fn with_host_folders(self, folder_of: impl Fn(&Path) -> Option<PathBuf> + 'a) -> Self {
        Self { host_folder_of: Box::new(folder_of), ..self }
    }

    pub fn assess(&self, call: &Call, parts: Vec<Part>) -> Assessment {
        let rulebook = self.rulebook;
        let mut reasons = Vec::new();
        for (index, part) in parts.iter().enumerate() {
            // The parts after the first are a command that the tool was handed.
            let tool = if let (Action::Mcp { name, .. }, 0) = (&call.action, index) { Some(name) } else { None };
            let mut concerns = Vec::from_iter(tool.map(|name| mcp::concern(name)));
            let mut effects: Vec<&Effect> =
                part.effects.iter().filter(|effect| tool.is_none() || !matches!(effect, Effect::Run { .. })).collect();
            concerns.extend(self.first_dotenvs(part, &parts, &mut effects));
            effects.into_iter().for_each(|effect| self.examine(effect, part, &parts, &mut concerns));
            concerns.extend(self.sweeps(part));
            concerns.extend(self.team_classes(part, &concerns));
            reasons.extend(self.weigh(&parts, index, tool.is_some(), concerns));
        }
        let needs_quorum = reasons.iter().any(|reason| matches!(reason.ground, Ground::Team(_)));
        let observing = rulebook.policy.mode == Mode::Observe && !rulebook.frozen && !needs_quorum;
        let mut assessment = Assessment { parts, reasons, observing };
        if let Some(file) = rulebook.unknown_policy.as_ref().filter(|_| assessment.may_write()) {
            let what = format!("may write while {} cannot be read; see `approvald policy check`", self.show(file));
            assessment.reasons.push(Reason { ground: Ground::BrokenPolicy, ..Reason::asks(what, "broken policy") });
        }
        if rulebook.frozen {
            let what = "a person has frozen this agent, and every call is stopped until they thaw it".to_owned();
            assessment.reasons.push(Reason { verdict: Verdict::Refuse, ..Reason::asks(what, "freeze") });
        }
        assessment
    }

    fn examine(&self, effect: &Effect, part: &Part, parts: &[Part], found: &mut Vec<Concern>) {
        match effect {
            Effect::Read { path, tree } => self.read(path, *tree, found),
            Effect::Write { path, how: Writing::Create, .. } if self.is_empty_folder(part, path) => {
                found.push(Concern::of(Class::WriteWorkspace, format!("creates the folder {}", self.show(path))));
            }
            Effect::Write { path, tree, how } => self.change(path, *tree, files::Change::Write(*how), found),
            Effect::Delete { path, tree } => self.change(path, *tree, files::Change::Delete, found),
            Effect::Discard { paths, whole } => {
                if *whole && let Some(first) = paths.first().filter(|path| self.place(path).tier != Tier::Scratch) {
                    let files = match paths.len() {
                        1 => self.show(first),
                        count => format!("{count} files"),
                    };
                    found.push(Concern::of(Class::Discard, format!("discards uncommitted work in {files}")));
                }
                paths.iter().for_each(|path| self.change(path, false, files::Change::Revert, found));
            }
            Effect::Rewrite { worktree, .. } => found.extend(self.foreign_repository(worktree, "moves a ref")),
            Effect::Commit { worktree } => {
                found.push(Concern::of(Class::GitWrite, "makes a commit"));
                found.extend(self.foreign_repository(worktree, "commits"));
                found.extend(self.held_commit(worktree, parts));
            }
            Effect::Push { worktree, reference, commit, .. } => {
                found.push(Concern::of(Class::GitWrite, format!("pushes to {reference}")));
                found.extend(self.held_push(worktree, commit.as_deref()));
            }
            Effect::Run { program, paths } => {
                found.push(Concern::of(Class::Run, format!("runs {program}")));
                paths.iter().for_each(|path| self.handed(program, path, found));
            }
            Effect::AssumeRole { role } => found.extend(self.assumed_role(role, part)),
            Effect::Script { .. } | Effect::Endanger { .. } => {}
            Effect::Act { hazard, what } => found.push(act(*hazard, what)),
        }
    }

    /// An empty folder in the workspace holds nothing to protect. What goes into it is judged then.
    fn is_empty_folder(&self, part: &Part, path: &Path) -> bool {
        let place = part.words.first().filter(|program| *program == "mkdir").map(|_| self.place(path));
        place.is_some_and(|place| place.tier == Tier::Workspace && !place.is_state()) && self.read_only().is_none()
    }

    /// The first role in force that may write nothing.
    fn read_only(&self) -> Option<&str> {
        self.rulebook
            .roles
            .iter()
            .find(|(_, role)| role.writes.iter().any(Vec::is_empty))
            .map(|(name, _)| name.as_str())
    }

    fn foreign_repository(&self, worktree: &Path, does: &str) -> Option<Concern> {
        let class = match self.place(worktree).tier {
            Tier::Workspace | Tier::Scratch => return None,
            Tier::External => Class::WriteExternal,
            Tier::Sensitive => Class::WriteSensitive,
        };
        Some(Concern::of(class, format!("{does} in {}, {OUTSIDE}", self.show(worktree))))
    }

    fn folds_case(&self) -> bool {
        *self
            .fold
            .get_or_init(|| self.machine.folds_case(self.rulebook.workspace.as_deref().unwrap_or(self.machine.home())))
    }

    /// From the workspace or the home, where it lies in one.
    pub fn show(&self, path: &Path) -> String {
        let below = |dir: &Path| path.strip_prefix(dir).ok().filter(|rest| *rest != Path::new(""));
        match (self.rulebook.workspace.as_deref().and_then(below), below(self.machine.home())) {
            (Some(rest), _) => rest.display().to_string(),
            (_, Some(rest)) => format!("~/{}", rest.display()),
            _ if path == self.machine.home() => "~".to_owned(),
            _ => path.display().to_string(),
        }
    }
}

fn act(hazard: Hazard, what: &str) -> Concern {
    let class = match hazard {
        Hazard::Catastrophe | Hazard::SelfApproval => return Concern::critical(what),
        Hazard::Unguard => return Concern::always_asks(what, concern::OWN_FILES),
        Hazard::GitConfig => return Concern::of(Class::GitConfig, what).cover(Cover::Never),
        Hazard::GitWrite => Class::GitWrite,
        Hazard::GitRebase => Class::GitRebase,
        Hazard::GitStash => Class::GitStash,
        Hazard::GitAmend => Class::GitAmend,
        Hazard::RemoteWrite => Class::RemoteWrite,
        Hazard::GitDrop => Class::GitDrop,
        Hazard::GitHistory => Class::GitHistory,
        Hazard::GitPush => Class::GitPush,
        Hazard::Publish => Class::Publish,
        Hazard::Destroy => Class::Destroy,
        Hazard::Secret => Class::ReadSecret,
        Hazard::Privilege => Class::Privilege,
        Hazard::System => Class::System,
        Hazard::SkipHooks => Class::SkipHooks,
        Hazard::KillByName => Class::KillByName,
        Hazard::RemoteCode => Class::RemoteCode,
        Hazard::Unresolved => Class::Unresolved,
        Hazard::Unreadable => Class::Unreadable,
    };
    Concern::of(class, what).level(hazard.level())
}
