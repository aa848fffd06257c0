//! From a call's effects to the places whose content it destroys.

use std::path::{Path, PathBuf};

use approvald_classifier::judge::{Judge, Tier};
use approvald_classifier::{FileKind, Machine, Repo};
use approvald_schema::call::{Action, Call};
use approvald_schema::effect::{Effect, Part, Writing};

use crate::RealMachine;
use crate::machine::real_paths;

/// A database is written a record at a time, and a copy before each write would crowd all else out of the store.
const DATABASE_ENDINGS: [&str; 4] = ["db", "sqlite", "sqlite3", "duckdb"];

/// In a part with more effects, moves are not told from deletions: that takes a look at each pair.
const MAX_MOVES: usize = 3_000;

#[derive(Clone, Debug)]
pub struct Target {
    /// A file, or a folder with all that it holds.
    pub path: PathBuf,
    pub way: Way,
    /// If not, the content may well survive, so it is saved only as far as that is cheap.
    pub certain: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    Deleted,
    Overwritten,
    /// Git throws it away, and any staged version with it.
    Discarded,
}

/// Whose work is saved, for one agent.
pub struct Reach<'a> {
    pub machine: &'a RealMachine,
    pub workspace: &'a Path,
    pub judge: Judge<'a>,
}

impl Reach<'_> {
    /// `edits_in_place` is false for a host's editing tool, whose call spells out the text that it replaces.
    pub fn targets(&self, parts: &[Part], edits_in_place: bool) -> Vec<Target> {
        let mut targets = Vec::new();
        for (index, part) in parts.iter().enumerate() {
            for effect in &part.effects {
                let Some((paths, way, certain)) = self.destroyed(effect, edits_in_place) else { continue };
                for path in paths {
                    let certain = certain && !(way == Way::Deleted && is_moved(path, part, &parts[index + 1..]));
                    let reached = self.taken(effect, path).into_iter().filter_map(|path| self.reached(path, way));
                    targets.extend(reached.map(|path| Target { path, way, certain }));
                }
            }
        }
        targets
    }

    /// The paths that the effect destroys, how, and whether that is certain.
    fn destroyed<'e>(&self, effect: &'e Effect, edits_in_place: bool) -> Option<(&'e [PathBuf], Way, bool)> {
        let (path, way, certain) = match effect {
            Effect::Discard { paths, .. } | Effect::Endanger { paths, certain: true } => {
                return Some((paths, Way::Discarded, true));
            }
            Effect::Endanger { paths, certain: false } => return Some((paths, Way::Overwritten, false)),
            Effect::Delete { path, .. } => (path, Way::Deleted, true),
            Effect::Write { path, how: Writing::Overwrite, .. } => (path, Way::Overwritten, true),
            Effect::Write { path, tree, how: Writing::Modify } if edits_in_place && !is_bookkeeping(path) => {
                (path, Way::Overwritten, !*tree)
            }
            _ => return None,
        };
        Some((std::slice::from_ref(path), way, certain))
    }

    /// The real paths that the effect on `spelt` takes. Names that are not UTF-8 can read the same, and the classifier
    /// has then looked at only one of them. So it may have taken a folder for a file, or a file for the folder above.
    fn taken(&self, effect: &Effect, spelt: &Path) -> Vec<PathBuf> {
        let mut paths = real_paths(spelt);
        if paths.len() == 1 {
            paths.retain(|path| !self.spares(effect, path));
        }
        let above = spelt.parent().map(real_paths).filter(|alike| alike.len() > 1).unwrap_or_default();
        paths.extend(above.into_iter().filter(|path| self.machine.kind(path) != Some(FileKind::Dir)));
        paths
    }

    /// A program that expects a file leaves a folder alone.
    fn spares(&self, effect: &Effect, path: &Path) -> bool {
        matches!(effect, Effect::Delete { tree: false, .. } | Effect::Write { tree: false, .. })
            && self.machine.kind(path) == Some(FileKind::Dir)
    }

    /// What of `path` is saved: all that lies in the workspace or in a worktree, but nothing in a scratch folder.
    fn reached(&self, path: PathBuf, way: Way) -> Option<PathBuf> {
        let is_in_git = || Repo::holding(self.machine, &path).is_some();
        if way == Way::Discarded && is_in_git() {
            return Some(path);
        }
        self.machine.kind(&path).filter(|kind| *kind != FileKind::Special)?;
        if self.workspace.starts_with(&path) {
            return Some(self.workspace.to_owned());
        }
        let is_reached = match self.judge.place(&path).tier {
            Tier::Workspace => true,
            Tier::Scratch => false,
            Tier::External | Tier::Sensitive => path.starts_with(self.workspace) || is_in_git(),
        };
        is_reached.then_some(path)
    }
}

pub fn edits_in_place(call: &Call) -> bool {
    !matches!(call.action, Action::Edit { .. })
}

/// Whether programs rewrite the file all day without losing anything of it.
fn is_bookkeeping(path: &Path) -> bool {
    path.extension().is_some_and(|ending| DATABASE_ENDINGS.iter().any(|known| ending == *known))
        || path.iter().any(|name| name == ".git")
}

/// Whether the part puts the content of `path` elsewhere, as `mv` and `gzip` do, and no `later` part can destroy it.
fn is_moved(path: &Path, part: &Part, later: &[Part]) -> bool {
    let is_read = |effect: &Effect| matches!(effect, Effect::Read { path: read, .. } if read == path);
    let writes = |effect: &Effect| matches!(effect, Effect::Write { .. });
    let destroys = |effect: &Effect| match effect {
        Effect::Delete { path: gone, .. } | Effect::Write { path: gone, how: Writing::Overwrite, .. } => {
            let overlaps = |new: &Path| new.starts_with(gone) || gone.starts_with(new);
            part.effects.iter().any(|effect| matches!(effect, Effect::Write { path, .. } if overlaps(path)))
        }
        _ => matches!(effect, Effect::Discard { .. } | Effect::Endanger { .. }),
    };
    part.effects.len() <= MAX_MOVES
        && part.effects.iter().any(is_read)
        && part.effects.iter().any(writes)
        && !later.iter().flat_map(|part| &part.effects).any(destroys)
}
