//! Carries out what a person decided.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use approvald_core::saved::Cause;
use approvald_log::Sealer;
use approvald_schema::Digest;
use approvald_schema::grant::Share;
use approvald_schema::hunk::{self, FileData, Hunk};
use approvald_schema::record::{Accounting, Body, Change};
use approvald_schema::request::{Origin, Topic};

use super::changed::Failures;
use super::disputes::Contested;
use super::plan::{self, Answered, Plan, Step, content_of};
use super::services::Services;
use super::site::Site;
use super::sites::Sites;
use super::snapshot::{Snapshot, content, version};
use super::tree::SiteId;
use super::words;
use crate::hunks;
use crate::ledger::Answer;

/// What the guard wrote to carry out an answer.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Written {
    pub paths: Vec<PathBuf>,
    /// The entry of saved work that holds what was replaced.
    pub saved: Option<Digest>,
    /// Git's index or a commit may still hold what was rejected.
    pub still_in_git: bool,
}

/// What is to stay of one file's change.
enum Choice<'a> {
    Nothing,
    Hunks(Vec<&'a hunk::Change>),
    All,
}

pub fn carry_out(services: &Arc<Services>, sites: &Sites, request: Digest) -> Result<Written> {
    let found = services.ledger.read(|log, state| {
        let case =
            state.cases.get(&request).filter(|case| case.is_unsettled()).context("it has been carried out already")?;
        anyhow::Ok((case.request.clone(), case.answer().cloned(), case.hunks(log)?))
    });
    let (asked, answer, hunks) = found?;
    let (outcome, kept) = match answer {
        Some(Answer::Keep { hunks }) => (Accounting::Kept, hunks),
        Some(Answer::Restore { .. }) => (Accounting::Restored, Vec::new()),
        _ => bail!("request {} has no decision to keep or restore", request.short()),
    };
    let site = services.disputed.lock().get(&request).copied();
    let Some(handle) = site.and_then(|site| sites.get(site)) else {
        return close_forgotten(services, request, asked.origin);
    };
    let dispute =
        handle.lock(services)?.recorder.disputes.get(&request).cloned().context("it has been carried out already")?;
    let mut site = sites.lock_to_write(&handle, dispute.paths().map(Path::to_owned).collect())?;
    let dispute = site.recorder.disputes.get(&request).cloned().context("it has been carried out already")?;

    let (mut plan, mut failures) = (Plan::new(asked.origin.clone(), outcome)?, Failures::new());
    plan.under.push(request);
    for (file, shown) in dispute.files.iter().zip(&asked.files) {
        let is_chosen = |id: &Digest| kept.contains(id) && shown.hunks.iter().any(|hunk| hunk.digest == *id);
        let chosen: Vec<_> = hunks.iter().filter(|(id, _)| is_chosen(id)).map(|(_, hunk)| &hunk.change).collect();
        let choice = match chosen.len() {
            0 => Choice::Nothing,
            all if all == shown.hunks.len() => Choice::All,
            _ => Choice::Hunks(chosen),
        };
        match step_for(services, &mut site, file, &choice, outcome == Accounting::Kept) {
            Ok(step) => plan.steps.push(step),
            Err(error) => _ = failures.insert(file.path.0.clone(), format!("{error:#}")),
        }
    }
    ensure!(failures.is_empty(), words::not_written(&asked.origin, &[], &failures));
    let saved = save_all(services, &asked.origin, plan.steps.iter(), request)?;
    let paths: Vec<PathBuf> = plan.steps.iter().filter(|step| step.writes()).map(|step| step.path.0.clone()).collect();
    plan.remember(&site.tree, None)?;
    let Site { recorder, tree, .. } = &mut *site;
    let failures = recorder.follow(tree, plan)?;
    ensure!(failures.is_empty(), words::not_written(&asked.origin, &paths, &failures));
    let still_in_git = kept.len() < hunks.len() && dispute.files.iter().any(|file| file.reached);
    Ok(Written { paths, saved, still_in_git })
}

fn close_forgotten(services: &Services, request: Digest, origin: Origin) -> Result<Written> {
    let (outcome, note) = (Accounting::Unchecked, Some(words::FORGOTTEN.to_owned()));
    let change = Change { origin, outcome, files: Vec::new(), under: vec![request], note };
    services.ledger.append(Body::Change(change), Sealer::default())?;
    bail!("{}; make the change by hand", words::FORGOTTEN)
}

