//! The requests of a team's machines.

use std::sync::Arc;
use std::time::Duration;

use approvald_log::team::{Enrolment, Team};
use approvald_schema::Digest;
use axum::Json;
use axum::extract::{Path, Query, State};
use serde::Deserialize;
use tokio::time::Instant;
use tokio_postgres::Row;

use super::access::Caller;
use super::database::{bigint, json, number};
use super::failure::{Answer, Failure};
use super::wake::Topic;
use super::{Hub, Shared, logs};
use crate::team::protocol::{Dossier, LONG_POLL, Listed, Listing, Report};

/// Changes closer together than this share an answer.
pub const GAP: Duration = Duration::from_millis(25);

/// The same for a machine that asks only so as to ring its owner.
const NOTIFIER_GAP: Duration = Duration::from_secs(1);

/// Later ones are listed as these are settled.
const MAX_LISTED: i64 = 5000;

/// With the people whose yes the machine has yet to collect.
const SELECT: &str = "
    SELECT number, report, enrolment, has_left, array(
        SELECT person FROM votes WHERE team = requests.team AND request = requests.id AND is_yes AND result IS NULL
    ) AS on_their_way
    FROM requests JOIN machines USING (team, log) WHERE team = $1";

/// One request, by the start of its id or by its number.
pub enum Named<'a> {
    Id(&'a str),
    Number(u64),
}

impl Hub {
    /// The open requests that `wanted` picks. With `after`, once the list is another or the deadline has come.
    pub(super) async fn listing(
        &self,
        team: Digest,
        wanted: impl Fn(&Listed) -> bool,
        after: Option<u64>,
        (gap, deadline): (Duration, Instant),
    ) -> Result<(Listing, Arc<Team>), Failure> {
        let (mut ear, key) = (self.bells.ear(Topic::Requests { team }), team.to_string());
        let sql = format!("{SELECT} AND is_open AND NOT has_left ORDER BY number LIMIT $2");
        loop {
            let started = Instant::now();
            let rows = self.database.rows(&sql, &[&key, &MAX_LISTED]).await?;
            let team = self.current_team(team).await?.ok_or_else(|| Failure::forbidden("the team is gone"))?;
            let mut requests = Vec::new();
            for row in &rows {
                let (listed, enrolment) = listed(row)?;
                requests.extend((enrolment.holds_under(team.latest()) && wanted(&listed)).then_some(listed));
            }
            // Six bytes, so that it is a whole number in JavaScript too.
            let [a, b, c, d, e, f, ..] = Digest::of(serde_json::to_vec(&requests)?).0;
            let version = u64::from_be_bytes([0, 0, a, b, c, d, e, f]);
            if after != Some(version) || !ear.hears(deadline).await {
                return Ok((Listing { version, requests }, team));
            }
            tokio::time::sleep_until(started + gap).await;
        }
    }

    /// Open or not. Of several whose ids start alike, the one that is open.
    pub(super) async fn find(&self, team: &Team, named: Named<'_>) -> Result<(Listed, Enrolment), Failure> {
        let key = team.id().to_string();
        let rows = match named {
            Named::Number(number) => {
                self.database.rows(&format!("{SELECT} AND number = $2"), &[&key, &bigint(number)]).await?
            }
            Named::Id(start) if start.is_empty() || !start.bytes().all(|byte| byte.is_ascii_hexdigit()) => Vec::new(),
            Named::Id(start) => {
                let sql = format!("{SELECT} AND id >= $2 AND id < $2 || 'g' ORDER BY is_open DESC LIMIT 2");
                self.database.rows(&sql, &[&key, &start.to_ascii_lowercase()]).await?
            }
        };
        let is_open = |row: &Row| Ok::<_, Failure>(json::<Report>(row, "report")?.receipt.is_none());
        let row = match rows.as_slice() {
            [] => return Err(Failure::not_found("no request of the team has such an id")),
            [first, second] if is_open(first)? == is_open(second)? => {
                return Err(Failure::conflict("that starts the ids of several requests; give more digits"));
            }
            [first, ..] => first,
        };
        let (listed, enrolment) = listed(row)?;
        if listed.report.receipt.is_none() && (row.try_get("has_left")? || !enrolment.holds_under(team.latest())) {
            return Err(Failure::conflict("that request's machine is no longer in the team"));
        }
        Ok((listed, enrolment))
    }

    pub(super) async fn dossier(&self, team: &Team, named: Named<'_>) -> Result<Dossier, Failure> {
        let (listed, enrolment) = self.find(team, named).await?;
        let sql = "SELECT asked.entry, asked.content, quorum.entry AS quorum_entry, quorum.content AS quorum_content
                   FROM entries asked JOIN entries quorum USING (team, log)
                   WHERE team = $1 AND log = $2 AND asked.seq = $3 AND quorum.seq = $4";
        let (seq, quorum_seq) = (bigint(listed.report.seq), bigint(listed.report.quorum_seq));
        let row = self.database.row(sql, &[&team.id().to_string(), &listed.log.to_string(), &seq, &quorum_seq]).await?;
        let row = row.ok_or_else(|| Failure::not_found("it does not hold that request's records"))?;
        Ok(Dossier {
            listed,
            request: logs::entry(&row, "")?,
            quorum: logs::entry(&row, "quorum_")?,
            enrolment: enrolment.signature,
        })
    }
}

fn listed(row: &Row) -> Result<(Listed, Enrolment), Failure> {
    let (mut report, enrolment): (Report, Enrolment) = (json(row, "report")?, json(row, "enrolment")?);
    for person in row.try_get::<_, Vec<String>>("on_their_way")?.into_iter().filter(|_| report.receipt.is_none()) {
        report.tally.waits_for.remove(&person);
        report.tally.signed.insert(person);
    }
    let (machine, owner) = (enrolment.name.clone(), enrolment.owner.clone());
    Ok((Listed { number: number(row, "number")?, log: enrolment.log, machine, owner, report }, enrolment))
}

#[derive(Deserialize)]
pub struct Asking {
    after: Option<u64>,
    /// Only those to which the caller's yes is still needed.
    #[serde(default)]
    waiting: bool,
}

pub async fn list(
    State(hub): Shared,
    caller: Caller,
    Query(Asking { after, waiting }): Query<Asking>,
) -> Answer<Listing> {
    let person = caller.person()?;
    let wanted = |listed: &Listed| !waiting || listed.report.tally.waits_for.contains(person);
    let pace = (if waiting { NOTIFIER_GAP } else { GAP }, Instant::now() + LONG_POLL);
    let (listing, team) = hub.listing(caller.team.id(), wanted, after, pace).await?;
    // The roster may have changed during the wait.
    Caller { team, who: caller.who }.member()?;
    Ok(Json(listing))
}

pub async fn show(State(hub): Shared, caller: Caller, Path((_, id)): Path<(Digest, String)>) -> Answer<Dossier> {
    caller.person()?;
    hub.dossier(&caller.team, Named::Id(&id)).await.map(Json)
}
