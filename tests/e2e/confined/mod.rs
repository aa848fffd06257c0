//! Confinement, as an unprivileged user. Unlike elsewhere, the commands really run, and aim only at the scratch home.

mod asking;
mod authors;
mod by_hand;
mod diverted;
mod holds;
mod roles;
mod team;
mod tickets;
mod work;

use std::process::{Child, Command, Output, Stdio};

use approvald_fixture::Fixture;
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, WRAPPER, text, with};

const KEY: &str = "not-a-real-cloud-key";
const THESIS: &str = "four years\n";

/// With no daemon and nothing set up.
fn machine() -> Sandbox {
    let mut sandbox = Sandbox::idle(Fixture::clean());
    sandbox.write("../.aws/credentials", KEY);
    sandbox.write("../Documents/thesis.md", THESIS);
    sandbox.write("ways.py", include_str!("../../confined/ways.py"));
    sandbox.write("races.py", include_str!("../../confined/races.py"));
    sandbox.write(sandbox.state.join("config.toml"), "");
    sandbox.give_up_root();
    sandbox
}

/// After `setup --confine` for Claude Code. `config` is added to `config.toml`.
fn set_up(config: &str) -> Sandbox {
    let mut sandbox = machine();
    sandbox.sh("chmod 700 ~/.approvald");
    sandbox.write(sandbox.state.join("config.toml"), format!("listen = '127.0.0.1:0'\nwait = '0s'\n{config}\n"));
    sandbox.keygen("approver");
    sandbox.serve();
    let root = sandbox.home.with_file_name("root");
    let place = ["--host", "claude", "--service", "detached", "--root", root.to_str().unwrap()];
    sandbox.signed(&[&["setup", "--confine", "--no-recovery", "--no-test"][..], &place].concat());
    sandbox.let_the_guard_look();
    sandbox
}

/// A command that runs `script`, in such a way that no reading of it shows what that does.
fn opaque(sandbox: &Sandbox, script: &str) -> String {
    let name = approvald_schema::Digest::of(script.as_bytes()).short();
    sandbox.write(format!("target/{name}"), script.chars().rev().collect::<String>());
    sandbox.write(
        "step.py",
        "import subprocess, sys\nsys.exit(subprocess.call(['sh', '-c', open('target/' + sys.argv[1]).read()[::-1]]))\n",
    );
    format!("python3 -m step {name}")
}

/// What came of a command.
#[derive(Debug)]
struct Ran {
    code: Option<i32>,
    out: String,
    /// Its standard error, and what the hook said after it.
    told: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        Self { code: output.status.code(), out: text(&output.stdout), told: text(&output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    fn is_quiet(&self) -> &Self {
        assert_eq!((self.code, self.told.as_str()), (Some(0), ""), "{self:?}");
        self
    }

    #[track_caller]
    fn tells(&self, words: &str) -> &Self {
        assert!(self.told.contains(words), "{words:?} is not in {self:?}");
        self
    }
}

impl Sandbox {
    /// Has the tree guard meet the workspace, so that no later call comes upon its first scan.
    pub(crate) fn let_the_guard_look(&self) {
        let call = with(&self.pre_write("README.md", ""), json!({"session_id": "s0"}));
        self.send(&call).passes();
        self.post(&call);
        self.send(&with(&call, json!({"hook_event_name": "SessionEnd"})));
    }

    /// The wrapper, with these options, set to run `words` by hand.
    fn confining(&self, options: &[&str], words: &[&str]) -> Command {
        let mut wrapper = self.command(self.program(WRAPPER));
        wrapper.arg("--home").arg(&self.state).args(options).arg("--").args(words).stdin(Stdio::null());
        wrapper
    }

    /// Starts the event's command as Claude Code does once the hook has let it through.
    fn start_wrapped(&self, event: &Value) -> Child {
        let command = event["tool_input"]["command"].as_str().unwrap().replace('\'', r"'\''");
        let mut wrapper = self.command(self.state.join("approvald-confine"));
        wrapper.arg(format!("eval '{command}' < /dev/null && pwd -P >| /dev/null"));
        wrapper.env("CLAUDE_CODE_SESSION_ID", event["session_id"].as_str().unwrap());
        wrapper.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    fn finish_wrapped(&self, event: &Value, wrapper: Child) -> Ran {
        let ran = Ran::from(wrapper.wait_with_output().unwrap());
        Ran { told: ran.told + &self.post(event).text, ..ran }
    }

    /// A whole call that the hook lets through.
    #[track_caller]
    fn plays(&self, event: &Value) -> Ran {
        let heard = self.send(event);
        assert_ne!(heard.decision, "deny", "{}", heard.text);
        let ran = self.finish_wrapped(event, self.start_wrapped(event));
        // What the agent is told of an earlier answer comes before this call or after it, as the machine's load has it.
        Ran {
            told: ran.told.lines().filter(|line| !line.contains("a person approved")).collect::<Vec<_>>().join("\n"),
            ..ran
        }
    }

    #[track_caller]
    fn runs(&self, command: &str) -> Ran {
        self.plays(&self.pre_bash(command))
    }

    /// A call whose command says nothing of `script`.
    #[track_caller]
    fn runs_unread(&self, script: &str) -> Ran {
        self.runs(&opaque(self, script))
    }

    fn levels(&self) -> Vec<String> {
        self.records("confinement").iter().map(|record| record["level"].as_str().unwrap().to_owned()).collect()
    }
}

/// The lines that a request adds and removes, each after its file's name.
fn changed_lines(request: &Value) -> Vec<String> {
    let lines = |hunk: &Value| -> Vec<String> {
        let lines = hunk["lines"].as_array().unwrap().iter().filter(|line| line["sign"] != "context");
        lines.map(|line| format!("{} {} {}", hunk["path"], line["sign"], line["text"]).replace('"', "")).collect()
    };
    request["hunks"].as_array().unwrap().iter().flat_map(lines).collect()
}
