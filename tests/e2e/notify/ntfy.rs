//! Against the real ntfy server.

use std::process::{Child, Command, Stdio};

use approvald_fixture::Fixture;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::mock::Mock;
use super::{await_no_failure, await_problem, park, park_event, problems, publish, start};
use crate::sandbox::{CI, Heard, Sandbox, eventually, text, with};
use crate::steady::{Port, reconfigure};

const NTFY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/tools/ntfy/bin/ntfy");
const TOPIC: &str = "a-private-topic";
const TOKEN: &str = "tk_0123456789abcdefghijklmnopqrs";

/// The server wants a bcrypt hash for each user. No password has this one.
const NO_PASSWORD: &str = "$2a$10$aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa";

struct Server {
    process: Child,
    url: String,
    _dir: TempDir,
}

fn get(url: &str) -> Option<String> {
    let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
    agent.get(url).header("authorization", format!("Bearer {TOKEN}")).call().ok()?.body_mut().read_to_string().ok()
}

impl Server {
    /// `settings` are lines of `server.yml`.
    fn start(settings: &str) -> Self {
        let (dir, port) = (tempfile::tempdir().unwrap(), Port::reserve());
        let address = port.address();
        let config = format!(
            "listen-http: '{address}'\nlog-file: log\nauth-file: users.db\nauth-users: ['me:{NO_PASSWORD}:admin']\n\
             auth-tokens: ['me:{TOKEN}']\n{settings}\n"
        );
        std::fs::write(dir.path().join("server.yml"), config).unwrap();
        let mut command = Command::new(NTFY);
        command.args(["serve", "--config", "server.yml"]).current_dir(&dir).env_clear();
        let process = command.stdin(Stdio::null()).stderr(Stdio::null()).spawn();
        let process = process.unwrap_or_else(|error| panic!("{NTFY}: {error}; run tests/install.d/ntfy"));
        let mut server = Self { process, url: format!("http://{address}"), _dir: dir };
        eventually("ntfy listens", || {
            assert_eq!(server.process.try_wait().unwrap(), None, "ntfy exited");
            get(&format!("{}/v1/health", server.url))
        });
        server
    }

    fn setting(&self) -> String {
        format!("ntfy.url = \"{}/{TOPIC}\"\n", self.url)
    }

