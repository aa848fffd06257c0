//! A scratch home in which `approvald setup` has guarded one real client.

use std::fs;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use approvald_core::process::Process;
use approvald_fixture::Fixture;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::agent::Agent;
use super::client::Client;
use super::model::Model;
use crate::sandbox::{APPROVALD, HOOK, Sandbox, WRAPPER, eventually, text};

pub struct Rig {
    pub client: Client,
    sandbox: Sandbox,
    model: Model,
}

impl std::ops::Deref for Rig {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Rig {
    /// `config` is `config.toml` without `listen`.
    pub fn new(client: Client, fixture: Fixture, config: &str) -> Self {
        Self::prepare(client, fixture, config).set_up()
    }

    /// For the tests of what the tree guard does about a program that nothing stops.
    pub fn unconfined(client: Client, fixture: Fixture, config: &str) -> Self {
        Self::prepare(client, fixture, config).set_up_with(&["--no-confine"])
    }

    /// Installs from copies of the programs, which the test may then break.
    pub fn with_copies(client: Client, fixture: Fixture, config: &str) -> Self {
        let rig = Self::prepare(client, fixture, config);
        rig.copy_programs(&[APPROVALD, HOOK, WRAPPER].map(Path::new));
        rig.set_up()
    }

    /// Where the tests run as root, everything in this rig runs as `nobody`.
    pub fn unprivileged(client: Client, fixture: Fixture, config: &str) -> Self {
        let mut rig = Self::prepare(client, fixture, config);
        rig.sandbox.give_up_root();
        if rig.programs.is_some() {
            rig.copy_programs(&[&client.program()]);
        }
        rig.set_up()
    }

    pub fn copy_of(&self, program: impl AsRef<Path>) -> PathBuf {
        self.home.with_file_name("bin").join(program.as_ref().file_name().unwrap())
    }

    fn prepare(client: Client, fixture: Fixture, config: &str) -> Self {
        let (sandbox, model) = (Sandbox::idle(fixture), Model::start());
        fs::DirBuilder::new().mode(0o700).create(&sandbox.state).unwrap();
        sandbox.write(sandbox.state.join("config.toml"), format!("listen = \"127.0.0.1:0\"\n{config}\n"));
        sandbox.keygen("approver");
        client.configure(&sandbox, &model.url);
        Self { client, sandbox, model }
    }

    fn set_up(self) -> Self {
        self.set_up_with(&[])
    }

    fn set_up_with(self, flags: &[&str]) -> Self {
        let (root, key) = (self.home.with_file_name("root"), self.key.to_str().unwrap());
        let place = ["--host", self.client.host().name(), "--root", root.to_str().unwrap(), "--service", "detached"];
        let answers = ["--key", key, "--no-recovery", "--no-test"];
        self.ask(&[&["setup"][..], &place, &answers, flags].concat()).unwrap();
        self
    }

    /// Starts the client so that only approvald can stop a call.
    pub fn agent(&self) -> Agent<'_> {
        self.agent_with(self.client.unattended())
    }

    pub fn agent_with(&self, args: &[&str]) -> Agent<'_> {
        Agent::start(self.client, self.program(&self.client.program()), args, self, &self.model)
    }

    /// Starts the client with these arguments alone, so that it stays between turns and takes its prompts from the test.
    pub fn resident(&self, args: &[&str]) -> Agent<'_> {
        let (mut command, mut aimed) = (self.program(&self.client.program()), Command::new(""));
        self.client.aim(&mut aimed, &self.model.url);
        command.args(args).envs(aimed.get_envs().map(|(name, value)| (name, value.unwrap()))).stdin(Stdio::piped());
        Agent::spawn(command, self, &self.model)
    }

    /// The output of an `approvald` command, run as the rig's user.
    pub fn ask(&self, args: &[&str]) -> Result<String, String> {
        let mut command = self.program(Path::new(APPROVALD));
        let output = command.arg("--home").arg(&self.state).args(args).stdin(Stdio::null()).output().unwrap();
        let said = text(&output.stdout);
        if output.status.success() { Ok(said) } else { Err(said + &text(&output.stderr)) }
    }

    /// What `approvald review` shows to a person who types these keys.
    pub fn review(&self, keys: &str) -> String {
        self.write("../keys.txt", keys);
        let typed = fs::File::open(self.home.join("keys.txt")).unwrap();
        text(&self.approvald(&["review", "--key", self.key.to_str().unwrap()]).stdin(typed).output().unwrap().stdout)
    }

    /// SIGKILL for the daemon that `setup` started.
    pub fn kill_daemon(&self) {
        let Ok(status) = self.ask(&["status", "--json"]) else { return };
        let pid = serde_json::from_str::<Value>(&status).unwrap()["pid"].as_u64().unwrap() as u32;
        kill_process(Pid::from_raw(pid as i32).unwrap(), Signal::KILL).unwrap();
        eventually("the daemon is gone", || Process::find(pid).is_none().then_some(()));
    }

    fn program(&self, path: &Path) -> Command {
        let copy = self.copy_of(path);
        self.command(if copy.exists() { &copy } else { path })
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.kill_daemon();
    }
}
