//! The cards of a paired browser, and its answers to them. Even a no is signed, since the hub's word counts for nothing.

use std::time::Duration;

use approvald_schema::Time;
use approvald_schema::approver::{ApproverKey, Proof};
use approvald_schema::config::Config;
use approvald_schema::statement::{Decision, Signed};
use approvald_schema::team::Signature;
use approvald_schema::wire::Decided;
use axum::Json;
use axum::extract::{Path, Query, State};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::Device;
use crate::agents::Label;
use crate::card::Card;
use crate::hub::failure::{Answer, Failure};
use crate::hub::requests::{GAP, Named};
use crate::hub::{Hub, Shared, passkeys};
use crate::team::protocol::Listed;
use crate::team::{self, VOTE_LIFETIME};
use crate::text::escape;
use crate::web::Layout;

/// The page takes a longer silence for a dead link.
const BEAT: Duration = Duration::from_secs(5);

pub async fn device(Device { team, person, passkey, .. }: Device) -> Json<Value> {
    let credential = if let ApproverKey::Passkey { credential, .. } = &passkey.key { Some(credential) } else { None };
    Json(json!({
        "id": passkey.key.id(), "name": escape(&passkey.name), "credential": credential, "log": "", "home": "",
        "team": {"id": team.id(), "person": person},
    }))
}

#[derive(Deserialize)]
pub struct Poll {
    after: Option<u64>,
}

/// The requests that this person may answer. Null if they are still those of the version `after`.
pub async fn state(State(hub): Shared, device: Device, Query(Poll { after }): Query<Poll>) -> Answer<Option<Value>> {
    let wanted = |listed: &Listed| listed.is_answerable_by(&device.person);
    let (listing, team) = hub.listing(device.team.id(), wanted, after, (GAP, Instant::now() + BEAT)).await?;
    // The passkey may have been revoked during the wait.
    passkeys::enrolled(team.latest(), &device.enrolment).ok_or_else(|| hub.unpaired())?;
    let waiting = |Listed { number, report, .. }: &Listed| {
        let askers: Vec<Label> = report.sessions.iter().map(|session| Label::unknown(session)).collect();
        json!({
            "id": report.id, "seq": number, "delivery": report.delivery, "worktree": escape(&report.worktree), "askers": askers,
            "team": report.tally.escaped(), "advice": null, "failure": null, "resume": null,
        })
    };
    Ok(Json((after != Some(listing.version)).then(|| {
        json!({
            "version": listing.version, "now": Time::now(), "grant_lifetime_ms": Config::default().grant_lifetime.0.as_millis(),
            "requests": listing.requests.iter().map(waiting).collect::<Vec<_>>(),
            "advised": false, "frozen": false, "halted": null, "away": null, "problems": [], "agents": [],
        })
    })))
}

async fn card(hub: &Hub, device: &Device, named: Named<'_>) -> Result<(Card, Listed), Failure> {
    let dossier = hub.dossier(&device.team, named).await?;
    Ok((dossier.card(&device.team, "")?, dossier.listed))
}

pub async fn by_number(State(hub): Shared, device: Device, Path(number): Path<u64>) -> Answer<Layout> {
    card(&hub, &device, Named::Number(number))
        .await
        .map(|(card, listed)| Json(Layout::of_another_machine(listed.number, &card)))
}

pub async fn by_id(State(hub): Shared, device: Device, Path(id): Path<String>) -> Answer<Layout> {
    card(&hub, &device, Named::Id(&id))
        .await
        .map(|(card, listed)| Json(Layout::of_another_machine(listed.number, &card)))
}

pub async fn receipt(State(hub): Shared, device: Device, Path(id): Path<String>) -> Answer<Value> {
    let (listed, _) = hub.find(&device.team, Named::Id(&id)).await?;
    let mut receipt = listed.report.receipt.ok_or_else(|| Failure::conflict("that request has not been answered"))?;
    for value in receipt.as_object_mut().into_iter().flat_map(|fields| fields.values_mut()) {
        if let Value::String(text) = value {
            *text = escape(text);
        }
    }
    Ok(Json(receipt))
}

#[derive(Deserialize)]
pub struct Draft {
    /// A statement names one machine's log, and so answers one request.
    decisions: [Decision; 1],
}

pub async fn draft(
    State(hub): Shared,
    device: Device,
    Json(Draft { decisions: [decision] }): Json<Draft>,
) -> Answer<String> {
    let request = decision.request().ok_or_else(|| Failure::conflict("only requests can be answered at a hub"))?;
    let (card, listed) = card(&hub, &device, Named::Id(&request.to_string())).await?;
    let is_yes = matches!(decision, Decision::Approve { .. } | Decision::Keep { .. });
    if let Some(why) = listed.objection(&device.person, is_yes) {
        return Err(Failure::conflict(escape(&why)));
    }
    let asked = card.team.ok_or_else(|| Failure::conflict("that request is not the team's"))?.asked;
    Ok(Json(team::draft(device.team.id(), VOTE_LIFETIME, team::answer(asked, decision))?))
}

#[derive(Deserialize)]
pub struct Proved {
    statement: String,
    proof: Proof,
}

pub async fn decide(
    State(hub): Shared,
    device: Device,
    Json(Proved { statement, proof }): Json<Proved>,
) -> Answer<[Decided; 1]> {
    let signed = Signed { statement, approver: device.passkey.key.id(), proof };
    let (posted, listed) = hub.vote(&device.team, &Signature { signed, via: Some(device.enrolment) }).await?;
    let decided = posted.decided(&listed.machine)?;
    Ok(Json([Decided { text: escape(&decided.text), ..decided }]))
}
