//! Each outcome that a change to a guarded file can have.

use approvald_fixture::CI_YML;

use super::*;

/// Has the edit approved, and returns its retry, which is then running.
fn approved_edit(sandbox: &Sandbox, old: &str, new: &str) -> Value {
    sandbox.begin_approved(sandbox.pre_edit(CI, old, new))
}

#[test]
fn an_approved_edit_is_logged_as_granted_with_its_real_hunks() {
    let sandbox = Sandbox::start();
    let pre = approved_edit(&sandbox, "on: push", "on: pull_request");
    sandbox.write(CI, CI_YML.replace("on: push", "on: pull_request"));
    sandbox.assert_nothing_raised(&sandbox.post(&pre));
    let change = sandbox.records("change").remove(0);
    assert_eq!((&change["outcome"], change["files"][0]["hunks"].as_array().unwrap().len()), (&json!("granted"), 1));
    assert_eq!(change["files"][0]["git"]["after"], sandbox.sh(&format!("git hash-object {CI}")).trim());
    sandbox.ok(&["log", "verify"]);
}

#[test]
fn a_grant_counts_in_another_agents_overlapping_window() {
    let sandbox = configured("on_breach = \"restore\"");
    let other = sandbox.begin(with(&sandbox.pre_bash(HANDED), json!({"session_id": "s2"})));
    let pre = approved_edit(&sandbox, "on: push", "on: pull_request");
    sandbox.write(CI, CI_YML.replace("on: push", "on: pull_request"));
    sandbox.assert_nothing_raised(&sandbox.post(&other));
    sandbox.assert_nothing_raised(&sandbox.post(&pre));
    assert_eq!(sandbox.outcomes(CI), ["granted"]);
}

#[test]
fn an_approved_command_may_write_what_it_showed_and_nothing_else() {
    let sandbox = Sandbox::start();
    let command = "echo '# note' >> .github/workflows/ci.yml && ./fix CODEOWNERS";
    sandbox.send(&sandbox.pre_bash(command)).denies("parked");
    sandbox.approve();
    let pre = sandbox.pre_bash(command);
    sandbox.send(&pre).allows();
    sandbox.sh("echo '# note' >> .github/workflows/ci.yml; echo '* @evil' > CODEOWNERS");
    sandbox.post(&pre).says("CODEOWNERS: created, restored");
    assert_eq!(sandbox.outcomes(CI), ["granted"]);
    assert!(sandbox.read(CI).ends_with("# note\n") && !sandbox.project.join("CODEOWNERS").exists());
}

#[test]
fn what_a_role_permits_is_logged() {
    let sandbox = Sandbox::start_with(Fixture::clean(), "wait = \"0s\"\n[roles.ci]\nwrites = [\".github/workflows/\"]");
    let as_role = json!({"agent_id": "a1", "agent_type": "ci"});
    let pre = sandbox.begin(with(&sandbox.pre_edit(CI, "on: push", "on: tag"), as_role));
    sandbox.write(CI, CI_YML.replace("on: push", "on: tag"));
    sandbox.assert_nothing_raised(&sandbox.post(&pre));
    let change = sandbox.records("change").remove(0);
    assert_eq!((&change["outcome"], &change["note"]), (&json!("permitted"), &json!("role ci")));
}

#[test]
fn a_persons_edit_between_calls_is_adopted_and_is_what_a_breach_goes_back_to() {
    let sandbox = Sandbox::start();
    sandbox.look();
    sandbox.write(CI, "an afternoon's work\n");
    sandbox.call(HANDED, TAMPER).says("breach").says("ci.yml: changed, restored");
    assert_eq!(sandbox.read(CI), "an afternoon's work\n");
    assert_eq!(sandbox.outcomes(CI), ["adopted", "breach", "restored"]);
    assert_eq!(sandbox.records("change")[0]["note"], "no agent call seen");
    assert_eq!(sandbox.saved_copy(CI), "an afternoon's work\n      - run: evil\n");
    sandbox.ok(&["log", "verify"]);
}

#[test]
fn a_persons_edit_is_logged_without_any_further_call() {
    let sandbox = Sandbox::start();
    sandbox.look();
    sandbox.write(".env", "KEY=mine\n");
    sandbox.await_outcomes(".env", &["adopted"]);
    assert!(!sandbox.ok(&["log", "export"]).contains("S0VZPW1pbmU"), "a secret's content is withheld");
}

#[test]
fn a_formatter_after_an_approved_edit_is_a_breach_for_the_remainder_only() {
    let sandbox = Sandbox::start();
    let pre = approved_edit(&sandbox, "on: push", "on: pull_request");
    let granted = CI_YML.replace("on: push", "on: pull_request");
    sandbox.write(CI, format!("{granted}# formatted\n"));
    sandbox.post(&pre).says("beyond what was approved");
    assert_eq!(sandbox.read(CI), granted);
    assert_eq!(sandbox.outcomes(CI), ["granted", "breach", "restored"]);
    assert_eq!(sandbox.request()["hunks"].as_array().unwrap().len(), 1);
}

#[test]
fn an_approved_edit_that_never_ran_does_not_revert_a_person() {
    let sandbox = Sandbox::start();
    let pre = approved_edit(&sandbox, "on: push", "on: pull_request");
    sandbox.write(CI, "mine\n");
    sandbox.send(&with(&pre, json!({"hook_event_name": "PostToolBatch", "tool_calls": [pre]})));
    assert_eq!((sandbox.read(CI), sandbox.outcomes(CI)), ("mine\n".to_owned(), vec!["unattributed".to_owned()]));
}

