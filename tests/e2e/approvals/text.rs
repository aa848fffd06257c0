//! Awkward text from agents and people.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::sandbox::{CI, HOOK, Heard, Sandbox, with};

/// Sends the event with a lone surrogate for each `HALF`.
fn send_halves(sandbox: &Sandbox, event: &Value) -> Heard {
    let mut hook = sandbox.command(HOOK);
    hook.arg("--home").arg(&sandbox.state).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut hook = hook.spawn().unwrap();
    hook.stdin.take().unwrap().write_all(event.to_string().replace("HALF", r"\ud83d").as_bytes()).unwrap();
    Heard::from(hook)
}

#[test]
fn a_lone_surrogate_is_the_replacement_character_that_the_host_writes() {
    let sandbox = Sandbox::start();
    send_halves(&sandbox, &sandbox.pre_write("docs/HALF.md", "cut HALF")).passes();
    send_halves(&sandbox, &sandbox.pre_bash("echo HALF")).passes();
    send_halves(&sandbox, &sandbox.pre_write(CI, "name: HALF\n")).denies("parked");
    sandbox.approve();
    sandbox.send(&sandbox.pre_write(CI, "name: \u{fffd}\n")).allows();
}

#[test]
fn an_agents_text_cannot_steer_the_terminal_through_json_or_an_error() {
    let sandbox = Sandbox::start();
    let session = "s\u{9b}2J\u{202e}\u{7f}\u{e0041}é\nforged";
    sandbox.send(&with(&sandbox.pre_bash("cargo publish"), json!({"session_id": session}))).denies("parked");
    let listed = sandbox.ok(&["status", "--json"]);
    assert!(listed.contains(r"s\u009b2J\u202e\u007f\udb40\udc41é\nforged"), "{listed}");
    assert_eq!(serde_json::from_str::<Value>(&listed).unwrap()["agents"][0]["agent"]["session"], session);

    sandbox.send(&sandbox.pre_bash("cargo publish")).denies("parked");
    assert!(sandbox.fails(&["freeze", "s"]).contains(r"é\nforged"));
}

#[test]
fn a_public_key_may_have_any_blanks_but_no_second_key() {
    let sandbox = Sandbox::start();
    let [first, second] = ["first", "second"].map(|name| sandbox.read(format!("{}.pub", sandbox.keygen(name))));
    sandbox.write("both.pub", format!("{first}{second}"));
    assert!(sandbox.fails(&["approver", "add", "both.pub"]).contains("has 2 lines"));
    sandbox.write("pasted.pub", format!("\u{feff} {}\r\n\r\n", first.trim().replace(' ', "\t ")));
    sandbox.signed(&["approver", "add", "pasted.pub"]);
    sandbox.write("clean.pub", first);
    assert!(sandbox.ok(&["approver", "add", "clean.pub"]).contains("already enrolled"));
}
