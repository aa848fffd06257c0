//! `approvald summary`.

use approvald_fixture::Fixture;
use serde_json::{Value, json};

use super::PUBLISH;
use crate::inbox::phone::Phone;
use crate::sandbox::{CI, Sandbox, with};
use crate::steady::announce;

impl Sandbox {
    /// A routine call that the daemon is sure to have heard of.
    fn does(&self, session: &str, call: &Value, act: impl FnOnce()) {
        let call = with(call, json!({"session_id": session}));
        announce(self, &call);
        act();
        announce(self, &with(&call, json!({"hook_event_name": "PostToolUse", "tool_response": {}})));
    }
}

fn story<'a>(summary: &'a Value, session: &str) -> &'a Value {
    summary["stories"].as_array().unwrap().iter().find(|story| story["agent"]["session"] == session).unwrap()
}

fn happenings(story: &Value) -> Vec<String> {
    let line = |it: &Value| format!("{} {}", it["kind"].as_str().unwrap(), it["what"].as_str().unwrap());
    story["happenings"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn each_agent_has_its_own_story_which_outlasts_a_restart() {
    let mut sandbox = Sandbox::start_with(Fixture::clean(), "wait = '0s'");
    assert!(sandbox.ok(&["summary"]).contains("No agent was seen"));
    for command in ["cargo build", "cargo test && git status"] {
        sandbox.does("alpha", &sandbox.pre_bash(command), || {});
    }
    sandbox.does("alpha", &sandbox.pre_write("src/new.rs", "x"), || {});
    sandbox.tries_in("alpha", PUBLISH).denies("parked");
    sandbox.approve();
    sandbox.tries_in("alpha", PUBLISH).allows();
    sandbox.tries_in("alpha", "rm -rf /").denies("refused");
    sandbox.tries_in("alpha", "npm publish --tag '\x1b[2J'").denies("parked");
    sandbox.session_ends("alpha");

    sandbox.tries_in("beta", "fly deploy").denies("parked");
    sandbox.signed(&["deny", &sandbox.asked("fly deploy")]);
    sandbox.write("notes.md", "the only copy\n");
    sandbox.tries_in("beta", "rm notes.md").passes();
    sandbox.signed(&["standing", "path", CI, "--write", "--session", "beta"]);
    let rename = || sandbox.write(CI, sandbox.read(CI).replace("name: ci", "name: checks"));
    sandbox.does("beta", &sandbox.pre_edit(CI, "name: ci", "name: checks"), rename);
    sandbox.restart();
    sandbox.does("beta", &sandbox.pre_bash("make"), || {});

    let summary = sandbox.json(&["summary", "--json"]);
    let (alpha, beta) = (story(&summary, "alpha"), story(&summary, "beta"));
    let routine = json!({"commands": 2, "edits": 1, "others": 0, "programs": [["cargo", 2], ["git", 1]], "files": ["src/new.rs"]});
    assert_eq!(alpha["routine"], routine);
    assert_eq!(happenings(alpha)[..2], ["ran cargo publish", "refused rm -rf /"]);
    assert!(happenings(alpha)[2].starts_with("waits npm publish"));
    assert_eq!(alpha["resume"], format!("cd {} && claude --resume alpha", sandbox.project.display()));
    assert_eq!(happenings(beta), ["denied fly deploy", "saved notes.md", &format!("changed {CI}")]);
    assert_eq!((&beta["routine"]["commands"], &beta["live"], &beta["resume"]), (&json!(2), &json!(true), &Value::Null));

    let told = sandbox.ok(&["summary"]);
    for words in ["2 commands, 1 edit", "cargo (2)", "Approved by", "standing path", "1 request waiting"] {
        assert!(told.contains(words), "{words} is not in {told}");
    }
    assert!(!told.contains('\x1b'));
    assert_eq!(story(&Phone::paired(&sandbox).get("summary?since=0").json(), "alpha"), alpha);

    let later = sandbox.json(&["summary", "--json", "--since", "2999-01-01"]);
    assert_eq!(later["stories"].as_array().unwrap().len(), 1);
    assert_eq!(happenings(story(&later, "alpha")), happenings(alpha)[2..], "what waits is told however old it is");
}

#[test]
fn no_value_from_a_command_that_fills_a_secret_file_is_told_or_kept() {
    let sandbox = Sandbox::start_with(Fixture::lived_in(), "wait = '0s'");
    sandbox.tries("echo PASSWORD_HINT=swordfish > .env").denies("parked");
    sandbox.does("s1", &sandbox.pre_bash("./login swordfish"), || {});
    sandbox.session_ends("s1");
    assert!(!sandbox.ok(&["summary", "--json"]).contains("swordfish"));
    let kept = std::fs::read_dir(sandbox.state.join("state/activity")).unwrap().next().unwrap().unwrap().path();
    assert!(sandbox.read(&kept).contains("login") && !sandbox.read(&kept).contains("swordfish"));
}
