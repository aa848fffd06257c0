use std::path::{Path, PathBuf};

use approvald_fixture::Fixture;
use approvald_schema::call::{Call, EditOp, FileEdit};
use approvald_schema::hunk::{FileData, Mode};
use serde_json::{Value, json};

use super::*;

const RECORDED: [Host; 5] = [Host::Claude, Host::Codex, Host::Gemini, Host::Copilot, Host::OpenCode];

/// The payloads that a host really sent, moved into the fixture.
fn recordings(host: Host, fixture: &Fixture) -> Vec<(String, String)> {
    fixture.write("a.txt", "one\ntwo\nthree\n");
    let path = format!("{}/../../tests/recordings/{}.jsonl", env!("CARGO_MANIFEST_DIR"), host.name());
    let text = std::fs::read_to_string(path).unwrap().replace("/home/dev", fixture.home.to_str().unwrap());
    let lines = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    lines.map(|line| (line["name"].as_str().unwrap().to_owned(), line["payload"].to_string())).collect()
}

fn recorded(host: Host, name: &str, installed: Host, fixture: &Fixture) -> Event {
    let (_, payload) = recordings(host, fixture).into_iter().find(|(known, _)| known == name).unwrap();
    parse(installed, payload.as_bytes()).unwrap()
}

fn call_of(event: Event) -> Call {
    let EventKind::Before(call) = event.kind else { panic!("{event:?}") };
    call
}

fn call(host: Host, cwd: &Path, tool: &str, input: Value) -> Result<Call, BadEvent> {
    let event = json!({"cwd": cwd, "tool_name": tool, "tool_input": input});
    parse(host, event.to_string().as_bytes()).map(call_of)
}

fn edits(call: Call) -> Vec<FileEdit> {
    let Action::Edit { edits } = call.action else { panic!("{call:?}") };
    edits
}

/// An event in a few words, with paths from the project.
fn gist(event: &Event, project: &Path) -> String {
    let short = |path: &Path| path.strip_prefix(project).unwrap().display().to_string();
    let action = |call: &Call| match &call.action {
        Action::Shell { command } if call.cwd == project => format!("$ {command}"),
        Action::Shell { command } => format!("{}$ {command}", short(&call.cwd)),
        Action::Edit { edits } => {
            let kind = |edit: &FileEdit| json!(edit.op).as_object().unwrap().keys().next().unwrap().clone();
            format!("{} {}", kind(&edits[0]), short(&edits[0].path))
        }
        Action::Read { path } => format!("read {}", short(path)),
        Action::Mcp { name, .. } => name.clone(),
        other => format!("{other:?}").split(' ').next().unwrap().to_owned(),
    };
    match &event.kind {
        EventKind::Before(call) => action(call) + if call.background { " &" } else { "" },
        EventKind::Prompt(call) => format!("may {}", action(call)),
        other => format!("{other:?}"),
    }
}

