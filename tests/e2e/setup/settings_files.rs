//! What setup and uninstall do to the files that a person already has.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use super::machine::{ALL_HOSTS, Machine};
use crate::sandbox::{eventually, with};
use crate::steady::announce;

const CLAUDE: &str = ".claude/settings.json";

const OWN_HOOK: &str = r#"{"matcher": "Bash", "hooks": [{"type": "command", "command": "lint.sh"}]}"#;

#[test]
fn uninstall_gives_back_every_byte_and_keeps_the_log() {
    let machine = Machine::new();
    let claude = format!(
        "{{\r\n\t\"zoom\": 1.50,\r\n\t\"hooks\": {{\r\n\t\t\"PreToolUse\": [\r\n\t\t\t{OWN_HOOK}\r\n\t\t]\r\n\t}},\r\n\t\"model\": \"opus\"\r\n}}"
    );
    machine.put("dotfiles/claude.json", &claude);
    fs::set_permissions(machine.home.join("dotfiles/claude.json"), fs::Permissions::from_mode(0o640)).unwrap();
    fs::create_dir(machine.home.join(".claude")).unwrap();
    symlink("../dotfiles/claude.json", machine.home.join(CLAUDE)).unwrap();
    machine.put(".gemini/settings.json", "// mine\n{\n  \"ui\": { \"theme\": \"dark\" } // at night\n}\n");
    machine.put(".codex/config.toml", "# mine\nmodel = 'gpt-5.5'\n\n[features]\napps = false # slow\n");
    machine.put(
        ".cursor/hooks.json",
        "{\n  \"version\": 1,\n  \"hooks\": {\n    \"afterFileEdit\": [{\"command\": \"fmt.sh\"}]\n  }\n}\n",
    );
    let before = machine.snapshot();

    machine.setup(&[ALL_HOSTS]).succeeds();
    assert!(machine.home.join(CLAUDE).is_symlink());
    assert_eq!(fs::metadata(machine.home.join(CLAUDE)).unwrap().permissions().mode() & 0o777, 0o640);
    let (text, settings) = (machine.get(CLAUDE), machine.settings(CLAUDE));
    assert!(text.contains(OWN_HOOK) && text.contains("1.50") && !text.replace("\r\n", "").contains('\n'), "{text}");
    assert_eq!(settings.as_object().unwrap().keys().collect::<Vec<_>>(), ["zoom", "hooks", "model", "env"]);
    assert_eq!(settings["hooks"]["PreToolUse"].as_array().unwrap().len(), 2);

    machine.call(&["uninstall"]).succeeds().says("the log");
    assert_eq!(machine.snapshot(), before);
    assert_eq!(machine.pid(), None);
    machine.ok(&["log", "verify"]);
    machine.call(&["uninstall"]).succeeds().says("none was installed");
}

#[test]
fn an_empty_file_a_byte_order_mark_and_a_dangling_link_are_all_settings() {
    let machine = Machine::new();
    machine.put(CLAUDE, " \r\n");
    machine.put(".codex/hooks.json", "\u{feff}{\"description\": \"mine\"}");
    machine.put(".codex/config.toml", "\u{feff}model = \"x\"");
    machine.put(".gemini/settings.json", "// nothing yet\n");
    fs::create_dir(machine.home.join(".cursor")).unwrap();
    symlink(machine.home.join("dotfiles/cursor.json"), machine.home.join(".cursor/hooks.json")).unwrap();
    machine.setup(&[]).succeeds();
    machine.is_sound(&[]);
    assert_eq!(machine.settings(".codex/hooks.json")["description"], "mine");
    assert_eq!(machine.settings("dotfiles/cursor.json")["version"], 1);
    assert!(machine.get(".gemini/settings.json").starts_with("// nothing yet\n"));
}

