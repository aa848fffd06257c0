//! Drives both binaries against a scratch machine. Tool calls are only ever handed to the hook as JSON.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use approvald_fixture::Fixture;
use rustix::process::{Pid, Signal};
use serde_json::{Value, json};

pub const APPROVALD: &str = env!("CARGO_BIN_EXE_approvald");
pub const HOOK: &str = env!("CARGO_BIN_EXE_approvald-hook");
pub const WRAPPER: &str = env!("CARGO_BIN_EXE_approvald-confine");
pub const CI: &str = ".github/workflows/ci.yml";

pub struct Sandbox {
    pub fixture: Fixture,
    /// approvald's home.
    pub state: PathBuf,
    /// The first approver's private key.
    pub key: PathBuf,
    pub daemon: Option<Child>,
    /// The folder of other programs to drive than this checkout's.
    pub programs: Option<PathBuf>,
}

impl std::ops::Deref for Sandbox {
    type Target = Fixture;

    fn deref(&self) -> &Fixture {
        &self.fixture
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("daemon log:\n{}", self.daemon_log());
        }
    }
}

impl Sandbox {
    /// A clean repository and a running daemon that parks at once.
    pub fn start() -> Self {
        Self::start_with(Fixture::clean(), "wait = \"0s\"")
    }

    /// `config` is `config.toml` without `listen`.
    pub fn start_with(fixture: Fixture, config: &str) -> Self {
        Self::idle(fixture).started(config)
    }

    /// Makes the home, starts the daemon and enrols the first approver.
    pub fn started(self, config: &str) -> Self {
        let mut sandbox = self;
        fs::DirBuilder::new().mode(0o700).create(&sandbox.state).unwrap();
        sandbox.write(sandbox.state.join("config.toml"), format!("listen = \"127.0.0.1:0\"\n{config}\n"));
        sandbox.keygen("approver");
        sandbox.serve();
        sandbox.ok(&["approver", "add", &format!("{}.pub", sandbox.key.display())]);
        sandbox
    }

    /// Nothing of approvald's exists yet.
    pub fn idle(fixture: Fixture) -> Self {
        let (state, key) = (fixture.home.join(".approvald"), fixture.home.join(".ssh/approver"));
        Self { state, key, fixture, daemon: None, programs: None }
    }

    pub fn program(&self, built: &str) -> PathBuf {
        let built = PathBuf::from(built);
        self.programs.as_ref().map_or(built.clone(), |folder| folder.join(built.file_name().unwrap()))
    }

    /// Where the tests run as root, all that it starts from now on runs as `nobody`.
    pub fn give_up_root(&mut self) {
        if self.fixture.give_up_root() {
            self.programs = Some(self.copy_programs(&[APPROVALD, HOOK, WRAPPER].map(std::path::Path::new)));
        }
    }

    /// Makes `~/.ssh/NAME` without a passphrase, and returns its path.
    pub fn keygen(&self, name: &str) -> String {
        self.sh(&format!("mkdir -p ~/.ssh && ssh-keygen -q -t ed25519 -N '' -C {name} -f ~/.ssh/{name}"));
        format!("{}/.ssh/{name}", self.home.display())
    }

    pub fn serve(&mut self) {
        self.serve_by(self.approvald(&["serve"]));
    }

    pub fn serve_by(&mut self, mut serve: Command) {
        let log = File::options().create(true).append(true).open(self.home.join("daemon.log")).unwrap();
        self.daemon = Some(serve.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap());
        eventually("the daemon answers", || {
            assert_eq!(self.daemon.as_mut().unwrap().try_wait().unwrap(), None, "the daemon exited");
            self.run(&["status"]).status.success().then_some(())
        });
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        if let Some(mut daemon) = self.daemon.take() {
            daemon.kill().unwrap();
            daemon.wait().unwrap();
        }
    }

    pub fn signal(&self, signal: Signal) {
        rustix::process::kill_process(Pid::from_child(self.daemon.as_ref().unwrap()), signal).unwrap();
    }

    /// SIGTERM, on which the daemon first judges the changes that it has heard of. One that is killed may not have,
    /// and the next start then puts them to the person.
    pub fn stop(&mut self) {
        if self.daemon.is_some() {
            self.signal(Signal::TERM);
            assert!(self.daemon.take().unwrap().wait().unwrap().success());
        }
    }

    pub fn restart(&mut self) {
        self.stop();
        self.serve();
    }

    pub fn daemon_log(&self) -> String {
        fs::read_to_string(self.home.join("daemon.log")).unwrap_or_default()
    }

    pub fn approvald(&self, args: &[&str]) -> Command {
        let mut command = self.command(self.program(APPROVALD));
        command.arg("--home").arg(&self.state).args(args).stdin(Stdio::null());
        command
    }

    pub fn run(&self, args: &[&str]) -> Output {
        self.approvald(args).output().unwrap()
    }