#[test]
fn recorded_payloads_mean_what_the_host_did() {
    use Host::*;
    let fixture = Fixture::clean();
    for (host, name, expected) in [
        (Claude, "PreToolUse.Bash-after-cd", "sub$ echo $PWD"),
        (Claude, "PreToolUse.Bash-background", "$ echo bg > bg.txt &"),
        (Claude, "PreToolUse.Monitor", "$ echo m &"),
        (Claude, "PreSkillShellCommand", "$ touch skill-ran"),
        (Claude, "PreToolUse.Edit", "replace a.txt"),
        (Claude, "PreToolUse.Write", "write new.txt"),
        (Claude, "PreToolUse.NotebookEdit", "opaque n.ipynb"),
        (Claude, "PreToolUse.Read", "read a.txt"),
        (Claude, "PreToolUse.Grep", "Search"),
        (Claude, "PreToolUse.Agent", "Inert"),
        (Claude, "PreToolUse.Workflow", "Inert"),
        (Claude, "PreToolUse.mcp", "mcp__demo__echo"),
        (Claude, "PermissionRequest.Bash", "may $ touch made.txt"),
        (Claude, "PostToolUse.Bash-background", "After { key: \"toolu_0002\", background: true }"),
        (Claude, "PostToolUseFailure.Bash-failing", "After { key: \"toolu_0003\", background: false }"),
        (Claude, "PostToolUse.EnterWorktree", "Moved { key: \"toolu_0042\", entered: true }"),
        (Claude, "PostToolUse.ExitWorktree", "Moved { key: \"toolu_0044\", entered: false }"),
        (Claude, "PostToolBatch", "BatchEnd { keys: [\"toolu_0001\"] }"),
        (Claude, "SubagentStop", "Stop { background_tasks: false }"),
        (Claude, "SessionEnd", "SessionEnd"),
        (Claude, "CwdChanged", "Other"),
        (Codex, "shell-workdir", "sub$ touch in_workdir.txt"),
        (Codex, "patch-add", "write b.txt"),
        (Codex, "patch-update", "patch a.txt"),
        (Codex, "patch-heredoc-outer", "write sub/via_cd.txt"),
        (Codex, "view-image", "read a.txt"),
        (Codex, "mcp", "mcp__demo__echo"),
        (Codex, "permission-request", "may $ touch MODE_silent"),
        (Gemini, "shell-workdir", "sub$ touch in_workdir.txt"),
        (Gemini, "replace", "replace a.txt"),
        (Gemini, "write", "write b.txt"),
        (Gemini, "read", "read a.txt"),
        (Gemini, "mcp", "mcp__demo__echo"),
        (Copilot, "shell", "$ touch shell.txt"),
        (Copilot, "edit", "replace a.txt"),
        (Copilot, "create", "write b.txt"),
        (Copilot, "patch", "patch a.txt"),
        (Copilot, "read", "read a.txt"),
        (Copilot, "mcp", "mcp__demo__echo"),
        (OpenCode, "shell-workdir", "sub$ touch in_workdir.txt"),
        (OpenCode, "edit", "replace a.txt"),
        (OpenCode, "write", "write b.txt"),
        (OpenCode, "patch", "patch a.txt"),
        (OpenCode, "read", "read a.txt"),
        (OpenCode, "mcp", "mcp__demo__echo"),
    ] {
        assert_eq!(gist(&recorded(host, name, host, &fixture), &fixture.project), expected, "{host} {name}");
    }
}

#[test]
fn every_recording_is_traced_to_its_host_even_from_claudes_settings() {
    let fixture = Fixture::clean();
    for host in [Host::Claude, Host::Codex, Host::Gemini, Host::Copilot] {
        for (name, payload) in recordings(host, &fixture) {
            let event = parse(Host::Claude, payload.as_bytes()).unwrap();
            assert_eq!(event.agent.host, host, "{name}");
            assert_eq!(event, parse(host, payload.as_bytes()).unwrap(), "{name}");
        }
    }
}

#[test]
fn the_event_after_a_call_has_its_key() {
    let fixture = Fixture::clean();
    for (host, name) in
        [(Host::Codex, "shell"), (Host::Gemini, "replace"), (Host::Copilot, "edit"), (Host::OpenCode, "edit")]
    {
        let key = call_of(recorded(host, name, host, &fixture)).key;
        let after = recorded(host, &format!("post-{name}"), host, &fixture);
        assert_eq!((after.kind, after.hears), (EventKind::After { key, background: false }, true), "{host}");
    }
}

#[test]
fn a_call_that_fires_twice_is_one_call() {
    let fixture = Fixture::clean();
    for name in ["shell", "edit", "create", "patch", "read", "mcp"] {
        let own = call_of(recorded(Host::Copilot, name, Host::Copilot, &fixture));
        let other = call_of(recorded(Host::Copilot, &format!("claude-format-{name}"), Host::Claude, &fixture));
        assert_ne!(own.route, other.route);
        assert_eq!(Call { route: other.route.clone(), ..own }, other);
    }
    let [outer, inner] = ["patch-heredoc-outer", "patch-heredoc-inner"];
    let [outer, inner] = [outer, inner].map(|name| call_of(recorded(Host::Codex, name, Host::Codex, &fixture)));
    assert_eq!(Call { tool: inner.tool.clone(), ..outer }, inner);
}

