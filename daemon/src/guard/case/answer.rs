//! Carries out what a person decided.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use approvald_core::saved::Cause;
use approvald_schema::grant::Share;
use approvald_schema::hunk::{Change, FileData, apply};
use approvald_schema::record::{Accounting, Body};
use approvald_schema::request::Topic;
use approvald_schema::{Digest, Time};

use super::{Answered, Case, Contested};
use crate::guard::pending::Occasion;
use crate::guard::plan::{Failures, Plan, Step};
use crate::guard::snapshot::{Snapshot, content, version};
use crate::guard::watch::Watch;
use crate::guard::{Written, words};
use crate::hunks;
use crate::ledger::Answer;

impl Watch {
    pub fn carry_out(&mut self, request: Digest) -> Result<Written> {
        let found = self.services.ledger.read(|log, state| {
            let case = state.cases.get(&request).context("it has been carried out already")?;
            anyhow::Ok((case.request.clone(), case.answer().cloned(), case.hunks(log)?))
        });
        let (asked, answer, hunks) = found?;
        let kept = match answer {
            Some(Answer::Keep { hunks }) => Some(hunks),
            Some(Answer::Restore { .. }) => None,
            _ => bail!("request {} has no decision to keep or restore", request.short()),
        };
        let mut plan =
            Plan::new(asked.origin.clone(), if kept.is_some() { Accounting::Kept } else { Accounting::Restored })?;
        plan.under.push(request);
        let Some(mut case) = self.cases.get(&request).cloned() else {
            (plan.outcome, plan.note) = (Accounting::Unchecked, Some(words::FORGOTTEN.to_owned()));
            self.follow(plan)?;
            bail!("{}; make the change by hand", words::FORGOTTEN);
        };
        self.settle_before_writing(&case.files.iter().map(|file| file.path.0.clone()).collect::<Vec<_>>())?;

        let hunks: BTreeMap<Digest, Change> = hunks.into_iter().map(|(id, hunk)| (id, hunk.change)).collect();
        let mut failures = Failures::new();
        for (file, shown) in case.files.iter_mut().zip(&asked.files) {
            let ids = shown
                .hunks
                .iter()
                .map(|hunk| hunk.digest)
                .filter(|id| kept.as_ref().is_some_and(|kept| kept.contains(id)));
            let chosen: Vec<&Change> = ids.filter_map(|id| hunks.get(&id)).collect();
            match self.step_for(file, &chosen, shown.hunks.len(), kept.is_some()) {
                Ok(step) => plan.steps.push(step),
                Err(error) => _ = failures.insert(file.path.0.clone(), format!("{error:#}")),
            }
        }
        ensure!(failures.is_empty(), words::nothing_written(&asked.origin, &failures));
        let (saved, unsaved) =
            self.save_displaced(&mut plan, Cause::Replaced, &format!("the answer to request {}", request.short()));
        ensure!(unsaved.is_empty(), words::nothing_written(&asked.origin, &unsaved));
        let paths: Vec<PathBuf> =
            plan.steps.iter().filter(|step| step.from != step.to).map(|step| step.path.0.clone()).collect();
        self.commit_to(&mut plan, None)?;
        let failures = self.follow(plan)?;
        if !failures.is_empty() {
            self.note_partly_written(request, &case, &failures)?;
            bail!(words::partly_written(&asked.origin, &paths, &failures));
        }
        self.publish_holds();
        let whole = kept.as_ref().is_some_and(|kept| kept.len() == hunks.len());
        Ok(Written { paths, saved, still_in_git: !whole && case.files.iter().any(|file| file.reached) })
    }

    /// The next answer starts from what this one left in the files that it reached.
    fn note_partly_written(&mut self, request: Digest, planned: &Case, failures: &Failures) -> Result<()> {
        let Some(case) = self.cases.get_mut(&request) else { return Ok(()) };
        for (file, planned) in case.files.iter_mut().zip(&planned.files) {
            if !failures.contains_key(&file.path.0) {
                file.answered = planned.answered;
            }
        }
        self.tree.memory.put(request.to_string(), case)?;
        self.tree.memory.commit()
    }

    /// What nobody has judged yet must not pass for part of the guard's own write.
    fn settle_before_writing(&mut self, paths: &[PathBuf]) -> Result<()> {
        self.catch_up()?;
        self.settle(Occasion::Writing(paths))?;
        self.wake_worker();
        Ok(())
    }

