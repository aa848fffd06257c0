//! Whether an edit's grant was used. This is decided here and nowhere else.
//!
//! A reservation is spent along with the record of its granted change. One that is left when its window has ended is
//! released if its file is known to be untouched, and is spent otherwise.

use std::path::{Path, PathBuf};

use anyhow::Result;
use approvald_core::file_time::changed_at;
use approvald_log::Reader;
use approvald_schema::grant::{Reservation, ReservedCall};
use approvald_schema::hunk::Change;
use approvald_schema::record::Body;
use approvald_schema::{Digest, Time};

use crate::ledger::{Case, Ledger, Tx};
use crate::worktrees::Worktrees;

/// The hunks of one file that are set aside for a call.
#[derive(Clone, Debug)]
pub struct Reserved {
    pub reservation: Reservation,
    pub path: PathBuf,
    before: Option<Digest>,
    /// A change time past this may be the call's.
    untouched_until: Option<Time>,
}

/// The reservation's hunks, with the context that places them now.
pub fn reserved_changes(case: &Case, log: &Reader, reservation: &Reservation) -> Result<Vec<Change>> {
    let hunks = case.hunks(log)?.into_iter().filter(|(id, _)| reservation.share.hunks.contains(id));
    Ok(hunks.map(|(_, hunk)| hunk.change).collect())
}

impl Reserved {
    /// For a call that has yet to run.
    pub fn now(worktrees: &Worktrees, reservation: Reservation, call: &ReservedCall) -> Self {
        Self {
            untouched_until: last_change(worktrees, Path::new(&call.path)),
            ..Self::since(Time(0), reservation, call)
        }
    }

    /// For a call that cannot have begun before `time`.
    pub fn since(time: Time, reservation: Reservation, call: &ReservedCall) -> Self {
        Self { reservation, path: call.path.clone().into(), before: call.before, untouched_until: Some(time) }
    }

    pub fn changes(&self, ledger: &Ledger) -> Result<Vec<Change>> {
        ledger.read(|log, state| match state.cases.of_grant(&self.reservation.share.grant) {
            Some(case) => reserved_changes(case, log, &self.reservation),
            None => Ok(Vec::new()),
        })
    }

    /// The content alone would miss an edit that was made and then undone. An error never gives a grant back.
    fn is_untouched(&self, worktrees: &Worktrees) -> bool {
        let content = worktrees.read(&self.path).map(|file| file.map(|file| Digest::of(file.bytes)));
        content.is_ok_and(|content| content == self.before)
            && last_change(worktrees, &self.path).is_some_and(|time| Some(time) <= self.untouched_until)
    }
}

/// Of the file, or where there is none, of the nearest folder above it.
fn last_change(worktrees: &Worktrees, path: &Path) -> Option<Time> {
    let found = path.ancestors().find_map(|above| worktrees.stat(above).transpose())?;
    found.ok().map(|found| changed_at(&found))
}

/// Does nothing to a reservation that has been settled.
pub fn spend(tx: &mut Tx, reservation: &Reservation) -> Result<()> {
    note_if_held(tx, reservation, Body::Spend(reservation.share.clone()))
}

/// Settles what is left of the reservations of a call that has ended.
pub fn settle(ledger: &Ledger, worktrees: &Worktrees, all: &[Reserved]) -> Result<()> {
    let settled = |reserved: &Reserved| {
        let record = if reserved.is_untouched(worktrees) { Body::Release } else { Body::Spend };
        record(reserved.reservation.share.clone())
    };
    let records: Vec<Body> = all.iter().map(settled).collect();
    ledger.write(|tx| all.iter().zip(records).try_for_each(|(it, record)| note_if_held(tx, &it.reservation, record)))
}

fn note_if_held(tx: &mut Tx, reservation: &Reservation, record: Body) -> Result<()> {
    if tx.state().grants().any(|(_, held)| held.reservations().contains(reservation)) {
        tx.note(record)?;
    }
    Ok(())
}
