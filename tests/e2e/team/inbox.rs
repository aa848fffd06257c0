//! The hub's inbox, and the whole story under the real Claude Code.

use approvald_fixture::{CI_YML, Fixture};
use approvald_schema::Time;
use serde_json::{Value, json};

use super::audit::Checkout;
use super::{Crew, PARK, TWO_FOR_WORKFLOWS, public, renamed, says};
use crate::hosts::client::Client::Claude;
use crate::hosts::rig::Rig;
use crate::inbox::phone::{Link, Phone, VERIFIED};
use crate::sandbox::{CI, Sandbox, eventually};

/// A passkey of this machine's owner, at the second copy of the hub.
fn paired(crew: &Crew, machine: &Sandbox) -> Phone {
    let (mut phone, link) = (Phone::at(crew.hubs[1].url.clone()), Link::of(machine, &["team", "pair"]));
    phone.keep_cookie(&phone.post("pair", phone.application(&link, "Phone")));
    assert_eq!(link.finish().0, 0);
    phone
}

/// The state's entry for the one request that waits, and the decision that approves all of its card.
fn waiting(phone: &Phone) -> (Value, Value) {
    let request = eventually("the inbox has a request", || phone.get("state").json()["requests"].get(0).cloned());
    let card = phone.get(&format!("records/{}", request["seq"])).json();
    let hunks: Vec<&Value> = card["files"][0]["hunks"].as_array().unwrap().iter().map(|hunk| &hunk["id"]).collect();
    (request, json!({"decision": "approve", "request": card["id"], "hunks": hunks, "until": Time::now().0 + 600_000}))
}

#[test]
fn claude_codes_edit_passes_once_after_a_terminal_and_a_passkey_and_a_fresh_clone_names_both() {
    let crew = Crew::apart(TWO_FOR_WORKFLOWS, PARK);
    let rig = Rig::new(Claude, Fixture::clean(), "wait = \"5m\"");
    let [placeholder, owner] = [&crew.dev.key, &rig.key].map(|key| public(key.to_str().unwrap()));
    crew.publish(&crew.roster(TWO_FOR_WORKFLOWS).replace(&placeholder, &owner));
    crew.join(&rig, "dev", &crew.hubs[0].url);
    rig.write(".approvald.toml", format!("team = \"{}\"\n", crew.id));
    rig.sh("git add -A && git commit -qm team && git tag base");
    let phone = paired(&crew, &crew.lead);
    let edit = || Claude.edit(&rig.project.join(CI), "name: ci", "name: checks");

    let mut agent = rig.agent();
    agent.begin(edit());
    let id = crew.backend.request()["id"].as_str().unwrap().to_owned();
    says(&rig.refused(&["approve", &id]), "their yes does not count");
    crew.backend.signed(&["approve", &id]);
    says(&crew.backend.fails(&["approve", &id, "--key", &crew.second_key]), "a person counts once");
    assert_eq!(rig.read(CI), CI_YML);
    phone.post("decide", phone.signed(waiting(&phone).1)).json();
    agent.result();
    assert_eq!(rig.read(CI), renamed());
    rig.sh("git commit -qam change");

    rig.write(CI, CI_YML);
    agent.begin(edit());
    let again =
        eventually("the same edit asks again", || crew.backend.pending().into_iter().find(|it| it["topic"] == "edit"));
    assert_ne!(again["id"], id);
    phone
        .post(
            "decide",
            phone.signed(json!({"decision": "deny", "request": again["id"], "note": "once is enough", "parts": []})),
        )
        .json();
    says(&agent.result(), "once is enough");
    agent.finish();
    assert_eq!(rig.read(CI), CI_YML);

    rig.ok(&["team", "sync"]);
    let checkout = Checkout { token: crew.lead.signed(&["team", "invite", "--audit"]), ..Checkout::of(&rig) };
    checkout.exits(0, &["--strict", "--hub", &crew.hubs[1].url], "by backend (SSH key) and lead (passkey)");
    checkout.needs_each_vote(&rig);
    rig.verifies();
}

#[test]
fn a_passkey_is_its_persons_and_a_cookie_alone_answers_nothing() {
    let crew = Crew::start(TWO_FOR_WORKFLOWS);
    let (phone, stranger) = (paired(&crew, &crew.backend), Phone::at(crew.hubs[1].url.clone()));
    let quiet = phone.get("state").json()["version"].clone();
    let id = crew.park_edit();
    assert_eq!(phone.get(&format!("state?after={quiet}")).json()["requests"][0]["id"], id);
    let (request, approval) = waiting(&phone);
    assert_eq!(request["team"]["waits_for"], json!(["backend", "lead"]));
    assert_eq!(phone.get(&format!("requests/{id}")).json()["team"]["machine"], "dev-laptop");
    for route in ["device", "state", &format!("requests/{id}"), &format!("records/{}", request["seq"])] {
        stranger.get(route).is(401, "not paired");
    }
    assert_eq!(phone.post("deny", json!({"requests": [id]})).status, 404);
    let mut elsewhere = phone.clone();
    elsewhere.origin = "http://localhost:1".into();
    elsewhere.post("draft", json!({"decisions": [approval]})).is(403, "another origin");
    let statement = phone.draft(approval.clone());
    phone
        .post("decide", json!({"statement": statement, "proof": stranger.prove(&statement, VERIFIED)}))
        .is(409, "did not sign");

    says(
        &phone.post("decide", phone.signed(approval.clone())).json().to_string(),
        "It still needs 1 more of all (lead)",
    );
    says(&crew.backend.refused(&["approve", &id]), "a person counts once");
    assert_eq!(waiting(&phone).0["team"]["waits_for"], json!(["lead"]));
    let owners = paired(&crew, &crew.lead);
    crew.lead.signed(&["approve", &id]);
    assert_eq!(owners.get(&format!("requests/{id}/receipt")).json()["by"], "backend and lead");

    let mut again = phone.clone();
    phone.post("sign-out", json!({})).json();
    phone.get("device").is(401, "not paired");
    again.keep_cookie(&again.post("sign-in", again.sign_in()));
    let passkey = again.get("device").json()["id"].clone();
    crew.publish(&format!("revoked = [{passkey}]\n{}", crew.roster(TWO_FOR_WORKFLOWS)));
    again.get("device").is(401, "not paired");
    again.post("sign-in", again.sign_in()).is(403, "not enrolled");
    crew.dev.await_version(2);
    crew.dev.send(&crew.edit()).denies("parked");
    crew.dev.verifies();
}

#[test]
fn a_colleague_answers_in_the_hubs_inbox() {
    let crew = Crew::start(TWO_FOR_WORKFLOWS);
    crew.backend.signed(&["approve", &crew.park_edit()]);
    let new = crew.dev.pre_write(".github/workflows/new.yml", "name: new\n");
    crew.park(&new);
    crate::inbox::node::play_on(&crew.lead, "team", "a_colleague_answers_in_the_hubs_inbox");
    crew.make_edit();
    crew.dev.send(&new).denies("A person denied");
    crew.dev.verifies();
}
