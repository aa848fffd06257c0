//! `approvald policy`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use approvald_classifier::Machine;
use approvald_core::situation::file::{self, Mistake, PROJECT_FILE};
use approvald_core::situation::{SituationBuilder, published};
use approvald_core::{RealMachine, client};
use approvald_schema::config::Policy;
use approvald_schema::json;
use approvald_schema::wire::{PolicyFile, PolicyQuery, Query};
use serde::Serialize;

use crate::cli::{Cli, print_json, say};
use crate::text::escape;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Check policy files and their rules' examples. Exits 1 if one has a mistake
    #[command(after_help = "Examples:\n  approvald policy check\n  approvald policy check --json .approvald.toml")]
    Check {
        /// A name that ends in approvald.toml is a project's file, a folder stands for the one in it, and any other
        /// name is a config.toml [default: both of those that apply here]
        files: Vec<PathBuf>,
        /// Print JSON, with each file's policy as it was understood
        #[arg(long)]
        json: bool,
    },
    /// Print a policy file's JSON Schema, for your editor
    #[command(after_help = "Example:\n  approvald policy schema project > approvald.schema.json")]
    Schema {
        /// config is config.toml, and project is .approvald.toml
        #[arg(value_parser = ["config", "project"])]
        file: String,
    },
}

#[derive(Serialize)]
struct Checked {
    path: String,
    error: Option<String>,
    line: Option<usize>,
    column: Option<usize>,
    /// What it loosens that no approver has trusted.
    waiting: Vec<String>,
    policy: Option<Policy>,
}

impl Command {
    pub fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        match self {
            Self::Check { files, json } => check(cli, files, json),
            Self::Schema { file } if file == "config" => print_json(&json::config()),
            Self::Schema { .. } => print_json(&json::project()),
        }
    }
}

pub fn is_project_file(path: &Path) -> bool {
    path.to_string_lossy().ends_with(PROJECT_FILE.trim_start_matches('.'))
}

/// The outer error is for a file that is not there.
pub fn load(cli: &Cli, path: &Path) -> anyhow::Result<Result<Policy, Mistake>> {
    let bytes = file::read(&RealMachine::new(&cli.user_home), path);
    let bytes = bytes.with_context(|| format!("there is no file {}", path.display()))?;
    let profiles = published::custom_profiles(&SituationBuilder::at(&cli.home, &cli.user_home).shared.policy);
    Ok(bytes.and_then(|bytes| match is_project_file(path) {
        true => file::parse_project(&bytes, Some(&profiles)).and_then(with_usable_approvers),
        false => file::parse_user(&bytes).map(|(_, policy)| policy),
    }))
}

/// Only `audit` reads these keys, and by then the file has been committed.
fn with_usable_approvers(policy: Policy) -> Result<Policy, Mistake> {
    for line in &policy.approvers {
        if let Err(why) = approvald_log::ssh::parse_key(line) {
            let message = format!("the approver `{line}` cannot be used ({why}); give the line in its `.pub` file");
            return Err(Mistake { at: None, message });
        }
    }
    Ok(policy)
}

fn check(cli: &Cli, mut files: Vec<PathBuf>, json: bool) -> anyhow::Result<ExitCode> {
    files.iter_mut().filter(|file| file.is_dir()).for_each(|dir| dir.push(PROJECT_FILE));
    let (worktree, named) = (super::workspace(cli, &super::cwd()?), !files.is_empty());
    let mut gone = Vec::new();
    let known: Vec<PolicyFile> =
        match client::ask(&cli.home, &Query::Policy(PolicyQuery::Files { worktree: Some(worktree.clone()) })) {
            Err(client::Error::Down { .. }) => Vec::new(),
            answer => answer?,
        };
    if !named {
        let machine = RealMachine::new(&cli.user_home);
        files = vec![cli.home.config(), worktree.join(PROJECT_FILE)];
        files.retain(|path| machine.kind(path).is_some());
        gone.extend(known.iter().filter(|file| machine.kind(Path::new(&file.path)).is_none()));
    }
    let checked = |path: &PathBuf| {
        let result = load(cli, path)?;
        let same = known.iter().find(|file| approvald_core::settings::same_file(Path::new(&file.path), path));
        let at = result.as_ref().err().and_then(|mistake| mistake.at);
        anyhow::Ok(Checked {
            path: path.display().to_string(),
            error: result.as_ref().err().map(ToString::to_string),
            line: at.map(|(line, _)| line),
            column: at.map(|(_, column)| column),
            waiting: same.map(|file| file.waiting.clone()).unwrap_or_default(),
            policy: result.ok(),
        })
    };
    let checked: Vec<Checked> = files.iter().map(checked).collect::<anyhow::Result<_>>()?;
    if json {
        print_json(&checked)?;
    } else {
        for file in &checked {
            say!("{}: {}", escape(&file.path), escape(file.error.as_deref().unwrap_or("no mistakes")))?;
            for loosening in &file.waiting {
                say!("  waits for `approvald trust`: {}", escape(loosening))?;
            }
        }
        let gone: Vec<&String> = gone.iter().filter_map(|file| file.problem.as_ref()).collect();
        gone.iter().try_for_each(|problem| say!("{}", escape(problem)))?;
        if checked.is_empty() && gone.is_empty() {
            say!("There is no config.toml and no {PROJECT_FILE} here, so the defaults apply.")?;
        }
    }
    Ok(ExitCode::from(u8::from(checked.iter().any(|file| file.error.is_some()))))
}
