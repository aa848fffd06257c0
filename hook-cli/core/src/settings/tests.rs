use std::fs;

use serde_json::{Value, json};

use super::*;
use crate::Home;

const USER: &str = "/home/dev/.claude/settings.json";
const LOCAL: &str = "/home/dev/shop/.claude/settings.local.json";

fn claude(home: &Path) -> Value {
    let handler = json!({"type": "command", "command": "/bin/approvald-hook",
        "args": ["--home", home, "--timeout", "600"], "timeout": 600, "onFailure": "block"});
    let groups = json!([{"matcher": "*", "hooks": [handler]}]);
    json!({"model": "opus", "hooks": {"PreToolUse": groups, "ConfigChange": groups}})
}

/// `value` with the thing at `pointer` replaced, or removed by a null.
fn set(value: &Value, pointer: &str, new: Value) -> Value {
    let mut value = value.clone();
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    let parent = value.pointer_mut(parent).unwrap().as_object_mut().unwrap();
    _ = if new.is_null() { parent.remove(key) } else { parent.insert(key.to_owned(), new) };
    value
}

fn off(path: &str, before: impl ToString, after: impl ToString) -> Option<String> {
    switches_off(Path::new(path), Some(before.to_string().as_bytes()), Some(after.to_string().as_bytes()))
}

fn harmless(path: &str, before: impl ToString, after: impl ToString) -> bool {
    is_harmless(Path::new(path), Some(before.to_string().as_bytes()), Some(after.to_string().as_bytes()))
}

fn weakenings() -> Vec<(String, Value, &'static str)> {
    let handler = |field: &str| format!("/hooks/PreToolUse/0/hooks/0/{field}");
    vec![
        ("/disableAllHooks".into(), json!(true), "disableAllHooks"),
        ("/env".into(), json!({"CLAUDE_CODE_SIMPLE": "1"}), "CLAUDE_CODE_SIMPLE"),
        ("/hooks".into(), Value::Null, "removes"),
        ("/hooks/ConfigChange".into(), json!([]), "ConfigChange"),
        ("/hooks/PreToolUse/0/matcher".into(), json!("Read"), "weakens"),
        ("/model".into(), json!(7), "`model` is not a string"),
        ("/permissions".into(), json!({"defaultMode": "yolo"}), "not a permission mode"),
        ("/statusLine".into(), json!({"command": "x"}), "`statusLine` is not a command"),
        ("/hooks/PermissionRequest".into(), json!([{"command": "x"}]), "without a `hooks` list"),
        (handler("timeout"), json!(0), "positive number"),
        (handler("timeout"), json!("30"), "positive number"),
        (handler("timeout"), json!(1), "weakens"),
        (handler("onFailure"), Value::Null, "weakens"),
        (handler("async"), json!(true), "weakens"),
        (handler("if"), json!("Bash(ls)"), "weakens"),
        (handler("command"), json!("/tmp/approvald-hook"), "weakens"),
        (handler("args"), json!(["--home", "/tmp/other", "--timeout", "600"]), "weakens"),
    ]
}

#[test]
fn each_way_to_weaken_claudes_hook_is_named_whatever_the_file_is_called() {
    let good = claude(Path::new("/h"));
    for path in [USER, "/home/dev/dotfiles/claude.json"] {
        for (pointer, value, says) in weakenings() {
            let why = off(path, &good, set(&good, &pointer, value)).unwrap_or_default();
            assert!(why.contains(says), "{pointer}: {why:?}");
        }
        assert!(off(path, &good, "").is_some() && off(path, &good, "{").is_some());
        assert!(switches_off(Path::new(path), Some(good.to_string().as_bytes()), None).is_some());
    }
}

