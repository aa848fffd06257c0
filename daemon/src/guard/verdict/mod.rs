//! What to make of one changed file.

mod inquiry;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use approvald_core::settings;
use approvald_schema::hunk::{FileData, Mode};
use approvald_schema::{Digest, Time};
use serde::{Deserialize, Serialize};

use self::inquiry::Inquiry;
use super::by_git::{Git, Reach};
use super::memory::Fact;
use super::snapshot::{Snapshot, content, version};
use super::watch::Watch;
use super::window::Suspect;
use crate::worktrees::Inventory;

/// File times lag the clock by up to a tick, so an object made just after a call can seem made in it.
const TICK: u64 = 5;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It is as it was, or nobody at work there is bound by a role that guards it.
    Unremarkable,
    Granted(Vec<Digest>),
    Permitted(String),
    Adopted,
    Git,
    /// With the reason, as it completes "A guarded file changed, and …".
    Breach(String),
    Unattributed,
    /// It would have been a breach or unattributed, and is only recorded, for this reason.
    Observed(&'static str),
    Unchecked(String),
}

pub struct Finding {
    pub path: PathBuf,
    pub before: Option<Snapshot>,
    pub after: Option<Snapshot>,
    pub verdict: Verdict,
    /// The window that it is put down to.
    pub by: Option<Arc<Suspect>>,
    /// Every window that was open.
    pub suspects: Vec<Arc<Suspect>>,
    pub protected: bool,
    pub reach: Option<Reach>,
    /// `after` is only in git's index or a commit, and the file itself is as it was.
    pub smuggled: bool,
}

/// Whether some content of a file was accounted for, or was found in a breach and never approved.
#[derive(Serialize, Deserialize)]
pub struct Accounted(pub bool);

impl Fact for Accounted {
    const KIND: &'static str = "content";
}

impl Accounted {
    /// By the file's name, since worktrees share their content.
    pub fn key(path: &Path, content: Digest) -> PathBuf {
        Path::new(&content.to_string()).join(path.file_name().unwrap_or_default())
    }
}

impl Watch {
    /// A file that was changed as granted and then further has two findings, in that order.
    pub fn examine(&self, paths: &[PathBuf]) -> Result<Vec<Finding>> {
        let inventory = Inventory::new(&self.services.worktrees, paths);
        let (mut git, mut findings) = (Git::new(&inventory), Vec::new());
        for (path, pending) in paths.iter().filter_map(|path| self.pending.get_key_value(path)) {
            let (before, protected) = (self.tree.baseline(path)?, self.tree.is_protected(path));
            let (after, verdict) = match (Snapshot::take(&self.services.worktrees, path), &pending.unknowable) {
                (Err(error), _) => (before.clone(), Verdict::Unchecked(error.to_string())),
                (Ok(after), Some(why)) if version(after.as_ref()) == version(before.as_ref()) => {
                    (after, Verdict::Unchecked(why.clone()))
                }
                (Ok(after), _) => (after, Verdict::Unremarkable),
            };
            let (suspects, by) = (pending.suspects.clone(), pending.suspects.last().cloned());
            let mut finding = Finding {
                path: path.clone(),
                before,
                after,
                verdict,
                by,
                suspects,
                protected,
                reach: None,
                smuggled: false,
            };
            if finding.verdict == Verdict::Unremarkable {
                findings.extend(Inquiry { watch: self, git: &mut git, pending, finding: &mut finding }.conclude());
            }
            findings.push(finding);
        }
        Ok(findings)
    }

    /// Whether the file, as it now is, switches the hook off.
    pub fn switches_off(&self, path: &Path) -> bool {
        let look = || {
            let (before, after) =
                (self.tree.baseline(path).ok()?, Snapshot::take(&self.services.worktrees, path).ok()?);
            how_it_switches_off(path, before.as_ref(), after.as_ref())
        };
        self.tree.is_protected(path) && look().is_some()
    }

    /// Whether an agent's call may have been running at this time.
    fn was_busy(&self, time: Time) -> bool {
        self.windows.iter().any(|window| window.opened <= time)
            || self.past.iter().any(|(from, to)| (from.0..to.0.saturating_sub(TICK)).contains(&time.0))
    }
}

fn how_it_switches_off(path: &Path, before: Option<&Snapshot>, after: Option<&Snapshot>) -> Option<String> {
    let plain = |data: &&FileData| data.mode.git() != Mode::SYMLINK;
    let before = content(before)?;
    if before.is_some_and(|data| !plain(&data)) {
        return None;
    }
    let after = content(after).flatten().filter(plain);
    settings::switches_off(path, before.map(|data| data.bytes.as_slice()), after.map(|data| data.bytes.as_slice()))
}
