//! `approvald doctor`.

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use approvald_schema::event::Host;
use console::style;

use super::{Cli, host_name, say};
use crate::cli::print_json;
use crate::setup::doctor::{self, Check, State};
use crate::text::escape;

pub const EXAMPLES: &str = "\
Examples:
  approvald doctor
  approvald doctor --host codex
  approvald doctor --json | jq '.checks[] | select(.state == \"fail\")'";

#[derive(Debug, clap::Args)]
pub struct Doctor {
    /// Check only this agent; may be repeated [default: every one that is set up or found]
    #[arg(long = "host", value_name = "NAME", value_parser = host_name(), value_delimiter = ',')]
    hosts: Vec<Host>,
    /// Treat this folder as / for administrator-owned settings [default: the one given to setup]
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Doctor {
    pub fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        let checks = doctor::examine(&cli.home, &cli.user_home, self.root.as_deref(), &self.hosts)?;
        let sound = checks.iter().all(|check| check.state != State::Fail);
        if self.json {
            print_json(&serde_json::json!({"ok": sound, "checks": checks}))?;
        } else {
            show(&checks)?;
        }
        Ok(if sound { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn show(checks: &[Check]) -> io::Result<()> {
    for group in checks.chunk_by(|one, next| one.subject == next.subject) {
        let subject = group.first().map_or("", |check| check.subject);
        say!("{}", style(Host::named(subject).map_or(subject.to_owned(), |host| host.to_string())).bold())?;
        for Check { check, state, detail, fix, .. } in group {
            let label = match state {
                State::Ok => style("ok").green(),
                State::Unchecked => style("unchecked").dim(),
                State::Warn => style("warning").yellow(),
                State::Fail => style("FAILED").red().bold(),
            };
            say!("  {label:<9} {check:<11} {}", escape(detail))?;
            if let Some(fix) = fix {
                say!("{:24}{} {}", "", style("next:").cyan(), escape(fix))?;
            }
        }
        say!()?;
    }
    let count = |state: State| checks.iter().filter(|check| check.state == state).count();
    let [ok, unchecked, warned, failed] = [State::Ok, State::Unchecked, State::Warn, State::Fail].map(count);
    say!("{ok} ok, {failed} failed, {warned} with a warning, {unchecked} not checked")
}
