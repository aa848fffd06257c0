//! Acts on the findings of one check: logs them, puts breaches back, and tells the agents.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use approvald_core::saved::{Cause, RawPath};
use approvald_log::Sealer;
use approvald_schema::config::OnBreach;
use approvald_schema::event::Agent;
use approvald_schema::record::{Accounting, Body, Change};
use approvald_schema::request::{Origin, Topic};
use approvald_schema::wire::Fate;
use serde::{Deserialize, Serialize};

use super::approval::{self, Write};
use super::changed::{Changed, Failures};
use super::displaced::{self, Displaced};
use super::disputes::{Dispute, Disputes, Raising};
use super::finding::{Finding, Offence};
use super::memory::Fact;
use super::plan::{self, Plan, RecordId, Step};
use super::seal::Sides;
use super::services::Services;
use super::snapshot::{Snapshot, Version, content, version};
use super::tree::Tree;
use super::window::Window;
use super::{accounted, expected, words};
use crate::hunks;
use crate::worktrees::Inventory;

/// How many notices wait for an agent to come.
const MAX_UNTOLD: usize = 100;

/// Changes that go into one record.
struct Group {
    origin: Origin,
    by: Option<Arc<Window>>,
    finding: Finding,
    changes: Vec<Changed>,
}

/// The files of the change record that is being logged. If the daemon dies just after that, the next start takes them
/// as judged.
#[derive(Serialize, Deserialize)]
struct Logging {
    record: RecordId,
    files: Vec<(RawPath, Option<Version>)>,
    by_git: bool,
}

impl Fact for Logging {
    const KIND: &'static str = "logging";
}

pub struct Recorder {
    services: Arc<Services>,
    pub disputes: Disputes,
    pub displaced: Displaced,
    /// Notices that no running agent could be given, each for the next to work where its path is.
    untold: Vec<(PathBuf, String)>,
}

impl Recorder {
    pub fn load(services: Arc<Services>, tree: &Tree) -> Result<Self> {
        let (disputes, displaced) = (Disputes::load(Arc::clone(&services), tree)?, Displaced::load(&tree.memory)?);
        Ok(Self { services, disputes, displaced, untold: Vec::new() })
    }

    /// Finishes what the daemon was doing when it died.
    pub fn resume(&mut self, tree: &mut Tree) -> Result<()> {
        if let Some(logging) =
            tree.memory.get::<Logging>("")?.filter(|logging| logging.record.is_logged(&self.services))
        {
            for (RawPath(path), version) in logging.files {
                let now = tree.memory.recall(version)?;
                tree.accept(&path, now.as_ref(), logging.by_git)?;
            }
        }
        tree.memory.forget::<Logging>("")?;
        for (key, plan) in tree.memory.all::<Plan>()? {
            if plan.after.is_none_or(|record| record.is_logged(&self.services)) {
                self.follow(tree, plan)?;
            } else {
                tree.memory.forget::<Plan>(key)?;
            }
        }
        Ok(())
    }

    pub fn record(&mut self, tree: &mut Tree, inventory: &Inventory<'_>, changes: Vec<Changed>) -> Result<()> {
        let (mut groups, mut removed, mut unremarkable) = (Vec::new(), Vec::new(), Vec::new());
        for changed in changes {
            if changed.after.is_none() && matches!(changed.finding, Finding::Permitted(_)) {
                let is_own = |top: &Path| changed.windows.iter().any(|window| window.situation.workspace() == top);
                removed.extend(tree.removed_worktree(&changed.path, is_own).filter(|top| !removed.contains(top)));
            }
            match changed.finding {
                Finding::Unremarkable => unremarkable.push(changed),
                _ => self.add_to_group(tree, &mut groups, changed),
            }
        }
        // What was granted comes before whatever went on from there.
        groups.sort_by_key(|group| !matches!(group.finding, Finding::Granted(_)));
        for group in &groups {
            match &group.finding {
                Finding::Breach(offence) => self.put_back(tree, inventory, group, offence)?,
                Finding::Unattributed => self.put_to_a_person(tree, inventory, group)?,
                Finding::Gone => self.note_gone(tree, group)?,
                Finding::Unchecked(why) => self.note_unchecked(group, why)?,
                _ => self.take_note(tree, inventory, group)?,
            }
        }
        for Changed { path, before, after, .. } in &unremarkable {
            let is_same = version(before.as_ref()) == version(after.as_ref());
            tree.accept(path, after.as_ref(), is_same && tree.known(path).is_some_and(|known| known.by_git))?;
        }
        removed.iter().try_for_each(|top| tree.remove_area(top))
    }

