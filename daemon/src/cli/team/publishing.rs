//! The commands team publish and team sign.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, anyhow, ensure};
use approvald_classifier::policy::{Flaw, Step, glob};
use approvald_core::RealMachine;
use approvald_core::situation::file;
use approvald_log::team::{self, Key, Team};
use approvald_schema::Digest;
use approvald_schema::team::{Act, ROSTER_FORMAT, Roster, SignedVersion, Version};
use console::style;

use super::changes::changes;
use super::{Remembered, Which, confirm, joining, person_of, sign, visit};
use crate::cli::sign::{KeyArgument, Signer};
use crate::cli::{Cli, pick, say};
use crate::store;
use crate::team::protocol::Published;
use crate::team::{Account, Address, Client, Credential};
use crate::text::escape;

pub const PUBLISH_EXAMPLES: &str = "\
A later version that needs more admins than you is kept as a proposal, for them to sign. Exits 1 if you decline.

Examples:
  approvald team publish team.toml --hub https://hub.example.com
  approvald team publish team.toml --yes";

pub const SIGN_EXAMPLES: &str =
    "Exits 1 if you decline.\n\nExamples:\n  approvald team sign\n  approvald team sign 9c41 --yes";

#[derive(Debug, clap::Args)]
pub struct Publish {
    /// The roster
    file: PathBuf,
    #[command(flatten)]
    which: Which,
    /// Start a new team, although this machine knows one
    #[arg(long, conflicts_with = "id")]
    new: bool,
    /// Sign without being asked
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    key: KeyArgument,
}

#[derive(Debug, clap::Args)]
pub struct Sign {
    /// The proposal's id, or its start [default: the only one]
    proposal: Option<String>,
    #[command(flatten)]
    which: Which,
    /// Sign without being asked
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    key: KeyArgument,
}

impl Publish {
    pub fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        let roster = read(cli, &self.file)?;
        let (hub, id) = self.which.resolve(cli)?;
        let signer = self.key.unlock(cli)?;
        let Some(id) = id.filter(|_| !self.new) else { return found(cli, hub, roster, &signer, self.yes) };
        let (client, team) = visit(cli, hub, id, &signer)
            .context("cannot publish the team's next version; to start another team, add --new")?;
        let latest = team.latest();
        if latest.roster == roster {
            say!("Team {id}\nVersion {} says this already.", latest.number)?;
            return Ok(ExitCode::SUCCESS);
        }
        // Admins who publish the same file sign the same text, and so the same proposal.
        propose(cli, &client, &team, unsigned(latest.number + 1, latest.digest, roster)?, &signer, self.yes)
    }
}

impl Sign {
    pub fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        let signer = self.key.unlock(cli)?;
        let (client, team) = self.which.visit(cli, &signer)?;
        let mut proposals: Vec<SignedVersion> = client.get("proposals")?;
        let proposal = match &self.proposal {
            Some(prefix) => pick(proposals, SignedVersion::digest, prefix, ("proposal", "team show"))?,
            None => {
                ensure!(
                    proposals.len() < 2,
                    "there are several proposals; give the id of one, as `approvald team show` lists them"
                );
                proposals.pop().context("no version of the roster waits to be signed")?
            }
        };
        propose(cli, &client, &team, proposal, &signer, self.yes)
    }
}

fn unsigned(number: u64, prev: Digest, roster: Roster) -> anyhow::Result<SignedVersion> {
    let version = serde_json::to_string(&Version { approvald_team: ROSTER_FORMAT, number, prev, roster })?;
    Ok(SignedVersion { version, signatures: Vec::new() })
}

