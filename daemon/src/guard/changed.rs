//! One file's change, with what the guard made of it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use approvald_schema::Digest;
use approvald_schema::wire::{Fate, Touch, Touched};

use super::by_git::Reach;
use super::finding::Finding;
use super::snapshot::Snapshot;
use super::window::{Run, Window};

/// Why each file that could not be replaced was not.
pub type Failures = BTreeMap<PathBuf, String>;

#[derive(Clone)]
pub struct Changed {
    pub path: PathBuf,
    pub before: Option<Snapshot>,
    pub after: Option<Snapshot>,
    pub finding: Finding,
    /// The window that it is put down to.
    pub by: Option<Arc<Window>>,
    /// Every window that was open.
    pub windows: Vec<Arc<Window>>,
    /// The windows whose approvals it uses.
    pub granted_to: Vec<Arc<Window>>,
    pub secret: bool,
    pub reach: Option<Reach>,
    /// `after` is only in git's index or a commit, and the file itself is as it was.
    pub smuggled: bool,
}

impl Changed {
    /// One of which nothing is known.
    pub fn unchecked(path: &Path, windows: &[Arc<Window>], why: String) -> Self {
        Self { finding: Finding::Unchecked(why), ..Self::none(path, windows, None) }
    }

    /// The file is as it was.
    pub fn none(path: &Path, windows: &[Arc<Window>], content: Option<Snapshot>) -> Self {
        Self {
            path: path.into(),
            before: content.clone(),
            after: content,
            finding: Finding::Unremarkable,
            by: windows.last().cloned(),
            windows: windows.to_vec(),
            granted_to: Vec::new(),
            secret: false,
            reach: None,
            smuggled: false,
        }
    }

    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.windows.iter().filter_map(|window| window.run())
    }

    /// Adds it to the reports of the runs that it happened in. Of a path's several changes, the gravest counts.
    pub fn report(&self, outcome: Fate, note: Option<String>, request: Option<Digest>) {
        let change = match (&self.before, &self.after) {
            (None, _) => Touch::Created,
            (_, None) => Touch::Deleted,
            _ => Touch::Modified,
        };
        for run in self.runs() {
            let mut touched = run.touched.lock();
            let earlier = touched.get(&self.path);
            if earlier.is_none_or(|earlier| earlier.outcome <= outcome) {
                let created =
                    earlier.is_some_and(|earlier| earlier.change == Touch::Created) && change == Touch::Modified;
                let (path, change) =
                    (self.path.to_string_lossy().into_owned(), if created { Touch::Created } else { change });
                touched.insert(self.path.clone(), Touched { path, change, outcome, note: note.clone(), request });
            }
        }
    }
}
