//! Whether a call can begin before the daemon has heard of it.
//!
//! That takes a call for which the tree guard has nothing to prepare, and a guard that has judged every change so far.
//! Otherwise the call could overwrite a person's edit before the guard had read it.

use std::fs::{self, Metadata};
use std::path::Path;

use approvald_classifier::Repo;
use approvald_classifier::paths::resolve;
use approvald_schema::assessment::{Assessment, Verdict};
use approvald_schema::effect::Hazard;
use approvald_schema::state::Ready;
use approvald_schema::{Digest, Time};

use crate::file_time::{LAG, changed_at};
use crate::situation::{Situation, StateFile};
use crate::{Home, git};

/// `cwd` is the call's. Ask only once it has been assessed, and what it would destroy is saved.
pub fn need_not_wait(home: &Home, situation: &Situation, cwd: &Path, assessment: &Assessment) -> bool {
    // The daemon judges the call again while it runs, when git may answer otherwise.
    !git::has_run() && is_routine(situation, cwd, assessment) && guard_is_ready(home, situation)
}

/// Whether the call passes, and needs nothing of the guard but a window on its own workspace.
fn is_routine(situation: &Situation, cwd: &Path, assessment: &Assessment) -> bool {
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
fn guard_is_ready(home: &Home, situation: &Situation) -> bool {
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
