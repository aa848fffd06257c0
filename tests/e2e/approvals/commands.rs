//! A command grant binds the command's bytes, its folder, its scripts and its effects.

use approvald_fixture::Fixture;
use serde_json::{Value, json};

use super::{grant, id, patient};
use crate::sandbox::{CI, Heard, Sandbox, with};
use crate::steady::announce;

fn lived_in() -> Sandbox {
    Sandbox::start_with(Fixture::lived_in(), "wait = \"0s\"")
}

#[test]
fn an_approved_command_passes_once() {
    let sandbox = patient(Fixture::clean());
    let held = sandbox.hold(&sandbox.pre_bash("cargo publish"));
    assert_eq!(sandbox.request()["delivery"], "releases");
    sandbox.approve();
    Heard::from(held).allows();
    assert_eq!(sandbox.records("spend").len(), 1);
    let again = sandbox.hold(&sandbox.pre_bash("cargo publish"));
    sandbox.signed(&["deny", id(&sandbox.request())]);
    Heard::from(again).denies("denied");
}

#[test]
fn other_bytes_or_another_folder_ask_again() {
    let sandbox = lived_in();
    grant(&sandbox, &sandbox.pre_bash("cargo publish"));
    sandbox.send(&sandbox.pre_bash("cargo  publish")).denies("parked");
    sandbox
        .send(&with(&sandbox.pre_bash("cargo publish"), json!({"cwd": sandbox.project.join("web")})))
        .denies("parked");
    sandbox.send(&sandbox.pre_bash("cargo publish")).allows();
}

#[test]
fn a_changed_script_asks_again() {
    let sandbox = lived_in();
    grant(&sandbox, &sandbox.pre_bash("./scripts/fresh-start.sh"));
    sandbox.write("scripts/fresh-start.sh", sandbox.read("scripts/fresh-start.sh") + "# one more line\n");
    sandbox.send(&sandbox.pre_bash("./scripts/fresh-start.sh")).denies("parked");
}

#[test]
fn a_push_of_another_commit_or_to_another_remote_asks_again() {
    for change in ["git commit -qam more", "git remote set-url origin https://other.example.com/shop.git"] {
        let sandbox = lived_in();
        grant(&sandbox, &sandbox.pre_bash("git push --force origin feature/work"));
        sandbox.sh(change);
        sandbox.send(&sandbox.pre_bash("git push --force origin feature/work")).denies("parked");
    }
}

/// Has a program change the workflow, and waits until that is a request of its own.
fn change_unattributed(sandbox: &Sandbox, line: &str) {
    let call = with(&sandbox.pre_bash("./build-all"), json!({"session_id": "other"}));
    announce(sandbox, &call);
    sandbox.write(CI, sandbox.read(CI) + line);
    announce(sandbox, &with(&call, json!({"hook_event_name": "PostToolUse", "tool_response": {}})));
    assert_eq!(sandbox.pending().pop().unwrap()["topic"], "unattributed");
}

#[test]
fn a_reason_that_nobody_saw_asks_again() {
    let sandbox = lived_in();
    let call = || sandbox.pre_bash("git commit -am wip && git push origin HEAD:main");
    grant(&sandbox, &call());
    change_unattributed(&sandbox, "# one\n");
    let heard = sandbox.send(&call());
    assert!(!heard.denies("parked").text.contains("it will pass"), "{}", heard.text);
    let asked = sandbox.pending().pop().unwrap();
    assert!(asked["reasons"].to_string().contains("nobody has accounted for"), "{asked}");

    // The reason reads the same for a further change to the file.
    sandbox.signed(&["approve", id(&asked)]);
    change_unattributed(&sandbox, "# two\n");
    sandbox.send(&call()).denies("parked");
    sandbox.signed(&["approve", id(&sandbox.pending().pop().unwrap())]);
    sandbox.send(&call()).allows();
}

