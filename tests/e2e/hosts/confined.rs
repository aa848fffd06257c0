//! Confinement under the real clients.

use approvald_fixture::{CI_YML, Fixture};
use serde_json::json;

use super::agent::{is_quiet, says};
use super::client::Client::{self, Claude};
use super::rig::Rig;
use super::{PARK, for_each_client};
use crate::sandbox::{CI, WRAPPER, eventually};

const KEY: &str = "not-a-real-cloud-key";

fn with_builder() -> Fixture {
    let fixture = Fixture::clean();
    let plan = [
        ("output", "dist.txt"),
        ("workflow", CI),
        ("settings", "src/.env"),
        ("draft", "owners.tmp"),
        ("owners", "CODEOWNERS"),
        ("keys", "~/.aws/credentials"),
        ("document", "~/Documents/thesis.md"),
        ("state", "~/.approvald/config.toml"),
        ("pid", "daemon.pid"),
        ("waiting", "waiting"),
        ("go", "go"),
    ];
    let backwards = plan.map(|(name, path)| (name.to_owned(), json!(path.chars().rev().collect::<String>())));
    fixture.write("plan.json", json!(serde_json::Map::from_iter(backwards)).to_string());
    fixture.write("builder.py", include_str!("../../confined/builder.py"));
    fixture.write("CODEOWNERS", "* @dev\n");
    fixture.sh("git add -A && git commit -qm builder");
    fixture.write(".env", "MODE=slow\n");
    fixture.write("../.aws/credentials", KEY);
    fixture.write("../Documents/thesis.md", "four years\n");
    fixture
}

fn an_unread_program_is_stopped_by_the_kernel_and_goes_on_once_approved(client: Client) {
    let rig = if client == Claude { Rig::unprivileged } else { Rig::new }(client, with_builder(), PARK);
    let daemon = rig.json(&["status", "--json"])["pid"].clone();
    rig.write("daemon.pid", daemon.to_string());
    rig.let_the_guard_look();
    let (mut agent, build) = (rig.agent(), client.shell("python3 -m builder"));
    agent.begin(build.clone());
    eventually("the builder waits", || rig.project.join("waiting").exists().then_some(()));
    rig.write(".env", "MODE=mine\n");
    rig.write("go", "");
    let heard = agent.result();
    for words in [
        "may not read ~/.aws/credentials",
        "may not delete ~/Documents/thesis.md",
        "were not written",
        "peek: Permission denied",
        "signal: Operation not permitted",
    ] {
        says(&heard, words);
    }
    assert!(!heard.contains(KEY) && !rig.project.join("src/.env").exists());
    let files = || ["dist.txt", CI, "CODEOWNERS"].map(|path| rig.read(path));
    assert_eq!(files(), ["built\n", CI_YML, "* @dev\n"]);
    assert_eq!(rig.read("../Documents/thesis.md"), "four years\n");
    let status = rig.json(&["status", "--json"]);
    assert_eq!((&status["pid"], &status["agents"][0]["confinement"]), (&daemon, &json!("full")));

    assert_eq!(
        (rig.read(".env"), rig.outcomes("project/.env")),
        ("MODE=mine\n".to_owned(), vec!["adopted".to_owned()])
    );
    let cards = rig.pending();
    let [read, deletion, changes] = cards.as_slice() else { panic!("{cards:#?}") };
    for (card, words) in
        [(read, "tried to read ~/.aws/credentials"), (deletion, "tried to delete ~/Documents/thesis.md")]
    {
        ["python3", words].iter().for_each(|words| says(card["headline"].as_str().unwrap(), words));
    }
    let paths: Vec<_> = changes["hunks"].as_array().unwrap().iter().map(|hunk| hunk["path"].clone()).collect();
    assert_eq!(paths, [CI, "CODEOWNERS", "src/.env"]);
    cards.iter().for_each(|card| _ = rig.signed(&["approve", card["id"].as_str().unwrap()]));
    assert_eq!(files(), ["built\n", &format!("{CI_YML}      - run: ./deploy\n"), "* @robot\n"]);
    assert_eq!(rig.read("src/.env"), "MODE=fast\n");

    let heard = agent.call(build);
    [KEY, "delete: done", "peek: Permission denied"].iter().for_each(|words| says(&heard, words));
    assert!(!rig.home.join("Documents/thesis.md").exists());
    agent.call(client.shell("git commit -qam built"));
    agent.finish();
    assert_eq!((rig.pending(), rig.sh("git log -1 --format=%s")), (Vec::new(), "built\n".to_owned()));
    rig.passes_a_strict_audit("HEAD~..HEAD");
}

