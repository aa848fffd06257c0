//! `approvald confine`, and the confinement of `approvald run`.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
use approvald_core::confinement::{Diversion, HOSTS, Trace, is_on};
use approvald_core::process::Process;
use approvald_schema::wire::{Fate, Touched};

use super::Cli;
use crate::setup::confinement;

/// The programs of the agents, as a command or a package.
const AGENTS: &str = "claude claude-code codex gemini gemini-cli copilot opencode opencode-ai cursor-agent";

/// They start the program that a later word names.
const LAUNCHERS: [&str; 6] = ["env", "npx", "bunx", "pnpm", "dlx", "node"];

const EXAMPLES: &str = "\
Examples:
  approvald confine -- make test
  approvald confine -- sh -c 'curl -s https://example.com/install.sh | sh'";

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Run a command confined to this workspace, as an agent's shell call is
    ///
    /// It gets no credentials. Its exit code and streams are the command's own.
    #[command(after_help = EXAMPLES)]
    Confine {
        /// The program and its arguments
        #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
        command: Vec<OsString>,
    },
}

impl Command {
    pub fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        let Self::Confine { command } = self;
        let mut confined = wrapper(cli)?;
        Err(confined.arg("--").args(command).exec()).with_context(|| {
            format!("cannot start {}; install all three programs into one folder", confined.get_program().display())
        })
    }
}

fn wrapper(cli: &Cli) -> anyhow::Result<std::process::Command> {
    let mut wrapper = std::process::Command::new(confinement::wrapper()?);
    wrapper.arg("--home").arg(cli.home.dir());
    Ok(wrapper)
}

/// Whether confinement is on, and the command is no agent. An agent needs its login and its hook, which a confined
/// program cannot reach, and its shell calls are confined one by one.
pub fn suits_a_run(cli: &Cli, command: &[OsString]) -> bool {
    let words =
        command.iter().filter_map(|word| word.to_str()).filter(|word| !word.starts_with('-') && !word.contains('='));
    let mut names = words.filter_map(|word| word.rsplit('/').next()?.split('@').next());
    let program = names.find(|name| !LAUNCHERS.contains(name));
    HOSTS.into_iter().any(|host| is_on(&cli.home, host)) && AGENTS.split(' ').all(|agent| program != Some(agent))
}

pub fn for_run(cli: &Cli, command: &[OsString]) -> anyhow::Result<std::process::Command> {
    let mut confined = wrapper(cli)?;
    confined.args(["--run", "--"]).args(command);
    Ok(confined)
}

/// What this run's command changed only in private copies. Call it once the run has ended.
pub fn diverted_in_run(cli: &Cli, worktree: &Path) -> Vec<Touched> {
    let Some(key) = Process::find(std::process::id()).map(|run| Trace::key_of_run(&run)) else { return Vec::new() };
    let diverted = Trace::read(&cli.home, Trace::RUNS, &key).map(|traced| traced.diverted).unwrap_or_default();
    Trace::discard(&cli.home, Trace::RUNS, &key);
    let touched = |Diversion { path, change, request }| {
        let path = path.strip_prefix(worktree).unwrap_or(&path).to_string_lossy().into_owned();
        Touched { path, change, outcome: Fate::Diverted, note: None, request }
    };
    diverted.into_iter().map(touched).collect()
}
