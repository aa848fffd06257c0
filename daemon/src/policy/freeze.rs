//! Freezes. One only takes away, so it needs no signature, and it holds even when the log can take no record.

use std::collections::BTreeSet;

use approvald_schema::record::Body;

use super::Policies;

impl Policies {
    /// Stops one agent session, or every agent. An error means that hooks cannot learn of it.
    pub fn freeze(&self, session: Option<String>) -> anyhow::Result<()> {
        self.memory.lock().unlogged_freezes.insert(session);
        self.refresh();
        self.memory.lock().unpublished.clone().map_or(Ok(()), |problem| Err(anyhow::anyhow!(problem)))
    }

    /// The frozen agent sessions. `None` stands for every agent.
    pub fn frozen(&self) -> BTreeSet<Option<String>> {
        self.memory.lock().frozen.clone()
    }

    /// Gives the log the freezes that it lacks, if it takes them.
    pub(super) fn log_freezes(&self) {
        let unlogged = self.memory.lock().unlogged_freezes.clone();
        if unlogged.is_empty() {
            return;
        }
        let logged = self.ledger.write(|tx| {
            for session in &unlogged - &tx.state().frozen {
                tx.note(Body::Freeze { session })?;
            }
            Ok(())
        });
        match logged {
            Ok(()) => self.memory.lock().unlogged_freezes.retain(|session| !unlogged.contains(session)),
            Err(error) => tracing::warn!("a freeze is in force, but cannot be logged: {error:#}"),
        }
    }
}
