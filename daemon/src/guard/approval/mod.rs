//! What a person approved for one call, and how much of that has appeared.

mod command;
mod git_config;
mod reserved;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use approvald_schema::Digest;
use approvald_schema::hunk::{Change, FileData, apply};
use parking_lot::Mutex;

pub use self::command::{Fit, ShownWrites, Write};
pub use self::reserved::{Reserved, settle, spend};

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
    pub fn edited(&self, path: &Path, file: Option<&FileData>) -> Option<Option<FileData>> {
        let placed: Vec<Change> = self.edits.lock().get(path)?.iter().map(|change| placed_in(file, change)).collect();
        apply(file, &placed)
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

/// With the most context that still places it, since another agent's edit may land beside it while its call runs.
fn placed_in(file: Option<&FileData>, change: &Change) -> Change {
    const WIDTHS: [usize; 4] = [usize::MAX, 2, 1, 0];
    let (Change::Lines(lines), Some(file)) = (change, file) else { return change.clone() };
    let mut narrowings = WIDTHS.iter().flat_map(|above| WIDTHS.map(|below| lines.narrowed(*above, below)));
    narrowings.find(|narrowed| narrowed.locate(&file.bytes).is_some()).map_or_else(|| change.clone(), Change::Lines)
}
