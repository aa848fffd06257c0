//! `approvald standing path`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, anyhow, ensure};
use approvald_classifier::paths::resolve;
use approvald_classifier::policy::glob;
use approvald_core::situation::{Situation, SituationBuilder};
use approvald_schema::Time;
use approvald_schema::config::Span;
use approvald_schema::record::Body;
use approvald_schema::standing::{Access, Allowance, Standing};
use approvald_schema::statement::Decision;
use approvald_schema::wire::{Pending, Query, Status};

use super::freeze::pick;
use crate::cli::sign::KeyArgument;
use crate::cli::{Cli, say};
use crate::policy::describe;
use crate::text::escape;

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("access").required(true).multiple(true))]
pub struct Arguments {
    /// A file, a folder or a path pattern, from the current folder
    pattern: String,
    /// The agent may read them
    #[arg(long, group = "access")]
    read: bool,
    /// The agent may create and edit them
    #[arg(long, group = "access")]
    write: bool,
    /// The agent session's id, or its start [default: the only live one here; with none, every agent here]
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// How long it lasts
    #[arg(long = "for", value_name = "TIME", default_value = "1h", value_parser = crate::cli::lifetime)]
    span: Span,
    #[command(flatten)]
    key: KeyArgument,
}

impl Arguments {
    pub fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        let situation = Situation::new(&cli.home, SituationBuilder::at(&cli.home, &super::cwd()?));
        let (path, glob) = split(cli, &self.pattern)?;
        let path = resolve(situation.machine(), &path);
        let judge = situation.judge();
        let place = judge.place(&path);
        ensure!(
            !place.is_own() && !place.is_state(),
            "the guard itself depends on {}, so each use of it is approved by itself",
            path.display()
        );
        let (worktree, path) = (text_of(situation.workspace())?, text_of(&path)?);
        let session = self.whose(cli, &worktree)?;
        let until = Time::now().plus(self.span.0);

        let mut decisions = Vec::new();
        for access in [self.read.then_some(Access::Read), self.write.then_some(Access::Write)].into_iter().flatten() {
            let (worktree, session, path, glob) = (worktree.clone(), session.clone(), path.clone(), glob.clone());
            let standing = Standing::Path(Allowance { worktree, session, path, glob, access, until });
            say!("{}", escape(&describe(&standing)))?;
            decisions.push(Decision::Standing { id: approvald_log::random()?, standing });
        }
        self.key.unlock(cli)?.decide(cli, decisions)
    }

    /// `None` for every agent in the worktree.
    fn whose(&self, cli: &Cli, worktree: &str) -> anyhow::Result<Option<String>> {
        let live = cli.ask::<Status>(&Query::Status)?.agents.into_iter();
        if let Some(prefix) = &self.session {
            let sessions = live.map(|live| live.agent.session).chain(waiting_sessions(cli)?).collect();
            return pick(sessions, Some(prefix), "live or waiting").map(Some);
        }
        let here: Vec<String> = live.filter(|live| live.worktree == worktree).map(|live| live.agent.session).collect();
        (!here.is_empty()).then(|| pick(here, None, "live")).transpose()
    }
}

/// Those with an open request, which may have exited.
fn waiting_sessions(cli: &Cli) -> anyhow::Result<Vec<String>> {
    let (pending, log) = (cli.ask::<Pending>(&Query::Pending { after: None })?, cli.log()?);
    let mut sessions = Vec::new();
    for open in pending.requests {
        if let Body::Request(request) = log.get(open.seq)?.record.body {
            sessions.extend(request.origin.agent.map(|agent| agent.session));
        }
    }
    Ok(sessions)
}

/// Into the absolute path before the first wildcard, and the pattern from there on. A name that exists is no pattern.
fn split(cli: &Cli, pattern: &str) -> anyhow::Result<(PathBuf, Option<String>)> {
    ensure!(!pattern.trim().is_empty(), "the path is empty; give a file, a folder or a pattern");
    let (mut path, rest) = match pattern.strip_prefix("~/") {
        Some(rest) => (cli.user_home.clone(), rest),
        None if pattern.starts_with('/') => (PathBuf::from("/"), pattern),
        None => (super::cwd()?, pattern),
    };
    let names: Vec<&str> = rest.split('/').filter(|name| !name.is_empty()).collect();
    for (index, name) in names.iter().enumerate() {
        if glob::is_wild(name) && !path.join(name).exists() {
            let glob = names[index..].join("/");
            glob::validate(&glob).map_err(|why| anyhow!("`{pattern}` is no pattern: {why}"))?;
            return Ok((path, Some(glob)));
        }
        path.push(name);
    }
    Ok((path, None))
}

fn text_of(path: &Path) -> anyhow::Result<String> {
    path.to_str().map(str::to_owned).with_context(|| format!("the name {} is not UTF-8", path.display()))
}
