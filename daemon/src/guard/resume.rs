//! Gives a window back to each call that was running when the daemon started.
//!
//! The text of such a call is not kept, so its window names no file: a change in it is unattributed, unless it is
//! git's or the very edit that was reserved for the call.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use approvald_core::running::Running;
use approvald_schema::Time;
use approvald_schema::assessment::Assessment;
use approvald_schema::event::Agent;
use approvald_schema::hunk::Change;
use approvald_schema::request::Shown;

use super::approval::{Approval, Reserved, reserved_changes};
use super::ground::Ground;
use super::services::Services;
use super::window::{Actor, Window};

/// The approved hunks of one file that a call was allowed to write.
struct Edit {
    agent: Agent,
    key: String,
    workspace: PathBuf,
    reserved: Reserved,
    changes: Vec<Change>,
}

pub struct Resumed {
    pub running: Vec<Window>,
    /// Those of approved edits that have ended unseen, to be shut after one check.
    pub ended: Vec<Window>,
}

/// The daemon was watching until `watched`.
pub fn windows(services: &Services, calls: Vec<Running>, watched: Time) -> Result<Resumed> {
    let (mut edits, mut resumed) = (reserved_edits(services)?, Resumed { running: Vec::new(), ended: Vec::new() });
    for call in calls {
        services.agents.resume(&call.agent, &call.workspace, call.host);
        let window = stand_in(services, call.agent, call.key, &call.workspace, &mut edits);
        call.background.then(|| window.background.raise());
        resumed.running.push(Window { opened: watched, ..window });
    }
    while let Some(edit) = edits.first() {
        let (agent, key, workspace) = (edit.agent.clone(), edit.key.clone(), edit.workspace.clone());
        resumed.ended.push(Window { opened: watched, ..stand_in(services, agent, key, &workspace, &mut edits) });
    }
    Ok(resumed)
}

/// Takes the call's own edits out of `edits`.
fn stand_in(services: &Services, agent: Agent, key: String, cwd: &Path, edits: &mut Vec<Edit>) -> Window {
    let (mut grants, mut reserved, mut changes) = (Vec::new(), Vec::new(), HashMap::<PathBuf, Vec<Change>>::new());
    for edit in edits.extract_if(.., |edit| edit.agent.session == agent.session && edit.key == key) {
        grants.push(edit.reserved.reservation.share.grant);
        changes.entry(edit.reserved.path.clone()).or_default().extend(edit.changes);
        reserved.push(edit.reserved);
    }
    grants.dedup();
    let tool = "a call that was running when the daemon started".to_owned();
    let shown = Shown { tool, cwd: cwd.to_string_lossy().into_owned(), ..Shown::default() };
    let (situation, assessment) = (services.policies.situation_at(cwd, None), Assessment::default());
    let ground = match services.cannot_see(&situation) {
        Some(_) => Ground::unseen(),
        None => Ground::of(&services.worktrees, &situation, cwd, &assessment, false),
    };
    let mut window = Window::new(Actor::Call { agent, key }, shown, situation, assessment, ground);
    window.approval = Approval::of_edit(grants, reserved, changes);
    window.let_go.raise();
    window
}

fn reserved_edits(services: &Services) -> Result<Vec<Edit>> {
    services.ledger.read(|log, state| {
        let mut edits = Vec::new();
        for (case, reservation, call) in state.reservations(log)? {
            let Some(asker) = case.request.origin.agent.clone() else { continue };
            let minted = case.grant.as_ref().map_or(case.time, |held| held.minted);
            edits.push(Edit {
                agent: Agent { session: reservation.session.clone(), ..asker },
                workspace: case.request.origin.worktree.clone().into(),
                reserved: Reserved::since(minted, reservation.clone(), &call),
                key: call.key,
                changes: reserved_changes(case, log, reservation)?,
            });
        }
        Ok(edits)
    })
}
