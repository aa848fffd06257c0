//! Saved work as the page lists it, and what putting some back would change. Only a signed decision puts it back.

use std::sync::Arc;

use approvald_core::saved::{Cause, Entry};
use approvald_schema::statement::Lost;
use approvald_schema::{Digest, Time};
use axum::Json;
use axum::extract::{Query, State};
use serde::{Deserialize, Serialize};

use super::routes::{Answer, answer};
use super::{Inbox, cards};
use crate::card::agent_name;
use crate::saved::{SavedWork, Session, Undo, UndoView, summary};
use crate::text::escape;

/// The most entries in a listing. It counts them all.
const LISTED: usize = 50;

/// The most files whose lines a preview shows. It names them all.
const COMPARED: usize = 50;

/// A preview compares no further file once it has this many lines.
const LINES: usize = 5_000;

#[derive(Deserialize)]
pub struct Period {
    since: Time,
}

#[derive(Serialize)]
struct Listing {
    sessions: Vec<SessionRow>,
    entries: Vec<EntryRow>,
    count: usize,
}

#[derive(Serialize)]
struct SessionRow {
    /// As the host gave it, for the decision. `name` is the one to show.
    session: String,
    name: String,
    host: String,
    worktree: String,
    time: Time,
    calls: usize,
}

#[derive(Serialize)]
struct EntryRow {
    id: Digest,
    time: Time,
    cause: Cause,
    command: String,
    worktree: String,
    holds: String,
}

pub async fn list(State(inbox): State<Arc<Inbox>>, Query(Period { since }): Query<Period>) -> Answer {
    let session = |Session { id, host, worktree, time, calls }| {
        let (name, worktree) = (agent_name(&id), escape(&worktree.to_string_lossy()));
        SessionRow { session: id, name, host: host.to_string(), worktree, time, calls }
    };
    let entry = |entry: &Entry| EntryRow {
        id: entry.id,
        time: entry.time,
        cause: entry.cause,
        command: escape(&entry.command),
        worktree: escape(&entry.worktree.0.to_string_lossy()),
        holds: summary(entry),
    };
    answer(|| {
        let saved = &inbox.daemon.saved;
        let entries: Vec<Entry> = saved.entries()?.into_iter().filter(|entry| entry.time >= since).collect();
        let sessions = saved.sessions(since)?.into_iter().map(session).collect();
        Ok(Listing { sessions, entries: entries.iter().take(LISTED).map(entry).collect(), count: entries.len() })
    })
}

#[derive(Deserialize)]
pub struct Wanted {
    lost: Lost,
    #[serde(default)]
    reveal: bool,
}

#[derive(Serialize)]
struct Preview {
    #[serde(flatten)]
    view: UndoView,
    diffs: Vec<cards::File>,
    /// Why a file has no lines to show.
    remarks: Vec<String>,
}

pub async fn preview(State(inbox): State<Arc<Inbox>>, Json(Wanted { lost, reveal }): Json<Wanted>) -> Answer {
    answer(|| Ok(lay_out(&inbox.daemon.saved, inbox.daemon.saved.plan(&lost)?, reveal)))
}

fn lay_out(saved: &SavedWork, Undo { restoration, view }: Undo, reveal: bool) -> Preview {
    let (mut diffs, mut remarks, mut lines) = (Vec::new(), Vec::new(), 0);
    for file in saved.differences(&restoration, reveal).take(COMPARED) {
        lines += file.hunks.iter().map(|hunk| hunk.lines.len()).sum::<usize>();
        match file.remark {
            Some(remark) => remarks.push(format!("{}: {remark}", file.path)),
            None => diffs.push(cards::File::of(file.path, &file.hunks)),
        }
        if lines > LINES {
            break;
        }
    }
    Preview { view, diffs, remarks }
}
