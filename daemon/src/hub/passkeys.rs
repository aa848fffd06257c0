//! The terminal's side of pairing a browser with the hub. The hub only carries the new passkey to its person's key.

use approvald_log::team::{self, Edition};
use approvald_schema::approver::{Approver, ApproverKey};
use approvald_schema::statement::Signed;
use approvald_schema::team::Act;
use approvald_schema::{Digest, Time};
use axum::Json;
use axum::body::Body;
use axum::extract::{Path, State};
use tokio::time::Instant;

use super::Shared;
use super::access::Caller;
use super::database::json;
use super::failure::{Answer, Failure};
use super::wake::Topic;
use crate::team::protocol::{Invitation, LONG_POLL, Pairing, Passkey};
use crate::web::{address, link};

/// The passkey that a stored statement enrols, and whose it is, if this version still has both.
pub fn enrolled(edition: &Edition, enrolment: &Signed) -> Option<(Approver, String)> {
    let Act::Passkey { approver } = team::read_statement(enrolment).ok()?.act else { return None };
    let person =
        edition.holder(&enrolment.approver).filter(|_| !edition.roster.revoked.contains(&approver.key.id()))?;
    Some((approver, person.to_owned()))
}

pub async fn list(State(hub): Shared, caller: Caller) -> Answer<Vec<Passkey>> {
    caller.person()?;
    let mut passkeys = Vec::new();
    for row in hub.database.rows("SELECT enrolment FROM passkeys WHERE team = $1 ORDER BY id", &[&caller.key()]).await?
    {
        let found = enrolled(caller.team.latest(), &json(&row, "enrolment")?);
        passkeys.extend(found.map(|(approver, person)| Passkey { id: approver.key.id(), name: approver.name, person }));
    }
    Ok(Json(passkeys))
}

pub async fn enrol(State(hub): Shared, caller: Caller, body: Body) -> Answer<()> {
    caller.person()?;
    let enrolment: Signed = hub.limits.read(body).await?;
    let word = caller.team.latest().verify(&enrolment.clone().into())?;
    let Act::Passkey { approver: Approver { key: key @ ApproverKey::Passkey { credential, .. }, .. } } =
        &word.statement.act
    else {
        return Err(Failure::conflict("the statement does not enrol a passkey"));
    };
    let sql = "INSERT INTO passkeys VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING RETURNING id";
    let (id, text) = (key.id().to_string(), serde_json::to_string(&enrolment)?);
    let row = hub.database.row(sql, &[&id, &caller.key(), &credential.0, &text]).await?;
    row.map(|_| Json(())).ok_or_else(|| Failure::conflict("this passkey has been enrolled before"))
}

pub async fn invite(State(hub): Shared, caller: Caller, body: Body) -> Answer<Pairing> {
    caller.person()?;
    let Invitation { invite, until } = hub.limits.read(body).await?;
    let seconds = until.since(Time::now()).min(link::LONGEST).as_secs_f64();
    let sql = "INSERT INTO invitations VALUES ($1, $2, NULL, now() + make_interval(secs => $3)) ON CONFLICT DO NOTHING";
    hub.database.rows(sql, &[&invite.to_string(), &caller.key(), &seconds]).await?;
    Ok(Json(Pairing { origin: hub.origins.first().map(address::origin).unwrap_or_default(), applicant: None }))
}

/// Waits for a browser to apply.
pub async fn applicant(
    State(hub): Shared,
    caller: Caller,
    Path((_, invite)): Path<(Digest, Digest)>,
) -> Answer<Pairing> {
    caller.person()?;
    let (mut ear, deadline) = (hub.bells.ear(Topic::Pairing { invite }), Instant::now() + LONG_POLL);
    loop {
        let sql = "SELECT applicant FROM invitations WHERE id = $1 AND team = $2";
        let row = hub.database.row(sql, &[&invite.to_string(), &caller.key()]).await?;
        let row = row.ok_or_else(|| Failure::not_found("that pairing link has ended"))?;
        let applicant = row.try_get::<_, Option<&str>>("applicant")?.map(serde_json::from_str).transpose()?;
        if applicant.is_some() || !ear.hears(deadline).await {
            return Ok(Json(Pairing {
                origin: hub.origins.first().map(address::origin).unwrap_or_default(),
                applicant,
            }));
        }
    }
}

/// The browser then learns whether its passkey was enrolled.
pub async fn end_invitation(
    State(hub): Shared,
    caller: Caller,
    Path((_, invite)): Path<(Digest, Digest)>,
) -> Answer<()> {
    caller.person()?;
    let sql = "DELETE FROM invitations WHERE id = $1 AND team = $2 RETURNING pg_notify('approvald', $3)";
    hub.database.rows(sql, &[&invite.to_string(), &caller.key(), &Topic::Pairing { invite }.name()]).await?;
    Ok(Json(()))
}
