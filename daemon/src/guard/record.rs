//! Acts on the findings of one check: logs them, puts breaches back, and tells the agents.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use approvald_core::saved::Cause;
use approvald_core::situation::Situation;
use approvald_log::Sealer;
use approvald_schema::Digest;
use approvald_schema::config::OnBreach;
use approvald_schema::event::Agent;
use approvald_schema::record::{Accounting, Body, Change};
use approvald_schema::request::{FileChange, Origin, Topic};
use approvald_schema::wire::Fate;

use super::plan::{Failures, Plan};
use super::snapshot::{Snapshot, content, version};
use super::verdict::{Accounted, Finding, Verdict};
use super::watch::Watch;
use super::window::Suspect;
use super::words;
use crate::worktrees::Inventory;
use crate::{hunks, text};

/// Findings that go into one record.
pub struct Group {
    pub origin: Origin,
    pub by: Option<Arc<Suspect>>,
    pub verdict: Verdict,
    pub findings: Vec<Finding>,
    situation: Situation,
}

impl Group {
    pub fn is_secret(&self, path: &Path) -> bool {
        self.situation.is_secret(path)
    }
}

impl Watch {
    pub fn record(&mut self, findings: Vec<Finding>) -> Result<()> {
        let mut groups: Vec<Group> = Vec::new();
        let mut removed: Vec<PathBuf> = Vec::new();
        for finding in findings {
            if finding.after.is_none() && matches!(finding.verdict, Verdict::Permitted(_)) {
                removed.extend(
                    self.removed_worktree(&finding.path, &finding.suspects).filter(|top| !removed.contains(top)),
                );
            }
            if finding.verdict == Verdict::Unremarkable {
                let same = version(finding.before.as_ref()) == version(finding.after.as_ref());
                let by_git = same && self.tree.known(&finding.path).is_some_and(|known| known.by_git);
                self.tree.accept(&finding.path, finding.after.as_ref(), by_git)?;
                continue;
            }
            let top = finding.by.is_none().then(|| self.top_of(&finding.path));
            let fits = |group: &&mut Group| {
                group.verdict == finding.verdict
                    && group.by.as_ref().map(Arc::as_ptr) == finding.by.as_ref().map(Arc::as_ptr)
                    && top.as_ref().is_none_or(|top| Path::new(&group.origin.worktree) == top)
            };
            match groups.iter_mut().find(fits) {
                Some(group) => group.findings.push(finding),
                None => groups.push(self.group(finding)),
            }
        }
        // What was granted comes before a breach that went on from there.
        groups.sort_by_key(|group| !matches!(group.verdict, Verdict::Granted(_)));
        for group in groups {
            match &group.verdict {
                Verdict::Breach(why) => self.put_back(&group, why)?,
                Verdict::Unattributed => self.put_to_a_person(&group)?,
                _ => self.take_note(&group)?,
            }
        }
        removed.iter().try_for_each(|top| self.tree.remove_area(top))
    }

    fn group(&self, finding: Finding) -> Group {
        let worktrees = &self.services.worktrees;
        let (origin, situation) = match &finding.by {
            Some(by) => (by.origin(), by.situation.clone()),
            None => {
                let top = self.top_of(&finding.path);
                let (worktree, branch) = (top.to_string_lossy().into_owned(), worktrees.branch(&top));
                (Origin { agent: None, worktree, branch, roles: Vec::new() }, self.situation_at(&finding.path))
            }
        };
        Group { origin, by: finding.by.clone(), verdict: finding.verdict.clone(), findings: vec![finding], situation }
    }

    /// The area that a path belongs to, or else the home.
    fn top_of(&self, path: &Path) -> PathBuf {
        let scope = &self.tree.scope;
        let top = scope.area_of(path).map(|(top, _)| top).or_else(|| Some(&scope.protecting(path)?.top));
        top.unwrap_or(&scope.home).to_owned()
    }

    /// The policy that holds for a path when no agent is at work.
    pub fn situation_at(&self, path: &Path) -> Situation {
        self.services.policies.situation_at(&self.top_of(path), None)
    }

    /// The worktree that held `path`, if all of it is gone. An agent's own repository never counts.
    pub fn removed_worktree(&self, path: &Path, suspects: &[Arc<Suspect>]) -> Option<PathBuf> {
        let (top, area) = self.tree.scope.area_of(path)?;
        let is_linked = area.git_dirs.first().is_some_and(|dir| !dir.starts_with(top));
        let is_own = suspects.iter().any(|suspect| suspect.situation.workspace() == top);
        let is_gone = self.services.worktrees.list(top).is_ok_and(|entries| entries.is_empty());
        (is_gone && (is_linked || !is_own)).then(|| top.to_owned())
    }

