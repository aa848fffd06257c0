//! The guard's own writes. A plan is on the disk before its first step, and its record is logged after its last,
//! so a crash leaves nothing half done: the next start goes through the plan again.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use approvald_core::saved::{Cause, RawPath, Store};
use approvald_log::{Sealer, Stored};
use approvald_schema::Digest;
use approvald_schema::hunk::FileData;
use approvald_schema::record::{Accounting, Body, Change};
use approvald_schema::request::Origin;
use serde::{Deserialize, Serialize};

use super::memory::Fact;
use super::snapshot::{Snapshot, Version, version};
use super::watch::Watch;
use crate::worktrees::Inventory;

/// One file to replace.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub path: RawPath,
    /// It is replaced only while it holds this.
    pub from: Option<Version>,
    pub to: Option<Version>,
    /// What the record measures the change from.
    pub base: Option<Version>,
    pub secret: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub id: Digest,
    /// The sequence number and hash of a record without which the plan is void.
    pub after: Option<(u64, Digest)>,
    pub steps: Vec<Step>,
    pub origin: Origin,
    pub outcome: Accounting,
    pub under: Vec<Digest>,
    pub note: Option<String>,
}

impl Fact for Plan {
    const KIND: &'static str = "plan";
}

/// Why each file that could not be replaced was not.
pub type Failures = BTreeMap<PathBuf, String>;

impl Plan {
    pub fn new(origin: Origin, outcome: Accounting) -> Result<Self> {
        let id = approvald_log::random()?;
        Ok(Self { id, after: None, steps: Vec::new(), origin, outcome, under: Vec::new(), note: None })
    }
}

impl Watch {
    pub fn store(&self) -> Store {
        Store::new(&self.services.home, self.services.policies.config().saved.clone())
    }

    /// Saves what the steps would replace. A step whose file cannot be saved is taken out of the plan.
    pub fn save_displaced(&self, plan: &mut Plan, cause: Cause, command: &str) -> (Option<Digest>, Failures) {
        let (store, mut failures) = (self.store(), Failures::new());
        let displaced: Vec<&Step> =
            plan.steps.iter().filter(|step| step.from.is_some() && step.from != step.to).collect();
        let mut room = self.services.policies.config().saved.max_call_mib.saturating_mul(1 << 20);
        let mut save = || {
            let mut saving = store.begin(cause, Path::new(&plan.origin.worktree), command.to_owned())?;
            for step in &displaced {
                let size = step.from.map_or(0, |from| from.size);
                let saved = match room.checked_sub(size) {
                    Some(left) => saving.file(&step.path.0, step.secret).inspect(|_| room = left),
                    None => Err(io::Error::other("it is over the limit `saved.max_call_mib`")),
                };
                failures.extend(
                    saved.err().map(|error| (step.path.0.clone(), format!("it cannot be saved first: {error}"))),
                );
            }
            saving.finish()
        };
        let saved = if displaced.is_empty() { Ok(None) } else { save() };
        if let Err(error) = &saved {
            failures.extend(
                displaced.iter().map(|step| (step.path.0.clone(), format!("it cannot be saved first: {error}"))),
            );
        }
        plan.steps.retain(|step| !failures.contains_key(&step.path.0));
        (saved.ok().flatten(), failures)
    }

    /// Puts the plan on the disk. Call it inside the transaction that appends `after`, if there is one.
    pub fn commit_to(&self, plan: &mut Plan, after: Option<&Stored>) -> Result<()> {
        plan.after = after.map(|stored| (stored.record.seq, stored.hash));
        self.tree.memory.put(plan.id.to_string(), plan)?;
        self.tree.memory.flush()
    }

    pub fn resume_plans(&mut self) -> Result<()> {
        for (key, plan) in self.tree.memory.all::<Plan>()? {
            let on_record =
                |(seq, hash)| self.services.ledger.read(|log, _| log.get(seq).is_ok_and(|stored| stored.hash == hash));
            if plan.after.is_none_or(on_record) {
                self.follow(plan)?;
            } else {
                self.tree.memory.forget::<Plan>(key)?;
            }
        }
        self.publish_holds();
        Ok(())
    }