    /// What a subscriber has been sent, once that is at least `count` events.
    #[track_caller]
    fn events(&self, count: usize) -> Vec<Value> {
        eventually(&format!("the topic has {count} events"), || {
            let lines = get(&format!("{}/{TOPIC}/json?poll=1", self.url))?;
            Some(lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect::<Vec<_>>())
                .filter(|events| events.len() >= count)
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        self.process.wait().unwrap();
    }
}

const UNLIMITED: &str = "visitor-request-limit-burst: 100000";

/// Waits until the daemon has noted that it rang for a request.
fn await_noted(sandbox: &Sandbox, id: &str) {
    eventually("the ring is noted", || sandbox.sh("cat ~/.approvald/notify/* || true").contains(id).then_some(()));
}

#[test]
fn it_rings_with_a_link_and_no_content_and_is_withdrawn() {
    let server = Server::start(UNLIMITED);
    let config = format!("wait = \"0s\"\npublic_url = \"https://box.example/\"\n[notify]\n{}", server.setting());
    let sandbox = Sandbox::start_with(Fixture::clean(), &config);
    let id = park_event(&sandbox, &sandbox.pre_edit(CI, "cargo test", "cargo unseen"));
    let ring = server.events(1).remove(0);
    assert_eq!(ring["title"], "Claude Code asks in project");
    assert_eq!(ring["priority"], 4, "a lower one does not wake a dozing phone");
    assert!(ring["message"].as_str().unwrap().contains(CI), "{ring}");
    assert_eq!(ring["click"], format!("https://box.example/#{id}"));
    assert!(ring.get("actions").is_none() && !ring.to_string().contains("unseen"), "{ring}");
    sandbox.approve();
    let withdrawal = server.events(2).remove(1);
    assert_eq!((&withdrawal["event"], &withdrawal["sequence_id"]), (&json!("message_delete"), &ring["sequence_id"]));
}

#[test]
fn detail_decides_what_the_relay_reads() {
    let command = format!("NPM_TOKEN=unseen123 npm publish --tag 'é\nX-Actions: view, {}'", "\"".repeat(5000));
    let ring = |detail: &str| {
        let server = Server::start(UNLIMITED);
        let sandbox = start(&format!("{}{detail}", server.setting()));
        park(&sandbox, &command);
        let ring = server.events(1).remove(0);
        assert!(ring.get("attachment").is_none() && ring.get("actions").is_none(), "{ring}");
        format!("{} {}", ring["title"], ring["message"])
    };
    assert_eq!(ring("ntfy.detail = \"none\""), r#""A request waits for you" "Open approvald to see more.""#);
    assert!(!ring("").contains("--tag"));
    assert!(ring("ntfy.detail = \"command\"").contains("NPM_TOKEN=•••••• npm publish --tag 'é"));
}

#[test]
fn a_hosts_prompt_about_a_secret_file_is_masked_and_its_content_goes_to_no_relay() {
    let relay = Mock::start(|_| (200, json!({"id": "x"})));
    let config = format!("relay_prompts = true\n[notify.ntfy]\nurl = \"{}/{TOPIC}\"\ndetail = \"diff\"", relay.url);
    let sandbox = Sandbox::start_with(Fixture::clean(), &config);
    let write = sandbox.pre_write(".env", "GREETING=unseen\nalso unseen\n");
    let hook = sandbox.hold(&with(&write, json!({"hook_event_name": "PermissionRequest"})));
    let (request, ring) = (sandbox.request(), text(&relay.await_calls("", 1)[0].body));
    assert_eq!((&request["topic"], &request["masked"]), (&json!("prompt"), &json!(true)));
    assert!(request["command"].as_str().unwrap().contains("GREETING=•"), "{request}");
    assert!(ring.contains(".env") && !ring.contains("GREETING"), "{ring}");
    let listed = [request.to_string(), ring, sandbox.ok(&["pending"]), sandbox.ok(&["log", "show"])].concat();
    assert!(!listed.contains("unseen"), "{listed}");
    sandbox.approve();
    assert!(text(&hook.wait_with_output().unwrap().stdout).contains("allow"));
}

#[test]
fn a_burst_is_merged_and_a_restart_rings_only_for_what_is_new() {
    let server = Server::start(UNLIMITED);
    let config = format!("wait = \"0s\"\n[notify]\ngap = \"1h\"\n{}", server.setting());
    let mut sandbox = Sandbox::start_with(Fixture::clean(), &config);
    let first = park(&sandbox, &publish("first"));
    await_noted(&sandbox, &first);
    let burst: Vec<String> = (0..7).map(|index| park(&sandbox, &publish(index))).collect();
    assert_eq!(server.events(1).len(), 1, "the gap holds the burst back");

    let mut daemon = sandbox.daemon.take().unwrap();
    kill_process(Pid::from_child(&daemon), Signal::TERM).unwrap();
    daemon.wait().unwrap();
    sandbox.serve();
    let merged = server.events(2).remove(1);
    assert_eq!(merged["title"], "7 requests wait for you");
    assert!(merged["message"].as_str().unwrap().ends_with("and 2 more"), "{merged}");
    for id in burst[..6].iter().chain([&first]) {
        sandbox.signed(&["deny", id]);
    }
    assert_eq!(server.events(3)[2]["sequence_id"], first[..12], "the merged one stays while a request of it waits");
    sandbox.signed(&["deny", &burst[6]]);
    assert_eq!(server.events(4)[3]["sequence_id"], merged["sequence_id"]);
}

#[test]
fn a_refusal_shows_in_status_until_the_token_is_right() {
    let server = Server::start(&format!("auth-default-access: deny-all\n{UNLIMITED}"));
    let sandbox = start(&format!("{}ntfy.token_file = \"keys/ntfy\"", server.setting()));
    await_problem(&sandbox, "keys/ntfy");
    sandbox.write(sandbox.state.join("keys/ntfy"), TOKEN.replace('0', "9"));
    park(&sandbox, &publish(1));
    let said = await_problem(&sandbox, "401") + &sandbox.fails(&["notify", "test"]) + &sandbox.daemon_log();
    assert!(!said.contains("abcdefgh") && !said.contains(TOPIC), "{said}");

    sandbox.write(sandbox.state.join("keys/ntfy"), format!("\u{feff}{TOKEN}\r\n"));
    assert_eq!(server.events(1)[0]["title"], "Claude Code asks in project");
    await_no_failure(&sandbox);
    let trials = sandbox.json(&["notify", "test", "--json"]);
    assert_eq!(trials, json!([{"route": "ntfy", "ok": true, "outcome": "published, and read back from the topic"}]));
}

#[test]
fn a_rate_limit_is_reported() {
    let server = Server::start("visitor-request-limit-burst: 1\nvisitor-request-limit-replenish: 1h");
    let sandbox = start(&server.setting());
    await_noted(&sandbox, &park(&sandbox, &publish(1)));
    park(&sandbox, &publish(2));
    await_problem(&sandbox, "429");
}

#[test]
fn a_change_of_settings_applies_without_a_restart() {
    let server = Server::start(UNLIMITED);
    let sandbox = start("");
    park(&sandbox, &publish(1));
    let config = sandbox.read(sandbox.state.join("config.toml"));
    let set = |setting: &str| {
        reconfigure(&sandbox, &format!("{config}{setting}"));
        eventually("the change is seen", || problems(&sandbox).contains("trust").then_some(()));
        sandbox.signed(&["trust"]);
    };
    set(&format!("ntfy.url = \"{}\"", server.url));
    await_problem(&sandbox, "must end in a topic");
    set(&server.setting());
    server.events(1);
    await_no_failure(&sandbox);
}

#[test]
fn a_relay_that_hangs_delays_no_verdict() {
    let relay = Mock::start(|_| (200, json!({"id": "x"})));
    relay.hang(true);
    let sandbox = Sandbox::start_with(Fixture::clean(), &format!("notify.ntfy.url = \"{}/{TOPIC}\"", relay.url));
    let hook = sandbox.hold(&sandbox.pre_bash(&publish(1)));
    relay.await_calls("", 1);
    sandbox.send(&sandbox.pre_bash("ls")).passes();
    sandbox.approve();
    Heard::from(hook).allows();
    assert!(!problems(&sandbox).contains("ntfy"), "all that came before the call to the relay timed out");
}
