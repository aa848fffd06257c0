//! The calls that were allowed under a grant and have not ended. A host may fire the hook again for such a call, or ask
//! about it itself, and that takes no second grant.

use std::collections::HashMap;

use approvald_core::running::Ending;
use approvald_schema::Digest;
use approvald_schema::call::Action;
use approvald_schema::event::{Agent, Host};
use approvald_schema::request::Topic;

use super::gated::Gated;
use crate::ledger::Binding;

/// By agent session.
#[derive(Default)]
pub struct Allowed(HashMap<String, Vec<AllowedCall>>);

struct AllowedCall {
    agent: Agent,
    key: String,
    /// The hook formats through which it has been allowed, where its key is not the host's own.
    routes: Vec<String>,
    binding: Binding,
    text: Digest,
}

impl Allowed {
    pub fn add(&mut self, gated: &Gated<'_>) {
        let (agent, call) = (gated.judged.agent, gated.judged.call);
        self.0.entry(agent.session.clone()).or_default().push(AllowedCall {
            agent: agent.clone(),
            key: call.key.clone(),
            routes: call.route.iter().cloned().collect(),
            binding: gated.binding.clone(),
            text: gated.judged.text_digest(),
        });
    }

    /// Whether this very call has been allowed. Each hook format counts once.
    pub fn is_echo(&mut self, gated: &Gated<'_>) -> bool {
        let call = gated.judged.call;
        let mut earlier = self.0.get_mut(&gated.judged.agent.session).into_iter().flatten();
        if gated.topic == Topic::Prompt {
            return earlier.any(|earlier| earlier.text == gated.judged.text_digest());
        }
        // Cursor may announce one read by two events, of which the second has no id.
        let is_cursors_second_event = gated.judged.agent.host == Host::Cursor
            && matches!(call.action, Action::Read { .. })
            && call.route.is_some();
        let is_it = |earlier: &&mut AllowedCall| {
            (earlier.key == call.key || is_cursors_second_event)
                && earlier.binding.includes(&gated.binding)
                && call.route.as_ref().is_none_or(|route| !earlier.routes.contains(route))
        };
        earlier.find(is_it).map(|earlier| earlier.routes.extend(call.route.clone())).is_some()
    }

    pub fn end(&mut self, by: &Agent, ending: &Ending) {
        let Some(calls) = self.0.get_mut(&by.session) else { return };
        // Once its tool has returned, a call fires no more hooks, even if it goes on in the background.
        calls.retain(|call| ending.returns(&call.key).is_none() && !ending.ends(by, &call.agent, &call.key, false));
        if calls.is_empty() {
            self.0.remove(&by.session);
        }
    }
}
