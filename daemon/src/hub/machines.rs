//! A team's machines: joining, leaving, and the mail that waits for each.

use std::sync::Arc;
use std::time::Duration;

use approvald_log::Tail;
use approvald_log::team::{Enrolment, Team};
use approvald_schema::Time;
use approvald_schema::team::{Signature, SignedVersion};
use axum::Json;
use axum::body::Body;
use axum::extract::{Query, State};
use serde::Deserialize;
use tokio::time::Instant;

use super::access::{Caller, Who};
use super::database::{json, number};
use super::failure::{Answer, Failure};
use super::wake::Topic;
use super::{Hub, Shared};
use crate::team::protocol::{LONG_POLL, Machine, MachineStatus, Mail};

const MAX_NAME: usize = 100;

/// How many votes one answer holds.
const MAX_VOTES: i64 = 100;

pub async fn enrol(State(hub): Shared, caller: Caller, body: Body) -> Answer<()> {
    caller.member()?;
    let (signature, edition): (Signature, _) = (hub.limits.read(body).await?, caller.team.latest());
    let enrolment = Enrolment::verify(edition, &signature)?;
    if !edition.verify(&signature)?.is_in_time(Time::now(), Duration::ZERO) {
        return Err(Failure::forbidden("the signature or its token has expired"));
    }
    if !enrolment.holds_under(edition) {
        return Err(Failure::forbidden("the team's roster has revoked this machine"));
    }
    if !(1..=MAX_NAME).contains(&enrolment.name.chars().count()) {
        return Err(Failure::conflict(format!("a machine's name has 1 to {MAX_NAME} characters")));
    }
    let (key, log) = (caller.key(), enrolment.log.to_string());
    if let Some(row) =
        hub.database.row("SELECT enrolment, has_left FROM machines WHERE team = $1 AND log = $2", &[&key, &log]).await?
    {
        // A member must not take a colleague's machine off the hub by claiming its log.
        let known: Enrolment = json(&row, "enrolment")?;
        let is_same_signer =
            if enrolment.by_token { known.signature.via == signature.via } else { known.owner == enrolment.owner };
        if !is_same_signer && !row.try_get::<_, bool>("has_left")? && known.holds_under(edition) {
            return Err(Failure::conflict(format!("this machine is {}'s, and must leave the team first", known.owner)));
        }
    }
    let sql = "INSERT INTO machines (team, log, enrolment, tail) VALUES ($1, $2, $3, $4)
               ON CONFLICT (team, log) DO UPDATE SET enrolment = $3, has_left = false, seen = now()";
    let tail = serde_json::to_string(&Tail::empty(enrolment.log))?;
    hub.database.rows(sql, &[&key, &log, &serde_json::to_string(&enrolment)?, &tail]).await?;
    Ok(Json(()))
}

/// Its log stays.
pub async fn leave(State(hub): Shared, caller: Caller) -> Answer<()> {
    let (log, topic) = (caller.machine()?.enrolment.log.to_string(), Topic::Requests { team: caller.team.id() });
    let sql = "UPDATE machines SET has_left = true WHERE team = $1 AND log = $2 RETURNING pg_notify('approvald', $3)";
    hub.database.rows(sql, &[&caller.key(), &log, &topic.name()]).await?;
    Ok(Json(()))
}

pub async fn list(State(hub): Shared, caller: Caller) -> Answer<Vec<Machine>> {
    caller.auditor()?;
    let sql = "SELECT enrolment, has_left, size, repositories, (extract(epoch FROM seen) * 1000)::bigint AS seen
               FROM machines WHERE team = $1 ORDER BY log";
    let machine = |row: &tokio_postgres::Row| {
        let enrolment: Enrolment = json(row, "enrolment")?;
        let status = match row.try_get("has_left")? {
            _ if !enrolment.holds_under(caller.team.latest()) => MachineStatus::Removed,
            true => MachineStatus::Left,
            false => MachineStatus::Joined,
        };
        let Enrolment { log, name, owner, by_token, signature, .. } = enrolment;
        let (token, seen) = (by_token.then_some(signature.signed.approver), Time(number(row, "seen")?));
        Ok(Machine {
            log,
            name,
            owner,
            token,
            status,
            seen,
            records: number(row, "size")?,
            repositories: row.try_get("repositories")?,
        })
    };
    hub.database.rows(sql, &[&caller.key()]).await?.iter().map(machine).collect::<Result<_, Failure>>().map(Json)
}

#[derive(Deserialize)]
pub struct Asking {
    /// The number of the machine's version of the roster.
    roster: u64,
    #[serde(default)]
    wait: bool,
}

/// A machine that has been removed still gets the version that says so, and nothing else.
pub async fn mail(State(hub): Shared, caller: Caller, Query(asking): Query<Asking>) -> Answer<Mail> {
    let Who::Machine(machine) = &caller.who else { return Err(Failure::forbidden("this is for a joined machine")) };
    let (enrolment, deadline) = (&machine.enrolment, Instant::now() + LONG_POLL);
    let mut votes = hub.bells.ear(Topic::Mail { log: enrolment.log });
    let mut rosters = hub.bells.ear(Topic::Roster { team: caller.team.id() });
    loop {
        let mail = waiting(&hub, &caller, enrolment, asking.roster).await?;
        if !asking.wait || !mail.votes.is_empty() || mail.roster != asking.roster {
            return Ok(Json(mail));
        }
        let is_woken = tokio::select! {
            heard = votes.hears(deadline) => heard,
            heard = rosters.hears(deadline) => heard,
        };
        if !is_woken {
            let sql =
                "UPDATE machines SET seen = now() WHERE team = $1 AND log = $2 AND seen < now() - interval '5 minutes'";
            hub.database.rows(sql, &[&caller.key(), &enrolment.log.to_string()]).await?;
            return Ok(Json(mail));
        }
    }
}

async fn waiting(hub: &Hub, caller: &Caller, enrolment: &Enrolment, known: u64) -> Result<Mail, Failure> {
    let sql = "SELECT latest, size, array(SELECT signature FROM votes WHERE team = $1 AND log = $2 AND result IS NULL
                                          ORDER BY number LIMIT $3) AS votes
               FROM machines JOIN teams ON id = team WHERE team = $1 AND log = $2";
    let row = hub.database.row(sql, &[&caller.key(), &enrolment.log.to_string(), &MAX_VOTES]).await?;
    let row = row.ok_or_else(|| Failure::forbidden("the hub no longer knows this machine"))?;
    let team: Arc<Team> = hub.team(caller.team.id(), number(&row, "latest")?).await?;
    // The version that removed it is the one after the last that had it.
    let last_held = team.editions().rfind(|edition| enrolment.holds_under(edition)).map_or(0, |edition| edition.number);
    let roster = team.latest().number.min(last_held + 1);
    let news = team.editions().filter(|edition| known < edition.number && edition.number <= roster);
    let versions: Vec<SignedVersion> = news.map(|edition| edition.signed.clone()).collect();
    let votes: Vec<&str> = if roster == last_held { row.try_get("votes")? } else { Vec::new() };
    let votes = votes.into_iter().map(serde_json::from_str).collect::<Result<_, _>>()?;
    Ok(Mail { roster, versions, votes, size: number(&row, "size")? })
}
