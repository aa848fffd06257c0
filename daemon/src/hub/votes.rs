//! People's answers, kept until their machine has collected them.

use std::time::Duration;

use approvald_log::team::Team;
use approvald_schema::statement::Decision;
use approvald_schema::team::{Act, Signature};
use approvald_schema::{Digest, Time};
use axum::Json;
use axum::body::Body;
use axum::extract::State;
use tokio::time::Instant;

use super::access::Caller;
use super::failure::{Answer, Failure};
use super::requests::Named;
use super::wake::Topic;
use super::{Hub, Shared};
use crate::team::protocol::{Listed, Posted};

/// How long whoever voted is kept waiting to hear what the machine made of it.
const PATIENCE: Duration = Duration::from_secs(6);

/// How many of one person's votes on one request may wait to be collected.
const MAX_WAITING: i64 = 8;

pub async fn post(State(hub): Shared, caller: Caller, body: Body) -> Answer<Posted> {
    caller.person()?;
    let signature = hub.limits.read(body).await?;
    hub.vote(&caller.team, &signature).await.map(|(posted, _)| Json(posted))
}

impl Hub {
    /// The vote is durable before this returns. Sending it again stores nothing more.
    pub(super) async fn vote(&self, team: &Team, signature: &Signature) -> Result<(Posted, Listed), Failure> {
        let word = team.latest().verify(signature)?;
        let (Act::Answer { log, decision, .. }, Some(request)) = (&word.statement.act, word.statement.request()) else {
            return Err(Failure::conflict("the statement does not answer a request"));
        };
        let (listed, _) = self.find(team, Named::Id(&request.to_string())).await?;
        let (vote, key) = (Digest::of(&signature.signed.statement), team.id().to_string());
        let (mut ear, deadline) = (self.bells.ear(Topic::Result { vote }), Instant::now() + PATIENCE);
        let is_yes = matches!(decision, Decision::Approve { .. } | Decision::Keep { .. });

        let objection = if *log != listed.log {
            Some("the answer was signed for another machine".to_owned())
        } else if !word.is_in_time(Time::now(), Duration::ZERO) {
            Some("the signature has expired".to_owned())
        } else {
            listed.objection(&word.person, is_yes)
        };
        if objection.is_none() {
            let sql = "INSERT INTO votes (team, id, log, request, person, is_yes, signature) SELECT $1, $2, $3, $4, $5, $6, $7
                       WHERE (SELECT count(*) FROM votes WHERE team = $1 AND request = $4 AND person = $5 AND result IS NULL) < $8
                       ON CONFLICT DO NOTHING RETURNING pg_notify('approvald', $9), pg_notify('approvald', $10)";
            let (id, machine, request, text) =
                (vote.to_string(), log.to_string(), request.to_string(), serde_json::to_string(signature)?);
            let [mail, listing] = [Topic::Mail { log: *log }, Topic::Requests { team: team.id() }].map(Topic::name);
            let rows = self
                .database
                .rows(
                    sql,
                    &[&key, &id, &machine, &request, &word.person, &is_yes, &text, &MAX_WAITING, &mail, &listing],
                )
                .await?;
            self.metrics.note_votes(rows.len());
        }
        loop {
            // One that was stored before gets its own result, whatever has become of the request since.
            let stored = self
                .database
                .row("SELECT result FROM votes WHERE team = $1 AND id = $2", &[&key, &vote.to_string()])
                .await?;
            let Some(stored) = stored else { return Err(objection.map_or_else(Failure::too_many, Failure::conflict)) };
            let result = stored.try_get::<_, Option<&str>>("result")?.map(serde_json::from_str).transpose()?;
            if result.is_some() || !ear.hears(deadline).await {
                return Ok((Posted { result }, listed));
            }
        }
    }
}