fn save_all<'a>(
    services: &Services,
    origin: &Origin,
    steps: impl Iterator<Item = &'a Step>,
    request: Digest,
) -> Result<Option<Digest>> {
    let occasion = format!("the answer to request {}", request.short());
    let (saved, unsaved) = plan::save_displaced(services, origin, steps, Cause::Replaced, &occasion);
    ensure!(unsaved.is_empty(), words::not_written(origin, &[], &unsaved));
    Ok(saved)
}

/// What the file holds, which must be what the guard has judged.
fn judged_content(services: &Services, site: &Site, origin_is_there: bool, path: &Path) -> Result<Option<Snapshot>> {
    ensure!(origin_is_there, words::WORKSPACE_GONE);
    if let Some(why) = site.backlog.failure_of(path) {
        bail!("it cannot be checked: {why}");
    }
    let now = Snapshot::take(&services.worktrees, path)?;
    let is_judged = site.tree.known(path).is_none_or(|known| Some(known.version) == version(now.as_ref()));
    ensure!(is_judged, "it is being changed just now");
    Ok(now)
}

/// The step that leaves the choice in the file, along with whatever has been changed since.
fn step_for(
    services: &Services,
    site: &mut Site,
    file: &Contested,
    choice: &Choice<'_>,
    keeping: bool,
) -> Result<Step> {
    let path = file.path.0.as_path();
    let wanted = chosen_content(services, site, file, choice)?;
    let left = content_of(services, &site.tree, file.left())?;
    let mut step = if version(left.as_ref()) == version(wanted.as_ref()) {
        Step::new(&mut site.tree, path, wanted.as_ref(), wanted.as_ref(), file.secret)?
    } else {
        let now = judged_content(services, site, !site.tree.has_gone(site.tree.top_of(path)), path)?;
        let merged = merge(left.as_ref(), now.as_ref(), wanted.as_ref())?;
        wanted.iter().try_for_each(|wanted| site.tree.memory.keep(wanted))?;
        Step::new(&mut site.tree, path, now.as_ref(), merged.as_ref(), file.secret)?
    };
    step.answered = Some(Answered { leaves: version(wanted.as_ref()) });
    // The record of a keep shows all that is kept, also what was in place already.
    if keeping && (!file.restored || step.to == version(wanted.as_ref())) {
        step.base = file.before;
    }
    Ok(step)
}

fn chosen_content(services: &Services, site: &Site, file: &Contested, choice: &Choice<'_>) -> Result<Option<Snapshot>> {
    let (before, after) =
        (content_of(services, &site.tree, file.before)?, content_of(services, &site.tree, file.after)?);
    let has_outgrown = || file.after.is_some_and(|shown| site.recorder.displaced.has_outgrown(&file.path.0, shown));
    match choice {
        Choice::Nothing => Ok(before),
        _ if file.restored && has_outgrown() => bail!(words::STILL_WRITTEN),
        Choice::All => Ok(after),
        Choice::Hunks(chosen) => {
            let is_shown_whole = [&before, &after].into_iter().flatten().all(Snapshot::is_shown_whole);
            ensure!(is_shown_whole, "it can only be kept or restored whole");
            let partly = hunk::apply(content(before.as_ref()).flatten(), chosen.iter().copied());
            Ok(partly.context("those hunks do not fit together")?.map(Snapshot::from))
        }
    }
}

/// `now`, with the change from `left` to `wanted` made in it.
fn merge(left: Option<&Snapshot>, now: Option<&Snapshot>, wanted: Option<&Snapshot>) -> Result<Option<Snapshot>> {
    if version(now) == version(left) || version(now) == version(wanted) {
        return Ok(wanted.cloned());
    }
    let merged = || hunks::merge(content(left)?, content(now)?, content(wanted)?);
    Ok(merged().context("it has changed again in the same lines")?.map(Snapshot::from))
}

