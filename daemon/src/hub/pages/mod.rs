//! The hub's inbox: the daemon's own pages, with the routes behind them served from the team's requests.

mod inbox;
mod joining;

use std::sync::Arc;

use approvald_log::team::Team;
use approvald_schema::approver::Approver;
use approvald_schema::statement::Signed;
use axum::Router;
use axum::extract::{FromRequestParts, Request, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::middleware::{self, Next};
use axum::routing::{get, post};
use tokio_postgres::Row;

use super::database::{json, number};
use super::failure::Failure;
use super::{Hub, Shared, passkeys};
use crate::web::{Cookies, assets, gate};

pub fn router(hub: &Arc<Hub>) -> Router<Arc<Hub>> {
    let guard = |State(hub): Shared, request: Request, next: Next| async move {
        gate::guard(&hub.origins, request, next).await
    };
    Router::new()
        .route("/api/device", get(inbox::device))
        // This status tells a browser that there is no stream, and the page then polls.
        .route("/api/events", get(StatusCode::NO_CONTENT))
        .route("/api/state", get(inbox::state))
        .route("/api/records/{number}", get(inbox::by_number))
        .route("/api/requests/{id}", get(inbox::by_id))
        .route("/api/requests/{id}/receipt", get(inbox::receipt))
        .route("/api/draft", post(inbox::draft))
        .route("/api/decide", post(inbox::decide))
        .route("/api/invitation", post(joining::invitation))
        .route("/api/pair", post(joining::pair))
        .route("/api/challenge", post(joining::challenge))
        .route("/api/sign-in", post(joining::sign_in))
        .route("/api/sign-out", post(joining::sign_out))
        .fallback(assets::serve)
        .layer(middleware::from_fn_with_state(Arc::clone(hub), guard))
}

/// A paired browser. Its cookie lets it read, and only its passkey answers.
pub struct Device {
    team: Arc<Team>,
    person: String,
    passkey: Approver,
    enrolment: Signed,
}

impl Hub {
    /// From the columns `enrolment` and `latest`. The roster is asked every time, so a revoked passkey is shut out at once.
    async fn device(&self, row: &Row) -> Result<Option<Device>, Failure> {
        let enrolment: Signed = json(row, "enrolment")?;
        let team = self.team(approvald_log::team::read_statement(&enrolment)?.team, number(row, "latest")?).await?;
        let enrolled = passkeys::enrolled(team.latest(), &enrolment);
        Ok(enrolled.map(|(passkey, person)| Device { team, person, passkey, enrolment }))
    }

    fn unpaired(&self) -> Failure {
        self.limits.turn_down(Failure(StatusCode::UNAUTHORIZED, "this device is not paired".to_owned()))
    }
}

impl FromRequestParts<Arc<Hub>> for Device {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, hub: &Arc<Hub>) -> Result<Self, Failure> {
        let cookies: Vec<String> = Cookies::offered(&parts.headers).iter().map(ToString::to_string).collect();
        let sql =
            "SELECT enrolment, latest FROM logins JOIN passkeys ON passkeys.id = passkey JOIN teams ON teams.id = team
                   WHERE logins.id = ANY ($1) AND until > now()";
        let row = hub.database.row(sql, &[&cookies]).await?.ok_or_else(|| hub.unpaired())?;
        let device = hub.device(&row).await?.ok_or_else(|| hub.unpaired())?;
        hub.limits.admit(device.passkey.key.id())?;
        Ok(device)
    }
}
