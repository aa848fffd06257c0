//! A command grant binds the command's bytes, its folder, its scripts and its effects.

use approvald_fixture::Fixture;
use serde_json::json;

use super::{grant, id, patient};
use crate::sandbox::{Heard, Sandbox, with};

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
