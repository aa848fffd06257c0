//! The tree guard: accounts for every change to a guarded file.

mod expected;

pub use expected::expect;

use std::path::PathBuf;
use std::sync::Arc;

use approvald_hook::Home;
use approvald_hook::situation::Situation;
use approvald_schema::Digest;
use approvald_schema::assessment::Assessment;
use approvald_schema::event::Agent;
use approvald_schema::hunk::FileData;
use approvald_schema::wire::GuardQuery;

use crate::agents::Agents;
use crate::ledger::Ledger;
use crate::policy::Policies;
use crate::worktrees::Worktrees;

/// The time in which one call may be writing.
pub struct Window {
    pub agent: Agent,
    pub key: String,
    pub background: bool,
    pub situation: Situation,
    pub assessment: Assessment,
    /// Set if a person approved the call.
    pub granted: Option<Granted>,
}

pub struct Granted {
    pub grants: Vec<Digest>,
    /// What an approved edit leaves at each path. Empty for a command, which may write what its effects name.
    pub files: Vec<(PathBuf, Option<FileData>)>,
}

/// Which of an agent's calls are over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending<'a> {
    /// With `background`, the call goes on after its tool has returned.
    Call {
        key: &'a str,
        background: bool,
    },
    Batch {
        keys: &'a [String],
    },
    /// The agent or subagent has stopped.
    Turn {
        background_tasks: bool,
    },
    /// The session has ended, or its host has exited.
    Session,
}

/// None of its methods is called with the ledger locked. It speaks to an agent through [`Agents::tell`].
pub struct Guard {}

impl Guard {
    pub fn start(
        _home: &Home,
        _ledger: Arc<Ledger>,
        _policies: Arc<Policies>,
        _agents: Arc<Agents>,
        _worktrees: Arc<Worktrees>,
    ) -> anyhow::Result<Arc<Self>> {
        Ok(Arc::new(Self {}))
    }

    /// The call runs once this returns.
    pub fn open(&self, _window: Window) {}

    /// What the agent is told here goes out with the reply to this very event.
    pub fn close(&self, _agent: &Agent, _ending: Ending<'_>) {}

    /// Does what a recorded keep or restore says, and tells the person what came of it. The case stays in the
    /// ledger's state until a change record has the request in `under`.
    pub fn carry_out(&self, _request: Digest) -> anyhow::Result<String> {
        todo!()
    }

    /// Writes the approved hunks of an edit whose agent has gone, spends their grant, and tells the person.
    pub fn apply(&self, _request: Digest) -> anyhow::Result<String> {
        todo!()
    }

    pub fn problems(&self) -> Vec<String> {
        Vec::new()
    }

    /// `peer` is the client's process id.
    pub fn answer(&self, _query: GuardQuery, _peer: u32) -> anyhow::Result<serde_json::Value> {
        todo!()
    }
}
