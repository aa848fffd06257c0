//! Against the Messages API and chat completions, each with its documented checks and errors.

use approvald_core::{Home, client};
use approvald_schema::wire::{NotifyQuery, Query};
use serde_json::{Value, json};

use super::mock::{Answer, Call, Mock};
use super::{await_no_failure, await_problem, park, park_event, publish, start};
use crate::sandbox::{CI, Sandbox, eventually, text, with};

const KEY: &str = "not-a-real-model-key";

fn question(call: &Call) -> Value {
    let asked = call.json();
    serde_json::from_str(asked["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap()).unwrap()
}

/// Judges by words in the command.
fn opinion(call: &Call) -> String {
    let command = question(call)["command"].as_str().unwrap().to_owned();
    let (risk, recommendation) = match &command {
        command if command.contains("garbled") => return "I would rather not say.".to_owned(),
        command if command.contains("risky") => ("critical", "review"),
        command if command.contains("unwise") => ("medium", "deny"),
        _ => ("low", "approve"),
    };
    let modifies = if risk == "low" { vec![] } else { vec![format!("{risk} thing")] };
    json!({"summary": format!("Runs {command}"), "modifies": modifies, "risk": risk, "recommendation": recommendation})
        .to_string()
}

fn anthropic_error(status: u16, kind: &str, message: &str) -> Answer {
    (status, json!({"type": "error", "error": {"type": kind, "message": message}}))
}

fn anthropic(call: &Call) -> Answer {
    let asked = call.json();
    let is_valid = call.header("anthropic-version") == "2023-06-01"
        && asked["max_tokens"].is_u64()
        && asked["messages"].as_array().unwrap().iter().all(|message| message["role"] == "user");
    if call.path != "/v1/messages" || asked["model"] != "judge" {
        anthropic_error(404, "not_found_error", "Not found")
    } else if call.header("x-api-key") != KEY {
        anthropic_error(401, "authentication_error", "invalid x-api-key")
    } else if !is_valid {
        anthropic_error(400, "invalid_request_error", "Field required")
    } else {
        let thought = json!({"type": "thinking", "thinking": "{", "signature": "x"});
        let content = json!([thought, {"type": "text", "text": format!("```json\n{}\n```", opinion(call))}]);
        (200, json!({"type": "message", "role": "assistant", "content": content, "stop_reason": "end_turn"}))
    }
}

fn openai(call: &Call) -> Answer {
    let error =
        |status, message: String| (status, json!({"error": {"message": message, "type": "invalid_request_error"}}));
    let (asked, key) = (call.json(), call.header("authorization"));
    if call.path != "/v1/chat/completions" || asked["model"] != "judge" {
        error(404, "model not found".to_owned())
    } else if key != format!("Bearer {KEY}") {
        error(401, format!("Incorrect API key provided: {}", key.trim_start_matches("Bearer ")))
    } else if asked["response_format"]["type"] == "json_object" && !asked["messages"].to_string().contains("JSON") {
        error(400, "'messages' must contain the word 'json'".to_owned())
    } else {
        let message = json!({"role": "assistant", "content": opinion(call)});
        (
            200,
            json!({"object": "chat.completion", "choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}),
        )
    }
}

/// `path` ends the base address.
fn advised(api: &str, path: &str, settings: &str) -> (Sandbox, Mock) {
    let model = Mock::start(if api == "anthropic" { anthropic } else { openai });
    let url = format!("{}{path}", model.url);
    let sandbox =
        start(&format!("[advice]\napi = {api:?}\nmodel = \"judge\"\nurl = {url:?}\nkey_file = \"~/key\"\n{settings}"));
    sandbox.write(sandbox.home.join("key"), format!("{KEY}\n"));
    (sandbox, model)
}

fn advice_now(sandbox: &Sandbox, id: &str) -> Value {
    client::ask(&Home::new(&sandbox.state), &Query::Notify(NotifyQuery::Advice { request: id.parse().unwrap() }))
        .unwrap()
}

#[track_caller]
fn advice(sandbox: &Sandbox, id: &str) -> Value {
    eventually("the advice is there", || {
        Some(advice_now(sandbox, id)).filter(|it| !it.is_null() && it["state"] != "waiting")
    })
}

#[test]
fn either_api_gives_an_opinion_from_one_masked_question() {
    for (api, path) in [("anthropic", ""), ("anthropic", "/v1/"), ("openai", "/v1"), ("openai", "")] {
        let (sandbox, model) = advised(api, path, "");
        let input =
            json!({"command": "ls && NPM_TOKEN=unseen123 npm publish --tag unwise", "description": "unseen plea"});
        let id = park_event(&sandbox, &sandbox.pre("Bash", input));
        let expected = json!({
            "state": "given", "model": "judge", "summary": "Runs ls && NPM_TOKEN=•••••• npm publish --tag unwise",
            "modifies": ["medium thing"], "risk": "medium", "recommendation": "deny",
        });
        assert_eq!(advice(&sandbox, &id), expected);
        let [call] = &model.calls("")[..] else { panic!("not one question") };
        assert!(!text(&call.body).contains("unseen"), "{}", text(&call.body));
        let parts = &question(call)["parts"];
        assert_eq!([&parts[0]["level"], &parts[1]["level"], &parts[1]["after"]], ["low", "high", "&&"]);
        assert!(sandbox.ok(&["notify", "test"]).contains("Second opinion: judge rates a forced push low"));
    }
}

#[test]
fn it_comes_after_the_card_and_changes_no_verdict() {
    let (sandbox, model) = advised("anthropic", "", "");
    model.hang(true);
    let harmless = park(&sandbox, &publish("fine"));
    model.await_calls("", 1);
    assert_eq!(advice_now(&sandbox, &harmless)["state"], "waiting");
    model.hang(false);
    assert_eq!(advice(&sandbox, &harmless)["recommendation"], "approve");
    sandbox.send(&sandbox.pre_bash(&publish("fine"))).denies("parked");

    let unwise = park(&sandbox, &publish("unwise"));
    assert_eq!(advice(&sandbox, &unwise)["recommendation"], "deny");
    let card = sandbox.ok(&["pending", &unwise]);
    assert!(card.contains("Advice") && card.contains("judge") && card.contains("medium thing"), "{card}");
    sandbox.signed(&["approve", &unwise]);
    sandbox.send(&sandbox.pre_bash(&publish("unwise"))).allows();
}

#[test]
fn ten_parts_are_one_question_and_more_are_merged_by_the_worst() {
    let (sandbox, model) = advised("openai", "", "");
    let chain = |count: usize| {
        let tag = |index: usize| {
            ["fine", "unwise", "risky"].get(index).map_or(index.to_string(), |tag: &&str| tag.to_string())
        };
        (0..count).map(|index| publish(tag(index))).collect::<Vec<_>>().join(" && ")
    };
    advice(&sandbox, &park(&sandbox, &chain(10)));
    assert_eq!(model.calls("").len(), 1);

    let merged = advice(&sandbox, &park(&sandbox, &chain(11)));
    let sizes: Vec<usize> =
        model.calls("").iter().map(|call| question(call)["parts"].as_array().unwrap().len()).collect();
    assert_eq!(sizes, [10, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]);
    assert_eq!([&merged["risk"], &merged["recommendation"]], ["critical", "deny"]);
    let summary = merged["summary"].as_str().unwrap();
    assert!(summary.starts_with("The riskiest of 11 parts is part 3: Runs npm publish --tag risky"), "{summary}");
    assert_eq!(merged["modifies"], json!(["critical thing", "medium thing"]));

    let unanswered = park(&sandbox, &format!("{} && echo garbled", chain(11)));
    assert_eq!(advice(&sandbox, &unanswered), json!({"state": "unavailable"}));
}

#[test]
fn the_cache_ignores_spacing_and_nothing_else() {
    let (sandbox, model) = advised("anthropic", "", "");
    let is_asked = |command: &str, fields: Value| {
        let before = model.calls("").len();
        let id = park_event(&sandbox, &with(&sandbox.pre_bash(command), fields));
        assert_eq!(advice(&sandbox, &id)["state"], "given");
        model.calls("").len() > before
    };
    assert!(is_asked("echo 'a b' && npm publish", json!({})));
    assert!(!is_asked("echo   'a b'&&npm  publish ", json!({})));
    assert!(is_asked("echo 'a b' || npm publish", json!({})));
    assert!(is_asked("echo 'a  b' && npm publish", json!({})));
    assert!(is_asked("echo 'a b' && npm publish >log", json!({})));
    assert!(is_asked("echo 'a b' && npm publish", json!({"cwd": sandbox.project.join("web")})));
    assert!(is_asked("echo 'a b'  && npm publish", json!({"session_id": "s2"})));
}

#[test]
fn an_edit_and_a_secret_files_content_are_not_sent() {
    let (sandbox, model) = advised("anthropic", "", "");
    let edit = park_event(&sandbox, &sandbox.pre_edit(CI, "cargo test", "cargo unseen"));
    let secret = park(&sandbox, "cat > .env <<'EOF'\nGREETING=unseen\nEOF");
    advice(&sandbox, &park(&sandbox, &publish(1)));
    assert_eq!([advice_now(&sandbox, &edit), advice_now(&sandbox, &secret)], [Value::Null, Value::Null]);
    assert!(model.calls("").iter().all(|call| !text(&call.body).contains("unseen")));
}

#[test]
fn a_busy_model_is_asked_once_more_and_any_failure_is_unavailable() {
    let (sandbox, model) = advised("anthropic", "", "");
    let state = |tag: &str| advice(&sandbox, &park(&sandbox, &publish(tag)))["state"].clone();
    model.fail_once("", anthropic_error(529, "overloaded_error", "Overloaded"));
    assert_eq!(state("one"), "given");
    (0..2).for_each(|_| model.fail_once("", anthropic_error(429, "rate_limit_error", "Slow down")));
    assert_eq!(state("two"), "unavailable");
    await_problem(&sandbox, "429: Slow down");
    model.fail_once("", (200, json!({"type": "message", "content": [], "stop_reason": "refusal"})));
    assert_eq!([state("three"), state("garbled")], ["unavailable", "unavailable"]);
    assert_eq!(state(" two"), "given", "a failure is not cached");
    await_no_failure(&sandbox);
}

#[test]
fn a_wrong_key_is_reported_without_the_key() {
    let (sandbox, _model) = advised("openai", "", "");
    sandbox.write(sandbox.home.join("key"), "another-key");
    assert_eq!(advice(&sandbox, &park(&sandbox, &publish(1)))["state"], "unavailable");
    let said =
        await_problem(&sandbox, "Incorrect API key") + &sandbox.fails(&["notify", "test"]) + &sandbox.daemon_log();
    assert!(!said.contains("another-key"), "{said}");
}

#[test]
fn a_silent_model_is_given_up_on() {
    let (sandbox, model) = advised("openai", "", "timeout = \"200ms\"");
    model.hang(true);
    assert_eq!(advice(&sandbox, &park(&sandbox, &publish(1)))["state"], "unavailable");
    await_problem(&sandbox, "did not answer within 200ms");
}
