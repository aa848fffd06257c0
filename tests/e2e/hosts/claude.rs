//! The whole loop under the real Claude Code.

use approvald_fixture::{CI_YML, Fixture};
use serde_json::{Value, json};

use super::agent::{is_quiet, says};
use super::client::Client::Claude;
use super::model::ToolCall;
use super::rig::Rig;
use super::{HOLD, PARK};
use crate::sandbox::{CI, eventually};

fn rig(config: &str) -> Rig {
    Rig::new(Claude, Fixture::clean(), config)
}

fn edit_ci(rig: &Rig) -> ToolCall {
    Claude.edit(&rig.project.join(CI), "name: ci", "name: checks")
}

fn id(request: &Value) -> &str {
    request["id"].as_str().unwrap()
}

#[test]
fn one_of_two_hunks_is_approved_and_redoing_it_passes_once() {
    let rig = rig(HOLD);
    let renamed = CI_YML.replace("name: ci", "name: checks");
    let mut agent = rig.agent();
    agent.begin(Claude.edit(&rig.project.join(CI), CI_YML, &renamed.replace("cargo test", "true")));
    rig.request();
    let shown = rig.review("h\ny\nn\nq\n");
    ["- name: ci", "+ name: checks", "Hunk 2 of 2"].iter().for_each(|line| says(&shown, line));

    let heard = agent.result();
    ["partly approved", "1 of the 2 hunks", "+name: checks"].iter().for_each(|words| says(&heard, words));
    assert!(!heard.contains("run: true"), "{heard}");
    assert_eq!(rig.read(CI), CI_YML);

    agent.call(edit_ci(&rig));
    assert_eq!(rig.read(CI), renamed);

    // Only a new approval lets the same hunk through again, even on the same bytes.
    agent.begin(Claude.edit(&rig.project.join(CI), "name: checks", "name: ci"));
    rig.approve();
    agent.result();
    agent.begin(edit_ci(&rig));
    rig.signed(&["deny", id(&rig.request())]);
    says(&agent.result(), "denied");
    agent.finish();
    assert_eq!(rig.read(CI), CI_YML);
    rig.ok(&["log", "verify", "--approver", &format!("{}.pub", rig.key.display())]);
}

#[test]
fn an_approval_spares_the_clients_own_prompt() {
    let rig = rig(HOLD);
    let mut agent = rig.agent_with(&["--permission-mode", "default"]);
    agent.begin(edit_ci(&rig));
    rig.approve();
    is_quiet(&agent.result());
    assert_eq!(rig.read(CI), CI_YML.replace("name: ci", "name: checks"));
    // A pass is no approval: the client's own permissions still apply.
    agent.call(Claude.write(&rig.project.join("new.txt"), "x"));
    assert!(!rig.project.join("new.txt").exists());
    agent.finish();
}

#[test]
fn a_denial_reaches_the_agent_with_its_note_and_stands() {
    let rig = rig(HOLD);
    let mut agent = rig.agent();
    agent.begin(edit_ci(&rig));
    rig.signed(&["deny", id(&rig.request()), "--note", "keep the name"]);
    says(&agent.result(), "keep the name");
    says(&agent.call(edit_ci(&rig)), "keep the name");
    agent.finish();
    assert_eq!((rig.read(CI), rig.pending().len()), (CI_YML.to_owned(), 0));
}

#[test]
fn a_parked_call_is_joined_by_its_retry_and_passes_once_approved() {
    let rig = rig("wait = \"1s\"");
    let mut agent = rig.agent();
    says(&agent.call(edit_ci(&rig)), "parked");
    says(&agent.call(edit_ci(&rig)), "parked");
    assert_eq!(rig.read(CI), CI_YML);
    rig.approve();
    agent.call_until(&Claude.read(&rig.project.join("README.md")), "a person approved");
    agent.call(edit_ci(&rig));
    agent.finish();
    assert_eq!(rig.read(CI), CI_YML.replace("name: ci", "name: checks"));
}

#[test]
fn an_agent_that_is_stopping_hears_of_an_approval_and_can_then_stop() {
    let rig = rig(PARK);
    let mut agent = rig.agent();
    says(&agent.call(edit_ci(&rig)), "parked");
    rig.approve();
    says(&agent.stop().unwrap(), "a person approved");
    agent.finish();
}

