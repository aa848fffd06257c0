//! How far each shell call was confined. Only its wrapper's trace counts, never a setting.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use approvald_core::Home;
use approvald_core::confinement::{self, Ticket, Trace};
use approvald_core::running::Ending;
use approvald_schema::call::Action;
use approvald_schema::confinement::Confinement;
use approvald_schema::event::Agent;
use approvald_schema::record::Body;
use approvald_schema::request::Origin;

use crate::broker::Broker;
use crate::broker::gated::Judged;

/// The tree guard may still be judging a call's changes when it has ended.
const TRACE_KEPT: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Levels {
    sessions: HashMap<String, Session>,
    /// When each ended, its session and its key.
    ended: VecDeque<(Instant, String, String)>,
}

#[derive(Default)]
struct Session {
    running: Vec<ShellCall>,
    /// Of the latest call that ended, as the log has it.
    level: Option<Confinement>,
}

struct ShellCall {
    agent: Agent,
    key: String,
    origin: Origin,
    background: bool,
    /// The host has said that it ran.
    ran: bool,
}

impl Levels {
    pub fn new(home: &Home) -> Self {
        Ticket::clear_out(home);
        Trace::clear_out(home);
        Self::default()
    }

    fn end(&mut self, by: &Agent, ending: &Ending) -> Vec<ShellCall> {
        let Some(session) = self.sessions.get_mut(&by.session) else { return Vec::new() };
        let is_over = |call: &mut ShellCall| {
            let returned = ending.returns(&call.key);
            call.ran |= returned.is_some();
            call.background |= returned == Some(true);
            ending.ends(by, &call.agent, &call.key, call.background)
        };
        let over: Vec<ShellCall> = session.running.extract_if(.., is_over).collect();
        self.ended.extend(over.iter().map(|call| (Instant::now(), by.session.clone(), call.key.clone())));
        over
    }

    /// The sessions and keys whose traces can go. Where a key is a digest of the input, it may be in use again.
    fn take_old(&mut self) -> Vec<(String, String)> {
        let old = self.ended.iter().take_while(|(when, ..)| when.elapsed() > TRACE_KEPT).count();
        let is_running = |session: &String, key: &String| {
            self.sessions.get(session).is_some_and(|session| session.running.iter().any(|call| call.key == *key))
        };
        self.ended
            .drain(..old)
            .map(|(_, session, key)| (session, key))
            .filter(|(session, key)| !is_running(session, key))
            .collect()
    }
}

impl Broker {
    /// The level of the session's latest shell call, or of one that is still running if that is lower.
    pub fn confinement_of(&self, session: &str) -> Option<Confinement> {
        let (level, keys): (_, Vec<String>) = {
            let levels = self.levels.lock();
            let session = levels.sessions.get(session)?;
            (session.level, session.running.iter().map(|call| call.key.clone()).collect())
        };
        keys.iter().filter_map(|key| Some(Trace::read(&self.home, session, key)?.level)).chain(level).min()
    }

    /// A call is being let through. A home in which confinement was never on keeps no levels.
    pub(in crate::broker) fn expect_trace(&self, judged: &Judged<'_>) {
        let Judged { agent, call, .. } = judged;
        if matches!(call.action, Action::Shell { .. }) && confinement::wrapper_link(&self.home).is_symlink() {
            let (key, origin, background) = (call.key.clone(), judged.origin(), call.background);
            let mut levels = self.levels.lock();
            let running = &mut levels.sessions.entry(agent.session.clone()).or_default().running;
            running.retain(|earlier| earlier.key != key);
            running.push(ShellCall { agent: (*agent).clone(), key, origin, background, ran: false });
        }
    }

    /// Logs the level of each call that has ended, unless the session's call before it had the same.
    pub(in crate::broker) fn log_levels(&self, by: &Agent, ending: &Ending) {
        let (over, old) = {
            let mut levels = self.levels.lock();
            (levels.end(by, ending), levels.take_old())
        };
        old.iter().for_each(|(session, key)| Trace::discard(&self.home, session, key));
        if !over.is_empty() {
            self.collect_abandoned();
        }
        for ShellCall { key, origin, ran, .. } in over {
            let traced = Trace::read(&self.home, &by.session, &key).map(|traced| traced.level);
            let Some(level) = traced.or(ran.then_some(Confinement::None)) else { continue };
            let before = self.levels.lock().sessions.entry(by.session.clone()).or_default().level.replace(level);
            if (before != Some(level) || level == Confinement::Lifted)
                && let Err(error) = self.ledger.write(|tx| tx.note(Body::Confinement { origin, level }))
            {
                tracing::error!("cannot log how a call was confined: {error:#}");
                self.levels.lock().sessions.entry(by.session.clone()).or_default().level = None;
            }
        }
        if *ending == Ending::Session {
            self.levels.lock().sessions.remove(&by.session);
            _ = std::fs::remove_file(confinement::sockets_file(&self.home, by.session.as_bytes()));
        }
    }
}
