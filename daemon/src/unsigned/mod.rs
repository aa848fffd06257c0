//! The protected changes that passed without a question and that nobody has signed for since.

mod net;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::time::Duration;

use approvald_log::{Reader, Stored};
use approvald_schema::hunk::Hunk;
use approvald_schema::record::{Accounting, Body, Change};
use approvald_schema::statement::Decision;
use approvald_schema::{Digest, Time};

use self::net::Net;
use crate::card::{HunkView, Line, relative};
use crate::text::escape;
use crate::worktrees::Worktrees;

/// How far back they are looked for, unless the person says otherwise.
pub const USUAL_AGE: Duration = Duration::from_secs(30 * 24 * 3600);

/// Those of one worktree, oldest first.
pub struct Unsigned {
    pub worktree: String,
    changes: Vec<Logged>,
}

struct Logged {
    record: Digest,
    files: Vec<(String, Step)>,
}

/// What one change did to one file.
type Step = Vec<Hunk>;

/// What a person is shown of one file. The texts are safe to show.
pub struct FileDiff {
    pub path: String,
    pub hunks: Vec<HunkView>,
    /// The lines that a step added or removed and a later one took back. A commit may hold them all the same.
    pub undone: Vec<Line>,
}

impl Unsigned {
    /// `is_wanted` gets a worktree and a file in it. A change is signed whole, so its other files come with it.
    pub fn since(log: &Reader, since: Time, is_wanted: impl Fn(&str, &Path) -> bool) -> anyhow::Result<Vec<Self>> {
        let (mut signed, mut found) = (HashSet::new(), BTreeMap::<String, Vec<Logged>>::new());
        for stored in log.records(0..u64::MAX)?.rev() {
            let Stored { record, hash } = stored?;
            match &record.body {
                _ if record.time < since => break,
                Body::Decision(decision) => {
                    signed.extend(approvald_log::read_statement(decision)?.decisions.into_iter().flat_map(endorsed));
                }
                Body::Change(change) if change.outcome == Accounting::Permitted && !signed.contains(&hash) => {
                    let worktree = &change.origin.worktree;
                    // An audit can follow only what git tracks.
                    let mut tracked = change.files.iter().filter(|file| file.git.is_some());
                    if tracked.any(|file| is_wanted(worktree, Path::new(&file.path)))
                        && let Some(logged) = Logged::of(log, hash, change)?
                    {
                        found.entry(worktree.clone()).or_default().push(logged);
                    }
                }
                _ => {}
            }
        }
        found.values_mut().for_each(|changes| changes.reverse());
        Ok(found.into_iter().map(|(worktree, changes)| Self { worktree, changes }).collect())
    }

    pub fn count(&self) -> usize {
        self.changes.len()
    }

    pub fn decision(&self) -> Decision {
        Decision::Endorse { changes: self.changes.iter().map(|change| change.record).collect() }
    }

    /// One diff for each file. Where its steps no longer lead to the file as it is, they are shown one by one.
    pub fn diffs(&self, worktrees: &Worktrees) -> Vec<FileDiff> {
        let diff = |(path, steps): (&str, Vec<&Step>)| {
            let present = worktrees.read(Path::new(path)).ok().flatten();
            match Net::of(path, present, &steps) {
                Some(Net { hunks, undone }) => FileDiff { undone, ..self.file(path, &hunks) },
                None => self.file(path, steps.into_iter().flatten()),
            }
        };
        self.by_file().into_iter().map(diff).collect()
    }

    pub fn steps(&self) -> Vec<FileDiff> {
        self.by_file().into_iter().map(|(path, steps)| self.file(path, steps.into_iter().flatten())).collect()
    }

    fn by_file(&self) -> BTreeMap<&str, Vec<&Step>> {
        let mut files: BTreeMap<&str, Vec<&Step>> = BTreeMap::new();
        for (path, step) in self.changes.iter().flat_map(|change| &change.files) {
            files.entry(path).or_default().push(step);
        }
        files
    }

    fn file<'a>(&self, path: &str, hunks: impl IntoIterator<Item = &'a Hunk>) -> FileDiff {
        let view = |hunk| HunkView::new(&self.worktree, Digest::default(), hunk, false, false);
        let path = escape(relative(&self.worktree, path));
        FileDiff { path, hunks: hunks.into_iter().map(view).collect(), undone: Vec::new() }
    }
}

impl Logged {
    /// `None` if some of it has been erased, since nobody signs for what they cannot see. A secret file is left out:
    /// the log does not tie it to git, so signing says nothing of it.
    fn of(log: &Reader, record: Digest, change: &Change) -> anyhow::Result<Option<Self>> {
        let mut files = Vec::new();
        for file in change.files.iter().filter(|file| file.git.is_some()) {
            let hunks = file.hunks.iter().map(|sealed| Ok(log.unseal(sealed)?.map(|(hunk, _)| hunk)));
            let Some(step) = hunks.collect::<anyhow::Result<Option<Step>>>()? else { return Ok(None) };
            files.push((file.path.clone(), step));
        }
        Ok(Some(Self { record, files }))
    }
}

fn endorsed(decision: Decision) -> Vec<Digest> {
    if let Decision::Endorse { changes } = decision { changes } else { Vec::new() }
}
