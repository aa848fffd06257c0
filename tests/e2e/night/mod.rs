//! The hours in which nobody answers, and the morning after.

mod away;
mod summary;
mod waking;

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, with};
use crate::steady::announce;

const PUBLISH: &str = "cargo publish";

impl Sandbox {
    fn event_of(&self, session: &str, name: &str) -> Value {
        let fields =
            json!({"session_id": session, "hook_event_name": name, "stop_hook_active": false, "background_tasks": []});
        with(&self.pre_bash("ls"), fields)
    }

    fn session_ends(&self, session: &str) {
        announce(self, &self.event_of(session, "SessionEnd"));
    }

    /// The id of the open request with this command.
    fn asked(&self, command: &str) -> String {
        let card = self.pending().into_iter().find(|card| card["command"] == command).unwrap();
        card["id"].as_str().unwrap().to_owned()
    }
}
