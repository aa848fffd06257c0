//! `explain` and `replay`.

use approvald_fixture::Fixture;
use serde_json::{Value, json};

use super::PROJECT_FILE;
use crate::sandbox::Sandbox;

#[test]
fn explain_shows_each_part_with_its_rule_and_runs_and_stores_nothing() {
    let sandbox = Sandbox::idle(Fixture::clean());
    sandbox.write(PROJECT_FILE, "protected = ['docs/']\n[roles.reviewer]\nwrites = []");
    let shown = sandbox.ok(&["explain", "--", "touch made && rm docs/faq.md; echo '\x1b[2J'"]);
    for line in [
        "ask (high risk)",
        " 1  touch made\n    pass   medium   creates made  [profile default]",
        " 2  rm docs/faq.md\n    ask    high     deletes the protected docs/faq.md  [protected `docs/`]",
        r"\u{1b}[2J",
    ] {
        assert!(shown.contains(line), "{line:?} is not in\n{shown}");
    }
    assert!(!sandbox.project.join("made").exists() && !sandbox.state.exists());

    let verdict = |args: &[&str]| sandbox.json(&[&["explain", "--json"], args].concat())["verdict"].clone();
    assert_eq!(verdict(&["--", "git", "commit", "-m", "tidy; rm -rf ~"]), "pass");
    assert_eq!(verdict(&["--", "rm", "-rf", "/"]), "refuse");
    assert_eq!(verdict(&["--role", "reviewer", "--", "touch made"]), "ask");
    assert_eq!(verdict(&["--mcp", "--", "mcp__db__drop_table"]), "ask");
    assert!(sandbox.fails(&["explain", "git push -f", "--json"]).contains("put options before the command"));
    assert!(sandbox.fails(&["explain", "--cwd", "README.md", "ls"]).contains("is a file"));
    assert!(sandbox.fails(&["explain", "--role", "reviwer", "--", "ls"]).contains("it has: reviewer"));
}

fn lines(entries: &[Value]) -> String {
    entries.iter().map(|entry| format!("{entry}\n")).collect()
}

#[test]
fn replay_counts_past_calls_under_todays_policy_and_a_candidate() {
    let sandbox = Sandbox::idle(Fixture::clean());
    assert!(sandbox.fails(&["replay"]).contains("there is no transcript in"));
    assert!(sandbox.fails(&["replay", "gone"]).contains("there is no file or folder gone"));
    let cwd = &sandbox.project;
    let claude = |id: &str, name: &str, input: Value| {
        let block = json!({"type": "tool_use", "id": id, "name": name, "input": input});
        json!({"type": "assistant", "cwd": cwd, "message": {"content": [{"type": "text", "text": "Next."}, block]}})
    };
    let session = lines(&[
        json!({"type": "user", "cwd": cwd, "message": {"content": "Ship it"}}),
        claude("t1", "Bash", json!({"command": "cargo test"})),
        claude("t2", "Bash", json!({"command": "cargo publish"})),
        claude("t3", "Write", json!({"file_path": cwd.join("docs/new.md"), "content": "HALF"})),
    ])
    .replace("HALF", r"\ud83d");
    sandbox.write("../.claude/projects/p/first.jsonl", &session);
    sandbox.write("../.claude/projects/p/resumed.jsonl", session + "{\"type\":\"tool_use\", cut short");

    let codex = |id: &str, name: &str, arguments: Value| {
        let item = json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments.to_string()});
        json!({"type": "response_item", "payload": item})
    };
    let patch = "*** Begin Patch\n*** Add File: .github/workflows/new.yml\n+on: push\n*** End Patch";
    let rollout = lines(&[
        json!({"type": "session_meta", "payload": {"id": "r1", "cwd": cwd}}),
        codex("c1", "shell", json!({"command": ["bash", "-lc", "cargo publish --locked"]})),
        codex("c2", "exec_command", json!({"cmd": "rm -rf .", "workdir": sandbox.home})),
        json!({"type": "response_item", "payload": {"type": "custom_tool_call", "call_id": "c3", "name": "apply_patch", "input": patch}}),
        json!({"type": "response_item", "payload": {"type": "function_call_output", "call_id": "c1", "output": "ok"}}),
    ]);
    sandbox.write("../.codex/sessions/2026/01/02/rollout-r1.jsonl", rollout);
    sandbox.write("../.codex/sessions/2025/rollout-r0.jsonl.zst", [0x28, 0xb5, 0x2f, 0xfd]);
    sandbox.write("next.toml", "protected = ['docs/']\n[[rules]]\ncommand = 'cargo publish *'\naction = 'allow'");

    let report = sandbox.json(&["replay", "--json", "--candidate", "next.toml"]);
    assert_eq!((&report["calls"], &report["unreadable"]), (&json!(6), &json!(1)));
    assert_eq!(report["current"], json!({"pass": 2, "ask": 3, "refuse": 1}));
    assert_eq!(report["candidate"], json!({"pass": 3, "ask": 2, "refuse": 1}));
    let top = &report["causes"][0];
    assert_eq!(json!([top["subject"], top["current"], top["candidate"]]), json!(["cargo publish", 2, 0]));
    let shown = sandbox.ok(&["replay"]);
    assert!(shown.contains("1 compressed transcript had to be left out"), "{shown}");
    assert!(shown.contains("3 (50.0%)  ask") && shown.contains("2  ask: cargo publish [profile default]"), "{shown}");
}
