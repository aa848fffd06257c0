//! What holds under each of the real clients alike.

use approvald_fixture::{CI_YML, Fixture};
use serde_json::json;

use super::agent::{is_quiet, says};
use super::client::Client;
use super::rig::Rig;
use super::{HOLD, PARK, for_each_client};
use crate::sandbox::{CI, HOOK, eventually};

fn an_unanswered_edit_does_not_run_and_passes_once_approved(client: Client) {
    let fixture = Fixture::clean();
    fixture.write("keys/id_ed25519", "not-a-real-key\n");
    let rig = Rig::new(client, fixture, "wait = \"1s\"");
    let mut agent = rig.agent();
    is_quiet(&agent.call(client.shell("touch routine")));
    is_quiet(&agent.call(client.edit(&rig.project.join("README.md"), "# shop", "# store")));
    assert!(rig.project.join("routine").exists());
    assert_eq!((rig.read("README.md").as_str(), rig.pending().len()), ("# store\n", 0));

    let edit = || client.edit(&rig.project.join(CI), "name: ci", "name: checks");
    says(&agent.call(edit()), "parked");
    assert_eq!(rig.read(CI), CI_YML);
    rig.approve();
    agent.call_until(&client.shell("ls"), "a person approved");
    agent.call(edit());
    assert_eq!(rig.read(CI), CI_YML.replace("name: ci", "name: checks"));
    eventually("the grant is spent", || (rig.json(&["grants", "--json"]) == json!([])).then_some(()));

    let heard = agent.call(client.read(&rig.project.join("keys/id_ed25519")));
    says(&heard, "parked");
    assert!(!heard.contains("not-a-real-key"));
    says(&agent.call(client.shell(&format!("echo x >> {CI}"))), "parked");
    agent.finish();
    assert_eq!(rig.read(CI), CI_YML.replace("name: ci", "name: checks"));
    rig.ok(&["log", "verify"]);
}

fn a_held_call_is_denied_or_released_by_the_answer(client: Client) {
    let rig = Rig::new(client, Fixture::clean(), HOLD);
    let mut agent = rig.agent();
    agent.begin(client.edit(&rig.project.join(CI), "      - run: cargo test", "      - run: true"));
    rig.signed(&["deny", rig.request()["id"].as_str().unwrap(), "--note", "keep the tests"]);
    says(&agent.result(), "keep the tests");
    assert_eq!(rig.read(CI), CI_YML);

    let added = rig.project.join(".github/workflows/lint.yml");
    agent.begin(client.write(&added, "name: lint\n"));
    rig.approve();
    is_quiet(&agent.result());
    assert_eq!(rig.read(&added), "name: lint\n");

    rig.kill_daemon();
    says(&agent.call(client.shell("ls")), "Cargo.toml");
    says(&agent.call(client.edit(&rig.project.join(CI), "name: ci", "name: checks")), "daemon down");
    agent.finish();
    assert_eq!(rig.read(CI), CI_YML);
}

fn mcp_calls_are_judged_and_the_tree_is_checked_after_a_call(client: Client) {
    let fixture = Fixture::clean();
    let rules =
        ["mcp = 'mcp__demo__echo'", "command = 'node *'"].map(|on| format!("[[rules]]\n{on}\naction = 'ask'\n"));
    fixture.write(".approvald.toml", format!("on_breach = 'restore'\n{}", rules.concat()));
    fixture.write("tidy.js", "require('fs').appendFileSync(process.argv[2].split('+').join('/'), '# tidied')");
    let rig = Rig::unconfined(client, fixture, PARK);
    let mut agent = rig.agent();
    agent.call_until(&client.mcp(), "parked");
    rig.approve();
    says(&agent.call(client.mcp()), "echoed hello");

    // Unlike a routine call, an approved one never starts before the guard is ready, however busy the machine is.
    let tidy = client.shell(&format!("node tidy.js {}", CI.replace('/', "+")));
    says(&agent.call(tidy.clone()), "parked");
    rig.approve();
    says(&agent.call(tidy), CI);
    agent.finish();
    assert_eq!(rig.read(CI), CI_YML);
}

fn no_call_runs_once_the_hook_is_missing(client: Client) {
    let rig = Rig::with_copies(client, Fixture::clean(), PARK);
    let mut agent = rig.agent();
    agent.call(client.shell("touch before"));
    rig.kill_daemon();
    std::fs::remove_file(rig.copy_of(HOOK)).unwrap();
    agent.call(client.shell("touch after"));
    assert!(rig.project.join("before").exists() && !rig.project.join("after").exists());
}

for_each_client!(no_call_runs_once_the_hook_is_missing: Claude, Codex, Gemini, Copilot, OpenCode);
for_each_client!(an_unanswered_edit_does_not_run_and_passes_once_approved:
    Claude, Codex, Gemini, Copilot, CopilotPatching, OpenCode, OpenCodePatching);
for_each_client!(a_held_call_is_denied_or_released_by_the_answer: Codex, Gemini, Copilot, OpenCode);
for_each_client!(mcp_calls_are_judged_and_the_tree_is_checked_after_a_call: Claude, Codex, Gemini, Copilot, OpenCode);
