//! Whether an idle agent has something to be woken for.

use approvald_schema::Time;
use approvald_schema::event::Agent;
use approvald_schema::request::Topic;

use approvald_log::cases::Outcome;

use super::Broker;
use crate::ledger::{Case, Closure};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expected {
    Nothing,
    /// A call of its is parked, or the answer has yet to reach its mail.
    Later,
    Now,
}

impl Broker {
    pub fn expected_by(&self, agent: &Agent) -> Expected {
        let (state, session) = (self.ledger.state(), &agent.session);
        if self.agents.is_gone(session) {
            return Expected::Nothing;
        }
        let awaited: Vec<&Case> = state.cases.values().filter(|case| is_awaited(case, session)).collect();
        let is_answered = |case: &&Case| !case.is_open() && self.agents.has_outcome(session, case.id);
        if awaited.iter().any(is_answered) && !state.is_frozen(session) {
            Expected::Now
        } else if awaited.is_empty() {
            Expected::Nothing
        } else {
            Expected::Later
        }
    }
}

/// A request that merely went stale wakes nobody: the person may have made the change themselves.
fn is_awaited(case: &Case, session: &str) -> bool {
    let is_a_call = !case.request.topic.is_change() && !matches!(case.request.topic, Topic::Prompt | Topic::Vouch);
    let came_to_nothing = matches!(case.outcome(Time::now()), Outcome::Closed(closure) if closure != Closure::Covered);
    is_a_call && case.was_asked_by(session) && !case.has_told(session) && !came_to_nothing
}