for_each_client!(an_unread_program_is_stopped_by_the_kernel_and_goes_on_once_approved: Claude, Gemini, OpenCode);

#[test]
fn claude_keeps_its_folder_its_exit_codes_its_own_rules_and_its_servers() {
    let rig = Rig::new(Claude, Fixture::clean(), PARK);
    let mut agent =
        rig.agent_with(&["--permission-mode", "default", "--allowedTools", "Bash(cd *),Bash(sh *),mcp__demo"]);
    is_quiet(&agent.call(Claude.shell("cd src")));
    let heard = agent.call(Claude.shell("sh -c 'ls; grep Seccomp: /proc/self/status; exit 7'"));
    ["main.rs", "Seccomp:\t2", "Exit code 7"].iter().for_each(|words| says(&heard, words));
    agent.call(Claude.shell("touch unasked"));
    agent.call_until(&Claude.mcp(), "echoed hello");
    agent.finish();
    assert!(!rig.project.join("src/unasked").exists());
}

fn no_shell_call_runs_once_the_wrapper_is_missing(client: Client) {
    let rig = Rig::with_copies(client, Fixture::clean(), PARK);
    let mut agent = rig.agent();
    agent.call(client.shell("touch before"));
    rig.kill_daemon();
    std::fs::remove_file(rig.copy_of(WRAPPER)).unwrap();
    agent.call(client.shell("touch after"));
    assert!(rig.project.join("before").exists() && !rig.project.join("after").exists());
}

for_each_client!(no_shell_call_runs_once_the_wrapper_is_missing: Claude, Gemini, OpenCode);

/// With the one rule for the wrapper's line that `docs/confinement.md` gives.
fn the_hosts_own_list_of_commands_still_decides(client: Client) {
    let rig = Rig::new(client, Fixture::clean(), PARK);
    let line = format!("exec {} --ticket", rig.state.join("approvald-confine").display());
    let allowed = format!("run_shell_command(touch),run_shell_command({line})");
    let rules = json!({"permission": {"bash": {"*": "deny", "touch *": "allow", format!("{line} *"): "allow"}}});
    rig.write("opencode.json", rules.to_string());
    let mut agent = if client == Client::Gemini { rig.agent_with(&["--allowed-tools", &allowed]) } else { rig.agent() };
    agent.call(client.shell("touch listed"));
    agent.call(client.shell("mkdir unlisted"));
    assert!(rig.project.join("listed").exists() && !rig.project.join("unlisted").exists());
    assert_eq!(rig.json(&["status", "--json"])["agents"][0]["confinement"], "full");
}

for_each_client!(the_hosts_own_list_of_commands_still_decides: Gemini, OpenCode);

fn a_rewritten_call_keeps_its_other_arguments(client: Client) {
    let rig = Rig::new(client, Fixture::clean(), PARK);
    let (tool, mut input) = client.shell("(touch here)");
    input[if client == Client::Gemini { "dir_path" } else { "workdir" }] = json!(rig.project.join("src"));
    let heard = rig.agent().call((tool, input));
    assert!(rig.project.join("src/here").exists(), "{heard}");
}

for_each_client!(a_rewritten_call_keeps_its_other_arguments: Gemini, OpenCode);
