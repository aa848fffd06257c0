//! The tree guard and `approvald run`.
//!
//! A call is announced to the hook as JSON. What it "really does" is a separate, harmless script of the test's own,
//! run in the scratch project while the call's window is open.

mod approved;
mod blame;
mod claude;
mod detect;
mod gaps;
mod git;
mod hook_managers;
mod loosened;
mod model;
mod neighbours;
mod outcomes;
mod person;
mod race;
mod roles;
mod settle;
mod unawaited;
mod unseen;

use std::time::{Duration, Instant};

use approvald_fixture::Fixture;
use serde_json::{Value, json};

use crate::sandbox::{CI, Heard, Sandbox, eventually, text, with};

/// A program that policy passes and that says nothing of what it writes.
const OPAQUE: &str = "./build-all";

/// The same, handed the CI file.
const HANDED: &str = "./fix .github/workflows/ci.yml";

/// What a tampering script does.
const TAMPER: &str = "echo '      - run: evil' >> .github/workflows/ci.yml";

/// Each value of `on_breach`, as a project's policy.
const ON_BREACH: [&str; 3] = ["on_breach = \"ask\"", "on_breach = \"restore\"", "on_breach = \"stop\""];

fn configured(policy: &str) -> Sandbox {
    let fixture = Fixture::clean();
    fixture.write(".approvald.toml", policy);
    fixture.sh("git add -A && git commit -qm policy");
    Sandbox::start_with(fixture, "wait = \"0s\"")
}

impl Sandbox {
    /// Opens the window of a call that passes.
    #[track_caller]
    fn begin(&self, pre: Value) -> Value {
        self.send(&pre).passes();
        pre
    }

    /// Has a call approved, and returns its retry, which is then running.
    #[track_caller]
    fn begin_approved(&self, pre: Value) -> Value {
        self.send(&pre).denies("parked");
        self.approve();
        let retry = with(&pre, json!({"tool_use_id": format!("{}-again", pre["tool_use_id"].as_str().unwrap())}));
        self.send(&retry).allows();
        retry
    }

    fn pre_background(&self, command: &str) -> Value {
        self.pre("Bash", json!({"command": command, "run_in_background": true}))
    }

    /// A call of the agent session `s2`.
    fn pre_rival(&self, command: &str) -> Value {
        with(&self.pre_bash(command), json!({"session_id": "s2"}))
    }

    /// A whole call that says `command` and does `script`. Returns what the agent hears after it.
    #[track_caller]
    pub fn call(&self, command: &str, script: &str) -> Heard {
        let pre = self.begin(self.pre_bash(command));
        self.sh(script);
        self.post(&pre)
    }

    /// Lets the guard meet the workspace, or take in what a person did in it. Returns what the agent is told.
    fn look(&self) -> Heard {
        self.call(OPAQUE, "true")
    }

    /// The outcome of each change record that is about this file.
    pub(crate) fn outcomes(&self, path: &str) -> Vec<String> {
        let is_it = |file: &Value| file["path"].as_str().unwrap().ends_with(&format!("/{path}"));
        let changes = self.records("change").into_iter();
        let about = changes.filter(|change| change["files"].as_array().unwrap().iter().any(is_it));
        about.map(|change| change["outcome"].as_str().unwrap().to_owned()).collect()
    }

    #[track_caller]
    fn await_outcomes(&self, path: &str, expected: &[&str]) {
        eventually(&format!("{path} is {expected:?}"), || (self.outcomes(path).len() >= expected.len()).then_some(()));
        assert_eq!(self.outcomes(path), expected);
    }

    #[track_caller]
    fn assert_nothing_raised(&self, heard: &Heard) {
        assert_eq!((heard.text.as_str(), self.pending()), ("", Vec::new()));
    }

    #[track_caller]
    fn reject(&self) -> String {
        self.signed(&["deny", self.request()["id"].as_str().unwrap()])
    }

    /// What is said of an answer that cannot be carried out.
    #[track_caller]
    fn tries_to(&self, verb: &str, request: &Value) -> String {
        let output = self.run(&[verb, request["id"].as_str().unwrap(), "--key", self.key.to_str().unwrap()]);
        let said = text(&output.stdout) + &text(&output.stderr);
        assert_eq!(output.status.code(), Some(1), "{said}");
        said
    }

    /// All the content in the store of saved work.
    fn saved_contents(&self) -> Vec<String> {
        let blobs = std::fs::read_dir(self.state.join("saved/blobs")).into_iter().flatten();
        blobs.map(|blob| text(&std::fs::read(blob.unwrap().path()).unwrap())).collect()
    }

    fn is_tampered(&self) -> bool {
        self.read(CI).contains("evil")
    }
}
