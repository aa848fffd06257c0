//! Saving work before a call destroys it, and bringing it back.

mod before;
mod differential;
mod kinds;
mod restore;
mod undo;

use approvald_fixture::Fixture;
use serde_json::{Value, json};

use crate::sandbox::{Heard, Sandbox, with};

fn lived_in(config: &str) -> Sandbox {
    Sandbox::start_with(Fixture::lived_in(), &format!("wait = \"0s\"\n{config}"))
}

fn restore_newest(sandbox: &Sandbox, rest: &[&str]) -> String {
    sandbox.ok(&[&["saved", "restore", &sandbox.saved()[0]["id"].as_str().unwrap()[..6]], rest].concat())
}

/// Has a command approved, and lets its retry through.
fn approved(sandbox: &Sandbox, command: &str) {
    sandbox.send(&sandbox.pre_bash(command)).denies("parked");
    sandbox.approve();
    sandbox.send(&sandbox.pre_bash(command)).allows();
}

/// Has an agent session's command pass, and then really runs it in the scratch project.
#[track_caller]
fn run_as(sandbox: &Sandbox, session: &str, command: &str) {
    let pre = with(&sandbox.pre_bash(command), json!({"session_id": session}));
    sandbox.send(&pre).passes();
    sandbox.sh(command);
    sandbox.post(&pre);
}

#[track_caller]
fn run(sandbox: &Sandbox, command: &str) {
    run_as(sandbox, "s1", command);
}

impl Sandbox {
    pub fn saved(&self) -> Vec<Value> {
        serde_json::from_value(self.json(&["saved", "list", "--json"])).unwrap()
    }

    /// The newest saved copy of a file.
    #[track_caller]
    pub fn saved_copy(&self, path: &str) -> String {
        let entries = self.json(&["saved", "list", path, "--json"]);
        self.ok(&["saved", "show", entries[0]["id"].as_str().expect("nothing is saved"), path, "--reveal"])
    }
}