    fn add_to_group(&self, tree: &Tree, groups: &mut Vec<Group>, changed: Changed) {
        let top = tree.top_of(&changed.path);
        let fits = |group: &&mut Group| {
            group.finding == changed.finding
                && group.by.as_ref().map(Arc::as_ptr) == changed.by.as_ref().map(Arc::as_ptr)
                && (changed.by.is_some() || Path::new(&group.origin.worktree) == top)
        };
        if let Some(group) = groups.iter_mut().find(fits) {
            return group.changes.push(changed);
        }
        let origin = changed.by.as_ref().map(|by| by.origin()).unwrap_or_else(|| Origin {
            agent: None,
            worktree: top.to_string_lossy().into_owned(),
            branch: self.services.worktrees.branch(top),
            roles: Vec::new(),
        });
        groups.push(Group { origin, by: changed.by.clone(), finding: changed.finding.clone(), changes: vec![changed] });
    }

    /// Logs a change that stays and needs no answer.
    fn take_note(&mut self, tree: &mut Tree, inventory: &Inventory<'_>, group: &Group) -> Result<()> {
        let (outcome, note, fate) = match &group.finding {
            Finding::Granted(_) => (Accounting::Granted, None, Some(Fate::Granted)),
            Finding::Permitted(why) => (Accounting::Permitted, Some(why.clone()), Some(Fate::Permitted)),
            Finding::Git => (Accounting::Git, None, Some(Fate::Git)),
            Finding::Observed(why) => {
                (Accounting::Unattributed, Some(words::left_in_place(*why)), Some(Fate::Reported))
            }
            _ if group.changes.iter().any(|changed| !changed.windows.is_empty()) => {
                (Accounting::Adopted, Some("no agent call could have made it".to_owned()), None)
            }
            _ => (Accounting::Adopted, Some("no agent call seen".to_owned()), None),
        };
        let (record, by_git) = (group.record(tree, inventory, outcome, note)?, outcome == Accounting::Git);
        self.log_and_spend(tree, group, record, by_git)?;
        for changed in &group.changes {
            let Changed { path, before, after, .. } = changed;
            use_up_approvals(changed);
            if outcome == Accounting::Permitted {
                expected::use_up(&self.services.home, path, after.as_ref().map(|after| after.version.digest));
            }
            accounted::presume(tree, path, before.as_ref(), true)?;
            // A person's further edit does not launder the unattributed change that it builds on.
            if !self.disputes.is_contested(path) {
                accounted::trust(tree, path, after.as_ref())?;
            }
            if !changed.smuggled {
                tree.accept(path, after.as_ref(), by_git)?;
            }
            fate.into_iter().for_each(|fate| changed.report(fate, None, None));
        }
        tree.memory.forget::<Logging>("")?;
        self.disputes.withdraw_undone(tree)
    }

    /// One transaction spends the reservations that the change uses, and logs it.
    fn log_and_spend(
        &self,
        tree: &mut Tree,
        group: &Group,
        (body, sealer): (Body, Sealer),
        by_git: bool,
    ) -> Result<()> {
        let mut files = Vec::new();
        for changed in group.changes.iter().filter(|changed| !changed.smuggled && tree.is_protected(&changed.path)) {
            files.push((RawPath(changed.path.clone()), changed.after.as_ref()));
        }
        files.iter().filter_map(|(_, after)| *after).try_for_each(|after| tree.memory.keep(after))?;
        let files = files.into_iter().map(|(path, after)| (path, version(after))).collect();
        tree.memory.commit()?;
        self.services.ledger.write(|tx| {
            for changed in &group.changes {
                let reserved = changed.granted_to.iter().flat_map(|window| &window.approval.reserved);
                reserved
                    .filter(|it| it.path == changed.path)
                    .try_for_each(|it| approval::spend(tx, &it.reservation))?;
            }
            let record = RecordId::of(&tx.append(body, sealer)?);
            tree.memory.put("", &Logging { record, files, by_git })?;
            tree.memory.commit()
        })
    }

