//! Workspaces that the daemon cannot see or list, such as a container's or one behind macOS's privacy protection.
//!
//! The daemon may know the same files under another path. So while a call runs in such a workspace, no change anywhere
//! is taken for a person's.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use approvald_schema::Time;
use parking_lot::Mutex;

use super::tree::Territories;
use crate::worktrees::Worktrees;

/// For how long after its last call `status` reports one.
const REPORTED: Duration = Duration::from_secs(24 * 3600);

/// How often one is logged while it is in use.
const LOGGED_EVERY: Duration = Duration::from_secs(3600);

const MAX_KEPT: usize = 64;

/// Each with when it was last logged.
#[derive(Default)]
pub struct Unseen(Mutex<BTreeMap<PathBuf, Time>>);

/// Why the workspace cannot be seen. One that the guard has known, and that has gone since, is its site's concern.
pub fn why(worktrees: &Worktrees, territories: &Territories, top: &Path) -> Option<String> {
    let error = worktrees.check_listable(top).err()?;
    let has_gone = error.kind() == ErrorKind::NotFound && territories.owner(top).is_some();
    (!has_gone).then(|| format!("the daemon cannot see the workspace {} ({error})", top.display()))
}

impl Unseen {
    /// Notes a call there. Returns whether it is time to log that.
    pub fn note(&self, top: &Path) -> bool {
        let (mut all, now) = (self.0.lock(), Time::now());
        if all.get(top).is_some_and(|logged| now.since(*logged) < LOGGED_EVERY) {
            return false;
        }
        if all.len() >= MAX_KEPT {
            let oldest = all.iter().min_by_key(|(_, logged)| **logged).map(|(top, _)| top.clone());
            all.retain(|top, _| Some(top) != oldest.as_ref());
        }
        all.insert(top.into(), now);
        true
    }

    pub fn recent(&self) -> Vec<PathBuf> {
        let mut all = self.0.lock();
        all.retain(|_, logged| Time::now().since(*logged) < REPORTED);
        all.keys().cloned().collect()
    }
}
