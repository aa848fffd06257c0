//! What to make of one changed file.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::Result;
use approvald_hook::settings::{self, Installed};
use approvald_schema::config::OnBreach;
use approvald_schema::effect::Hazard;
use approvald_schema::hunk::{FileData, Mode, apply};
use approvald_schema::{Digest, Time};
use serde::{Deserialize, Serialize};

use super::by_git::{Git, Hands, Question, Reach};
use super::memory::Fact;
use super::snapshot::{Snapshot, content, version};
use super::watch::{Pending, Watch};
use super::window::Suspect;
use super::{expected, meaning};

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
    /// With the reason, as it completes "The change was put back because …".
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
        let (mut git, mut findings) = (Git::new(&self.services.worktrees), Vec::new());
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

struct Inquiry<'a, 'g> {
    watch: &'a Watch,
    git: &'a mut Git<'g>,
    pending: &'a Pending,
    finding: &'a mut Finding,
}

impl<'a, 'g> Inquiry<'a, 'g> {
    /// Sets the finding's verdict. Returns the granted part of it, if it went further than that.
    fn conclude(mut self) -> Option<Finding> {
        if version(self.finding.before.as_ref()) == version(self.finding.after.as_ref()) {
            self.look_for_smuggling();
            return None;
        }
        let granted = self.granted_edit();
        if self.finding.verdict == Verdict::Unremarkable {
            let (verdict, by) = self.decide(granted.as_ref().and_then(|granted| granted.by.as_ref()));
            (self.finding.verdict, self.finding.by) = (self.soften(verdict, by.as_deref()), by);
        }
        let Finding { path, before, after, verdict, .. } = &*self.finding;
        if matches!(verdict, Verdict::Breach(_) | Verdict::Unattributed)
            && let (Some(before), Some(after)) = (content(before.as_ref()), content(after.as_ref()))
        {
            self.finding.reach = self.git.reach(path, self.hands().since, before, after);
        }
        granted
    }

    fn suspects(&self) -> impl DoubleEndedIterator<Item = &'a Arc<Suspect>> + use<'a> {
        self.pending.suspects.iter()
    }

    fn names(&self, suspect: &Suspect) -> bool {
        suspect.names(&self.watch.tree, &self.finding.path, self.pending.first)
    }

    /// Git runs hooks and rewrites the checkout, so only an editing tool and plain file commands are ruled out.
    fn could_write(&self, suspect: &Suspect) -> bool {
        suspect.is_opaque() || self.names(suspect) || suspect.git_parts().next().is_some()
    }

    /// Takes the approved hunks of the windows' edits as made, where the file shows that they were.
    fn granted_edit(&mut self) -> Option<Finding> {
        let Finding { path, before, after, .. } = &*self.finding;
        let start = content(before.as_ref())?.cloned();
        let is_there = |expected: &Option<FileData>| match (expected, after) {
            (Some(expected), Some(after)) => {
                let mode = if before.is_some() {
                    after.version.mode == expected.mode
                } else {
                    after.version.mode.git() == expected.mode.git()
                };
                mode && after.version.digest == Digest::of(&expected.bytes)
            }
            (expected, after) => expected.is_none() && after.is_none(),
        };
        let made = |suspect: &Suspect, file: &Option<FileData>| apply(file.as_ref(), suspect.edits.lock().get(path)?);
        let alone = self.suspects().find_map(|suspect| Some((vec![suspect], made(suspect, &start).filter(is_there)?)));
        let (editors, expected) = alone.unwrap_or_else(|| {
            self.suspects().fold((Vec::new(), start), |(mut editors, file), suspect| match made(suspect, &file) {
                Some(next) => {
                    editors.push(suspect);
                    (editors, next)
                }
                None => (editors, file),
            })
        });
        let by = Arc::clone(editors.last()?);
        let exact = is_there(&expected);
        // A tool that never ran wrote nothing, and the difference is someone else's.
        if !exact && !editors.iter().all(|editor| editor.ran.load(Ordering::Relaxed)) {
            return None;
        }
        editors.iter().for_each(|editor| _ = editor.edits.lock().remove(path));
        let verdict = Verdict::Granted(editors.iter().flat_map(|editor| editor.grants.clone()).collect());
        if exact {
            (self.finding.verdict, self.finding.by) = (verdict, Some(by));
            return None;
        }
        let (after, path, suspects) = (expected.map(Snapshot::from), path.clone(), self.finding.suspects.clone());
        let before = std::mem::replace(&mut self.finding.before, after.clone());
        Some(Finding { path, before, after, verdict, by: Some(by), suspects, ..*self.finding })
    }

