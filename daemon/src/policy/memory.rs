//! What the daemon knows of policy, and the state files that tell the hook the same.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use approvald_core::Home;
use approvald_core::situation::StateFile;
use approvald_schema::standing::{Scope, Standing};
use approvald_schema::state::{Project, Session, Shared};
use approvald_schema::{Digest, Time};
use serde_json::{Value, json};

use super::track::Tracked;

/// An agent session that is taken up again after this long is pinned afresh.
const PIN_LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Default)]
pub struct Memory {
    pub shared: Arc<Shared>,
    pub user: Tracked,
    /// By the top of the worktree. Only those whose file has a history in the log.
    pub projects: BTreeMap<PathBuf, Tracked>,
    pub standing: BTreeMap<Digest, Standing>,
    pub frozen: BTreeSet<Option<String>>,
    /// Freezes that are in force although the log has not taken them.
    pub unlogged_freezes: BTreeSet<Option<String>>,
    pub confirmed: BTreeMap<String, BTreeSet<String>>,
    pub mail: BTreeMap<String, BTreeSet<String>>,
    /// Why the hook may be reading an old state.
    pub unpublished: Option<String>,
    published: BTreeMap<StateFile, Value>,
}

impl Memory {
    pub fn session(&self, id: &str) -> Session {
        Session {
            frozen: self.frozen.iter().flatten().any(|frozen| frozen == id),
            standing: self.live().filter(|standing| session_of(standing) == Some(id)).cloned().collect(),
            confirmed: self.confirmed.get(id).cloned().unwrap_or_default(),
            mail: self.mail.get(id).cloned().unwrap_or_default(),
        }
    }

    pub fn project(&self, root: &Path) -> Project {
        Project {
            policy: self.projects.get(root).map(|tracked| tracked.in_force.clone()),
            standing: self.live().filter(|standing| worktree_of(standing) == Some(root)).cloned().collect(),
        }
    }

    pub fn set_frozen(&mut self, logged: &BTreeSet<Option<String>>) {
        self.frozen = logged | &self.unlogged_freezes;
        let shared = Arc::make_mut(&mut self.shared);
        shared.frozen = self.frozen.contains(&None);
        shared.frozen_unlogged = self.unlogged_freezes.iter().flatten().cloned().collect();
    }

    fn live(&self) -> impl Iterator<Item = &Standing> {
        let now = Time::now();
        self.standing.values().filter(move |standing| standing.is_live(now))
    }

    /// Writes the files whose content has changed, and removes those that have nothing left to say.
    pub fn publish(&mut self, home: &Home) {
        let sessions = (self.frozen.iter().flatten().chain(self.confirmed.keys()).chain(self.mail.keys()))
            .map(String::as_str)
            .chain(self.live().filter_map(session_of))
            .map(|id| (StateFile::session(home, id), json!(self.session(id))));
        let roots = self.projects.keys().map(PathBuf::as_path).chain(self.live().filter_map(worktree_of));
        let projects = roots.map(|root| (StateFile::project(home, root), json!(self.project(root))));
        let shared = serde_json::to_value(&*self.shared).map(|shared| (StateFile::shared(home), shared));
        let wanted: BTreeMap<StateFile, Value> = sessions.chain(projects).chain(shared).collect();

        let gone = self.published.extract_if(.., |file, _| !wanted.contains_key(file));
        gone.for_each(|(file, _)| _ = file.remove());
        self.unpublished = None;
        for (file, state) in wanted {
            if self.published.get(&file) == Some(&state) {
                continue;
            }
            match file.write(&state) {
                Ok(()) => _ = self.published.insert(file, state),
                Err(error) => self.unpublished = Some(cannot_write(&file, &error)),
            }
        }
    }

    /// Writes every file again, whatever has become of it, and removes the others and the hooks' old ones.
    pub fn republish(&mut self, home: &Home) {
        self.published.clear();
        self.publish(home);
        let files = |folders: [&'static str; 2]| folders.into_iter().flat_map(|folder| StateFile::all(home, folder));
        let unknown =
            files([StateFile::SESSIONS, StateFile::PROJECTS]).filter(|file| !self.published.contains_key(file));
        let is_old = |file: &StateFile| file.age().is_some_and(|age| age > PIN_LIFETIME);
        let old = files([StateFile::PINS, StateFile::INDEXES]).filter(is_old);
        unknown.chain(old).for_each(|file| _ = file.remove());
    }
}

fn cannot_write(file: &StateFile, error: &io::Error) -> String {
    let problem = format!("cannot write {} ({error}), so the hook may apply an old policy", file.path().display());
    tracing::error!("{problem}");
    problem + "; mend that and restart the daemon"
}

fn session_of(standing: &Standing) -> Option<&str> {
    match standing.scope() {
        Scope::Session(session) => Some(session),
        Scope::Worktree(_) => None,
    }
}

fn worktree_of(standing: &Standing) -> Option<&Path> {
    match standing.scope() {
        Scope::Worktree(worktree) => Some(Path::new(worktree)),
        Scope::Session(_) => None,
    }
}
