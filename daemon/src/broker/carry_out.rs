//! Has the guard write what an answer calls for, and records how that went.

use std::path::Path;

use approvald_log::cases::Outcome;
use approvald_schema::hunk::Hunk;
use approvald_schema::progress::{Step, Written};
use approvald_schema::{Digest, Time};

use super::{Broker, neighbours};
use crate::ledger::Case;
use crate::text::mask;

impl Broker {
    /// Carries out the answers that were recorded just before the daemon died.
    pub(super) fn resume_answers(&self) {
        let state = self.ledger.state();
        let mut cases: Vec<&Case> = state.cases.values().collect();
        cases.sort_by_key(|case| case.seq);
        for case in cases {
            if let Err(error) = self.carry_out(case.id) {
                tracing::error!("cannot carry out the answer to request {}: {error:#}", case.id.short());
            }
        }
    }

    /// Does nothing unless the request is waiting for that. An error means that the log could not take the result.
    pub(super) fn carry_out(&self, request: Digest) -> anyhow::Result<()> {
        let state = self.ledger.state();
        let Some(case) = state.cases.get(&request).filter(|case| case.outcome(Time::now()) == Outcome::Writing) else {
            return Ok(());
        };
        let written = if case.request.topic.is_change() {
            self.guard.carry_out(request)
        } else {
            self.make_room_for(case).and_then(|()| self.guard.apply(request))
        };
        let step = match written {
            Ok(written) => Step::Written(Written {
                paths: written.paths.iter().map(|path| path.to_string_lossy().into_owned()).collect(),
                saved: written.saved,
                still_in_git: written.still_in_git,
            }),
            Err(error) => Step::Failed { why: mask(&format!("{error:#}")) },
        };
        self.ledger.write(|tx| tx.progress(request, step))
    }

    fn make_room_for(&self, case: &Case) -> anyhow::Result<()> {
        let mut hunks: Vec<(Digest, Hunk)> = self.ledger.read(|log, _| case.hunks(log))?;
        hunks.retain(|(id, _)| case.grant.as_ref().is_some_and(|held| held.is_free(id)));
        for taken in hunks.chunk_by(|(_, one), (_, other)| one.path == other.path) {
            let path = &taken[0].1.path;
            let file = self.worktrees.read(Path::new(path))?;
            let taken: Vec<Digest> = taken.iter().map(|(id, _)| *id).collect();
            self.ledger.write(|tx| neighbours::make_room(tx, path, file.as_ref(), &taken))?;
        }
        Ok(())
    }
}
