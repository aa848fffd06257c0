//! A home that the last release wrote, with its real programs, opens whole and goes on.

use std::path::Path;

use approvald_fixture::{CI_YML, Fixture};
use serde_json::{Value, json};

use crate::sandbox::{CI, Sandbox, eventually, with};
use crate::steady::announce;

/// `tests/install.d/released` builds them.
const RELEASED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/tools/released-8936acf/bin");

fn released(config: &str) -> Sandbox {
    assert!(Path::new(RELEASED).exists(), "{RELEASED} is missing; run tests/run");
    let mut sandbox = Sandbox::idle(Fixture::lived_in());
    sandbox.programs = Some(RELEASED.into());
    sandbox.started(&format!("wait = '0s'\n{config}"))
}

fn upgrade(sandbox: &mut Sandbox) {
    sandbox.stop();
    sandbox.programs = None;
    sandbox.serve();
}

/// Parks a call, and returns the id of its request.
fn park(sandbox: &Sandbox, call: &Value) -> String {
    sandbox.send(call).denies("parked");
    sandbox.pending().pop().unwrap()["id"].as_str().unwrap().to_owned()
}

#[test]
fn requests_grants_denials_and_standing_decisions_hold_across_an_upgrade() {
    let mut sandbox = released("rules = [{ command = 'npm install', action = 'confirm', once = true }]");
    let edit = sandbox.pre_edit(CI, "cargo test", "cargo nextest run");
    for call in [&edit, &sandbox.pre_bash("cargo publish"), &sandbox.pre_bash("npm install a")] {
        sandbox.signed(&["approve", &park(&sandbox, call)]);
    }
    sandbox.signed(&["deny", &park(&sandbox, &sandbox.pre_bash("gh release create v1")), "--note", "not yet"]);
    let open = park(&sandbox, &sandbox.pre_bash("git push origin HEAD:main"));
    sandbox.signed(&["standing", "allow", "fly deploy *"]);
    announce(&sandbox, &with(&sandbox.pre_bash("ls"), json!({"session_id": "cold"})));
    sandbox.ok(&["freeze", "cold"]);
    let exported = sandbox.ok(&["log", "export"]);

    upgrade(&mut sandbox);
    assert!(sandbox.ok(&["log", "export"]).starts_with(&exported));
    assert_eq!(sandbox.request()["id"], open);
    sandbox.send(&sandbox.pre_bash("cargo publish")).allows();
    sandbox.send(&sandbox.pre_bash("cargo publish")).denies("parked");
    sandbox.send(&sandbox.pre_bash("npm install b")).passes();
    sandbox.send(&sandbox.pre_bash("fly deploy --now")).passes();
    sandbox.send(&sandbox.pre_bash("gh release create v1")).denies("not yet");
    sandbox.send(&with(&sandbox.pre_bash("ls"), json!({"session_id": "cold"}))).denies("frozen");
    sandbox.signed(&["approve", &open]);
    sandbox.send(&sandbox.pre_bash("git push origin HEAD:main")).allows();

    sandbox.send(&edit).allows();
    sandbox.write(CI, CI_YML.replace("cargo test", "cargo nextest run"));
    sandbox.post(&edit);
    sandbox.sh("git commit -qm ci .github");
    sandbox.passes_a_strict_audit("HEAD~..HEAD");
    sandbox.ok(&["log", "verify"]);
}

#[test]
fn a_change_that_was_put_back_and_saved_work_can_be_had_after_an_upgrade() {
    let mut sandbox = released("");
    let reset = sandbox.pre_bash("git checkout -- src/main.rs");
    sandbox.send(&reset).passes();
    let work = sandbox.read("src/main.rs");
    sandbox.sh("git checkout -- src/main.rs");
    sandbox.post(&reset);
    let saved = sandbox.json(&["saved", "list", "--json"])[0]["id"].as_str().unwrap().to_owned();

    let tamper = sandbox.pre_bash(&format!("./fix {CI}"));
    announce(&sandbox, &tamper);
    sandbox.write(CI, format!("{CI_YML}      - run: more\n"));
    announce(&sandbox, &with(&tamper, json!({"hook_event_name": "PostToolUse", "tool_response": {}})));
    eventually("it is put back", || (sandbox.read(CI) == CI_YML).then_some(()));

    upgrade(&mut sandbox);
    assert_eq!(sandbox.request()["topic"], "breach");
    sandbox.approve();
    assert!(sandbox.read(CI).ends_with("run: more\n"));
    sandbox.ok(&["saved", "restore", &saved]);
    assert_eq!(sandbox.read("src/main.rs"), work);
    sandbox.ok(&["log", "verify"]);
}
