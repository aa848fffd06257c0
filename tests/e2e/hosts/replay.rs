//! `approvald replay` on the transcripts that the real clients write.

use approvald_fixture::Fixture;
use serde_json::{Value, json};

use super::client::Client;
use super::rig::Rig;
use super::{PARK, for_each_client};
use crate::sandbox::CI;

for_each_client!(replay_asks_as_often_as_the_hook_did: Claude, Codex);

fn replay_asks_as_often_as_the_hook_did(client: Client) {
    let rig = Rig::new(client, Fixture::clean(), PARK);
    let mut agent = rig.agent();
    agent.call(client.shell("ls"));
    agent.call(client.mcp());
    agent.call(client.write(&rig.project.join("docs/new.md"), "new\n"));
    agent.call(client.shell(&format!("echo x >> {CI}")));
    agent.call(client.write(&rig.project.join(".github/workflows/a.yml"), "a\n"));
    agent.call(match client {
        Client::Codex => ("exec_command", json!({"cmd": "touch b.yml", "workdir": ".github/workflows"})),
        _ => client.shell("cd .github/workflows && touch b.yml"),
    });
    agent.finish();
    assert_eq!(rig.pending().len(), 3);

    let report = rig.json(&["replay", "--json"]);
    assert_eq!(json!([report["transcripts"], report["unreadable"]]), json!([1, 0]));
    assert_eq!(report["current"], json!({"pass": 3, "ask": 3, "refuse": 0}));

    let (usual, variable) =
        if client == Client::Codex { (".codex", "CODEX_HOME") } else { (".claude", "CLAUDE_CONFIG_DIR") };
    rig.kill_daemon();
    std::fs::rename(rig.home.join(usual), rig.home.join("moved")).unwrap();
    let moved = rig.approvald(&["replay", "--json"]).env(variable, rig.home.join("moved")).output().unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&moved.stdout).unwrap()["current"], report["current"]);
}
