//! `approvald trust`. What it shows comes from the log, so it is what the signature binds.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use approvald_core::settings::same_file;
use approvald_core::situation::file::PROJECT_FILE;
use approvald_log::Reader;
use approvald_schema::record::PolicyStatus;
use approvald_schema::sealed::Sealed;
use approvald_schema::statement::Decision;
use approvald_schema::wire::{PolicyFile, PolicyQuery, Query};
use console::style;
use similar::{ChangeTag, TextDiff};

use crate::cli::sign::KeyArgument;
use crate::cli::{Cli, review, say};
use crate::text::{escape, mask};

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// config.toml, a project's .approvald.toml or its folder [default: those that apply here]
    file: Option<PathBuf>,
    /// Do not ask before signing. Without a terminal it never asks
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    key: KeyArgument,
}

impl Arguments {
    pub fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        let named = self.file.map(|file| if file.is_dir() { file.join(PROJECT_FILE) } else { file });
        let named = named.map(std::path::absolute).transpose()?;
        let dir = named.as_deref().and_then(Path::parent).map_or_else(super::cwd, |dir| Ok(dir.to_owned()))?;
        let worktree = Some(super::workspace(cli, &dir));
        let mut files: Vec<PolicyFile> = cli.ask(&Query::Policy(PolicyQuery::Files { worktree }))?;
        if let Some(named) = &named {
            files.retain(|file| same_file(Path::new(&file.path), named));
            let which = format!("config.toml, or a {PROJECT_FILE} at the top of a worktree");
            ensure!(!files.is_empty(), "{} is not a policy file that is in use; give {which}", named.display());
        }
        let (waiting, others): (Vec<_>, Vec<_>) = files.iter().partition(|file| file.status == PolicyStatus::Untrusted);
        let problems: Vec<&str> = others.iter().filter_map(|file| file.problem.as_deref()).collect();
        if waiting.is_empty() {
            ensure!(problems.is_empty(), "{}", problems.join("\n"));
            say!("Nothing waits for trust: the policy is in force as written.")?;
            return Ok(ExitCode::SUCCESS);
        }
        problems.iter().try_for_each(|problem| say!("{}\n", escape(problem)))?;
        let log = cli.log()?;
        let decisions = waiting.into_iter().map(|file| show(&log, file)).collect::<anyhow::Result<_>>()?;
        if !self.yes && io::stdin().is_terminal() && review::yes_or_no("Trust it?")? != Some(true) {
            say!("Nothing was signed.")?;
            return Ok(ExitCode::FAILURE);
        }
        self.key.unlock(cli)?.decide(cli, decisions)
    }
}

fn show(log: &Reader, file: &PolicyFile) -> anyhow::Result<Decision> {
    let text = |content: &Sealed<String>| anyhow::Ok(log.unseal(content)?.map(|(text, _)| text));
    let content = file.content.with_context(|| format!("{} is not in the log; see `approvald status`", file.path))?;
    let Some(after) = text(&content)? else { bail!("the log no longer holds {}; save it again", file.path) };
    let before = file.applied.as_ref().map(text).transpose()?.flatten().unwrap_or_default();

    say!("{}", style(escape(&file.path)).bold())?;
    file.waiting.iter().try_for_each(|loosening| say!("  {} {}", style("!").red().bold(), escape(loosening)))?;
    let lines = |text: &str| text.trim_start_matches('\u{feff}').lines().map(|line| format!("{line}\n")).collect();
    let (before, after): (String, String) = (lines(&before), lines(&after));
    let diff = TextDiff::from_lines(&before, &after);
    for group in diff.grouped_ops(3) {
        say!()?;
        for change in group.iter().flat_map(|op| diff.iter_changes(op)) {
            let line = escape(&mask(change.value().trim_end_matches('\n')));
            match change.tag() {
                ChangeTag::Equal => say!("    {line}")?,
                ChangeTag::Delete => say!("  {}", style(format!("- {line}")).red())?,
                ChangeTag::Insert => say!("  {}", style(format!("+ {line}")).green())?,
            }
        }
    }
    say!()?;
    Ok(Decision::Trust { path: file.path.clone(), content })
}
