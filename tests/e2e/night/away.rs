//! `approvald away`.

use approvald_fixture::Fixture;
use serde_json::json;

use super::PUBLISH;
use crate::inbox::phone::Phone;
use crate::sandbox::{Heard, Sandbox, eventually};

const REST_FIRST: &str = "do the rest of your work first";

fn holding() -> Sandbox {
    Sandbox::start_with(Fixture::clean(), "wait = '10m'")
}

#[test]
fn held_and_later_calls_park_at_once_also_after_a_restart_and_nothing_runs() {
    let mut sandbox = holding();
    let held = sandbox.hold(&sandbox.pre_bash("npm publish"));
    sandbox.request();
    sandbox.ok(&["away"]);
    Heard::from(held).denies(REST_FIRST);
    sandbox.kill();
    sandbox.serve();
    sandbox.tries_in("s2", PUBLISH).denies("parked").says(REST_FIRST);
    sandbox.tries("cargo build").passes();
    assert!(sandbox.ok(&["status"]).contains("away --off"));
    assert_eq!(sandbox.pending().len(), 2);

    sandbox.signed(&["approve", &sandbox.asked(PUBLISH)]);
    sandbox.tries_in("s2", PUBLISH).allows();
    sandbox.ok(&["away", "--off"]);
    sandbox.restart();
    let held = sandbox.hold(&sandbox.pre_bash(PUBLISH));
    eventually("the call is held", || {
        sandbox.pending().iter().any(|card| card["delivery"] == "releases").then_some(())
    });
    sandbox.signed(&["approve", &sandbox.asked(PUBLISH)]);
    Heard::from(held).allows();
}

#[test]
fn it_ends_by_itself_and_a_paired_device_can_switch_it() {
    let sandbox = holding();
    let is_away = || !sandbox.json(&["status", "--json"])["away"].is_null();
    sandbox.ok(&["away", "--for", "2s"]);
    eventually("the time is up", || (!is_away()).then_some(()));

    Phone::stranger(&sandbox).post("away", json!({"on": true})).is(401, "");
    let phone = Phone::paired(&sandbox);
    phone.post("away", json!({"on": true, "until": 1})).is(409, "has passed");
    phone.post("away", json!({"on": true})).json();
    assert!(is_away());
    phone.post("away", json!({"on": false})).json();
    assert!(!is_away());
}
