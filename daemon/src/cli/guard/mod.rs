//! The commands run and saved.

mod run;

use std::process::ExitCode;

use super::{Cli, saved};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Run a command under a role, and put back what it changes outside that role
    ///
    /// The command need not be a hooked agent. The paths that it really touched are printed when it ends. The exit
    /// code is 1 after a breach, 2 if the tree could not be checked, and otherwise the command's own.
    #[command(after_help = "Examples:
  approvald run --role reviewer -- claude -p 'Review this branch'
  approvald run --role docs --json -- ./regenerate.sh > touched.json
  approvald run --role docs --report-only -- make docs")]
    Run(run::Run),
    /// Bring back work that was saved before it was deleted, reverted or replaced
    #[command(
        subcommand,
        after_help = "Examples:
  approvald saved list
  approvald saved show 3fa9 src/main.rs
  approvald saved restore 3fa9
  approvald saved undo --since 20m"
    )]
    Saved(saved::Command),
}

impl Command {
    pub fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        match self {
            Self::Run(run) => run.run(cli),
            Self::Saved(command) => command.run(cli),
        }
    }
}