    /// The step that leaves `chosen` of the file's `count` hunks in it, and whatever has been changed since.
    fn step_for(&mut self, file: &mut Contested, chosen: &[&Change], count: usize, keeping: bool) -> Result<Step> {
        let path = file.path.0.as_path();
        let (before, after) = (self.content_of(file.before)?, self.content_of(file.after)?);
        let wanted = match chosen.len() {
            0 => before.clone(),
            all if all == count => after.clone(),
            _ => {
                ensure!(
                    [&before, &after].into_iter().flatten().all(Snapshot::is_shown_whole),
                    "it can only be kept or restored whole"
                );
                apply(content(before.as_ref()).flatten(), chosen.iter().copied())
                    .context("those hunks do not fit together")?
                    .map(Snapshot::from)
            }
        };
        let left = match file.answered {
            Some(answered) => &self.content_of(answered.left)?,
            None if file.restored => &before,
            None => &after,
        };
        let now = Snapshot::take(&self.services.worktrees, path)?;
        wanted.iter().try_for_each(|wanted| self.tree.memory.keep(wanted))?;
        file.answered = Some(Answered { left: version(wanted.as_ref()) });
        let mut step = if version(left.as_ref()) == version(wanted.as_ref())
            || version(now.as_ref()) == version(wanted.as_ref())
        {
            self.step(path, wanted.as_ref(), wanted.as_ref(), file.secret)?
        } else if version(now.as_ref()) == version(left.as_ref()) {
            self.step(path, now.as_ref(), wanted.as_ref(), file.secret)?
        } else {
            let merge = || {
                let changes = hunks::diff(content(left.as_ref())?, content(wanted.as_ref())?);
                apply(content(now.as_ref())?, &changes)
            };
            let merged = merge().context("it has changed again in the same lines, so it was left as it is")?;
            let mut step = self.step(path, now.as_ref(), merged.map(Snapshot::from).as_ref(), file.secret)?;
            step.base = if keeping && !file.restored { file.before } else { step.base };
            return Ok(step);
        };
        if keeping {
            step.base = file.before;
        }
        Ok(step)
    }

    /// Writes an approved edit for an agent that has gone.
    pub fn apply(&mut self, request: Digest) -> Result<Written> {
        let found = self.services.ledger.read(|log, state| {
            let case = state.cases.get(&request).filter(|case| case.request.topic == Topic::Edit);
            let (case, held) =
                case.and_then(|case| Some((case, case.grant.as_ref()?))).context("its grant has gone")?;
            let hunks = case.hunks(log)?.into_iter().filter(|(id, _)| held.is_free(id));
            anyhow::Ok((case.request.origin.clone(), held.id, hunks.collect::<Vec<_>>()))
        });
        let (origin, grant, hunks) = found?;
        let moves = hunks.iter().filter_map(|(_, hunk)| destination(&hunk.change));
        let paths: Vec<PathBuf> =
            hunks.iter().map(|(_, hunk)| Path::new(&hunk.path)).chain(moves).map(Path::to_owned).collect();
        self.settle_before_writing(&paths)?;

        let mut results: BTreeMap<&Path, Option<FileData>> = BTreeMap::new();
        for file in hunks.chunk_by(|(_, one), (_, other)| one.path == other.path) {
            let (path, changes) = (Path::new(&file[0].1.path), || file.iter().map(|(_, hunk)| &hunk.change));
            let stale = || format!("{} has changed since, so nothing was written", path.display());
            let mut result = apply(self.services.worktrees.read(path)?.as_ref(), changes()).with_context(stale)?;
            if let Some(to) = changes().find_map(destination) {
                let cleared =
                    results.get(to).is_some_and(Option::is_none) || self.services.worktrees.read(to)?.is_none();
                ensure!(cleared, "{} is in the way, so nothing was written", to.display());
                results.insert(to, result.take());
            }
            results.insert(path, result);
        }
        let mut plan = Plan::new(origin.clone(), Accounting::Granted)?;
        plan.under.push(grant);
        for (path, result) in &results {
            let (now, secret) =
                (Snapshot::take(&self.services.worktrees, path)?, self.situation_at(path).is_secret(path));
            plan.steps.push(self.step(path, now.as_ref(), result.clone().map(Snapshot::from).as_ref(), secret)?);
        }
        let (saved, unsaved) =
            self.save_displaced(&mut plan, Cause::Replaced, &format!("the answer to request {}", request.short()));
        if let Some((path, why)) = unsaved.first_key_value() {
            bail!("nothing was written, because of {}: {why}", path.display());
        }
        let share = Share { grant, hunks: hunks.iter().map(|(id, _)| *id).collect() };
        self.services.ledger.write(|tx| {
            let unspent = tx.state().grants().any(|(_, held)| {
                held.id == grant && held.is_usable(Time::now()) && share.hunks.iter().all(|id| held.is_free(id))
            });
            ensure!(unspent, "an agent has used the approval in the meantime");
            let spent = tx.note(Body::Spend(share))?;
            self.commit_to(&mut plan, Some(&spent))
        })?;
        let failures = self.follow(plan)?;
        let paths: Vec<PathBuf> = results.into_keys().map(Path::to_owned).collect();
        ensure!(failures.is_empty(), words::partly_written(&origin, &paths, &failures));
        Ok(Written { paths, saved, still_in_git: false })
    }
}

fn destination(change: &Change) -> Option<&Path> {
    match change {
        Change::Rename { to } => Some(Path::new(to)),
        _ => None,
    }
}
