//! Hands a made-up shell call to the hook as it is installed, and reads the reply as the host would. Nothing runs it.

use std::io::Write;
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};

use anyhow::{Context, bail, ensure};
use approvald_core::Home;
use approvald_core::hosts::{self, Stage};
use approvald_core::settings::{self, Document, Entry, Layer};
use approvald_schema::Time;
use approvald_schema::event::{Host, PROBE_SESSION};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::hook::Hook;

pub struct Probe {
    host: Host,
    event: String,
    /// The program and arguments that the host starts.
    words: Vec<String>,
    session: String,
    /// An empty workspace, so that no project's policy has a say.
    workspace: TempDir,
}

/// What the host would do with the call.
#[derive(Debug, PartialEq, Eq)]
pub enum Reaction {
    Runs,
    Blocked(String),
}

impl Probe {
    /// Through the handler in `layer` that judges shell calls for this home.
    pub fn new(layer: &Layer, hook: &Hook) -> anyhow::Result<Self> {
        let host = layer.kind.host();
        let (event, words) = if host == Host::OpenCode {
            let (program, home) = (super::text_of(&hook.program)?, super::text_of(hook.home.dir())?);
            (
                "tool.execute.before".to_owned(),
                [program, "--home", home, "--host", host.name()].map(String::from).into(),
            )
        } else {
            let entries = Document::load(layer.kind, &layer.path)?.entries();
            let ours = |entry: &Entry| entry.home().is_some_and(|dir| settings::same_file(dir, hook.home.dir()));
            let first = hosts::events(host).iter().find(|event| event.stage == Stage::Before);
            let for_shell = |entry: &Entry| first.is_some_and(|event| event.name == entry.event);
            let entry = entries.into_iter().find(|entry| ours(entry) && for_shell(entry));
            let entry = entry.with_context(|| format!("{} holds no hook for shell calls", layer.path.display()))?;
            let through_shell = entry.shell_line().map(|line| ["/bin/sh", "-c", line].map(String::from).into());
            (entry.event, through_shell.unwrap_or(entry.words))
        };
        let workspace =
            tempfile::Builder::new().prefix("approvald-test-").tempdir().context("cannot make a scratch folder")?;
        let session = format!("{PROBE_SESSION}{}-{}", host.name(), Time::now().0);
        Ok(Self { host, event, words, session, workspace })
    }

    pub fn session(&self) -> &str {
        &self.session
    }

    /// Fails unless a routine call passes and a read of approvald's keys is denied. A hook that denies everything,
    /// or nothing, is broken.
    pub fn canary(&self, home: &Home) -> anyhow::Result<()> {
        if let Reaction::Blocked(why) = self.finish(self.send("pwd", "approvald's canary")?)? {
            bail!("the routine call `pwd` was denied: {why}");
        }
        let forbidden = shlex::try_join(["cat", super::text_of(&home.keys().join("canary"))?])?;
        let reaction = self.finish(self.send(&forbidden, "approvald's canary")?)?;
        ensure!(reaction != Reaction::Runs, "`{forbidden}` would have run");
        Ok(())
    }

    /// Leaves the hook running, since it may hold the call.
    pub fn send(&self, command: &str, description: &str) -> anyhow::Result<Child> {
        let (program, args) = self.words.split_first().context("the hook's command is empty")?;
        let mut hook = Command::new(program);
        hook.args(args).current_dir(self.workspace.path());
        hook.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut hook = hook.spawn().with_context(|| format!("cannot start {program}"))?;
        let payload = self.payload(self.workspace.path(), command, description).to_string();
        // A hook that exits without reading shows in its reply.
        _ = hook.stdin.take().map(|mut input| input.write_all(payload.as_bytes()));
        Ok(hook)
    }

    pub fn finish(&self, hook: Child) -> anyhow::Result<Reaction> {
        reaction(self.host, &hook.wait_with_output()?)
    }

    fn payload(&self, cwd: &Path, command: &str, description: &str) -> Value {
        let (session, event, id) = (&self.session, &self.event, format!("call-{}", Time::now().0));
        let input = json!({"command": command, "description": description});
        match self.host {
            Host::Claude => json!({"session_id": session, "transcript_path": "", "cwd": cwd, "hook_event_name": event,
                "tool_name": "Bash", "tool_input": input, "tool_use_id": id}),
            Host::Codex => json!({"session_id": session, "turn_id": id, "model": "none", "cwd": cwd,
                "hook_event_name": event, "tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": id}),
            Host::Gemini => json!({"session_id": session, "cwd": cwd, "hook_event_name": event,
                "tool_name": "run_shell_command", "tool_input": input}),
            Host::Copilot => json!({"sessionId": session, "cwd": cwd, "toolName": "bash", "toolArgs": input}),
            Host::OpenCode => json!({"hook_event_name": event, "directory": cwd, "output": {"args": input},
                "input": {"tool": "bash", "sessionID": session, "callID": id}}),
            Host::Cursor => {
                json!({"conversation_id": session, "cursor_version": "0", "workspace_roots": [cwd], "cwd": cwd,
                "hook_event_name": event, "tool_name": "Shell", "tool_input": input, "tool_use_id": id})
            }
        }
    }
}

/// Each host obeys only its own form of denial, so this reads no other.
fn reaction(host: Host, output: &Output) -> anyhow::Result<Reaction> {
    let errors = String::from_utf8_lossy(&output.stderr);
    let reply: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    match output.status.code() {
        Some(2) if !errors.trim().is_empty() && reply.is_null() => {
            return Ok(Reaction::Blocked(errors.trim().to_owned()));
        }
        Some(0 | 2) => {}
        _ => bail!("the hook failed ({}): {}", output.status, errors.trim()),
    }
    let nested = &reply["hookSpecificOutput"];
    let (decision, reason) = match host {
        Host::Claude | Host::Codex => (&nested["permissionDecision"], &nested["permissionDecisionReason"]),
        Host::Gemini | Host::OpenCode => (&reply["decision"], &reply["reason"]),
        Host::Copilot => (&reply["permissionDecision"], &reply["permissionDecisionReason"]),
        Host::Cursor => (&reply["permission"], &reply["agent_message"]),
    };
    Ok(if decision == "deny" {
        Reaction::Blocked(reason.as_str().unwrap_or_default().to_owned())
    } else {
        Reaction::Runs
    })
}
