//! `approvald run`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use anyhow::Context;
use approvald_core::client::Connection;
use approvald_schema::wire::{Fate, GuardQuery, Query, RunReport, Touch, Touched};
use rustix::process::{Pid, Signal, WaitOptions};
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use crate::cli::{COULD_NOT, Cli, confine, print_json};
use crate::text::escape;

#[derive(Debug, clap::Args)]
pub struct Run {
    /// A role from config.toml or .approvald.toml
    #[arg(long, value_name = "NAME")]
    role: String,
    /// Put nothing back. Needed in a worktree where another agent is live
    #[arg(long)]
    report_only: bool,
    /// Do not confine the command, as for a script that starts an agent
    #[arg(long)]
    no_confine: bool,
    /// Print the report as JSON. The command's own output then goes to standard error
    #[arg(long)]
    json: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl Run {
    pub fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        let cwd = std::env::current_dir().context("cannot find the current folder")?;
        let command = self.command.join(" ".as_ref()).to_string_lossy().into_owned();
        let start = GuardQuery::StartRun { role: self.role.clone(), cwd, command, report_only: self.report_only };
        let is_confined = !self.no_confine && !self.report_only && confine::suits_a_run(cli, &self.command);
        let command = if is_confined { confine::for_run(cli, &self.command)? } else { self.unconfined()? };
        let run: u64 = ask(cli, start).context("the command was not started")?;
        let ended =
            tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(self.supervise(command));
        let report = ask::<RunReport>(cli, GuardQuery::EndRun { run });
        let code = ended?;
        let mut report = report.context("the command has ended, and what it changed is unchecked")?;
        report.touched.extend(confine::diverted_in_run(cli, report.worktree.as_ref()));
        if has_children() && !is_confined {
            writeln!(
                io::stderr(),
                "approvald: the command left processes running, which are no longer under the role"
            )?;
        }
        let breach = report.touched.iter().any(|touched| touched.outcome >= Fate::Reported);
        if self.json {
            let RunReport { worktree, touched, unchecked } = &report;
            print_json(&json!({
                "role": self.role, "worktree": worktree, "exit_code": code, "breach": breach,
                "touched": touched, "unchecked": unchecked,
            }))?;
        } else {
            self.describe(&report)?;
        }
        Ok(ExitCode::from(match (breach, report.unchecked.is_empty()) {
            (true, _) => 1,
            (false, false) => COULD_NOT,
            (false, true) => code,
        }))
    }

    fn unconfined(&self) -> anyhow::Result<Command> {
        let (program, arguments) = self.command.split_first().context("no command was given")?;
        let mut command = Command::new(program);
        command.args(arguments);
        Ok(command)
    }

    /// Runs the command to its end, whatever signals come, and returns its exit code as a shell would.
    async fn supervise(&self, mut command: Command) -> anyhow::Result<u8> {
        // A process whose parent exits then stays a descendant, and so stays under the role.
        #[cfg(target_os = "linux")]
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        // The terminal sends these two to the command itself.
        let _ignored = (signal(SignalKind::interrupt())?, signal(SignalKind::quit())?);
        let (mut terminate, mut hangup) = (signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
        let mut exits = signal(SignalKind::child())?;
        if self.json {
            command.stdout(io::stderr());
        }
        let child = command.spawn().with_context(|| format!("cannot start {}", command.get_program().display()))?;
        let child = Pid::from_child(&child);
        loop {
            while let Some((pid, status)) = rustix::process::wait(WaitOptions::NOHANG)? {
                if pid == child {
                    let code = status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal));
                    return Ok(code.and_then(|code| u8::try_from(code).ok()).unwrap_or(COULD_NOT));
                }
            }
            tokio::select! {
                _ = exits.recv() => {}
                _ = terminate.recv() => { _ = rustix::process::kill_process(child, Signal::TERM); }
                _ = hangup.recv() => { _ = rustix::process::kill_process(child, Signal::HUP); }
            }
        }
    }

    fn describe(&self, report: &RunReport) -> io::Result<()> {
        let mut out = io::stderr().lock();
        let outside = report.touched.iter().filter(|touched| touched.outcome >= Fate::Reported).count();
        let (role, touched) = (escape(&self.role), report.touched.len());
        writeln!(out, "approvald: paths touched: {touched}; outside the role {role}: {outside}")?;
        for Touched { path, change, outcome, note, .. } in &report.touched {
            let change = match change {
                Touch::Created => "created",
                Touch::Modified => "modified",
                Touch::Deleted => "deleted",
            };
            let outcome = match outcome {
                Fate::Permitted => "permitted",
                Fate::Git => "by git",
                Fate::Granted => "approved",
                Fate::Reported => "breach, left in place",
                Fate::Diverted => "breach, not written",
                Fate::Restored => "breach, restored",
                Fate::NotRestored => "breach, NOT restored",
            };
            let note = note.as_ref().map(|note| format!(" ({})", escape(note))).unwrap_or_default();
            writeln!(out, "  {change:8}  {}: {outcome}{note}", escape(path))?;
        }
        if report.touched.iter().any(|touched| touched.request.is_some()) {
            writeln!(out, "Nothing is lost. To keep or drop these changes, run `approvald review`.")?;
        }
        report.unchecked.iter().try_for_each(|why| writeln!(out, "approvald: unchecked: {}", escape(why)))
    }
}

/// Reading a large tree may take the daemon longer than other queries wait.
fn ask<T: DeserializeOwned>(cli: &Cli, query: GuardQuery) -> anyhow::Result<T> {
    let connected = Instant::now() + Duration::from_secs(30);
    let answered = connected + Duration::from_secs(1800);
    Ok(Connection::send(&cli.home, &Query::Guard(query), None, connected)?.answer(Some(answered))?)
}

fn has_children() -> bool {
    loop {
        match rustix::process::wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            Ok(None) => return true,
            Err(_) => return false,
        }
    }
}