    /// Takes the steps that are still to be taken, and logs them.
    pub fn follow(&mut self, mut plan: Plan) -> Result<Failures> {
        // Removals go first, since a symlink or a file may stand where a folder must be.
        plan.steps.sort_by_key(|step| step.to.is_some());
        let (mut failures, mut sealer, mut files) = (Failures::new(), Sealer::default(), Vec::new());
        let worktrees = self.services.worktrees.clone();
        let inventory = Inventory::new(&worktrees, plan.steps.iter().map(|step| &step.path.0));
        for step in &plan.steps {
            let path = step.path.0.as_path();
            match self.take(step) {
                Ok(now) => {
                    if plan.outcome != Accounting::Restored {
                        self.account(path, now.as_ref(), true)?;
                    }
                    let base = self.content_of(step.base)?;
                    if step.base != step.to {
                        let (base, now) = (base.as_ref(), now.as_ref());
                        files.push(self.seal_file(&mut sealer, &inventory, path, base, now, step.secret)?);
                    }
                }
                Err(error) => _ = failures.insert(path.into(), format!("{error:#}")),
            }
        }
        if !failures.is_empty() && plan.outcome != Accounting::Granted {
            // The request has not been carried out.
            plan.under.clear();
        }
        if !files.is_empty() || !plan.under.is_empty() {
            let failed =
                (!failures.is_empty()).then(|| format!("{} of its files could not be written", failures.len()));
            let outcome = if files.is_empty() && failed.is_some() { Accounting::Unchecked } else { plan.outcome };
            let change =
                Change { origin: plan.origin, outcome, files, under: plan.under.clone(), note: failed.or(plan.note) };
            self.services.ledger.append(Body::Change(change), sealer)?;
        }
        self.note_steps_taken(plan.id, &failures)?;
        plan.under.iter().try_for_each(|request| self.drop_case(request))?;
        self.tree.memory.forget::<Plan>(plan.id.to_string())?;
        self.tree.memory.commit()?;
        Ok(failures)
    }

    /// Returns what the file holds afterwards.
    fn take(&mut self, step: &Step) -> Result<Option<Snapshot>> {
        let (worktrees, path) = (self.services.worktrees.clone(), step.path.0.as_path());
        let target = self.content_of(step.to)?;
        if step.from == step.to {
            return Ok(target);
        }
        let mut now = Snapshot::take(&worktrees, path)?;
        if version(now.as_ref()) != step.to {
            let data =
                target.as_ref().map(|target| target.data.as_ref().context(super::words::NOT_KEPT)).transpose()?;
            let unchanged = || match version(Snapshot::take(&worktrees, path)?.as_ref()) == step.from {
                true => Ok(()),
                false => Err(io::Error::other("it has changed again")),
            };
            worktrees.write_if(path, data, unchanged)?;
            now = target.map(|target| target.for_keeping(path));
        }
        self.tree.accept(path, now.as_ref(), false)?;
        Ok(now)
    }

    /// Content that the guard does not keep may still be in the store of saved work.
    pub fn content_of(&self, version: Option<Version>) -> Result<Option<Snapshot>> {
        let saved =
            |version: Version| Some(FileData { bytes: self.store().load(version.digest).ok()?, mode: version.mode });
        let recalled = self.tree.memory.recall(version)?;
        Ok(recalled.map(|Snapshot { version, data }| Snapshot { version, data: data.or_else(|| saved(version)) }))
    }

    /// A step from what `path` now holds to `wanted`, whose content is kept for it.
    pub fn step(
        &mut self,
        path: &Path,
        now: Option<&Snapshot>,
        wanted: Option<&Snapshot>,
        secret: bool,
    ) -> Result<Step> {
        [now, wanted].into_iter().flatten().try_for_each(|snapshot| self.tree.memory.keep(snapshot))?;
        Ok(Step { path: RawPath(path.into()), from: version(now), to: version(wanted), base: version(now), secret })
    }
}
