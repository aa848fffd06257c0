//! Teams: separate homes, real hubs and a real PostgreSQL, all of the test's own and on loopback.

mod audit;
mod chaos;
mod dishonest;
mod double;
mod fuzz;
mod hub;
mod inbox;
mod notifying;
mod quorum;
mod roster;
mod unattended;

use std::fs::{self, File};
use std::process::{Child, Command};

use approvald_fixture::postgres::{Postgres, lasting_port};
use approvald_fixture::{CI_YML, Fixture};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::sandbox::{APPROVALD, CI, Sandbox, eventually, text};

/// Workflows need two people, and the machine's owner is not one of them.
pub const TWO_FOR_WORKFLOWS: &str =
    "[[approvals]]\npaths = [\".github/workflows/\"]\nrequire = [{ count = 2, of = \"all\" }]\n";

pub const PARK: &str = "wait = \"0s\"";

pub struct Hub {
    pub url: String,
    arguments: Vec<String>,
    process: Option<Child>,
    log: NamedTempFile,
}

impl Hub {
    pub fn start(database: &str, options: &[&str]) -> Self {
        let port = lasting_port();
        let listen = format!("127.0.0.1:{port}");
        let arguments = [&["hub", "serve", "--database", database, "--listen", &listen], options].concat();
        let (arguments, log) = (arguments.into_iter().map(str::to_owned).collect(), NamedTempFile::new().unwrap());
        let mut hub = Self { url: format!("http://localhost:{port}"), arguments, process: None, log };
        hub.resume();
        hub
    }

    pub fn resume(&mut self) {
        let mut serve = Command::new(APPROVALD);
        serve.args(&self.arguments).env_clear().env("HOME", "/nonexistent");
        self.process = Some(serve.stderr(File::create(&self.log).unwrap()).spawn().unwrap());
        eventually("the hub serves", || {
            assert_eq!(self.process.as_mut().unwrap().try_wait().unwrap(), None, "{}", self.log());
            self.log().contains("serving the hub").then_some(())
        });
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }
}

impl Drop for Hub {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("hub log:\n{}", self.log());
        }
    }
}

/// The status and the body of a plain HTTP call. With a `body` it is a POST.
pub fn call(url: &str, authorization: &str, body: Option<&[u8]>) -> Result<(u16, String), ureq::Error> {
    let agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().new_agent();
    let mut response = match body {
        Some(body) => agent.post(url).header("authorization", authorization).send(body)?,
        None => agent.get(url).header("authorization", authorization).call()?,
    };
    Ok((response.status().as_u16(), response.body_mut().read_to_string()?))
}

/// Three people, each with a machine. `backend` has a second key. The agent under test works on `dev`'s.
pub struct Crew {
    pub id: String,
    pub lead: Sandbox,
    pub backend: Sandbox,
    pub dev: Sandbox,
    pub second_key: String,
    pub hubs: [Hub; 2],
    pub postgres: Postgres,
}

impl Crew {
    /// `rules` is the roster after its people and groups.
    pub fn start(rules: &str) -> Self {
        Self::start_with(rules, PARK)
    }

    /// `config` is that of `dev`'s machine.
    pub fn start_with(rules: &str, config: &str) -> Self {
        let crew = Self::apart(rules, config);
        crew.join(&crew.dev, "dev", &crew.hubs[0].url);
        crew
    }

    /// `dev`'s machine has yet to join. The colleagues' machines use the second copy of the hub.
    pub fn apart(rules: &str, config: &str) -> Self {
        let postgres = Postgres::start();
        let hubs = [(); 2].map(|()| Hub::start(&postgres.url(), &[]));
        let [lead, backend, dev] = [PARK, PARK, config].map(|config| Sandbox::start_with(Fixture::clean(), config));
        backend.sh("ssh-keygen -q -t ed25519 -N '' -C second -f ~/second");
        let second_key = backend.home.join("second").display().to_string();
        let mut crew = Self { id: String::new(), lead, backend, dev, second_key, hubs, postgres };
        crew.id = first_id(&crew.publish(&crew.roster(rules)));
        crew.join(&crew.lead, "lead", &crew.hubs[1].url);
        crew.join(&crew.backend, "backend", &crew.hubs[1].url);
        crew
    }

    pub fn roster(&self, rules: &str) -> String {
        let [lead, backend, dev] = [&self.lead, &self.backend, &self.dev].map(|it| public(it.key.to_str().unwrap()));
        let second = public(&self.second_key);
        format!(
            "admins = {{ count = 1, of = \"leads\" }}\n\
             [people]\nlead = [{lead:?}]\nbackend = [{backend:?}, {second:?}]\ndev = [{dev:?}]\n\
             [groups]\nleads = [\"lead\"]\nall = [\"lead\", \"backend\", \"dev\"]\n{rules}"
        )
    }

