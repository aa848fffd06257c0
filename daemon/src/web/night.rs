//! The routes of the night and the morning after: the away switch, the agents' stories and the unsigned changes.

use std::path::Path;
use std::sync::Arc;

use approvald_schema::Time;
use approvald_schema::statement::Decision;
use axum::Json;
use axum::extract::{Query, State};
use serde::{Deserialize, Serialize};

use super::routes::{Answer, answer};
use super::{Inbox, cards};
use crate::card::Line;
use crate::story;
use crate::text::escape;
use crate::unsigned::{FileDiff, USUAL_AGE, Unsigned};

#[derive(Deserialize)]
pub struct Switch {
    on: bool,
    until: Option<Time>,
}

pub async fn away(State(inbox): State<Arc<Inbox>>, Json(Switch { on, until }): Json<Switch>) -> Answer {
    let broker = &inbox.daemon.broker;
    answer(|| if on { broker.go_away(until) } else { broker.come_back() })
}

#[derive(Deserialize)]
pub struct Period {
    since: Time,
}

pub async fn summary(State(inbox): State<Arc<Inbox>>, Query(Period { since }): Query<Period>) -> Answer {
    answer(|| story::summary(&inbox.daemon, since))
}

#[derive(Serialize)]
struct ToSign {
    worktree: String,
    decision: Decision,
    changes: usize,
    files: Vec<cards::File>,
    undone: Vec<Undone>,
}

#[derive(Serialize)]
struct Undone {
    path: String,
    lines: Vec<Line>,
}

pub async fn unsigned(State(inbox): State<Arc<Inbox>>) -> Answer {
    let daemon = &inbox.daemon;
    let is_protected =
        |worktree: &str, file: &Path| daemon.policies.situation_at(worktree.as_ref(), None).is_protected(file);
    let lay_out = |unsigned: &Unsigned| {
        let diffs = unsigned.diffs(&daemon.saved.worktrees);
        let files = diffs.iter().map(|diff| cards::File::of(diff.path.clone(), &diff.hunks)).collect();
        let undone = |FileDiff { path, undone, .. }| (!undone.is_empty()).then_some(Undone { path, lines: undone });
        let (worktree, undone) = (escape(&unsigned.worktree), diffs.into_iter().filter_map(undone).collect());
        ToSign { worktree, decision: unsigned.decision(), changes: unsigned.count(), files, undone }
    };
    answer(|| {
        let since = Time::now().minus(USUAL_AGE);
        Ok(Unsigned::since(&inbox.log()?, since, is_protected)?.iter().map(lay_out).collect::<Vec<_>>())
    })
}
