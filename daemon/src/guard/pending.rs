//! Notes which windows were open when a file was touched, and decides when to judge the change.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use approvald_schema::Time;

use super::case::Case;
use super::tree::Sighting;
use super::watch::Watch;
use super::window::Suspect;

/// How long a file must lie still before it is judged without a call's end to go by.
const QUIET: Duration = Duration::from_millis(150);

/// The same for a file that a background command may still be writing.
const QUIET_IN_BACKGROUND: Duration = Duration::from_secs(2);

/// The longest that a change waits for another call that may explain it, or before a failed check is tried again.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// A touched file that has not been judged.
pub struct Pending {
    /// The windows that were open when it was touched.
    pub suspects: Vec<Arc<Suspect>>,
    /// The start of an unwatched period in which it may have changed.
    pub gap: Option<Time>,
    pub unknowable: Option<String>,
    pub first: Time,
    last: Instant,
    /// It has been read since it was last touched, and does not switch the hook off.
    screened: bool,
    pub failed: bool,
}

impl Pending {
    /// Its check failed, and is tried again later.
    pub fn fail(&mut self) {
        (self.failed, self.last) = (true, Instant::now());
    }
}

/// What makes it the time to judge.
#[derive(Clone, Copy)]
pub enum Occasion<'a> {
    Opening(&'a Suspect),
    Ending(&'a [Arc<Suspect>]),
    /// The guard is about to write these paths.
    Writing(&'a [PathBuf]),
    Quiet,
    Stopping,
}

impl Watch {
    pub fn take_sightings(&mut self) {
        for (path, sighting) in std::mem::take(&mut self.tree.sightings) {
            let suspects: Vec<_> = self.windows.iter().filter(|window| window.covers(&self.tree, &path)).collect();
            self.tree.unsettled.insert(path.clone());
            let (first, last) = (Time::now(), Instant::now());
            let fresh = Pending {
                suspects: Vec::new(),
                gap: None,
                unknowable: None,
                first,
                last,
                screened: false,
                failed: false,
            };
            let pending = self.pending.entry(path).or_insert(fresh);
            (pending.last, pending.screened) = (last, false);
            for suspect in suspects {
                if !pending.suspects.iter().any(|known| Arc::ptr_eq(known, suspect)) {
                    pending.suspects.push(Arc::clone(suspect));
                }
            }
            match sighting {
                Sighting::Touched => {}
                Sighting::Gap(since) => _ = pending.gap.get_or_insert(since),
                Sighting::Unknowable(why) => pending.unknowable = Some(why),
            }
        }
    }

    /// Judges the pending files whose time has come.
    pub fn settle(&mut self, occasion: Occasion<'_>) -> Result<()> {
        self.take_sightings();
        let due = self.pending.iter().filter(|(path, pending)| self.is_due(path, pending, occasion));
        let due: Vec<PathBuf> = due.map(|(path, _)| path.clone()).collect();
        if due.is_empty() {
            return Ok(());
        }
        let findings = self.examine(&due)?;
        self.record(findings)?;
        for path in &due {
            self.pending.remove(path);
            self.tree.unsettled.remove(path);
        }
        Ok(())
    }

    fn is_due(&self, path: &Path, pending: &Pending, occasion: Occasion<'_>) -> bool {
        let names = |suspect: &Suspect| suspect.names(&self.tree, path, pending.first);
        let running = || pending.suspects.iter().filter(|suspect| suspect.is_open() && !suspect.is_background());
        let awaits_a_grant =
            || running().any(|suspect| !suspect.grants.is_empty() && (names(suspect) || suspect.names_to_git(path)));
        // Another call that is known to be writing the file is left to finish, unless this one answers for it too.
        let is_claimed = || running().any(|suspect| names(suspect) || suspect.git_parts().next().is_some());
        match occasion {
            Occasion::Writing(paths) => paths.iter().any(|wanted| wanted == path),
            Occasion::Opening(window) => window.covers(&self.tree, path) && (names(window) || !is_claimed()),
            Occasion::Ending(windows) => {
                let mut ours = windows
                    .iter()
                    .filter(|window| pending.suspects.iter().any(|suspect| Arc::ptr_eq(suspect, window)))
                    .peekable();
                ours.peek().is_some()
                    && !awaits_a_grant()
                    && (!is_claimed() || ours.any(|window| names(window) || window.run().is_some()))
            }
            Occasion::Stopping => running().next().is_none(),
            Occasion::Quiet => {
                let still = pending.last.elapsed();
                patience(pending).is_some_and(|patience| still >= patience)
                    || (!pending.screened && !pending.failed && still >= QUIET && self.switches_off(path))
            }
        }
    }

    /// The worker's round.
    pub fn attend(&mut self) {
        self.attempt(&[], |watch| {
            watch.catch_up()?;
            let still = watch.pending.iter().filter(|(_, pending)| pending.last.elapsed() >= QUIET);
            let still: Vec<PathBuf> = still.map(|(path, _)| path.clone()).collect();
            watch.settle(Occasion::Quiet)?;
            for path in still {
                watch.pending.entry(path).and_modify(|pending| pending.screened = true);
            }
            let (windows, cases) = (&watch.windows, &watch.cases);
            let in_use = |top: &Path| {
                let suspects = windows.iter().chain(watch.pending.values().flat_map(|pending| &pending.suspects));
                suspects.into_iter().any(|suspect| suspect.situation.workspace() == top)
            };
            watch.tree.tidy(in_use, || cases.values().flat_map(Case::contents).collect())
        });
    }

    /// When the worker must next look, if nothing wakes it before.
    pub fn next_due(&self) -> Option<Instant> {
        let due = |pending: &Pending| {
            let screening = (!pending.screened && !pending.failed).then_some(QUIET);
            Some(pending.last + screening.or(patience(pending))?)
        };
        let has_run = self.windows.iter().any(|window| window.run().is_some());
        self.pending.values().filter_map(due).chain(has_run.then(|| Instant::now() + Duration::from_secs(1))).min()
    }
}

/// How long the file must lie still before it is judged by time. `None` if a call's end will come.
fn patience(pending: &Pending) -> Option<Duration> {
    let open = || pending.suspects.iter().filter(|suspect| suspect.is_open());
    match () {
        () if pending.failed => Some(LONGEST_WAIT),
        () if open().next().is_none() => Some(QUIET),
        () if open().all(|suspect| suspect.is_background()) => Some(QUIET_IN_BACKGROUND),
        () => (open().count() < pending.suspects.len()).then_some(LONGEST_WAIT),
    }
}
