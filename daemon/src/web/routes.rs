//! The routes of a paired device. They serve the page alone, which ships in the same binary.

use std::sync::Arc;

use anyhow::{Context, ensure};
use approvald_schema::approver::Proof;
use approvald_schema::statement::{Decision, Signed};
use approvald_schema::wire::Decided;
use approvald_schema::{Digest, Time};
use axum::extract::{Path, Query, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router, middleware};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::task::block_in_place;

use super::cards::Layout;
use super::device::Device;
use super::failure::Failure;
use super::overview::Overview;
use super::{Inbox, access, assets, gate, history, joining, live, night, saved};
use crate::card::Card;
use crate::notify::Subscription;
use crate::outcome::person::Receipt;
use crate::policy::{self, Offer};
use crate::text::escape;

type Shared = State<Arc<Inbox>>;
type Paired = Extension<Device>;
pub type Answer = Result<Response, Failure>;

pub fn router(inbox: &Arc<Inbox>) -> Router {
    let paired = Router::new()
        .route("/api/device", get(device))
        .route("/api/events", get(live::events))
        .route("/api/state", get(live::state))
        .route("/api/agents/label", get(label))
        .route("/api/records/{seq}", get(record))
        .route("/api/requests/{id}", get(request))
        .route("/api/requests/{id}/receipt", get(receipt))
        .route("/api/records/{seq}/offers", get(offers))
        .route("/api/overview", get(overview))
        .route("/api/history", get(history))
        .route("/api/soundness", get(soundness))
        .route("/api/access", get(access))
        .route("/api/away", post(night::away))
        .route("/api/summary", get(night::summary))
        .route("/api/unsigned", get(night::unsigned))
        .route("/api/saved", get(saved::list))
        .route("/api/saved/preview", post(saved::preview))
        .route("/api/draft", post(draft))
        .route("/api/decide", post(decide))
        .route("/api/deny", post(deny))
        .route("/api/freeze", post(freeze))
        .route("/api/push", get(push).post(subscribe))
        .route("/api/sign-out", post(joining::sign_out))
        .route_layer(middleware::from_fn_with_state(Arc::clone(inbox), super::device::identify));
    paired
        .route("/api/invitation", post(joining::invitation))
        .route("/api/pair", post(joining::pair))
        .route("/api/challenge", post(joining::challenge))
        .route("/api/sign-in", post(joining::sign_in))
        .fallback(assets::serve)
        .layer(middleware::from_fn_with_state(Arc::clone(inbox), gate::gate))
        .with_state(Arc::clone(inbox))
}

/// The daemon's core blocks.
pub fn answer<T: Serialize>(work: impl FnOnce() -> anyhow::Result<T>) -> Answer {
    block_in_place(|| Ok(Json(work()?).into_response()))
}

async fn device(State(inbox): Shared, Extension(device): Paired) -> Answer {
    let Device { id, name, credential, .. } = device;
    answer(|| {
        let log = inbox.daemon.ledger.read(|log, _| log.id());
        Ok(json!({"id": id, "name": escape(&name), "credential": credential, "log": log, "home": std::env::home_dir()}))
    })
}

#[derive(Deserialize)]
struct Showing {
    #[serde(default)]
    reveal: bool,
}

async fn record(State(inbox): Shared, Path(seq): Path<u64>, Query(Showing { reveal }): Query<Showing>) -> Answer {
    answer(|| {
        let log = inbox.log()?;
        Ok(Layout::of(seq, &Card::of_record(&log, log.get(seq)?)?, reveal, &inbox.daemon.labels))
    })
}

/// Apart from the card, since an elevation runs from the moment that it is offered.
async fn offers(State(inbox): Shared, Path(seq): Path<u64>) -> Answer {
    answer(|| {
        let log = inbox.log()?;
        let offer = |offer: Offer| Ok(json!({"label": escape(&offer.label), "decisions": offer.decisions()?}));
        let card = Card::of_record(&log, log.get(seq)?)?;
        policy::offers_on(card.id, &card.shown, &card.request.origin)
            .into_iter()
            .map(offer)
            .collect::<anyhow::Result<Vec<_>>>()
    })
}

