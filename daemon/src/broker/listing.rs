//! What is open and what is granted, as of now.

use std::collections::HashMap;
use std::path::Path;

use approvald_schema::request::Topic;
use approvald_schema::wire::{Delivery, LiveGrant, Open, Pending};

use super::Broker;
use crate::ledger::Case;

impl Broker {
    /// Oldest first.
    pub fn pending(&self) -> Pending {
        self.recheck_all();
        let version = *self.ledger.changes().borrow();
        let mut untrusted: HashMap<String, bool> = HashMap::new();
        let open = |case: &Case| {
            let worktree = untrusted.entry(case.request.origin.worktree.clone());
            let is_untrusted = *worktree.or_insert_with_key(|top| self.policies.has_untrusted(Path::new(top)));
            let awaits_trust = is_untrusted && self.passes_once_trusted(case);
            Open { id: case.id, seq: case.seq, delivery: self.delivery(case), awaits_trust }
        };
        let state = self.ledger.state();
        let mut requests: Vec<Open> = state.open_cases().map(open).collect();
        requests.sort_by_key(|open| open.seq);
        let resume = state.open_cases().filter_map(|case| Some((case.id, self.resume_command(case)?))).collect();
        Pending { version, requests, resume }
    }

    /// If its agent has gone.
    pub(super) fn resume_command(&self, case: &Case) -> Option<String> {
        let origin = &case.request.origin;
        self.agents.resume_command(origin.agent.as_ref().filter(|_| self.is_deserted(case))?, &origin.worktree)
    }

    pub fn delivery(&self, case: &Case) -> Delivery {
        let is_awaited = self.desk.lock().is_awaited(&case.id);
        match case.request.topic {
            Topic::Unattributed | Topic::Vouch => Delivery::Stays,
            Topic::Breach => Delivery::Applies,
            _ if is_awaited => Delivery::Releases,
            Topic::Edit if case.is_diverted() || self.is_deserted(case) => Delivery::Applies,
            _ => Delivery::Retry,
        }
    }

    /// Whether every agent that asked has gone, so that the call will not be made again.
    pub(super) fn is_deserted(&self, case: &Case) -> bool {
        case.askers().all(|asker| self.agents.is_gone(&asker.session)) && !self.desk.lock().is_awaited(&case.id)
    }

    /// Those that can still be used, or that a running call holds. The first to expire comes first.
    pub fn grants(&self) -> anyhow::Result<Vec<LiveGrant>> {
        self.ledger.read(|log, state| {
            let mut grants = Vec::new();
            for (case, held) in
                state.grants().filter(|(_, held)| state.is_usable(held) || !held.reservations().is_empty())
            {
                grants.push(LiveGrant {
                    id: held.id,
                    request: case.id,
                    headline: crate::text::mask(&case.shown(log)?.headline),
                    worktree: held.grant.worktree.clone(),
                    approver: match case.ballots() {
                        [] => {
                            state.roster.get(&held.approver).map(|approver| approver.name.clone()).unwrap_or_default()
                        }
                        ballots => {
                            ballots.iter().map(|ballot| ballot.person.as_str()).collect::<Vec<_>>().join(" and ")
                        }
                    },
                    until: held.grant.until,
                    unspent: held.grant.hunks.iter().filter(|hunk| held.is_free(hunk)).count(),
                    reserved: held.reservations().iter().map(|reservation| reservation.share.hunks.len()).sum(),
                });
            }
            grants.sort_by_key(|grant| grant.until);
            Ok(grants)
        })
    }
}