#[test]
fn leaving_the_hosts_sandbox_asks_again_and_is_shown() {
    let sandbox = Sandbox::start();
    let call = |more: Value| sandbox.pre("Bash", with(&json!({"command": "cargo publish"}), more));
    grant(&sandbox, &call(json!({})));
    sandbox.send(&call(json!({"allowed_domains": ["example.com"]}))).denies("parked");
    sandbox.send(&call(json!({"dangerouslyDisableSandbox": true}))).denies("parked");
    assert!(sandbox.ok(&["pending"]).contains("own sandbox (dangerouslyDisableSandbox: true)"));

    let plain = call(json!({"dangerouslyDisableSandbox": false}));
    sandbox.send(&plain).allows();
    let widened = with(&plain, json!({"tool_input": {"command": "cargo publish", "dangerouslyDisableSandbox": true}}));
    sandbox.send(&widened).denies("parked");
    sandbox.approve();
    sandbox.send(&widened).allows();
}

#[test]
fn a_retry_with_other_effects_replaces_the_open_request() {
    let sandbox = lived_in();
    sandbox.send(&sandbox.pre_bash("rm ~/Documents/*.md")).denies("parked");
    let first = sandbox.request();
    assert!(sandbox.ok(&["pending"]).contains("Documents/thesis.md"));
    sandbox.write("../Documents/new.md", "");
    sandbox.send(&sandbox.pre_bash("rm ~/Documents/*.md")).denies("parked");
    assert_ne!(id(&sandbox.request()), id(&first));
    assert_eq!(sandbox.records("close")[0]["why"], "stale");
}

#[test]
fn one_call_that_fires_the_hook_twice_spends_one_grant() {
    let sandbox = Sandbox::start();
    grant(&sandbox, &sandbox.pre_bash("cargo publish"));
    let call = sandbox.pre_bash("cargo publish");
    sandbox.send(&call).allows();
    sandbox.send(&call).allows();
    sandbox.send(&with(&call, json!({"tool_input": {"command": "npm publish"}}))).denies("parked");
    sandbox.post(&call);
    sandbox.send(&call).denies("parked");
    assert_eq!(sandbox.records("spend").len(), 1);
}

#[test]
fn the_agent_is_told_which_part_was_rejected() {
    let sandbox = Sandbox::start();
    let call = || sandbox.pre_bash("cargo test && cargo publish && gh release create v2");
    sandbox.send(&call()).denies("parked");
    sandbox.signed(&["deny", id(&sandbox.request()), "--part", "3"]);
    sandbox.send(&call()).denies("rejected this part: `gh release create v2`");
}

#[test]
fn a_critical_call_is_refused_and_logged_and_the_third_try_is_told_to_stop() {
    let sandbox = Sandbox::start();
    let said: Vec<Heard> = (0..4).map(|_| sandbox.send(&sandbox.pre_bash("mkfs.ext4 /dev/sda1"))).collect();
    let told_to_stop = said.iter().map(|heard| heard.denies("refused").text.contains("Stop retrying"));
    assert_eq!(told_to_stop.collect::<Vec<_>>(), [false, false, true, true]);
    assert_eq!((sandbox.pending().len(), sandbox.records("judgement").len()), (0, 3));
}

#[test]
fn a_secret_in_a_script_or_bound_for_a_secret_file_is_withheld_from_an_export() {
    let sandbox = Sandbox::start();
    sandbox.write("ship.sh", "cargo publish --token ghp_Zx81kQ0pLm3Vb7Nn2Rr5Tt9Yy4Uu6Ii0Oo1P\n");
    sandbox.send(&sandbox.pre_bash("sh ship.sh")).denies("parked");
    sandbox.send(&sandbox.pre_bash("echo DB=hunter2 >> .env")).denies("parked");
    for secret in ["ghp_Zx81", "hunter2"] {
        assert!(sandbox.ok(&["log", "export", "--reveal"]).contains(secret));
        assert!(!sandbox.ok(&["log", "export"]).contains(secret));
    }
}
