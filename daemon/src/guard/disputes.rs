//! Changes that a person must settle: raising them, holding back what contains them, and letting them go.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use approvald_core::saved::RawPath;
use approvald_log::Sealer;
use approvald_schema::Digest;
use approvald_schema::assessment::{Level, Reason};
use approvald_schema::record::Body;
use approvald_schema::request::{Origin, Request, Shown, Topic};
use serde::{Deserialize, Serialize};

use super::changed::{Changed, Failures};
use super::displaced::Late;
use super::holds::HeldFor;
use super::memory::Fact;
use super::plan::{Answered, Plan};
use super::seal::Sides;
use super::services::Services;
use super::snapshot::{Version, version};
use super::tree::Tree;
use super::{accounted, words};
use crate::card;
use crate::ledger::{Case, Closure};
use crate::worktrees::Inventory;

/// A card about more files than this offers no allowance.
const MAX_OFFERED: usize = 3;

/// What the guard needs of an open request beyond what the log holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dispute {
    topic: Topic,
    origin: Origin,
    /// In the order of the request's files.
    pub files: Vec<Contested>,
    /// The plan that puts a breach back.
    plan: Option<Digest>,
}

impl Fact for Dispute {
    const KIND: &'static str = "case";
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Contested {
    pub path: RawPath,
    pub before: Option<Version>,
    pub after: Option<Version>,
    pub secret: bool,
    /// The guard left `before` in the worktree.
    pub restored: bool,
    /// `after` is in git's index or in a commit.
    pub reached: bool,
    /// An answer that failed on another file was carried out on this one.
    #[serde(default)]
    answered: Option<Answered>,
}

impl Contested {
    fn change(&self) -> (&Path, Option<Version>, Option<Version>) {
        (&self.path.0, self.before, self.after)
    }

    /// What the guard last left of the change in the worktree.
    pub fn left(&self) -> Option<Version> {
        self.answered.map_or(if self.restored { self.before } else { self.after }, |answered| answered.leaves)
    }
}

impl Dispute {
    /// `plan` is the one that puts the changes back.
    pub fn new(
        tree: &mut Tree,
        topic: Topic,
        origin: Origin,
        changes: &[Changed],
        plan: Option<&Plan>,
    ) -> Result<Self> {
        let mut files = Vec::new();
        for changed in changes {
            let Changed { path, before, after, .. } = changed;
            accounted::presume(tree, path, before.as_ref(), true)?;
            accounted::presume(tree, path, after.as_ref(), false)?;
            [before, after].into_iter().flatten().try_for_each(|snapshot| tree.memory.keep(snapshot))?;
            files.push(Contested {
                path: RawPath(path.clone()),
                before: version(before.as_ref()),
                after: version(after.as_ref()),
                secret: changed.secret,
                restored: changed.smuggled || plan.is_some_and(|plan| plan.paths().any(|planned| planned == path)),
                reached: changed.reach.is_some(),
                answered: None,
            });
        }
        Ok(Self { topic, origin, files, plan: plan.map(|plan| plan.id) })
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|file| file.path.0.as_path())
    }

    pub fn versions(&self) -> impl Iterator<Item = Version> {
        self.files.iter().flat_map(|file| [file.before, file.after, file.left()]).flatten()
    }

    fn has_same_changes(&self, other: &Self) -> bool {
        self.files.iter().map(Contested::change).eq(other.files.iter().map(Contested::change))
    }

    fn is_put_back(&self) -> bool {
        self.files.iter().all(|file| file.restored)
    }

    /// Takes in the files of an earlier dispute that it overtakes.
    fn absorb(&mut self, earlier: &Self) {
        for old in &earlier.files {
            match self.files.iter_mut().find(|new| new.path == old.path) {
                // The file is back as it was, but a commit still holds the change.
                Some(new) if old.reached && new.after == old.before => {
                    *new = Contested { restored: true, ..old.clone() }
                }
                Some(new) => (new.before, new.reached) = (old.before, new.reached || old.reached),
                None => self.files.push(old.clone()),
            }
        }
    }

    /// One for each file that an allowance could have let its agent edit, so that the card offers that.
    fn reasons(&self, services: &Services) -> Vec<Reason> {
        let Some(agent) = self.origin.agent.as_ref().filter(|_| self.files.len() <= MAX_OFFERED) else {
            return Vec::new();
        };
        let situation = services.policies.situation_again(agent, &self.origin, None);
        let edited = self.files.iter().filter(|file| file.after.is_some());
        edited.filter_map(|file| situation.judge().reason_to_allow(&file.path.0)).collect()
    }

