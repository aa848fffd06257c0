//! The commands serve and status.

use std::io::IsTerminal;
use std::process::ExitCode;

use approvald_core::client;
use approvald_schema::Time;
use approvald_schema::wire::{Query, Status};
use console::style;
use serde_json::json;

use super::render::{ago, count, roughly};
use super::{Cli, print_json, say};
use crate::text::escape;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Run the daemon in the foreground
    #[command(after_help = "Examples:\n  approvald serve\n  approvald serve --verbose")]
    Serve {
        /// Log more
        #[arg(long)]
        verbose: bool,
    },
    /// Show whether the daemon answers, what waits, and which agents are live
    #[command(
        after_help = "Exits 0 only if the daemon answers.\n\nExamples:\n  approvald status\n  approvald status --json"
    )]
    Status {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

impl Command {
    pub fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        match self {
            Self::Serve { verbose } => {
                let level = if verbose { tracing::Level::DEBUG } else { tracing::Level::INFO };
                let colour = std::io::stderr().is_terminal() && console::colors_enabled_stderr();
                let logs = tracing_subscriber::fmt().with_writer(std::io::stderr).with_max_level(level);
                // A full disk under the daemon's own log must not stop it from answering.
                logs.with_ansi(colour).with_target(false).log_internal_errors(false).init();
                crate::server::serve(cli.home.clone(), &cli.user_home).map(|()| ExitCode::SUCCESS)
            }
            Self::Status { json } => match client::ask::<Status>(&cli.home, &Query::Status) {
                Ok(status) if json => print_json(&status),
                Ok(status) => describe(&status),
                Err(error) if json => print_json(&json!({"error": error.to_string()})).map(|_| ExitCode::FAILURE),
                Err(error) => Ok(say!("{} {error}", style("Off:").red().bold()).map(|()| ExitCode::FAILURE)?),
            },
        }
    }
}

fn describe(status: &Status) -> anyhow::Result<ExitCode> {
    say!("The daemon answers: version {}, process {}, started {}.", status.version, status.pid, ago(status.started))?;
    say!("Waiting    {}", count(status.pending, "request"))?;
    say!("Grants     {}", status.grants)?;
    say!("Approvers  {}", status.approvers)?;
    say!("Log        {} records, id {}", status.records, status.log.short())?;
    say!("Inbox      {}", status.url.as_deref().unwrap_or("not served"))?;
    if status.frozen {
        say!("Frozen     every agent; lift it with `approvald thaw`")?;
    }
    if let Some(away) = status.away {
        let left = away.until.map(|until| format!(" for {} more", roughly(until.since(Time::now()))));
        say!("Away       gated calls park at once{}; end that with `approvald away --off`", left.unwrap_or_default())?;
    }
    if status.agents.is_empty() {
        say!("Agents     none live; `approvald doctor` checks that the hooks are on")?;
    }
    for live in &status.agents {
        let (session, frozen) = (escape(&live.agent.session), if live.frozen { ", frozen" } else { "" });
        let confinement = live.confinement.map(|level| format!(", {}", level.words())).unwrap_or_default();
        say!(
            "Agent      {} {session} in {}, seen {}{confinement}{frozen}",
            live.agent.host,
            escape(&live.worktree),
            ago(live.last_seen)
        )?;
    }
    for problem in &status.problems {
        say!("{}    {}", style("Problem").red().bold(), escape(problem))?;
    }
    Ok(ExitCode::SUCCESS)
}
