//! Counts the routine calls.

use std::sync::atomic::Ordering;

use approvald_schema::call::Call;
use approvald_schema::effect::Part;
use approvald_schema::event::Agent;
use approvald_schema::record::Body;

use super::Broker;

impl Broker {
    /// `parts` are empty if the daemon has not judged the call.
    pub(super) fn count_pass(&self, agent: &Agent, call: &Call, parts: &[Part]) {
        if self.agents.activity.passed(agent, call, parts) {
            self.passes.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// The routine calls that have passed and are in no record yet.
    pub fn unrecorded_passes(&self) -> u64 {
        self.passes.load(Ordering::Relaxed)
    }

    /// Logs how many routine calls have passed since this was last called.
    pub fn record_passes(&self) {
        self.agents.activity.save();
        let count = self.passes.swap(0, Ordering::Relaxed);
        if count > 0 && self.ledger.write(|tx| tx.note(Body::Passes { count })).is_err() {
            self.passes.fetch_add(count, Ordering::Relaxed);
        }
    }
}
