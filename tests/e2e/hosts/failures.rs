//! However the hook fails, each host gets a block in its own dialect, and routine work goes on.

use std::io::{Read, Write};
use std::os::unix::net::UnixListener;
use std::process::{Child, Stdio};

use approvald_core::process::Process;
use approvald_fixture::Fixture;
use approvald_schema::event::Host;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::HOLD;
use super::agent::says;
use crate::sandbox::{CI, HOOK, Heard, Sandbox, eventually, text, with};

/// The event before a shell command, as `host` sends it.
fn shell(sandbox: &Sandbox, host: Host, command: Value) -> Value {
    let (cwd, input) = (&sandbox.project, json!({"command": command}));
    let event = sandbox.pre("Bash", input.clone());
    match host {
        Host::Claude | Host::Codex => event,
        Host::Gemini => with(&event, json!({"hook_event_name": "BeforeTool", "tool_name": "run_shell_command"})),
        Host::Copilot => json!({"sessionId": "s", "timestamp": 1, "cwd": cwd, "toolName": "bash", "toolArgs": input}),
        Host::OpenCode => json!({"directory": cwd, "input": {"tool": "bash"}, "output": {"args": input}}),
        Host::Cursor => {
            with(&event, json!({"hook_event_name": "preToolUse", "tool_name": "Shell", "conversation_id": "c"}))
        }
    }
}

fn gated(sandbox: &Sandbox, host: Host) -> Value {
    shell(sandbox, host, format!("echo {} >> {CI}", host.name()).into())
}