/// Writes an approved edit for an agent that has gone.
pub fn apply(services: &Arc<Services>, sites: &Sites, request: Digest) -> Result<Written> {
    let found = services.ledger.read(|log, state| {
        let case = state.cases.get(&request).filter(|case| case.request.topic == Topic::Edit);
        let (case, held) = case.and_then(|case| Some((case, case.grant.as_ref()?))).context("its grant has gone")?;
        let hunks = case.hunks(log)?.into_iter().filter(|(id, _)| held.is_free(id));
        anyhow::Ok((case.request.origin.clone(), held.id, hunks.collect::<Vec<_>>()))
    });
    let (origin, grant, hunks) = found?;
    let mut by_site: BTreeMap<SiteId, Vec<PathBuf>> = BTreeMap::new();
    let touched = hunks.iter().flat_map(|(_, hunk)| [Some(Path::new(&hunk.path)), destination(&hunk.change)]).flatten();
    for path in touched.collect::<BTreeSet<_>>() {
        by_site.entry(services.territories.holder(path)).or_default().push(path.into());
    }
    let handles = by_site.keys().map(|id| sites.get(*id).context(words::WORKSPACE_GONE)).collect::<Result<Vec<_>>>()?;
    // In the order of their ids, so that two answers cannot wait for each other.
    let locked = handles.iter().map(|handle| sites.lock_to_write(handle, by_site[&handle.id].clone()));
    let mut locked = locked.collect::<Result<Vec<_>>>()?;

    let (results, mut plans) = (edited_files(services, &hunks)?, Vec::new());
    for (site, paths) in locked.iter_mut().zip(by_site.values()) {
        let mut plan = Plan::new(origin.clone(), Accounting::Granted)?;
        plan.under.push(grant);
        for (path, result) in paths.iter().filter_map(|path| results.get_key_value(path.as_path())) {
            let is_there =
                !path.starts_with(&origin.worktree) || services.worktrees.is_folder(Path::new(&origin.worktree));
            let now = judged_content(services, site, is_there, path).with_context(|| words::nothing_written(path))?;
            let (wanted, secret) =
                (result.clone().map(Snapshot::from), services.situation_at(&site.tree, path).is_secret(path));
            plan.steps.push(Step::new(&mut site.tree, path, now.as_ref(), wanted.as_ref(), secret)?);
        }
        site.tree.memory.flush()?;
        plans.push(plan);
    }
    let saved = save_all(services, &origin, plans.iter().flat_map(|plan| &plan.steps), request)?;
    let share = Share { grant, hunks: hunks.iter().map(|(id, _)| *id).collect() };
    services.ledger.write(|tx| {
        let held = tx.state().grants().map(|(_, held)| held).find(|held| held.id == grant);
        let is_free =
            held.is_some_and(|held| tx.state().is_usable(held) && share.hunks.iter().all(|id| held.is_free(id)));
        ensure!(is_free, "the approval has been used or has ended in the meantime");
        let spent = tx.note(Body::Spend(share))?;
        plans.iter_mut().zip(&locked).try_for_each(|(plan, site)| plan.remember(&site.tree, Some(&spent)))
    })?;
    let mut failures = Failures::new();
    for (plan, site) in plans.into_iter().zip(&mut locked) {
        let Site { recorder, tree, .. } = &mut **site;
        failures.extend(recorder.follow(tree, plan)?);
    }
    let paths: Vec<PathBuf> = results.into_keys().map(Path::to_owned).collect();
    ensure!(failures.is_empty(), words::not_written(&origin, &paths, &failures));
    Ok(Written { paths, saved, still_in_git: false })
}

/// What the hunks leave at each path.
fn edited_files<'a>(services: &Services, hunks: &'a [(Digest, Hunk)]) -> Result<BTreeMap<&'a Path, Option<FileData>>> {
    let mut results: BTreeMap<&Path, Option<FileData>> = BTreeMap::new();
    for file in hunks.chunk_by(|(_, one), (_, other)| one.path == other.path) {
        let (path, changes) = (Path::new(&file[0].1.path), || file.iter().map(|(_, hunk)| &hunk.change));
        let stale = || format!("{} has changed since, so nothing was written", path.display());
        let mut result = hunk::apply(services.worktrees.read(path)?.as_ref(), changes()).with_context(stale)?;
        if let Some(to) = changes().find_map(destination) {
            let is_clear = results.get(to).is_some_and(Option::is_none) || services.worktrees.read(to)?.is_none();
            ensure!(is_clear, "{} is in the way, so nothing was written", to.display());
            results.insert(to, result.take());
        }
        results.insert(path, result);
    }
    Ok(results)
}

fn destination(change: &hunk::Change) -> Option<&Path> {
    match change {
        hunk::Change::Rename { to } => Some(Path::new(to)),
        _ => None,
    }
}
