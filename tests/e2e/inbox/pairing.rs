//! A passkey is enrolled only by an approver's signature, through a link that works once.

use std::io::Write;

use approvald_fixture::Fixture;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use super::phone::{Link, Phone};
use crate::sandbox::{Sandbox, eventually};
use crate::steady::script;

fn approvers(sandbox: &Sandbox) -> u64 {
    sandbox.json(&["status", "--json"])["approvers"].as_u64().unwrap()
}

#[test]
fn a_link_enrols_one_device_under_the_approvers_signature() {
    let sandbox = Sandbox::start();
    let (first, second, link) = (Phone::stranger(&sandbox), Phone::stranger(&sandbox), Link::new(&sandbox, &[]));
    assert!(link.before.contains("▄▄▄▄▄"), "there is no QR code in {}", link.before);
    first.post("pair", first.application(&link, "a\u{202e}b")).is(409, "none of them invisible");
    first.post("pair", first.application(&link, "Phone")).json();
    second.post("pair", second.application(&link, "Late")).is(410, "used or has expired");
    second.post("invitation", json!({"token": link.token()})).is(410, "used or has expired");
    assert_eq!(link.finish().0, 0);

    let decisions = sandbox.records("decision");
    assert!(decisions.iter().all(|decision| decision["proof"]["type"] == "ssh"));
    assert!(decisions[1]["statement"].as_str().unwrap().contains(r#""rp_id":"localhost""#));
    assert_eq!(approvers(&sandbox), 2);
}

#[test]
fn a_key_swapped_on_the_way_is_not_enrolled() {
    let sandbox = Sandbox::start();
    let (phone, link) = (Phone::stranger(&sandbox), Link::new(&sandbox, &[]));
    let mut application = Phone::stranger(&sandbox).application(&link, "Phone");
    application["applicant"]["mac"] = phone.application(&link, "Phone")["applicant"]["mac"].clone();
    let reply = phone.post("pair", application);
    reply.is(403, "did not enrol");
    assert_eq!(reply.header("set-cookie"), None);
    let (code, said) = link.finish();
    assert!(code == 1 && said.contains("did not come from this link"), "{said}");
    assert_eq!(approvers(&sandbox), 1);
}

#[test]
fn offering_an_enrolled_key_earns_no_cookie() {
    let sandbox = Sandbox::start();
    let phone = Phone::paired(&sandbox);
    phone.post("pair", phone.application(&Link::new(&sandbox, &[]), "Twin")).is(409, "enrolled before");
}

#[test]
fn a_link_dies_with_time_and_with_its_command() {
    let sandbox = Sandbox::start();
    let phone = Phone::stranger(&sandbox);
    let link = Link::new(&sandbox, &["--expires", "1s"]);
    let application = phone.application(&link, "Phone");
    let (code, said) = link.finish();
    assert!(code == 1 && said.contains("has expired"), "{said}");
    phone.post("pair", application).is(410, "used or has expired");

    let token = Link::new(&sandbox, &[]).token();
    eventually("the link is dead", || (phone.post("invitation", json!({"token": token})).status == 410).then_some(()));
    assert!(sandbox.fails(&["pair", "--expires", "2h"]).contains("more than an hour"));
}

#[test]
fn only_an_approver_can_invite() {
    let sandbox = Sandbox::start();
    assert!(sandbox.fails(&["pair", "--key", &sandbox.keygen("agent")]).contains("not enrolled"));
    let query = serde_json::from_value(json!({"web": {"applicant": {"invite": approvald_schema::Digest::of("x")}}}));
    let answer = approvald_core::client::ask::<()>(&approvald_core::Home::new(&sandbox.state), &query.unwrap());
    assert!(answer.unwrap_err().to_string().contains("no approver has signed"));
}

#[test]
fn an_opened_link_needs_its_code_confirmed() {
    let sandbox = Sandbox::start();
    for name in ["open", "xdg-open"] {
        script(&sandbox, &sandbox.home.join("bin").join(name), "echo \"$1\" >> ~/opened");
    }
    for (answer, status, code) in [("\n", 403, 1), ("y\n", 200, 0)] {
        let (phone, mut link) = (Phone::stranger(&sandbox), Link::new(&sandbox, &["--open"]));
        let opened = || std::fs::read_to_string(sandbox.home.join("opened")).ok();
        eventually("the link is opened", || opened().filter(|links| links.contains(&link.secret)));
        link.child.stdin.take().unwrap().write_all(answer.as_bytes()).unwrap();
        let application = phone.application(&link, "Browser");
        let mac = BASE64_STANDARD.decode(application["applicant"]["mac"].as_str().unwrap()).unwrap();
        assert_eq!(phone.post("pair", application).status, status);
        let (exit, said) = link.finish();
        assert!(exit == code && said.contains(&format!("{:02x}{:02x}{:02x}", mac[0], mac[1], mac[2])), "{said}");
    }
    assert_eq!(approvers(&sandbox), 2);
}

#[test]
fn pair_says_when_an_address_cannot_carry_passkeys() {
    for (url, why) in [("http://box.test:7457", "need HTTPS"), ("https://192.0.2.7", "not an IP address")] {
        let sandbox = Sandbox::start_with(Fixture::clean(), &format!("public_url = \"{url}\""));
        let said = sandbox.fails(&["pair", "--key", sandbox.key.to_str().unwrap()]);
        assert!(said.contains(why) && said.contains("tailscale serve"), "{said}");
        assert!(Link::new(&sandbox, &["--local"]).before.contains("http://localhost:"));
    }
}

#[test]
fn a_link_dies_with_its_pair_command_at_once() {
    let sandbox = Sandbox::start();
    let (phone, mut link) = (Phone::stranger(&sandbox), Link::new(&sandbox, &[]));
    phone.post("invitation", json!({"token": link.token()})).json();
    link.child.kill().unwrap();
    link.child.wait().unwrap();
    phone.post("pair", phone.application(&link, "Phone")).is(410, "used or has expired");
}