    fn decide(&mut self, editor: Option<&Arc<Suspect>>) -> (Verdict, Option<Arc<Suspect>>) {
        let found = |verdict, by: Option<&Arc<Suspect>>| (verdict, by.cloned());
        let latest = self.suspects().rev().find(|suspect| self.could_write(suspect)).or(self.suspects().next_back());
        if let Some(by) = self.suspects().find(|suspect| self.was_approved(suspect)) {
            return found(Verdict::Granted(by.grants.clone()), Some(by));
        }
        if editor.is_some() && !self.finding.protected && self.bound().is_none() {
            return found(Verdict::Unremarkable, None);
        }
        if let Some(verdict) = self.excused() {
            return found(verdict, latest);
        }
        // An editing tool that has not run has written nothing.
        let acted = |suspect: &Suspect| !suspect.is_edit || suspect.is_open() || suspect.ran.load(Ordering::Relaxed);
        let named = self.suspects().rev().find(|suspect| self.names(suspect) && acted(suspect));
        let Finding { path, before, after, protected, .. } = &*self.finding;
        let permitting = |suspect: &'a Arc<Suspect>| Some((suspect.situation.permitted_by(path)?, suspect));
        let able = self
            .suspects()
            .rev()
            .filter(|suspect| named.is_none_or(|_| self.names(suspect)) && self.could_write(suspect));
        let able: Vec<&Arc<Suspect>> = able.collect();
        let in_a_run = self.suspects().any(|suspect| {
            suspect.run().is_some_and(|run| !run.report_only) && suspect.situation.permitted_by(path).is_none()
        });
        if let Some((source, by)) = able.iter().copied().filter(|_| !in_a_run || named.is_some()).find_map(permitting) {
            return found(Verdict::Permitted(source), Some(by));
        }
        if !protected && (self.bound().is_none() || able.iter().any(|suspect| self.is_free(suspect))) {
            return found(Verdict::Unremarkable, None);
        }
        if let Some(how) = how_it_switches_off(path, before.as_ref(), after.as_ref())
            .filter(|_| self.pending.gap.is_none() || latest.is_some())
        {
            return found(Verdict::Breach(format!("it switches the guard off: {how}")), named.or(latest));
        }
        if self.pending.suspects.is_empty() && self.pending.gap.is_none() {
            return found(Verdict::Adopted, None);
        }
        if self.ask_git(|git, question| git.made(question).then_some(())).is_some() {
            return found(Verdict::Git, latest);
        }
        let path = &self.finding.path;
        let runs_there = |suspect: &&Arc<Suspect>| {
            suspect.run().is_some() && suspect.areas.iter().any(|area| path.starts_with(area))
        };
        let strict =
            |suspect: &&Arc<Suspect>| self.could_write(suspect) && suspect.situation.on_breach() >= OnBreach::Restore;
        let breach = |why: &str, by| found(Verdict::Breach(why.to_owned()), by);
        if editor.is_some() {
            breach("it goes beyond what was approved", editor)
        } else if let Some(by) = named.or_else(|| self.suspects().find(|suspect| suspect.names_to_git(path))) {
            breach("the call names the file, and no approval covers it", Some(by))
        } else if let Some(run) = self.suspects().rev().find(runs_there) {
            breach("the role may not write it", latest.filter(|latest| !self.is_free(latest)).or(Some(run)))
        } else if let Some(by) = self.suspects().rev().find(strict) {
            breach("it happened during the call, and no approval covers it", Some(by))
        } else {
            found(Verdict::Unattributed, latest)
        }
    }

    fn was_approved(&self, suspect: &Suspect) -> bool {
        let Finding { path, before, after, .. } = &*self.finding;
        if suspect.grants.is_empty() {
            return false;
        }
        let (before, after) = (before.as_ref().map(Snapshot::whole), after.as_ref().map(Snapshot::whole));
        suspect.was_approved_to_write(path, before.as_ref(), after.as_ref())
            || (suspect.has_hazard(Hazard::GitConfig) && meaning::is_git_config(path))
            || (suspect.has_hazard(Hazard::Unguard) && !suspect.is_opaque() && suspect.situation.is_own(path))
    }

