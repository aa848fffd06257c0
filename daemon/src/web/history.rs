//! The log as lines to read: searched page by page, or sorted into the morning view.

use approvald_log::{Reader, Stored};
use approvald_schema::Time;
use approvald_schema::progress::{Progress, Step};
use approvald_schema::record::{Accounting, Body, PolicyStatus};
use approvald_schema::request::Closing;
use serde::Serialize;

use crate::text::{escape, mask};

const PAGE: usize = 40;

/// The most records that one search reads before it hands back where to go on.
const REACH: usize = 20_000;

/// The most entries in a section of the overview. It counts them all.
const LISTED: usize = 10;

#[derive(Serialize)]
pub struct Entry {
    seq: u64,
    time: Time,
    label: &'static str,
    tone: &'static str,
    summary: String,
    /// It has a command or a diff to open.
    detailed: bool,
}

impl Entry {
    fn of(log: &Reader, Stored { record, .. }: &Stored) -> anyhow::Result<Self> {
        let (label, tone) = label(&record.body);
        Ok(Self {
            seq: record.seq,
            time: record.time,
            label,
            tone,
            summary: escape(&mask(&approvald_log::summary(log, &record.body)?)),
            detailed: matches!(record.body, Body::Request(_) | Body::Judgement(_) | Body::Change(_)),
        })
    }
}

fn label(body: &Body) -> (&'static str, &'static str) {
    match body {
        Body::Request(_) => ("Asked", "warn"),
        Body::Decision(_) | Body::FirstApprover(_) => ("Signed", "good"),
        Body::Close(close) if matches!(close.why, Closing::Dismissed { .. }) => ("Denied", "bad"),
        Body::Close(_) => ("Closed", ""),
        Body::Progress(Progress { step: Step::Failed { .. }, .. }) => ("Failed", "bad"),
        Body::Grant(_) | Body::Reserve(_) | Body::Release(_) | Body::Spend(_) => ("Grant", ""),
        Body::Judgement(judgement) if judgement.observed => ("Observed", "cold"),
        Body::Judgement(_) => ("Refused", "bad"),
        Body::Change(change) => match change.outcome {
            Accounting::Granted | Accounting::Permitted | Accounting::Kept | Accounting::Git => ("Changed", ""),
            Accounting::Adopted => ("No agent seen", "cold"),
            Accounting::Unattributed => ("Unattributed", "warn"),
            Accounting::Breach => ("Breach", "bad"),
            Accounting::Restored => ("Put back", "cold"),
            Accounting::Unchecked => ("Unchecked", "warn"),
        },
        Body::Unwatched { .. } => ("Unwatched", "warn"),
        Body::Policy { status: PolicyStatus::Applied, .. } => ("Policy", ""),
        Body::Policy { .. } => ("Policy", "warn"),
        Body::Freeze { .. } => ("Frozen", "cold"),
        _ => ("Log", ""),
    }
}

#[derive(Serialize)]
pub struct Page {
    entries: Vec<Entry>,
    /// The `before` of the next page.
    next: Option<u64>,
}

/// The newest records before `before` that hold every word of `search`, in any case.
pub fn page(log: &Reader, search: &str, before: u64) -> anyhow::Result<Page> {
    let search = search.to_lowercase();
    let (mut entries, mut next) = (Vec::new(), None);
    for stored in log.records(0..before)?.rev().take(REACH) {
        let stored = stored?;
        next = Some(stored.record.seq).filter(|seq| *seq > 0);
        let routine = matches!(
            stored.record.body,
            Body::Grant(_) | Body::Reserve(_) | Body::Release(_) | Body::Spend(_) | Body::Passes { .. }
        ) || matches!(&stored.record.body, Body::Progress(it) if !matches!(it.step, Step::Failed { .. }));
        if routine && search.is_empty() {
            continue;
        }
        let entry = Entry::of(log, &stored)?;
        let text = if search.is_empty() { String::new() } else { searchable(log, &stored, &entry)? };
        if search.split_whitespace().all(|word| text.contains(word)) {
            entries.push(entry);
        }
        if entries.len() == PAGE {
            break;
        }
    }
    Ok(Page { entries, next })
}

/// Also what the summary leaves out: the end of a long command, and the other files of a change.
fn searchable(log: &Reader, stored: &Stored, entry: &Entry) -> anyhow::Result<String> {
    let (origin, shown, files) = match &stored.record.body {
        Body::Request(request) => (Some(&request.origin), log.unseal(&request.shown)?, request.files.as_slice()),
        Body::Judgement(judgement) => (Some(&judgement.origin), log.unseal(&judgement.shown)?, [].as_slice()),
        Body::Change(change) => (Some(&change.origin), None, change.files.as_slice()),
        _ => (None, None, [].as_slice()),
    };
    let mut texts = vec![entry.label.to_owned(), entry.summary.clone(), stored.hash.short()];
    texts.extend(
        origin.into_iter().flat_map(|origin| [origin.worktree.clone(), origin.branch.clone().unwrap_or_default()]),
    );
    texts.extend(
        shown.into_iter().flat_map(|(shown, _)| [mask(&shown.command), mask(&shown.description.unwrap_or_default())]),
    );
    texts.extend(files.iter().map(|file| file.path.clone()));
    Ok(texts.join("\n").to_lowercase())
}

#[derive(Default, Serialize)]
struct Section {
    count: usize,
    entries: Vec<Entry>,
}

#[derive(Default, Serialize)]
pub struct Overview {
    refused: Section,
    ungranted: Section,
    put_back: Section,
    unwatched: Section,
    passes: u64,
}

pub fn overview(log: &Reader, since: Time) -> anyhow::Result<Overview> {
    let mut overview = Overview::default();
    for stored in log.records(0..u64::MAX)?.rev() {
        let stored = stored?;
        if stored.record.time < since {
            break;
        }
        let section = match &stored.record.body {
            Body::Judgement(judgement) if !judgement.observed => &mut overview.refused,
            Body::Change(change) => match change.outcome {
                Accounting::Adopted | Accounting::Unattributed | Accounting::Breach => &mut overview.ungranted,
                Accounting::Restored => &mut overview.put_back,
                Accounting::Unchecked => &mut overview.unwatched,
                Accounting::Granted | Accounting::Permitted | Accounting::Git | Accounting::Kept => continue,
            },
            Body::Unwatched { .. } => &mut overview.unwatched,
            Body::Passes { count } => {
                overview.passes += count;
                continue;
            }
            _ => continue,
        };
        section.count += 1;
        if section.count <= LISTED {
            section.entries.push(Entry::of(log, &stored)?);
        }
    }
    Ok(overview)
}
