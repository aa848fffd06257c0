//! Gives a window back to each call that was running when the daemon started.
//!
//! The text of such a call is not kept, so its window names no file: a change in it is unattributed, unless it is
//! git's or the very edit that was reserved for the call.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use approvald_schema::Digest;
use approvald_schema::assessment::Assessment;
use approvald_schema::event::Agent;
use approvald_schema::hunk::Change;
use approvald_schema::request::Shown;

use super::watch::Watch;
use super::window::{Actor, Suspect};

/// The approved hunks of one file that a call was allowed to write.
struct Reserved {
    agent: Agent,
    key: String,
    workspace: PathBuf,
    grant: Digest,
    path: PathBuf,
    changes: Vec<Change>,
}

impl Watch {
    /// Also opens windows for approved edits that have ended unseen, and returns those, to be shut after one check.
    pub fn resume_windows(&mut self) -> Result<Vec<Arc<Suspect>>> {
        let mut reserved = self.reserved()?;
        for call in self.journal.running() {
            self.services.agents.resume(&call.agent, &call.workspace, call.host);
            let mut suspect = self.stand_in(call.agent, call.key, call.workspace, &mut reserved)?;
            *suspect.background.get_mut() = call.background;
            self.windows.push(Arc::new(suspect));
        }
        let running = self.windows.len();
        while let Some(edit) = reserved.first() {
            let suspect = self.stand_in(edit.agent.clone(), edit.key.clone(), edit.workspace.clone(), &mut reserved)?;
            self.windows.push(Arc::new(suspect));
        }
        Ok(self.windows[running..].to_vec())
    }

    /// Takes the call's own edits out of `reserved`.
    fn stand_in(&mut self, agent: Agent, key: String, cwd: PathBuf, reserved: &mut Vec<Reserved>) -> Result<Suspect> {
        let own: Vec<Reserved> =
            reserved.extract_if(.., |edit| edit.agent.session == agent.session && edit.key == key).collect();
        let shown = Shown {
            tool: "a call that was running when the daemon started".to_owned(),
            cwd: cwd.to_string_lossy().into_owned(),
            ..Shown::default()
        };
        let situation = self.services.policies.situation_at(&cwd, None);
        let mut suspect = Suspect::new(Actor::Call { agent, key }, shown, situation, Assessment::default());
        suspect.opened = self.tree.current;
        self.prepare(&mut suspect)?;
        for edit in own {
            if !suspect.grants.contains(&edit.grant) {
                suspect.grants.push(edit.grant);
            }
            suspect.edits.get_mut().entry(edit.path).or_default().extend(edit.changes);
        }
        Ok(suspect)
    }

    fn reserved(&self) -> Result<Vec<Reserved>> {
        self.services.ledger.read(|log, state| {
            let mut edits = Vec::new();
            for (case, reservation, call) in state.reservations(log)? {
                let Some(asker) = case.request.origin.agent.clone() else { continue };
                let hunks = case.hunks(log)?.into_iter().filter(|(id, _)| reservation.share.hunks.contains(id));
                edits.push(Reserved {
                    agent: Agent { session: reservation.session.clone(), ..asker },
                    key: call.key,
                    workspace: case.request.origin.worktree.clone().into(),
                    grant: reservation.share.grant,
                    path: call.path.into(),
                    changes: hunks.map(|(_, hunk)| hunk.change).collect(),
                });
            }
            Ok(edits)
        })
    }
}
