//! Founding a team, and the later versions of its roster.

use approvald_log::team::Team;
use approvald_schema::Time;
use approvald_schema::team::SignedVersion;
use axum::Json;
use axum::body::Body;
use axum::extract::State;

use super::Shared;
use super::access::{Caller, TeamId};
use super::database::{bigint, json, number};
use super::failure::{Answer, Failure};
use super::wake::Topic;
use crate::team::AT_ONCE;
use crate::team::protocol::Published;

/// Past this many, a team's oldest proposal makes way.
const MAX_PROPOSALS: i64 = 20;

pub async fn found(State(hub): Shared, TeamId(id): TeamId, body: Body) -> Answer<Published> {
    hub.limits.admit_stranger()?;
    let first: SignedVersion = hub.limits.read(body).await?;
    check_date(Team::of(id, std::slice::from_ref(&first))?.latest().since)?;
    if !hub.founders.is_empty() && !first.signatures.iter().any(|it| hub.founders.contains(&it.signed.approver)) {
        return Err(Failure::forbidden("only a key that was given to it as --founder may start a team"));
    }
    let sql = "WITH team AS (INSERT INTO teams VALUES ($1, 1) ON CONFLICT DO NOTHING RETURNING id)
               INSERT INTO versions SELECT id, 1, $2 FROM team";
    hub.database.rows(sql, &[&id.to_string(), &serde_json::to_string(&first)?]).await?;
    Ok(Json(Published { lacking: 0 }))
}

pub async fn versions(caller: Caller) -> Answer<Vec<SignedVersion>> {
    caller.member()?;
    Ok(Json(caller.team.editions().map(|edition| edition.signed.clone()).collect()))
}

pub async fn proposals(State(hub): Shared, caller: Caller) -> Answer<Vec<SignedVersion>> {
    caller.person()?;
    let rows =
        hub.database.rows("SELECT signed FROM proposals WHERE team = $1 ORDER BY made", &[&caller.key()]).await?;
    rows.iter().map(|row| json(row, "signed")).collect::<Result<_, _>>().map(Json)
}

/// Adds the signatures to those that the hub has for this version, which comes into force once there are enough.
pub async fn publish(State(hub): Shared, caller: Caller, body: Body) -> Answer<Published> {
    caller.member()?;
    let mut next: SignedVersion = hub.limits.read(body).await?;
    let (team, key, digest) = (&caller.team, caller.key(), next.digest());
    if team.editions().any(|edition| edition.digest == digest) {
        return Ok(Json(Published { lacking: 0 }));
    }
    check_date(team.consider(&next)?.0.since)?;
    if next.signatures.is_empty() {
        return Err(Failure::forbidden("an admin must sign a version to propose it"));
    }

    let mut connection = hub.database.connection().await?;
    let tx = connection.transaction().await?;
    let latest = tx.query_one("SELECT latest FROM teams WHERE id = $1 FOR NO KEY UPDATE", &[&key]).await?;
    if number(&latest, "latest")? != team.latest().number {
        return Err(Failure::conflict("another version has just been published; look at it, and publish again"));
    }
    let digest = digest.to_string();
    if let Some(row) =
        tx.query_opt("SELECT signed FROM proposals WHERE team = $1 AND digest = $2", &[&key, &digest]).await?
    {
        let mut earlier = json::<SignedVersion>(&row, "signed")?.signatures;
        earlier.retain(|old| next.signatures.iter().all(|new| new.signed.approver != old.signed.approver));
        next.signatures.splice(..0, earlier);
    }
    let ((edition, lacking), signed) = (team.consider(&next)?, serde_json::to_string(&next)?);
    if lacking > 0 {
        let sql = "INSERT INTO proposals VALUES ($1, $2, $3) ON CONFLICT (team, digest) DO UPDATE SET signed = $3";
        tx.execute(sql, &[&key, &digest, &signed]).await?;
        let sql = "DELETE FROM proposals WHERE team = $1
                   AND digest IN (SELECT digest FROM proposals WHERE team = $1 ORDER BY made DESC OFFSET $2)";
        tx.execute(sql, &[&key, &MAX_PROPOSALS]).await?;
    } else {
        let number = bigint(edition.number);
        tx.execute("INSERT INTO versions VALUES ($1, $2, $3)", &[&key, &number, &signed]).await?;
        tx.execute("UPDATE teams SET latest = $2 WHERE id = $1", &[&key, &number]).await?;
        tx.execute("DELETE FROM proposals WHERE team = $1", &[&key]).await?;
        let topics = [Topic::Roster { team: team.id() }, Topic::Requests { team: team.id() }].map(Topic::name);
        tx.execute("SELECT pg_notify('approvald', name) FROM unnest($1::text[]) name", &[&topics.as_slice()]).await?;
    }
    tx.commit().await?;
    Ok(Json(Published { lacking }))
}

/// An audit takes a version to be in force from when it was signed, so a date in the future would put that off.
fn check_date(signed: Time) -> Result<(), Failure> {
    let now = Time::now();
    if signed > now.plus(AT_ONCE) {
        return Err(Failure::conflict(format!("the signature is dated {signed}, and the hub's clock says {now}")));
    }
    Ok(())
}
