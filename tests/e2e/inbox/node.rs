//! Hands a scratch machine to one of the scripts in `tests/browser`.

use std::path::Path;

use approvald_fixture::Fixture;

use crate::sandbox::{APPROVALD, HOOK, Sandbox, text};

/// Returns what the scenario printed.
pub fn play(file: &str, scenario: &str) -> String {
    let sandbox = Sandbox::idle(Fixture::clean());
    sandbox.keygen("approver");
    play_on(&sandbox, file, scenario)
}

pub fn play_on(sandbox: &Sandbox, file: &str, scenario: &str) -> String {
    let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/browser");
    assert!(dir.join("node_modules").exists(), "the browser's driver is missing; run tests/install.d/browser");
    let mut node = sandbox.command("node");
    node.arg(dir.join("run.js")).args([file, scenario]).env("APPROVALD", APPROVALD).env("APPROVALD_HOOK", HOOK);
    let output = node.envs(std::env::var_os("CHROMIUM").map(|path| ("CHROMIUM", path))).output();
    let output = output.unwrap_or_else(|error| panic!("the browser tests need Node.js on PATH: {error}"));
    assert!(output.status.success(), "{}{}", text(&output.stdout), text(&output.stderr));
    text(&output.stdout)
}
