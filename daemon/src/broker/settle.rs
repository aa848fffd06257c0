//! Spends or releases what was reserved for a call, once that has ended.

use std::path::Path;

use approvald_core::running::Ending;
use approvald_schema::Digest;
use approvald_schema::event::Agent;
use approvald_schema::grant::{Reservation, ReservedCall};
use approvald_schema::record::Body;

use super::Broker;
use crate::ledger::Tx;

impl Broker {
    pub(super) fn settle(&self, agent: &Agent, ending: &Ending) -> anyhow::Result<()> {
        let state = self.ledger.state();
        if !state.grants().flat_map(|(_, held)| held.reservations()).any(|it| it.session == agent.session) {
            return Ok(());
        }
        let caller = Agent { subagent: None, ..agent.clone() };
        self.ledger.write(|tx| {
            for (reservation, call) in reservations(tx)? {
                if reservation.session == agent.session && ending.ends(agent, &caller, &call.key, false) {
                    let settled = if self.is_untouched(&call) { Body::Release } else { Body::Spend };
                    tx.note(settled(reservation.share))?;
                }
            }
            Ok(())
        })
    }

    /// After a start: spends what was written meanwhile.
    pub(super) fn resume_grants(&self) -> anyhow::Result<()> {
        self.ledger.write(|tx| {
            let mut written = reservations(tx)?.into_iter().filter(|(_, call)| !self.is_untouched(call));
            written.try_for_each(|(reservation, _)| tx.note(Body::Spend(reservation.share)).map(drop))
        })
    }

    /// A file that cannot be read counts as written, so that an error never gives a grant back.
    fn is_untouched(&self, call: &ReservedCall) -> bool {
        let file = self.worktrees.read(Path::new(&call.path));
        file.is_ok_and(|file| file.map(|file| Digest::of(file.bytes)) == call.before)
    }
}

fn reservations(tx: &Tx) -> anyhow::Result<Vec<(Reservation, ReservedCall)>> {
    let found = tx.state().reservations(tx.log())?.into_iter();
    Ok(found.map(|(_, reservation, call)| (reservation.clone(), call)).collect())
}
