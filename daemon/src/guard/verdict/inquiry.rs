//! Weighs the windows that were open against one file's change.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use approvald_core::settings::{self, Installed};
use approvald_schema::Digest;
use approvald_schema::config::OnBreach;
use approvald_schema::effect::Hazard;
use approvald_schema::event::PROBE_SESSION;
use approvald_schema::hunk::{FileData, apply};

use super::{Accounted, Finding, Verdict, how_it_switches_off};
use crate::guard::by_git::{Git, Hands, Question};
use crate::guard::pending::Pending;
use crate::guard::snapshot::{Snapshot, content, version};
use crate::guard::watch::Watch;
use crate::guard::window::Suspect;
use crate::guard::{expected, meaning};

pub struct Inquiry<'a, 'g> {
    pub watch: &'a Watch,
    pub git: &'a mut Git<'g>,
    pub pending: &'a Pending,
    pub finding: &'a mut Finding,
}

impl<'a, 'g> Inquiry<'a, 'g> {
    /// Sets the finding's verdict. Returns the granted part of it, if it went further than that.
    pub fn conclude(mut self) -> Option<Finding> {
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
        if let Some(how) = how_it_switches_off(path, before.as_ref(), after.as_ref()) {
            // With no agent about, it can only be a person's edit, and they are asked rather than overruled.
            let mut live = self.watch.services.agents.live().into_iter();
            let agent_about = latest.is_some() || live.any(|live| !live.agent.session.starts_with(PROBE_SESSION));
            let breach = Verdict::Breach(format!("it switches the guard off: {how}"));
            return found(if agent_about { breach } else { Verdict::Unattributed }, named.or(latest));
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
