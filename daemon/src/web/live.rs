//! The stream that keeps a page current. Each event is the whole of the present state, without the cards' content.

use std::sync::Arc;
use std::time::Duration;

use approvald_schema::confinement::Confinement;
use approvald_schema::wire::{Advice, Away, LiveAgent, Open};
use approvald_schema::{Digest, Time};
use axum::Extension;
use axum::extract::State;
use axum::response::IntoResponse;
use axum::response::sse::{Event, Sse};
use serde::Serialize;
use tokio::task::block_in_place;

use super::Inbox;
use super::device::Device;
use crate::text::escape;

/// The page takes a longer silence for a dead link, and so may a proxy.
const HEARTBEAT: Duration = Duration::from_secs(20);

/// Changes closer together than this share an event.
const GAP: Duration = Duration::from_millis(25);

#[derive(Serialize)]
struct Present {
    now: Time,
    grant_lifetime_ms: u128,
    /// A model is set up, so a command's card keeps room for its advice.
    advised: bool,
    frozen: bool,
    away: Option<Away>,
    problems: Vec<String>,
    agents: Vec<AgentView>,
    requests: Vec<Waiting>,
}

#[derive(Serialize)]
struct AgentView {
    confinement: Option<&'static str>,
    host: String,
    /// Exact, to freeze or thaw it by. `name` is for showing.
    session: String,
    name: String,
    worktree: String,
    last_seen: Time,
    frozen: bool,
}

#[derive(Serialize)]
struct Waiting {
    #[serde(flatten)]
    open: Open,
    advice: Option<Advice>,
    resume: Option<String>,
}

pub async fn events(
    State(inbox): State<Arc<Inbox>>,
    Extension(Device { cookie, .. }): Extension<Device>,
) -> impl IntoResponse {
    let changes = inbox.daemon.ledger.changes();
    let stream = futures_util::stream::unfold((inbox, changes, true), move |(inbox, mut changes, first)| async move {
        if !first {
            tokio::time::sleep(GAP).await;
            _ = tokio::time::timeout(HEARTBEAT, changes.changed()).await;
        }
        let event = block_in_place(|| event(&inbox, cookie))?;
        Some((event, (inbox, changes, false)))
    });
    // nginx would otherwise hold events back.
    ([("x-accel-buffering", "no")], Sse::new(stream))
}

/// `None` once the cookie is no longer good.
fn event(inbox: &Inbox, cookie: Digest) -> Option<anyhow::Result<Event>> {
    inbox.device(cookie)?;
    Some(present(inbox).and_then(|present| Ok(Event::default().json_data(present)?)))
}

fn present(inbox: &Inbox) -> anyhow::Result<Present> {
    let (pending, status) = (inbox.daemon.broker.pending(), inbox.status()?);
    let agent = |LiveAgent { agent, worktree, last_seen, frozen, confinement }| AgentView {
        confinement: confinement.map(Confinement::words),
        host: agent.host.to_string(),
        name: escape(&agent.session.chars().take(8).collect::<String>()),
        session: agent.session,
        worktree: escape(&worktree),
        last_seen,
        frozen,
    };
    Ok(Present {
        now: Time::now(),
        grant_lifetime_ms: status.grant_lifetime.0.as_millis(),
        advised: inbox.daemon.policies.config().advice.is_some(),
        frozen: status.frozen,
        away: status.away,
        problems: status.problems.iter().map(|problem| escape(problem)).collect(),
        agents: status.agents.into_iter().map(agent).collect(),
        requests: pending
            .requests
            .into_iter()
            .map(|open| Waiting {
                open,
                advice: inbox.notifiers.advice(open.id),
                resume: pending.resume.get(&open.id).cloned(),
            })
            .collect(),
    })
}
