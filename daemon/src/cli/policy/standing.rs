//! `approvald standing`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, anyhow, ensure};
use approvald_classifier::judge::Tier;
use approvald_classifier::paths::resolve;
use approvald_classifier::policy::CommandPattern;
use approvald_core::situation::{Situation, SituationBuilder, pin};
use approvald_schema::Time;
use approvald_schema::config::Span;
use approvald_schema::standing::Standing;
use approvald_schema::statement::Decision;
use approvald_schema::wire::{LiveStanding, PolicyQuery, Query, Status};

use super::freeze::live_session;
use super::{allowance, endorse};
use crate::cli::sign::KeyArgument;
use crate::cli::{Cli, pick, print_json, say};
use crate::policy::describe;
use crate::text::escape;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// List the standing decisions in force
    #[command(after_help = "Example:\n  approvald standing list --json")]
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Always allow a command in this worktree
    #[command(after_help = "Example:\n  approvald standing allow 'git push --force-with-lease origin feature/*'")]
    Allow(Pattern),
    /// Always ask about a command in this worktree
    #[command(after_help = "Example:\n  approvald standing ask 'npm install'")]
    Ask(Pattern),
    /// Let one agent session write in a folder outside its workspace
    #[command(after_help = "Example:\n  approvald standing folder ../storefront --session 3f2a")]
    Folder {
        /// The folder. A sensitive one is refused
        folder: PathBuf,
        #[command(flatten)]
        whose: Whose,
    },
    /// Pass one agent session's high calls for a time, except on protected paths
    #[command(after_help = "Example:\n  approvald standing elevate --for 15m")]
    Elevate {
        /// How long it lasts
        #[arg(long = "for", value_name = "TIME", default_value = "30m", value_parser = crate::cli::lifetime)]
        span: Span,
        #[command(flatten)]
        whose: Whose,
    },
    /// Let an agent read or edit some files for a time
    #[command(after_help = "Examples:\n  approvald standing path .github/workflows/ci.yml --write --for 2h\n  \
                            approvald standing path 'config/*.env' --read --session 3f2a")]
    Path(allowance::Arguments),
    /// Show the protected changes here that passed without a question, as one diff, and sign for them
    #[command(after_help = "Examples:\n  approvald standing sign\n  approvald standing sign .github --steps")]
    Sign(endorse::Arguments),
    /// End a standing decision
    #[command(after_help = "Example:\n  approvald standing revoke 51d0")]
    Revoke {
        /// Its id, or the start of that
        id: String,
        #[command(flatten)]
        key: KeyArgument,
    },
}

#[derive(Debug, clap::Args)]
struct Pattern {
    /// A command or an MCP tool's name, in which * stands for anything
    pattern: String,
    #[command(flatten)]
    key: KeyArgument,
}

#[derive(Debug, clap::Args)]
struct Whose {
    /// The agent session's id, or its start [default: the only live one]
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    #[command(flatten)]
    key: KeyArgument,
}

impl Arguments {
    pub fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        let (standing, key) = match self.command.unwrap_or(Command::List { json: self.json }) {
            Command::List { json } => return list(cli, json),
            Command::Path(arguments) => return arguments.run(cli),
            Command::Sign(arguments) => return arguments.run(cli),
            Command::Revoke { id, key } => {
                let id = pick(live(cli)?, |live| live.id, &id, ("standing decision", "standing"))?.id;
                return key.unlock(cli)?.decide(cli, vec![Decision::Revoke { id }]);
            }
            Command::Allow(Pattern { pattern, key }) => {
                (Standing::Allow { worktree: here(cli, &pattern)?, pattern }, key)
            }
            Command::Ask(Pattern { pattern, key }) => (Standing::Ask { worktree: here(cli, &pattern)?, pattern }, key),
            Command::Folder { folder, whose } => {
                let session = live_session(cli, whose.session.as_deref())?;
                (Standing::Folder { path: external(cli, &session, folder)?, session }, whose.key)
            }
            Command::Elevate { span, whose } => {
                let session = live_session(cli, whose.session.as_deref())?;
                (Standing::Elevate { session, until: Time::now().plus(span.0) }, whose.key)
            }
        };
        say!("{}", escape(&describe(&standing)))?;
        // With two of a kind, revoking one would change nothing.
        if let Some(same) = live(cli)?.iter().find(|live| live.standing == standing) {
            say!("Standing decision {} says so already.", same.id.short())?;
            return Ok(ExitCode::SUCCESS);
        }
        key.unlock(cli)?.decide(cli, vec![Decision::Standing { id: approvald_log::random()?, standing }])
    }
}

fn live(cli: &Cli) -> anyhow::Result<Vec<LiveStanding>> {
    cli.ask(&Query::Policy(PolicyQuery::Standing))
}

fn list(cli: &Cli, json: bool) -> anyhow::Result<ExitCode> {
    let live = live(cli)?;
    if json {
        return print_json(&live);
    }
    if live.is_empty() {
        say!("No standing decision is in force.")?;
    }
    live.iter().try_for_each(|live| say!("{}  {}", live.id.short(), escape(&describe(&live.standing))))?;
    Ok(ExitCode::SUCCESS)
}

/// The worktree that a decision on `pattern` is for.
fn here(cli: &Cli, pattern: &str) -> anyhow::Result<String> {
    CommandPattern::parse(pattern).map_err(|why| anyhow!("`{pattern}` is no pattern: {why}"))?;
    Ok(super::workspace(cli, &super::cwd()?).to_string_lossy().into_owned())
}

fn external(cli: &Cli, session: &str, folder: PathBuf) -> anyhow::Result<String> {
    let agents = cli.ask::<Status>(&Query::Status)?.agents;
    let agent = agents.iter().find(|live| live.agent.session == session).context("the agent session has ended")?;
    let situation = Situation::new(&cli.home, SituationBuilder::at(&cli.home, agent.worktree.as_ref()));
    let folder = resolve(situation.machine(), &std::path::absolute(folder)?);
    let tier = situation.judge().place(&folder).tier;
    ensure!(
        tier != Tier::Sensitive && pin::can_be_workspace(situation.machine(), &folder),
        "{} is sensitive, so writes there are approved one by one",
        folder.display()
    );
    ensure!(tier != Tier::Workspace, "{} is in the workspace already; give a folder outside it", folder.display());
    ensure!(folder.is_dir() || !folder.exists(), "{} is a file; give a folder", folder.display());
    Ok(folder.to_string_lossy().into_owned())
}
