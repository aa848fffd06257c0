//! The commands review, pending, approve, deny and grants.

use std::process::ExitCode;

use anyhow::ensure;
use approvald_schema::Time;
use approvald_schema::config::Span;
use approvald_schema::statement::Decision;
use approvald_schema::wire::{LiveGrant, Pending, Query, Status};

use super::sign::KeyArgument;
use super::{Cli, pick, print_json, render, review, say, team};
use crate::card::Card;
use crate::outcome;
use crate::text::escape;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Unlock your key once, then answer requests as they arrive
    #[command(after_help = "Examples:\n  approvald review\n  approvald review --key ~/.ssh/approver")]
    Review {
        #[command(flatten)]
        key: KeyArgument,
    },
    /// Show the requests that wait for an answer
    #[command(
        after_help = "Examples:\n  approvald pending\n  approvald pending 7c1e --reveal\n  approvald pending --json"
    )]
    Pending {
        /// Only the request with this id, or an id that starts so
        id: Option<String>,
        /// Show secret values
        #[arg(long)]
        reveal: bool,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Approve a request, or some of its hunks. For a change that has happened, keep it
    #[command(after_help = "Examples:\n  approvald approve 7c1e\n  approvald approve 7c1e --hunk 90ab --for 10m")]
    Approve {
        /// The request's id, or its start
        id: String,
        /// Approve only this hunk, by its id or its start, and deny the others. May be repeated
        #[arg(long = "hunk", value_name = "H")]
        hunks: Vec<String>,
        /// How long the approval lasts [default: grant_lifetime in config.toml]
        #[arg(long = "for", value_name = "TIME", value_parser = super::lifetime)]
        lifetime: Option<Span>,
        #[command(flatten)]
        key: KeyArgument,
    },
    /// Deny a request. For a change that has happened, restore the file
    #[command(
        after_help = "Examples:\n  approvald deny 7c1e --note 'use the staging database'\n  approvald deny 7c1e --part 2"
    )]
    Deny {
        /// The request's id, or its start
        id: String,
        /// What to tell the agent
        #[arg(long, value_name = "TEXT")]
        note: Option<String>,
        /// The number of a part of the command that you reject. May be repeated
        #[arg(long = "part", value_name = "N")]
        parts: Vec<usize>,
        #[command(flatten)]
        key: KeyArgument,
    },
    /// List the approvals that can still be used
    #[command(
        args_conflicts_with_subcommands = true,
        after_help = "Examples:\n  approvald grants\n  approvald grants revoke 51d0"
    )]
    Grants {
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(subcommand)]
        command: Option<GrantsCommand>,
    },
}

#[derive(Debug, clap::Subcommand)]
pub enum GrantsCommand {
    /// Take an approval back before it is used
    #[command(after_help = "Example:\n  approvald grants revoke 51d0")]
    Revoke {
        /// The grant's id, or its start
        id: String,
        #[command(flatten)]
        key: KeyArgument,
    },
}

impl Command {
    pub fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        match self {
            Self::Review { key } => review::run(cli, &key),
            Self::Pending { id, reveal, json } => pending(cli, id.as_deref(), reveal, json),
            Self::Approve { id, hunks, lifetime, key } => {
                let card = card(cli, &id)?;
                let hunk = |prefix: &String| Ok(pick(&card.hunks, |hunk| hunk.id, prefix, ("hunk", "pending"))?.id);
                let chosen: Vec<_> = hunks.iter().map(hunk).collect::<anyhow::Result<_>>()?;
                let signer = key.unlock(cli)?;
                let lasts = lifetime.map_or_else(|| usual_lifetime(cli), Ok)?;
                let approval = card.approval(Some(&chosen[..]).filter(|ids| !ids.is_empty()), lasts.0);
                team::answer(cli, &signer, &card, vec![approval], lifetime)
            }
            Self::Deny { id, note, parts, key } => {
                let card = card(cli, &id)?;
                let count = card.shown.parts.len();
                ensure!(parts.iter().all(|part| (1..=count).contains(part)), "--part takes a number from 1 to {count}");
                let denial = card.denial(note, parts.iter().map(|part| part - 1).collect());
                team::answer(cli, &key.unlock(cli)?, &card, vec![denial], None)
            }
            Self::Grants { json, command: None } => grants(cli, json),
            Self::Grants { command: Some(GrantsCommand::Revoke { id, key }), .. } => {
                let grants: Vec<LiveGrant> = cli.ask(&Query::Grants)?;
                let id = pick(grants, |grant| grant.id, &id, ("grant", "grants"))?.id;
                key.unlock(cli)?.decide(cli, vec![Decision::Revoke { id }])
            }
        }
    }
}

