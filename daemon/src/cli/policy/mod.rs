//! The commands explain, replay, policy, trust, standing, freeze and thaw.

mod allowance;
mod check;
mod endorse;
mod explain;
mod freeze;
mod replay;
mod standing;
mod trust;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use approvald_core::RealMachine;
use approvald_core::situation::pin;

use super::Cli;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Show what a command would do and what the policy says of it. Nothing is run
    #[command(after_help = "Examples:\n  approvald explain -- 'git stash && git clean -fd'\n  \
                            approvald explain --role reviewer -- cargo fmt\n  \
                            approvald explain --mcp -- mcp__github__delete_branch")]
    Explain(explain::Arguments),
    /// Count how often approvald would have asked in your past Claude Code and Codex sessions, and why
    #[command(
        after_help = "Examples:\n  approvald replay\n  approvald replay --suggest\n  approvald replay --candidate stricter.toml\n  \
                            approvald replay --json ~/.claude/projects/shop"
    )]
    Replay(replay::Arguments),
    /// Check policy files, or print their JSON Schema
    #[command(subcommand)]
    Policy(check::Command),
    /// Show how config.toml or this project's .approvald.toml loosens the policy, and sign for it
    #[command(after_help = "Examples:\n  approvald trust\n  approvald trust ~/shop/.approvald.toml --yes")]
    Trust(trust::Arguments),
    /// List, add and revoke the decisions that outlast one request
    #[command(
        args_conflicts_with_subcommands = true,
        after_help = "Examples:\n  approvald standing\n  approvald standing allow 'fly deploy *'\n  \
                      approvald standing revoke 51d0"
    )]
    Standing(standing::Arguments),
    /// Stop every call of one agent session, or of all agents, until you thaw it. Needs no key
    #[command(after_help = "Examples:\n  approvald freeze\n  approvald freeze 3f2a")]
    Freeze(freeze::Freeze),
    /// Lift the freeze of one agent session, or every freeze
    #[command(after_help = "Examples:\n  approvald thaw\n  approvald thaw 3f2a")]
    Thaw(freeze::Thaw),
}

impl Command {
    pub fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        match self {
            Self::Explain(arguments) => arguments.run(cli),
            Self::Replay(arguments) => arguments.run(cli),
            Self::Policy(command) => command.run(cli),
            Self::Trust(arguments) => arguments.run(cli),
            Self::Standing(arguments) => arguments.run(cli),
            Self::Freeze(arguments) => arguments.run(cli),
            Self::Thaw(arguments) => arguments.run(cli),
        }
    }
}

fn cwd() -> anyhow::Result<PathBuf> {
    std::env::current_dir().context("cannot tell the current folder; change to one that exists")
}

/// The workspace of an agent that was started in `dir`.
fn workspace(cli: &Cli, dir: &Path) -> PathBuf {
    pin::workspace_at(&RealMachine::new(&cli.user_home), dir)
}
