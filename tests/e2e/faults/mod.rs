//! Whatever goes wrong around the daemon, gated calls are denied with the cause and routine calls pass.

mod clock;
mod kills;
#[cfg(target_os = "linux")]
mod peers;
mod storage;

use approvald_fixture::Fixture;
use rustix::process::Signal;
use serde_json::json;

use crate::sandbox::{Heard, Sandbox, with};
use crate::steady::announce;

#[track_caller]
fn routine_calls_pass(sandbox: &Sandbox) {
    let read = sandbox.pre("Read", json!({"file_path": sandbox.project.join("README.md")}));
    for call in [read, sandbox.pre_bash("ls"), sandbox.pre_bash("cargo build"), sandbox.pre_write("src/new.rs", "")] {
        sandbox.send(&call).passes();
        sandbox.post(&call).passes();
    }
}

#[test]
fn a_killed_daemon_leaves_a_stale_socket_and_no_yes() {
    let mut sandbox = Sandbox::start_with(Fixture::clean(), "wait = \"4m\"");
    let held = sandbox.hold(&sandbox.pre_bash("cargo publish"));
    sandbox.request();
    sandbox.kill();
    Heard::from(held).denies("daemon down");
    assert!(sandbox.state.join("approvald.sock").exists());
    routine_calls_pass(&sandbox);
    sandbox.send(&sandbox.pre_bash("cargo publish")).denies("not running");

    sandbox.serve();
    sandbox.approve();
    sandbox.send(&sandbox.pre_bash("cargo publish")).allows();
}

#[test]
fn a_start_outwaits_a_lock_that_a_dead_daemons_child_still_holds() {
    let mut sandbox = Sandbox::start();
    sandbox.kill();
    let lock = std::fs::File::open(sandbox.state.join("serve.lock")).unwrap();
    lock.lock().unwrap();
    std::thread::spawn(move || {
        std::thread::sleep(std::time::Duration::from_millis(300));
        lock.unlock().unwrap();
    });
    sandbox.serve();
    sandbox.send(&sandbox.pre_bash("cargo publish")).denies("parked");
}

#[test]
fn a_stopped_daemon_holds_up_nothing_routine() {
    let sandbox = Sandbox::start();
    sandbox.signal(Signal::STOP);
    routine_calls_pass(&sandbox);
    sandbox.send(&sandbox.pre_write("big.txt", &"x".repeat(4 << 20))).passes();
    sandbox.send(&sandbox.pre_bash("cargo publish")).denies("did not answer in time");
    sandbox.signal(Signal::CONT);
    sandbox.send(&sandbox.pre_bash("cargo publish")).denies("parked");
}

#[test]
#[cfg(target_os = "linux")]
fn the_sessions_of_one_host_take_one_descriptor() {
    let sandbox = Sandbox::start();
    for session in (0..40).map(|number| json!({"session_id": format!("s{number}")})) {
        let call = with(&sandbox.pre_bash("ls"), session);
        announce(&sandbox, &call);
        announce(&sandbox, &with(&call, json!({"hook_event_name": "SessionEnd"})));
    }
    let count = format!("ls -l /proc/{}/fd | grep -c pidfd", sandbox.daemon.as_ref().unwrap().id());
    assert_eq!(sandbox.sh(&count), "1\n");
}
