//! What is said of a request is what happened to it, also after a restart.

use std::process::Stdio;

use approvald_fixture::{CI_YML, Fixture};
use serde_json::{Value, json};

use super::{after_one_edit, grant, id, one_edit};
use crate::inbox::phone::Phone;
use crate::sandbox::{CI, HOOK, Sandbox, eventually, with};
use crate::steady::announce;

fn ends(sandbox: &Sandbox) {
    announce(sandbox, &with(&sandbox.pre_bash("ls"), json!({"hook_event_name": "SessionEnd"})));
}

/// What the agent is told at its next step.
fn hears(sandbox: &Sandbox) -> String {
    let stop = json!({"hook_event_name": "Stop", "stop_hook_active": false, "background_tasks": []});
    sandbox.send(&with(&sandbox.pre_bash("ls"), stop)).text
}

fn tries_to(sandbox: &Sandbox, verb: &str, request: &Value) -> String {
    sandbox.fails(&[verb, id(request), "--key", sandbox.key.to_str().unwrap()])
}

fn receipt(phone: &Phone, request: &Value) -> Value {
    phone.get(&format!("requests/{}/receipt", id(request))).json()
}

const ADJACENT: [(&str, &str); 2] = [("cargo build", "cargo build --locked"), ("cargo test", "cargo nextest run")];

fn park_adjacent(sandbox: &Sandbox) -> Vec<Value> {
    for (old, new) in ADJACENT {
        sandbox.send(&sandbox.pre_edit(CI, old, new)).denies("parked");
    }
    sandbox.pending()
}

fn both_made() -> String {
    ADJACENT.iter().fold(CI_YML.to_owned(), |text, (old, new)| text.replace(old, new))
}

#[test]
fn an_edit_beside_an_approved_one_is_carried_over_and_shown_again() {
    let mut sandbox = Sandbox::start();
    let parked = park_adjacent(&sandbox);
    ends(&sandbox);
    assert!(sandbox.signed(&["approve", id(&parked[0])]).contains("approvald wrote"));
    sandbox.sh("git commit -qam first");

    let again = sandbox.request();
    assert!(again["hunks"][0]["lines"].to_string().contains("cargo build --locked"), "{again}");
    assert!(tries_to(&sandbox, "approve", &parked[1]).contains(&format!("Request {} takes", &id(&again)[..12])));
    sandbox.restart();
    assert_eq!(sandbox.request()["delivery"], "applies");
    sandbox.approve();
    assert_eq!(sandbox.read(CI), both_made());
    sandbox.sh("git commit -qam second");
    sandbox.passes_a_strict_audit("HEAD~2..HEAD");
}

#[track_caller]
fn make_approved(sandbox: &Sandbox, old: &str, new: &str) {
    let call = sandbox.pre_edit(CI, old, new);
    sandbox.send(&call).allows();
    sandbox.write(CI, sandbox.read(CI).replace(old, new));
    sandbox.post(&call).passes();
}

#[test]
fn adjacent_edits_that_are_both_approved_both_pass() {
    for order in [[0, 1], [1, 0]] {
        let mut sandbox = Sandbox::start();
        for request in park_adjacent(&sandbox) {
            assert!(sandbox.signed(&["approve", id(&request)]).contains("the call passes when it retries"));
        }
        for (old, new) in order.map(|index| ADJACENT[index]) {
            make_approved(&sandbox, old, new);
            sandbox.sh("git commit -qam one");
            sandbox.restart();
        }
        assert_eq!((sandbox.read(CI), sandbox.pending()), (both_made(), Vec::new()));
        sandbox.passes_a_strict_audit("HEAD~2..HEAD");
    }
}

#[test]
fn adjacent_edits_in_one_commit_pass_the_audit_in_either_order() {
    for order in [[0, 1], [1, 0]] {
        let sandbox = Sandbox::start();
        park_adjacent(&sandbox).iter().for_each(|request| _ = sandbox.signed(&["approve", id(request)]));
        for (old, new) in order.map(|index| ADJACENT[index]) {
            make_approved(&sandbox, old, new);
        }
        sandbox.sh("git commit -qam both");
        sandbox.passes_a_strict_audit("HEAD~..HEAD");
    }
}