fn start(sandbox: &Sandbox, host: Host, args: &[&str]) -> Child {
    let mut hook = sandbox.command(HOOK);
    hook.arg("--home").arg(&sandbox.state).args(["--host", host.name()]).args(args);
    hook.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn feed(mut hook: Child, payload: impl ToString) -> Child {
    // A hook may stop reading what is too long.
    let _ = hook.stdin.take().unwrap().write_all(payload.to_string().as_bytes());
    hook
}

/// The reason, if `host` would block the call. Only the one form that the host is known to obey counts.
#[track_caller]
fn blocked(host: Host, hook: Child) -> Option<String> {
    let output = hook.wait_with_output().unwrap();
    let reply: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    let specific = &reply["hookSpecificOutput"];
    let (decision, reason) = match (host, output.status.code()) {
        (Host::OpenCode | Host::Cursor, Some(2)) => return Some(text(&output.stderr)),
        (Host::Claude | Host::Codex, Some(0)) => {
            (&specific["permissionDecision"], &specific["permissionDecisionReason"])
        }
        (Host::Gemini, Some(0)) => (&reply["decision"], &reply["reason"]),
        (Host::Copilot, Some(0)) => (&reply["permissionDecision"], &reply["permissionDecisionReason"]),
        (_, Some(0)) => return None,
        _ => panic!("{host}: {output:?}"),
    };
    (decision == "deny").then(|| reason.as_str().unwrap().to_owned())
}

#[track_caller]
fn reason(sandbox: &Sandbox, host: Host, args: &[&str], payload: impl ToString) -> Option<String> {
    blocked(host, feed(start(sandbox, host, args), payload))
}

fn signal(process: &Child, signal: Signal) {
    kill_process(Pid::from_child(process), signal).unwrap();
}

#[test]
fn what_cannot_be_read_is_blocked() {
    let sandbox = Sandbox::start();
    for host in Host::ALL {
        let routine = shell(&sandbox, host, "ls".into());
        assert_eq!(reason(&sandbox, host, &[], &routine), None);
        let (whole, nested) = (routine.to_string(), "[".repeat(100_000));
        let twice = whole.replacen('{', "{\"cwd\":\"/\",", 1);
        let shape = shell(&sandbox, host, json!(["ls"])).to_string();
        for payload in ["", "null", "[]", "{}", "ls", &whole[..whole.len() - 1], &nested, &twice, &shape] {
            says(&reason(&sandbox, host, &[], payload).unwrap(), "could not read this call");
        }
    }
    says(&reason(&sandbox, Host::Gemini, &[], " ".repeat(65 << 20)).unwrap(), "over the limit of 64 MiB");
}

#[test]
fn a_refusal_and_a_dead_daemon_block_and_routine_work_passes() {
    let mut sandbox = Sandbox::start();
    sandbox.kill();
    for host in Host::ALL {
        says(&reason(&sandbox, host, &[], gated(&sandbox, host)).unwrap(), "daemon down");
        says(&reason(&sandbox, host, &[], shell(&sandbox, host, "rm -rf ~".into())).unwrap(), "refused");
        assert_eq!(reason(&sandbox, host, &[], shell(&sandbox, host, "touch a".into())), None);
    }
}

#[test]
fn a_stopped_daemon_blocks_gated_calls_only() {
    let sandbox = Sandbox::start();
    signal(sandbox.daemon.as_ref().unwrap(), Signal::STOP);
    let held = Host::ALL.map(|host| (host, feed(start(&sandbox, host, &[]), gated(&sandbox, host))));
    let write = sandbox.pre_write("new.txt", &"x".repeat(10 << 20));
    sandbox.send(&write).passes();
    sandbox.post(&write).passes();
    for (host, hook) in held {
        says(&blocked(host, hook).unwrap(), "did not answer in time");
    }
}

#[test]
fn a_daemon_that_hangs_up_or_talks_nonsense_blocks() {
    let mut sandbox = Sandbox::start();
    sandbox.kill();
    std::fs::remove_file(sandbox.state.join("approvald.sock")).unwrap();
    let listener = UnixListener::bind(sandbox.state.join("approvald.sock")).unwrap();
    for (answer, cause) in
        [(&b""[..], "broke"), (b"\0\0\0\x01\0\0\0\x02{}", "cannot be read"), (b"\0\0\0\x63\0\0\0\0", "protocol 99")]
    {
        let hook = sandbox.hold(&gated(&sandbox, Host::Claude));
        let (mut stream, _) = listener.accept().unwrap();
        stream.write_all(answer).unwrap();
        stream.shutdown(std::net::Shutdown::Write).unwrap();
        Heard::from(hook).denies(cause);
    }
}

#[test]
fn a_held_hook_blocks_when_it_is_signalled_or_the_daemon_dies() {
    let mut sandbox = Sandbox::start_with(Fixture::clean(), HOLD);
    let hold = |sandbox: &Sandbox, host| {
        let hook = feed(start(sandbox, host, &["--timeout", "600"]), gated(sandbox, host));
        let waits = |request: &Value| request["delivery"] == "releases";
        eventually("the call is held", || sandbox.pending().iter().any(waits).then_some(()));
        hook
    };
    for (host, sent) in
        Host::ALL.into_iter().zip([Signal::TERM, Signal::INT, Signal::HUP, Signal::ABORT].iter().cycle())
    {
        let hook = hold(&sandbox, host);
        signal(&hook, *sent);
        says(&blocked(host, hook).unwrap(), "was stopped");
        sandbox.signed(&["deny", sandbox.request()["id"].as_str().unwrap()]);
    }
    let hook = sandbox.hold(&sandbox.pre_edit(CI, "name: ci", "name: checks"));
    sandbox.request();
    sandbox.kill();
    Heard::from(hook).denies("daemon down");
}

#[test]
fn the_hook_answers_before_the_hosts_timeout() {
    let sandbox = Sandbox::start_with(Fixture::clean(), HOLD);
    let mut starved = Host::ALL.map(|host| start(&sandbox, host, &["--timeout", "1"]));
    let _never_closed = starved.each_mut().map(|hook| hook.stdin.take());
    for (host, hook) in Host::ALL.into_iter().zip(starved) {
        says(&blocked(host, hook).unwrap(), "ran out of time");
    }
    // Every such call is blocked. Only a daemon that is held up for the last seconds fails to park it.
    eventually("a held call is parked", || {
        let call = shell(&sandbox, Host::Copilot, format!("echo {} >> {CI}", sandbox.pending().len()).into());
        reason(&sandbox, Host::Copilot, &["--timeout", "8"], call).unwrap().contains("parked").then_some(())
    });
}

#[test]
fn a_held_hook_leaves_with_its_host_even_if_its_output_stays_open() {
    let sandbox = Sandbox::start_with(Fixture::clean(), HOLD);
    let script = format!("exec 3<&0; '{HOOK}' --home ~/.approvald <&3 > ~/reply.json & echo $!; exec sleep 600 >&-");
    let mut host =
        sandbox.command("sh").args(["-c", &script]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut pid = String::new();
    host.stdout.take().unwrap().read_to_string(&mut pid).unwrap();
    // A shell is never taken for the host.
    eventually("the host is no shell", || Process::find(host.id()).filter(|process| process.name == "sleep"));
    let mut host = feed(host, gated(&sandbox, Host::Claude));
    sandbox.request();
    host.kill().unwrap();
    host.wait().unwrap();
    eventually("the hook has left", || Process::find(pid.trim().parse().unwrap()).is_none().then_some(()));
    says(&sandbox.read("../reply.json"), "deny");
}

#[test]
fn wrong_arguments_block_a_call() {
    let sandbox = Sandbox::start();
    for args in [&["--hots", "x"][..], &["--timeout", "0"], &["--host", "novel"], &["--event"]] {
        Heard::from(feed(start(&sandbox, Host::Claude, args), sandbox.pre_bash("ls"))).denies(args[0]);
    }
}

#[test]
fn no_failure_and_no_notice_keeps_an_agent_from_stopping() {
    let sandbox = Sandbox::start();
    let stop =
        json!({"session_id": "s1", "cwd": sandbox.project, "hook_event_name": "Stop", "stop_hook_active": false});
    let is_silent = |args: &[&str], event: &Value| {
        let output = feed(start(&sandbox, Host::Claude, args), event).wait_with_output().unwrap();
        assert_eq!((output.status.code(), text(&output.stdout).as_str()), (Some(0), ""), "{event}");
    };
    is_silent(&["--hots"], &stop);
    is_silent(&[], &with(&stop, json!({"cwd": "relative"})));

    sandbox.send(&sandbox.pre_edit(CI, "name: ci", "name: checks")).denies("parked");
    sandbox.approve();
    is_silent(&[], &with(&stop, json!({"stop_hook_active": true})));
    sandbox.send(&stop).says("a person approved");
}

#[test]
fn cursor_gets_an_answer_to_every_call_and_its_edits_are_not_waved_through() {
    let sandbox = Sandbox::start();
    let routine = shell(&sandbox, Host::Cursor, "ls".into());
    let said = |host| text(&feed(start(&sandbox, host, &[]), &routine).wait_with_output().unwrap().stdout);
    assert_eq!((said(Host::Cursor).trim(), said(Host::Claude).as_str()), (r#"{"permission":"allow"}"#, ""));
    for installed in [Host::Cursor, Host::Claude] {
        let write = |path: &str| {
            let event =
                with(&routine, json!({"tool_name": "Write", "tool_input": {"file_path": path, "content": "x"}}));
            blocked(Host::Cursor, feed(start(&sandbox, installed, &[]), event))
        };
        says(&write(CI).unwrap(), "parked");
        assert_eq!(write("README.md"), None);
    }
}
