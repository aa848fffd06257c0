//! The time in which a call may be writing, and what its text says that it could write.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use approvald_core::situation::Situation;
use approvald_schema::assessment::{Assessment, Verdict};
use approvald_schema::effect::{Effect, Hazard, Part, Writing};
use approvald_schema::event::Agent;
use approvald_schema::hunk::{Change, FileData};
use approvald_schema::request::{Origin, Shown};
use approvald_schema::{Digest, Time};
use parking_lot::Mutex;

use super::run::Run;
use super::tree::Tree;

/// A server that was handed a file runs for hours. A change this long after its start is more likely a person's.
const HANDED_FOR: Duration = Duration::from_secs(60);

/// A call that is about to run.
pub struct Window {
    pub agent: Agent,
    pub key: String,
    pub background: bool,
    /// The process id of the hook, which waits only a moment for the window to open.
    pub hook: u32,
    pub shown: Shown,
    pub situation: Situation,
    pub assessment: Assessment,
    /// Set if a person approved the call.
    pub granted: Option<Granted>,
}

pub struct Granted {
    pub grants: Vec<Digest>,
    /// What an approved edit leaves at each path. Empty for a command, which may write what its effects name.
    pub files: Vec<(PathBuf, Option<FileData>)>,
}

pub enum Actor {
    Call { agent: Agent, key: String },
    Run(Run),
}

/// An open window, or a closed one that is still under suspicion for a change.
pub struct Suspect {
    pub actor: Actor,
    pub opened: Time,
    /// The folders whose files it answers for, besides those in the home.
    pub areas: Vec<PathBuf>,
    pub shown: Shown,
    pub situation: Situation,
    pub assessment: Assessment,
    /// Empty unless a person approved the call.
    pub grants: Vec<Digest>,
    /// The hunks of an approved edit that have not appeared yet.
    pub edits: Mutex<HashMap<PathBuf, Vec<Change>>>,
    /// The stashes when it opened, if it may pop one.
    pub stashes: Vec<String>,
    pub is_edit: bool,
    pub background: AtomicBool,
    /// The host said that the tool has run.
    pub ran: AtomicBool,
    pub closed: AtomicBool,
}