#[test]
fn one_statement_writes_adjacent_edits_and_says_which_could_not_be() {
    let sandbox = Sandbox::start();
    let phone = Phone::paired(&sandbox);
    park_adjacent(&sandbox);
    sandbox.send(&sandbox.pre_edit(CI, "cargo test", "make test")).denies("parked");
    ends(&sandbox);
    let parked = sandbox.pending();
    let until = approvald_schema::Time::now().0 + 3_600_000;
    let approval = |it: &Value| json!({"decision": "approve", "request": it["id"], "hunks": [it["hunks"][0]["id"]], "until": until});
    let statement = phone.post("draft", json!({"decisions": parked.iter().map(approval).collect::<Vec<_>>()})).json();
    let proof = phone.prove(statement.as_str().unwrap(), 5);
    let decided = phone.post("decide", json!({"statement": statement, "proof": proof})).json();
    assert_eq!([0, 1, 2].map(|index| decided[index]["failed"] == true), [false, false, true], "{decided}");
    assert_eq!(sandbox.read(CI), both_made());
    assert_eq!(receipt(&phone, &parked[1])["progress"], "approvald has written the change.");
    assert_eq!(receipt(&phone, &parked[2])["verdict"], "Not carried out");
}

#[test]
fn a_parked_push_goes_out_of_date_with_a_new_commit_and_the_agent_is_told() {
    let sandbox = Sandbox::start_with(Fixture::lived_in(), "wait = '0s'");
    let push = || sandbox.pre_bash("git push origin HEAD:main");
    sandbox.send(&push()).denies("parked");
    let request = sandbox.request();
    sandbox.sh("git commit -qam more");
    assert!(tries_to(&sandbox, "approve", &request).contains("Out of date"));
    assert_eq!((sandbox.pending().len(), sandbox.records("grant").len()), (0, 0));
    assert!(hears(&sandbox).contains("stale"));

    grant(&sandbox, &push());
    sandbox.sh("git commit -q --allow-empty -m again");
    let heard = sandbox.send(&push());
    assert!(!heard.denies("parked").says("no longer covers").text.contains("it will pass"), "{}", heard.text);
}

#[test]
fn a_card_closes_when_a_standing_allow_or_a_trusted_rule_covers_it() {
    let sandbox = Sandbox::start();
    let phone = Phone::paired(&sandbox);
    for command in ["fly deploy", "cargo publish", "fly deploy && gh release create v1"] {
        sandbox.send(&sandbox.pre_bash(command)).denies("parked");
    }
    let parked = sandbox.pending();
    sandbox.signed(&["standing", "allow", "fly deploy *"]);
    assert_eq!(sandbox.pending().len(), 2);
    assert!(tries_to(&sandbox, "deny", &parked[0]).contains("now passes without an answer"));
    assert!(hears(&sandbox).contains("no longer needs approval"));

    sandbox.write(".approvald.toml", "rules = [{ command = 'cargo publish', action = 'allow' }]");
    sandbox.signed(&["trust", "--yes"]);
    phone.post("deny", json!({"requests": [parked[1]["id"]]})).is(409, "now passes without an answer");
    assert_eq!(receipt(&phone, &parked[1])["verdict"], "No longer asked");

    // One of its reasons has gone, and the approval still covers the other.
    sandbox.signed(&["approve", id(&parked[2])]);
    sandbox.send(&sandbox.pre_bash("fly deploy && gh release create v1")).allows();
}

#[test]
fn a_card_stays_open_for_an_agent_that_an_elevation_does_not_cover() {
    let sandbox = Sandbox::start();
    for session in ["s1", "s2"] {
        sandbox.send(&with(&sandbox.pre_bash("cargo publish"), json!({"session_id": session}))).denies("parked");
    }
    sandbox.signed(&["standing", "elevate", "--session", "s1"]);
    sandbox.request();
    sandbox.signed(&["standing", "elevate", "--session", "s2"]);
    assert_eq!(sandbox.pending().len(), 0);
}