    pub fn seal_file(
        &self,
        sealer: &mut Sealer,
        inventory: &Inventory<'_>,
        path: &Path,
        before: Option<&Snapshot>,
        after: Option<&Snapshot>,
        secret: bool,
    ) -> Result<FileChange> {
        let kept = |snapshot: Option<&Snapshot>| snapshot.map(|snapshot| snapshot.clone().for_keeping(path));
        let (before, after) = (kept(before), kept(after));
        let (old, new) = (before.as_ref().map(Snapshot::shown), after.as_ref().map(Snapshot::shown));
        let holds_a_credential = || {
            let mut texts = [&old, &new].into_iter().flatten().map(|data| String::from_utf8_lossy(&data.bytes));
            super::meaning::is_git_config(path) && texts.any(|config| text::mask(&config) != config)
        };
        let secret = secret || holds_a_credential();
        // An audit follows only protected files.
        let git = match (content(before.as_ref()), content(after.as_ref())) {
            (Some(before), Some(after)) if !secret && self.tree.is_protected(path) => {
                inventory.facts(path, before, after)
            }
            _ => None,
        };
        hunks::seal(sealer, &path.to_string_lossy(), hunks::diff(old.as_ref(), new.as_ref()), secret, git)
    }

    fn change_record(
        &self,
        group: &Group,
        outcome: Accounting,
        under: Vec<Digest>,
        note: Option<String>,
    ) -> Result<(Body, Sealer)> {
        let mut sealer = Sealer::default();
        let inventory = Inventory::new(&self.services.worktrees, group.findings.iter().map(|found| &found.path));
        let seal = |found: &Finding| {
            self.seal_file(
                &mut sealer,
                &inventory,
                &found.path,
                found.before.as_ref(),
                found.after.as_ref(),
                group.is_secret(&found.path),
            )
        };
        let files = group.findings.iter().map(seal).collect::<Result<_>>()?;
        Ok((Body::Change(Change { origin: group.origin.clone(), outcome, files, under, note }), sealer))
    }

    /// Remembers whether git may bring this content back. Once accounted for, it stays so.
    pub fn account(&self, path: &Path, content: Option<&Snapshot>, accounted: bool) -> Result<()> {
        let Some(content) = content.filter(|_| self.tree.is_protected(path)) else { return Ok(()) };
        let key = Accounted::key(path, content.version.digest);
        if accounted || self.tree.memory.get::<Accounted>(&key)?.is_none() {
            self.tree.memory.put(key, &Accounted(accounted))?;
        }
        Ok(())
    }

    /// What a file held before a change was accounted for, unless it is known not to have been.
    fn account_for_before(&self, found: &Finding) -> Result<()> {
        let Some(before) = &found.before else { return Ok(()) };
        let known = self.tree.memory.get::<Accounted>(Accounted::key(&found.path, before.version.digest))?;
        if known.is_none() { self.account(&found.path, Some(before), true) } else { Ok(()) }
    }

    /// Logs a change that stays and needs no answer.
    fn take_note(&mut self, group: &Group) -> Result<()> {
        let (outcome, under, note, fate) = match group.verdict.clone() {
            Verdict::Granted(grants) => (Accounting::Granted, grants, None, Some(Fate::Granted)),
            Verdict::Permitted(why) => (Accounting::Permitted, Vec::new(), Some(why), Some(Fate::Permitted)),
            Verdict::Git => (Accounting::Git, Vec::new(), None, Some(Fate::Git)),
            Verdict::Observed(why) => {
                (Accounting::Unattributed, Vec::new(), Some(format!("left in place: {why}")), Some(Fate::Reported))
            }
            Verdict::Unchecked(why) => (Accounting::Unchecked, Vec::new(), Some(why), None),
            _ => (Accounting::Adopted, Vec::new(), Some("no agent call seen".to_owned()), None),
        };
        let (body, sealer) = self.change_record(group, outcome, under, note.clone())?;
        self.services.ledger.append(body, sealer)?;
        for found in &group.findings {
            if outcome == Accounting::Unchecked {
                let why = note.as_deref().unwrap_or_default();
                self.tell(&found.suspects, &found.path, words::unchecked(&group.origin, &found.path, why));
                found.runs().for_each(|run| run.unchecked(format!("{}: {why}", found.path.display())));
                continue;
            }
            self.account_for_before(found)?;
            // A person's further edit does not launder the unattributed change that it builds on.
            if !self.is_contested(&found.path) {
                self.account(&found.path, found.after.as_ref(), true)?;
            }
            if !found.smuggled {
                self.tree.accept(&found.path, found.after.as_ref(), outcome == Accounting::Git)?;
            }
            fate.into_iter().for_each(|fate| found.report(fate, None, None));
        }
        self.withdraw_undone()
    }

