//! Keeps a page current, by a stream or, behind a proxy that holds streams back, by long polls. Each message is the
//! whole of the present state, without the cards' content.

use std::sync::Arc;
use std::time::{Duration, Instant};

use approvald_log::cases::Outcome;
use approvald_schema::confinement::Confinement;
use approvald_schema::wire::{Advice, Away, LiveAgent, Open};
use approvald_schema::{Digest, Time};
use axum::Extension;
use axum::extract::{Query, State};
use axum::response::IntoResponse;
use axum::response::sse::{Event, Sse};
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;

use super::Inbox;
use super::device::Device;
use super::routes::{Answer, answer};
use crate::agents::Label;
use crate::card::Tally;
use crate::text::escape;

/// The page hears something at least this often, and takes a longer silence for a dead link.
const BEAT: Duration = Duration::from_secs(5);

/// The state is sent at least this often, since a request can go stale with nothing to announce it.
const REFRESH: Duration = Duration::from_secs(20);

/// Changes closer together than this share a message.
const GAP: Duration = Duration::from_millis(25);

#[derive(Serialize)]
struct Present {
    /// Moves on with each change.
    version: u64,
    now: Time,
    grant_lifetime_ms: u128,
    /// A model is set up, so a command's card keeps room for its advice.
    advised: bool,
    frozen: bool,
    away: Option<Away>,
    /// Why nothing is granted, if the log is not sound.
    halted: Option<String>,
    problems: Vec<String>,
    agents: Vec<AgentView>,
    requests: Vec<Waiting>,
}

#[derive(Serialize)]
struct AgentView {
    confinement: Option<&'static str>,
    host: String,
    #[serde(flatten)]
    label: Label,
    worktree: String,
    last_seen: Time,
    frozen: bool,
}

#[derive(Serialize)]
struct Waiting {
    #[serde(flatten)]
    open: Open,
    team: Option<Tally>,
    advice: Option<Advice>,
    resume: Option<String>,
    /// The agent sessions that made the call. The first is the one on its card.
    askers: Vec<Label>,
    worktree: String,
    /// Why the last answer to it could not be carried out.
    failure: Option<String>,
}

pub async fn events(
    State(inbox): State<Arc<Inbox>>,
    Extension(Device { cookie, .. }): Extension<Device>,
) -> impl IntoResponse {
    let stream = futures_util::stream::unfold((inbox, None), move |(inbox, sent)| async move {
        let (event, sent) = next_event(&inbox, cookie, sent).await?;
        Some((event, (inbox, sent)))
    });
    // nginx would otherwise hold events back.
    ([("x-accel-buffering", "no")], Sse::new(stream))
}

/// The version of the last state that a stream carried, and when.
type Sent = Option<(u64, Instant)>;

/// `None` once the cookie is no longer good.
async fn next_event(inbox: &Inbox, cookie: Digest, sent: Sent) -> Option<(anyhow::Result<Event>, Sent)> {
    let is_due = match sent {
        Some((version, time)) => changes_from(inbox, version).await || time.elapsed() >= REFRESH,
        None => true,
    };
    block_in_place(|| {
        inbox.device(cookie)?;
        if !is_due {
            return Some((Ok(Event::default().event("beat").data("{}")), sent));
        }
        let present = present(inbox);
        let sent = present.as_ref().ok().map(|present| (present.version, Instant::now()));
        Some((present.and_then(|present| Ok(Event::default().json_data(present)?)), sent))
    })
}

#[derive(Deserialize)]
pub struct Poll {
    after: Option<u64>,
}

/// The state at once, or else when it has moved on from the version `after`: null if it has not within a beat.
pub async fn state(
    State(inbox): State<Arc<Inbox>>,
    Extension(Device { cookie, .. }): Extension<Device>,
    Query(Poll { after }): Query<Poll>,
) -> Answer {
    let is_due = match after {
        Some(version) => changes_from(&inbox, version).await,
        None => true,
    };
    // The device may have been revoked during the wait.
    answer(|| (is_due && inbox.device(cookie).is_some()).then(|| present(&inbox)).transpose())
}

/// Waits for a beat at most.
async fn changes_from(inbox: &Inbox, version: u64) -> bool {
    tokio::time::sleep(GAP).await;
    let mut changes = inbox.daemon.ledger.changes();
    tokio::time::timeout(BEAT, async { changes.wait_for(|now| *now != version).await.is_ok() }).await == Ok(true)
}

fn present(inbox: &Inbox) -> anyhow::Result<Present> {
    let (pending, status) = (inbox.daemon.broker.pending(), inbox.status()?);
    let (labels, state) = (&inbox.daemon.labels, inbox.daemon.ledger.state());
    let agent = |LiveAgent { agent, worktree, last_seen, frozen, confinement }| AgentView {
        confinement: confinement.map(Confinement::words),
        host: agent.host.to_string(),
        label: labels.of(&agent.session),
        worktree: escape(&worktree),
        last_seen,
        frozen,
    };
    let waiting = |open: Open| {
        let case = state.cases.get(&open.id)?;
        Some(Waiting {
            open,
            team: case.needs_quorum().then(|| Tally::of(case)),
            advice: inbox.notifiers.advice(open.id),
            resume: pending.resume.get(&open.id).map(|command| escape(command)),
            worktree: escape(&case.request.origin.worktree),
            askers: case.askers().map(|agent| labels.of(&agent.session)).collect(),
            failure: match case.outcome(Time::now()) {
                Outcome::Reopened(why) => Some(escape(why)),
                _ => None,
            },
        })
    };
    Ok(Present {
        version: pending.version,
        now: Time::now(),
        grant_lifetime_ms: status.grant_lifetime.0.as_millis(),
        advised: inbox.daemon.policies.config().advice.is_some(),
        frozen: status.frozen,
        away: status.away,
        halted: inbox.daemon.ledger.halted().map(escape),
        problems: status.problems.iter().map(|problem| escape(problem)).collect(),
        agents: status.agents.into_iter().map(agent).collect(),
        requests: pending.requests.iter().copied().filter_map(waiting).collect(),
    })
}
