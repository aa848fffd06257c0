//! A push service that checks what RFC 8030 and RFC 8292 require, and a device that decrypts what it is sent.

use approvald_schema::Time;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use p256::ecdsa::signature::Verifier;
use p256::ecdsa::{Signature, VerifyingKey};
use serde_json::{Value, json};
use web_push_native::p256::SecretKey;
use web_push_native::p256::elliptic_curve::sec1::ToEncodedPoint;

use super::mock::{Answer, Call, Mock};
use super::{await_no_failure, await_problem, park, park_event, publish, start};
use crate::inbox::phone::Phone;
use crate::sandbox::{CI, Sandbox, eventually};

const AUTH: [u8; 16] = [3; 16];
const PATH: &str = "/send/a-device-secret";

fn device_key() -> SecretKey {
    SecretKey::from_slice(&[5; 32]).unwrap()
}

/// The claims of a VAPID header whose signature is good, and its key.
fn vapid(call: &Call) -> Option<(Value, &str)> {
    let (token, key) = call.header("authorization").strip_prefix("vapid t=")?.split_once(", k=")?;
    let (signed, signature) = token.rsplit_once('.')?;
    let signature = Signature::from_slice(&BASE64.decode(signature).ok()?).ok()?;
    let point = BASE64.decode(key).ok().filter(|point| point.len() == 65)?;
    VerifyingKey::from_sec1_bytes(&point).ok()?.verify(signed.as_bytes(), &signature).ok()?;
    let part = |text: &str| serde_json::from_slice::<Value>(&BASE64.decode(text).ok()?).ok();
    let (header, claims) = signed.split_once('.')?;
    (part(header)?["alg"] == "ES256").then_some((part(claims)?, key))
}

fn service(call: &Call) -> Answer {
    let now = Time::now().0 / 1000;
    let is_authorised = vapid(call).is_some_and(|(claims, _)| {
        claims["aud"] == format!("http://{}", call.header("host"))
            && claims["exp"].as_u64().is_some_and(|expiry| (now..now + 24 * 3600).contains(&expiry))
            && claims["sub"].as_str().is_some_and(|sub| sub.starts_with("mailto:") || sub.starts_with("https://"))
    });
    let topic = call.header("topic");
    let faults = [
        (!is_authorised, 403, "BadJwtToken"),
        (call.header("ttl").parse::<u32>().is_err(), 400, "BadTtl"),
        (topic.len() > 32 || BASE64.decode(topic).is_err(), 400, "BadWebPushTopic"),
        (!["very-low", "low", "normal", "high"].contains(&call.header("urgency")), 400, "BadUrgency"),
        (call.header("content-encoding") != "aes128gcm", 400, "BadWebPushRequest"),
        (call.body.len() > 4096, 413, "PayloadTooLarge"),
    ];
    let fault = faults.into_iter().find(|(is_wrong, ..)| *is_wrong);
    fault.map_or((201, Value::Null), |(_, status, reason)| (status, json!({"reason": reason})))
}

#[track_caller]
fn received(call: &Call) -> Value {
    assert_eq!(service(call).0, 201, "{:?}", service(call));
    serde_json::from_slice(&web_push_native::decrypt(call.body.clone(), &device_key(), &AUTH.into()).unwrap()).unwrap()
}

/// A daemon with a paired phone that has turned notifications on.
fn subscribed(config: &str) -> (Sandbox, Mock, Phone) {
    let (sandbox, mock) = (start(config), Mock::start(service));
    let phone = Phone::paired(&sandbox);
    let p256dh = BASE64.encode(device_key().public_key().to_encoded_point(false));
    let keys = json!({"p256dh": p256dh, "auth": BASE64.encode(AUTH)});
    let subscription = json!({"endpoint": format!("{}{PATH}", mock.url), "expirationTime": null, "keys": keys});
    phone.post("push", json!({"subscription": subscription})).json();
    (sandbox, mock, phone)
}

fn await_dropped(sandbox: &Sandbox) {
    let is_dropped = || !sandbox.read(sandbox.state.join("keys/push.json")).contains(PATH);
    eventually("the subscription is dropped", || is_dropped().then_some(()));
    assert!(sandbox.fails(&["notify", "test"]).contains("No route"));
}