    fn request(
        &self,
        tree: &Tree,
        inventory: &Inventory<'_>,
        shown: Shown,
        reasons: Vec<Reason>,
    ) -> Result<(Body, Sealer)> {
        let (mut sealer, mut files) = (Sealer::default(), Vec::new());
        for file in &self.files {
            let (before, after) = (tree.memory.recall(file.before)?, tree.memory.recall(file.after)?);
            let sides =
                Sides { path: &file.path.0, before: before.as_ref(), after: after.as_ref(), secret: file.secret };
            files.push(sides.seal(tree, inventory, &mut sealer)?);
        }
        let changes: Vec<_> = self.files.iter().map(Contested::change).collect();
        let reached = self.files.iter().any(|file| file.reached);
        let headline = words::headline(&self.origin, self.topic, &changes, self.is_put_back(), reached);
        let shown = Shown { headline, parts: Vec::new(), reasons, ..shown };
        let shown = card::seal_shown(&mut sealer, &shown, self.files.iter().any(|file| file.secret))?;
        let request = Request { origin: self.origin.clone(), topic: self.topic, level: Level::High, shown, files };
        Ok((Body::Request(request), sealer))
    }
}

/// A dispute to put to the person, with what goes into the same transaction.
pub struct Raising<'a> {
    pub dispute: Dispute,
    pub shown: Shown,
    /// The change record.
    pub record: Option<(Body, Sealer)>,
    pub plan: Option<&'a mut Plan>,
}

/// A site's disputes, by request.
pub struct Disputes {
    services: Arc<Services>,
    open: BTreeMap<Digest, Dispute>,
}

impl Disputes {
    /// One whose request never reached the log, or has been settled, is dropped.
    pub fn load(services: Arc<Services>, tree: &Tree) -> Result<Self> {
        let state = services.ledger.state();
        let mut disputes = Self { services, open: BTreeMap::new() };
        for (key, dispute) in tree.memory.all::<Dispute>()? {
            let id: Option<Digest> = key.to_str().and_then(|id| id.parse().ok());
            match id.filter(|id| state.cases.get(id).is_some_and(Case::is_unsettled)) {
                Some(id) => {
                    disputes.services.disputed.lock().insert(id, tree.territory.site);
                    disputes.open.insert(id, dispute);
                }
                None => tree.memory.forget::<Dispute>(key)?,
            }
        }
        disputes.publish_holds(tree);
        Ok(disputes)
    }

    pub fn get(&self, request: &Digest) -> Option<&Dispute> {
        self.open.get(request)
    }

    pub fn all(&self) -> impl Iterator<Item = &Dispute> {
        self.open.values()
    }

    pub fn request_for(&self, plan: Digest) -> Option<Digest> {
        self.open.iter().find(|(_, dispute)| dispute.plan == Some(plan)).map(|(request, _)| *request)
    }

    fn is_unanswered(&self, request: &Digest) -> bool {
        self.services.ledger.state().is_open(request)
    }

    /// Whether the file holds a change that nobody has settled.
    pub fn is_contested(&self, path: &Path) -> bool {
        self.all().flat_map(|dispute| &dispute.files).any(|file| file.path.0 == path && !file.restored)
    }

    /// One file has one open question, so the disputes that this one overtakes are folded into it. Returns the
    /// request, unless nothing is left to ask.
    pub fn raise(
        &mut self,
        tree: &Tree,
        inventory: &Inventory<'_>,
        mut raising: Raising<'_>,
    ) -> Result<Option<Digest>> {
        let (dispute, mut superseded) = (&mut raising.dispute, Vec::new());
        let (topic, count) = (dispute.topic, dispute.files.len());
        for (id, earlier) in self.open.iter().filter(|(_, earlier)| earlier.topic == topic) {
            let is_overtaken = match topic {
                Topic::Breach => earlier.has_same_changes(dispute),
                _ => earlier.paths().any(|old| dispute.paths().any(|new| new == old)),
            };
            if is_overtaken && self.is_unanswered(id) {
                superseded.push(*id);
                dispute.absorb(earlier);
            }
        }
        let wider = (dispute.files.len() > count).then(|| Inventory::new(inventory.worktrees(), dispute.paths()));
        self.ask(tree, wider.as_ref().unwrap_or(inventory), raising, &superseded)
    }

    fn ask(
        &mut self,
        tree: &Tree,
        inventory: &Inventory<'_>,
        Raising { mut dispute, shown, record, plan }: Raising<'_>,
        superseded: &[Digest],
    ) -> Result<Option<Digest>> {
        dispute.files.retain(|file| file.before != file.after);
        // The same change made again is the same question, and the person is not called a second time.
        let is_same =
            |earlier: &Dispute| earlier.has_same_changes(&dispute) && earlier.is_put_back() == dispute.is_put_back();
        let repeated = superseded.iter().copied().find(|id| self.open.get(id).is_some_and(is_same));
        let is_new = repeated.is_none() && !dispute.files.is_empty();
        let request =
            is_new.then(|| dispute.request(tree, inventory, shown, dispute.reasons(&self.services))).transpose()?;
        // The content goes first, so that little is written while the log's other writers wait.
        tree.memory.flush()?;
        let (id, closed) = self.services.ledger.write(|tx| {
            let logged = record.map(|(body, sealer)| tx.append(body, sealer)).transpose()?;
            let asked = request.map(|(body, sealer)| tx.append(body, sealer)).transpose()?;
            let (id, mut closed) = (asked.map(|stored| stored.hash).or(repeated), Vec::new());
            for earlier in superseded.iter().copied().filter(|earlier| Some(*earlier) != id) {
                // A person may have answered it in the meantime, and then it is theirs.
                let was_open = tx.close(earlier, id.map_or(Closure::Withdrawn, |by| Closure::Superseded { by }))?;
                closed.extend(was_open.then_some(earlier));
            }
            if let Some(id) = id {
                tree.memory.put(id.to_string(), &dispute)?;
                self.services.disputed.lock().insert(id, tree.territory.site);
            }
            plan.map_or_else(|| tree.memory.commit(), |plan| plan.remember(tree, logged.as_ref()))?;
            Ok((id, closed))
        })?;
        self.open.extend(id.map(|id| (id, dispute)));
        closed.iter().try_for_each(|request| self.remove(tree, request))?;
        self.publish_holds(tree);
        tree.memory.flush().map(|()| id)
    }

