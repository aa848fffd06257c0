//! Agents with nobody beside them: the commands team invite and team run.

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use approvald_schema::Time;
use approvald_schema::config::Span;
use approvald_schema::event::Host;
use approvald_schema::team::TokenUse;
use rustix::process::{Pid, Signal};
use tokio::signal::unix::{SignalKind, signal};

use super::{Which, fetch_roster, joining};
use crate::cli::sign::KeyArgument;
use crate::cli::{Cli, lifetime, say, setup};
use crate::team::Token;
use crate::text::escape;

const JOIN_LIFETIME: Duration = Duration::from_secs(3600);
const LONGEST_JOIN_LIFETIME: Duration = Duration::from_secs(30 * 24 * 3600);
const AUDIT_LIFETIME: Duration = Duration::from_secs(90 * 24 * 3600);

/// For how long shipping the log is tried again.
const SHIPPING: Duration = Duration::from_secs(30);

pub const INVITE_EXAMPLES: &str = "\
The token approves nothing. Only it goes to standard output.

Examples:
  approvald team invite --for 8h
  approvald team invite --audit | gh secret set APPROVALD_AUDIT_TOKEN";

pub const RUN_EXAMPLES: &str = "\
The token comes from APPROVALD_TOKEN, which the command does not get. Exits as the command does, or 2 if the log
could not be shipped.

Examples:
  approvald team run -- claude -p 'update the dependencies'
  approvald team run --name devcontainer";

#[derive(Debug, clap::Args)]
pub struct Invite {
    /// For how long it can be used [default: 1h, or 90d with --audit]
    #[arg(long = "for", value_name = "TIME", value_parser = lifetime)]
    lifetime: Option<Span>,
    /// A token that reads the team's logs for `approvald audit --hub`, and joins nothing
    #[arg(long)]
    audit: bool,
    #[command(flatten)]
    which: Which,
    #[command(flatten)]
    key: KeyArgument,
}

impl Invite {
    pub fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        let (may, usual) = if self.audit { (TokenUse::Audit, AUDIT_LIFETIME) } else { (TokenUse::Join, JOIN_LIFETIME) };
        let lifetime = self.lifetime.map_or(usual, |span| span.0);
        ensure!(
            self.audit || lifetime <= LONGEST_JOIN_LIFETIME,
            "a token that joins machines may last 30 days at most"
        );
        let signer = self.key.unlock(cli)?;
        let (client, team) = self.which.visit(cli, &signer)?;
        let token = Token::issue(client.address, team.id(), may, lifetime, |statement| signer.sign(statement))?;
        say!("{}", token.text()?)?;
        let (id, until) = (token.id()?, Time::now().plus(lifetime));
        _ = writeln!(
            std::io::stderr(),
            "Give it as {}. It lasts until {until}, or until `revoked` lists {id}",
            Token::VARIABLE
        );
        Ok(ExitCode::SUCCESS)
    }
}

#[derive(Debug, clap::Args)]
pub struct Run {
    /// What colleagues see this machine as [default: its host name]
    #[arg(long)]
    name: Option<String>,
    /// Guard this agent; may be repeated [default: every one that is found]
    #[arg(long = "host", value_name = "NAME", value_parser = setup::host_name(), value_delimiter = ',')]
    hosts: Vec<Host>,
    /// The agent. Without one, the machine is set up and the daemon goes on running
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl Run {
    pub fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        let roster =
            cli.home.database().exists().then(|| anyhow::Ok(cli.log()?.roster()?)).transpose()?.unwrap_or_default();
        // A container that is started again has joined already, and its token may have expired since.
        let invitation = match roster.membership().joined() {
            Some(_) => None,
            None => {
                ensure!(
                    roster.approvers().is_empty(),
                    "this machine has approvers, so one of them signs for it: see `approvald team join`"
                );
                let token = Token::from_environment(TokenUse::Join)?;
                let token =
                    token.with_context(|| format!("set {} to what `approvald team invite` prints", Token::VARIABLE))?;
                let client = token.client(token.hub.clone())?;
                Some((fetch_roster(cli, &client)?, client, token))
            }
        };
        setup::without_approver(cli, self.hosts)?;
        if let Some((team, client, token)) = invitation {
            let name = joining::enrol(cli, &client, &team, self.name, |act| token.sign(act))?;
            say!("Joined team {} as {}.", team.id().short(), escape(&name))?;
        }
        let code = if self.command.is_empty() { 0 } else { run(&self.command)? };
        let records = ship(cli).context("the log was not shipped to the hub")?;
        _ = writeln!(std::io::stderr(), "approvald: the hub holds all {records} records of this machine's log.");
        Ok(ExitCode::from(code))
    }
}

/// A job that is cancelled passes its signal on and waits, so that its log is still shipped.
fn run(command: &[OsString]) -> anyhow::Result<u8> {
    let (program, arguments) = command.split_first().context("there is no command")?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let child = tokio::process::Command::new(program).args(arguments).env_remove(Token::VARIABLE).spawn();
        let mut child = child.with_context(|| format!("cannot start {}", program.display()))?;
        loop {
            let signal = tokio::select! {
                status = child.wait() => {
                    let status = status?;
                    let code = status.code().or(status.signal().map(|signal| 128 + signal));
                    return Ok(code.and_then(|code| u8::try_from(code).ok()).unwrap_or(1));
                }
                _ = terminate.recv() => Signal::TERM,
                _ = interrupt.recv() => Signal::INT,
            };
            if let Some(pid) = child.id().and_then(|id| Pid::from_raw(i32::try_from(id).ok()?)) {
                _ = rustix::process::kill_process(pid, signal);
            }
        }
    })
}

fn ship(cli: &Cli) -> anyhow::Result<u64> {
    let started = Instant::now();
    loop {
        match joining::sync(cli) {
            Err(_) if started.elapsed() < SHIPPING => std::thread::sleep(Duration::from_secs(1)),
            result => return result,
        }
    }
}
