//! The guard's own writes. A plan is on the disk before its first step, and its record is logged after its last,
//! so a crash leaves nothing half done: the next start goes through the plan again.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result};
use approvald_core::saved::{Cause, RawPath, Saving};
use approvald_log::{Sealer, Stored};
use approvald_schema::Digest;
use approvald_schema::hunk::{FileData, Mode};
use approvald_schema::record::{Accounting, Body, Change};
use approvald_schema::request::Origin;
use serde::{Deserialize, Serialize};

use super::changed::Failures;
use super::displaced::{self, Displaced};
use super::memory::Fact;
use super::seal::Sides;
use super::services::Services;
use super::snapshot::{Snapshot, Version, version};
use super::tree::Tree;
use super::{accounted, words};
use crate::worktrees::{Inventory, MAX_FILE, Replacement, Worktrees};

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
    #[serde(default)]
    pub answered: Option<Answered>,
}

/// What an answer makes of a disputed change, before that is merged with what has changed since.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Answered {
    pub leaves: Option<Version>,
}

impl Step {
    /// From what `path` now holds to `wanted`, whose content is kept for it.
    pub fn new(
        tree: &mut Tree,
        path: &Path,
        now: Option<&Snapshot>,
        wanted: Option<&Snapshot>,
        secret: bool,
    ) -> Result<Self> {
        [now, wanted].into_iter().flatten().try_for_each(|snapshot| tree.memory.keep(snapshot))?;
        let (from, to) = (version(now), version(wanted));
        Ok(Self { path: RawPath(path.into()), from, to, base: from, secret, answered: None })
    }

    pub fn writes(&self) -> bool {
        self.from != self.to
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub id: Digest,
    /// The record without which the plan is void.
    pub after: Option<RecordId>,
    pub steps: Vec<Step>,
    pub origin: Origin,
    pub outcome: Accounting,
    pub under: Vec<Digest>,
    pub note: Option<String>,
}

impl Fact for Plan {
    const KIND: &'static str = "plan";
}

/// The sequence number and hash of a record whose transaction may not have been committed.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct RecordId(u64, Digest);

impl RecordId {
    pub fn of(stored: &Stored) -> Self {
        Self(stored.record.seq, stored.hash)
    }

    pub fn is_logged(self, services: &Services) -> bool {
        services.ledger.read(|log, _| log.get(self.0).is_ok_and(|stored| stored.hash == self.1))
    }
}

impl Plan {
    pub fn new(origin: Origin, outcome: Accounting) -> Result<Self> {
        let id = approvald_log::random()?;
        Ok(Self { id, after: None, steps: Vec::new(), origin, outcome, under: Vec::new(), note: None })
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.steps.iter().map(|step| step.path.0.as_path())
    }

    /// Makes the plan survive the daemon's death. Call it inside the transaction that appends `after`.
    pub fn remember(&mut self, tree: &Tree, after: Option<&Stored>) -> Result<()> {
        self.after = after.map(RecordId::of);
        tree.memory.put(self.id.to_string(), self)?;
        tree.memory.commit()
    }

    /// Takes the steps that are still to be taken, and logs them.
    pub fn follow(
        &mut self,
        services: &Services,
        tree: &mut Tree,
        displaced: &mut Displaced,
        inventory: &Inventory<'_>,
    ) -> Result<Failures> {
        tree.memory.flush()?;
        // Removals go first, since a symlink or a file may stand where a folder must be.
        self.steps.sort_by_key(|step| step.to.is_some());
        let (mut failures, mut sealer, mut files) = (Failures::new(), Sealer::default(), Vec::new());
        for step in &self.steps {
            let path = step.path.0.as_path();
            let now = match self.take(services, tree, displaced, step) {
                Ok(now) => now,
                Err(error) => {
                    failures.insert(path.into(), format!("{error:#}"));
                    continue;
                }
            };
            if self.outcome != Accounting::Restored {
                accounted::trust(tree, path, now.as_ref())?;
            }
            if step.base != step.to {
                let base = content_of(services, tree, step.base)?;
                let sides = Sides { path, before: base.as_ref(), after: now.as_ref(), secret: step.secret };
                files.push(sides.seal(tree, inventory, &mut sealer)?);
            }
        }
        // A request is carried out wholly or not at all, whereas a grant is behind whatever was written.
        let under = if failures.is_empty() || self.outcome == Accounting::Granted { &self.under[..] } else { &[] };
        if !files.is_empty() || (failures.is_empty() && !under.is_empty()) {
            let failed =
                (!failures.is_empty()).then(|| format!("{} of its files could not be written", failures.len()));
            let (origin, outcome, note) = (self.origin.clone(), self.outcome, failed.or(self.note.clone()));
            services
                .ledger
                .append(Body::Change(Change { origin, outcome, files, under: under.to_vec(), note }), sealer)?;
        }
        Ok(failures)
    }

