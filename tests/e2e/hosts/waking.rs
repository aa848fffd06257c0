//! An answer reaches a real client whose turn has ended.

use std::io::Write;

use approvald_fixture::Fixture;
use serde_json::{Value, json};

use super::agent::{Agent, says};
use super::client::Client::{self, Claude, OpenCode};
use super::rig::Rig;
use super::{HOLD, PARK};
use crate::sandbox::eventually;

/// Gated, and harmless if it ran unasked.
const COMMAND: &str = "echo done >> ~/outside.txt";

fn await_idleness(rig: &Rig) {
    eventually("the hook waits", || {
        rig.read(rig.state.join("daemon.log")).contains("an idle agent waits").then_some(())
    });
}

/// Parks the command, ends the turn, approves, and has the woken agent run it.
fn is_woken_to_run_the_command(rig: &Rig, client: Client, agent: &mut Agent) {
    says(&agent.call(client.shell(COMMAND)), "parked");
    agent.go_idle();
    await_idleness(rig);
    rig.approve();
    says(&agent.result(), "it will pass, once");
    agent.call(client.shell(COMMAND));
    assert_eq!(rig.read("../outside.txt"), "done\n");
}

#[test]
fn an_approval_starts_a_new_turn_of_an_idle_claude_code() {
    let rig = Rig::new(Claude, Fixture::clean(), PARK);
    let streams = ["-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"];
    let mut agent = rig.resident(&[&streams[..], Claude.unattended()].concat());
    writeln!(agent.input(), "{}", json!({"type": "user", "message": {"role": "user", "content": "go"}})).unwrap();
    agent.result();
    is_woken_to_run_the_command(&rig, Claude, &mut agent);
    assert!(agent.output().contains(r#""type":"result""#), "the first turn never ended");
}

#[test]
fn a_headless_claude_code_stays_for_an_answer() {
    let rig = Rig::new(Claude, Fixture::clean(), HOLD);
    rig.ask(&["away"]).unwrap();
    let mut agent = rig.agent();
    is_woken_to_run_the_command(&rig, Claude, &mut agent);
    agent.finish();
}

#[test]
fn a_headless_claude_code_leaves_after_the_wait_and_the_command_on_the_card_resumes_it() {
    let rig = Rig::new(Claude, Fixture::clean(), "wait = \"1s\"");
    let mut agent = rig.agent();
    says(&agent.call(Claude.shell(COMMAND)), "parked");
    agent.finish();

    let resume = eventually("the card has the command", || rig.request()["resume"].as_str().map(str::to_owned));
    let arguments = resume.strip_prefix(&format!("cd {} && claude ", rig.project.display())).unwrap();
    rig.approve();
    let mut agent =
        rig.resident(&[&["-p"][..], &arguments.split(' ').collect::<Vec<_>>(), Claude.unattended()].concat());
    agent.prompt_and_close("go on");
    says(&agent.result(), "it will pass, once");
    agent.call(Claude.shell(COMMAND));
    agent.finish();
    assert_eq!(rig.read("../outside.txt"), "done\n");
}

#[test]
fn an_approval_starts_a_new_turn_of_an_idle_opencode() {
    let rig = Rig::new(OpenCode, Fixture::clean(), PARK);
    let mut agent = rig.resident(&["serve", "--hostname", "127.0.0.1", "--port", "0"]);
    let listens = || Some(agent.output().split_once("listening on ")?.1.split_once('\n')?.0.to_owned());
    let url = eventually("the client listens", listens);
    let http: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let session: Value =
        http.post(format!("{url}/session")).send_json(json!({})).unwrap().body_mut().read_json().unwrap();
    let prompt = json!({"parts": [{"type": "text", "text": "go"}]});
    http.post(format!("{url}/session/{}/prompt_async", session["id"].as_str().unwrap())).send_json(prompt).unwrap();
    agent.result();
    is_woken_to_run_the_command(&rig, OpenCode, &mut agent);
}