fn found(cli: &Cli, hub: Address, roster: Roster, signer: &Signer, yes: bool) -> anyhow::Result<ExitCode> {
    let mut first = unsigned(1, approvald_log::random()?, roster.clone())?;
    if !yes {
        show(None, &roster)?;
    }
    if !confirm(yes, "Start a team with this roster?")? {
        return Ok(ExitCode::FAILURE);
    }
    let id = first.digest();
    first.signatures.push(sign(signer, id, Act::Publish { version: id })?);
    Team::found(&first).context("an admin of the roster must sign it; give their key with --key")?;
    Client::new(hub.clone(), id, Credential::None)?.post::<Published>("founding", &first)?;
    say!("Team {id}")?;
    if yes {
        show(None, &roster)?;
    }
    say!("Version 1 is in force. On each machine: approvald team join {} --id {id}", hub.url)?;
    say!("In a project's .approvald.toml, for its audit: team = \"{id}\"")?;
    store::save(&Remembered::file(cli), &Remembered { hub, team: id, version: 1 })?;
    Ok(ExitCode::SUCCESS)
}

fn propose(
    cli: &Cli,
    client: &Client,
    team: &Team,
    mut next: SignedVersion,
    signer: &Signer,
    yes: bool,
) -> anyhow::Result<ExitCode> {
    let (latest, id, digest) = (team.latest(), team.id(), next.digest());
    let (edition, _) = team.consider(&next)?;
    let (person, admins) = (person_of(latest, signer)?, &latest.roster.admins.of);
    ensure!(latest.roster.members(admins).contains(person), "{person} is not in {admins}, who sign the roster");
    say!("Team {id}\nVersion {} differs from version {} in this:", edition.number, latest.number)?;
    show(Some(&latest.roster), &edition.roster)?;
    let (signers, _) = latest.admins_behind(&next)?;
    if !signers.is_empty() {
        say!("Signed so far by {}.", Vec::from_iter(signers).join(", "))?;
    }
    if !confirm(yes, "Sign it?")? {
        return Ok(ExitCode::FAILURE);
    }
    next.signatures = vec![sign(signer, id, Act::Publish { version: digest })?];
    let Published { lacking } = client.post("versions", &next)?;
    let version = if lacking == 0 { edition.number } else { latest.number };
    store::save(&Remembered::file(cli), &Remembered { hub: client.address.clone(), team: id, version })?;
    if lacking > 0 {
        say!("Proposed. It needs {lacking} more of {admins}, who run: approvald team sign {}", digest.short())?;
        return Ok(ExitCode::SUCCESS);
    }
    if Account::load(&cli.home)?.is_some_and(|account| account.team == id) {
        // So that it is in force here by the time that this says so. Otherwise the daemon fetches it by itself.
        _ = joining::sync(cli);
    }
    say!("Version {version} is in force.")?;
    Ok(ExitCode::SUCCESS)
}

pub fn show(before: Option<&Roster>, next: &Roster) -> anyhow::Result<()> {
    let lines = changes(before, next);
    for line in lines.iter().map(|line| escape(line)) {
        say!("  {}", if line.starts_with('+') { style(&line).green() } else { style(&line).red() })?;
    }
    if lines.is_empty() {
        say!("  Only in order or in spelling.")?;
    }
    Ok(())
}

fn read(cli: &Cli, path: &Path) -> anyhow::Result<Roster> {
    let (name, path) =
        (path.display(), path.canonicalize().with_context(|| format!("cannot read {}", path.display()))?);
    let bytes = file::read(&RealMachine::new(&cli.user_home), &path).with_context(|| format!("cannot read {name}"))?;
    bytes.and_then(|bytes| file::parse_team(&bytes, check)).map_err(|mistake| anyhow!("{name}: {mistake}"))
}

fn check(roster: &Roster) -> Result<(), Flaw> {
    let step = |key| match key {
        Key::Name(name) => Step::Key(name),
        Key::Index(index) => Step::Index(index),
    };
    let flaw = |at, message| Flaw { at, message, unknown: None };
    team::check(roster).map_err(|team::Flaw { at, message }| flaw(at.into_iter().map(step).collect(), message))?;
    for (rule, entry) in roster.approvals.iter().enumerate() {
        for (index, pattern) in entry.paths.iter().enumerate() {
            let at =
                vec![Step::Key("approvals".into()), Step::Index(rule), Step::Key("paths".into()), Step::Index(index)];
            glob::validate(pattern)
                .map_err(|why| flaw(at, format!("the pattern `{pattern}` cannot be used: {why}")))?;
        }
    }
    Ok(())
}
