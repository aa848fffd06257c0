//! A request's life: held, parked, joined, answered; and a grant's end.

use approvald_fixture::Fixture;
use serde_json::json;

use super::{grant, id, one_edit, patient};
use crate::sandbox::{Heard, Sandbox, eventually, with};

#[test]
fn silence_parks_the_call_and_a_retry_joins_without_waiting() {
    let mut sandbox = Sandbox::start_with(Fixture::clean(), "wait = \"200ms\"");
    sandbox.send(&one_edit(&sandbox)).denies("parked");
    let request = sandbox.request();
    assert_eq!(request["delivery"], "retry");

    // With a wait this long, a retry that waited would never come back.
    sandbox.write(sandbox.state.join("config.toml"), "listen = \"127.0.0.1:0\"\nwait = \"1h\"\n");
    sandbox.restart();
    sandbox.send(&one_edit(&sandbox)).denies(&id(&request)[..12]);
    assert_eq!(id(&sandbox.request()), id(&request));
    assert!(!sandbox.daemon_log().rsplit("serving").next().unwrap().contains("holding"));
}

#[test]
fn a_late_approval_reaches_the_agent_at_its_next_event_even_after_a_restart() {
    let mut sandbox = Sandbox::start();
    grant(&sandbox, &one_edit(&sandbox));
    sandbox.restart();
    assert_eq!(sandbox.send(&with(&sandbox.pre_bash("ls"), json!({"session_id": "other"}))).passes().text, "");
    sandbox.send(&sandbox.pre_bash("ls")).passes().says("a person approved");
    assert_eq!(sandbox.send(&sandbox.pre_bash("ls")).passes().text, "");
    sandbox.send(&one_edit(&sandbox)).allows();
}

#[test]
fn a_retry_is_not_also_told_to_retry() {
    let sandbox = Sandbox::start();
    grant(&sandbox, &one_edit(&sandbox));
    assert!(!sandbox.send(&one_edit(&sandbox)).allows().text.contains("again"));
    assert_eq!(sandbox.send(&sandbox.pre_bash("ls")).passes().text, "");
}

#[test]
fn a_denial_carries_its_note_and_stands_for_that_session() {
    let mut sandbox = patient(Fixture::clean());
    let held = sandbox.hold(&one_edit(&sandbox));
    sandbox.signed(&["deny", id(&sandbox.request()), "--note", "we use plain cargo test"]);
    Heard::from(held).denies("we use plain cargo test");
    sandbox.restart();
    sandbox.send(&one_edit(&sandbox)).denies("we use plain cargo test");
    assert_eq!(sandbox.pending().len(), 0);

    let other = sandbox.hold(&with(&one_edit(&sandbox), json!({"session_id": "s2"})));
    sandbox.approve();
    Heard::from(other).allows();
}

#[test]
fn a_denial_holds_even_if_the_call_has_meanwhile_become_harmless() {
    let sandbox = patient(Fixture::clean());
    sandbox.write("README.md", "uncommitted");
    let held = sandbox.hold(&sandbox.pre_bash("git reset --hard"));
    let request = sandbox.request();
    sandbox.sh("git commit -qam kept");
    sandbox.signed(&["deny", id(&request), "--note", "leave it"]);
    Heard::from(held).denies("leave it");
}

#[test]
fn a_subagent_does_not_take_its_parents_answer() {
    let sandbox = Sandbox::start();
    grant(&sandbox, &one_edit(&sandbox));
    let subagent = with(&sandbox.pre_bash("cargo build"), json!({"agent_id": "a1", "agent_type": "general"}));
    assert_eq!(sandbox.send(&subagent).passes().text, "");
    sandbox.send(&sandbox.pre_bash("ls")).passes().says("a person approved");
}

#[test]
fn many_requests_wait_at_once_and_each_gets_its_own_answer() {
    let sandbox = patient(Fixture::clean());
    let held: Vec<_> = (0..24).map(|n| sandbox.hold(&sandbox.pre_bash(&format!("gh release create v{n}")))).collect();
    let pending = eventually("all are open", || Some(sandbox.pending()).filter(|open| open.len() == 24));
    sandbox.send(&sandbox.pre_bash("cargo build")).passes();
    for request in pending.iter().rev() {
        let number: u32 = request["command"].as_str().unwrap().rsplit('v').next().unwrap().parse().unwrap();
        sandbox.signed(&[if number.is_multiple_of(3) { "deny" } else { "approve" }, id(request)]);
    }
    for (number, hook) in held.into_iter().enumerate() {
        assert_eq!(Heard::from(hook).decision, if number % 3 == 0 { "deny" } else { "allow" });
    }
}

