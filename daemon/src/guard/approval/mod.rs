//! What a person approved for one call, and how much of that has appeared.

mod command;
mod git_config;
mod reserved;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use approvald_schema::Digest;
use approvald_schema::hunk::{Change, FileData, apply};
use parking_lot::Mutex;

pub use self::command::{Fit, ShownWrites, Write};
pub use self::reserved::{Reserved, reserved_changes, settle, spend};
use crate::ledger::Ledger;

/// The default is a call that needed none.
#[derive(Default)]
pub struct Approval {
    pub grants: Vec<Digest>,
    /// For a command.
    pub shown: Option<ShownWrites>,
    /// For an edit.
    pub reserved: Vec<Reserved>,
    /// The hunks of an edit that have not appeared yet.
    edits: Mutex<HashMap<PathBuf, Vec<Change>>>,
    /// How many sites have judged all that the call did to the files of its edit.
    sites_done: AtomicUsize,
}

impl Approval {
    pub fn of_command(grants: Vec<Digest>, shown: ShownWrites) -> Self {
        Self { grants, shown: Some(shown), ..Self::default() }
    }

    pub fn of_edit(grants: Vec<Digest>, reserved: Vec<Reserved>, edits: HashMap<PathBuf, Vec<Change>>) -> Self {
        Self { grants, reserved, edits: Mutex::new(edits), ..Self::default() }
    }

    /// What the edit would make of `file`, if it is still to change that.
    pub fn edited(&self, ledger: &Ledger, path: &Path, file: Option<&FileData>) -> Result<Option<Option<FileData>>> {
        let Some(changes) = self.edits.lock().get(path).cloned() else { return Ok(None) };
        if let Some(edited) = apply(file, &changes) {
            return Ok(Some(edited));
        }
        // Another approved edit may have moved in beside it since its call began.
        let mut placed = Vec::new();
        for reserved in self.reserved.iter().filter(|reserved| reserved.path == path) {
            placed.extend(reserved.changes(ledger)?);
        }
        let stays_there = !placed.is_empty() && !placed.iter().any(|change| matches!(change, Change::Rename { .. }));
        Ok(apply(file, &placed).filter(|_| stays_there))
    }

    /// Takes a write off what is still approved, once it is on record as granted.
    pub fn use_up(&self, write: &Write<'_>) {
        self.edits.lock().remove(write.path);
        self.shown.iter().for_each(|shown| shown.use_up(write));
    }

    /// Counts one more site as done, and returns how many are.
    pub fn count_site_done(&self) -> usize {
        self.sites_done.fetch_add(1, Ordering::SeqCst) + 1
    }
}