#[test]
fn a_patch_in_shell_stays_shell_if_anything_else_could_run() {
    let patch = "*** Begin Patch\n*** Add File: a\n+x\n*** End Patch";
    for command in [
        format!("apply_patch <<'EOF'\n{patch}\nEOF\ntouch b"),
        format!("apply_patch <<'EOF'\n{patch}\nEOF\ntouch b\nEOF"),
        format!("apply_patch <<'EOF' && touch b\n{patch}\nEOF"),
        format!("cd $(touch b) && apply_patch <<'EOF'\n{patch}\nEOF"),
        format!("cd a;b && apply_patch <<'EOF'\n{patch}\nEOF"),
        format!("cd  && apply_patch <<'EOF'\n{patch}\nEOF"),
        format!("apply_patch <<EOF\n{patch}\n$(touch b)\nEOF"),
        format!("apply_patch <<-EOF\n{patch}\n-EOF"),
    ] {
        let call = call(Host::Codex, Path::new("/p"), "Bash", json!({"command": command})).unwrap();
        assert_eq!(call.action, Action::Shell { command });
    }
}

#[test]
fn a_patch_that_hosts_might_read_differently_names_every_file_and_predicts_none() {
    for body in [
        "*** Add File: a\n+x\n  *** Add File: b  \n+x",
        "*** Update File: a\n@@\n-x\n+y\n *** Add File: b\n+x",
        "*** Add File: a\r\n+x\r\n*** Delete File: b\r",
        "*** Add File: a\n+x\njunk\n*** Delete File:b",
        "*** Environment ID: e\n*** Update File: a\n*** Move to: b\n@@\n-x\n+y",
        "*** Add File: a\n+x\n*** Add File: b\n+x\n*** Add File: a\n+y",
        "*** Add File: a\n+x\n*** Add File: b\u{feff}\n+x",
    ] {
        let patch = json!({"command": format!("*** Begin Patch\n{body}\n*** End Patch")});
        let edits = edits(call(Host::Codex, Path::new("/p"), "apply_patch", patch).unwrap());
        assert_eq!(
            edits.iter().map(|edit| edit.path.to_str().unwrap()).collect::<Vec<_>>(),
            ["/p/a", "/p/b"],
            "{body}"
        );
        assert!(edits.iter().all(|edit| matches!(edit.op, EditOp::Opaque { .. })), "{body}");
    }
}

#[test]
fn gemini_paths_lead_where_gemini_would_take_them() {
    let fixture = Fixture::lived_in();
    let replace = |path: &str| {
        let input = json!({"file_path": path, "old_string": "a", "new_string": "b"});
        call(Host::Gemini, &fixture.project, "replace", input).map(|call| edits(call).remove(0).path)
    };
    fixture.write(".github/workflows/release.yml", "a\n");
    let release = fixture.project.join(".github/workflows/release.yml");
    for path in ["release.yml", "flows/release.yml", "@.github/workflows/release.yml", "@/release.yml", "rel\0ease.yml"]
    {
        assert_eq!(replace(path).unwrap(), release, "{path}");
    }
    for (path, why) in [
        ("ci.yml", "not certain which file"),
        ("absent.yml", "not certain which file"),
        (".git%68ub/workflows/release.yml", "%-escapes"),
        ("linked-docs/../x", "after a symlink"),
    ] {
        assert!(replace(path).unwrap_err().0.contains(why), "{path}");
    }
}

