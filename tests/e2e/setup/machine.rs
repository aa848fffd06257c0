//! A machine whose `PATH` holds only stand-ins, and whose `/etc` is a scratch folder.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use approvald_core::process::Process;
use approvald_fixture::Fixture;
use serde_json::Value;

use crate::sandbox::{APPROVALD, HOOK, Sandbox, WRAPPER, eventually, text};
use crate::steady;

pub const ALL_HOSTS: &str = "--host=claude,codex,gemini,copilot,opencode,cursor";

pub struct Machine {
    pub sandbox: Sandbox,
    pub root: PathBuf,
    /// The `approvald` to run.
    pub program: PathBuf,
    pub variables: Vec<(&'static str, String)>,
}

impl std::ops::Deref for Machine {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        // The daemon that setup started for this scratch home is no child of the test.
        if let Some(pid) = self.pid() {
            self.signal(pid, "KILL");
        }
    }
}

impl Machine {
    pub fn new() -> Self {
        Self::with_config("wait = \"0s\"")
    }

    pub fn with_config(config: &str) -> Self {
        let mut sandbox = Sandbox::idle(Fixture::clean());
        // Every host's settings must quote this.
        sandbox.state = sandbox.home.join("approvald's $home");
        sandbox.key = sandbox.state.join("keys/approver");
        sandbox.write(sandbox.state.join("config.toml"), format!("listen = \"127.0.0.1:0\"\n{config}\n"));
        let root = sandbox.home.with_file_name("root");
        Self { sandbox, root, program: APPROVALD.into(), variables: Vec::new() }
    }

    /// After an unattended setup with these arguments.
    pub fn set_up(args: &[&str]) -> Self {
        let machine = Self::new();
        machine.setup(args).succeeds();
        machine
    }

    /// Runs copies of the programs from `~/NAME` from now on.
    pub fn install_programs(&mut self, name: &str) {
        // A process of its own holds the files open, so that no other test's child inherits them while they are busy.
        self.sh(&format!(
            "mkdir -p ~/{name} && rm -f ~/{name}/approvald* && cp '{APPROVALD}' '{HOOK}' '{WRAPPER}' ~/{name}"
        ));
        self.program = self.home.join(name).join("approvald");
    }

    /// Puts a shell script on the machine's `PATH`.
    pub fn stand_in(&self, name: &str, script: &str) {
        steady::script(self, &self.home.join("bin").join(name), script);
    }

    pub fn cli(&self, args: &[&str]) -> Command {
        let mut command = self.command(&self.program);
        command.env("PATH", self.home.join("bin")).envs(self.variables.iter().cloned());
        command.arg("--home").arg(&self.state).args(args).stdin(Stdio::null());
        if matches!(args, ["setup" | "doctor" | "uninstall", ..]) {
            command.arg("--root").arg(&self.root);
        }
        command
    }

    pub fn call(&self, args: &[&str]) -> Said {
        Said::from(self.cli(args).output().unwrap())
    }

    pub fn setup(&self, args: &[&str]) -> Said {
        let service: &[&str] = if self.home.join("bin/systemctl").exists() || args.contains(&"--service") {
            &[]
        } else {
            &["--service", "detached"]
        };
        self.call(&[&["setup", "--no-passphrase"], service, args].concat())
    }

    /// The checks of `doctor --json` that are not `ok`, as lines of `state subject/check: detail`.
    pub fn findings(&self, args: &[&str]) -> Vec<String> {
        let output = self.cli(&[&["doctor", "--json"], args].concat()).output().unwrap();
        let report: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
        let mut checks = report["checks"].as_array().unwrap().clone();
        let failed = checks.iter().any(|check| check["state"] == "fail");
        assert_eq!((output.status.code(), &report["ok"]), (Some(i32::from(failed)), &Value::Bool(!failed)));
        checks.retain(|check| check["state"] != "ok");
        let line = |check: &Value| {
            assert!(check["fix"].as_str().is_some_and(|fix| !fix.is_empty()), "{check} has no fix");
            let [state, subject, name, detail] =
                ["state", "subject", "check", "detail"].map(|key| check[key].as_str().unwrap());
            format!("{state} {subject}/{name}: {detail}")
        };
        checks.iter().map(line).collect()
    }

    #[track_caller]
    pub fn finds(&self, args: &[&str], start: &str, saying: &str) {
        let findings = self.findings(args);
        let found = findings.iter().any(|line| line.starts_with(start) && line.contains(saying));
        assert!(found, "no {start:?} says {saying:?} in {findings:#?}");
    }

    #[track_caller]
    pub fn is_sound(&self, args: &[&str]) {
        let findings = self.findings(args);
        assert!(findings.iter().all(|line| !line.starts_with("fail")), "{findings:#?}");
    }

    pub fn pid(&self) -> Option<u64> {
        serde_json::from_slice::<Value>(&self.run(&["status", "--json"]).stdout).ok()?["pid"].as_u64()
    }

    pub fn signal(&self, pid: u64, name: &str) {
        self.sh(&format!("kill -{name} {pid}"));
    }

    /// Without the daemon, nothing puts back what a test changes.
    pub fn stop_daemon(&self) {
        let pid = self.pid().unwrap();
        self.signal(pid, "TERM");
        eventually("the daemon exits", || Process::find(pid as u32).is_none().then_some(()));
    }

    /// `path` starts at the person's home.
    pub fn put(&self, path: &str, content: impl AsRef<[u8]>) {
        self.write(self.home.join(path), content);
    }

    pub fn get(&self, path: &str) -> String {
        self.read(self.home.join(path))
    }

    pub fn settings(&self, path: &str) -> Value {
        serde_json::from_str(&self.get(path)).unwrap()
    }

    /// Every file outside approvald's home and the project, with its mode and content.
    pub fn snapshot(&self) -> BTreeMap<PathBuf, (u32, String)> {
        let (mut files, mut dirs) = (BTreeMap::new(), vec![self.home.parent().unwrap().to_owned()]);
        while let Some(dir) = dirs.pop() {
            for path in fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()) {
                let file = fs::symlink_metadata(&path).unwrap();
                if !file.is_dir() {
                    let content = fs::read_link(&path)
                        .map_or_else(|_| text(&fs::read(&path).unwrap()), |to| format!("-> {to:?}"));
                    files.insert(path, (file.permissions().mode(), content));
                } else if path != self.state && path != self.project {
                    dirs.push(path);
                }
            }
        }
        files
    }
}

/// A command's exit code and all that it printed.
#[derive(Debug)]
pub struct Said {
    pub code: Option<i32>,
    pub text: String,
}

impl From<Output> for Said {
    fn from(output: Output) -> Self {
        Self { code: output.status.code(), text: text(&output.stdout) + &text(&output.stderr) }
    }
}

impl Said {
    #[track_caller]
    pub fn succeeds(&self) -> &Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.code, Some(code), "{}", self.text);
        self
    }

    #[track_caller]
    pub fn says(&self, words: &str) -> &Self {
        assert!(self.text.contains(words), "{words:?} is not in:\n{}", self.text);
        self
    }
}