#[test]
fn a_denials_note_reaches_each_agent_once_across_kills() {
    let mut sandbox = Sandbox::start();
    let call = |session: &str| with(&sandbox.pre_bash("cargo publish"), json!({"session_id": session}));
    let (first, second) = (call("s1"), call("s2"));
    sandbox.send(&first).denies("parked");
    sandbox.send(&second).denies("parked");
    let request = sandbox.request();
    sandbox.signed(&["deny", id(&request), "--note", "wait for the review"]);
    sandbox.kill();
    sandbox.serve();
    let phone = Phone::paired(&sandbox);
    assert_eq!(receipt(&phone, &request)["final"], false);
    assert!(hears(&sandbox).contains("wait for the review"));
    eventually("that is on record", || {
        (receipt(&phone, &request)["progress"] == "It has reached the agent.").then_some(())
    });

    sandbox.kill();
    sandbox.serve();
    assert_eq!(hears(&sandbox), "");
    sandbox.send(&second).denies("wait for the review");
}

#[test]
fn an_agent_that_has_gone_is_still_gone_after_a_kill_and_learns_what_was_written() {
    let mut sandbox = Sandbox::start();
    sandbox.send(&one_edit(&sandbox)).denies("parked");
    ends(&sandbox);
    sandbox.kill();
    sandbox.serve();
    assert_eq!(sandbox.request()["delivery"], "applies");
    sandbox.approve();
    assert_eq!(sandbox.read(CI), after_one_edit());
    assert!(hears(&sandbox).contains("approvald wrote .github/workflows/ci.yml"));
}

#[test]
fn an_agent_whose_host_exits_while_the_daemon_is_down_has_gone() {
    let mut sandbox = Sandbox::start();
    sandbox.write("../event", one_edit(&sandbox).to_string());
    let script = "import subprocess, sys; subprocess.run(sys.argv[1:], stdin=open('../event')); input()";
    let mut host = sandbox.command("python3");
    host.args(["-c", script, HOOK, "--home"]).arg(&sandbox.state);
    let mut host = host.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    sandbox.request();
    sandbox.restart();
    assert_eq!(sandbox.request()["delivery"], "retry");
    sandbox.kill();
    host.kill().unwrap();
    host.wait().unwrap();
    sandbox.serve();
    assert_eq!(sandbox.request()["delivery"], "applies");
}

#[test]
fn an_answer_that_cannot_be_carried_out_fails_and_leaves_the_request_open() {
    let mut sandbox = Sandbox::start();
    let phone = Phone::paired(&sandbox);
    let call = sandbox.pre_bash(&format!("./fix {CI}"));
    announce(&sandbox, &call);
    sandbox.write(CI, after_one_edit());
    sandbox.post(&call).says("breach");
    let request = sandbox.request();
    let own = CI_YML.replace("cargo test", "make test");
    sandbox.write(CI, &own);

    let said = tries_to(&sandbox, "approve", &request);
    assert!(said.contains("stays open") && said.contains("changed again"), "{said}");
    let failed = receipt(&phone, &request);
    assert_eq!((&failed["verdict"], &failed["accepted"]), (&json!("Not carried out"), &json!(false)));
    sandbox.restart();
    assert!(sandbox.request()["failure"].as_str().unwrap().contains("changed again"));
    assert_eq!((sandbox.read(CI), hears(&sandbox)), (own, String::new()));

    sandbox.write(CI, CI_YML);
    sandbox.signed(&["approve", id(&request)]);
    assert_eq!(sandbox.read(CI), after_one_edit());
    assert!(hears(&sandbox).contains("kept the change"));
    sandbox.sh("git commit -qam kept");
    sandbox.passes_a_strict_audit("HEAD~..HEAD");
}

#[test]
fn a_receipt_is_the_same_once_its_request_has_been_tidied_away() {
    let mut sandbox = Sandbox::start();
    sandbox.send(&sandbox.pre_bash("cargo publish")).denies("parked");
    sandbox.send(&sandbox.pre_bash("fly deploy")).denies("parked");
    let parked = sandbox.pending();
    parked.iter().for_each(|request| _ = sandbox.signed(&["approve", id(request)]));
    sandbox.send(&sandbox.pre_bash("cargo publish")).allows().says("a person approved");
    sandbox.signed(&["grants", "revoke", id(&sandbox.json(&["grants", "--json"])[0])]);
    // The first write after a start tidies.
    sandbox.restart();
    let phone = Phone::paired(&sandbox);
    assert_eq!(receipt(&phone, &parked[0])["progress"], "It has reached the agent.");
    assert_eq!(receipt(&phone, &parked[1])["progress"], "The grant was revoked, and ended unused.");
}
