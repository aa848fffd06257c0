//! The commands explain, replay, policy, trust, standing, freeze and thaw.

use std::process::ExitCode;

use super::Cli;

#[derive(Debug, clap::Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self, _cli: &Cli) -> anyhow::Result<ExitCode> {
        match self {}
    }
}
