//! Cursor's events, in the shapes that others report, through the hook as setup registers it. No Cursor runs here.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use super::machine::Machine;
use crate::sandbox::{CI, HOOK, text, with};

impl Machine {
    fn cursor_event(&self, id: &str, tool: &str, input: Value) -> Value {
        json!({
            "conversation_id": "c", "cursor_version": "3", "workspace_roots": [self.project], "cwd": "",
            "hook_event_name": "preToolUse", "tool_name": tool, "tool_input": input, "tool_use_id": id,
        })
    }

    /// The exit code, and all that the hook printed.
    fn runs_line(&self, line: &str, event: &Value) -> (i32, String) {
        let mut shell = self.command("/bin/sh");
        shell.args(["-c", line]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut hook = shell.spawn().unwrap();
        hook.stdin.take().unwrap().write_all(event.to_string().as_bytes()).unwrap();
        let output = hook.wait_with_output().unwrap();
        (output.status.code().unwrap(), text(&output.stdout) + &text(&output.stderr))
    }

    fn as_cursor(&self, event: &Value) -> (i32, String) {
        let entry = &self.settings(".cursor/hooks.json")["hooks"][event["hook_event_name"].as_str().unwrap()][0];
        self.runs_line(entry["command"].as_str().unwrap(), event)
    }

    #[track_caller]
    fn cursor_is_parked(&self, event: &Value) {
        let (code, said) = self.as_cursor(event);
        assert!(code == 2 && said.contains("parked"), "{said}");
    }

    #[track_caller]
    fn cursor_goes_on(&self, event: &Value) {
        let (code, said) = self.as_cursor(event);
        assert_eq!(code, 0, "{said}");
    }

    fn outcomes_of_changes(&self) -> Vec<Value> {
        self.records("change").iter().map(|change| change["outcome"].clone()).collect()
    }
}

fn after(event: &Value, output: Value) -> Value {
    with(event, json!({"hook_event_name": "postToolUse", "tool_output": output.to_string()}))
}

#[test]
fn an_edit_is_shown_as_hunks_and_granted() {
    let machine = Machine::set_up(&["--host=cursor"]);
    let content = machine.read(CI).replace("cargo test", "cargo test --locked");
    let write = |id, content: &str| {
        machine.cursor_event(id, "Write", json!({"file_path": machine.project.join(CI), "content": content}))
    };
    let (code, said) = machine.as_cursor(&write("w0", &content.replace('\n', "\r\n")));
    assert!(code == 2 && said.contains("other line ends"), "{said}");
    machine.cursor_is_parked(&write("w1", &content));
    assert_eq!(machine.request()["hunks"].as_array().unwrap().len(), 1);
    machine.approve();
    machine.cursor_goes_on(&write("w2", &content));
    machine.write(CI, &content);
    machine.cursor_goes_on(&after(&write("w2", &content), json!({"success": true})));
    assert_eq!((machine.outcomes_of_changes(), machine.read(CI)), (vec![json!("granted")], content));
}

#[test]
fn a_shell_that_goes_on_in_the_background_keeps_its_window() {
    let ended = json!({"output": "{\"shell_id\": 7}", "exitCode": 0});
    for (output, outcome) in [(json!({"shell_id": 7, "pid": 70}), "unattributed"), (ended, "adopted")] {
        let machine = Machine::set_up(&["--host=cursor"]);
        let shell = |id, command| machine.cursor_event(id, "Shell", json!({"command": command, "cwd": ""}));
        machine.cursor_goes_on(&shell("s1", "./watch"));
        machine.cursor_goes_on(&after(&shell("s1", "./watch"), output));
        machine.write(CI, "on: fork\n");
        machine.cursor_goes_on(&with(&shell("s1", ""), json!({"hook_event_name": "stop"})));
        crate::sandbox::eventually("the change is logged", || machine.outcomes_of_changes().pop());
        assert_eq!(machine.outcomes_of_changes(), [outcome]);
    }
}

#[test]
fn a_read_asks_once_whichever_events_announce_it() {
    let machine = Machine::set_up(&["--host=cursor"]);
    machine.write(".env", "API_KEY=x\n");
    let path = machine.project.join(".env");
    let read = |path| {
        json!({"conversation_id": "c", "workspace_roots": [machine.project], "hook_event_name": "beforeReadFile",
               "file_path": path, "content": "x"})
    };
    machine.cursor_goes_on(&read(machine.project.join("README.md")));
    machine.cursor_is_parked(&read(path.clone()));
    machine.approve();
    machine.cursor_goes_on(&machine.cursor_event("r1", "Read", json!({"file_path": path})));
    machine.cursor_goes_on(&read(path.clone()));
    machine.cursor_is_parked(&read(path));
}

#[test]
fn with_no_folder_open_routine_calls_pass_and_risky_ones_ask() {
    let machine = Machine::set_up(&["--host=cursor"]);
    let shell = |command| {
        with(&machine.cursor_event("s", "Shell", json!({"command": command})), json!({"workspace_roots": []}))
    };
    machine.cursor_goes_on(&shell("ls"));
    machine.cursor_is_parked(&shell("echo x >> .bashrc"));
}

#[test]
fn claude_codes_entry_without_its_arguments_judges_only_where_cursor_has_none() {
    let machine = Machine::set_up(&["--host=claude"]);
    let publish = |id| machine.cursor_event(id, "Shell", json!({"command": "cargo publish"}));
    let bare = |id| machine.runs_line(&format!("'{HOOK}'"), &publish(id));
    let (code, said) = bare("p1");
    assert!(code == 2 && said.contains("parked"), "{said}");

    machine.setup(&["--host=cursor"]).succeeds();
    assert_eq!(bare("p2"), (0, String::new()));
    machine.cursor_is_parked(&publish("p2"));
    machine.approve();
    assert_eq!(bare("p3"), (0, String::new()));
    machine.cursor_goes_on(&publish("p3"));
}