async fn request(State(inbox): Shared, Path(id): Path<Digest>) -> Answer {
    answer(|| {
        let log = inbox.log()?;
        let stored = log.find(id)?.with_context(|| format!("this log has no request {}", id.short()))?;
        Ok(Layout::of(stored.record.seq, &Card::of_record(&log, stored)?, false, &inbox.daemon.labels))
    })
}

async fn receipt(State(inbox): Shared, Path(id): Path<Digest>) -> Answer {
    answer(|| Receipt::of(&inbox.log()?, &inbox.daemon.ledger.case(id)?))
}

#[derive(Deserialize)]
struct Period {
    hours: u8,
}

async fn overview(State(inbox): Shared, Query(Period { hours }): Query<Period>) -> Answer {
    let since = Time(Time::now().0.saturating_sub(u64::from(hours) * 3_600_000));
    answer(|| Overview::since(&inbox.entries()?, since))
}

#[derive(Deserialize)]
struct Search {
    #[serde(default)]
    search: String,
    before: Option<u64>,
}

async fn history(State(inbox): Shared, Query(Search { search, before }): Query<Search>) -> Answer {
    answer(|| history::page(&inbox.entries()?, &search, before.unwrap_or(u64::MAX)))
}

async fn soundness(State(inbox): Shared) -> Answer {
    answer(|| inbox.soundness.check(&inbox.daemon))
}

async fn access(State(inbox): Shared) -> Answer {
    answer(|| access::list(&inbox))
}

#[derive(Deserialize)]
struct Session {
    session: String,
}

async fn label(State(inbox): Shared, Query(Session { session }): Query<Session>) -> Answer {
    answer(|| Ok(inbox.daemon.labels.of(&session)))
}

#[derive(Deserialize)]
struct Draft {
    decisions: Vec<Decision>,
}

async fn draft(State(inbox): Shared, Json(Draft { decisions }): Json<Draft>) -> Answer {
    answer(|| inbox.daemon.broker.draft(decisions))
}

#[derive(Deserialize)]
struct Proved {
    statement: String,
    proof: Proof,
}

async fn decide(
    State(inbox): Shared,
    Extension(device): Paired,
    Json(Proved { statement, proof }): Json<Proved>,
) -> Answer {
    answer(|| {
        let outcomes = inbox.daemon.broker.decide(Signed { statement, approver: device.id, proof })?;
        Ok(outcomes.into_iter().map(|each| Decided { text: escape(&each.text), ..each }).collect::<Vec<_>>())
    })
}

#[derive(Deserialize)]
struct Denial {
    requests: Vec<Digest>,
    note: Option<String>,
}

async fn deny(
    State(inbox): Shared,
    Extension(device): Paired,
    Json(Denial { requests, note }): Json<Denial>,
) -> Answer {
    answer(|| {
        // One that has been settled meanwhile does not spare the others.
        let dismiss = |request| inbox.daemon.broker.dismiss(request, device.name.clone(), note.clone()).map(drop);
        requests.into_iter().map(dismiss).fold(Ok(()), Result::and)
    })
}

#[derive(Deserialize)]
struct Freeze {
    session: Option<String>,
}

async fn freeze(State(inbox): Shared, Json(Freeze { session }): Json<Freeze>) -> Answer {
    answer(|| {
        let is_live = |session: &String| inbox.daemon.agents.live().iter().any(|live| live.agent.session == *session);
        ensure!(session.as_ref().is_none_or(is_live), "no live agent has that session");
        inbox.daemon.broker.freeze(session)
    })
}

async fn push(State(inbox): Shared, Extension(device): Paired) -> Answer {
    answer(|| Ok(json!({"key": inbox.notifiers.push_key()?, "subscribed": inbox.notifiers.is_subscribed(device.id)})))
}

#[derive(Deserialize)]
struct Subscribing {
    subscription: Option<Subscription>,
}

async fn subscribe(State(inbox): Shared, Extension(device): Paired, Json(asked): Json<Subscribing>) -> Answer {
    answer(|| match asked.subscription {
        Some(subscription) => inbox.notifiers.subscribe(device.id, subscription),
        None => inbox.notifiers.unsubscribe(device.id),
    })
}
