//! The routes that give a browser its cookie: pairing, and signing in again with an enrolled passkey.

use std::time::Duration;

use approvald_schema::Digest;
use axum::extract::State;
use axum::http::header::SET_COOKIE;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use tokio::time::Instant;
use url::Url;

use crate::hub::failure::{Answer, Failure};
use crate::hub::wake::Topic;
use crate::hub::{Hub, Shared};
use crate::web::gate::Origin;
use crate::web::joining::{Application, Invitation, SignIn};
use crate::web::{Cookies, address, link, set_cookie};

/// For a person to answer a prompt, in the terminal or from their passkey.
const PATIENCE: Duration = Duration::from_secs(120);

const LOGIN_LIFETIME: Duration = Duration::from_secs(90 * 24 * 3600);

fn dead_link(hub: &Hub) -> Failure {
    hub.limits.turn_down(Failure(StatusCode::GONE, "this link has been used or has expired.".to_owned()))
}

async fn log_in(hub: &Hub, passkey: Digest, origin: &Url) -> Result<Response, Failure> {
    let value = approvald_log::random()?.to_string();
    let sql = "INSERT INTO logins VALUES ($1, $2, now() + make_interval(secs => $3))";
    hub.database
        .rows(sql, &[&Digest::of(&value).to_string(), &passkey.to_string(), &LOGIN_LIFETIME.as_secs_f64()])
        .await?;
    Ok(([(SET_COOKIE, set_cookie(origin, &value, LOGIN_LIFETIME))], Json(())).into_response())
}

pub async fn invitation(State(hub): Shared, Json(Invitation { token }): Json<Invitation>) -> Answer<()> {
    let sql = "SELECT FROM invitations WHERE id = $1 AND applicant IS NULL AND until > now()";
    let row = hub.database.row(sql, &[&link::invite_of(token).to_string()]).await?;
    row.map(|_| Json(())).ok_or_else(|| dead_link(&hub))
}

/// Answers once `approvald team pair` has signed the enrolment, or has refused to.
pub async fn pair(
    State(hub): Shared,
    Extension(Origin(origin)): Extension<Origin>,
    Json(Application { token, applicant }): Json<Application>,
) -> Result<Response, Failure> {
    let invite = link::invite_of(token);
    let passkey = link::approver(&applicant, invite, &address::origin(&origin))?.key.id();
    let (topic, id, key) = (Topic::Pairing { invite }, invite.to_string(), passkey.to_string());
    let (mut ear, deadline) = (hub.bells.ear(topic), Instant::now() + PATIENCE);
    // An enrolled key is public, so offering one shows nothing and must earn no cookie.
    let sql = "UPDATE invitations SET applicant = $2 WHERE id = $1 AND applicant IS NULL AND until > now()
               AND NOT EXISTS (SELECT FROM passkeys WHERE id = $3) RETURNING team, pg_notify('approvald', $4)";
    let applied = hub.database.row(sql, &[&id, &serde_json::to_string(&applicant)?, &key, &topic.name()]).await?;
    let team: String = applied.ok_or_else(|| dead_link(&hub))?.try_get("team")?;
    while hub.database.row("SELECT FROM invitations WHERE id = $1", &[&id]).await?.is_some()
        && ear.hears(deadline).await
    {}
    match hub.database.row("SELECT FROM passkeys WHERE id = $1 AND team = $2", &[&key, &team]).await? {
        Some(_) => log_in(&hub, passkey, &origin).await,
        None => Err(Failure::forbidden("the terminal did not enrol this device.")),
    }
}

pub async fn challenge(State(hub): Shared) -> Answer<Digest> {
    hub.limits.admit_stranger()?;
    let challenge = approvald_log::random()?;
    let sql = "INSERT INTO challenges VALUES ($1, now() + make_interval(secs => $2))";
    hub.database.rows(sql, &[&challenge.to_string(), &PATIENCE.as_secs_f64()]).await?;
    Ok(Json(challenge))
}

pub async fn sign_in(
    State(hub): Shared,
    Extension(Origin(origin)): Extension<Origin>,
    Json(attempt): Json<SignIn>,
) -> Result<Response, Failure> {
    let refused = |why| hub.limits.turn_down(Failure::forbidden(why));
    let sql = "DELETE FROM challenges WHERE id = $1 AND until > now() RETURNING id";
    hub.database
        .row(sql, &[&attempt.challenge.to_string()])
        .await?
        .ok_or_else(|| refused("that sign-in has expired; try again."))?;
    let sql = "SELECT enrolment, latest FROM passkeys JOIN teams ON teams.id = team WHERE credential = $1";
    for row in hub.database.rows(sql, &[&attempt.credential.0]).await? {
        if let Some(device) = hub.device(&row).await?.filter(|device| attempt.is_by(&device.passkey.key)) {
            return log_in(&hub, device.passkey.key.id(), &origin).await;
        }
    }
    Err(refused("that passkey is not enrolled at this address."))
}

pub async fn sign_out(
    State(hub): Shared,
    Extension(Origin(origin)): Extension<Origin>,
    headers: HeaderMap,
) -> Result<Response, Failure> {
    let cookies: Vec<String> = Cookies::offered(&headers).iter().map(ToString::to_string).collect();
    hub.database.rows("DELETE FROM logins WHERE id = ANY ($1)", &[&cookies]).await?;
    Ok(([(SET_COOKIE, set_cookie(&origin, "", Duration::ZERO))], Json(())).into_response())
}