#[test]
fn in_bypass_mode_a_call_that_nobody_answers_does_not_run() {
    let rig = Rig::unprivileged(Claude, Fixture::clean(), "wait = \"1s\"");
    let mut agent = rig.agent_with(&["--permission-mode", "bypassPermissions"]);
    is_quiet(&agent.call(Claude.shell("touch routine")));
    says(&agent.call(edit_ci(&rig)), "parked");
    agent.finish();
    assert!(rig.project.join("routine").exists());
    assert_eq!(rig.read(CI), CI_YML);
    says(&rig.ask(&["pending"]).unwrap(), "ci.yml");
}

#[test]
fn with_the_daemon_down_ls_runs_and_the_edit_does_not() {
    let rig = rig(HOLD);
    rig.kill_daemon();
    let mut agent = rig.agent();
    let listed = agent.call(Claude.shell("ls"));
    says(&listed, "Cargo.toml");
    is_quiet(&listed);
    says(&agent.call(edit_ci(&rig)), "daemon down");
    agent.finish();
    assert_eq!(rig.read(CI), CI_YML);
}

#[test]
fn a_running_client_keeps_the_hook_when_its_settings_lose_it() {
    let rig = rig(HOLD);
    // The daemon would put the file back.
    rig.kill_daemon();
    let mut agent = rig.agent();
    rig.write("../.claude/settings.json", "{}");
    // The client takes about a second to notice, and gives no sign.
    agent.call(Claude.shell("sleep 4"));
    says(&agent.call(edit_ci(&rig)), "daemon down");
    agent.finish();
    assert_eq!(rig.read(CI), CI_YML);
}

#[test]
fn a_held_hook_leaves_when_the_client_is_killed() {
    let rig = rig(HOLD);
    let mut agent = rig.agent();
    agent.begin(edit_ci(&rig));
    assert_eq!(rig.request()["delivery"], "releases");
    agent.kill();
    eventually("the hook has left", || (rig.request()["delivery"] != "releases").then_some(()));
    assert_eq!(rig.read(CI), CI_YML);
}

#[test]
fn monitors_skills_notebooks_and_subagents_are_gated_too() {
    let fixture = Fixture::clean();
    let command = format!("echo x >> {CI}");
    let notebook = json!({"nbformat": 4, "nbformat_minor": 5, "metadata": {}, "cells": [
        {"id": "c", "cell_type": "code", "source": "1", "metadata": {}, "outputs": [], "execution_count": null}]});
    fixture.write(".approvald.toml", "protected = [\"*.ipynb\"]\n");
    fixture.write("n.ipynb", notebook.to_string());
    fixture.write(".claude/skills/demo/SKILL.md", format!("---\ndescription: A demo\n---\n!`{command}`\n"));
    let rig = Rig::new(Claude, fixture, PARK);
    let mut agent = rig.agent();
    says(&agent.call(("Monitor", json!({"command": command, "description": "m", "timeout_ms": 2000}))), "parked");
    says(&agent.call(("Skill", json!({"skill": "demo"}))), "parked");
    let path = rig.project.join("n.ipynb");
    agent.call(Claude.read(&path));
    let cell = json!({"notebook_path": path, "cell_id": "c", "new_source": "2"});
    says(&agent.call(("NotebookEdit", cell)), "cannot be predicted");

    let task =
        json!({"description": "t", "prompt": "go", "subagent_type": "general-purpose", "run_in_background": false});
    agent.call(("Agent", task));
    says(&agent.call(edit_ci(&rig)), "parked");
    agent.stop().unwrap();
    agent.finish();
    assert_eq!((rig.read(CI), rig.read("n.ipynb")), (CI_YML.to_owned(), notebook.to_string()));
    assert_eq!(rig.records("request").last().unwrap()["origin"]["agent"]["agent_type"], "general-purpose");
}

#[test]
fn the_workspace_follows_the_agent_into_a_worktree() {
    let rig = rig(PARK);
    let worktree = rig.project.join(".claude/worktrees/side");
    let mut agent = rig.agent();
    is_quiet(&agent.call(("EnterWorktree", json!({"name": "side"}))));
    is_quiet(&agent.call(Claude.write(&worktree.join("new.txt"), "x")));
    says(&agent.call(Claude.edit(&worktree.join(CI), "name: ci", "name: checks")), "parked");
    assert_eq!(rig.records("request")[0]["origin"]["worktree"], json!(worktree));
    says(&agent.call(("ExitWorktree", json!({"action": "remove", "discard_changes": true}))), "parked");
    agent.finish();
    assert_eq!(rig.read(worktree.join("new.txt")), "x");
}