    /// The same without `backend`.
    pub fn roster_without_backend(&self, rules: &str) -> String {
        let roster = self.roster(rules).replace("\"backend\", ", "");
        roster.lines().filter(|line| !line.starts_with("backend =")).collect::<Vec<_>>().join("\n")
    }

    /// As `lead`.
    #[track_caller]
    pub fn publish(&self, roster: &str) -> String {
        self.lead.write("../team.toml", roster);
        self.lead.signed(&["team", "publish", "../team.toml", "--hub", &self.hubs[1].url, "--yes"])
    }

    #[track_caller]
    pub fn join(&self, machine: &Sandbox, owner: &str, hub: &str) {
        machine.signed(&["team", "join", hub, "--id", &self.id, "--name", &format!("{owner}-laptop"), "--yes"]);
    }

    /// Has the agent's edit of the workflow parked, and returns the request's id once colleagues see it.
    #[track_caller]
    pub fn park_edit(&self) -> String {
        self.park(&self.edit())
    }

    #[track_caller]
    pub fn park(&self, event: &Value) -> String {
        self.dev.send(event).denies("parked");
        self.newest()
    }

    /// The id of the newest request on `dev`'s machine, once the hub has it.
    #[track_caller]
    pub fn newest(&self) -> String {
        let request = eventually("a request is open", || {
            self.dev.pending().into_iter().rfind(|it| it["team"]["machine"].is_null())
        });
        let id = request["id"].as_str().unwrap().to_owned();
        eventually("the hub has the request", || self.lead.run(&["pending", &id]).status.success().then_some(()));
        id
    }

    pub fn edit(&self) -> Value {
        self.dev.pre_edit(CI, "name: ci", "name: checks")
    }

    /// `backend` and `lead` approve, and the daemon has both votes.
    #[track_caller]
    pub fn both_approve(&self, id: &str) {
        self.backend.signed(&["approve", id]);
        self.lead.signed(&["approve", id]);
        eventually("the request is settled", || self.dev.pending().iter().all(|open| open["id"] != id).then_some(()));
    }

    /// The agent makes the approved edit.
    #[track_caller]
    pub fn make_edit(&self) {
        let call = self.edit();
        self.dev.send(&call).allows();
        self.dev.write(CI, renamed());
        self.dev.post(&call).passes();
    }

    /// Commits the team's id in `dev`'s project, as the tag `base`.
    pub fn name_in_project(&self) {
        self.dev.write(".approvald.toml", format!("team = \"{}\"\n", self.id));
        self.dev.sh("git add -A && git commit -qm team && git tag base");
    }
}

pub fn renamed() -> String {
    CI_YML.replace("name: ci", "name: checks")
}

pub fn public(key: &str) -> String {
    fs::read_to_string(format!("{key}.pub")).unwrap().trim().to_owned()
}

pub fn first_id(output: &str) -> String {
    output.split(|c: char| !c.is_ascii_hexdigit()).find(|word| word.len() >= 64).unwrap()[..64].to_owned()
}

#[track_caller]
pub fn says(said: &str, words: &str) {
    assert!(said.contains(words), "{words:?} is not in:\n{said}");
}

impl Sandbox {
    /// All the output of a command that takes `--key`, and must fail as the first approver.
    #[track_caller]
    pub fn refused(&self, args: &[&str]) -> String {
        self.fails(&[args, &["--key", self.key.to_str().unwrap()]].concat())
    }

    pub fn problems(&self) -> String {
        self.json(&["status", "--json"])["problems"].to_string()
    }

    #[track_caller]
    pub fn await_problem(&self, words: &str) {
        eventually(&format!("status says {words:?}"), || self.problems().contains(words).then_some(()));
    }

    #[track_caller]
    pub fn await_version(&self, number: usize) {
        eventually("the daemon has the roster", || (self.records("team_version").len() == number).then_some(()));
        // The log has it a moment before the hook's files do.
        _ = self.run(&["team", "sync"]);
    }

    /// How it shows the hub who it is.
    pub fn authorization(&self) -> String {
        let account: Value = serde_json::from_str(&self.read(self.state.join("keys/team.json"))).unwrap();
        format!("Bearer machine.{}.{}", account["data"]["log"], account["data"]["secret"]).replace('"', "")
    }

    /// Both verifiers find the log sound.
    #[track_caller]
    pub fn verifies(&self) {
        self.ok(&["log", "verify"]);
        self.write("../export.jsonl", self.ok(&["log", "export"]));
        let top = env!("CARGO_MANIFEST_DIR");
        let mut second = self.command(format!("{top}/target/tools/verifier/bin/python"));
        let output = second.args([&format!("{top}/tests/verifier/verify.py"), "../export.jsonl"]).output().unwrap();
        assert!(output.status.success(), "{}{}", text(&output.stdout), text(&output.stderr));
    }
}
