//! The supervisor knows what a call wrote, so the tree guard need not guess whose a change is.

use super::*;
use crate::sandbox::{CI, eventually};

const PAUSE: &str = "mkdir -p target; touch target/paused; until [ -e target/resume ]; do sleep 0.02; done";

fn while_paused(sandbox: &Sandbox, meanwhile: impl FnOnce()) {
    eventually("the command pauses", || sandbox.project.join("target/paused").exists().then_some(()));
    meanwhile();
    sandbox.write("target/resume", "");
}

/// The window of an approved call is open before it starts, however busy the machine is.
fn let_through(sandbox: &Sandbox, event: &Value) {
    sandbox.send(event).denies("parked");
    sandbox.approve();
    sandbox.send(event).allows();
}

fn during_a_call(sandbox: &Sandbox, meanwhile: impl FnOnce()) -> Ran {
    let event = sandbox.pre_bash(&opaque(sandbox, PAUSE));
    let_through(sandbox, &event);
    let wrapper = sandbox.start_wrapped(&event);
    while_paused(sandbox, meanwhile);
    sandbox.finish_wrapped(&event, wrapper)
}

fn asking_first(config: &str) -> Sandbox {
    set_up(&format!("{config}\nrules = [{{ command = 'python3 -m step *', action = 'ask' }}]"))
}

#[test]
fn the_persons_edits_during_a_confined_call_ask_nobody() {
    let sandbox = asking_first("on_breach = 'restore'");
    let edits = [CI, ".env", "CODEOWNERS", ".git/hooks/pre-commit", "../.bashrc"];
    let ran = during_a_call(&sandbox, || {
        edits.iter().for_each(|path| sandbox.write(path, "mine\n"));
        sandbox.sh("git config core.editor vi");
    });
    assert!(!ran.told.contains("changed") && sandbox.pending().is_empty(), "{ran:?}");
    for path in edits.into_iter().chain([".git/config"]) {
        assert_eq!(sandbox.outcomes(path.trim_start_matches("../")), ["adopted"], "{path}");
    }
}

#[test]
fn a_call_that_is_not_confined_beside_it_leaves_the_question_open() {
    let sandbox = asking_first("");
    let other = with(&sandbox.pre_bash("python3 -m step other"), json!({"session_id": "s2"}));
    let_through(&sandbox, &other);
    during_a_call(&sandbox, || sandbox.write(CI, "whose?\n"));
    sandbox.post(&other);
    assert_eq!((&sandbox.request()["topic"], &sandbox.request()["session"]), (&json!("unattributed"), &json!("s2")));
}

#[test]
fn what_a_call_writes_by_way_of_git_is_not_taken_for_the_persons() {
    let sandbox = asking_first("");
    let plant = format!(
        "git update-index --cacheinfo 100644,$(echo evil | git hash-object -w --stdin),{CI} && git checkout -q -- {CI}"
    );
    let event = sandbox.pre_bash(&opaque(&sandbox, &plant));
    let_through(&sandbox, &event);
    sandbox.finish_wrapped(&event, sandbox.start_wrapped(&event));
    assert_eq!(sandbox.request()["topic"], "unattributed");
}

#[test]
fn the_persons_edit_during_a_confined_run_stays() {
    let sandbox = set_up("[roles.docs]\nwrites = ['docs/']");
    let mut run = sandbox.approvald(&["run", "--role", "docs", "--", "sh", "-c", PAUSE]);
    let run = run.stderr(Stdio::piped()).spawn().unwrap();
    while_paused(&sandbox, || ["src/lib.rs", CI].iter().for_each(|path| sandbox.write(path, "mine\n")));
    assert_eq!(Ran::from(run.wait_with_output().unwrap()).tells("outside the role docs: 0").code, Some(0));
    assert_eq!((sandbox.read("src/lib.rs") + &sandbox.read(CI), sandbox.pending().len()), ("mine\nmine\n".into(), 0));
}

#[test]
fn a_setting_that_removes_the_wrapper_is_put_back_at_once() {
    let sandbox = set_up("");
    sandbox.runs("touch live");
    let (file, local) =
        (sandbox.home.join(".claude/settings.json"), sandbox.project.join(".claude/settings.local.json"));
    let before = sandbox.read(&file);
    sandbox.write(&file, before.replace("CLAUDE_CODE_SHELL_PREFIX", "OTHER"));
    sandbox.write(&local, json!({"env": {"CLAUDE_CODE_SHELL_PREFIX": ""}}).to_string());
    eventually("both are put back", || (sandbox.read(&file) == before && !local.exists()).then_some(()));
    let breaches = sandbox.records("change").into_iter().filter(|change| change["outcome"] == "breach");
    let notes: Vec<String> = breaches.map(|change| change["note"].to_string()).collect();
    assert!(notes.len() == 2 && notes.iter().all(|note| note.contains("switches the guard off")), "{notes:?}");
}
