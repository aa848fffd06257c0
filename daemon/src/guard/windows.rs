//! The windows that are open anywhere, and when others were.

use std::collections::VecDeque;
use std::sync::Arc;

use approvald_core::running::Ending;
use approvald_schema::Time;
use approvald_schema::event::Agent;
use parking_lot::Mutex;

use super::window::{Actor, Window};

/// A host that never ends its calls must not fill the daemon's memory.
const MAX_OPEN: usize = 4096;

/// How many past windows are remembered, to tell which commits were made while an agent ran.
const MAX_PAST: usize = 20_000;

/// File times lag the clock by up to this many milliseconds, so an object made just after a call can seem made in it.
const TICK: u64 = 5;

#[derive(Default)]
pub struct Windows(Mutex<Timeline>);

#[derive(Default)]
struct Timeline {
    open: Vec<Arc<Window>>,
    /// When agents' calls may have been running, oldest first.
    past: VecDeque<(Time, Time)>,
}

impl Timeline {
    fn remember(&mut self, from: Time) {
        self.past.push_back((from, Time::now()));
        self.past.drain(..self.past.len().saturating_sub(MAX_PAST));
    }

    fn shut(&mut self, ends: impl Fn(&Arc<Window>) -> bool) -> Vec<Arc<Window>> {
        let ended: Vec<Arc<Window>> = self.open.extract_if(.., |window| ends(window)).collect();
        for window in &ended {
            window.closed.raise();
            self.remember(window.opened);
        }
        ended
    }
}

impl Windows {
    pub fn add(&self, window: &Arc<Window>) {
        self.0.lock().open.push(Arc::clone(window));
    }

    pub fn open(&self) -> Vec<Arc<Window>> {
        self.0.lock().open.clone()
    }

    pub fn shut(&self, window: &Arc<Window>) {
        self.0.lock().shut(|open| Arc::ptr_eq(open, window));
    }

    /// Shuts the oldest call's window if there are too many, and returns it.
    pub fn make_room(&self) -> Option<Arc<Window>> {
        let mut timeline = self.0.lock();
        let is_full = timeline.open.len() > MAX_OPEN;
        let oldest = Arc::clone(timeline.open.iter().find(|window| window.agent().is_some()).filter(|_| is_full)?);
        timeline.shut(|window| Arc::ptr_eq(window, &oldest)).pop()
    }

    /// Shuts the windows that this ends. Returns them, and after them the session's background commands: those have
    /// no end to go by, so each event of their agent is a time to look.
    pub fn end(&self, by: &Agent, ending: &Ending) -> Vec<Arc<Window>> {
        let mut timeline = self.0.lock();
        let mut affected = timeline.shut(|window| {
            let Actor::Call { agent: caller, key } = &window.actor else { return false };
            if caller.session != by.session {
                return false;
            }
            if let Some(in_background) = ending.returns(key) {
                window.ran.raise();
                in_background.then(|| window.background.raise());
            }
            ending.ends(by, caller, key, window.background.is_up())
        });
        let goes_on = |window: &&Arc<Window>| {
            window.background.is_up() && window.agent().is_some_and(|agent| agent.session == by.session)
        };
        affected.extend(timeline.open.iter().filter(goes_on).cloned());
        affected
    }

    /// Notes that a call may have run unseen since then.
    pub fn note_unwatched(&self, from: Time) {
        self.0.lock().remember(from);
    }

    /// Whether an agent's call may have been running at this time.
    pub fn was_busy(&self, time: Time) -> bool {
        let timeline = self.0.lock();
        timeline.open.iter().any(|window| window.opened <= time)
            || timeline.past.iter().any(|(from, to)| (from.0..to.0.saturating_sub(TICK)).contains(&time.0))
    }
}
