//! The happenings of a period, each with the agent and the worktree that it belongs to.

use std::collections::BTreeSet;

use approvald_core::saved::{Cause, Entry};
use approvald_log::cases::{Answer, Case, Closure, GrantUse, Outcome};
use approvald_log::{Reader, Stored};
use approvald_schema::event::Agent;
use approvald_schema::record::{Accounting, Body, Change, Judgement};
use approvald_schema::request::{FileChange, Origin, Shown};
use approvald_schema::sealed::Sealed;
use approvald_schema::statement::Decision;
use approvald_schema::wire::{Happening, HappeningKind};
use approvald_schema::{Digest, Time};

use super::shown;
use crate::card::relative;
use crate::outcome;
use crate::saved::{self, SavedWork};

/// How much of a command a happening holds, and how many files it names.
const LONGEST: usize = 200;
const NAMED: usize = 5;

pub struct Placed {
    pub agent: Option<Agent>,
    pub worktree: String,
    pub happening: Happening,
}

/// With every request that was made, answered or used since then, and those that are still `open`.
pub fn in_the_log(log: &Reader, since: Time, open: impl Iterator<Item = Digest>) -> anyhow::Result<Vec<Placed>> {
    let (mut placed, mut requests) = (Vec::new(), BTreeSet::from_iter(open));
    for stored in log.records(0..u64::MAX)?.rev() {
        let Stored { record, hash } = stored?;
        let logged =
            |kind, what, how| Happening { record: Some(record.seq), ..happening(record.time, kind, what, how) };
        match &record.body {
            _ if record.time < since => break,
            Body::Request(_) => _ = requests.insert(hash),
            Body::Close(close) => _ = requests.insert(close.request),
            Body::Decision(signed) => {
                requests.extend(approvald_log::read_statement(signed)?.decisions.iter().filter_map(Decision::request));
            }
            Body::Vote(vote) => requests.extend(approvald_log::team::read_statement(&vote.signature.signed)?.request()),
            Body::Judgement(Judgement { origin, observed, shown, .. }) => {
                let (what, does) = call(log, origin, shown, &[])?;
                let happening = match observed {
                    true => logged(HappeningKind::Ran, what, format!("It {does}, and passed in observe mode.")),
                    false => logged(HappeningKind::Refused, what, format!("It {does}.")),
                };
                placed.push(at(origin, happening));
            }
            Body::Change(change) => {
                let happening = logged(HappeningKind::Changed, files(&change.origin, &change.files), account(change));
                placed.push(at(&change.origin, happening));
            }
            Body::Unwatched { worktree, cause, .. } => {
                let happening =
                    logged(HappeningKind::Changed, "not known".to_owned(), shown(&format!("Unwatched: {cause}")));
                placed.push(Placed {
                    agent: None,
                    worktree: worktree.clone().unwrap_or("any worktree".into()),
                    happening,
                });
            }
            _ => {}
        }
    }
    for request in requests {
        log.whole_case(request)?
            .map(|case| of_case(log, &case))
            .transpose()?
            .into_iter()
            .for_each(|it| placed.extend(it));
    }
    Ok(placed)
}

pub fn saved(saved: &SavedWork, since: Time) -> anyhow::Result<Vec<Placed>> {
    // What was saved for a call that never ran is still in its place.
    let was_lost = |entry: &Entry| entry.cause != Cause::Discard || entry.agent.is_none() || !entry.ran.is_empty();
    let place = |entry: Entry| {
        let what = saved::summary(&entry);
        let how = format!("{} `{}`", saved::occasion(entry.cause), brief(&entry.command));
        let happening = Happening { saved: Some(entry.id), ..happening(entry.time, HappeningKind::Saved, what, how) };
        Placed { agent: entry.agent, worktree: entry.worktree.0.to_string_lossy().into_owned(), happening }
    };
    Ok(saved.entries()?.into_iter().filter(|entry| entry.time >= since && was_lost(entry)).map(place).collect())
}

