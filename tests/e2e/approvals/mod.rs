//! Requests, decisions and grants, from the hook to the log.

mod commands;
mod edits;
mod keys;
mod model;
mod outcomes;
mod requests;
mod revocations;
mod socket;
mod terminal;
mod text;

use approvald_fixture::{CI_YML, Fixture};
use serde_json::Value;

use crate::sandbox::{CI, Sandbox};

/// A daemon that holds calls for longer than any test runs.
fn patient(fixture: Fixture) -> Sandbox {
    Sandbox::start_with(fixture, "wait = \"4m\"")
}

/// The workflow with a change at each end.
fn two_changes() -> String {
    CI_YML.replace("name: ci", "name: checks").replace("cargo test", "cargo nextest run")
}

fn one_edit(sandbox: &Sandbox) -> Value {
    sandbox.pre_edit(CI, "cargo test", "cargo nextest run")
}

fn after_one_edit() -> String {
    CI_YML.replace("cargo test", "cargo nextest run")
}

fn id(of: &Value) -> &str {
    of["id"].as_str().unwrap()
}

/// Parks a call, and approves all of it.
fn grant(sandbox: &Sandbox, call: &Value) {
    sandbox.send(call).denies("parked");
    sandbox.approve();
}
