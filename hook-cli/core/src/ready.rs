//! Whether a call can begin before the daemon has heard of it.
//!
//! That takes a call for which the tree guard has nothing to prepare, and a guard that has judged every change so far.
//! Otherwise the call could overwrite a person's edit before the guard had read it.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use approvald_classifier::Repo;
use approvald_classifier::paths::resolve;
use approvald_schema::assessment::{Assessment, Verdict};
use approvald_schema::effect::Hazard;
use approvald_schema::state::Ready;
use approvald_schema::{Digest, Time};

use crate::Home;
use crate::situation::{Situation, StateFile};

/// A file's time of change can lag the clock by up to a tick of the kernel's, which this is well above.
pub const LAG: Duration = Duration::from_millis(20);

/// Whether the call passes, and needs nothing of the guard but a window on its own workspace.
pub fn is_routine(situation: &Situation, cwd: &Path, assessment: &Assessment) -> bool {
    assessment.verdict() == Verdict::Pass
        && situation.has_workspace()
        && !situation.has_writes_list()
        // The daemon finds a run among the ancestors of a hook that is still there.
        && !situation.is_in_run()
        // The guard notes the stashes before one can be popped.
        && !assessment.has_hazard(Hazard::GitStash)
        && !assessment.paths().any(|path| situation.is_guarded(path))
        && is_in_workspace(situation, cwd)
}

/// A repository inside the workspace is another worktree.
fn is_in_workspace(situation: &Situation, cwd: &Path) -> bool {
    let (machine, top) = (situation.machine(), situation.workspace());
    cwd == top || Repo::holding(machine, &resolve(machine, cwd)).is_none_or(|repo| repo.root == top)
}

/// Whether the guard has said that it is ready for the workspace and for the home, and nothing has changed since.
pub fn guard_is_ready(home: &Home, situation: &Situation) -> bool {
    let holds = |top: Option<&Path>| {
        let patterns = top.map(|top| digest_of(&situation.guarded_patterns(top)));
        let ready: Option<Ready> = StateFile::ready(home, top).read().ok().flatten();
        ready.is_some_and(|it| it.patterns == patterns && is_current(&it, |path| fs::symlink_metadata(path).ok()))
    };
    holds(Some(situation.workspace())) && holds(None)
}

/// Whether none of its paths has changed since. `stat` does not follow a last symlink.
pub fn is_current(ready: &Ready, stat: impl Fn(&Path) -> Option<Metadata>) -> bool {
    let is_older = |found: Metadata| changed_at(&found).plus(LAG) < ready.as_of;
    ready.as_of <= Time::now() && ready.paths.iter().all(|path| stat(path).is_some_and(is_older))
}

pub fn digest_of(patterns: &[String]) -> Digest {
    Digest::of(patterns.join("\0"))
}

/// When the file's content or attributes last changed. No program can set that.
pub fn changed_at(found: &Metadata) -> Time {
    Time(u64::try_from(found.ctime() * 1000 + found.ctime_nsec() / 1_000_000).unwrap_or_default())
}
