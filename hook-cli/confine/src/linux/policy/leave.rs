//! The exceptions of one call: what its ticket names, what its known programs need, and what a person has allowed.

use std::path::{Path, PathBuf};

use approvald_classifier::paths::resolve_parent;
use approvald_classifier::{Machine, Repo};
use approvald_core::confinement::Ticket;
use approvald_core::situation::Situation;
use approvald_schema::confinement::Access;
use approvald_schema::effect::Effect;

use super::{Change, needs, within};
use crate::invocation::Job;

struct Leave {
    access: Access,
    /// With all that is below it.
    path: PathBuf,
    reach: Reach,
}

/// Which guarded files a leave to change a path takes in.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    NoGuarded,
    /// The path itself, which the hook judged by its name.
    Itself,
    AllGuarded,
}

#[derive(Default)]
pub struct Leaves {
    all: Vec<Leave>,
    /// What `git worktree` has made or is clearing away in this call.
    worktrees: Vec<PathBuf>,
}

impl Leaves {
    pub fn of(job: &Job, situation: &Situation, repository: Option<&Path>) -> Self {
        let (mut leaves, machine) = (Self::default(), situation.machine());
        if let Some(file) = &job.folder_file {
            leaves.add(Access::Write, &resolve_parent(machine, file));
        }
        // Whoever started the call chose where its output goes, and `> /dev/stderr` opens that again.
        let streams =
            ["/proc/self/fd/1", "/proc/self/fd/2"].into_iter().filter_map(|link| std::fs::read_link(link).ok());
        streams.filter(|file| file.is_absolute() && file.is_file()).for_each(|file| leaves.add(Access::Write, &file));
        if let Some(ticket) = &job.ticket {
            ticket.effects.iter().for_each(|effect| leaves.add_effect(effect, ticket, situation));
            needs::of(ticket, machine, repository).iter().for_each(|(access, path)| leaves.add(*access, path));
        }
        leaves
    }

    pub fn add(&mut self, access: Access, path: &Path) {
        self.all.push(Leave { access, path: path.to_owned(), reach: Reach::NoGuarded });
    }

    pub fn add_worktree(&mut self, top: PathBuf) {
        self.worktrees.push(top);
    }

    /// The hook let the call through with this effect in view.
    fn add_effect(&mut self, effect: &Effect, ticket: &Ticket, situation: &Situation) {
        // A command on the whole workspace, or one that was not shown, says nothing of the guarded files below it.
        let reach = |path: &Path, whole: bool| match whole && !situation.workspace().starts_with(path) {
            true => Reach::AllGuarded,
            false => Reach::Itself,
        };
        let mut add = |access, path: &PathBuf, reach| self.all.push(Leave { access, path: path.clone(), reach });
        match effect {
            // A search of a folder passes without the secrets in it having been shown.
            Effect::Read { path, .. } if ticket.approved || !path.is_dir() => add(Access::Read, path, Reach::Itself),
            Effect::Run { paths, .. } => {
                let named =
                    paths.iter().filter(|path| !path.is_dir() || (ticket.approved && situation.is_secret(path)));
                named.for_each(|path| add(Access::Read, path, Reach::Itself));
            }
            Effect::Write { path, tree, .. } if ticket.approved => add(Access::Write, path, reach(path, *tree)),
            // Unpacking into a folder passes the hook as a write to that folder alone.
            Effect::Write { path, tree, .. }
                if (*tree || !path.is_dir()) && !situation.machine().home().starts_with(path) =>
            {
                add(Access::Write, path, Reach::Itself);
            }
            // The hook has looked for guarded files in a tree that is to go.
            Effect::Delete { path, tree } => add(Access::Delete, path, reach(path, *tree)),
            // Git's own work needs no leave, and the call's other programs get none from it.
            Effect::Discard { paths, .. } => {
                let reach = if ticket.approved { Reach::Itself } else { Reach::NoGuarded };
                paths.iter().for_each(|path| add(Access::Write, path, reach));
            }
            Effect::Commit { worktree } | Effect::Rewrite { worktree, .. } | Effect::Push { worktree, .. } => {
                if let Some(repo) = Repo::at(situation.machine(), worktree) {
                    add(Access::Write, &repo.common_dir, Reach::NoGuarded);
                }
            }
            _ => {}
        }
    }

    pub fn paths(&self, access: Access) -> impl Iterator<Item = &Path> {
        self.all.iter().filter(move |leave| leave.access == access).map(|leave| leave.path.as_path())
    }

    pub fn covers(&self, access: Access, path: &Path) -> bool {
        self.paths(access).any(|allowed| within(path, allowed))
    }

    /// The path of a leave that takes in this change. One to write is one to replace, and so to delete.
    pub fn for_change<'a>(&'a self, path: &'a Path, change: Change, guarded: bool) -> Option<&'a Path> {
        let deletes = matches!(change, Change::Delete | Change::RemoveFolder);
        let mut leaves = self
            .all
            .iter()
            .filter(|leave| leave.access == Access::Write || (leave.access == Access::Delete && deletes));
        leaves.find_map(|leave| {
            let takes_in = match leave.reach {
                Reach::AllGuarded => within(path, &leave.path),
                Reach::Itself if guarded => path == leave.path,
                _ => !guarded && within(path, &leave.path),
            };
            let serves_it = || !guarded && (is_companion(path, &leave.path) || leads_to(path, change, &leave.path));
            takes_in.then_some(leave.path.as_path()).or_else(|| serves_it().then_some(path))
        })
    }

    pub fn is_beside_a_file(&self, path: &Path) -> bool {
        self.paths(Access::Write).any(|allowed| allowed.parent() == path.parent() && allowed.is_file())
    }

    pub fn is_in_worktree(&self, path: &Path) -> bool {
        self.worktrees.iter().any(|top| within(path, top))
    }
}

/// As `x.lock`, `x.old` and `x-journal` are to `x`.
fn is_companion(path: &Path, file: &Path) -> bool {
    let rest = path.as_os_str().as_encoded_bytes().strip_prefix(file.as_os_str().as_encoded_bytes());
    let is_ending = |rest: &[u8]| rest.first().is_some_and(|first| b".-~".contains(first)) && !rest.contains(&b'/');
    rest.is_some_and(is_ending) && !file.is_dir()
}

fn leads_to(folder: &Path, change: Change, allowed: &Path) -> bool {
    change == Change::MakeFolder && within(allowed, folder)
}
