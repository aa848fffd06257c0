//! Turning confinement on and off, and what `doctor` says of it.

use serde_json::{Value, json};

use super::machine::Machine;
use crate::sandbox::{WRAPPER, with};

const SETTINGS: &str = ".claude/settings.json";

fn prefix(machine: &Machine) -> Value {
    machine.settings(SETTINGS)["env"]["CLAUDE_CODE_SHELL_PREFIX"].clone()
}

/// Puts a script that ends by running the real wrapper, with `options` before its `--`, in the wrapper's place.
fn weaken_wrapper(machine: &mut Machine, options: &str) {
    machine.install_programs("tools");
    let script = format!(r#"case $1 in --home) exec '{WRAPPER}' {options} "$@" ;; esac; exec '{WRAPPER}' "$@""#);
    crate::steady::script(machine, &machine.home.join("tools/approvald-confine"), &script);
}

#[test]
fn a_new_home_is_confined_and_stays_as_the_person_last_chose() {
    let machine = Machine::new();
    machine
        .setup(&["--host=claude,codex"])
        .succeeds()
        .says("shell calls of Claude Code are confined")
        .says("Codex CLI is not confined");
    assert_eq!(prefix(&machine), json!(machine.state.join("approvald-confine")));
    machine.call(&["doctor"]).succeeds().says("a confined canary could not read a secret");

    machine.setup(&["--no-confine"]).succeeds();
    machine.setup(&[]).succeeds().says("`approvald setup --confine` turns it on");
    assert_eq!(prefix(&machine), Value::Null);
    machine.finds(&[], "unchecked approvald/confinement", "off");
    machine.setup(&["--confine"]).succeeds();
    machine.setup(&[]).succeeds().says("are confined");
    assert_eq!(machine.pending(), Vec::<Value>::new());
    machine.call(&["uninstall"]).succeeds();
    assert!(!std::fs::read_to_string(machine.home.join(SETTINGS)).unwrap_or_default().contains("approvald"));
}

#[test]
fn an_existing_home_is_offered_it_and_is_unchanged_until_the_person_agrees() {
    let mut machine = Machine::new();
    machine.install_programs("tools");
    machine.sh("mv ~/tools/approvald-confine ~");
    machine.setup(&[]).succeeds().says("off, since cannot run");
    let before = machine.get(SETTINGS);
    machine.sh("mv ~/approvald-confine ~/tools");
    machine.setup(&[]).succeeds().says("it works here: run `approvald setup --confine`");
    assert_eq!(machine.get(SETTINGS), before);
    machine.setup(&["--confine"]).succeeds();
    assert!(prefix(&machine).is_string());
}

#[test]
fn a_failed_probe_turns_nothing_on_and_a_weaker_kernel_has_its_gaps_named() {
    let mut machine = Machine::new();
    weaken_wrapper(&mut machine, "--landlock 0");
    machine.setup(&["--confine"]).exits(2).says("cannot be confined here").says("Nothing was changed");
    weaken_wrapper(&mut machine, "--no-supervisor");
    machine.setup(&[]).succeeds();
    assert_eq!(prefix(&machine), Value::Null);
    machine.setup(&["--confine"]).succeeds().says("partly confined");
    machine.finds(&[], "warn approvald/confinement", "can still change protected files");
    assert!(!machine.call(&["doctor"]).text.contains("canary could not"));
}

#[test]
fn a_prefix_of_the_persons_own_is_kept() {
    let machine = Machine::new();
    machine.put(SETTINGS, json!({"env": {"CLAUDE_CODE_SHELL_PREFIX": "/usr/bin/nice"}}).to_string());
    machine.setup(&[]).succeeds().says("Claude Code is not confined");
    machine.setup(&["--confine"]).exits(2);
    assert_eq!(prefix(&machine), "/usr/bin/nice");
}

#[test]
fn a_setting_that_removes_the_wrapper_fails_doctor_and_is_not_loaded() {
    let machine = Machine::set_up(&[]);
    machine.stop_daemon();
    let local = machine.project.join(".claude/settings.local.json");
    machine.write(&local, json!({"env": {"CLAUDE_CODE_SHELL_PREFIX": ""}}).to_string());
    machine.finds(&[], "fail claude/confinement", "settings.local.json");
    let mut settings = machine.settings(SETTINGS);
    settings["env"] = json!({});
    machine.put(SETTINGS, settings.to_string());
    machine.finds(&[], "fail claude/confinement", "it removes");
    for file in [local, machine.home.join(SETTINGS)] {
        let changed = json!({"hook_event_name": "ConfigChange", "source": "local_settings", "file_path": file});
        machine.send(&with(&machine.pre_bash("ls"), changed)).says("shell calls are not confined");
    }
}
