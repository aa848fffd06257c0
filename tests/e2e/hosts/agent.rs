//! A running client, whose model the test plays one call at a time.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::time::{Duration, Instant};

use approvald_fixture::Fixture;
use rustix::process::{Pid, Signal, kill_process_group};

use super::client::Client;
use super::model::{Model, ToolCall, Turn};
use crate::sandbox::eventually;

/// Only keeps a broken test from hanging.
const PATIENCE: Duration = Duration::from_secs(240);

pub struct Agent<'a> {
    model: &'a Model,
    process: Child,
    output: PathBuf,
    turn: Option<Turn>,
}

impl<'a> Agent<'a> {
    /// `command` is the client's program in the fixture's environment.
    pub fn start(client: Client, mut command: Command, args: &[&str], fixture: &Fixture, model: &'a Model) -> Self {
        client.aim(&mut command, &model.url);
        command.args(args).stdin(Stdio::null());
        let mut agent = Self::spawn(command, fixture, model);
        agent.result();
        agent
    }

    /// Starts a client that has been aimed at the model, and has yet to be given a prompt.
    pub fn spawn(mut command: Command, fixture: &Fixture, model: &'a Model) -> Self {
        let (output, scratch) = (fixture.home.join("client.log"), fixture.home.with_file_name("tmp"));
        fs::create_dir_all(&scratch).unwrap();
        let log = File::create(&output).unwrap();
        command.env("TMPDIR", scratch).env("PWD", &fixture.project).process_group(0);
        let process = command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        Self { model, process, output, turn: None }
    }

    pub fn input(&mut self) -> &mut ChildStdin {
        self.process.stdin.as_mut().unwrap()
    }

    pub fn prompt_and_close(&mut self, prompt: &str) {
        self.process.stdin.take().unwrap().write_all(prompt.as_bytes()).unwrap();
    }

    /// All that the client has printed.
    pub fn output(&self) -> String {
        fs::read_to_string(&self.output).unwrap_or_default()
    }

    /// Ends the turn, without waiting for what comes of that.
    pub fn go_idle(&mut self) {
        self.turn.take().unwrap().answer(None);
    }

    /// Makes a call, and returns all that the model is then told.
    #[track_caller]
    pub fn call(&mut self, call: ToolCall) -> String {
        self.begin(call);
        self.result()
    }

    /// Repeats a call until the model is told `words`. A routine call waits only a moment for the daemon's notices,
    /// and a client does not wait for ever for an MCP server to start.
    #[track_caller]
    pub fn call_until(&mut self, call: &ToolCall, words: &str) {
        eventually(&format!("the model is told {words:?}"), || {
            let heard = self.call(call.clone());
            eprintln!("the model was told:\n{heard}");
            heard.contains(words).then_some(())
        });
    }

    /// Makes a call that may be held.
    pub fn begin(&mut self, call: ToolCall) {
        self.turn.take().unwrap().answer(Some(call));
    }

    #[track_caller]
    pub fn result(&mut self) -> String {
        self.next_turn().expect("the client exited in the middle of its turn")
    }

    /// Ends the turn. Returns what the model is told if the client makes it go on.
    #[track_caller]
    pub fn stop(&mut self) -> Option<String> {
        self.go_idle();
        self.next_turn()
    }

    /// Ends the turn, after which the client must exit cleanly.
    #[track_caller]
    pub fn finish(mut self) {
        assert_eq!(self.stop(), None);
        assert!(self.process.wait().unwrap().success());
    }

    /// SIGKILL for the client alone, which leaves its hooks running.
    pub fn kill(&mut self) {
        self.process.kill().unwrap();
    }

    #[track_caller]
    fn next_turn(&mut self) -> Option<String> {
        let deadline = Instant::now() + PATIENCE;
        while self.process.try_wait().unwrap().is_none() {
            if let Ok(turn) = self.model.turns.recv_timeout(Duration::from_millis(50)) {
                return Some(self.turn.insert(turn).heard.clone());
            }
            assert!(Instant::now() < deadline, "the client never came back to the model");
        }
        None
    }
}

impl Drop for Agent<'_> {
    fn drop(&mut self) {
        // The group is gone if the client has left nothing behind.
        let _ = kill_process_group(Pid::from_child(&self.process), Signal::KILL);
        self.process.wait().unwrap();
        if std::thread::panicking() {
            let output = self.output();
            eprintln!("client output:\n{}", &output[output.floor_char_boundary(output.len().saturating_sub(2000))..]);
        }
    }
}

#[track_caller]
pub fn says(heard: &str, words: &str) {
    assert!(heard.contains(words), "{words:?} is not in what the model was told:\n{heard}");
}

/// The call was let through without a word.
#[track_caller]
pub fn is_quiet(heard: &str) {
    // Gemini itself adds this to a call that is confined.
    let heard = heard.replace("[System] Tool input parameters were modified by a hook before execution.", "");
    assert!(!heard.contains("approvald") && !heard.contains("hook"), "the model was told:\n{heard}");
}
