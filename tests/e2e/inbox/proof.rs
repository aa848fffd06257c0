//! Only a passkey's fresh signature over this very decision approves.

use serde_json::{Value, json};

use super::phone::{Phone, VERIFIED, parked_edit};
use crate::sandbox::{CI, Sandbox};

fn verifies(sandbox: &Sandbox) {
    sandbox.ok(&["log", "verify", "--approver", &format!("{}.pub", sandbox.key.display())]);
}

#[test]
fn an_assertion_approves_once_and_stays_in_the_log() {
    let sandbox = Sandbox::start();
    let phone = Phone::paired(&sandbox);
    let signed = phone.signed(parked_edit(&sandbox, "one"));
    phone.post("decide", signed.clone()).json();
    sandbox.send(&sandbox.pre_edit(CI, "name: ci", "name: one")).allows();
    assert_eq!(sandbox.records("decision").last().unwrap()["proof"], signed["proof"]);
    phone.post("decide", signed).is(409, "no longer open");

    // A thaw makes sense whenever it arrives, so only its nonce stands against a replay.
    let thaw = phone.signed(json!({"decision": "thaw", "session": null}));
    phone.post("decide", thaw.clone()).json();
    phone.post("freeze", json!({})).json();
    assert_eq!(phone.post("decide", thaw).status, 409);
    assert_eq!(sandbox.json(&["status", "--json"])["frozen"], true);
    verifies(&sandbox);
}

#[test]
fn no_other_assertion_approves() {
    let sandbox = Sandbox::start();
    let phone = Phone::paired(&sandbox);
    let (wanted, other) = (phone.draft(parked_edit(&sandbox, "one")), phone.draft(parked_edit(&sandbox, "two")));
    let mut elsewhere = phone.clone();
    elsewhere.origin = "http://localhost:1".to_owned();
    let decide = |proof: Value| phone.post("decide", json!({"statement": wanted, "proof": proof}));

    decide(phone.prove(&other, VERIFIED)).is(409, "another challenge");
    decide(phone.sign_in()["proof"].clone()).is(409, "another challenge");
    decide(elsewhere.prove(&wanted, VERIFIED)).is(409, "another origin");
    decide(phone.prove(&wanted, 0x01)).is(409, "did not verify its user");
    decide(Phone::stranger(&sandbox).prove(&wanted, VERIFIED)).is(409, "did not sign");
    decide(json!({"type": "telegram", "user": 1, "chat": 1, "message": 1})).is(409, "not of the kind");
    decide(Value::Null).is(422, "proof");
    assert_eq!(sandbox.pending().len(), 2);
    decide(phone.prove(&wanted, VERIFIED)).json();
}

#[test]
fn a_cookie_alone_denies_and_freezes() {
    let sandbox = Sandbox::start();
    let phone = Phone::paired(&sandbox);
    let requests = [parked_edit(&sandbox, "one"), parked_edit(&sandbox, "two")].map(|it| it["request"].clone());
    let receipt = || phone.get(&format!("requests/{}/receipt", requests[0].as_str().unwrap())).json();
    phone.post("deny", json!({"requests": [requests[0]], "note": "leave CI alone"})).json();
    assert_eq!((&receipt()["by"], &receipt()["final"]), (&json!("Phone"), &json!(false)));
    sandbox.send(&sandbox.pre_edit(CI, "name: ci", "name: one")).denies("leave CI alone");
    assert_eq!(receipt()["progress"], "It has reached the agent.");

    phone.post("deny", json!({"requests": requests})).is(409, "no longer open");
    assert!(sandbox.pending().is_empty());
    phone.post("freeze", json!({"session": "s1"})).json();
    sandbox.send(&sandbox.pre_write("notes.md", "x")).denies("frozen");
}

#[test]
fn a_revoked_device_can_do_nothing() {
    let sandbox = Sandbox::start();
    let phone = Phone::paired(&sandbox);
    let signed = phone.signed(parked_edit(&sandbox, "one"));
    let mut stream = phone.open("GET", "/api/events", "", "");
    std::io::Read::read_exact(&mut stream, &mut [0; 12]).unwrap();
    sandbox.signed(&["approver", "revoke", phone.get("device").json()["id"].as_str().unwrap()]);

    // This returns only because the daemon ends the stream.
    std::io::read_to_string(stream).unwrap();
    phone.get("history").is(401, "not paired");
    phone.post("decide", signed).is(401, "not paired");
    phone.post("sign-in", phone.sign_in()).is(403, "not enrolled");
    assert_eq!(sandbox.pending().len(), 1);
    verifies(&sandbox);
}

#[test]
fn a_cookie_is_stored_hashed_outlasts_a_restart_and_ends_at_sign_out() {
    let mut sandbox = Sandbox::start();
    let mut phone = Phone::paired(&sandbox);
    let value = phone.cookie.split_once('=').unwrap().1;
    assert_eq!(sandbox.sh(&format!("grep -rl {value} ~ || true")), "");

    let attempt = phone.sign_in();
    let reply = phone.post("sign-in", attempt.clone());
    assert!(reply.header("set-cookie").unwrap().contains("HttpOnly; SameSite=Strict"));
    phone.post("sign-in", attempt).is(403, "expired");
    let mut forged = phone.sign_in();
    forged["proof"] = Phone::stranger(&sandbox).prove(forged["challenge"].as_str().unwrap(), VERIFIED);
    phone.post("sign-in", forged).is(403, "not enrolled");

    sandbox.restart();
    let moved = Phone::stranger(&sandbox);
    (phone.port, phone.origin) = (moved.port, moved.origin);
    assert_eq!(phone.get("device").json()["name"], "Phone");
    phone.post("sign-out", json!({})).json();
    phone.get("device").is(401, "not paired");
}
