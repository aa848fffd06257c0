//! The home, the keys, the hosts that are found, and the test request.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::machine::{ALL_HOSTS, Machine};
use crate::pty::Terminal;
use crate::sandbox::{CI, HOOK};

fn approver_names(machine: &Machine) -> Vec<String> {
    let approvers = machine.json(&["approver", "list", "--json"]);
    let mut names: Vec<String> =
        approvers.as_array().unwrap().iter().map(|one| one["name"].as_str().unwrap().into()).collect();
    names.sort();
    names
}

fn usual_name(machine: &Machine) -> String {
    format!("Dev on {}", machine.sh("uname -n").trim().split('.').next().unwrap())
}

fn unlocks(machine: &Machine, key: &str, passphrase: &str) -> bool {
    let mut read = machine.command("ssh-keygen");
    read.args(["-y", "-P", passphrase, "-f"])
        .arg(machine.state.join("keys").join(key))
        .output()
        .unwrap()
        .status
        .success()
}

#[test]
fn unattended_setup_leaves_a_guard_that_holds_an_edit_until_the_new_key_approves() {
    let machine = Machine::set_up(&[]);
    let hooks = &machine.settings(".claude/settings.json")["hooks"];
    let args = json!(["--home", machine.state, "--host", "claude", "--timeout", "3600"]);
    let hook = fs::canonicalize(HOOK).unwrap();
    let handler = json!({"type": "command", "command": hook, "args": args, "timeout": 3600, "onFailure": "block"});
    assert_eq!(hooks["PreToolUse"], json!([{"matcher": "*", "hooks": [handler]}]));
    assert_eq!(hooks["PreSkillShellCommand"], hooks["PreToolUse"]);
    assert_eq!(fs::metadata(&machine.state).unwrap().permissions().mode() & 0o777, 0o700);
    assert_eq!(approver_names(&machine), [&usual_name(&machine), "recovery"]);
    assert!(machine.pending().is_empty());

    machine.send(&machine.pre_edit(CI, "on: push", "on: fork")).denies("parked");
    machine.ok(&["approve", machine.request()["id"].as_str().unwrap()]);
    machine.send(&machine.pre_edit(CI, "on: push", "on: fork")).allows();
    machine.ok(&["log", "verify", "--approver", &format!("{}.pub", machine.key.display())]);
}

#[test]
fn a_second_run_changes_nothing() {
    let machine = Machine::set_up(&[ALL_HOSTS]);
    let state = || {
        (
            machine.snapshot(),
            machine.pid(),
            approver_names(&machine),
            machine.read(machine.state.join("installed.json")),
        )
    };
    let before = state();
    machine.call(&["setup"]).succeeds().says("already running").says("already enrolled").says("hook already in");
    assert_eq!(state(), before);
}

#[test]
fn hosts_are_found_by_folder_or_program_and_none_is_started() {
    let machine = Machine::new();
    machine.put(".gemini/GEMINI.md", "");
    for program in ["codex", "cursor-agent"] {
        machine.stand_in(program, "touch ~/started");
    }
    let said = machine.setup(&[]);
    said.succeeds().says("Codex CLI").says("Gemini CLI").says("Cursor");
    for absent in [".claude", ".copilot", ".config", "started"] {
        assert!(!machine.home.join(absent).exists(), "{absent}");
    }
}

#[test]
fn both_new_keys_are_locked_and_the_recovery_key_can_enrol_a_successor() {
    let machine = Machine::new();
    machine.put("secret", "\u{feff}correct horse \r\nignored\r\n");
    let secret = machine.home.join("secret");
    let said = machine.call(&["setup", "--service=detached", "--passphrase-file", secret.to_str().unwrap()]);
    assert!(said.succeeds().text.matches("correct horse").count() == 0);
    assert!(unlocks(&machine, "approver", "correct horse ") && !unlocks(&machine, "approver", ""));
    let code = said.text.split("with this passphrase:\n\n").nth(1).unwrap().lines().next().unwrap();
    assert!(unlocks(&machine, "recovery", code) && !unlocks(&machine, "recovery", "correct horse "));
    machine.finds(&[], "warn approvald/approvers", "still on this machine");

    let (recovery, successor) = (machine.state.join("keys/recovery"), machine.keygen("successor"));
    assert!(
        machine
            .command("ssh-keygen")
            .args(["-p", "-P", code, "-N", "", "-f"])
            .arg(&recovery)
            .output()
            .unwrap()
            .status
            .success()
    );
    machine.ok(&["approver", "add", &format!("{successor}.pub"), "--key", recovery.to_str().unwrap()]);
}

