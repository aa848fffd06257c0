//! The command team, and the team's part in the commands that answer requests.

mod answering;
mod changes;
mod joining;
mod pairing;
mod publishing;
mod show;
mod unattended;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use approvald_log::ssh;
use approvald_log::team::{Edition, Team};
use approvald_schema::Digest;
use approvald_schema::team::{Act, Signature, SignedVersion};
use serde::{Deserialize, Serialize};

pub use self::answering::{Waiting, answer, card, cards_or_warning, would_count};
use super::sign::Signer;
use super::{Cli, print_json, review, say};
use crate::store;
use crate::team::{AT_ONCE, Account, Address, Client, Credential, draft};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Sign a version of team.toml and send it to the hub. The first one starts a team, and prints its id
    #[command(after_help = publishing::PUBLISH_EXAMPLES)]
    Publish(publishing::Publish),
    /// Add your signature to a version of the roster that another admin has proposed
    #[command(after_help = publishing::SIGN_EXAMPLES)]
    Sign(publishing::Sign),
    /// Show the team's roster, machines, passkeys and proposals
    #[command(after_help = show::EXAMPLES)]
    Show(show::Show),
    /// Enrol this machine in a team, as yours
    #[command(after_help = joining::JOIN_EXAMPLES)]
    Join(joining::Join),
    /// Take this machine out of its team
    #[command(after_help = joining::LEAVE_EXAMPLES)]
    Leave(joining::Leave),
    /// Pair a phone or browser with the hub's inbox, by a QR code or link that works once
    #[command(after_help = pairing::EXAMPLES)]
    Pair(pairing::Pair),
    /// Print a token with which a container or a CI job joins as a machine of yours, or audits
    #[command(after_help = unattended::INVITE_EXAMPLES)]
    Invite(unattended::Invite),
    /// In a container or a CI job: join with a token, set up the hook, run a command, and ship the log
    #[command(after_help = unattended::RUN_EXAMPLES)]
    Run(unattended::Run),
    /// Send the hub all of this machine's log, and fetch the roster, now
    #[command(after_help = "Example:\n  approvald team sync")]
    Sync,
    /// Print the JSON Schema of team.toml
    #[command(after_help = "Example:\n  approvald team schema > team.schema.json")]
    Schema,
}

impl Command {
    pub fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        match self {
            Self::Publish(command) => command.run(cli),
            Self::Sign(command) => command.run(cli),
            Self::Show(command) => command.run(cli),
            Self::Join(command) => command.run(cli),
            Self::Leave(command) => command.run(cli),
            Self::Pair(command) => command.run(cli),
            Self::Invite(command) => command.run(cli),
            Self::Run(command) => command.run(cli),
            Self::Sync => Ok(say!("The hub holds all {} records of this machine's log.", joining::sync(cli)?)
                .map(|()| ExitCode::SUCCESS)?),
            Self::Schema => print_json(&approvald_schema::json::team()),
        }
    }
}

/// Which team a command is about, where that need not be this machine's.
#[derive(Debug, clap::Args)]
struct Which {
    /// The hub's address [default: this machine's, or the one last published to from here]
    #[arg(long, value_name = "URL")]
    hub: Option<String>,
    /// The team's id [default: likewise]
    #[arg(long, value_name = "ID")]
    id: Option<Digest>,
    /// Trust this certificate authority for the hub, in place of the public ones
    #[arg(long, value_name = "FILE")]
    ca: Option<PathBuf>,
}

/// The team that was last published from this home.
#[derive(Serialize, Deserialize)]
struct Remembered {
    hub: Address,
    team: Digest,
    /// The number of a version that was in force, so that a hub cannot go back before it.
    version: u64,
}

impl Remembered {
    fn file(cli: &Cli) -> PathBuf {
        cli.home.keys().join("team-published.json")
    }
}

impl Which {
    /// The hub, and the team's id if one is known.
    fn resolve(&self, cli: &Cli) -> anyhow::Result<(Address, Option<Digest>)> {
        let known = match Account::load(&cli.home)? {
            Some(account) => Some((account.hub, account.team)),
            None => store::load(&Remembered::file(cli))?.map(|Remembered { hub, team, .. }| (hub, team)),
        };
        let (known_hub, known_team) = known.unzip();
        let hub = match (&self.hub, known_hub) {
            (Some(url), known) => {
                let given = Address::new(url, self.ca.as_deref())?;
                known.filter(|known| known.url == given.url && given.ca.is_none()).unwrap_or(given)
            }
            (None, Some(known)) => known,
            (None, None) => bail!("this machine is in no team; give the hub's address as --hub"),
        };
        Ok((hub, self.id.or(known_team)))
    }

    fn visit(&self, cli: &Cli, signer: &Signer) -> anyhow::Result<(Client, Team)> {
        let (hub, id) = self.resolve(cli)?;
        visit(cli, hub, id.context("give the team's id as --id")?, signer)
    }
}

/// A client that asks as this person, and the team's roster.
fn visit(cli: &Cli, hub: Address, id: Digest, signer: &Signer) -> anyhow::Result<(Client, Team)> {
    let client = Client::new(hub, id, Credential::Visitor(Box::new(sign(signer, id, Act::Visit)?)))?;
    let team = fetch_roster(cli, &client)?;
    Ok((client, team))
}

/// The hub's roster, verified, and no older than any that this home has seen.
fn fetch_roster(cli: &Cli, client: &Client) -> anyhow::Result<Team> {
    let versions: Vec<SignedVersion> = client.get("versions")?;
    let team = Team::of(client.team, &versions).context("the hub sent a roster that cannot be believed")?;
    let logged = cli.log().ok().and_then(|log| log.roster().ok()?.membership().team().cloned());
    let logged = logged.filter(|own| own.id() == team.id()).map(|own| own.latest().number);
    let published =
        store::load::<Remembered>(&Remembered::file(cli))?.filter(|it| it.team == team.id()).map(|it| it.version);
    let (seen, sent) = (logged.max(published).unwrap_or_default(), team.latest().number);
    ensure!(seen <= sent, "the hub sent version {sent} of the roster, and this machine has seen version {seen}");
    Ok(team)
}

/// For a statement that is used at once.
fn sign(signer: &Signer, team: Digest, act: Act) -> anyhow::Result<Signature> {
    Ok(signer.sign(draft(team, AT_ONCE, act)?)?.into())
}

fn key_id(signer: &Signer) -> anyhow::Result<Digest> {
    Ok(ssh::approver_key(signer.public_key())?.id())
}

fn person_of<'a>(edition: &'a Edition, signer: &Signer) -> anyhow::Result<&'a str> {
    let key = key_id(signer)?;
    edition
        .holder(&key)
        .with_context(|| format!("your key {} is not in the team's roster; give one that is with --key", key.short()))
}

/// With no terminal to ask at, only `--yes` is a yes.
fn confirm(yes: bool, question: &str) -> anyhow::Result<bool> {
    ensure!(yes || std::io::stdin().is_terminal(), "there is no terminal to ask at, so nothing was signed; add --yes");
    let is_confirmed = yes || review::yes_or_no(question)? == Some(true);
    if !is_confirmed {
        say!("Nothing was signed.")?;
    }
    Ok(is_confirmed)
}
