//! The wall clock jumps under a running daemon, by libfaketime.

use std::path::Path;

use super::routine_calls_pass;
use crate::sandbox::Sandbox;

fn with_a_movable_clock() -> Sandbox {
    let library = format!("/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1", std::env::consts::ARCH);
    assert!(Path::new(&library).exists(), "this test needs {library}; tests/run installs it");
    let mut sandbox = Sandbox::start();
    sandbox.kill();
    set_clock(&sandbox, "+0");
    let mut serve = sandbox.approvald(&["serve"]);
    serve.env("LD_PRELOAD", library).env("FAKETIME_TIMESTAMP_FILE", sandbox.home.join("clock"));
    serve.env("FAKETIME_NO_CACHE", "1").env("FAKETIME_DONT_FAKE_MONOTONIC", "1").env("NO_FAKE_STAT", "1");
    sandbox.serve_by(serve);
    sandbox
}

fn set_clock(sandbox: &Sandbox, offset: &str) {
    sandbox.sh(&format!("cd && echo '{offset}' > clock.new && mv clock.new clock"));
}

#[test]
fn a_jump_either_way_never_lengthens_a_grant() {
    for offset in ["+2h", "-2h"] {
        let sandbox = with_a_movable_clock();
        sandbox.send(&sandbox.pre_bash("cargo publish")).denies("parked");
        sandbox.approve();
        set_clock(&sandbox, offset);
        routine_calls_pass(&sandbox);
        sandbox.send(&sandbox.pre_bash("cargo publish")).denies("parked");

        set_clock(&sandbox, "+0");
        sandbox.approve();
        sandbox.send(&sandbox.pre_bash("cargo publish")).allows();
        sandbox.ok(&["log", "verify"]);
    }
}

#[test]
fn an_approval_that_is_already_over_by_the_daemons_clock_says_so() {
    let sandbox = with_a_movable_clock();
    sandbox.send(&sandbox.pre_bash("cargo publish")).denies("parked");
    set_clock(&sandbox, "+2h");
    let request = sandbox.request();
    let approve = ["approve", request["id"].as_str().unwrap(), "--key", sandbox.key.to_str().unwrap()];
    assert!(sandbox.fails(&approve).contains("check the clock"));
}
