//! The agent sessions that the daemon has heard from, and what it has to tell each.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::path::Path;
use std::sync::Arc;

use approvald_core::process::Process;
use approvald_schema::event::{Agent, Host, PROBE_SESSION};
use approvald_schema::wire::LiveAgent;
use approvald_schema::{Digest, Time};
use parking_lot::Mutex;

use crate::policy::Policies;

/// Past this, the half that has been silent longest is forgotten.
const MAX_SESSIONS: usize = 4096;

/// Past this, an agent's oldest unread notice is dropped.
const MAX_MAIL: usize = 50;

/// Past this, an agent's counts of repeated refusals start again.
const MAX_REFUSALS: usize = 256;

/// How many answers are remembered as having reached an agent.
const MAX_HEARD: usize = 1000;

pub struct Agents {
    policies: Arc<Policies>,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    sessions: HashMap<String, Session>,
    last_fired: BTreeMap<Host, Time>,
    /// The latest requests whose answers reached an agent.
    heard: VecDeque<Digest>,
}

struct Session {
    agent: Agent,
    worktree: String,
    last_seen: Time,
    presence: Presence,
    mail: Vec<Notice>,
    refusals: HashMap<Digest, u32>,
}

#[derive(PartialEq)]
struct Notice {
    to: Agent,
    text: String,
    /// The request whose answer it is.
    answers: Option<Digest>,
}

#[derive(PartialEq)]
enum Presence {
    /// Not heard from since the daemon started.
    Unknown,
    Live(Option<Process>),
    Gone,
}

impl Agents {
    pub fn new(policies: Arc<Policies>) -> Self {
        Self { policies, table: Mutex::default() }
    }

    /// Notes an event from the hook with this process id. Returns the session's host when it is first found.
    pub fn heard(&self, agent: &Agent, worktree: &Path, hook: u32) -> Option<Process> {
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
        let host = Process::host_of(hook);
        session.presence = Presence::Live(host.clone());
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
            Presence::Unknown | Presence::Gone => None,
        }
    }

    pub fn ended(&self, session: &str) {
        if let Some(session) = self.table.lock().sessions.get_mut(session) {
            session.presence = Presence::Gone;
        }
    }

    pub fn hosted_by(&self, host: &Process) -> Vec<Agent> {
        let presence = Presence::Live(Some(host.clone()));
        let table = self.table.lock();
        table
            .sessions
            .values()
            .filter(|session| session.presence == presence)
            .map(|session| session.agent.clone())
            .collect()
    }

    /// Whether the session is known to be over.
    pub fn is_gone(&self, session: &str) -> bool {
        self.table.lock().sessions.get(session).is_some_and(|session| session.presence == Presence::Gone)
    }

    /// The most recently heard first. `frozen` is left for the caller.
    pub fn live(&self) -> Vec<LiveAgent> {
        let table = self.table.lock();
        let live = table.sessions.values().filter(|session| matches!(session.presence, Presence::Live(_)));
        let mut live: Vec<LiveAgent> = live
            .map(|Session { agent, worktree, last_seen, .. }| LiveAgent {
                agent: agent.clone(),
                worktree: worktree.clone(),
                last_seen: *last_seen,
                frozen: false,
            })
            .collect();
        live.sort_by_key(|agent| std::cmp::Reverse(agent.last_seen));
        live
    }

    pub fn last_fired(&self) -> Vec<(Host, Time)> {
        self.table.lock().last_fired.clone().into_iter().collect()
    }

    /// Leaves a notice for the agent's next event.
    pub fn tell(&self, agent: &Agent, notice: String) {
        self.post(Notice { to: agent.clone(), text: notice, answers: None });
    }

    /// Leaves the answer to a request.
    pub fn tell_answer(&self, agent: &Agent, request: Digest, notice: String) {
        self.post(Notice { to: agent.clone(), text: notice, answers: Some(request) });
    }

    /// Takes back the unread answers to these requests, which the agent has now met for itself.
    pub fn retract(&self, agent: &Agent, requests: &[Digest]) {
        requests.iter().for_each(|request| self.answered(*request));
        self.take(agent, |notice| notice.answers.is_some_and(|request| requests.contains(&request)));
    }

    fn post(&self, notice: Notice) {
        let mut table = self.table.lock();
        self.policies.set_mail(&notice.to, true);
        let mail = &mut table.session(&notice.to).mail;
        if !mail.contains(&notice) {
            mail.push(notice);
        }
        if mail.len() > MAX_MAIL {
            mail.remove(0);
        }
    }

    /// Notes that a waiting call was given the answer to this request.
    pub fn answered(&self, request: Digest) {
        self.table.lock().hear(request);
    }

    pub fn has_heard(&self, request: Digest) -> bool {
        self.table.lock().heard.contains(&request)
    }

    /// A subagent gets its own notices. The agent itself also gets its subagents', which may have ended.
    pub fn take_mail(&self, agent: &Agent) -> Vec<String> {
        self.take(agent, |notice| agent.subagent.is_none() || agent.subagent == notice.to.subagent)
    }

    fn take(&self, agent: &Agent, wanted: impl Fn(&Notice) -> bool) -> Vec<String> {
        let mut table = self.table.lock();
        let mail = &mut table.session(agent).mail;
        let taken: Vec<Notice> = mail.extract_if(.., |notice| wanted(notice)).collect();
        for notice in taken.iter().filter(|notice| mail.iter().all(|left| left.to.subagent != notice.to.subagent)) {
            self.policies.set_mail(&notice.to, false);
        }
        taken.iter().filter_map(|notice| notice.answers).for_each(|request| table.hear(request));
        taken.into_iter().map(|notice| notice.text).collect()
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
    fn hear(&mut self, request: Digest) {
        self.heard.push_front(request);
        self.heard.truncate(MAX_HEARD);
    }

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
            presence: Presence::Unknown,
            mail: Vec::new(),
            refusals: HashMap::new(),
        })
    }
}
