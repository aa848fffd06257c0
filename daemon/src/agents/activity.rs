//! Where each agent session began, and its routine calls. This is no evidence, so it is kept beside the log. It holds
//! the names of programs and files, and never a command's text.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::time::Duration;

use approvald_core::Home;
use approvald_core::situation::StateFile;
use approvald_schema::Time;
use approvald_schema::call::{Action, Call};
use approvald_schema::effect::Part;
use approvald_schema::event::{Agent, Event, EventKind, PROBE_SESSION};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

/// Calls are counted together for this long, which is how exactly a summary's start is met.
const STRETCH: Duration = Duration::from_secs(60);
const LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);

/// Past this, a session's oldest stretches are dropped: three days of calls without a pause.
const MAX_STRETCHES: usize = 4320;
/// The most programs, and the most files, that one stretch names.
const MAX_NAMES: usize = 64;
/// Past this many in memory, they are read from their files again.
const MAX_SESSIONS: usize = 256;

pub struct Activities {
    home: Home,
    sessions: Mutex<HashMap<String, Activity>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Activity {
    pub agent: Agent,
    pub worktree: String,
    /// Where its host was when it was first heard from.
    pub folder: String,
    pub last_seen: Time,
    pub stretches: Vec<Stretch>,
    /// The key of the call that was counted last, which may reach the daemon twice.
    #[serde(skip)]
    last_call: String,
    #[serde(skip)]
    is_unsaved: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Stretch {
    first: Time,
    pub last: Time,
    pub commands: u64,
    pub edits: u64,
    pub others: u64,
    pub programs: BTreeMap<String, u64>,
    pub files: BTreeSet<String>,
}

impl Activities {
    pub(super) fn open(home: &Home) -> Self {
        let old = StateFile::all(home, StateFile::ACTIVITY).filter(|file| file.age().is_some_and(|age| age > LIFETIME));
        old.for_each(|file| _ = std::fs::remove_file(file.path()));
        Self { home: home.clone(), sessions: Mutex::default() }
    }

    pub fn heard(&self, event: &Event, worktree: &Path) {
        let session = &event.agent.session;
        if session.is_empty() || session.starts_with(PROBE_SESSION) {
            return;
        }
        let is_known = self.sessions.lock().contains_key(session);
        let fresh = (!is_known).then(|| self.stored(session).unwrap_or_else(|| Activity::starting(event, worktree)));
        let mut sessions = self.sessions.lock();
        if let Some(activity) = fresh {
            if sessions.len() >= MAX_SESSIONS {
                sessions.retain(|_, activity| activity.is_unsaved);
            }
            sessions.entry(session.clone()).or_insert(activity);
        }
        sessions.get_mut(session).into_iter().for_each(|it| (it.last_seen, it.is_unsaved) = (Time::now(), true));
        drop(sessions);
        if !is_known || matches!(event.kind, EventKind::Stop { .. }) {
            self.save();
        }
    }

    /// False if the call has been counted already.
    pub fn passed(&self, agent: &Agent, call: &Call, parts: &[Part]) -> bool {
        let mut sessions = self.sessions.lock();
        let Some(activity) = sessions.get_mut(&agent.session) else { return true };
        // Where a host has no ids, two calls with the same input have the same key.
        let is_repeat = call.route.is_none() && activity.last_call == call.key;
        if !is_repeat {
            activity.last_call.clone_from(&call.key);
            activity.count(call, parts);
        }
        !is_repeat
    }

    pub fn save(&self) {
        let mut sessions = self.sessions.lock();
        let unsaved = sessions.values_mut().filter_map(|it| std::mem::take(&mut it.is_unsaved).then(|| it.clone()));
        let unsaved: Vec<Activity> = unsaved.collect();
        drop(sessions);
        for activity in unsaved {
            let file = StateFile::activity(&self.home, &activity.agent.session);
            if let Err(error) = file.write(&activity) {
                tracing::warn!("cannot write {}: {error}", file.path().display());
            }
        }
    }

    /// Of the sessions that have been heard from since then.
    pub fn since(&self, since: Time) -> Vec<Activity> {
        let stored = StateFile::all(&self.home, StateFile::ACTIVITY).filter_map(|file| file.read().ok()?);
        let mut all: HashMap<String, Activity> = stored.map(|it: Activity| (it.agent.session.clone(), it)).collect();
        all.extend(self.sessions.lock().clone());
        all.into_values().filter(|activity| activity.last_seen >= since).collect()
    }

    pub(super) fn first_folder(&self, session: &str) -> Option<String> {
        let known = self.sessions.lock().get(session).map(|activity| activity.folder.clone());
        known.or_else(|| Some(self.stored(session)?.folder))
    }

    fn stored(&self, session: &str) -> Option<Activity> {
        StateFile::activity(&self.home, session).read().ok()?
    }
}

impl Activity {
    fn starting(event: &Event, worktree: &Path) -> Self {
        Self {
            agent: Agent { subagent: None, agent_type: None, ..event.agent.clone() },
            worktree: worktree.to_string_lossy().into_owned(),
            folder: event.cwd.to_string_lossy().into_owned(),
            last_seen: Time::now(),
            stretches: Vec::new(),
            last_call: String::new(),
            is_unsaved: true,
        }
    }

    fn count(&mut self, call: &Call, parts: &[Part]) {
        let now = Time::now();
        let current = self.stretches.pop_if(|stretch| now.since(stretch.first) < STRETCH);
        let mut stretch = Stretch { last: now, ..current.unwrap_or(Stretch { first: now, ..Stretch::default() }) };
        stretch.add(call, parts);
        self.stretches.push(stretch);
        if self.stretches.len() > MAX_STRETCHES {
            self.stretches.remove(0);
        }
        self.is_unsaved = true;
    }
}

impl Stretch {
    fn add(&mut self, call: &Call, parts: &[Part]) {
        match &call.action {
            Action::Shell { .. } => {
                self.commands += 1;
                for program in parts.iter().filter_map(program_of) {
                    if self.programs.len() < MAX_NAMES || self.programs.contains_key(program) {
                        *self.programs.entry(program.to_owned()).or_default() += 1;
                    }
                }
            }
            Action::Edit { edits } => {
                self.edits += 1;
                let room = MAX_NAMES.saturating_sub(self.files.len());
                self.files.extend(edits.iter().take(room).map(|edit| edit.path.to_string_lossy().into_owned()));
            }
            _ => self.others += 1,
        }
    }
}

/// Only what looks like a program's name, so that no value which the agent typed is kept.
fn program_of(part: &Part) -> Option<&str> {
    let name = part.words.first()?.rsplit('/').next()?;
    let is_plain = name.chars().all(|letter| letter.is_alphanumeric() || "._+-".contains(letter));
    (is_plain && (1..=32).contains(&name.len()) && name != "cd").then_some(name)
}
