//! Being told, and the second opinion. Every relay and model here is a server of the test's own, on loopback.

mod advice;
mod bot_api;
mod desktop;
pub mod mock;
mod ntfy;
mod push;
mod telegram;

use approvald_fixture::Fixture;
use serde_json::Value;

use crate::sandbox::{Sandbox, eventually};

/// A daemon that parks at once and rings without a gap. `config` may go on with keys of `[notify]`.
fn start(config: &str) -> Sandbox {
    Sandbox::start_with(Fixture::clean(), &format!("wait = \"0s\"\n[notify]\ngap = \"0s\"\n{config}"))
}

/// Has a command parked, and returns its request's id.
#[track_caller]
fn park(sandbox: &Sandbox, command: &str) -> String {
    park_event(sandbox, &sandbox.pre_bash(command))
}

#[track_caller]
fn park_event(sandbox: &Sandbox, event: &Value) -> String {
    sandbox.send(event).denies("parked");
    sandbox.pending().last().unwrap()["id"].as_str().unwrap().to_owned()
}

/// A command that asks, and is another for each `name`.
fn publish(name: impl std::fmt::Display) -> String {
    format!("npm publish --tag {name}")
}

fn problems(sandbox: &Sandbox) -> String {
    let status: Value = serde_json::from_slice(&sandbox.run(&["status", "--json"]).stdout).unwrap();
    status["problems"].to_string()
}

#[track_caller]
fn await_problem(sandbox: &Sandbox, words: &str) -> String {
    eventually(&format!("status says {words:?}"), || Some(problems(sandbox)).filter(|all| all.contains(words)))
}

#[track_caller]
fn await_no_failure(sandbox: &Sandbox) {
    eventually("status reports no failure", || (!problems(sandbox).contains("failing")).then_some(()));
}

#[test]
fn with_nothing_set_up_the_test_says_what_can_be() {
    let sandbox = Sandbox::start();
    park(&sandbox, &publish(1));
    let output = sandbox.run(&["notify", "test"]);
    assert_eq!(output.status.code(), Some(1));
    let said = crate::sandbox::text(&output.stdout);
    assert!(said.contains("No route is set up") && said.contains("approvald notify telegram"), "{said}");
    assert!(!sandbox.state.join("notify").exists() && !sandbox.state.join("keys/push.json").exists());
}
