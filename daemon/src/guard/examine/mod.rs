//! Gathers the evidence on a changed file, and has it judged. Nothing here changes anything.

mod evidence;
mod granted;

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use approvald_core::situation::Situation;
use approvald_schema::Digest;
use approvald_schema::effect::Hazard;

use self::evidence::Gatherer;
use super::by_git::{Git, Hands, Question};
use super::changed::Changed;
use super::finding::{self, Evidence, Finding, Offence};
use super::pending::Pending;
use super::seal::Sides;
use super::services::Services;
use super::snapshot::{Snapshot, content, version};
use super::tree::Tree;
use super::{accounted, meaning};
use crate::worktrees::Inventory;

/// One check of some files, which puts each question to git once for them all.
pub struct Examiner<'a> {
    services: &'a Services,
    tree: &'a Tree,
    inventory: &'a Inventory<'a>,
    git: Git<'a>,
    /// By area, the policy where no agent is at work.
    situations: HashMap<PathBuf, Situation>,
}

impl<'a> Examiner<'a> {
    pub fn new(services: &'a Services, tree: &'a Tree, inventory: &'a Inventory<'a>) -> Self {
        Self { services, tree, inventory, git: Git::over(inventory), situations: HashMap::new() }
    }

    /// A file that was changed as approved and then further has two changes, in that order. An error means that
    /// nothing is known yet.
    pub fn examine(
        &mut self,
        path: &Path,
        pending: &Pending,
        now: io::Result<Option<Snapshot>>,
    ) -> Result<Vec<Changed>> {
        let mut changed = Changed::none(path, &pending.windows, self.tree.baseline(path)?);
        let mut changes = Vec::new();
        match (now, &pending.unknowable) {
            (Err(error), _) => changed.finding = Finding::Unchecked(error.to_string()),
            (Ok(after), _) if version(after.as_ref()) != version(changed.before.as_ref()) => {
                changed.after = after;
                changes.extend(granted::take_approved_part(self.services, pending, &mut changed)?);
                if changed.finding == Finding::Unremarkable {
                    self.judge(pending, &mut changed, changes.first())?;
                }
            }
            (Ok(_), Some(why)) => changed.finding = Finding::Unchecked(why.clone()),
            (Ok(after), None) => {
                changed.after = after;
                self.look_for_smuggling(pending, &mut changed)?;
            }
        }
        changes.push(changed);
        changes.iter_mut().try_for_each(|changed| self.complete(pending, changed))?;
        Ok(changes)
    }

    fn situation_at(&mut self, path: &Path) -> &Situation {
        let top = self.tree.top_of(path).to_owned();
        self.situations.entry(top).or_insert_with(|| self.services.situation_at(self.tree, path))
    }

    fn evidence(&mut self, pending: &Pending, changed: &Changed, approved: Option<&Changed>) -> Result<Evidence> {
        let observing = pending.windows.is_empty() && self.situation_at(&changed.path).is_observing();
        let gatherer = Gatherer { services: self.services, tree: self.tree, pending, changed, approved };
        Ok(Evidence { observing, ..gatherer.evidence()? })
    }

    /// `approved` is the part of the change that came before it.
    fn judge(&mut self, pending: &Pending, changed: &mut Changed, approved: Option<&Changed>) -> Result<()> {
        let mut evidence = self.evidence(pending, changed, approved)?;
        if finding::turns_on_git(&evidence) {
            evidence.by_git =
                self.ask_git(pending, changed, |git, question| git.made(question).then_some(()))?.is_some();
        }
        if finding::conclude(&evidence).0.suspects_an_agent() {
            let witnesses = pending.windows.iter().zip(&mut evidence.witnesses);
            let barred = witnesses.filter(|(window, _)| window.was_kept_from(&self.services.home, &changed.path));
            barred.for_each(|(_, witness)| witness.bar());
        }
        let (finding, by) = finding::conclude(&evidence);
        changed.by = by.map(|by| Arc::clone(&pending.windows[by]));
        changed.granted_to.extend(changed.by.clone().filter(|_| matches!(finding, Finding::Granted(_))));
        changed.finding = finding;
        Ok(())
    }

