//! The command team show.

use std::process::ExitCode;

use approvald_log::team::{Enrolment, Team};
use approvald_schema::Digest;
use approvald_schema::team::SignedVersion;
use console::style;
use serde::Serialize;
use serde_json::json;

use super::changes::{changes, facts};
use crate::cli::render::{ago, count};
use crate::cli::{Cli, print_json, say};
use crate::team::Account;
use crate::team::protocol::{Machine, MachineStatus, Passkey, Witnessed};
use crate::text::escape;

pub const EXAMPLES: &str = "\
Examples:
  approvald team show
  approvald team show --toml > team.toml
  approvald team show --checkpoint 3fa2 > checkpoint";

#[derive(Debug, clap::Args)]
pub struct Show {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print the roster in force, as a file to edit and publish
    #[arg(long, conflicts_with = "json")]
    toml: bool,
    /// Print the last checkpoint of the machine with this id, as the hub cosigns it
    #[arg(long, value_name = "MACHINE", conflicts_with_all = ["json", "toml"])]
    checkpoint: Option<String>,
}

/// What only the hub knows. But for the proposals, it is the hub's word.
#[derive(Default, Serialize)]
struct AtHub {
    machines: Vec<Machine>,
    passkeys: Vec<Passkey>,
    proposals: Vec<Proposal>,
    /// Why those are missing.
    problem: Option<String>,
}

#[derive(Serialize)]
struct Proposal {
    id: Digest,
    signed: Vec<String>,
    lacking: usize,
    changes: Vec<String>,
}

impl Show {
    pub fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        let (roster, account) = (cli.log()?.roster()?, Account::load(&cli.home)?);
        let (Some((team, own)), Some(account)) = (roster.membership().joined(), account) else {
            anyhow::ensure!(!self.toml && self.checkpoint.is_none(), "this machine is in no team");
            if self.json {
                return print_json(&json!({"team": null}));
            }
            say!(
                "This machine is in no team. `approvald team join` joins one, and `approvald team publish` starts one."
            )?;
            return Ok(ExitCode::SUCCESS);
        };
        let latest = team.latest();
        if self.toml {
            say!("{}", toml::to_string_pretty(&latest.roster)?.trim_end())?;
            return Ok(ExitCode::SUCCESS);
        }
        if let Some(prefix) = &self.checkpoint {
            return checkpoint(&account, prefix);
        }
        let at_hub = at_hub(&account, team)
            .unwrap_or_else(|error| AtHub { problem: Some(format!("{error:#}")), ..AtHub::default() });
        if !self.json {
            return describe(team, own, &account, &at_hub);
        }
        let machine = json!({"id": own.log, "name": own.name, "owner": own.owner, "removed": !own.holds_under(latest)});
        let AtHub { machines, passkeys, proposals, problem } = at_hub;
        print_json(&json!({
            "team": team.id(), "hub": account.hub.url, "version": latest.number, "since": latest.since, "roster": latest.roster,
            "machine": machine, "machines": machines, "passkeys": passkeys, "proposals": proposals, "problem": problem,
        }))
    }
}

fn checkpoint(account: &Account, prefix: &str) -> anyhow::Result<ExitCode> {
    let client = account.client()?;
    let machine =
        crate::cli::pick(client.get::<Vec<Machine>>("machines")?, |it| it.log, prefix, ("machine", "team show"))?;
    let Witnessed { checkpoint, witness } = client.get(&format!("machines/{}/checkpoint", machine.log))?;
    checkpoint.lines().try_for_each(|line| say!("{}", escape(line)))?;
    _ = std::io::Write::write_all(
        &mut std::io::stderr(),
        format!("The hub's verifier key is {}\n", escape(&witness)).as_bytes(),
    );
    Ok(ExitCode::SUCCESS)
}

fn at_hub(account: &Account, team: &Team) -> anyhow::Result<AtHub> {
    let client = account.client()?;
    let proposal = |version: &SignedVersion| {
        let ((edition, lacking), (signed, _)) =
            (team.consider(version).ok()?, team.latest().admins_behind(version).ok()?);
        let changes = changes(Some(&team.latest().roster), &edition.roster);
        Some(Proposal { id: edition.digest, signed: Vec::from_iter(signed), lacking, changes })
    };
    let proposals = client.get::<Vec<SignedVersion>>("proposals")?.iter().filter_map(proposal).collect();
    Ok(AtHub { machines: client.get("machines")?, passkeys: client.get("passkeys")?, proposals, problem: None })
}

fn describe(team: &Team, own: &Enrolment, account: &Account, at_hub: &AtHub) -> anyhow::Result<ExitCode> {
    let (latest, heading) = (team.latest(), |text: &str| say!("\n{}", style(text).bold()));
    say!("Team     {}\nHub      {}", team.id(), escape(&account.hub.url))?;
    let removed = if own.holds_under(latest) { "" } else { ", which the roster has removed" };
    say!("Machine  {}, whose owner is {}{removed}", escape(&own.name), own.owner)?;
    heading(&format!("Roster, version {}, since {}", latest.number, latest.since))?;
    facts(&latest.roster).iter().try_for_each(|fact| say!("  {}", escape(fact)))?;
    if let Some(problem) = &at_hub.problem {
        say!("\nMachines, passkeys and proposals are not listed: {}", escape(problem))?;
        return Ok(ExitCode::SUCCESS);
    }
    heading("Machines")?;
    for Machine { log, name, owner, token, status, seen, records, .. } in &at_hub.machines {
        let status = match status {
            MachineStatus::Joined => format!("seen {}", ago(*seen)),
            MachineStatus::Left => "has left".to_owned(),
            MachineStatus::Removed => "removed".to_owned(),
        };
        let (token, records) =
            (if token.is_some() { " by token" } else { "" }, count(usize::try_from(*records)?, "record"));
        say!("  {log}  {}", escape(&format!("{name}, {owner}'s{token}, {records}, {status}")))?;
    }
    at_hub.passkeys.first().map_or(Ok(()), |_| heading("Passkeys"))?;
    at_hub
        .passkeys
        .iter()
        .try_for_each(|it| say!("  {}  {}", it.id, escape(&format!("{}, {}'s", it.name, it.person))))?;
    for Proposal { id, signed, lacking, changes } in &at_hub.proposals {
        heading(&format!("Proposal {}, signed by {}, needs {lacking} more", id.short(), signed.join(", ")))?;
        changes.iter().try_for_each(|line| say!("  {}", escape(line)))?;
    }
    Ok(ExitCode::SUCCESS)
}