    fn put_to_a_person(&mut self, tree: &mut Tree, inventory: &Inventory<'_>, group: &Group) -> Result<()> {
        let raising = Raising {
            record: Some(group.record(tree, inventory, Accounting::Unattributed, None)?),
            dispute: Dispute::new(tree, Topic::Unattributed, group.origin.clone(), &group.changes, None)?,
            shown: group.by.as_ref().map(|by| by.shown.clone()).unwrap_or_default(),
            plan: None,
        };
        let request = self.disputes.raise(tree, inventory, raising)?;
        for changed in &group.changes {
            tree.accept(&changed.path, changed.after.as_ref(), false)?;
            changed.report(Fate::Reported, None, request);
        }
        if let Some(request) = request {
            self.tell(group, words::unattributed(&group.origin, &group.changes, request));
        }
        Ok(())
    }

    fn put_back(&mut self, tree: &mut Tree, inventory: &Inventory<'_>, group: &Group, offence: &Offence) -> Result<()> {
        let (mut plan, mut failures) = (Plan::new(group.origin.clone(), Accounting::Restored)?, Failures::new());
        for Changed { path, before, after, secret, .. } in group.changes.iter().filter(|changed| !changed.smuggled) {
            match content(before.as_ref()) {
                Some(_) => plan.steps.push(Step::new(tree, path, after.as_ref(), before.as_ref(), *secret)?),
                None => _ = failures.insert(path.clone(), words::NOT_KEPT.to_owned()),
            }
        }
        let call = words::call(group.by.as_ref().map(|by| &by.shown));
        let (saved, unsaved) =
            plan::save_displaced(&self.services, &group.origin, plan.steps.iter(), Cause::Breach, &call);
        failures.extend(unsaved);
        plan.steps.retain(|step| !failures.contains_key(&step.path.0));
        let raising = Raising {
            record: Some(group.record(tree, inventory, Accounting::Breach, Some(words::offence(offence)))?),
            dispute: Dispute::new(tree, Topic::Breach, group.origin.clone(), &group.changes, Some(&plan))?,
            shown: group.by.as_ref().map(|by| by.shown.clone()).unwrap_or_default(),
            plan: Some(&mut plan),
        };
        self.disputes.raise(tree, inventory, raising)?;
        let followed = plan.id;
        failures.extend(self.follow_with(tree, inventory, plan)?);
        let request = self.disputes.request_for(followed);
        for changed in &group.changes {
            let failure = failures.get(&changed.path);
            if failure.is_some() {
                tree.accept(&changed.path, changed.after.as_ref(), false)?;
            }
            let note = failure.cloned().or_else(|| changed.reach.map(|reach| words::reach(reach).to_owned()));
            changed.report(if failure.is_some() { Fate::NotRestored } else { Fate::Restored }, note, request);
        }
        let stops = group.by.as_ref().filter(|by| by.situation.on_breach() == OnBreach::Stop).and_then(|by| by.agent());
        let handled = words::Handled { failures: &failures, saved, request, frozen: stops.is_some() };
        self.tell(group, words::breach(&group.origin, &group.changes, offence, &handled));
        stops.map_or(Ok(()), |agent| self.services.policies.freeze(Some(agent.session.clone())))
    }

    pub fn follow(&mut self, tree: &mut Tree, plan: Plan) -> Result<Failures> {
        let worktrees = Arc::clone(&self.services.worktrees);
        self.follow_with(tree, &Inventory::new(&worktrees, plan.paths()), plan)
    }

    fn follow_with(&mut self, tree: &mut Tree, inventory: &Inventory<'_>, mut plan: Plan) -> Result<Failures> {
        let failures = plan.follow(&self.services, tree, &mut self.displaced, inventory)?;
        self.disputes.note_followed(tree, &plan, &failures)?;
        tree.memory.forget::<Plan>(plan.id.to_string())?;
        tree.memory.commit().map(|()| failures)
    }

    /// Saves the bytes that have reached replaced files, and shows them to the person.
    pub fn review_displaced(&mut self, tree: &mut Tree, all: bool) -> Result<()> {
        for (name, origin) in self.displaced.review(&self.services, all, |late| self.disputes.show_late(tree, late)) {
            match origin {
                Some(origin) => tree.memory.put(name, &origin)?,
                None => tree.memory.forget::<displaced::Origin>(name)?,
            }
        }
        Ok(())
    }