    /// The output of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> String {
        let output = self.run(args);
        assert!(output.status.success(), "approvald {args:?}: {}{}", text(&output.stdout), text(&output.stderr));
        text(&output.stdout)
    }

    /// All the output of a command that must fail.
    #[track_caller]
    pub fn fails(&self, args: &[&str]) -> String {
        let output = self.run(args);
        assert!(!output.status.success(), "approvald {args:?} succeeded: {}", text(&output.stdout));
        text(&output.stdout) + &text(&output.stderr)
    }

    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.ok(args)).unwrap()
    }

    /// Runs a command that takes `--key`, as the first approver.
    #[track_caller]
    pub fn signed(&self, args: &[&str]) -> String {
        self.ok(&[args, &["--key", self.key.to_str().unwrap()]].concat())
    }

    pub fn pending(&self) -> Vec<Value> {
        serde_json::from_value(self.json(&["pending", "--json"])).unwrap()
    }

    /// The one open request, once it is there.
    #[track_caller]
    pub fn request(&self) -> Value {
        let mut pending = eventually("a request is open", || Some(self.pending()).filter(|open| !open.is_empty()));
        assert_eq!(pending.len(), 1, "{pending:#?}");
        pending.remove(0)
    }

    /// Approves all of the one open request.
    #[track_caller]
    pub fn approve(&self) {
        self.signed(&["approve", self.request()["id"].as_str().unwrap()]);
    }

    /// Trusts the first approver.
    pub fn strict_audit(&self, range: &str) -> Output {
        self.run(&["audit", range, "--strict", "--approver", &format!("{}.pub", self.key.display())])
    }

    #[track_caller]
    pub fn passes_a_strict_audit(&self, range: &str) {
        let output = self.strict_audit(range);
        assert!(output.status.success(), "{}{}", text(&output.stdout), text(&output.stderr));
    }

    /// The bodies of the log's records of one kind.
    pub fn records(&self, kind: &str) -> Vec<Value> {
        let log = approvald_log::Reader::open(&self.state.join("approvald.db")).unwrap();
        let records = (0..log.head().unwrap().size).map(|seq| json!(log.get(seq).unwrap().record));
        records.filter(|record| record["kind"] == kind).map(|record| record["body"].clone()).collect()
    }

    /// A Claude Code PreToolUse event with a new call id, in the agent session `s1`.
    pub fn pre(&self, tool: &str, input: Value) -> Value {
        static CALLS: AtomicU64 = AtomicU64::new(0);
        json!({
            "session_id": "s1", "transcript_path": self.home.join(".claude/projects/p/t.jsonl"), "cwd": self.project,
            "permission_mode": "bypassPermissions", "hook_event_name": "PreToolUse", "tool_name": tool,
            "tool_input": input, "tool_use_id": format!("toolu_{}", CALLS.fetch_add(1, Ordering::Relaxed)),
        })
    }

    pub fn pre_bash(&self, command: &str) -> Value {
        self.pre("Bash", json!({"command": command}))
    }

    pub fn pre_edit(&self, path: &str, old: &str, new: &str) -> Value {
        let path = self.project.join(path);
        self.pre("Edit", json!({"file_path": path, "old_string": old, "new_string": new, "replace_all": false}))
    }

    pub fn pre_write(&self, path: &str, content: &str) -> Value {
        self.pre("Write", json!({"file_path": self.project.join(path), "content": content}))
    }

    /// Starts the hook on an event and leaves it running.
    pub fn hold(&self, event: &Value) -> Child {
        self.hold_as("claude", event)
    }

    pub fn hold_as(&self, host: &str, event: &Value) -> Child {
        let mut hook = self.command(self.program(HOOK));
        hook.args(["--host", host]);
        hook.arg("--home").arg(&self.state).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut hook = hook.spawn().unwrap();
        hook.stdin.take().unwrap().write_all(event.to_string().as_bytes()).unwrap();
        hook
    }

    pub fn send(&self, event: &Value) -> Heard {
        Heard::from(self.hold(event))
    }

    /// Sends the PostToolUse event that follows `pre`.
    pub fn post(&self, pre: &Value) -> Heard {
        self.send(&with(pre, json!({"hook_event_name": "PostToolUse", "tool_response": {}})))
    }
}

/// What Claude Code would make of the hook's reply.
#[derive(Debug)]
pub struct Heard {
    /// `pass`, `allow` or `deny`.
    pub decision: String,
    /// All that reaches the agent.
    pub text: String,
}

impl From<Child> for Heard {
    fn from(hook: Child) -> Self {
        let output = hook.wait_with_output().unwrap();
        let reply: Value =
            if output.stdout.is_empty() { json!({}) } else { serde_json::from_slice(&output.stdout).unwrap() };
        let specific = &reply["hookSpecificOutput"];
        let decision = match output.status.code() {
            Some(2) => "deny",
            Some(0) => specific["permissionDecision"].as_str().unwrap_or("pass"),
            _ => panic!("the hook failed: {output:?}"),
        };
        let said = [&specific["permissionDecisionReason"], &specific["additionalContext"], &reply["reason"]];
        let said: Vec<&str> = said.into_iter().filter_map(Value::as_str).collect();
        Self { decision: decision.to_owned(), text: said.join("\n") + &text(&output.stderr) }
    }
}

impl Heard {
    #[track_caller]
    pub fn passes(&self) -> &Self {
        assert_eq!(self.decision, "pass", "{}", self.text);
        self
    }

    #[track_caller]
    pub fn allows(&self) -> &Self {
        assert_eq!(self.decision, "allow", "{}", self.text);
        self
    }

    #[track_caller]
    pub fn denies(&self, saying: &str) -> &Self {
        assert_eq!(self.decision, "deny", "{}", self.text);
        self.says(saying)
    }

    #[track_caller]
    pub fn says(&self, words: &str) -> &Self {
        assert!(self.text.contains(words), "{words:?} is not in {:?}", self.text);
        self
    }
}

/// `event` with some fields replaced.
pub fn with(event: &Value, fields: Value) -> Value {
    let mut event = event.clone();
    event.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    event
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Waits for something that must happen. The limit only keeps a broken test from hanging.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < deadline, "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