#[test]
fn a_file_that_cannot_be_parsed_is_named_and_no_file_is_touched() {
    for (path, content, saying) in [
        (CLAUDE, &b"{\n  \"model\": \"opus\",\n}"[..], "line 3"),
        (CLAUDE, b"// Claude Code takes no comments\n{}", "line 1"),
        (CLAUDE, b"[]", "not a JSON object"),
        (CLAUDE, b"\xff\xfe{\0}\0", "not UTF-8"),
        (CLAUDE, b"{\"hooks\": []}", "`hooks` is not a table"),
        (CLAUDE, b"{\"hooks\": {\"Stop\": {}}}", "`hooks.Stop` is not a list"),
        (".codex/config.toml", b"model = 'x'\n[features", "line 2"),
        (".codex/config.toml", b"features = 3", "`features` is not a table"),
        (".gemini/settings.json", b"{'ui': {}}", "line 1"),
    ] {
        let machine = Machine::new();
        machine.put(path, content);
        let before = machine.snapshot();
        machine.setup(&[ALL_HOSTS]).exits(2).says(&machine.home.join(path).display().to_string()).says(saying);
        assert_eq!(machine.snapshot(), before);
        assert_eq!(machine.pid(), None);
    }
}

#[test]
fn setup_does_not_end_well_while_the_persons_settings_keep_the_hook_off() {
    for (content, saying) in
        [(r#"{"disableAllHooks": true}"#, "disableAllHooks"), (r#"{"model": 4}"#, "`model` is not a string")]
    {
        let machine = Machine::new();
        machine.put(CLAUDE, content);
        machine.setup(&[]).exits(1).says("not on").says(saying);
    }
}

#[test]
fn codex_keeps_its_trust_in_the_persons_hooks_when_ours_leaves() {
    let machine = Machine::set_up(&["--host=codex"]);
    machine.stop_daemon();
    let mut hooks = machine.settings(".codex/hooks.json");
    hooks["hooks"]["PreToolUse"].as_array_mut().unwrap().push(serde_json::from_str(OWN_HOOK).unwrap());
    machine.put(".codex/hooks.json", hooks.to_string());
    let trust = |at: u8| {
        format!(
            "[hooks.state.\"{}/.codex/hooks.json:pre_tool_use:{at}:0\"]\ntrusted_hash = \"sha256:mine\"\n",
            machine.home.display()
        )
    };
    machine.put(".codex/config.toml", machine.get(".codex/config.toml") + &trust(1));

    machine.call(&["uninstall"]).succeeds();
    assert_eq!(machine.get(".codex/config.toml").trim(), trust(0).trim());
    assert_eq!(
        machine.settings(".codex/hooks.json")["hooks"],
        json!({"PreToolUse": [serde_json::from_str::<Value>(OWN_HOOK).unwrap()]})
    );
}

#[test]
fn codexs_terminal_gap_is_closed_unless_the_person_chose_otherwise() {
    let closed = Machine::set_up(&["--host=codex"]);
    assert!(closed.get(".codex/config.toml").contains("unified_exec_tty = false"));
    assert!(closed.findings(&[]).iter().all(|line| !line.contains("write_stdin")));

    let open = Machine::new();
    open.put(".codex/config.toml", "[features]\nunified_exec_tty = true\n");
    open.setup(&[]).succeeds().says("write_stdin");
    open.finds(&[], "warn codex/write_stdin", "no hook sees");
    open.call(&["uninstall"]).succeeds();
    assert_eq!(open.get(".codex/config.toml"), "[features]\nunified_exec_tty = true\n");
}

#[test]
fn a_moved_folder_is_set_up_and_later_found_without_its_variable() {
    let mut machine = Machine::new();
    machine.variables.push(("CLAUDE_CONFIG_DIR", machine.home.join("work-profile").display().to_string()));
    machine.setup(&[]).succeeds();
    assert!(machine.get("work-profile/settings.json").contains("approvald-hook"));
    machine.variables.clear();
    machine.finds(&[], "fail claude/installed", "runs unguarded");
    machine.call(&["uninstall"]).succeeds();
    assert!(!machine.home.join("work-profile/settings.json").exists());
}

#[test]
fn the_installed_hook_blocks_its_own_removal_but_not_an_uninstall() {
    let machine = Machine::set_up(&[]);
    let file = machine.home.join(CLAUDE);
    let event = with(
        &machine.pre_bash(""),
        json!({"hook_event_name": "ConfigChange", "source": "user_settings", "file_path": file}),
    );
    let blocks = || {
        let output = machine.hold(&event).wait_with_output().unwrap();
        output.status.code() == Some(2) || String::from_utf8_lossy(&output.stdout).contains("\"block\"")
    };
    assert_eq!(machine.settings(CLAUDE)["hooks"]["ConfigChange"][0]["hooks"][0]["args"][1], json!(machine.state));
    assert!(!blocks());
    machine.stop_daemon();
    machine.put(CLAUDE, "{}");
    assert!(blocks());
    machine.call(&["uninstall"]).succeeds();
    assert!(!blocks());
}

#[test]
fn the_tree_guard_undoes_a_removal_by_hand_but_never_an_uninstall() {
    let mut machine = Machine::set_up(&["--host=claude,codex,gemini"]);
    // A finished call means that the guard has compared its files.
    let settle = |machine: &Machine| {
        let call = machine.pre_bash("make");
        announce(machine, &call);
        announce(machine, &with(&call, json!({"hook_event_name": "PostToolUse", "tool_response": {}})));
    };
    settle(&machine);
    machine.put(CLAUDE, "{}");
    eventually("the hook is back", || machine.get(CLAUDE).contains("approvald-hook").then_some(()));

    machine.call(&["uninstall", "--host=codex"]).succeeds();
    settle(&machine);
    assert!(!machine.home.join(".codex/hooks.json").exists() && !machine.home.join(".codex/config.toml").exists());
    assert!(machine.get(".gemini/settings.json").contains("approvald-hook"));

    machine.call(&["uninstall"]).succeeds();
    let removed = machine.snapshot();
    assert!(removed.values().all(|(_, content)| !content.contains("approvald-hook")));
    machine.sandbox.serve();
    settle(&machine);
    machine.sandbox.kill();
    fs::remove_file(machine.home.join("daemon.log")).unwrap();
    assert_eq!(machine.snapshot(), removed);
    assert!(machine.setup(&[]).succeeds().text.contains("hook written"));
    machine.is_sound(&[]);
}

#[test]
fn the_hook_of_another_home_is_neither_replaced_nor_removed() {
    let mut machine = Machine::set_up(&["--host=claude,opencode"]);
    machine.stop_daemon();
    let (first, before) = (machine.state.clone(), machine.get(CLAUDE));
    machine.sandbox.state = machine.home.join("second");
    for host in ["--host=claude", "--host=opencode"] {
        machine.setup(&[host]).exits(2).says("another home").says(first.to_str().unwrap());
    }
    machine.call(&["uninstall"]).succeeds().says("none was installed");
    assert_eq!(machine.get(CLAUDE), before);

    fs::remove_dir_all(&first).unwrap();
    machine.sandbox.state = first;
    machine.call(&["uninstall"]).succeeds().says("hook removed");
    assert_eq!((machine.settings(CLAUDE), machine.state.exists()), (json!({}), false));
    assert!(!machine.home.join(".config/opencode/plugins/approvald.js").exists());
}

#[test]
fn settings_behind_a_link_or_in_a_moved_folder_are_guarded_where_they_really_are() {
    let mut machine = Machine::new();
    machine.write("dotfiles/claude/settings.json", "{}");
    symlink(machine.project.join("dotfiles/claude"), machine.home.join(".claude")).unwrap();
    machine.variables.push(("CODEX_HOME", machine.project.join("cx").display().to_string()));
    machine.setup(&["--host=claude,codex"]).succeeds();
    for path in ["dotfiles/claude/settings.json", "cx/hooks.json", "cx/config.toml"] {
        machine.send(&machine.pre_write(path, "")).denies("parked");
    }
    machine.send(&machine.pre_bash("rm -r dotfiles")).denies("parked");
    machine.send(&machine.pre_write("dotfiles/claude/CLAUDE.md", "")).passes();

    symlink(machine.project.join("dotfiles"), machine.home.join(".gemini")).unwrap();
    machine.finds(&[], "fail approvald/daemon", "have moved");
    machine.setup(&[]).succeeds();
    machine.send(&machine.pre_write("dotfiles/settings.json", "")).denies("parked");
}