#[test]
fn a_hook_that_vanishes_leaves_its_request_and_spends_nothing() {
    let sandbox = patient(Fixture::clean());
    let mut held = sandbox.hold(&sandbox.pre_bash("cargo publish"));
    sandbox.request();
    held.kill().unwrap();
    held.wait().unwrap();
    eventually("nobody waits", || (sandbox.request()["delivery"] == "retry").then_some(()));
    sandbox.approve();
    assert_eq!(sandbox.records("spend").len(), 0);
    sandbox.send(&sandbox.pre_bash("cargo publish")).allows();
}

#[test]
fn a_grant_expires() {
    let sandbox = Sandbox::start_with(Fixture::clean(), "wait = \"0s\"\ngrant_lifetime = \"3s\"");
    grant(&sandbox, &one_edit(&sandbox));
    eventually("the grant is gone", || (sandbox.json(&["grants", "--json"]) == json!([])).then_some(()));
    sandbox.send(&one_edit(&sandbox)).denies("parked");
}

#[test]
fn a_revoked_grant_stays_revoked() {
    let mut sandbox = Sandbox::start();
    grant(&sandbox, &one_edit(&sandbox));
    assert!(sandbox.ok(&["grants"]).contains("edits .github/workflows/ci.yml"));
    sandbox.signed(&["grants", "revoke", &id(&sandbox.json(&["grants", "--json"])[0])[..6]]);
    sandbox.restart();
    sandbox.send(&one_edit(&sandbox)).denies("parked");
}

#[test]
fn revoking_an_approver_voids_their_unspent_grants() {
    let sandbox = Sandbox::start();
    let second = sandbox.keygen("second");
    sandbox.signed(&["approver", "add", &format!("{second}.pub")]);
    sandbox.send(&one_edit(&sandbox)).denies("parked");
    sandbox.ok(&["approve", id(&sandbox.request()), "--key", &second]);
    sandbox.signed(&["approver", "revoke", id(&sandbox.json(&["approver", "list", "--json"])[1])]);
    assert_eq!(sandbox.json(&["grants", "--json"]), json!([]));
    sandbox.send(&one_edit(&sandbox)).denies("parked");
    sandbox.ok(&["log", "verify"]);
}

#[test]
fn the_state_is_the_same_after_old_records_are_tidied_away() {
    let mut sandbox = Sandbox::start();
    grant(&sandbox, &one_edit(&sandbox));
    grant(&sandbox, &sandbox.pre_bash("cargo publish"));
    sandbox.send(&sandbox.pre_bash("cargo publish")).allows();
    // The first write after each start tidies.
    for n in 0..2 {
        sandbox.restart();
        sandbox.send(&sandbox.pre_bash(&format!("gh release create v{n}"))).denies("parked");
    }
    sandbox.restart();
    assert_eq!(sandbox.pending().len(), 2);
    sandbox.send(&sandbox.pre_bash("cargo publish")).denies("parked");
    sandbox.send(&one_edit(&sandbox)).allows();
}

#[test]
fn ids_may_be_cut_short_but_not_ambiguously() {
    let sandbox = Sandbox::start();
    (0..17).for_each(|n| _ = sandbox.send(&sandbox.pre_bash(&format!("gh release create v{n}"))));
    let mut firsts: Vec<String> = sandbox.pending().iter().map(|request| id(request)[..1].to_owned()).collect();
    firsts.sort();
    let shared = &firsts.windows(2).find(|pair| pair[0] == pair[1]).unwrap()[0];
    assert!(sandbox.fails(&["approve", shared]).contains("ambiguous"));
    assert!(sandbox.fails(&["approve", "xyz"]).contains("see `approvald pending`"));
    assert!(sandbox.fails(&["approve", ""]).contains("empty"));
    sandbox.signed(&["approve", &id(&sandbox.pending()[0])[..10].to_uppercase()]);
}
