//! Notes which windows were open when a file was touched, and decides when to judge the change.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use approvald_schema::Time;

use super::tree::{Sighting, Tree};
use super::window::Window;

/// How long a file must lie still before it is judged without a call's end to go by.
const QUIET: Duration = Duration::from_millis(150);

/// The same for a file that a background command may still be writing.
const QUIET_IN_BACKGROUND: Duration = Duration::from_secs(2);

/// The same for a draft, which is renamed within this time if it is one.
const QUIET_AS_DRAFT: Duration = Duration::from_secs(5);

/// The longest that a change waits for another call that may explain it, or before a failed check is tried again.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// The names under which editors and tools write a file before they rename it into place. Each `%` is a random letter
/// or digit.
const DRAFTS: [&str; 11] = [
    "*.{tmp,temp,new,part,lock,crswap}",
    "*.tmp[.-]*[0-9a-f]",
    "*.tmp*[0-9]",
    "*.[0-9][0-9][0-9][0-9]*[0-9]",
    ".tmp%%%%%%",
    "tmp%%%%%%%%",
    "sed%%%%%%",
    ".*.*.%%%%%%",
    ".goutputstream-%%%%%%",
    "*___jb_{tmp,old}___",
    "*.sb-%%%%%%%%-%%%%%%",
];

fn is_named_as_a_draft(path: &Path) -> bool {
    static PATTERNS: LazyLock<[String; 11]> = LazyLock::new(|| DRAFTS.map(|draft| draft.replace('%', "[0-9A-Za-z_]")));
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    PATTERNS.iter().any(|pattern| fast_glob::glob_match(pattern, name))
}

/// A touched file that has not been judged.
pub struct Pending {
    /// The windows that were open when it was touched.
    pub windows: Vec<Arc<Window>>,
    /// The start of an unwatched period in which it may have changed.
    pub gap: Option<Time>,
    pub unknowable: Option<String>,
    /// It was touched while no window was open.
    pub between_calls: bool,
    pub first: Time,
    last: Instant,
    is_draft: bool,
    /// It has been read since it was last touched, and does not switch the hook off.
    screened: bool,
    failure: Option<Failure>,
}

struct Failure {
    why: String,
    /// Trying again would keep calls waiting, so only time brings that about.
    was_slow: bool,
}

/// What makes it the time to judge.
pub enum Occasion {
    Starting,
    Opening(Arc<Window>),
    Ending(Vec<Arc<Window>>),
    /// The guard is about to write these paths.
    Writing(Vec<PathBuf>),
    Stopping,
}

impl Pending {
    fn new(tree: &Tree, path: &Path) -> Self {
        Self {
            windows: Vec::new(),
            gap: None,
            unknowable: None,
            between_calls: false,
            first: Time::now(),
            last: Instant::now(),
            is_draft: tree.known(path).is_none() && is_named_as_a_draft(path),
            screened: false,
            failure: None,
        }
    }

    pub fn has(&self, window: &Arc<Window>) -> bool {
        self.windows.iter().any(|known| Arc::ptr_eq(known, window))
    }

    pub fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    pub fn may_be_an_agents(&self) -> bool {
        !self.windows.is_empty() || self.gap.is_some()
    }

    fn running(&self) -> impl Iterator<Item = &Arc<Window>> {
        self.windows.iter().filter(|window| window.is_in_foreground())
    }

    fn is_due(&self, tree: &Tree, path: &Path, occasion: &Occasion) -> bool {
        match occasion {
            Occasion::Starting => true,
            Occasion::Writing(paths) => paths.iter().any(|wanted| wanted == path),
            _ if self.failure.as_ref().is_some_and(|failure| failure.was_slow) => false,
            Occasion::Stopping => self.running().next().is_none(),
            Occasion::Opening(window) if self.has(window) || !window.covers(tree, path) => false,
            Occasion::Opening(window) => {
                window.names(tree, path) || self.is_rivalled(path, window) || !self.is_in_hand(tree, path)
            }
            Occasion::Ending(windows) => {
                let ours: Vec<&Arc<Window>> = windows.iter().filter(|window| self.has(window)).collect();
                let answers_for_it = |window: &&Arc<Window>| window.run().is_some() || window.names(tree, path);
                !ours.is_empty()
                    && !self.awaits_a_grant(tree, path)
                    && (ours.iter().any(answers_for_it) || !self.is_in_hand(tree, path))
            }
        }
    }

    /// Whether someone is known to be writing the file, and is left to finish.
    fn is_in_hand(&self, tree: &Tree, path: &Path) -> bool {
        // An editing tool writes its draft beside its file, under a name of its own choice.
        let may_be_its_draft = |window: &Window| {
            window.is_edit()
                && tree.known(path).is_none()
                && window.assessment.paths().any(|edited| edited.parent() == path.parent())
        };
        self.is_draft
            || self.running().any(|window| window.names(tree, path) || window.runs_git() || may_be_its_draft(window))
    }

    fn awaits_a_grant(&self, tree: &Tree, path: &Path) -> bool {
        let mut approved = self.running().filter(|window| !window.approval.grants.is_empty());
        approved.any(|window| window.names(tree, path) || window.names_to_git(path))
    }

