//! The agent sessions that the daemon has heard from, and what it has to tell each.

mod activity;
mod kept;
mod labels;
mod listening;
mod resume;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use approvald_core::Home;
use approvald_core::process::Process;
use approvald_schema::event::{Agent, Host, PROBE_SESSION};
use approvald_schema::wire::LiveAgent;
use approvald_schema::{Digest, Time};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use self::activity::Activities;
pub use self::activity::Activity;
use self::kept::Kept;
pub use self::labels::{Label, Labels};
pub use self::listening::Bell;
use crate::policy::Policies;

/// Past this, the half that has been silent longest is forgotten.
const MAX_SESSIONS: usize = 4096;

/// Past this, an agent's oldest unread notice is dropped.
const MAX_MAIL: usize = 50;

/// Past this, an agent's counts of repeated refusals start again.
const MAX_REFUSALS: usize = 256;

pub struct Agents {
    pub activity: Activities,
    home: Home,
    policies: Arc<Policies>,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    sessions: HashMap<String, Session>,
    last_fired: BTreeMap<Host, Time>,
}

struct Session {
    agent: Agent,
    worktree: String,
    last_seen: Time,
    presence: Presence,
    mail: Vec<Letter>,
    refusals: HashMap<Digest, u32>,
    /// It has asked something or been told something, so the next start must know of it.
    is_kept: bool,
    /// Set while a hook listens on behalf of the idle agent.
    bell: Option<Bell>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Letter {
    to: Agent,
    pub news: News,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum News {
    Text(String),
    /// The outcome of this request. It is put into words when it is delivered, since it may change until then.
    Outcome(Digest),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Presence {
    /// Not heard from since the daemon started. With its host, if an earlier daemon knew that.
    Unknown(Option<Process>),
    Live(Option<Process>),
    Gone,
}

impl Agents {
    /// Takes up the sessions that have mail, or that `has_asked` picks.
    pub fn open(home: &Home, policies: Arc<Policies>, has_asked: impl Fn(&str) -> bool) -> Self {
        let mut table = Table::default();
        for Kept { agent, presence, mail } in Kept::load(home, has_asked) {
            mail.iter().for_each(|letter| policies.set_mail(&letter.to, true));
            let session = table.session(&agent);
            (session.presence, session.mail, session.is_kept) = (presence, mail, true);
        }
        Self { activity: Activities::open(home), home: home.clone(), policies, table: Mutex::new(table) }
    }

    /// Notes an event from a hook. Returns the session's host when it is first found.
    pub fn heard(
        &self,
        agent: &Agent,
        worktree: &Path,
        find_host: impl FnOnce() -> Option<Process>,
    ) -> Option<Process> {
        let mut table = self.table.lock();
        let now = Time::now();
        if !agent.session.starts_with(PROBE_SESSION) {
            table.last_fired.insert(agent.host, now);
        }
        let session = table.session(agent);
        session.last_seen = now;
        session.worktree = worktree.to_string_lossy().into_owned();
        if matches!(session.presence, Presence::Live(Some(_))) {
            return None;
        }
        let host = find_host();
        if std::mem::replace(&mut session.presence, Presence::Live(host.clone())) != session.presence {
            self.save(session);
        }
        host
    }

    /// Takes up a session that has a call running from before this start.
    pub fn resume(&self, agent: &Agent, worktree: &Path, host: Process) {
        let mut table = self.table.lock();
        let session = table.session(agent);
        (session.worktree, session.presence) = (worktree.to_string_lossy().into_owned(), Presence::Live(Some(host)));
    }

    pub fn host_of(&self, session: &str) -> Option<Process> {
        match &self.table.lock().sessions.get(session)?.presence {
            Presence::Live(host) => host.clone(),
            Presence::Unknown(_) | Presence::Gone => None,
        }
    }

    pub fn ended(&self, session: &str) {
        if let Some(session) = self.table.lock().sessions.get_mut(session) {
            session.presence = Presence::Gone;
            self.save(session);
        }
    }

    pub fn hosted_by(&self, host: &Process) -> Vec<Agent> {
        // A process can change its name and its parent.
        let is_it = |known: &Process| (known.pid, known.started) == (host.pid, host.started);
        let table = self.table.lock();
        table
            .sessions
            .values()
            .filter(|session| matches!(&session.presence, Presence::Live(Some(known)) if is_it(known)))
            .map(|session| session.agent.clone())
            .collect()
    }

    /// Whether the session is known to be over.
    pub fn is_gone(&self, session: &str) -> bool {
        let presence = self.table.lock().sessions.get(session).map(|session| session.presence.clone());
        match presence {
            Some(Presence::Gone) => true,
            Some(Presence::Unknown(Some(host))) => !host.is_alive(),
            Some(Presence::Unknown(None) | Presence::Live(_)) | None => false,
        }
    }

    /// Whether a session from before this start has a host that still runs.
    pub fn may_be_running(&self, session: &str) -> bool {
        let presence = self.table.lock().sessions.get(session).map(|session| session.presence.clone());
        matches!(presence, Some(Presence::Unknown(Some(host))) if host.is_alive())
    }

    /// The most recently heard first. `frozen` and `confinement` are left for the caller.
    pub fn live(&self) -> Vec<LiveAgent> {
        let table = self.table.lock();
        let live = table.sessions.values().filter(|session| matches!(session.presence, Presence::Live(_)));
        let mut live: Vec<LiveAgent> = live
            .map(|Session { agent, worktree, last_seen, .. }| LiveAgent {
                agent: agent.clone(),
                worktree: worktree.clone(),
                last_seen: *last_seen,
                frozen: false,
                confinement: None,
            })
            .collect();
        live.sort_by_key(|agent| std::cmp::Reverse(agent.last_seen));
        live
    }

    pub fn last_fired(&self) -> Vec<(Host, Time)> {
        self.table.lock().last_fired.clone().into_iter().collect()
    }

    /// Has the next start know whether this agent has gone, since a request of its may be answered then.
    pub fn keep(&self, agent: &Agent) {
        let mut table = self.table.lock();
        let session = table.session(agent);
        if !std::mem::replace(&mut session.is_kept, true) {
            self.save(session);
        }
    }

    /// Leaves a notice for the agent's next event.
    pub fn tell(&self, agent: &Agent, notice: String) {
        self.post(Letter { to: agent.clone(), news: News::Text(notice) });
    }

    pub fn tell_outcome(&self, agent: &Agent, request: Digest) {
        self.post(Letter { to: agent.clone(), news: News::Outcome(request) });
    }

    /// Takes back the unread outcomes of these requests, which the agent has now met for itself.
    pub fn retract(&self, agent: &Agent, requests: &[Digest]) {
        self.take(agent, |letter| matches!(letter.news, News::Outcome(request) if requests.contains(&request)));
    }

    pub fn post(&self, letter: Letter) {
        let mut table = self.table.lock();
        self.policies.set_mail(&letter.to, true);
        let session = table.session(&letter.to);
        if session.mail.contains(&letter) {
            return;
        }
        session.mail.push(letter);
        if session.mail.len() > MAX_MAIL {
            session.mail.remove(0);
        }
        session.is_kept = true;
        session.bell.iter().for_each(Bell::ring);
        self.save(session);
    }

    pub fn has_mail(&self, agent: &Agent) -> bool {
        self.table.lock().sessions.get(&agent.session).is_some_and(|session| !session.mail.is_empty())
    }

    pub fn has_outcome(&self, session: &str, request: Digest) -> bool {
        let table = self.table.lock();
        table.sessions.get(session).is_some_and(|it| it.mail.iter().any(|letter| letter.news == News::Outcome(request)))
    }

    /// A subagent gets its own letters. The agent itself also gets its subagents', which may have ended.
    pub fn take_mail(&self, agent: &Agent) -> Vec<Letter> {
        self.take(agent, |letter| agent.subagent.is_none() || agent.subagent == letter.to.subagent)
    }

    fn take(&self, agent: &Agent, wanted: impl Fn(&Letter) -> bool) -> Vec<Letter> {
        let mut table = self.table.lock();
        let session = table.session(agent);
        let taken: Vec<Letter> = session.mail.extract_if(.., |letter| wanted(letter)).collect();
        let has_no_more = |letter: &&Letter| session.mail.iter().all(|left| left.to.subagent != letter.to.subagent);
        taken.iter().filter(has_no_more).for_each(|letter| self.policies.set_mail(&letter.to, false));
        if !taken.is_empty() {
            self.save(session);
        }
        taken
    }

    fn save(&self, session: &Session) {
        if session.is_kept {
            Kept::of(session).save(&self.home);
        }
    }

    /// Counts one more refusal of this call, and returns how many there have been.
    pub fn refused(&self, agent: &Agent, call: Digest) -> u32 {
        let mut table = self.table.lock();
        let refusals = &mut table.session(agent).refusals;
        if refusals.len() > MAX_REFUSALS {
            refusals.clear();
        }
        *refusals.entry(call).and_modify(|count| *count = count.saturating_add(1)).or_insert(1)
    }
}

impl Table {
    fn session(&mut self, agent: &Agent) -> &mut Session {
        if self.sessions.len() >= MAX_SESSIONS {
            let mut times: Vec<Time> = self.sessions.values().map(|session| session.last_seen).collect();
            let median = *times.select_nth_unstable(MAX_SESSIONS / 2).1;
            self.sessions.retain(|_, session| session.last_seen > median);
        }
        self.sessions.entry(agent.session.clone()).or_insert_with(|| Session {
            agent: Agent { subagent: None, agent_type: None, ..agent.clone() },
            worktree: String::new(),
            last_seen: Time::now(),
            presence: Presence::Unknown(None),
            mail: Vec::new(),
            refusals: HashMap::new(),
            is_kept: false,
            bell: None,
        })
    }
}
