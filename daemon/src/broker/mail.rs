//! Gets the outcome of a request to the agents that asked, at their next event.

use approvald_schema::Digest;
use approvald_schema::event::Agent;

use super::{Broker, words};
use crate::agents::{Letter, News};
use crate::ledger::Case;
use crate::outcome;

/// What goes out with one reply. Hand it to [`Broker::mail_sent`] or [`Broker::mail_lost`].
#[derive(Default)]
#[must_use]
pub struct Mail {
    pub notices: Vec<String>,
    letters: Vec<Letter>,
}

impl Broker {
    pub fn take_mail(&self, agent: &Agent) -> Mail {
        let letters = self.agents.take_mail(agent);
        let notices = letters.iter().filter_map(|letter| match &letter.news {
            News::Text(text) => Some(text.clone()),
            News::Outcome(request) => self.notice_of(*request, agent),
        });
        Mail { notices: notices.collect(), letters }
    }

    pub fn mail_sent(&self, agent: &Agent, mail: Mail) {
        let requests = mail.letters.into_iter().filter_map(|letter| match letter.news {
            News::Outcome(request) => Some(request),
            News::Text(_) => None,
        });
        self.note_told(agent, &requests.collect::<Vec<_>>());
    }

    pub fn mail_lost(&self, mail: Mail) {
        mail.letters.into_iter().for_each(|letter| self.agents.post(letter));
    }

    /// Leaves the outcome for each agent that asked and has yet to hear it.
    pub(super) fn post_outcome(&self, request: Digest) {
        self.ledger.state().cases.get(&request).inspect(|case| self.post_outcome_of(case));
    }

    /// After a start.
    pub(super) fn post_untold_outcomes(&self) {
        let state = self.ledger.state();
        let mut cases: Vec<&Case> = state.cases.values().collect();
        cases.sort_by_key(|case| case.seq);
        cases.into_iter().for_each(|case| self.post_outcome_of(case));
    }

    fn post_outcome_of(&self, case: &Case) {
        let untold = case.askers().filter(|asker| outcome::agent::is_news(case) && !case.has_told(&asker.session));
        untold.for_each(|asker| self.agents.tell_outcome(asker, case.id));
    }

    pub(super) fn note_told(&self, agent: &Agent, requests: &[Digest]) {
        let state = self.ledger.state();
        let is_untold = |request: &Digest| state.cases.get(request).is_some_and(|case| !case.has_told(&agent.session));
        if !requests.iter().any(is_untold) {
            return;
        }
        // At worst it is told again after a restart.
        if let Err(error) = self.ledger.write(|tx| requests.iter().try_for_each(|id| tx.told(*id, &agent.session))) {
            tracing::warn!("cannot log that an agent was told: {error:#}");
        }
    }

    /// As things are now, so that it never promises what has ceased to hold.
    fn notice_of(&self, request: Digest, agent: &Agent) -> Option<String> {
        let case = self.ledger.case(request).ok().filter(outcome::agent::is_news)?;
        let notice = self.ledger.read(|log, _| outcome::agent::notice(log, &case, || self.still_fits(&case, agent)));
        Some(notice.unwrap_or_else(|error| words::failed(&error)))
    }
}
