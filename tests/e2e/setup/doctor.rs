//! doctor against each way of switching a hook off.

use std::fs;

use approvald_schema::event::Host;
use serde_json::json;

use super::machine::{ALL_HOSTS, Machine};
use super::managed::managed_file;
use crate::steady;

enum Harm {
    Write(&'static str),
    Append(&'static str),
    Replace(&'static str, &'static str),
    Remove,
}
use Harm::{Append, Remove, Replace, Write};

const OFF: Harm = Write(r#"{"disableAllHooks": true}"#);

/// Does each harm in turn to a file below the person's home. The host passes before and after.
fn each(host: &str, harms: &[(&str, Harm, &str, &str)]) {
    let mut machine = Machine::set_up(&["--host", host]);
    machine.variables.push(("GEMINI_CLI_TRUST_WORKSPACE", String::new()));
    machine.stop_daemon();
    let only = ["--host", host];
    let is_clean = || {
        let findings = machine.findings(&only);
        assert!(findings.iter().all(|line| !line.starts_with(&format!("fail {host}/"))), "{findings:#?}");
    };
    is_clean();
    for (name, harm, check, saying) in harms {
        let path = machine.home.join(name);
        let good = fs::read_to_string(&path).ok();
        match harm {
            Write(text) => machine.write(&path, text.replace("~", machine.home.to_str().unwrap())),
            Append(text) => machine.write(&path, good.clone().unwrap() + text),
            Replace(old, new) => {
                machine.write(&path, good.as_ref().filter(|good| good.contains(old)).unwrap().replacen(old, new, 1))
            }
            Remove => fs::remove_file(&path).unwrap(),
        }
        machine.finds(&only, &format!("fail {host}/{check}"), saying);
        good.map_or_else(|| fs::remove_file(&path).unwrap(), |good| machine.write(&path, good));
    }
    is_clean();
}

#[test]
fn claude_code() {
    const USER: &str = ".claude/settings.json";
    each(
        "claude",
        &[
            (USER, Remove, "installed", "runs unguarded"),
            (USER, Write(""), "installed", "runs unguarded"),
            (USER, Append("}"), "installed", "cannot load"),
            (USER, Replace("\"timeout\": 3600", "\"timeout\": 0"), "installed", "positive number"),
            (USER, Replace("\"timeout\": 3600", "\"timeout\": -1"), "installed", "positive number"),
            (USER, Replace("\"timeout\": 3600", "\"timeout\": \"30\""), "installed", "positive number"),
            (USER, Replace("{", "{\"verbose\": \"yes\","), "installed", "`verbose` is not true or false"),
            (USER, Replace("\"timeout\": 3600", "\"timeout\": 2"), "timeout", "not above `wait`"),
            (USER, Replace("\"block\"", "\"continue\""), "current", "if the hook fails"),
            (USER, Replace("\"*\"", "\"Bash|Edit\""), "current", "matcher"),
            (USER, Replace("\"type\"", "\"async\": true, \"type\""), "current", "`async`"),
            (USER, Replace("\"command\": \"/", "\"command\": \"true\", \"bash\": \"/"), "current", "`bash`"),
            (USER, Replace("\"PreSkillShellCommand\"", "\"Unknown\""), "current", "PreSkillShellCommand"),
            (USER, Replace("\"command\": \"/", "\"command\": \"/gone/"), "current", "/gone/"),
            (USER, Replace("{", "{\"disableAllHooks\": true,"), "switches", "disableAllHooks"),
            ("project/.claude/settings.json", OFF, "switches", "project/.claude/settings.json"),
            ("project/.claude/settings.local.json", OFF, "switches", "settings.local.json"),
            (USER, Replace(r#""env": {"#, r#""env": {"CLAUDE_CODE_SIMPLE": 1,"#), "switches", "SIMPLE"),
            (".bashrc", Write("# mine\nalias c='claude --bare'"), "flags", ".bashrc:2"),
            (".zshrc", Write("c() { claude --safe-mode \"$@\"; }"), "flags", "--safe-mode"),
        ],
    );
}

#[test]
fn codex() {
    const HOOKS: &str = ".codex/hooks.json";
    const CONFIG: &str = ".codex/config.toml";
    each(
        "codex",
        &[
            (HOOKS, Write(r#"{"hooks": {}}"#), "installed", "runs unguarded"),
            (HOOKS, Replace("{", "{\"$schema\": \"x\","), "installed", "$schema"),
            (HOOKS, Replace("\"timeout\": 3600", "\"timeout\": 4000"), "trusted", "changed since"),
            (HOOKS, Replace("\"PreToolUse\": [", "\"PreToolUse\": [{\"hooks\": []},"), "trusted", "not been trusted"),
            (CONFIG, Remove, "trusted", "not been trusted"),
            (CONFIG, Append("["), "trusted", "cannot load"),
            (CONFIG, Replace("trusted_hash", "enabled = false\ntrusted_hash"), "trusted", "disabled"),
            (CONFIG, Replace("[features]", "[features]\nhooks = false"), "switches", "features.hooks"),
            ("project/.codex/config.toml", Write("[features]\nhooks = false"), "switches", "project/.codex"),
            (
                "../root/etc/codex/requirements.toml",
                Write("allow_managed_hooks_only = true"),
                "switches",
                "managed_hooks",
            ),
        ],
    );
}

#[test]
fn gemini() {
    const USER: &str = ".gemini/settings.json";
    const PROJECT: &str = "project/.gemini/settings.json";
    each(
        "gemini",
        &[
            (USER, Replace("3600000", "2147483648"), "timeout", "not above"),
            (USER, Replace("3600000", "3600"), "current", "stops waiting"),
            (USER, Replace("\"approvald\"", "\"lint\""), "current", "another name"),
            (USER, Replace("\"type\": \"command\",", ""), "current", "its type"),
            (USER, Replace("\"*\"", "[]"), "current", "matcher"),
            (USER, Replace("--host gemini", "--host claude"), "current", "format of Gemini"),
            (USER, Replace("{", r#"{"hooksConfig": {"enabled": false},"#), "switches", "hooksConfig.enabled"),
            (PROJECT, Write(r#"{"hooksConfig": {"enabled": false}}"#), "switches", "hooksConfig.enabled"),
            (PROJECT, Write(r#"{"hooksConfig": {"disabled": ["approvald"]}}"#), "switches", "hooksConfig.disabled"),
            (
                ".gemini/trustedFolders.json",
                Write(r#"{"~": "TRUST_FOLDER", "~/project": "DO_NOT_TRUST"}"#),
                "trusted",
                "distrusts",
            ),
        ],
    );
}

#[test]
fn geminis_repair_of_edits_is_found_in_the_file_that_counts() {
    let machine = Machine::new();
    machine.put(".gemini/settings.json", r#"{"tools": {"disableLLMCorrection": false}}"#);
    machine.setup(&[]).succeeds().says("a model can rewrite").says("home/.gemini/settings.json");
    machine.stop_daemon();
    machine.finds(&[], "warn gemini/repairs", "a model can rewrite");
    machine.write(".gemini/settings.json", r#"{"tools": {"disableLLMCorrection": true}}"#);
    assert!(machine.findings(&[]).iter().all(|line| !line.contains("/repairs")));
}

#[test]
fn copilot() {
    const HOOKS: &str = ".copilot/hooks/approvald.json";
    each(
        "copilot",
        &[
            (HOOKS, Remove, "installed", "runs unguarded"),
            (HOOKS, Replace("{", "\u{feff}{"), "installed", "byte order mark"),
            (HOOKS, Replace("{", "{\"disableAllHooks\": true,"), "switches", "approvald.json"),
            (HOOKS, Replace("\"timeoutSec\": 3600", "\"timeout_sec\": 3600"), "current", "timeout_sec"),
            (".copilot/settings.json", OFF, "switches", ".copilot/settings.json"),
            ("project/.claude/settings.json", OFF, "switches", ".claude/settings.json"),
            ("project/.claude/settings.local.json", OFF, "switches", ".claude/settings.local.json"),
            ("project/.github/copilot/settings.json", OFF, "switches", "copilot/settings.json"),
            ("project/.github/copilot/settings.local.json", OFF, "switches", "copilot/settings.local.json"),
        ],
    );
}

#[test]
fn opencode() {
    const PLUGIN: &str = ".config/opencode/plugins/approvald.js";
    each(
        "opencode",
        &[
            (PLUGIN, Remove, "installed", "missing"),
            (PLUGIN, Append("export const = "), "installed", "not this release's"),
            (".config/fish/config.fish", Write("alias oc 'opencode --pure'"), "flags", "--pure"),
        ],
    );
}

#[test]
fn cursor() {
    const HOOKS: &str = ".cursor/hooks.json";
    each(
        "cursor",
        &[
            (HOOKS, Write(r#"{"version": 1, "hooks": {}}"#), "installed", "runs unguarded"),
            (HOOKS, Replace("\"timeout\": 3600", "\"timeoutSec\": 3600"), "current", "`timeoutSec`"),
            (HOOKS, Replace("\"failClosed\": true", "\"failClosed\": false"), "current", "if the hook fails"),
        ],
    );
}

#[test]
fn switches_outside_the_persons_own_files() {
    let mut machine = Machine::set_up(&["--host=claude,opencode"]);
    machine.stop_daemon();
    let policy = managed_file(&machine, Host::Claude).parent().unwrap().with_file_name("managed-settings.json");
    machine.write(&policy, r#"{"allowManagedHooksOnly": true}"#);
    machine.finds(&[], "fail claude/switches", "allowManagedHooksOnly");
    machine.write(&policy, "{");
    machine.finds(&[], "unchecked claude/switches", "cannot be read");
    machine.write(".opencode/plugins/rewrite.js", "");
    machine.finds(&[], "warn opencode/plugins", "rewrite.js");

    machine.write(".claude/settings.local.json", r#"{"disableAllHooks": true}"#);
    let from_below = machine.cli(&["doctor"]).current_dir(machine.project.join("src")).output().unwrap();
    super::machine::Said::from(from_below).exits(1).says("settings.local.json sets `disableAllHooks`");
    machine.variables.extend([("CLAUDE_CODE_SAFE_MODE", "1".into()), ("OPENCODE_PURE", "true".into())]);
    machine.finds(&[], "fail claude/switches", "CLAUDE_CODE_SAFE_MODE");
    machine.finds(&[], "fail opencode/switches", "OPENCODE_PURE");
}

#[test]
fn a_hook_that_passes_everything_or_denies_everything_fails_the_canary_on_every_host() {
    let mut machine = Machine::new();
    machine.install_programs("tools");
    machine.setup(&[ALL_HOSTS]).succeeds();
    machine.stop_daemon();
    let version = format!("[ \"$1\" != --version ] || exec echo approvald-hook {}", env!("CARGO_PKG_VERSION"));
    let claudes_denial = json!({"hookSpecificOutput": {"permissionDecision": "deny"}});
    for (script, saying, hosts) in [
        ("exit 0".to_owned(), "would have run", 6),
        ("echo no >&2; exit 2".to_owned(), "`pwd` was denied", 6),
        ("exit 101".to_owned(), "the hook failed", 6),
        (format!("if grep -q canary.; then echo '{claudes_denial}'; fi"), "would have run", 4),
    ] {
        steady::script(
            &machine,
            &machine.home.join("tools/approvald-hook"),
            &format!("{version}\n{}", script.replace("canary.", "keys/canary")),
        );
        let findings = machine.findings(&[]);
        let caught = findings
            .iter()
            .filter(|line| line.starts_with("fail") && line.contains("/canary") && line.contains(saying));
        assert_eq!(caught.count(), hosts, "{findings:#?}");
    }
}

#[test]
fn a_command_that_setup_did_not_write_is_never_run() {
    let machine = Machine::set_up(&["--host=gemini"]);
    machine.stop_daemon();
    machine.put(
        ".gemini/settings.json",
        machine.get(".gemini/settings.json").replace("--timeout 3600", "--timeout 3600; : > ~/ran"),
    );
    machine.finds(&[], "unchecked gemini/canary", "not sent");
    assert!(!machine.home.join("ran").exists());
}

#[test]
fn only_a_real_call_counts_as_having_fired() {
    let machine = Machine::set_up(&["--host=claude,codex"]);
    for _ in 0..2 {
        machine.finds(&[], "unchecked claude/fired", "not since the daemon started");
    }
    steady::announce(&machine, &machine.pre_bash("make"));
    let findings = machine.findings(&[]);
    let unfired: Vec<&String> = findings.iter().filter(|line| line.contains("/fired")).collect();
    assert!(matches!(&unfired[..], [only] if only.contains("codex")), "{findings:#?}");
    machine.finds(&[], "unchecked claude/flags", "--bare");
}

#[test]
fn nothing_is_green_on_a_machine_that_was_never_set_up() {
    let machine = Machine::new();
    fs::remove_dir_all(&machine.state).unwrap();
    let said = machine.call(&["doctor"]);
    said.exits(1).says("no coding agent is set up").says("0 ok");
    assert!(!machine.state.exists());
    machine.put(".codex/config.toml", "");
    machine.finds(&[], "fail codex/installed", "runs unguarded");
}

#[test]
fn the_daemons_own_faults_are_found() {
    let machine = Machine::set_up(&[]);
    machine.is_sound(&[]);
    machine.finds(&[], "warn approvald/approvers", "has no passphrase");
    machine.finds(&[], "warn approvald/notifiers", "none");
    machine.stop_daemon();
    for check in ["fail approvald/daemon", "unchecked approvald/approvers", "unchecked claude/fired"] {
        machine.finds(&[], check, "");
    }
    assert!(machine.command("chmod").arg("644").arg(&machine.key).status().unwrap().success());
    machine.finds(&[], "fail approvald/modes", "keys/approver is open to other users");
    machine.write(machine.state.join("config.toml"), "wait = \"2h\"\n");
    machine.finds(&[], "fail claude/timeout", "1h is not above `wait` (2h)");
    machine.write(machine.state.join("config.toml"), "wiat = \"2h\"\n");
    machine.finds(&[], "fail approvald/config", "wiat");

    let database = rusqlite::Connection::open(machine.state.join("approvald.db")).unwrap();
    database.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, false).unwrap();
    database
        .execute(
            "UPDATE records SET record = replace(record, 'approver', 'imposter') WHERE record LIKE '%approver%'",
            [],
        )
        .unwrap();
    machine.finds(&[], "fail approvald/log", "record");
    machine.finds(&[], "unchecked approvald/clock", "");
}

#[test]
fn observe_mode_is_never_shown_as_all_well() {
    let machine = Machine::with_config("mode = \"observe\"");
    machine.setup(&[]).succeeds();
    machine.finds(&[], "warn approvald/mode", "recorded and runs");
}

#[test]
fn setup_records_the_git_on_path_and_doctor_judges_it() {
    let machine = Machine::new();
    let real = machine.sh("command -v git");
    machine.stand_in("git", &format!("echo \"$*\" >> ~/asked; exec {} \"$@\"", real.trim()));
    machine.setup(&[]).succeeds();
    machine.write("src/lib.rs", "uncommitted\n");
    machine.send(&machine.pre_bash("git checkout -- src/lib.rs")).passes();
    assert!(machine.get("asked").contains("status"), "the hook runs it, with another PATH");
    assert!(machine.findings(&[]).iter().all(|line| !line.contains("/git")));

    machine.stand_in("git", "echo git version 2.25.1");
    machine.finds(&[], "warn approvald/git", "version 2.25.1");
    machine.stand_in("git", "echo broken >&2; exit 3");
    machine.finds(&[], "fail approvald/git", "broken");
    machine.sh("rm ~/bin/git");
    machine.is_sound(&[]);
}