    /// Puts `dispute` to the person in the place of the request `id`.
    fn ask_again(&mut self, tree: &Tree, id: Digest, dispute: Dispute) -> Result<()> {
        let shown = self.services.ledger.read(|log, state| state.cases.get(&id).map(|case| case.shown(log)));
        let worktrees = Arc::clone(&self.services.worktrees);
        let inventory = Inventory::new(&worktrees, dispute.paths());
        let raising = Raising { dispute, shown: shown.transpose()?.unwrap_or_default(), record: None, plan: None };
        self.ask(tree, &inventory, raising, &[id]).map(drop)
    }

    /// Stops asking about changes that have been undone, unless git still holds them.
    pub fn withdraw_undone(&mut self, tree: &Tree) -> Result<()> {
        let is_undone = |file: &Contested| {
            !file.restored && !file.reached && tree.known(&file.path.0).map(|known| known.version) == file.before
        };
        let affected =
            self.open.iter().filter(|(id, dispute)| dispute.files.iter().any(is_undone) && self.is_unanswered(id));
        for (id, mut dispute) in affected.map(|(id, dispute)| (*id, dispute.clone())).collect::<Vec<_>>() {
            dispute.files.retain(|file| !is_undone(file));
            self.ask_again(tree, id, dispute)?;
        }
        Ok(())
    }

    /// Asks about all that a program wrote, in the place of the part that was there when its file was put back.
    /// Returns `false` while an answer to that request is being carried out.
    pub fn show_late(&mut self, tree: &mut Tree, Late { path, shown, now }: Late<'_>) -> Result<bool> {
        let is_it = |file: &Contested| file.path.0 == path && file.restored && file.after == Some(shown);
        let found = self.open.iter().find(|(_, dispute)| dispute.files.iter().any(is_it));
        let Some((id, mut dispute)) = found.map(|(id, dispute)| (*id, dispute.clone())) else { return Ok(true) };
        if !self.is_unanswered(&id) {
            return Ok(false);
        }
        tree.memory.keep(now)?;
        accounted::presume(tree, path, Some(now), false)?;
        dispute.files.iter_mut().filter(|file| is_it(file)).for_each(|file| file.after = Some(now.version));
        self.ask_again(tree, id, dispute).map(|()| true)
    }

    /// Brings the disputes up to date with what a plan did, and with what it could not do.
    pub fn note_followed(&mut self, tree: &Tree, plan: &Plan, failures: &Failures) -> Result<()> {
        if failures.is_empty() {
            plan.under.iter().try_for_each(|request| self.remove(tree, request))?;
        } else if let Some(id) = self.request_for(plan.id) {
            self.note_not_put_back(tree, id, failures)?;
        } else if let Some((id, dispute)) = self.open.iter_mut().find(|(id, _)| plan.under.contains(id)) {
            for step in plan.steps.iter().filter(|step| !failures.contains_key(&step.path.0)) {
                let files = dispute.files.iter_mut().filter(|file| file.path == step.path);
                files.for_each(|file| file.answered = step.answered);
            }
            tree.memory.put(id.to_string(), dispute)?;
        }
        self.publish_holds(tree);
        Ok(())
    }

    /// Its request says that all was put back, so it is asked anew.
    fn note_not_put_back(&mut self, tree: &Tree, id: Digest, failures: &Failures) -> Result<()> {
        let Some(dispute) = self.open.get(&id) else { return Ok(()) };
        let mut corrected = dispute.clone();
        corrected.files.iter_mut().for_each(|file| file.restored &= !failures.contains_key(&file.path.0));
        if self.is_unanswered(&id) {
            return self.ask_again(tree, id, corrected);
        }
        tree.memory.put(id.to_string(), &corrected)?;
        self.open.insert(id, corrected);
        Ok(())
    }

    fn remove(&mut self, tree: &Tree, request: &Digest) -> Result<()> {
        self.services.disputed.lock().remove(request);
        self.open.remove(request).map_or(Ok(()), |_| tree.memory.forget::<Dispute>(request.to_string()))
    }

    fn publish_holds(&self, tree: &Tree) {
        let held = self.all().flat_map(|dispute| {
            let unsettled = dispute.files.iter().filter(|file| file.reached || file.left() != file.before);
            unsettled.map(|file| (file.path.0.as_path(), dispute.topic == Topic::Breach && file.reached))
        });
        self.services.set_holds(tree.territory.site, HeldFor::Dispute, held);
    }
}
