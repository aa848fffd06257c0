//! Which hook listens for an idle agent's mail. There is at most one for each session.

use std::sync::Arc;

use approvald_schema::event::Agent;
use tokio::sync::Notify;

use super::Agents;

/// Rings when mail arrives, and when its holder no longer listens for the agent.
#[derive(Clone, Default)]
pub struct Bell(Arc<Notify>);

impl Bell {
    pub(super) fn ring(&self) {
        self.0.notify_one();
    }

    pub async fn rung(&self) {
        self.0.notified().await;
    }
}

impl Agents {
    /// Takes the place of any earlier listener.
    pub fn listen(&self, agent: &Agent) -> Bell {
        let bell = Bell::default();
        self.table.lock().session(agent).bell.replace(bell.clone()).iter().for_each(Bell::ring);
        bell
    }

    /// The agent is at work again, and gets its mail with the replies to its calls.
    pub fn stop_listening(&self, session: &str) {
        self.table.lock().sessions.get_mut(session).and_then(|session| session.bell.take()).iter().for_each(Bell::ring);
    }

    pub fn is_listener(&self, session: &str, bell: &Bell) -> bool {
        let table = self.table.lock();
        table.sessions.get(session).and_then(|it| it.bell.as_ref()).is_some_and(|own| Arc::ptr_eq(&own.0, &bell.0))
    }
}
