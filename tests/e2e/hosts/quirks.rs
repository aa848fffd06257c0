//! Where one real client differs in a way that could let a call slip through, or ask twice.

use approvald_fixture::{CI_YML, Fixture};
use serde_json::json;

use super::agent::{is_quiet, says};
use super::client::Client;
use super::rig::Rig;
use super::{HOLD, PARK};
use crate::sandbox::{CI, HOOK, eventually};

fn renamed() -> String {
    CI_YML.replace("name: ci", "name: checks")
}

fn shell_patch(body: &str) -> String {
    format!("apply_patch <<'EOF'\n*** Begin Patch\n{body}*** End Patch\nEOF")
}

#[test]
fn a_codex_patch_over_several_files_that_fires_twice_is_one_request() {
    let rig = Rig::new(Client::Codex, Fixture::clean(), HOLD);
    let mut agent = rig.agent();
    let body = "*** Update File: workflows/ci.yml\n@@\n-name: ci\n+name: checks\n*** Add File: workflows/a.yml\n+a\n";
    agent.begin(Client::Codex.shell(&format!("cd .github && {}", shell_patch(body))));
    assert_eq!(rig.request()["hunks"].as_array().unwrap().len(), 2);
    rig.approve();
    is_quiet(&agent.result());
    agent.finish();
    assert_eq!((rig.read(CI), rig.read(".github/workflows/a.yml").as_str()), (renamed(), "a\n"));
    assert_eq!((rig.records("request").len(), rig.ok(&["grants", "--json"]).trim()), (1, "[]"));
    rig.ok(&["log", "verify"]);
}

#[test]
fn a_codex_patch_cannot_reach_a_protected_file_by_a_move_a_padded_header_or_a_longer_command() {
    let rig = Rig::new(Client::Codex, Fixture::clean(), PARK);
    let mut agent = rig.agent();
    let moved = format!("*** Update File: README.md\n*** Move to: {CI}\n@@\n-# shop\n+x\n");
    says(&agent.call(Client::Codex.patch(&moved)), "parked");
    says(&agent.call(Client::Codex.patch(&format!("*** Add File: a\n+x\n  *** Add File: {CI}\n+x\n"))), "plain form");
    let longer = format!("true; {}", shell_patch(&format!("*** Add File: {CI}\n+x\n")));
    says(&agent.call(Client::Codex.shell(&longer)), "parked");
    agent.finish();
    assert_eq!((rig.read(CI).as_str(), rig.read("README.md").as_str()), (CI_YML, "# shop\n"));
}

#[test]
fn codex_cannot_type_into_a_shell_unseen() {
    let rig = Rig::new(Client::Codex, Fixture::clean(), PARK);
    let mut agent = rig.agent();
    for tty in [true, false] {
        let started = agent.call(("exec_command", json!({"cmd": "cat > typed", "tty": tty, "yield_time_ms": 500})));
        let session = started.split("session ID ").nth(1).and_then(|rest| rest.lines().next()?.parse::<u64>().ok());
        agent.call(("write_stdin", json!({"session_id": session.unwrap_or_default(), "chars": "unseen\n"})));
    }
    eventually("the command has started", || rig.project.join("typed").exists().then_some(()));
    agent.finish();
    assert_eq!(rig.read("typed"), "");
}

#[test]
fn a_loose_gemini_path_or_match_does_not_slip_into_a_protected_file() {
    let rig = Rig::new(Client::Gemini, Fixture::clean(), PARK);
    let mut agent = rig.agent();
    let edit = |path: &str, old: &str| Client::Gemini.edit(path.as_ref(), old, "name: checks");
    says(&agent.call(edit(CI, "name:   ci")), "cannot be predicted");
    says(&agent.call(edit(&CI.replace("hub", "%68ub"), "name: ci")), "%-escapes");
    says(&agent.call(Client::Gemini.write(format!("@{CI}").as_ref(), "x\n")), "parked");
    rig.signed(&["deny", rig.request()["id"].as_str().unwrap()]);
    says(&agent.call(edit("ci.yml", "name: ci")), "parked");
    assert_eq!(rig.read(CI), CI_YML);
    rig.approve();
    agent.call(edit("ci.yml", "name: ci"));
    agent.call(edit("faq.md", "# FAQ"));
    agent.finish();
    assert_eq!((rig.read(CI), rig.read("docs/faq.md").as_str()), (renamed(), "name: checks\n"));
}

/// A project whose Claude Code settings run the hook, which Copilot then runs too.
fn copilot_with_claudes_hooks(config: &str) -> Rig {
    let fixture = Fixture::clean();
    let command = format!("'{HOOK}' --home '{}/.approvald'", fixture.home.display());
    let hooks = json!([{"matcher": "*", "hooks": [{"type": "command", "command": command}]}]);
    let settings = json!({"hooks": {"PreToolUse": hooks, "PostToolUse": hooks, "Stop": hooks}});
    fixture.write(".claude/settings.json", settings.to_string());
    Rig::new(Client::Copilot, fixture, config)
}

#[test]
fn a_copilot_call_that_fires_both_hooks_makes_one_request_and_spends_one_grant() {
    let rig = copilot_with_claudes_hooks(HOLD);
    let mut agent = rig.agent();
    let append = || Client::Copilot.shell(&format!("echo '# more' >> {CI}"));
    for (count, call) in
        [(1, Client::Copilot.edit(&rig.project.join(CI), "name: ci", "name: checks")), (2, append()), (3, append())]
    {
        agent.begin(call);
        rig.approve();
        is_quiet(&agent.result());
        assert_eq!(rig.records("request").len(), count);
    }
    agent.finish();
    assert_eq!(rig.read(CI), renamed() + "# more\n# more\n");
    rig.ok(&["log", "verify"]);
}

#[test]
fn copilot_is_guarded_by_claudes_hook_alone() {
    let rig = copilot_with_claudes_hooks(PARK);
    std::fs::remove_file(rig.home.join(".approvald/installed.json")).unwrap();
    std::fs::remove_dir_all(rig.home.join(".copilot/hooks")).unwrap();
    let mut agent = rig.agent();
    is_quiet(&agent.call(Client::Copilot.edit(&rig.project.join("README.md"), "shop", "store")));
    says(&agent.call(Client::Copilot.edit(&rig.project.join(CI), "name: ci", "name: checks")), "parked");
    agent.finish();
    assert_eq!((rig.read(CI).as_str(), rig.read("README.md").as_str()), (CI_YML, "# store\n"));
}

#[test]
fn an_opencode_subagent_belongs_to_its_parents_session() {
    let rig = Rig::new(Client::OpenCode, Fixture::clean(), PARK);
    let mut agent = rig.agent();
    let edit = |new| Client::OpenCode.edit(&rig.project.join(CI), "name: ci", new);
    says(&agent.call(edit("name: a")), "parked");
    agent.call(("task", json!({"description": "t", "prompt": "go", "subagent_type": "general"})));
    says(&agent.call(edit("name: b")), "parked");
    agent.stop().unwrap();
    agent.finish();
    let [parent, child] = [0, 1].map(|index| rig.records("request")[index]["origin"]["agent"].clone());
    assert_eq!((&child["session"], &child["agent_type"]), (&parent["session"], &json!("general")));
}
