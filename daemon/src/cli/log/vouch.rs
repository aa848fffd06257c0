//! The command vouch.

use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use approvald_schema::wire::{CommittedFile, Open, Query, Vouching};

use super::report::Report;
use super::sources::Sources;
use crate::audit::Audit;
use crate::card::Card;
use crate::cli::sign::KeyArgument;
use crate::cli::{Cli, render, requests, review, say, team};

pub const EXAMPLES: &str = "\
Exits 0 once all of it is signed for, and 1 if some is not, as when its card still waits.

Examples:
  approvald vouch origin/main..HEAD
  approvald vouch 'HEAD^!' --yes
  approvald vouch origin/main..origin/bump-actions --ask";

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// The commits, as `audit` takes them
    range: String,
    /// Sign for all that is shown, without being asked
    #[arg(long)]
    yes: bool,
    /// Sign nothing here, and leave a card in the inbox
    #[arg(long, conflicts_with = "yes")]
    ask: bool,
    #[command(flatten)]
    key: KeyArgument,
}

impl Arguments {
    pub fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        let files = unsigned(cli, &self.range)?;
        if files.is_empty() {
            say!("Nothing to vouch for: each protected hunk of {} has been signed for.", self.range)?;
            return Ok(ExitCode::SUCCESS);
        }
        let signs_here = self.yes || !self.ask && std::io::stdin().is_terminal();
        let signer = signs_here.then(|| self.key.unlock(cli)).transpose()?;
        let worktree = super::git(cli).text(&["rev-parse", "--show-toplevel"]).context("run this in a worktree")?;
        let open: Open = cli.ask(&Query::Vouch(Vouching { worktree, files }))?;
        let card = Card::load(&cli.log()?, open)?;
        match signer.filter(|signer| team::would_count(cli, signer, &card)) {
            Some(signer) if !self.yes => _ = review::answer(cli, &signer, &card)?,
            Some(signer) => {
                say!("{}", render::card(&card.view(false)))?;
                team::answer(cli, &signer, &card, vec![card.approval(None, requests::usual_lifetime(cli)?.0)], None)?;
            }
            None => say!("{}", render::card(&card.view(false)))?,
        }

        let case = cli.log()?.answered_case(open.id)?.context("the request is not in the log")?;
        if case.is_open() {
            say!("Request {0} waits in the inbox. In a terminal: approvald approve {0}", open.id.short())?;
        }
        let is_whole = case.accepted().is_some_and(|hunks| hunks.len() == card.hunks.len());
        Ok(if is_whole { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn unsigned(cli: &Cli, range: &str) -> anyhow::Result<Vec<CommittedFile>> {
    let mut audit = Audit::open(super::git(cli), range)?;
    let history = &audit.history;
    ensure!(
        !history.commits.is_empty() || history.base == history.tip,
        "{range} holds no commits; a range is OLDER..NEWER"
    );
    let mut report = Report::default();
    let evidence = Sources::default().collect(cli, &mut audit, &mut report)?.read(&audit, &mut report)?;
    ensure!(report.faults.is_empty(), "{}", report.faults.join("\n"));
    audit.unsigned(evidence)
}
