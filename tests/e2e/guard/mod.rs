//! The tree guard and `approvald run`.
//!
//! A call is announced to the hook as JSON. What it "really does" is a separate, harmless script of the test's own,
//! run in the scratch project while the call's window is open.

mod claude;
mod detect;
mod gaps;
mod git;
mod model;
mod outcomes;
mod roles;
mod settle;

use std::time::{Duration, Instant};

use approvald_fixture::Fixture;
use serde_json::{Value, json};

use crate::sandbox::{CI, Heard, Sandbox, eventually, with};

/// A program that policy passes and that says nothing of what it writes.
const OPAQUE: &str = "./build-all";

/// The same, handed the CI file.
const HANDED: &str = "./fix .github/workflows/ci.yml";

/// What a tampering script does.
const TAMPER: &str = "echo '      - run: evil' >> .github/workflows/ci.yml";

fn configured(policy: &str) -> Sandbox {
    let fixture = Fixture::clean();
    fixture.write(".approvald.toml", policy);
    fixture.sh("git add -A && git commit -qm policy");
    Sandbox::start_with(fixture, "wait = \"0s\"")
}

impl Sandbox {
    /// Opens the window of a call that passes. On a loaded machine the hook may give up waiting for that, which
    /// has tests of its own, so the call is then ended and made again.
    #[track_caller]
    fn begin(&self, pre: Value) -> Value {
        for attempt in 0.. {
            let pre = with(&pre, json!({"tool_use_id": format!("{}-{attempt}", pre["tool_use_id"].as_str().unwrap())}));
            let started = Instant::now();
            self.send(&pre).passes();
            if started.elapsed() < Duration::from_millis(250) || attempt == 20 {
                return pre;
            }
            std::thread::sleep(Duration::from_secs(1));
            self.send(&with(&pre, json!({"hook_event_name": "Stop", "background_tasks": []})));
        }
        unreachable!()
    }

    /// A whole call that says `command` and does `script`. Returns what the agent hears after it.
    #[track_caller]
    fn call(&self, command: &str, script: &str) -> Heard {
        let pre = self.begin(self.pre_bash(command));
        self.sh(script);
        self.post(&pre)
    }

    /// Lets the guard meet the workspace, or take in what a person did in it. Returns what the agent is told.
    fn look(&self) -> Heard {
        self.call(OPAQUE, "true")
    }

    /// The outcome of each change record that is about this file.
    fn outcomes(&self, path: &str) -> Vec<String> {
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

    fn is_tampered(&self) -> bool {
        self.read(CI).contains("evil")
    }
}
