//! The commands setup, uninstall, doctor, completions and man.

mod confine;
mod doctor;
mod enrol;
mod install;
mod manual;
mod rehearsal;
mod uninstall;

use std::fmt::Display;
use std::io;
use std::process::ExitCode;

use anyhow::Context;
use approvald_schema::event::Host;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use console::style;

use super::{Cli, say};
use crate::guard;
use crate::setup::change::Change;
use crate::text::escape;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Start the daemon, enrol you, and put the hook into your coding agents
    ///
    /// Run it again after an upgrade or after installing another agent. It changes only what is out of date.
    #[command(after_help = install::EXAMPLES)]
    Setup(install::Setup),
    /// Check that every agent is guarded, and say how to mend what is not
    ///
    /// Run it in a project, since a project's settings can switch hooks off. Exits 1 if a check fails.
    #[command(after_help = doctor::EXAMPLES)]
    Doctor(doctor::Doctor),
    /// Take the hook out of your agents and stop the daemon. The log and keys stay
    #[command(after_help = uninstall::EXAMPLES)]
    Uninstall(uninstall::Uninstall),
    /// Print completions for a shell
    #[command(after_help = manual::COMPLETIONS_EXAMPLES)]
    Completions(manual::Completions),
    /// Write a man page for every command into a folder
    #[command(after_help = manual::MAN_EXAMPLES)]
    Man(manual::Man),
}

impl Command {
    pub fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        match self {
            Self::Setup(command) => command.run(cli),
            Self::Doctor(command) => command.run(cli),
            Self::Uninstall(command) => command.run(cli),
            Self::Completions(command) => command.run(),
            Self::Man(command) => command.run(),
        }
    }
}

pub use self::install::without_approver;

pub fn host_name() -> impl TypedValueParser<Value = Host> {
    PossibleValuesParser::new(Host::ALL.map(Host::name)).try_map(|name| Host::named(&name).ok_or("no such host"))
}

/// Reports a step. A reader that has gone away must not leave the work half done.
fn step(what: impl Display, outcome: impl Display) {
    _ = say!("{:<12} {}", style(what.to_string()).bold(), escape(&outcome.to_string()));
}

fn aside(text: impl Display) {
    step("", text);
}

fn at_terminal() -> bool {
    use io::IsTerminal;
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// Tells the tree guard of each change first, or it would take the change for an agent's and undo it.
fn apply(cli: &Cli, changes: &[Change]) -> anyhow::Result<()> {
    for change in changes {
        if cli.home.dir().exists() {
            let announced = guard::expect(&cli.home, &change.target(), change.after.as_deref());
            announced
                .with_context(|| format!("cannot write in {}; check its permissions", cli.home.dir().display()))?;
        }
        change.apply()?;
    }
    Ok(())
}
