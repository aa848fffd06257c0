//! New programs in place of old ones, and old ones beside new.

use std::io::{Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};

use approvald_core::{Home, client};
use approvald_schema::wire;

use super::machine::Machine;
use crate::sandbox::{CI, eventually};

fn later_header(len: u32) -> Vec<u8> {
    [(wire::VERSION + 1).to_be_bytes(), len.to_be_bytes()].concat()
}

#[test]
fn upgrading_in_place_restarts_the_daemon_and_keeps_what_is_pending() {
    let mut machine = Machine::new();
    machine.install_programs("tools");
    machine.setup(&["--host=claude,codex"]).succeeds();
    machine.send(&machine.pre_edit(CI, "on: push", "on: fork")).denies("parked");
    let (old, request, settings) =
        (machine.pid(), machine.request()["id"].clone(), machine.get(".claude/settings.json"));

    machine.install_programs("tools");
    machine.finds(&[], "warn approvald/daemon", "installed anew");
    machine.call(&["setup"]).succeeds().says("started");
    assert!(machine.pid().is_some() && machine.pid() != old);
    assert_eq!((&machine.request()["id"], machine.get(".claude/settings.json")), (&request, settings));
    machine.approve();
    machine.send(&machine.pre_edit(CI, "on: push", "on: fork")).allows();
}

#[test]
fn programs_in_a_new_place_replace_the_old_registrations() {
    let mut machine = Machine::set_up(&["--host=claude,codex,opencode"]);
    machine.install_programs("new");
    machine.finds(&[], "fail codex/current", "new/approvald-hook");
    machine.setup(&["--host=claude"]).succeeds();
    machine.is_sound(&[]);
    assert_eq!(machine.settings(".codex/hooks.json")["hooks"]["PreToolUse"].as_array().unwrap().len(), 1);
}

#[test]
fn programs_from_npm_are_run_from_copies_that_outlast_their_folder() {
    let mut machine = Machine::new();
    machine.install_programs("node-20/node_modules/approvald-linux/bin");
    machine.setup(&["--host=claude,codex,opencode"]).succeeds();
    let settings = machine.get(".claude/settings.json");
    assert!(settings.contains("$home/bin/approvald-hook") && !settings.contains("node_modules"), "{settings}");

    let (old, daemon) = (machine.program.clone(), machine.pid());
    machine.install_programs("node-22/node_modules/approvald-linux/bin");
    std::fs::remove_dir_all(old.ancestors().nth(4).unwrap()).unwrap();
    machine.is_sound(&[]);

    machine.sh(&format!(
        "cd '{}' && cp approvald next && echo >> next && mv next approvald",
        machine.program.parent().unwrap().display()
    ));
    machine.finds(&[], "warn approvald/daemon", "installed anew");
    machine.call(&["setup"]).succeeds().says("started");
    assert_ne!(machine.pid(), daemon);
    assert_eq!(machine.get(".claude/settings.json"), settings);
    machine.is_sound(&[]);
}

#[test]
fn a_longer_wait_gets_a_longer_timeout() {
    let machine = Machine::with_config("wait = \"1000days\"");
    machine.setup(&["--host=gemini", "--no-test"]).succeeds();
    let timeout = &machine.settings(".gemini/settings.json")["hooks"]["BeforeTool"][0]["hooks"][0]["timeout"];
    assert!((1 << 30..1 << 31).contains(&timeout.as_u64().unwrap()), "Gemini's timer holds 31 bits: {timeout}");
}

#[test]
fn a_hook_of_another_release_or_none_is_refused_with_the_next_step() {
    let mut machine = Machine::new();
    machine.install_programs("tools");
    let hook = machine.home.join("tools/approvald-hook");
    crate::steady::script(&machine, &hook, "echo approvald-hook 0.0.1");
    machine.setup(&[]).exits(2).says("is version 0.0.1").says("from one release");
    std::fs::remove_file(&hook).unwrap();
    machine.setup(&[]).exits(2).says("cannot run").says("tools/approvald-hook");
}

#[test]
fn a_suspended_daemon_is_replaced() {
    let machine = Machine::set_up(&[]);
    let old = machine.pid().unwrap();
    machine.signal(old, "STOP");
    let said = machine.setup(&[]);
    if said.code != Some(0) {
        machine.signal(old, "CONT");
    }
    said.succeeds().says("started");
    assert!(machine.pid().is_some_and(|new| new != old));
}

#[test]
fn under_a_daemon_of_a_later_protocol_routine_calls_pass_and_the_rest_say_what_to_do() {
    let machine = Machine::set_up(&[]);
    machine.stop_daemon();
    let (address, _dir) = client::socket_address(&Home::new(&machine.state)).unwrap();
    let listener = UnixListener::bind(&address).unwrap();
    std::thread::spawn(move || {
        for mut peer in listener.incoming().flatten() {
            _ = peer.write_all(&later_header(0));
            _ = peer.read_to_end(&mut Vec::new());
        }
    });
    machine.send(&machine.pre_bash("cargo test")).passes();
    machine.send(&machine.pre_edit(CI, "on: push", "on: fork")).denies("approvald setup");
    machine.finds(&[], "fail approvald/daemon", "speaks protocol");
}

#[test]
fn the_daemon_tells_a_hook_of_a_later_protocol_its_own_and_carries_on() {
    let machine = Machine::set_up(&[]);
    let (address, _dir) = client::socket_address(&Home::new(&machine.state)).unwrap();
    let mut stream = UnixStream::connect(address).unwrap();
    stream.write_all(&later_header(0)).unwrap();
    let mut header = [0; 8];
    stream.read_exact(&mut header).unwrap();
    assert!(wire::frame_len(header).is_ok());
    eventually("the daemon still answers", || machine.pid());
}