#[test]
fn a_push_is_signed_encrypted_and_withdrawn() {
    let (mut sandbox, mock, phone) = subscribed("push.contact = \"me@example.com\"");
    let id = park_event(&sandbox, &sandbox.pre_edit(CI, "cargo test", "cargo unseen"));
    let ring = mock.await_calls(PATH, 1).remove(0);
    let (title, body) = ("Claude Code asks in project", &sandbox.request()["headline"]);
    assert_eq!(
        received(&ring),
        json!({"tag": id, "title": title, "body": body, "url": format!("/#{id}"), "withdraw": []})
    );
    assert!(!crate::sandbox::text(&ring.body).contains("project"));
    assert_eq!(vapid(&ring).unwrap().0["sub"], "mailto:me@example.com");
    assert_eq!(phone.get("push").json()["key"], vapid(&ring).unwrap().1);

    sandbox.approve();
    // A withdrawal rides along with the first notice that is sent after the courier has come to it.
    let mut sent = 1;
    eventually("a later notice withdraws it", || {
        park(&sandbox, &publish(sent));
        sent += 1;
        (received(&mock.await_calls(PATH, sent)[sent - 1])["withdraw"] == json!([id])).then_some(())
    });
    assert!(mock.calls(PATH).iter().all(|call| received(call)["title"].is_string()), "no push is silent");

    sandbox.restart();
    assert!(sandbox.ok(&["notify", "test"]).contains("Push to Phone: accepted"));
    let test = mock.calls(PATH).into_iter().find(|call| received(call)["tag"] == "test").unwrap();
    assert_eq!(vapid(&test).unwrap().1, vapid(&ring).unwrap().1, "the key outlasts a restart");
}

#[test]
fn the_longest_notice_fits_a_push() {
    let (sandbox, mock, _) = subscribed("push.detail = \"diff\"");
    park(&sandbox, &publish(format!("'{}'", "\"".repeat(9000))));
    assert!(received(&mock.await_calls(PATH, 1)[0])["body"].as_str().unwrap().ends_with("\"\"…"));
}

#[test]
fn a_subscription_that_the_service_has_ended_is_dropped() {
    for status in [404, 410] {
        let (sandbox, mock, _) = subscribed("");
        mock.fail_once(PATH, (status, json!({"reason": "Unregistered"})));
        park(&sandbox, &publish(1));
        await_dropped(&sandbox);
        assert_eq!(mock.calls(PATH).len(), 1);
    }
}

#[test]
fn a_revoked_device_is_sent_nothing_more() {
    let (sandbox, mock, _) = subscribed("");
    let device = &sandbox.json(&["approver", "list", "--json"])[1];
    sandbox.signed(&["approver", "revoke", device["id"].as_str().unwrap()]);
    park(&sandbox, &publish(1));
    await_dropped(&sandbox);
    assert!(mock.calls(PATH).is_empty());
}

#[test]
fn a_device_can_turn_it_off() {
    let (sandbox, _mock, phone) = subscribed("");
    phone.post("push", json!({"subscription": null})).json();
    await_dropped(&sandbox);
}

#[test]
fn a_failing_service_is_reported_and_tried_again() {
    let (sandbox, mock, _) = subscribed("");
    mock.fail_once(PATH, (503, json!({"message": format!("no backend for {PATH}")})));
    let id = park(&sandbox, &publish(1));
    mock.await_calls(PATH, 1);
    eventually("the failure is logged", || sandbox.daemon_log().contains("503").then_some(()));
    assert_eq!(received(&mock.await_calls(PATH, 2)[1])["tag"], id);
    await_no_failure(&sandbox);

    mock.keep_failing(PATH, Some((403, json!({"reason": "VapidPkHashMismatch"}))));
    park(&sandbox, &publish(2));
    let said = await_problem(&sandbox, "Push to Phone is failing") + &sandbox.daemon_log();
    assert!(said.contains("VapidPkHashMismatch") && !said.contains("a-device-secret"), "{said}");
}
