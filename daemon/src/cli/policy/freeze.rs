//! `approvald freeze` and `approvald thaw`.

use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use approvald_core::client;
use approvald_core::situation::StateFile;
use approvald_schema::state::Shared;
use approvald_schema::statement::Decision;
use approvald_schema::wire::{PolicyQuery, Query, Status};

use crate::cli::sign::KeyArgument;
use crate::cli::{Cli, say};
use crate::text::escape;

#[derive(Debug, clap::Args)]
pub struct Freeze {
    /// An agent session's id or its start, as `approvald status` lists it [default: every agent]
    session: Option<String>,
}

#[derive(Debug, clap::Args)]
pub struct Thaw {
    /// A frozen agent session's id, or its start [default: the freeze of all agents, or else each frozen one]
    session: Option<String>,
    #[command(flatten)]
    key: KeyArgument,
}

impl Freeze {
    pub fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        let session = self.session.map(|prefix| live_session(cli, Some(&prefix))).transpose()?;
        match client::ask::<()>(&cli.home, &Query::Freeze { session: session.clone() }) {
            // The hook obeys the state file, and the daemon logs the freeze when it starts.
            Err(down @ client::Error::Down { .. }) => {
                let file = StateFile::shared(&cli.home);
                let shared: Shared = file.read()?.ok_or(down)?;
                let written = file.write(&Shared { frozen: true, ..shared });
                written.with_context(|| format!("cannot write {}", file.path().display()))?;
            }
            answer => answer?,
        }
        match session.map(|session| escape(&session)) {
            Some(session) => say!("The agent session {session} is frozen. `approvald thaw {session}` lifts that.")?,
            None => say!("Every agent is frozen. `approvald thaw` lifts that.")?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Thaw {
    pub fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        let frozen: Vec<Option<String>> = cli.ask(&Query::Policy(PolicyQuery::Frozen))?;
        if frozen.is_empty() {
            say!("No agent is frozen.")?;
            return Ok(ExitCode::SUCCESS);
        }
        ensure!(
            self.session.is_none() || !frozen.contains(&None),
            "every agent is frozen, and only `approvald thaw` without an id lifts that"
        );
        let among = |prefix: String| pick(frozen.into_iter().flatten().collect(), Some(&prefix), "frozen");
        let session = self.session.map(among).transpose()?;
        self.key.unlock(cli)?.decide(cli, vec![Decision::Thaw { session }])
    }
}

/// Without a prefix, the only one there is.
pub fn live_session(cli: &Cli, prefix: Option<&str>) -> anyhow::Result<String> {
    let status: Status = cli.ask(&Query::Status)?;
    pick(status.agents.into_iter().map(|live| live.agent.session).collect(), prefix, "live")
}

pub fn pick(mut sessions: Vec<String>, prefix: Option<&str>, which: &str) -> anyhow::Result<String> {
    ensure!(prefix != Some(""), "the agent session's id is empty; see `approvald status`");
    sessions.sort();
    sessions.dedup();
    let wanted = prefix.unwrap_or_default();
    let found: Vec<&str> = sessions.iter().map(String::as_str).filter(|id| id.starts_with(wanted)).collect();
    match found.as_slice() {
        // Sorted, so an id that is also the start of others comes first.
        [first, others @ ..] if others.is_empty() || *first == wanted => Ok((*first).to_owned()),
        [] if prefix.is_none() => bail!("there is no {which} agent session; see `approvald status`"),
        [] => bail!("no {which} agent session has an id that starts with {wanted}; see `approvald status`"),
        _ => bail!("say which agent session you mean: {}", escape(&found.join(", "))),
    }
}