#[test]
fn a_known_tool_in_an_unknown_shape_is_an_error_and_an_unknown_tool_is_not() {
    let cwd = Path::new("/p");
    for (tool, input) in [
        ("Bash", json!({"cmd": "ls"})),
        ("Bash", json!({"command": ["ls"]})),
        ("Bash", json!("ls")),
        ("Monitor", json!({})),
        ("Edit", json!({"file_path": "/p/a", "edits": []})),
        ("Edit", json!({"file_path": "/p/a", "old_string": "a", "new_string": "b", "replace_all": "yes"})),
        ("Write", json!({"path": "/p/a", "content": ""})),
        ("Read", json!({"file_path": "/p/a\0"})),
    ] {
        assert!(call(Host::Claude, cwd, tool, input).unwrap_err().0.contains(tool));
    }
    assert_eq!(call(Host::Claude, cwd, "Novel", json!(null)).unwrap().action, Action::Unknown);
    let powershell = call(Host::Claude, cwd, "PowerShell", json!({"command": "dir"})).unwrap();
    assert!(matches!(powershell.action, Action::Unreadable { .. }));
}

#[test]
fn cursor_is_recognised_in_each_of_its_events() {
    let common = json!({"conversation_id": "c", "cursor_version": "3", "workspace_roots": ["/q", "/p"], "cwd": "/p"});
    for (fields, expected) in [
        (
            json!({"hook_event_name": "preToolUse", "tool_name": "Shell", "tool_input": {"command": "ls", "working_directory": "/p/a"}}),
            "a$ ls",
        ),
        (json!({"hook_event_name": "PreToolUse", "tool_name": "Write", "tool_input": {"file_path": "a"}}), "opaque a"),
        (json!({"hook_event_name": "beforeShellExecution", "command": "ls"}), "$ ls"),
        (json!({"hook_event_name": "beforeReadFile", "file_path": "/p/a"}), "read a"),
        (json!({"hook_event_name": "beforeMCPExecution", "tool_name": "t", "tool_input": "{}"}), "mcp__cursor__t"),
    ] {
        let mut payload = common.clone();
        payload.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        let event = parse(Host::Claude, payload.to_string().as_bytes()).unwrap();
        assert_eq!(gist(&event, Path::new("/p")), expected);
        assert_eq!((event.agent.host, &*event.agent.session, event.cwd), (Host::Cursor, "c", PathBuf::from("/p")));
    }
}

#[test]
fn damaged_events_and_patches_never_panic_or_yield_a_relative_path() {
    const PIECES: [&str; 16] = [
        "\\n",
        "\\r",
        "\\u0000",
        "\\ufeff",
        "é",
        "@@",
        "\\n@@ one",
        "\\n*** End of File",
        "\\n*** Add File: ",
        "\\n*** Move to: ",
        "\\n+",
        "\\n-",
        "../",
        "\"",
        "null",
        "{}",
    ];
    let (fixture, mut rng) = (Fixture::clean(), fastrand::Rng::with_seed(7));
    let before = FileData { bytes: "one\ntwo\nthree\n".into(), mode: Mode::FILE };
    let mut predicted = 0;
    for host in RECORDED {
        for (_, payload) in recordings(host, &fixture).iter().cycle().take(4000) {
            let mut bytes = payload.clone().into_bytes();
            for _ in 0..rng.usize(1..4) {
                // The arguments come last.
                let start = rng.usize(..bytes.len()).max(rng.usize(..bytes.len()));
                let end = bytes.len().min(start + rng.usize(..4));
                bytes.splice(start..end, rng.choice(PIECES).unwrap().bytes().take(rng.usize(..40)));
            }
            let Ok(Event { kind: EventKind::Before(call), .. }) = parse(host, &bytes) else { continue };
            assert!(call.cwd.is_absolute());
            let Action::Edit { edits } = call.action else { continue };
            for edit in edits {
                assert!(edit.path.is_absolute() && edit.path.iter().all(|name| name != ".."), "{edit:?}");
                predicted += usize::from(crate::predict::predict(host, &edit.op, Some(&before)).is_ok());
            }
        }
    }
    assert!(predicted > 500, "only {predicted} edits were still readable");
}
