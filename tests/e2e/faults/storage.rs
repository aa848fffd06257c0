//! The disk and the database fail.

use std::fs::{self, File};
use std::io::Write;
use std::process::Command;

use approvald_fixture::Fixture;

use super::routine_calls_pass;
use crate::sandbox::{Sandbox, text};

/// Runs the calling test again in a mount namespace of its own. True in there, where it may mount what it likes.
fn with_own_mounts() -> bool {
    const MARK: &str = "APPROVALD_TEST_OWN_MOUNTS";
    if std::env::var_os(MARK).is_some() {
        return true;
    }
    let mut again = Command::new("unshare");
    again.args(["--map-root-user", "--mount"]).arg(std::env::current_exe().unwrap());
    let output = again.args(["--exact", std::thread::current().name().unwrap()]).env(MARK, "1").output();
    let output = output.unwrap_or_else(|error| panic!("this test needs unshare, from util-linux: {error}"));
    assert!(text(&output.stdout).contains(" 1 passed"), "{}{}", text(&output.stdout), text(&output.stderr));
    false
}

/// A daemon whose home is a small file system of its own, with one parked command.
fn on_a_small_disk() -> Sandbox {
    let mut sandbox = Sandbox::start();
    sandbox.send(&sandbox.pre_bash("cargo publish")).denies("parked");
    sandbox.kill();
    sandbox.sh("cd && mv .approvald kept && mkdir .approvald && mount -t tmpfs -o size=4m none .approvald && cp -a kept/. .approvald");
    sandbox.serve();
    sandbox
}

fn unmount(mut sandbox: Sandbox) {
    sandbox.ok(&["log", "verify"]);
    sandbox.kill();
    sandbox.sh("umount ~/.approvald");
}

#[test]
fn a_full_disk_grants_nothing_and_loses_nothing() {
    if !with_own_mounts() {
        return;
    }
    let sandbox = on_a_small_disk();
    let mut filler = File::create(sandbox.state.join("filler")).unwrap();
    while filler.write_all(&[1; 512]).is_ok() {}
    drop(filler);

    routine_calls_pass(&sandbox);
    sandbox.send(&sandbox.pre_write(".github/workflows/big.yml", &"x\n".repeat(500_000))).denies("full");
    fs::remove_file(sandbox.state.join("filler")).unwrap();
    sandbox.approve();
    sandbox.send(&sandbox.pre_bash("cargo publish")).allows();
    unmount(sandbox);
}

#[test]
fn a_read_only_home_is_named() {
    if !with_own_mounts() {
        return;
    }
    let mut sandbox = on_a_small_disk();
    sandbox.kill();
    sandbox.sh("mount -o remount,bind,ro ~/.approvald");
    assert!(sandbox.fails(&["serve"]).contains("Read-only file system"));
    routine_calls_pass(&sandbox);
    sandbox.send(&sandbox.pre_bash("cargo publish")).denies("Read-only file system");
    sandbox.sh("mount -o remount,bind,rw ~/.approvald");
    sandbox.serve();
    sandbox.request();
    unmount(sandbox);
}

#[test]
fn a_locked_database_is_named_and_a_grant_waits_for_it() {
    let sandbox = Sandbox::start();
    sandbox.send(&sandbox.pre_bash("cargo publish")).denies("parked");
    sandbox.approve();
    let other = rusqlite::Connection::open(sandbox.state.join("approvald.db")).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    routine_calls_pass(&sandbox);
    sandbox.send(&sandbox.pre_bash("cargo publish")).denies("locked");
    drop(other);
    sandbox.send(&sandbox.pre_bash("cargo publish")).allows();
    sandbox.ok(&["log", "verify"]);
}

#[test]
fn a_corrupt_database_is_named_and_left_as_it_is() {
    let mut sandbox = Sandbox::start_with(Fixture::clean(), "wait = \"0s\"");
    sandbox.kill();
    sandbox.sh("cd ~/.approvald && rm -f approvald.db-wal approvald.db-shm && yes | head -c 8192 > approvald.db");
    assert!(sandbox.fails(&["serve"]).contains("approvald.db"));
    routine_calls_pass(&sandbox);
    sandbox.send(&sandbox.pre_bash("cargo publish")).denies("not a database");
    assert_eq!(sandbox.read(sandbox.state.join("approvald.db")), "y\n".repeat(4096));
}