    /// Returns what the file holds afterwards.
    fn take(
        &self,
        services: &Services,
        tree: &mut Tree,
        displaced: &mut Displaced,
        step: &Step,
    ) -> Result<Option<Snapshot>> {
        let (worktrees, path) = (&services.worktrees, step.path.0.as_path());
        let target = content_of(services, tree, step.to)?;
        if !step.writes() {
            return Ok(target);
        }
        let name = Digest::of_parts(&[&self.id.0, path.as_os_str().as_bytes()]);
        let (aside, within) =
            (displaced::place(services, &name.to_string())?, self.folder_to_keep(tree, path).to_owned());
        let replacement = Replacement { path, data: None, within: &within, aside: &aside };
        let holds = |wanted| Ok::<_, io::Error>(version(Snapshot::take(worktrees, path)?.as_ref()) == wanted);
        let old = if holds(step.to)? {
            worktrees.finish(&replacement).unwrap_or_default()
        } else {
            let data = target.as_ref().map(|target| target.data.as_ref().context(words::NOT_KEPT)).transpose()?;
            let is_unchanged = || holds(step.from)?.then_some(()).ok_or_else(|| io::Error::other(words::CHANGED_AGAIN));
            tree.unwatch_file(path);
            worktrees.replace(&Replacement { data, ..replacement }, is_unchanged)?
        };
        if let Some(old) = old {
            let from = step.from.unwrap_or(Version::of(&FileData { bytes: Vec::new(), mode: Mode::FILE }));
            let (path, worktree) = (step.path.clone(), self.origin.worktree.clone());
            let origin = displaced::Origin { path, worktree, secret: step.secret, saved: from, shown: from };
            displaced.follow(&tree.memory, aside, old, origin)?;
        }
        let now = target.map(|target| target.for_keeping(path));
        tree.accept(path, now.as_ref(), false)?;
        Ok(now)
    }

    /// A workspace that has been moved or removed is not made again.
    fn folder_to_keep<'a>(&'a self, tree: &'a Tree, path: &'a Path) -> &'a Path {
        let tops = [tree.top_of(path), Path::new(&self.origin.worktree)].into_iter();
        tops.filter(|top| path.starts_with(top)).max_by_key(|top| top.as_os_str().len()).unwrap_or(Path::new("/"))
    }
}

/// Saves what the steps would replace. Returns the entry of saved work, and the files that could not be saved.
pub fn save_displaced<'a>(
    services: &Services,
    origin: &Origin,
    steps: impl Iterator<Item = &'a Step>,
    cause: Cause,
    command: &str,
) -> (Option<Digest>, Failures) {
    let steps: Vec<(&Step, Version)> =
        steps.filter(|step| step.writes()).filter_map(|step| Some((step, step.from?))).collect();
    let (store, mut failures) = (services.store(), Failures::new());
    let unsaved = |step: &Step, error: &io::Error| (step.path.0.clone(), format!("it cannot be saved first: {error}"));
    let mut room = services.policies.config().saved.max_call_mib.saturating_mul(1 << 20);
    let mut save_all = || {
        let mut saving = store.begin(cause, Path::new(&origin.worktree), command.to_owned())?;
        for (step, from) in &steps {
            failures.extend(
                save(&services.worktrees, &mut saving, step, *from, &mut room).err().map(|error| unsaved(step, &error)),
            );
        }
        saving.finish()
    };
    match if steps.is_empty() { Ok(None) } else { save_all() } {
        Ok(saved) => (saved, failures),
        Err(error) => (None, steps.iter().map(|(step, _)| unsaved(step, &error)).collect()),
    }
}

fn save(worktrees: &Worktrees, saving: &mut Saving<'_>, step: &Step, from: Version, room: &mut u64) -> io::Result<()> {
    *room = room.checked_sub(from.size).ok_or_else(|| io::Error::other("it is over the limit `saved.max_call_mib`"))?;
    match worktrees.save(saving, &step.path.0, step.secret)? {
        Some(saved) if saved != from.digest && from.size <= MAX_FILE => Err(io::Error::other(words::CHANGED_AGAIN)),
        // It may be back before the step is taken, as when an editor's write fails.
        None if worktrees.stat(&step.path.0)?.is_none_or(|found| found.is_file()) => {
            Err(io::Error::other(words::CHANGED_AGAIN))
        }
        _ => Ok(()),
    }
}

/// Content that the guard does not keep may still be in the store of saved work.
pub fn content_of(services: &Services, tree: &Tree, version: Option<Version>) -> Result<Option<Snapshot>> {
    let saved =
        |version: Version| Some(FileData { bytes: services.store().load(version.digest).ok()?, mode: version.mode });
    let recalled = tree.memory.recall(version)?;
    Ok(recalled.map(|Snapshot { version, data }| Snapshot { version, data: data.or_else(|| saved(version)) }))
}