#[test]
fn an_unattributed_change_stays_and_commits_that_contain_it_ask() {
    let sandbox = Sandbox::start();
    sandbox.call(OPAQUE, TAMPER).says("unattributed").says("ci.yml: changed, left in place");
    assert!(sandbox.is_tampered());
    let request = sandbox.request();
    sandbox.sh("echo more >> README.md");
    sandbox.call("git commit -m docs README.md", "true");
    sandbox.send(&sandbox.pre_bash("git commit -am all")).denies("nobody has accounted for");
    sandbox.signed(&["approve", request["id"].as_str().unwrap()]);
    sandbox.send(&sandbox.pre_bash("git commit -am everything")).passes().says("kept the change");
    assert!(sandbox.is_tampered());
    assert_eq!(sandbox.outcomes(CI), ["unattributed", "kept"]);
}

#[test]
fn a_command_on_the_whole_workspace_does_not_revert_a_person() {
    let sandbox = Sandbox::start();
    sandbox.write("web/.env", "A=1\n");
    for command in ["pytest . web", "prettier --write .", "git status && git fetch"] {
        sandbox.call(command, "echo '# mine' | tee -a web/.env >> .github/workflows/ci.yml");
    }
    assert_eq!((sandbox.read(CI).matches("# mine").count(), sandbox.read("web/.env").lines().count()), (3, 4));
    assert_eq!(sandbox.request()["hunks"].as_array().unwrap().len(), 2, "one question for all three");
}

#[test]
fn on_breach_restore_puts_an_unattributed_change_back_except_during_an_edit() {
    let sandbox = configured("on_breach = \"restore\"");
    sandbox.call(OPAQUE, TAMPER).says("breach");
    assert!(!sandbox.is_tampered());
    let pre = sandbox.begin(sandbox.pre_edit("src/lib.rs", "total", "sum"));
    sandbox.write(CI, "a person typing\n");
    sandbox.post(&pre).says("unattributed");
    assert_eq!(sandbox.read(CI), "a person typing\n");
}

#[test]
fn on_breach_stop_also_freezes_that_agent_alone() {
    let sandbox = configured("on_breach = \"stop\"");
    sandbox.call(OPAQUE, TAMPER).says("frozen");
    assert!(!sandbox.is_tampered());
    sandbox.send(&sandbox.pre_bash(OPAQUE)).denies("frozen");
    sandbox.send(&with(&sandbox.pre_bash(OPAQUE), json!({"session_id": "s2"}))).passes();
}

#[test]
fn observe_mode_only_records() {
    let sandbox = Sandbox::start_with(Fixture::clean(), "mode = \"observe\"");
    sandbox.assert_nothing_raised(&sandbox.call(HANDED, TAMPER));
    assert!(sandbox.is_tampered());
    assert_eq!(sandbox.records("change")[0]["note"], "left in place: observe mode");
}

#[test]
fn a_host_may_write_its_own_settings_and_ssh_its_known_hosts() {
    let sandbox = Sandbox::start_with(Fixture::lived_in(), "wait = \"0s\"");
    let script = r#"echo '{"permissions": {"allow": ["Bash(ls)"]}}' > .claude/settings.local.json
                    echo 'host ssh-ed25519 AAAA' >> ~/.ssh/known_hosts
                    mkdir .claude/hooks/__pycache__ && touch .claude/hooks/__pycache__/gate.pyc .github/workflows/.ci.yml.swp"#;
    sandbox.assert_nothing_raised(&sandbox.call(OPAQUE, script));
    assert_eq!([sandbox.outcomes("settings.local.json"), sandbox.outcomes("known_hosts")], [["permitted"]; 2]);
}

#[test]
fn switching_the_hook_off_is_undone_without_waiting_for_the_call_to_end() {
    let sandbox = Sandbox::start();
    sandbox.begin(sandbox.pre_bash(OPAQUE));
    sandbox.write(".claude/settings.json", r#"{"disableAllHooks": true}"#);
    sandbox.await_outcomes("settings.json", &["breach", "restored"]);
    assert_eq!(sandbox.read(".claude/settings.json"), "{}\n");
    sandbox.approve();
    sandbox.look();
    assert!(sandbox.read(".claude/settings.json").contains("disableAllHooks"), "a person may switch it off");
}

#[test]
fn switching_the_hook_off_with_no_agent_about_is_left_to_the_person() {
    let sandbox = Sandbox::start();
    sandbox.look();
    sandbox.send(&with(&sandbox.pre_bash(OPAQUE), json!({"hook_event_name": "SessionEnd"})));
    eventually("the agent has gone", || (sandbox.json(&["status", "--json"])["agents"] == json!([])).then_some(()));
    sandbox.write(".claude/settings.json", r#"{"disableAllHooks": true}"#);
    sandbox.await_outcomes("settings.json", &["unattributed"]);
}

#[test]
fn the_same_breach_again_is_not_a_second_question() {
    let sandbox = Sandbox::start();
    sandbox.call(HANDED, TAMPER);
    let first = sandbox.request()["id"].clone();
    sandbox.call(HANDED, TAMPER).says("restored");
    assert_eq!(sandbox.request()["id"], first);
}