impl Suspect {
    pub fn new(actor: Actor, shown: Shown, situation: Situation, assessment: Assessment) -> Self {
        let (grants, edits, stashes, background, ran, closed) = Default::default();
        let is_edit = shown.command.is_empty() && matches!(actor, Actor::Call { .. });
        let (opened, areas) = (Time::now(), Vec::new());
        Self {
            actor,
            opened,
            areas,
            shown,
            situation,
            assessment,
            grants,
            edits,
            stashes,
            is_edit,
            background,
            ran,
            closed,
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

    pub fn is_open(&self) -> bool {
        !self.closed.load(Ordering::Relaxed)
    }

    pub fn is_background(&self) -> bool {
        self.background.load(Ordering::Relaxed)
    }

    /// Whether a change to `path` while it is open is a change in its window.
    pub fn covers(&self, tree: &Tree, path: &Path) -> bool {
        let ours = |top: &Path| self.areas.iter().any(|area| top.starts_with(area));
        ours(path)
            || match tree.scope.protecting(path) {
                Some(rule) => rule.top == tree.scope.home || ours(&rule.top),
                None => tree.scope.area_of(path).is_none(),
            }
    }

    /// The paths that its effects name.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        let paths = self.assessment.effects().flat_map(|effect| match effect {
            Effect::Write { path, .. } | Effect::Delete { path, .. } => std::slice::from_ref(path),
            Effect::Discard { paths, .. } | Effect::Run { paths, .. } => paths,
            _ => &[],
        });
        paths.map(PathBuf::as_path)
    }

    /// Whether it runs code that could write anything.
    pub fn is_opaque(&self) -> bool {
        let unknown = |effect: &Effect| match effect {
            Effect::Run { .. } => true,
            Effect::Write { tree, .. } | Effect::Delete { tree, .. } => *tree,
            Effect::Act { hazard, .. } => {
                matches!(hazard, Hazard::RemoteCode | Hazard::Unresolved | Hazard::Unreadable)
            }
            _ => false,
        };
        self.run().is_some() || self.other_parts().flat_map(|part| &part.effects).any(unknown)
    }

    pub fn git_parts(&self) -> impl Iterator<Item = &Part> {
        self.assessment.parts.iter().filter(|part| is_git(part))
    }

    fn other_parts(&self) -> impl Iterator<Item = &Part> {
        self.assessment.parts.iter().filter(|part| !is_git(part))
    }

    pub fn has_hazard(&self, wanted: Hazard) -> bool {
        self.assessment.effects().any(|effect| matches!(effect, Effect::Act { hazard, .. } if *hazard == wanted))
    }

    /// Whether a program other than git is told to write `path`, under any of its names, or is handed it.
    pub fn names(&self, tree: &Tree, path: &Path, changed: Time) -> bool {
        let handed = |effect: &Effect| {
            // A folder of ordinary files is handed to test runners all day, and says nothing of a dotenv in it.
            let is_guarded = |given: &Path| tree.scope.is_way(given) || tree.scope.protecting(given).is_some();
            let about = |given: &PathBuf| given == path || (self.is_narrow(given, path) && is_guarded(given));
            matches!(effect, Effect::Run { paths, .. } if paths.iter().any(about))
        };
        // Effects name only files that were there, and none that is inside a longer word such as inline code.
        let spellings =
            || [path.strip_prefix(&self.shown.cwd).ok(), Some(path)].into_iter().flatten().filter_map(Path::to_str);
        let spelled = |part: &Part| part.words.iter().skip(1).any(|word| spellings().any(|path| spells(word, path)));
        let is_early =
            || changed.since(self.opened) < HANDED_FOR || !(self.is_background() || self.situation.is_secret(path));
        let writes_a_link =
            |effect: &Effect| matches!(effect, Effect::Write { path: given, .. } if tree.are_linked(given, path));
        self.other_parts().any(|part| {
            part.effects.iter().any(|effect| self.writes(effect, path) || writes_a_link(effect))
                || (runs_code(part) && (part.effects.iter().any(handed) || spelled(part)) && is_early())
        })
    }

    /// Whether a git command is told to write `path`, as `git checkout REV -- path` and `git apply` are.
    pub fn names_to_git(&self, path: &Path) -> bool {
        self.git_parts().flat_map(|part| &part.effects).any(|effect| self.writes(effect, path))
    }

    fn writes(&self, effect: &Effect, path: &Path) -> bool {
        match effect {
            Effect::Write { path: given, tree, .. } | Effect::Delete { path: given, tree } => {
                given == path || (*tree && self.is_narrow(given, path))
            }
            Effect::Discard { paths, .. } => paths.iter().any(|given| self.is_narrow(given, path)),
            _ => false,
        }
    }

    /// A command that works on the whole workspace shows nothing about who changed one file in it.
    fn is_narrow(&self, given: &Path, path: &Path) -> bool {
        path.starts_with(given) && !self.situation.workspace().starts_with(given)
    }

    /// Whether it is an approved command that was shown to make such a change to `path`.
    pub fn was_approved_to_write(&self, path: &Path, before: Option<&FileData>, after: Option<&FileData>) -> bool {
        let (old, new) = (before.map(|data| data.bytes.as_slice()), after.map(|data| data.bytes.as_slice()));
        let fits = |effect: &Effect| match effect {
            Effect::Write { how: Writing::Create, .. } => old.is_none() && new.is_none_or(<[u8]>::is_empty),
            Effect::Write { how: Writing::Metadata, .. } => old == new,
            Effect::Write { how: Writing::Append, .. } => {
                new.is_some_and(|new| new.starts_with(old.unwrap_or_default()))
            }
            Effect::Delete { .. } => new.is_none(),
            _ => true,
        };
        let asked = |index: usize| {
            let mut reasons = self.assessment.reasons.iter();
            reasons.any(|reason| reason.verdict == Verdict::Ask && reason.part.is_none_or(|part| part == index))
        };
        let wipes =
            |effect: &Effect| matches!(effect, Effect::Delete { path: given, tree: true } if path.starts_with(given));
        let parts = self.assessment.parts.iter().enumerate().filter(|(index, _)| asked(*index));
        !self.grants.is_empty()
            && !self.is_edit
            && parts
                .flat_map(|(_, part)| &part.effects)
                .any(|effect| (self.writes(effect, path) || wipes(effect)) && fits(effect))
    }
}

/// Whether it is git's own work on a repository, with no unknown code beside it.
fn is_git(part: &Part) -> bool {
    use Hazard::{GitAmend, GitConfig, GitDrop, GitHistory, GitRebase, GitStash, GitWrite};
    let by_git = |effect: &Effect| match effect {
        Effect::Act { hazard, .. } => {
            [GitWrite, GitRebase, GitStash, GitAmend, GitDrop, GitHistory, GitConfig].contains(hazard)
        }
        _ => matches!(
            effect,
            Effect::Discard { .. } | Effect::Rewrite { .. } | Effect::Commit { .. } | Effect::Push { .. }
        ),
    };
    part.effects.iter().any(by_git) && !runs_code(part)
}

fn runs_code(part: &Part) -> bool {
    part.effects.iter().any(|effect| matches!(effect, Effect::Run { .. }))
}

/// Whether `word` holds all of `path`, and not just the start or end of a longer one.
fn spells(word: &str, path: &str) -> bool {
    let in_a_name = |c: char| c.is_alphanumeric() || "/._-".contains(c);
    word.match_indices(path).any(|(at, _)| {
        let before = &word[..at];
        !before.strip_suffix("./").unwrap_or(before).ends_with(in_a_name)
            && !word[at + path.len()..].starts_with(in_a_name)
    })
}
