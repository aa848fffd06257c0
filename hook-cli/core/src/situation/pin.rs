//! An agent's workspace, which is fixed at its first event and does not follow `cd`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use approvald_classifier::paths::resolve;
use approvald_classifier::{Machine, Repo, read};
use approvald_schema::call::Action;
use approvald_schema::effect::Part;
use approvald_schema::event::{Event, EventKind};
use approvald_schema::state::Pin;

use super::StateFile;
use crate::Home;

/// The oldest are forgotten first.
const MAX_CREATED: usize = 64;

/// The pin after `event`, stored if it is new. `known` is the one before, if the caller remembers it.
pub fn follow(home: &Home, machine: &dyn Machine, event: &Event, known: Option<Pin>) -> Pin {
    if event.agent.session.is_empty() {
        // With no id there is nothing to tell this agent session from the next by.
        return first(home, machine, event);
    }
    let file = StateFile::pin(home, &event.agent.session, event.agent.subagent.as_deref());
    let stored = || file.read().ok().flatten();
    let before = known.or_else(stored).unwrap_or_else(|| {
        let pin = first(home, machine, event);
        // Of two first events at once, one wins. A home that cannot be written must not stop routine work.
        file.create(&pin).err().and_then(|_| stored()).unwrap_or(pin)
    });
    let mut pin = before.clone();
    match &event.kind {
        EventKind::Moved { .. } => pin.workspace = workspace_at(machine, &event.cwd),
        EventKind::Before(call) if matches!(&call.action, Action::Shell { command } if command.contains("worktree")) => {
            let parts = read::parts(call, machine);
            // The command may first change to the top. A wrong guess is harmless, since it names no worktree.
            let guesses = |dir: PathBuf| [&call.cwd, &pin.workspace].map(|start| resolve(machine, &start.join(&dir)));
            let guesses = parts.iter().filter_map(worktree_added).flat_map(guesses);
            let new: BTreeSet<PathBuf> = guesses.filter(|dir| machine.kind(dir).is_none()).collect();
            pin.created.retain(|known| !new.contains(known));
            pin.created.extend(new);
            pin.created.drain(..pin.created.len().saturating_sub(MAX_CREATED));
        }
        _ => {}
    }
    if pin != before {
        _ = file.write(&pin);
    }
    pin
}

/// The top of the worktree that holds `cwd`, or else `cwd` itself.
pub fn workspace_at(machine: &dyn Machine, cwd: &Path) -> PathBuf {
    let cwd = resolve(machine, cwd);
    Repo::holding(machine, &cwd).map(|repo| repo.root).filter(|top| can_be_workspace(machine, top)).unwrap_or(cwd)
}

/// The home and what lies above it never are.
pub fn can_be_workspace(machine: &dyn Machine, dir: &Path) -> bool {
    dir.is_absolute() && !machine.home().starts_with(dir)
}

/// A subagent works where its parent does, unless the host gave it a worktree of the same repository.
fn first(home: &Home, machine: &dyn Machine, event: &Event) -> Pin {
    let here = Pin { workspace: workspace_at(machine, &event.cwd), created: Vec::new() };
    let parent =
        event.agent.subagent.as_ref().and_then(|_| StateFile::pin(home, &event.agent.session, None).read().ok());
    let Some(parent): Option<Pin> = parent.flatten() else { return here };
    match (Repo::at(machine, &here.workspace), Repo::at(machine, &parent.workspace)) {
        (Some(own), Some(theirs)) if own.common_dir == theirs.common_dir && own.git_dir != own.common_dir => here,
        _ => parent,
    }
}

/// The folder that the part hands to `git worktree add`, as written.
fn worktree_added(part: &Part) -> Option<PathBuf> {
    part.words.first().filter(|program| Path::new(program).ends_with("git"))?;
    let (before, rest) = part.words.split_at(part.words.windows(2).position(|pair| pair == ["worktree", "add"])? + 1);
    let is_folder = |pair: &&[String]| !pair[1].starts_with('-') && !["-b", "-B", "--reason"].contains(&&*pair[0]);
    let start: PathBuf = before.windows(2).filter(|pair| pair[0] == "-C").map(|pair| &pair[1]).collect();
    Some(start.join(&rest.windows(2).find(is_folder)?[1]))
}
