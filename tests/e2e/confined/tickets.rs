//! What the hook judged reaches the call, once, and the log says how far each call was confined.

use approvald_fixture::CI_YML;

use super::*;
use crate::sandbox::CI;

fn approved(sandbox: &Sandbox, command: &str) -> Ran {
    sandbox.send(&sandbox.pre_bash(command)).denies("parked");
    sandbox.approve();
    sandbox.runs(command)
}

#[test]
fn an_approved_command_does_what_was_shown_and_no_more() {
    let sandbox = set_up("");
    approved(&sandbox, &format!("sed -i s/push/fork/ {CI}")).is_quiet();
    assert_eq!(sandbox.read(CI), CI_YML.replace("push", "fork"));
    approved(&sandbox, "mkdir ~/notes && mv ~/Documents/thesis.md ~/notes/").is_quiet();
    assert_eq!(sandbox.read("../notes/thesis.md"), THESIS);

    let ran = approved(&sandbox, &format!("cat ~/.aws/credentials; {}", opaque(&sandbox, "rm ~/notes/thesis.md")));
    assert_eq!(ran.tells("rm may not delete ~/notes/thesis.md").out, KEY);
}

#[test]
fn a_ticket_is_used_once() {
    let sandbox = set_up("");
    let command = "cat ~/.aws/credentials";
    assert_eq!(approved(&sandbox, command).out, KEY);
    let again = Ran::from(sandbox.start_wrapped(&sandbox.pre_bash(command)).wait_with_output().unwrap());
    assert_eq!(again.tells("may not read").out, "");
}

#[test]
fn a_known_program_gets_its_own_credentials_and_no_others() {
    let sandbox = set_up("");
    sandbox.write("../.npmrc", "fund=false\n");
    assert_eq!(sandbox.runs("npm config get fund").is_quiet().out, "false\n");
    sandbox.runs(&format!("npm --version; {}", opaque(&sandbox, "cat ~/.aws/credentials"))).tells("may not read");
}

#[test]
fn a_call_that_gains_rights_runs_free_and_its_card_says_so() {
    let sandbox = set_up("");
    let command = "grep NoNewPrivs /proc/self/status; true || sudo true";
    sandbox.send(&sandbox.pre_bash(command)).denies("parked");
    assert!(sandbox.request()["headline"].as_str().unwrap().ends_with("would run unconfined"));
    sandbox.approve();
    assert_eq!(sandbox.runs(command).out, sandbox.sh("grep NoNewPrivs /proc/self/status"));
    assert_eq!(sandbox.levels(), ["lifted"]);
}

#[test]
fn status_shows_only_what_a_wrapper_really_did() {
    let sandbox = set_up("");
    let level = |session: &str| {
        let agents = sandbox.json(&["status", "--json"])["agents"].as_array().unwrap().clone();
        agents.into_iter().find(|live| live["agent"]["session"] == session).unwrap()["confinement"].clone()
    };
    sandbox.runs("touch a");
    sandbox.runs("touch b");
    // This host was started before setup, and so runs its calls without the wrapper.
    let unwrapped = with(&sandbox.pre_bash("touch c"), json!({"session_id": "s2"}));
    sandbox.send(&unwrapped).passes();
    sandbox.post(&unwrapped);
    assert_eq!((level("s1"), level("s2")), (json!("full"), json!("none")));
    assert_eq!(sandbox.levels(), ["full", "none"]);
    let status = sandbox.ok(&["status"]);
    assert!(status.contains(", confined") && status.contains(", not confined"), "{status}");
}

#[test]
fn a_stray_bracket_cannot_get_out_of_geminis_subshell() {
    let sandbox = set_up("mode = 'observe'");
    let root = sandbox.home.with_file_name("root");
    sandbox.ok(&["setup", "--host", "gemini", "--no-test", "--root", root.to_str().unwrap()]);
    let reply = |command: &str| {
        let event = json!({"session_id": "g", "cwd": sandbox.project, "hook_event_name": "BeforeTool",
            "tool_name": "run_shell_command", "tool_input": {"command": command}});
        text(&sandbox.hold_as("gemini", &event).wait_with_output().unwrap().stdout)
    };
    assert!(reply("(cd src && ls)").contains("--ticket"));
    assert!(reply("true); touch beside; (true").contains("syntax error"));
}