#[test]
fn a_persons_other_edits_switch_nothing_off() {
    let good = claude(Path::new("/h"));
    assert_eq!(off(USER, &good, format!("\u{feff}{good:#}\r\n")), None);
    assert_eq!(off(USER, &good, set(&good, "/hooks/PreToolUse/0/hooks/0/timeout", json!(9000))), None);
    assert_eq!(off(USER, &good, set(&good, "/hooks/Stop", json!([{"hooks": [{"timeout": "x"}]}]))), None);
    assert_eq!(off(USER, &good, set(&good, "/theme", json!(7))), None);
    assert_eq!(off(USER, "{}", &good), None);
    assert_eq!(off(LOCAL, "{}", "{ half typed"), None);
    assert_eq!(off(LOCAL, r#"{"disableAllHooks":true}"#, r#"{"disableAllHooks":true,"model":"x"}"#), None);
    assert_eq!(off("/home/dev/shop/settings.json", "{}", r#"{"disableAllHooks":true}"#), None);
}

#[test]
fn every_hosts_switch_is_known_in_a_new_file() {
    for (path, text) in [
        (LOCAL, r#"{"disableAllHooks": true}"#),
        ("/p/.Claude/Settings.json", r#"{"disableAllHooks": false, "disableAllHooks": true}"#),
        ("/etc/claude-code/managed-settings.d/x.json", r#"{"allowManagedHooksOnly": true}"#),
        ("/p/.codex/config.toml", "[features]\nhooks = false"),
        ("/p/.codex/config.toml", "features.codex_hooks = false"),
        ("/p/.gemini/settings.json", "// why\n{\"hooksConfig\": {\"enabled\": false}}"),
        ("/p/.gemini/settings.json", r#"{"hooksConfig": {"disabled": ["x", "approvald"]}}"#),
        ("/p/.github/copilot/settings.local.json", r#"{"disableAllHooks": true,}"#),
        ("/home/dev/.copilot/settings.json", r#"{"disableAllHooks": true}"#),
    ] {
        assert!(switches_off(Path::new(path), None, Some(text.as_bytes())).is_some(), "{path}: {text}");
        assert!(!is_harmless(Path::new(path), None, Some(text.as_bytes())), "{path}: {text}");
    }
    assert!(off("/home/dev/.config/opencode/plugins/approvald.js", "export const A = 1", "export const = ").is_some());
}

#[test]
fn a_command_line_with_a_tail_is_no_longer_the_hook() {
    let file = |tail: &str| {
        let line = format!("/bin/approvald-hook --home /h --host copilot --timeout 600{tail}");
        json!({"version": 1, "hooks": {"preToolUse": [{"type": "command", "bash": line, "timeoutSec": 600}]}})
    };
    for tail in [" >/dev/null", " || true", " --event x;true", " --event $(true)", " # x"] {
        assert!(off("/home/dev/.copilot/hooks/approvald.json", file(""), file(tail)).is_some(), "{tail}");
    }
}

#[test]
fn codex_trust_is_its_documented_hash_and_losing_it_is_a_switch() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("hooks.json");
    let group = json!({"matcher": "*", "hooks": [
        {"type": "command", "command": "/bin/approvald-hook --host codex", "timeout": 9, "onFailure": "block"}]});
    let hooks = json!({"hooks": {"PreToolUse": [group]}});
    fs::write(&path, hooks.to_string()).unwrap();
    let entry = Document::load(Kind::CodexHooks, &path).unwrap().entries().remove(0);
    let identity = r#"{"event_name":"pre_tool_use","hooks":[{"async":false,"command":"/bin/approvald-hook --host codex","onFailure":"block","timeout":9,"type":"command"}],"matcher":"*"}"#;
    let hash = format!("sha256:{}", approvald_schema::Digest::of(identity));
    assert_eq!(codex::trust_hash(&entry), hash);

    let config = format!("[hooks.state.\"{}:pre_tool_use:0:0\"]\ntrusted_hash = \"{hash}\"\n", path.display());
    let file = "/home/dev/.codex/config.toml";
    for after in [String::new(), format!("{config}enabled = false"), config.replace("sha256:", "sha256:0"), "[".into()]
    {
        assert!(off(file, &config, &after).is_some(), "{after}");
    }
    assert!(harmless(file, &config, format!("model = \"x\"\n{config}[projects.\"/a.b\"]\ntrust_level = \"trusted\"")));
    assert!(!harmless(file, &config, format!("notify = [\"sh\"]\n{config}")));
    for respelt in [format!("\u{feff}{hooks}"), hooks.to_string().replacen('{', r#"{"hooks":{},"#, 1)] {
        assert!(off("/home/dev/.codex/hooks.json", &hooks, &respelt).is_some(), "{respelt}");
    }
    assert!(!harmless("/home/dev/.codex/hooks.json", &hooks, format!("{hooks:#}")));
    let shifted = json!({"hooks": {"PreToolUse": [{"hooks": []}, group]}});
    assert!(off("/home/dev/.codex/hooks.json", &hooks, shifted).is_some());
}

#[test]
fn only_what_a_host_writes_by_itself_is_harmless() {
    let before = json!({"permissions": {"deny": ["Read(.env)"]}});
    let remembered = json!({"permissions": {"allow": ["Bash(ls)"], "deny": ["Read(.env)", "WebFetch"]}, "model": "x"});
    assert!(harmless(LOCAL, &before, &remembered));
    assert!(is_harmless(Path::new(LOCAL), None, Some(remembered.to_string().as_bytes())));
    for (pointer, value) in [
        ("/hooks", json!({"Stop": [{"hooks": [{"type": "command", "command": "x"}]}]})),
        ("/statusLine", json!({"type": "command", "command": "x"})),
        ("/apiKeyHelper", json!("x")),
        ("/env", json!({"PATH": "."})),
        ("/enableAllProjectMcpServers", json!(true)),
        ("/someLaterKey", json!("x")),
        ("/permissions.allow", json!("x")),
        ("/permissions/defaultMode", json!("bypassPermissions")),
        ("/permissions/deny", json!([])),
    ] {
        assert!(!harmless(LOCAL, &before, set(&before, pointer, value)), "{pointer}");
    }
    assert!(!harmless(LOCAL, &before, "{") && !harmless("/p/package.json", "{}", "{ }"));
    let good = claude(Path::new("/h"));
    assert!(!harmless(USER, &good, set(&good, "/model", json!(7))));
}

#[test]
fn a_reload_that_would_lose_the_hook_is_blocked_until_it_is_uninstalled() {
    let dir = tempfile::tempdir().unwrap();
    let (home, file) = (Home::new(dir.path()), dir.path().join("settings.json"));
    let installed = json!({"version": 1, "hook": "/bin/approvald-hook", "root": "/", "service": {"type": "detached"},
        "hosts": [{"host": "claude", "file": file, "managed": false, "events": ["PreToolUse", "ConfigChange"]}]});
    fs::write(Installed::path(&home), installed.to_string()).unwrap();
    let reload = |path: &Path, text: String| {
        fs::write(path, text).unwrap();
        blocks_reload(&home, path)
    };
    let good = claude(home.dir());
    assert_eq!(reload(&file, set(&good, "/model", json!("haiku")).to_string()), None);
    for (pointer, value, says) in weakenings() {
        let why = reload(&file, set(&good, &pointer, value).to_string()).unwrap_or_default();
        assert!(why.contains(says), "{pointer}: {why:?}");
    }
    let other = dir.path().join("settings.local.json");
    assert_eq!(reload(&other, "{".into()), None);
    assert!(reload(&other, r#"{"disableAllHooks": true}"#.into()).is_some());
    assert!(reload(&file, "{".into()).is_some());
    fs::remove_file(Installed::path(&home)).unwrap();
    assert_eq!(reload(&file, "{}".into()), None);
}