    /// What an approved command has written is settled before another agent's program can add to it.
    fn is_rivalled(&self, path: &Path, opening: &Window) -> bool {
        let showed_it = |window: &Window| window.approval.shown.as_ref().is_some_and(|shown| shown.is_about(path));
        self.running().any(|window| showed_it(window) && opening.is_rival_of(window) && opening.is_opaque())
    }

    /// How long the file must lie still before it is judged by time. `None` if a call's end will come.
    fn patience(&self) -> Option<Duration> {
        let open = self.windows.iter().filter(|window| !window.closed.is_up()).count();
        match (self.running().count(), open) {
            _ if self.failure.is_some() => Some(LONGEST_WAIT),
            (0, _) if self.is_draft => Some(QUIET_AS_DRAFT),
            (0, 0) => Some(QUIET),
            (0, _) => Some(QUIET_IN_BACKGROUND),
            _ => (open < self.windows.len()).then_some(LONGEST_WAIT),
        }
    }

    fn needs_screening(&self) -> bool {
        !self.screened && self.failure.is_none()
    }
}

/// A site's pending files.
#[derive(Default)]
pub struct Backlog(BTreeMap<PathBuf, Pending>);

impl Backlog {
    pub fn iter(&self) -> impl Iterator<Item = (&PathBuf, &Pending)> {
        self.0.iter()
    }

    pub fn get(&self, path: &Path) -> Option<&Pending> {
        self.0.get(path)
    }

    /// Takes in the tree's sightings. `open` are the windows as of the events so far, and `begun` are later ones
    /// whose writes a scan may have come across already.
    pub fn take_sightings(&mut self, tree: &mut Tree, open: &[Arc<Window>], begun: &[Arc<Window>]) {
        for (path, sighting) in std::mem::take(&mut tree.sightings) {
            if !tree.territory.holds(&path) {
                continue;
            }
            let is_new = tree.unsettled.insert(path.clone());
            let covers = |window: &&Arc<Window>| window.covers(tree, &path);
            let mut windows: Vec<&Arc<Window>> = open.iter().filter(covers).collect();
            let pending = self.0.entry(path.clone()).or_insert_with(|| Pending::new(tree, &path));
            pending.between_calls |= windows.is_empty() && (is_new || sighting == Sighting::Touched);
            windows.extend(begun.iter().filter(|_| sighting != Sighting::Touched).filter(covers));
            for window in windows {
                if !pending.has(window) {
                    pending.windows.push(Arc::clone(window));
                }
            }
            let unseen = open.iter().chain(begun).find(|window| window.ground.is_unseen);
            pending.gap = pending.gap.or(unseen.map(|window| window.opened));
            (pending.last, pending.screened) = (Instant::now(), false);
            match sighting {
                Sighting::Touched | Sighting::Found => {}
                Sighting::Gap(since) => _ = pending.gap.get_or_insert(since),
                Sighting::Unknowable(why) => pending.unknowable = Some(why),
            }
        }
    }

    /// The call began before its window opened, so what has changed just now may be its doing.
    pub fn note_late(&mut self, tree: &Tree, window: &Window) {
        let covered = self.0.iter_mut().filter(|(path, _)| window.covers(tree, path));
        covered.for_each(|(_, pending)| _ = pending.gap.get_or_insert(window.opened));
    }

    /// The files whose time has come. One that `switches_off` the hook waits for no call.
    pub fn due(&mut self, tree: &Tree, occasions: &[Occasion], switches_off: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
        let mut due = Vec::new();
        for (path, pending) in &mut self.0 {
            let still = pending.last.elapsed();
            let to_screen = pending.needs_screening() && still >= QUIET;
            pending.screened |= to_screen;
            if occasions.iter().any(|occasion| pending.is_due(tree, path, occasion))
                || pending.patience().is_some_and(|patience| still >= patience)
                || (to_screen && switches_off(path))
            {
                due.push(path.clone());
            }
        }
        due
    }

    pub fn next_due(&self) -> Option<Instant> {
        let due =
            |pending: &Pending| Some(pending.last + pending.needs_screening().then_some(QUIET).or(pending.patience())?);
        self.0.values().filter_map(due).min()
    }

    pub fn remove(&mut self, tree: &mut Tree, path: &Path) {
        self.0.remove(path);
        tree.unsettled.remove(path);
    }

    /// Its check is tried again later.
    pub fn fail(&mut self, path: &Path, why: String, was_slow: bool) {
        if let Some(pending) = self.0.get_mut(path) {
            (pending.failure, pending.last) = (Some(Failure { why, was_slow }), Instant::now());
        }
    }

    pub fn failure_of(&self, path: &Path) -> Option<&str> {
        Some(&self.0.get(path)?.failure.as_ref()?.why)
    }

    pub fn any_failure(&self) -> Option<&str> {
        self.0.keys().find_map(|path| self.failure_of(path))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_a_program_would_read_is_no_drafts() {
        let drafts = ["ci.yml.tmp.123.456", ".tmpA1b2C3", "sedX9k2Lq", ".ci.yml.Zx81Qa", "..env.Zx81Qa", "tmp3k_9x1ab"];
        let others = [".env.docker", ".tmp.yml", ".a.bc.yml", "sedab.yml", "tmpabcd.yml", "ci.tmp.yml", "pre-push"];
        assert_eq!(drafts.map(|name| is_named_as_a_draft(Path::new(name))), [true; 6]);
        assert_eq!(others.map(|name| is_named_as_a_draft(Path::new(name))), [false; 7]);
    }
}