/// One for each agent session that asked. A request that another has replaced is told by that one.
fn of_case(log: &Reader, case: &Case) -> anyhow::Result<Vec<Placed>> {
    let Some(kind) = kind_of(case) else { return Ok(Vec::new()) };
    let request = &case.request;
    let (what, does) = call(log, &request.origin, &request.shown, &request.files)?;
    let how = if case.is_open() && request.files.is_empty() {
        format!("It {does}.")
    } else {
        outcome::person::standing(log, case)?
    };
    let happening =
        Happening { request: Some(case.id), record: Some(case.seq), ..happening(case.time, kind, what, how) };
    let of = |agent: Option<&Agent>| Placed { agent: agent.cloned(), ..at(&request.origin, happening.clone()) };
    Ok(if request.origin.agent.is_some() { case.askers().map(Some).map(of).collect() } else { vec![of(None)] })
}

fn kind_of(case: &Case) -> Option<HappeningKind> {
    Some(match case.outcome(Time::now()) {
        Outcome::Open | Outcome::Reopened(_) => HappeningKind::Waits,
        Outcome::Closed(Closure::Superseded { .. }) => return None,
        Outcome::Closed(_) | Outcome::Failed(_) => HappeningKind::Closed,
        _ if matches!(case.answer(), Some(Answer::Denied { .. } | Answer::Restore { .. })) => HappeningKind::Denied,
        Outcome::Granted(GrantUse::Taken) => HappeningKind::Ran,
        Outcome::Denied | Outcome::Granted(_) | Outcome::Writing | Outcome::CarriedOut(_) => HappeningKind::Approved,
    })
}

/// The command or the files, and the consequence.
fn call(
    log: &Reader,
    origin: &Origin,
    sealed: &Sealed<Shown>,
    changed: &[FileChange],
) -> anyhow::Result<(String, String)> {
    Ok(match log.unseal(sealed)? {
        None if changed.is_empty() => ("a call whose text was erased".to_owned(), "was gated".to_owned()),
        None => (files(origin, changed), "was gated".to_owned()),
        // A command that fills a secret file spells out values which no mask knows.
        Some((Shown { headline, command, .. }, is_secret)) if is_secret || command.is_empty() => {
            (shown(&headline), shown(&headline))
        }
        Some((Shown { headline, command, .. }, _)) => (brief(&command), shown(&headline)),
    })
}

fn account(Change { outcome, note, .. }: &Change) -> String {
    let account = match outcome {
        Accounting::Granted => "As approved",
        Accounting::Permitted => "Without a question",
        Accounting::Adopted => "With no agent call seen",
        Accounting::Git => "Through git",
        Accounting::Breach => "With no grant",
        Accounting::Unattributed => "Nothing shows who did it",
        Accounting::Kept => "A person kept the change",
        Accounting::Restored => "Put back as it was",
        Accounting::Unchecked => "It could not be checked",
    };
    shown(&note.as_ref().map_or_else(|| format!("{account}."), |note| format!("{account}: {note}")))
}

fn files(origin: &Origin, files: &[FileChange]) -> String {
    let mut names: Vec<String> =
        files.iter().take(NAMED).map(|it| shown(relative(&origin.worktree, &it.path))).collect();
    names.extend((files.len() > NAMED).then(|| format!("and {} more", files.len() - NAMED)));
    if names.is_empty() { shown(&origin.worktree) } else { names.join(", ") }
}

fn brief(command: &str) -> String {
    let command = shown(command);
    command.char_indices().nth(LONGEST).map_or_else(|| command.clone(), |(end, _)| format!("{}…", &command[..end]))
}

fn happening(time: Time, kind: HappeningKind, what: String, how: String) -> Happening {
    Happening { time, kind, what, how, request: None, record: None, saved: None }
}

fn at(origin: &Origin, happening: Happening) -> Placed {
    Placed { agent: origin.agent.clone(), worktree: origin.worktree.clone(), happening }
}