    fn put_to_a_person(&mut self, group: &Group) -> Result<()> {
        let record = self.change_record(group, Accounting::Unattributed, Vec::new(), None)?;
        let request = self.raise(group, Topic::Unattributed, record, None)?;
        for found in &group.findings {
            self.tree.accept(&found.path, found.after.as_ref(), false)?;
            found.report(Fate::Reported, None, request);
        }
        self.publish_holds();
        if let Some(request) = request {
            self.tell_all(group, words::unattributed(group, request));
        }
        Ok(())
    }

    fn put_back(&mut self, group: &Group, why: &str) -> Result<()> {
        let (mut plan, mut failures) = (Plan::new(group.origin.clone(), Accounting::Restored)?, Failures::new());
        for found in group.findings.iter().filter(|found| !found.smuggled) {
            if content(found.before.as_ref()).is_none() {
                failures.insert(found.path.clone(), words::NOT_KEPT.to_owned());
            } else {
                plan.steps.push(self.step(
                    &found.path,
                    found.after.as_ref(),
                    found.before.as_ref(),
                    group.is_secret(&found.path),
                )?);
            }
        }
        let call = group.by.as_ref().map_or("a change with no agent call seen".to_owned(), |by| words::call(&by.shown));
        let (saved, unsaved) = self.save_displaced(&mut plan, Cause::Breach, &call);
        failures.extend(unsaved);
        let record = self.change_record(group, Accounting::Breach, Vec::new(), Some(why.to_owned()))?;
        self.raise(group, Topic::Breach, record, Some(&mut plan))?;
        let followed = plan.id;
        failures.extend(self.follow(plan)?);
        let request = self.case_of(followed).map(|(request, _)| *request);
        for found in &group.findings {
            let failure = failures.get(&found.path);
            if failure.is_some() {
                self.tree.accept(&found.path, found.after.as_ref(), false)?;
            }
            let note = failure.cloned().or_else(|| found.reach.map(|reach| words::reach(reach).to_owned()));
            found.report(if failure.is_some() { Fate::NotRestored } else { Fate::Restored }, note, request);
        }
        self.publish_holds();
        let stops = group.by.as_ref().filter(|by| by.situation.on_breach() == OnBreach::Stop).and_then(|by| by.agent());
        self.tell_all(group, words::breach(group, why, &failures, saved, request, stops.is_some()));
        stops.map_or(Ok(()), |agent| self.freeze(agent))
    }

    /// Marks the content on both sides of a change that a person must settle.
    pub fn account_for_contested(&self, found: &Finding) -> Result<()> {
        self.account_for_before(found)?;
        self.account(&found.path, found.after.as_ref(), false)
    }

    fn freeze(&self, agent: &Agent) -> Result<()> {
        self.services.ledger.write(|tx| match tx.state().is_frozen(&agent.session) {
            true => Ok(()),
            false => tx.note(Body::Freeze { session: Some(agent.session.clone()) }).map(drop),
        })?;
        self.services.policies.refresh();
        Ok(())
    }

    fn tell_all(&mut self, group: &Group, notice: String) {
        let suspects: Vec<Arc<Suspect>> = group.findings.iter().flat_map(|found| found.suspects.clone()).collect();
        if let Some(first) = group.findings.first() {
            self.tell(&suspects, &first.path, notice);
        }
    }

    /// Tells the agents that were at work, or else the next one to work where `path` is.
    fn tell(&mut self, suspects: &[Arc<Suspect>], path: &Path, notice: String) {
        let mut agents: Vec<&Agent> = suspects.iter().filter_map(|suspect| suspect.agent()).collect();
        agents.sort_by_key(|agent| &agent.session);
        agents.dedup();
        agents.iter().for_each(|agent| self.services.agents.tell(agent, notice.clone()));
        if suspects.is_empty() {
            self.untold.push((path.into(), notice));
            self.untold.drain(..self.untold.len().saturating_sub(100));
        }
    }

    pub fn record_failure(&self, affected: &[Arc<Suspect>], error: &anyhow::Error) {
        tracing::error!("the tree could not be checked: {error:#}");
        for suspect in affected {
            suspect.agent().inspect(|agent| self.services.agents.tell(agent, words::check_failed(error)));
            suspect.run().inspect(|run| run.unchecked(format!("{error:#}")));
            let (origin, note) = (suspect.origin(), Some(format!("{error:#}")));
            let change = Change { origin, outcome: Accounting::Unchecked, files: Vec::new(), under: Vec::new(), note };
            // The log may be the very thing that failed, and `status` says so then.
            _ = self.services.ledger.append(Body::Change(change), Sealer::default());
        }
    }
}
