//! All that the notifiers see of the daemon.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use approvald_core::Home;
use approvald_schema::Digest;
use approvald_schema::approver::{Approver, Proof};
use approvald_schema::config::Config;
use approvald_schema::statement::{Decision, Signed};
use parking_lot::Mutex;

use super::failure::Failure;
use super::http;
use crate::card::{Card, Tally};
use crate::daemon::Daemon;
use crate::ledger::Case;
use crate::team::Link;

pub struct Desk {
    daemon: Arc<Daemon>,
    team: Arc<Link>,
    /// Where the inbox is served, once it is.
    pub inbox: Mutex<Option<String>>,
}

impl Desk {
    pub fn new(daemon: Arc<Daemon>, team: Arc<Link>) -> Self {
        Self { daemon, team, inbox: Mutex::default() }
    }

    pub fn home(&self) -> &Home {
        &self.daemon.home
    }

    /// As it is now, so that a change applies to the next message.
    pub fn config(&self) -> Arc<Config> {
        self.daemon.policies.config()
    }

    pub fn token(&self, file: &Path) -> Result<String, Failure> {
        let in_user_home = file.strip_prefix("~").ok().and_then(|rest| Some(std::env::home_dir()?.join(rest)));
        http::read_token(&in_user_home.unwrap_or_else(|| self.daemon.home.dir().join(file)))
    }

    /// The inbox's address for `path`. A request that is the team's is answered in the hub's inbox.
    pub fn link(&self, path: &str) -> Option<String> {
        if let Some(hub) = path.strip_prefix("/#").and_then(|id| self.team.inbox_of(&id.parse().ok()?)) {
            return Some(format!("{hub}{path}"));
        }
        let base = self.config().public_url.clone().or_else(|| self.inbox.lock().clone())?;
        Some(format!("{}{path}", base.trim_end_matches('/')))
    }

    pub fn approvers(&self) -> Vec<Approver> {
        self.daemon.ledger.read(|_, state| state.roster.approvers().into_iter().cloned().collect())
    }

    /// The requests that wait for this machine's owner, here or in their team. Unlike [`Self::cards`], this reads no file.
    pub fn open(&self) -> BTreeSet<Digest> {
        let state = self.daemon.ledger.state();
        let owner = state.roster.membership().joined().map(|(_, enrolment)| &enrolment.owner);
        let is_theirs =
            |case: &&Case| !case.needs_quorum() || owner.is_some_and(|it| Tally::of(case).waits_for.contains(it));
        state.open_cases().filter(is_theirs).map(|case| case.id).chain(self.team.colleagues.waiting()).collect()
    }

    /// Those of `requests` that are still open, oldest first. One that cannot be read does not hold up the others.
    pub fn cards(&self, requests: &[Digest]) -> anyhow::Result<Vec<Card>> {
        let (mut cards, mut result) = (Vec::new(), Ok(()));
        for open in self.daemon.broker.pending().requests.into_iter().filter(|open| requests.contains(&open.id)) {
            match self.daemon.ledger.read(|log, _| Card::load(log, open)) {
                Ok(card) => cards.push(card),
                Err(error) => result = Err(error),
            }
        }
        cards.extend(requests.iter().filter_map(|request| self.team.colleagues.card(request)));
        if cards.is_empty() { result.map(|()| cards) } else { Ok(cards) }
    }

    /// Records a decision on the daemon's own word, and returns what came of it.
    pub fn attest(&self, decision: Decision, approver: Digest, proof: Proof) -> anyhow::Result<String> {
        let statement = self.daemon.broker.draft(vec![decision])?;
        let decided = self.daemon.broker.decide(Signed { statement, approver, proof })?;
        Ok(decided.into_iter().map(|each| each.text).collect())
    }

    /// Has the notifiers, and every open inbox, look again.
    pub fn wake(&self) {
        self.daemon.ledger.touch();
    }
}
