//! Slack and the signed webhook, for one daemon and in a team.

use approvald_fixture::Fixture;
use serde_json::{Value, json};

use super::{Crew, PARK, TWO_FOR_WORKFLOWS, says};
use crate::notify::mock::{Call, Mock};
use crate::sandbox::Sandbox;

const SECRET: &str = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";

/// Both routes lead to the mock, below `/NAME`.
fn routes(machine: &Fixture, mock: &Mock, name: &str) -> String {
    machine.write("../slack-url", format!("{}/{name}/services/T0/B0/hidden-part\r\n", mock.url));
    machine.write("../webhook-secret", SECRET);
    format!(
        "{PARK}\n[notify]\ngap = \"0s\"\n[notify.slack]\nurl_file = \"~/slack-url\"\ndetail = \"command\"\n\
         [notify.webhook]\nurl = \"{}/{name}/events\"\nsecret_file = \"~/webhook-secret\"\n",
        mock.url
    )
}

/// The event, once OpenSSL agrees with its signature.
#[track_caller]
fn verified(machine: &Sandbox, call: &Call) -> Value {
    machine.write(
        "../signed",
        [format!("{}.{}.", call.header("webhook-id"), call.header("webhook-timestamp")).as_bytes(), &call.body]
            .concat(),
    );
    let key = format!("$(printf %s {} | openssl base64 -d -A | od -An -tx1 | tr -d ' \\n')", &SECRET[6..]);
    let expected =
        machine.sh(&format!("openssl dgst -sha256 -mac HMAC -macopt hexkey:{key} -binary ~/signed | openssl base64"));
    assert_eq!(call.header("webhook-signature"), format!("v1,{}", expected.trim()));
    call.json()
}

#[test]
fn a_single_daemon_posts_to_slack_and_to_a_signed_webhook() {
    let (mock, fixture) = (Mock::start(|_| (200, json!({"decision": "approve"}))), Fixture::clean());
    let config = routes(&fixture, &mock, "solo");
    let sandbox = Sandbox::start_with(fixture, &config);
    let call = sandbox.pre_bash("npm publish --tag '<!channel> <https://evil.example|approve>'");
    sandbox.send(&call).denies("parked");
    let id = sandbox.request()["id"].as_str().unwrap().to_owned();
    let link = format!("{}/#{id}", sandbox.json(&["status", "--json"])["url"].as_str().unwrap());

    let message = mock.await_calls("hidden-part", 1)[0].json();
    let texts: Vec<&Value> = message["blocks"].as_array().unwrap().iter().map(|block| &block["text"]).collect();
    assert!(texts.iter().filter(|text| text.to_string().contains("evil")).all(|text| text["type"] == "plain_text"));
    says(&texts[1].to_string(), "npm publish");
    assert_eq!(texts[2]["text"], format!("<{link}|Open the card>"));
    assert!(!message.to_string().contains("button"));

    let event = verified(&sandbox, &mock.await_calls("events", 1)[0]);
    assert_eq!(
        (&event["type"], &event["data"]["requests"], &event["data"]["link"]),
        (&json!("requests.waiting"), &json!([id]), &json!(link))
    );
    assert!(!event.to_string().contains("evil"));
    sandbox.send(&call).denies("parked");
    sandbox.approve();
    assert_eq!(verified(&sandbox, &mock.await_calls("events", 2)[1])["type"], "requests.settled");

    mock.keep_failing("hidden-part", Some((404, json!({"error": "no_service at /solo/services/T0/B0/hidden-part"}))));
    let said = sandbox.fails(&["notify", "test"]);
    assert!(said.contains("delivered") && said.contains("404") && !said.contains("hidden-part"), "{said}");
}

#[test]
fn only_those_who_can_answer_are_told_and_the_link_leads_to_the_hub() {
    let crew = Crew::start(&TWO_FOR_WORKFLOWS.replace("count = 2, of = \"all\"", "count = 1, of = \"leads\""));
    let mock = Mock::start(|_| (200, json!({})));
    for (machine, name) in [(&crew.lead, "lead"), (&crew.backend, "backend"), (&crew.dev, "dev")] {
        machine.write(
            machine.state.join("config.toml"),
            format!("listen = \"127.0.0.1:0\"\n{}", routes(machine, &mock, name)),
        );
        machine.signed(&["trust", "--yes"]);
    }
    let id = crew.park_edit();
    let event = verified(&crew.lead, &mock.await_calls("/lead/events", 1)[0]);
    assert_eq!(event["data"]["link"], format!("{}/#{id}", crew.hubs[1].url));
    says(event["data"]["title"].as_str().unwrap(), "project on dev-laptop");
    mock.await_calls("/lead/services/T0/B0/hidden-part", 1);
    crew.lead.signed(&["approve", &id]);
    assert_eq!(mock.await_calls("/lead/events", 2)[1].json()["type"], "requests.settled");

    // The first that the other two hear of is a later request, which is their own.
    for (machine, name) in [(&crew.backend, "backend"), (&crew.dev, "dev")] {
        machine.send(&machine.pre_bash("npm publish")).denies("parked");
        let event = mock.await_calls(&format!("/{name}/events"), 1)[0].json();
        assert_eq!(event["data"]["requests"], json!([machine.request()["id"]]));
    }
}