    /// Nothing is written where a workspace was. If it was removed, the guard may have the only copy of its files.
    fn note_gone(&mut self, tree: &mut Tree, group: &Group) -> Result<()> {
        for changed in &group.changes {
            let top = tree.top_of(&changed.path).to_owned();
            tree.note_gone(&top);
        }
        let (store, call) = (self.services.store(), words::call(group.by.as_ref().map(|by| &by.shown)));
        let mut room = self.services.policies.config().saved.max_call_mib.saturating_mul(1 << 20);
        let mut saving = store.begin(Cause::Discard, Path::new(&group.origin.worktree), call)?;
        for changed in &group.changes {
            if let Some(data) = content(changed.before.as_ref()).flatten()
                && let Some(left) = room.checked_sub(data.bytes.len() as u64)
            {
                saving.content(&changed.path, data.mode, data.bytes.as_slice(), changed.secret)?;
                room = left;
            }
        }
        self.note_unchecked(group, &words::gone(saving.finish()?))
    }

    fn note_unchecked(&mut self, group: &Group, why: &str) -> Result<()> {
        let paths: Vec<&Path> = group.changes.iter().map(|changed| changed.path.as_path()).collect();
        self.tell(group, words::unchecked(&group.origin, &paths, why));
        for changed in &group.changes {
            changed.runs().for_each(|run| run.note_unchecked(format!("{}: {why}", changed.path.display())));
        }
        let mut sealer = Sealer::default();
        let files = paths.iter().map(|path| hunks::seal(&mut sealer, &path.to_string_lossy(), Vec::new(), false, None));
        let (origin, files, note) = (group.origin.clone(), files.collect::<Result<_>>()?, Some(why.to_owned()));
        let change = Change { origin, outcome: Accounting::Unchecked, files, under: Vec::new(), note };
        self.services.ledger.append(Body::Change(change), sealer).map(drop)
    }

    /// Reports files whose check has failed, and is to be tried again.
    pub fn note_failed(&mut self, tree: &Tree, failed: Vec<Changed>) {
        let mut groups = Vec::new();
        failed.into_iter().for_each(|changed| self.add_to_group(tree, &mut groups, changed));
        for group in &groups {
            if let Finding::Unchecked(why) = &group.finding {
                // The log may be the very thing that failed, and `status` says so then.
                _ = self.note_unchecked(group, why);
            }
        }
    }

    /// Tells the agents that were at work, or else the next one to work there.
    fn tell(&mut self, group: &Group, notice: String) {
        let windows = || group.changes.iter().flat_map(|changed| &changed.windows);
        let mut agents: Vec<&Agent> = windows().filter_map(|window| window.agent()).collect();
        agents.sort_by_key(|agent| (&agent.session, &agent.subagent));
        agents.dedup();
        agents.iter().for_each(|agent| self.services.agents.tell(agent, notice.clone()));
        if let (None, Some(first)) = (windows().next(), group.changes.first()) {
            self.untold.push((first.path.clone(), notice));
            self.untold.drain(..self.untold.len().saturating_sub(MAX_UNTOLD));
        }
    }

    pub fn tell_untold(&mut self, tree: &Tree, window: &Window) {
        let Some(agent) = window.agent() else { return };
        for (_, notice) in self.untold.extract_if(.., |(path, _)| window.covers(tree, path)) {
            self.services.agents.tell(agent, notice);
        }
    }

    pub fn has_untold(&self) -> bool {
        !self.untold.is_empty()
    }
}

impl Group {
    fn record(
        &self,
        tree: &Tree,
        inventory: &Inventory<'_>,
        outcome: Accounting,
        note: Option<String>,
    ) -> Result<(Body, Sealer)> {
        let (mut sealer, mut files) = (Sealer::default(), Vec::new());
        for Changed { path, before, after, secret, .. } in &self.changes {
            let sides = Sides { path, before: before.as_ref(), after: after.as_ref(), secret: *secret };
            files.push(sides.seal(tree, inventory, &mut sealer)?);
        }
        let under = match &self.finding {
            Finding::Granted(grants) => grants.clone(),
            _ => Vec::new(),
        };
        Ok((Body::Change(Change { origin: self.origin.clone(), outcome, files, under, note }), sealer))
    }
}

fn use_up_approvals(changed: &Changed) {
    for window in &changed.granted_to {
        let [before, after] = [&changed.before, &changed.after].map(|side| side.as_ref().map(Snapshot::whole));
        window.approval.use_up(&Write { path: &changed.path, before: before.as_ref(), after: after.as_ref() });
    }
}