pub(super) fn usual_lifetime(cli: &Cli) -> anyhow::Result<Span> {
    Ok(cli.ask::<Status>(&Query::Status)?.grant_lifetime)
}

fn open(cli: &Cli) -> anyhow::Result<Pending> {
    cli.ask(&Query::Pending { after: None })
}

fn card(cli: &Cli, prefix: &str) -> anyhow::Result<Card> {
    let (pending, log) = (open(cli)?, cli.log()?);
    let error = match pick(&pending.requests, |open| open.id, prefix, ("open request", "pending")) {
        Ok(open) => return Card::among(&log, &pending, *open),
        Err(error) => error,
    };
    let is_ambiguous =
        pending.requests.iter().any(|open| open.id.to_string().starts_with(&prefix.trim().to_ascii_lowercase()));
    // The person may have the id from a card that has closed since.
    let past = pick(log.ids()?, |(id, _)| *id, prefix, ("request", "pending")).ok();
    match past.map(|(id, _)| log.whole_case(id)).transpose()?.flatten() {
        Some(case) if !case.is_open() => anyhow::bail!(outcome::person::not_open(&case)),
        _ if is_ambiguous => Err(error),
        _ => team::card(cli, prefix)?.ok_or(error),
    }
}

fn pending(cli: &Cli, id: Option<&str>, reveal: bool, json: bool) -> anyhow::Result<ExitCode> {
    let cards = match id {
        Some(prefix) => vec![card(cli, prefix)?],
        None => {
            let (pending, log) = (open(cli)?, cli.log()?);
            let own = pending.requests.iter().map(|open| Card::among(&log, &pending, *open));
            own.chain(team::cards_or_warning(cli).into_iter().map(Ok)).collect::<anyhow::Result<_>>()?
        }
    };
    let views: Vec<_> = cards.iter().map(|card| card.view(reveal)).collect();
    if json {
        return print_json(&views);
    }
    for view in &views {
        say!("{}", render::card(view))?;
        super::notify::advice(cli, view.id).map_or(Ok(()), |advice| say!("{advice}"))?;
    }
    match views.len() {
        0 => say!("Nothing waits."),
        waiting => say!("{} waiting. Answer with `approvald review`.", render::count(waiting, "request")),
    }?;
    Ok(ExitCode::SUCCESS)
}

fn grants(cli: &Cli, json: bool) -> anyhow::Result<ExitCode> {
    let grants: Vec<LiveGrant> = cli.ask(&Query::Grants)?;
    if json {
        return print_json(&grants);
    }
    if grants.is_empty() {
        say!("No grant is live.")?;
    }
    for grant in grants {
        let left = match (grant.unspent, grant.reserved) {
            (0, 0) => String::new(),
            (unspent, 0) => format!(", {} unspent", render::count(unspent, "hunk")),
            (unspent, reserved) => format!(", {} unspent and {reserved} in use", render::count(unspent, "hunk")),
        };
        let time = render::roughly(grant.until.since(Time::now()));
        say!("{}  {}", grant.id.short(), escape(&grant.headline))?;
        say!("              in {}, by {}, for {time} more{left}", escape(&grant.worktree), escape(&grant.approver))?;
    }
    Ok(ExitCode::SUCCESS)
}
