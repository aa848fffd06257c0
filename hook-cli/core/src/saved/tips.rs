//! Keeps the commits that a call would leave unreachable, without adding a ref to the repository.

use std::io::{self, Read};
use std::path::Path;

use approvald_classifier::Machine;
use approvald_schema::assessment::Assessment;
use approvald_schema::effect::{Effect, Hazard};

use super::{RawPath, SavedTip, Saving, Unsaved};
use crate::RealMachine;
use crate::git::{Failure, Git};

pub struct Tip<'a> {
    worktree: &'a Path,
    reference: &'a str,
    object: String,
    /// The reflog will not keep it, so its objects are copied.
    dropped: bool,
}

pub fn at_risk<'a>(machine: &RealMachine, assessment: &'a Assessment) -> Result<Vec<Tip<'a>>, Unsaved> {
    let dropping = |effect: &Effect| matches!(effect, Effect::Act { hazard: Hazard::GitDrop | Hazard::GitHistory, .. });
    let mut tips: Vec<Tip> = Vec::new();
    for effect in assessment.effects() {
        let Effect::Rewrite { worktree, reference } = effect else { continue };
        let query: &[&str] = match reference.as_str() {
            "refs/stash" => &["rev-list", "--walk-reflogs", "refs/stash", "--"],
            _ => &["rev-parse", "--verify", "--quiet", "--end-of-options", reference],
        };
        let objects = match Git::new(machine.home(), worktree).args(query).text() {
            Err(late @ Failure::TimedOut { .. }) => return Err(Unsaved(late.to_string())),
            // Git fails for a name that it does not have, and then so will the call.
            objects => objects.unwrap_or_default(),
        };
        for object in objects.lines() {
            if !tips.iter().any(|tip| tip.object == object && tip.reference == reference) {
                let dropped = assessment.effects().any(dropping);
                tips.push(Tip { worktree, reference, object: object.to_owned(), dropped });
            }
        }
    }
    Ok(tips)
}

impl Tip<'_> {
    pub fn save(self, machine: &RealMachine, saving: &mut Saving, limit: u64) -> Result<(), Unsaved> {
        let packed = self.dropped.then(|| self.pack(machine, saving, limit)).transpose();
        let pack = packed.as_ref().ok().copied().flatten();
        let (worktree, reference) = (RawPath(self.worktree.into()), self.reference.to_owned());
        saving.tip(SavedTip { worktree, reference, object: self.object, pack });
        packed.map(drop)
    }

    /// Packs all that the tip reaches and no remote has.
    fn pack(
        &self,
        machine: &RealMachine,
        saving: &mut Saving,
        limit: u64,
    ) -> Result<approvald_schema::Digest, Unsaved> {
        // Without this list the pack is merely larger.
        let fetched = machine.git(self.worktree, &["for-each-ref", "--format=^%(objectname)", "refs/remotes"]);
        let revisions = [self.object.as_bytes(), b"\n", fetched.as_deref().unwrap_or_default()].concat();
        let git = Git::new(machine.home(), self.worktree).input(&revisions);
        let mut size = 0;
        let packed = git
            .args(["pack-objects", "--quiet", "--revs", "--stdout", "--threads=1"])
            .stream(|pack| saving.blob(pack.take(limit.saturating_add(1))).inspect(|(_, copied)| size = *copied));
        if size > limit {
            let (reference, limit) = (self.reference, limit >> 20);
            return Err(Unsaved(format!("the unpushed commits of {reference} are too large, at over {limit} MiB")));
        }
        Ok(packed.map_err(|error| io::Error::other(format!("git cannot pack {}: {error}", self.reference)))?.0)
    }
}
