//! `approvald review`, at a real terminal.

use approvald_fixture::Fixture;
use serde_json::json;

use super::{one_edit, patient, two_changes};
use crate::pty::Terminal;
use crate::sandbox::{CI, Heard, Sandbox};

fn review(sandbox: &Sandbox) -> Terminal {
    Terminal::run(sandbox.approvald(&["review", "--key", sandbox.key.to_str().unwrap()]))
}

#[test]
fn a_key_is_unlocked_once_and_requests_are_answered_as_they_arrive() {
    let sandbox = patient(Fixture::clean());
    sandbox.sh("ssh-keygen -q -p -a 2 -P '' -N 'open sesame' -f ~/.ssh/approver");
    let mut terminal = review(&sandbox);
    terminal.answer_secret("Passphrase for", "wrong");
    terminal.expect("wrong");
    terminal.answer_secret("Passphrase for", "open sesame");
    terminal.expect("Waiting for requests");

    let edit = sandbox.hold(&sandbox.pre_write(CI, &two_changes()));
    for shown in
        ["Edits .github/workflows/ci.yml", "Claude Code in", "on main", "\x1b[31m- name: ci", "\x1b[32m+ name: checks"]
    {
        terminal.expect(shown);
    }
    terminal.answer("[q] quit", "h");
    terminal.answer("Hunk 1 of 2", "n");
    terminal.answer("Hunk 2 of 2", "y");
    Heard::from(edit).denies("approved 1 of the 2 hunks").says("nextest");

    let command = sandbox.hold(&sandbox.pre_bash("cargo test && cargo publish"));
    terminal.answer("[q] quit", "p");
    terminal.answer("Part 1 of 2", "y");
    terminal.answer("Part 2 of 2", "n");
    terminal.answer("Note for the agent", "not before Monday");
    Heard::from(command).denies("`cargo publish`").says("not before Monday");

    let last = sandbox.hold(&sandbox.pre_bash("npm publish"));
    terminal.answer("[q] quit", "y");
    Heard::from(last).allows();
    terminal.answer("Waiting for requests", "q");
    assert!(terminal.finish().success());
}

#[test]
fn a_command_can_be_approved_for_good() {
    let sandbox = patient(Fixture::clean());
    let held = sandbox.hold(&sandbox.pre_bash("fly deploy"));
    let mut terminal = review(&sandbox);
    terminal.answer("[q] quit", "a");
    terminal.expect("[1] Always allow `fly deploy`");
    terminal.answer("Which one?", "1");
    Heard::from(held).allows();
    terminal.expect("is in force");
    sandbox.send(&sandbox.pre_bash("fly deploy")).passes();
}

#[test]
fn enter_stray_keys_and_the_end_of_input_never_approve() {
    let sandbox = Sandbox::start();
    sandbox.send(&one_edit(&sandbox)).denies("parked");
    let mut terminal = review(&sandbox);
    for line in ["", " ", "yy", "ok"] {
        terminal.answer("[q] quit", line);
    }
    terminal.expect("[q] quit");
    terminal.type_in("y\x04\x04");
    assert!(terminal.finish().success());
    sandbox.signed(&["review"]);
    assert_eq!((sandbox.pending().len(), sandbox.records("decision").len()), (1, 0));
}

#[test]
fn what_was_typed_before_a_request_appeared_does_not_answer_it() {
    let sandbox = Sandbox::start();
    sandbox.send(&sandbox.pre_bash("cargo publish")).denies("parked");
    sandbox.send(&sandbox.pre_bash("npm publish")).denies("parked");
    let mut terminal = review(&sandbox);
    terminal.answer("[q] quit", "y\ny");
    terminal.expect("npm publish");
    terminal.answer("[q] quit", "q");
    assert!(terminal.finish().success());
    assert_eq!(sandbox.request()["command"], "npm publish");
}

#[test]
fn nothing_that_an_agent_wrote_reaches_the_terminal_raw() {
    let sandbox = Sandbox::start();
    let nasty = "\x1b[2J\x1b]0;x\x07\r\u{202e}\u{9b}";
    let mut command = sandbox.pre(
        "Bash",
        json!({"command": format!("cargo publish --x '{nasty}'; rm '/srv/{nasty}'"), "description": nasty}),
    );
    command["session_id"] = nasty.into();
    command["agent_id"] = nasty.into();
    command["agent_type"] = nasty.into();
    sandbox.send(&command).denies("parked");
    sandbox
        .send(&sandbox.pre_write(&format!(".github/workflows/{nasty}.yml"), &format!("on: {nasty}\n")))
        .denies("parked");
    let pending = sandbox.ok(&["pending"]);
    assert!(pending.contains(r"+ on: \u{1b}[2J\u{1b}]0;x\u{7}\r\u{202e}\u{9b}"), "{pending}");
    let approved = sandbox.signed(&["approve", super::id(&sandbox.pending()[1])]);
    let listings =
        [&["pending", "--json"][..], &["grants"], &["status"], &["log", "show"]].map(|args| sandbox.ok(args));
    for shown in listings.iter().chain([&pending, &approved]) {
        assert!(!shown.contains(['\x1b', '\x07', '\r', '\u{202e}', '\u{9b}']), "{shown:?}");
    }
}
