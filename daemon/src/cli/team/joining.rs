//! The commands team join and team leave.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use approvald_log::ssh;
use approvald_log::team::Team;
use approvald_schema::Digest;
use approvald_schema::approver::Approver;
use approvald_schema::statement::Decision;
use approvald_schema::team::{Act, Signature};
use approvald_schema::wire::{Query, Status, TeamQuery};

use super::{confirm, key_id, person_of, publishing, sign, visit};
use crate::cli::sign::KeyArgument;
use crate::cli::{Cli, say};
use crate::team::{Account, Address, Client};
use crate::text::escape;

pub const JOIN_EXAMPLES: &str = "\
Your key must be in the roster, and an approver of this machine. Exits 1 if you decline.

Example:
  approvald team join https://hub.example.com --id 5d1f…";

pub const LEAVE_EXAMPLES: &str = "\
The team's rules end here, and an audit of its projects still asks for their quorums.

Example:
  approvald team leave";

#[derive(Debug, clap::Args)]
pub struct Join {
    /// The hub's address. Plain HTTP is accepted for localhost only
    url: String,
    /// The team's id, from whoever published its roster and not from the hub
    #[arg(long, value_name = "ID")]
    id: Digest,
    /// What colleagues see this machine as [default: its host name]
    #[arg(long)]
    name: Option<String>,
    /// Trust this certificate authority for the hub, in place of the public ones
    #[arg(long, value_name = "FILE")]
    ca: Option<PathBuf>,
    /// Sign without being asked
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    key: KeyArgument,
}

#[derive(Debug, clap::Args)]
pub struct Leave {
    /// Accepted for symmetry with join. Leaving asks nothing
    #[arg(long, hide = true)]
    yes: bool,
    #[command(flatten)]
    key: KeyArgument,
}

impl Join {
    pub fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        let hub = Address::new(&self.url, self.ca.as_deref())?;
        let (status, roster): (Status, _) = (cli.ask(&Query::Status)?, cli.log()?.roster()?);
        if let Some((team, _)) = roster.membership().joined() {
            let is_same = team.id() == self.id && Account::load(&cli.home)?.is_some_and(|account| account.hub == hub);
            ensure!(is_same, "this machine is in team {} already; run `approvald team leave` first", team.id().short());
            say!("This machine is in that team already.")?;
            return Ok(ExitCode::SUCCESS);
        }
        let signer = self.key.unlock(cli)?;
        let key = key_id(&signer)?;
        ensure!(
            status.approvers == 0 || roster.approvers().iter().any(|approver| approver.key.id() == key),
            "joining hands this machine's policy to the team, so one of its own approvers must sign; enrol this key with `approvald approver add` first"
        );
        let (client, team) = visit(cli, hub, self.id, &signer)?;
        let owner = person_of(team.latest(), &signer)?;
        say!("Version {} of the team's roster says:", team.latest().number)?;
        publishing::show(None, &team.latest().roster)?;
        say!(
            "The hub gets this machine's log, with its paths and branch names, and from now on what each request shows."
        )?;
        if !confirm(self.yes, &format!("Join, as a machine of {owner}'s?"))? {
            return Ok(ExitCode::FAILURE);
        }
        if status.approvers == 0 {
            cli.ask::<()>(&Query::EnrolFirst(Approver {
                name: owner.to_owned(),
                key: ssh::approver_key(signer.public_key())?,
            }))?;
        }
        let name = enrol(cli, &client, &team, self.name, |act| sign(&signer, self.id, act))?;
        say!("Joined team {} as {}, a machine of {owner}'s.", self.id.short(), escape(&name))?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Tells the hub, and then the daemon. Returns the machine's name.
pub fn enrol(
    cli: &Cli,
    client: &Client,
    team: &Team,
    name: Option<String>,
    sign: impl FnOnce(Act) -> anyhow::Result<Signature>,
) -> anyhow::Result<String> {
    let (name, secret) = (name.unwrap_or_else(host_name), approvald_log::random()?);
    let enrolment = sign(Act::Machine { log: cli.log()?.id(), name: name.clone(), secret: Digest::of(secret.0) })?;
    client.post::<()>("machines", &enrolment)?;
    let Address { url: hub, ca } = client.address.clone();
    let versions = team.editions().map(|edition| edition.signed.clone()).collect();
    cli.ask::<()>(&Query::Team(TeamQuery::Join { hub, ca, secret, versions, enrolment: Box::new(enrolment) }))?;
    Ok(name)
}

fn host_name() -> String {
    let output = std::process::Command::new("uname").arg("-n").output();
    let name = output.map(|output| String::from_utf8_lossy(&output.stdout).trim().to_owned()).unwrap_or_default();
    if name.is_empty() { "machine".to_owned() } else { name }
}

/// Returns how many records the hub holds, which is all of them.
pub fn sync(cli: &Cli) -> anyhow::Result<u64> {
    cli.ask(&Query::Team(TeamQuery::Sync))
}

impl Leave {
    pub fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        let roster = cli.log()?.roster()?;
        let (team, own) = roster.membership().joined().context("this machine is in no team")?;
        let account = Account::load(&cli.home).ok().flatten();
        let tell_hub = || account.as_ref().context("the hub's address is lost")?.client()?.post::<()>("leave", &());
        if roster.approvers().is_empty() {
            sync(cli).and_then(|_| tell_hub())?;
            say!(
                "Left team {}. This machine has no approver of its own, so nothing can be approved here any more.",
                team.id().short()
            )?;
            return Ok(ExitCode::SUCCESS);
        }
        let signer = self.key.unlock(cli)?;
        // A hub that is gone must not keep a machine in its team.
        _ = sync(cli);
        signer.submit(cli, vec![Decision::Revoke { id: team.id() }])?;
        if let (true, Err(error)) = (own.holds_under(team.latest()), tell_hub()) {
            let error = escape(&format!("{error:#}"));
            _ = writeln!(
                std::io::stderr(),
                "approvald: the hub was not told ({error}); an admin can add {} to `revoked`",
                own.log
            );
        }
        _ = std::fs::remove_file(Account::file(&cli.home));
        say!("Left team {}. Its projects' audits still ask for their quorums.", team.id().short())?;
        Ok(ExitCode::SUCCESS)
    }
}