    /// A window that could have made the change, under a role that may not.
    fn bound(&self) -> Option<&'a Arc<Suspect>> {
        self.suspects().find(|suspect| self.could_write(suspect) && self.is_outside_role(suspect))
    }

    fn is_outside_role(&self, suspect: &Suspect) -> bool {
        let path = &self.finding.path;
        // A linked worktree inside the workspace belongs to whoever works there.
        let apart = || {
            let repo = self.watch.services.worktrees.repo(path);
            repo.is_some_and(|repo| repo.git_dir != repo.common_dir && !suspect.areas.contains(&repo.root))
        };
        suspect.situation.judge().place(path).outside_role().is_some() && (suspect.run().is_some() || !apart())
    }

    /// Whether it may write the file, and is not merely the call that started a run.
    fn is_free(&self, suspect: &Suspect) -> bool {
        let started_a_run = || self.suspects().filter_map(|other| other.run()).any(|run| run.was_started_by(suspect));
        suspect.situation.judge().place(&self.finding.path).outside_role().is_none()
            && suspect.run().is_none()
            && !started_a_run()
    }

    /// A change that needs no approval whoever made it.
    fn excused(&self) -> Option<Verdict> {
        let (Finding { path, before, after, protected, .. }, Watch { services, tree, .. }) =
            (&*self.finding, self.watch);
        let permitted = |why: &str| Some(Verdict::Permitted(why.to_owned()));
        if !protected {
            return None;
        }
        if expected::take(&services.home, path, after.as_ref().map(|after| after.version.digest)) {
            return permitted("announced by approvald setup or uninstall");
        }
        let is_the_hook = || {
            Installed::read(&services.home)
                .ok()
                .flatten()
                .is_some_and(|installed| settings::same_file(&installed.hook, path))
        };
        if self.pending.suspects.is_empty() && is_the_hook() {
            return Some(Verdict::Adopted);
        }
        let appeared = || tree.scope.areas().get(&tree.scope.protecting(path)?.top)?.appeared;
        if before.is_none()
            && appeared().is_some_and(|appeared| appeared >= self.hands().since)
            && self.bound().is_none()
        {
            return Some(Verdict::Unremarkable);
        }
        if after.is_none() && self.watch.removed_worktree(path, &self.pending.suspects).is_some() {
            return permitted("its whole worktree was removed");
        }
        let by_git =
            self.pending.suspects.is_empty() || self.suspects().any(|suspect| suspect.git_parts().next().is_some());
        permitted(meaning::harmless(
            &services.worktrees,
            path,
            content(before.as_ref())?,
            content(after.as_ref())?,
            by_git,
        )?)
    }

    /// In observe mode, and for a run that only reports, nothing is put back and nobody is asked.
    fn soften(&self, verdict: Verdict, by: Option<&Suspect>) -> Verdict {
        let runs = || self.suspects().filter_map(|suspect| suspect.run());
        let only_reports = runs().next().is_some() && runs().all(|run| run.report_only);
        let by_the_run = by.is_some_and(|by| by.run().is_some());
        match verdict {
            Verdict::Breach(_) | Verdict::Unattributed if only_reports && !self.finding.protected => {
                Verdict::Observed("the run only reports")
            }
            Verdict::Breach(_) if only_reports && by_the_run => Verdict::Unattributed,
            Verdict::Breach(_) | Verdict::Unattributed if runs().next().is_none() && self.is_observing(by) => {
                Verdict::Observed("observe mode")
            }
            verdict => verdict,
        }
    }

    fn is_observing(&self, by: Option<&Suspect>) -> bool {
        by.map_or_else(|| self.watch.situation_at(&self.finding.path).is_observing(), |by| by.assessment.observing)
    }

    /// A call can commit a change and then put the file back itself.
    fn look_for_smuggling(&mut self) {
        let by = self.suspects().rev().find(|suspect| suspect.is_opaque() || self.names(suspect));
        if let Some(by) = by.filter(|_| self.finding.protected)
            && let Some(data) = self.ask_git(Git::smuggled)
        {
            let verdict = Verdict::Breach("no approval covers it".to_owned());
            let before = content(self.finding.before.as_ref()).flatten();
            self.finding.reach = self.git.reach(&self.finding.path, by.opened, before, Some(&data));
            (self.finding.after, self.finding.smuggled) = (Some(data.into()), true);
            (self.finding.verdict, self.finding.by) = (self.soften(verdict, Some(by)), Some(Arc::clone(by)));
        }
    }

    fn hands(&self) -> Hands {
        let began = self.suspects().map(|suspect| suspect.opened).chain(self.pending.gap).min();
        let git_parts = || self.suspects().flat_map(|suspect| suspect.git_parts());
        let git = git_parts().next().is_some();
        Hands {
            since: began.unwrap_or_default(),
            stash: self.suspects().any(|suspect| suspect.has_hazard(Hazard::GitStash)),
            other: !git
                || self.suspects().any(|suspect| {
                    suspect.is_opaque() || self.names(suspect) || suspect.names_to_git(&self.finding.path)
                }),
            words: git_parts().flat_map(|part| part.words.iter().skip(1).cloned()).collect(),
            stashes: self.suspects().flat_map(|suspect| suspect.stashes.clone()).collect(),
        }
    }

    fn ask_git<T>(&mut self, ask: impl FnOnce(&mut Git<'g>, &Question) -> Option<T>) -> Option<T> {
        let (hands, Finding { path, before, after, .. }, watch) = (self.hands(), &*self.finding, self.watch);
        let verdict =
            |bytes: &[u8]| Some(watch.tree.memory.get::<Accounted>(Accounted::key(path, Digest::of(bytes))).ok()??.0);
        let question = Question {
            path,
            before: content(before.as_ref())?,
            after: content(after.as_ref())?,
            before_by_git: watch.tree.known(path).is_some_and(|known| known.by_git),
            hands: &hands,
            verdict: &verdict,
            busy: &|time| watch.was_busy(time),
        };
        ask(self.git, &question)
    }
}
