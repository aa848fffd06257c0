//! `approvald standing sign`. What it shows comes from the records that the signature names.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::ensure;
use approvald_core::situation::{Situation, SituationBuilder};
use approvald_schema::Time;
use console::style;

use crate::cli::log::filter::{path, time};
use crate::cli::sign::KeyArgument;
use crate::cli::{Cli, render, review, say};
use crate::unsigned::{FileDiff, USUAL_AGE, Unsigned};
use crate::worktrees::Worktrees;

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// Only the changes to these files or folders
    #[arg(value_parser = path)]
    paths: Vec<PathBuf>,
    /// From this time: an age such as 8h, or a local date such as '2026-05-01 14:30' [default: 30d]
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Time>,
    /// Show each change by itself
    #[arg(long)]
    steps: bool,
    /// Do not ask before signing. Needed without a terminal
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    key: KeyArgument,
}

impl Arguments {
    pub fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        let here = Situation::new(&cli.home, SituationBuilder::at(&cli.home, &super::cwd()?));
        let is_named = |file: &Path| self.paths.is_empty() || self.paths.iter().any(|top| file.starts_with(top));
        let is_wanted =
            |_: &str, file: &Path| file.starts_with(here.workspace()) && here.is_protected(file) && is_named(file);
        let all = Unsigned::since(&cli.log()?, self.since.unwrap_or(Time::now().minus(USUAL_AGE)), is_wanted)?;
        if all.is_empty() {
            say!("No protected change here waits for a signature.")?;
            return Ok(ExitCode::SUCCESS);
        }
        let worktrees = Worktrees::new(&cli.user_home);
        for unsigned in &all {
            if self.steps { unsigned.steps() } else { unsigned.diffs(&worktrees) }.iter().try_for_each(show)?;
        }
        let changes = render::count(all.iter().map(Unsigned::count).sum(), "change");
        if !self.yes {
            ensure!(
                io::stdin().is_terminal(),
                "nothing was signed; add --yes to sign for {changes} without a terminal"
            );
            if review::yes_or_no(&format!("Sign for {changes}?"))? != Some(true) {
                say!("Nothing was signed.")?;
                return Ok(ExitCode::FAILURE);
            }
        }
        self.key.unlock(cli)?.decide(cli, all.iter().map(Unsigned::decision).collect())
    }
}

fn show(FileDiff { path, hunks, undone }: &FileDiff) -> io::Result<()> {
    let heading = |title: &str| style(format!("{path}, {title}")).cyan().to_string();
    hunks.iter().try_for_each(|hunk| say!("{}\n", render::hunk_under(heading(&hunk.title), hunk)))?;
    if !undone.is_empty() {
        say!("{}\n", render::lines_under(heading("on the way, and undone since"), undone))?;
    }
    Ok(())
}
