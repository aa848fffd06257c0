//! The hosts' own permission prompts, relayed. With nobody at the keyboard, a prompt that stands is a refusal.

use approvald_fixture::Fixture;
use serde_json::json;

use super::agent::{Agent, says};
use super::client::Client;
use super::model::ToolCall;
use super::rig::Rig;
use super::{HOLD, for_each_client};

fn prompting(rig: &Rig) -> Agent<'_> {
    rig.agent_with(if rig.client == Client::Codex { &["-s", "read-only"] } else { &["--permission-mode", "default"] })
}

/// Routine to approvald, and yet the client asks.
fn touch(client: Client, file: &str) -> ToolCall {
    let (tool, mut input) = client.shell(&format!("touch {file}"));
    if client == Client::Codex {
        (input["sandbox_permissions"], input["justification"]) = (json!("require_escalated"), json!("To write"));
    }
    (tool, input)
}

fn a_relayed_prompt_is_answered_and_logged(client: Client) {
    let rig = Rig::new(client, Fixture::clean(), &format!("{HOLD}\nrelay_prompts = true"));
    let mut agent = prompting(&rig);
    agent.begin(touch(client, "wanted"));
    rig.approve();
    agent.result();
    agent.begin(touch(client, "unwanted"));
    rig.signed(&["deny", rig.request()["id"].as_str().unwrap(), "--note", "not that one"]);
    says(&agent.result(), "not that one");
    agent.finish();
    assert!(rig.project.join("wanted").exists() && !rig.project.join("unwanted").exists());
    assert_eq!(rig.records("request").iter().map(|request| &request["topic"]).collect::<Vec<_>>(), ["prompt"; 2]);
    rig.ok(&["log", "verify"]);
}

fn with_no_answer_the_clients_own_prompt_stands(client: Client) {
    for (config, requests) in [("wait = \"1s\"\nrelay_prompts = true", 1), (HOLD, 0)] {
        let rig = Rig::new(client, Fixture::clean(), config);
        let mut agent = prompting(&rig);
        let heard = agent.call(touch(client, "unanswered"));
        agent.finish();
        assert!(!heard.contains("approvald") && !rig.project.join("unanswered").exists(), "{heard}");
        assert_eq!((rig.records("request").len(), rig.pending().len()), (requests, 0));
    }
}

for_each_client!(a_relayed_prompt_is_answered_and_logged: Claude, Codex);
for_each_client!(with_no_answer_the_clients_own_prompt_stands: Claude, Codex);