    /// A call can commit a change and then put the file back itself.
    fn look_for_smuggling(&mut self, pending: &Pending, changed: &mut Changed) -> Result<()> {
        let by =
            pending.windows.iter().rposition(|window| window.is_opaque() || window.names(self.tree, &changed.path));
        if let Some(by) = by.filter(|_| self.tree.is_protected(&changed.path))
            && let Some(data) = self.ask_git(pending, changed, Git::smuggled)?
        {
            let evidence = self.evidence(pending, changed, None)?;
            (changed.finding, _) = finding::soften(&evidence, (Finding::Breach(Offence::Smuggled), Some(by)));
            (changed.after, changed.smuggled) = (Some(data.into()), true);
            changed.by = Some(Arc::clone(&pending.windows[by]));
        }
        Ok(())
    }

    /// Adds what recording it takes, so that git fails here if it is going to.
    fn complete(&mut self, pending: &Pending, changed: &mut Changed) -> Result<()> {
        if changed.finding == Finding::Unremarkable {
            return Ok(());
        }
        let path = changed.path.as_path();
        changed.secret = match &changed.by {
            Some(by) => by.situation.is_secret(path),
            None => self.situation_at(path).is_secret(path),
        };
        let sides =
            Sides { path, before: changed.before.as_ref(), after: changed.after.as_ref(), secret: changed.secret };
        let is_disputed = matches!(changed.finding, Finding::Breach(_) | Finding::Unattributed);
        if is_disputed && let (Some(before), Some(after)) = (content(sides.before), content(sides.after)) {
            changed.reach = self.git.reach(path, hands(self.tree, pending, path).since, before, after);
        }
        let is_audited =
            sides.is_audited(self.tree) && !matches!(changed.finding, Finding::Gone | Finding::Unchecked(_));
        if is_audited {
            sides.git_facts(self.inventory);
        }
        // Breaking git must not keep the hook switched off.
        let is_urgent = matches!(changed.finding, Finding::Breach(Offence::SwitchesOff(_)));
        if (is_disputed || is_audited) && !is_urgent { self.check_git(path) } else { Ok(()) }
    }

    fn check_git(&self, path: &Path) -> Result<()> {
        match self.inventory.failure(path) {
            Some(failure) => bail!("{failure}"),
            None => Ok(()),
        }
    }

    fn ask_git<T>(
        &mut self,
        pending: &Pending,
        Changed { path, before, after, .. }: &Changed,
        ask: impl FnOnce(&mut Git<'a>, &Question) -> Option<T>,
    ) -> Result<Option<T>> {
        let (Some(before), Some(after)) = (content(before.as_ref()), content(after.as_ref())) else { return Ok(None) };
        let (tree, windows) = (self.tree, &self.services.windows);
        let question = Question {
            path,
            before,
            after,
            before_by_git: tree.known(path).is_some_and(|known| known.by_git),
            hands: &hands(tree, pending, path),
            accounted: &|bytes| accounted::get(tree, path, Digest::of(bytes)).ok()?,
            busy: &|time| windows.was_busy(time),
        };
        let answer = ask(&mut self.git, &question);
        self.check_git(path).map(|()| answer)
    }
}

fn hands(tree: &Tree, pending: &Pending, path: &Path) -> Hands {
    let windows = || pending.windows.iter();
    let git_parts = || windows().flat_map(|window| window.git_parts());
    Hands {
        since: evidence::began(pending),
        stash: windows().any(|window| window.has_hazard(Hazard::GitStash)),
        other: git_parts().next().is_none()
            || windows().any(|window| window.is_opaque() || window.names(tree, path) || window.names_to_git(path)),
        words: git_parts().flat_map(|part| part.words.iter().skip(1).cloned()).collect(),
        stashes: windows().flat_map(|window| window.stashes.lock().clone()).collect(),
    }
}

/// Whether the file, as it now is, switches the hook off.
pub fn switches_off(services: &Services, tree: &Tree, path: &Path) -> bool {
    let look = || {
        let (before, after) = (tree.baseline(path).ok()?, Snapshot::take(&services.worktrees, path).ok()?);
        meaning::switches_off(&services.home, path, content(before.as_ref())?, content(after.as_ref()).flatten())
    };
    tree.is_protected(path) && !tree.has_gone(tree.top_of(path)) && look().is_some()
}