#[test]
fn a_persons_own_keys_are_enrolled_and_none_is_made() {
    let machine = Machine::new();
    let (mine, spare) = (machine.keygen("laptop"), machine.keygen("safe"));
    machine.call(&["setup", "--service=detached", "--key", &mine, "--no-recovery"]).succeeds().says("review --key");
    machine.finds(&[], "warn approvald/approvers", "only key is lost");
    machine.call(&["setup", "--key", &mine, "--recovery-key", &format!("{spare}.pub")]).succeeds();
    assert_eq!(approver_names(&machine), ["laptop", "recovery"]);
    assert!(!machine.key.exists() && !machine.state.join("keys/recovery").exists());
}

#[test]
fn what_can_be_refused_is_refused_before_anything_changes() {
    let machine = Machine::new();
    machine.put("empty", "\n");
    let (before, empty) = (machine.snapshot(), machine.home.join("empty").display().to_string());
    for (args, saying) in [
        (vec![], "--passphrase-file FILE, --key FILE or --no-passphrase"),
        (vec!["--passphrase-file", &empty], "starts with no passphrase"),
        (vec!["--key", &empty], "is not an OpenSSH private key"),
        (vec!["--no-passphrase", "--recovery-key", &empty], "is not an OpenSSH public key"),
        (vec!["--no-passphrase", "--name", "recovery"], "the recovery key's name"),
        (vec!["--no-passphrase", "--host", "vim"], "possible values: claude"),
    ] {
        machine.call(&[&["setup", "--service=detached"], &args[..]].concat()).exits(2).says(saying);
    }
    machine.write(machine.state.join("config.toml"), "wait = \"soon\"\n");
    machine.setup(&[]).exits(2).says("config.toml").says("line 1");
    assert_eq!(machine.snapshot(), before);
    assert_eq!(fs::read_dir(&machine.state).unwrap().count(), 1);
}

#[test]
fn at_a_terminal_it_asks_for_a_name_and_a_passphrase_and_ends_with_a_request_to_answer() {
    for (wait, keys, outcome) in
        [("5m", "y", "let the call through"), ("0s", "y", "let the call through"), ("5m", "n", "blocked the call")]
    {
        let machine = Machine::with_config(&format!("wait = \"{wait}\""));
        let mut terminal = Terminal::run(machine.cli(&["setup", "--service=detached"]));
        let name = if keys == "y" { "" } else { "Night shift" };
        terminal.answer(&format!("[{}]: ", usual_name(&machine)), name);
        for (question, answer) in
            [("New passphrase", "one"), ("Once more", "two"), ("New passphrase", "sesame"), ("Once more", "sesame")]
        {
            terminal.answer_secret(question, answer);
        }
        terminal.expect("sudo echo hello");
        terminal.answer("[y] approve", keys);
        if keys == "n" {
            terminal.answer("Note for the agent", "");
        }
        terminal.expect(outcome);
        terminal.answer("Pair a browser", "n");
        assert!(terminal.finish().success());
        assert!(unlocks(&machine, "approver", "sesame"));
        assert_eq!(approver_names(&machine)[0], if name.is_empty() { usual_name(&machine) } else { name.to_owned() });
        assert!(machine.pending().is_empty());
        assert_eq!(machine.json(&["grants", "--json"]), json!([]));
    }
}

#[test]
fn a_home_that_has_lost_its_log_enrols_the_keys_that_it_has() {
    let machine = Machine::set_up(&[]);
    let before = machine.json(&["approver", "list", "--json"]);
    machine.call(&["uninstall"]).succeeds();
    for entry in fs::read_dir(&machine.state).unwrap().map(|entry| entry.unwrap().path()) {
        if !entry.ends_with("keys") && !entry.ends_with("config.toml") {
            fs::remove_dir_all(&entry).or_else(|_| fs::remove_file(&entry)).unwrap();
        }
    }
    machine.setup(&[]).succeeds();
    assert_eq!(machine.json(&["approver", "list", "--json"]), before);
}

#[test]
fn an_agent_may_run_doctor_but_neither_setup_nor_uninstall() {
    let machine = Machine::set_up(&[]);
    machine.send(&machine.pre_bash("approvald doctor")).passes();
    for command in ["approvald uninstall", "approvald uninstall --host claude", "approvald setup --no-passphrase"] {
        machine.send(&machine.pre_bash(command)).denies("refused");
    }
}
