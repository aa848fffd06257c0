//! Each machine's log. The hub stores only what extends it, and is a witness to that.

use std::collections::BTreeSet;

use approvald_log::{Checkpoint, Entry, Stored};
use approvald_schema::record::Body as Kind;
use approvald_schema::{Digest, Time};
use axum::Json;
use axum::body::Body;
use axum::extract::{Path, Query, State};
use serde::Deserialize;
use tokio_postgres::Row;

use super::access::{Caller, KnownMachine};
use super::database::{Values, bigint, json};
use super::failure::{Answer, Failure};
use super::wake::Topic;
use super::{Hub, Shared};
use crate::team::protocol::{Upload, Uploaded, Witnessed};

/// A page has at most this many entries, and takes no further one once it has this many bytes.
const PAGE: (i64, i64) = (2000, 4 << 20);

/// One statement, so one transaction. Nothing happens unless the log still ends where the caller saw it end.
const STORE: &str = "
    WITH machine AS (
        UPDATE machines SET size = $4, tail = $5, checkpoint = coalesce($6, checkpoint), seen = now(),
            repositories = array(SELECT DISTINCT unnest(repositories || $7::text[]))
        WHERE team = $1 AND log = $2 AND size = $3 RETURNING team, log
    ), appended AS (
        INSERT INTO entries (team, log, seq, entry, content)
        SELECT team, log, $3 + place - 1, entry, content
        FROM machine, unnest($8::text[], $9::text[]) WITH ORDINALITY AS sent (entry, content, place)
    ), reported AS (
        INSERT INTO requests (team, log, id, report, is_open, is_finished)
        SELECT team, log, sent.* FROM machine, unnest($10::text[], $11::text[], $12::bool[], $13::bool[]) AS sent
        ON CONFLICT (team, id) DO UPDATE
        SET report = excluded.report, is_open = excluded.is_open, is_finished = excluded.is_finished, changed = now()
        WHERE requests.log = excluded.log
    ), collected AS (
        UPDATE votes SET result = sent.result FROM machine, unnest($14::text[], $15::text[]) AS sent (id, result)
        WHERE votes.team = $1 AND votes.id = sent.id AND votes.log = $2 AND votes.result IS NULL
    )
    SELECT (SELECT count(pg_notify('approvald', name)) FROM unnest($16::text[]) name) FROM machine";

pub async fn upload(State(hub): Shared, caller: Caller, body: Body) -> Answer<Uploaded> {
    let machine = caller.machine()?;
    let (upload, _room): (Upload, _) = hub.limits.read_upload(body).await?;
    let held = machine.tail.size();
    if upload.size < held {
        hub.metrics.note_fork();
        return Err(Failure::conflict(format!(
            "it holds {held} records of this machine's log, which now has {}: the log was cut short, or is an older copy",
            upload.size
        )));
    }
    if upload.resumes {
        let sql = "SELECT id FROM requests WHERE team = $1 AND log = $2 AND NOT is_finished";
        let rows = hub.database.rows(sql, &[&caller.key(), &machine.enrolment.log.to_string()]).await?;
        let unfinished = rows.iter().filter_map(|row| row.try_get::<_, &str>("id").ok()?.parse().ok()).collect();
        if let Some(checkpoint) = upload.checkpoint.as_deref().filter(|_| upload.size == held) {
            machine.tail.matches(&Checkpoint::parse(checkpoint)?).map_err(|error| fork(&hub, &error))?;
        }
        return Ok(Json(Uploaded { stored: false, size: held, unfinished }));
    }
    let count = upload.entries.len() as u64;
    let stored = upload.from == held && store(&hub, &caller, machine, upload).await?;
    Ok(Json(Uploaded { stored, size: if stored { held + count } else { held }, unfinished: Vec::new() }))
}

fn fork(hub: &Hub, error: &approvald_log::Error) -> Failure {
    hub.metrics.note_fork();
    Failure::conflict(format!("this machine's log does not extend the one that it holds: {error}"))
}

async fn store(hub: &Hub, caller: &Caller, machine: &KnownMachine, upload: Upload) -> Result<bool, Failure> {
    let Upload { from, entries, checkpoint, mut reports, results, .. } = upload;
    let (tail, records) = machine.tail.clone().extended(&entries).map_err(|error| fork(hub, &error))?;
    if let Some(checkpoint) = &checkpoint {
        tail.matches(&Checkpoint::parse(checkpoint)?).map_err(|error| fork(hub, &error))?;
    }
    let mut named = BTreeSet::new();
    reports.retain(|report| report.seq.max(report.quorum_seq) < tail.size() && named.insert(report.id));

    let (mut lines, mut contents) = (Vec::new(), Vec::new());
    for mut entry in entries {
        let content = std::mem::take(&mut entry.content);
        contents.push((!content.is_empty()).then(|| serde_json::to_string(&content)).transpose()?);
        lines.push(serde_json::to_string(&entry)?);
    }
    let requests: Vec<String> = reports.iter().map(|report| report.id.to_string()).collect();
    let texts: Vec<String> = reports.iter().map(serde_json::to_string).collect::<Result<_, _>>()?;
    let (open, finished): (Vec<bool>, Vec<bool>) = reports.iter().map(|it| (it.receipt.is_none(), it.finished)).unzip();
    let votes: Vec<String> = results.iter().map(|it| it.vote.to_string()).collect();
    let outcomes: Vec<String> = results.iter().map(|it| serde_json::to_string(&it.result)).collect::<Result<_, _>>()?;
    let listing = (!reports.is_empty() || !results.is_empty()).then_some(Topic::Requests { team: caller.team.id() });
    let topics: Vec<String> =
        results.iter().map(|it| Topic::Result { vote: it.vote }).chain(listing).map(Topic::name).collect();

    let (key, log, size) = (caller.key(), machine.enrolment.log.to_string(), bigint(tail.size()));
    let (from, tail, repositories) = (bigint(from), serde_json::to_string(&tail)?, repositories(&records));
    let values: Values<'_> = &[
        &key,
        &log,
        &from,
        &size,
        &tail,
        &checkpoint,
        &repositories,
        &lines,
        &contents,
        &requests,
        &texts,
        &open,
        &finished,
        &votes,
        &outcomes,
        &topics,
    ];
    let is_stored = hub.database.row(STORE, values).await?.is_some();
    hub.metrics.note_records(if is_stored { lines.len() } else { 0 });
    Ok(is_stored)
}

/// So that an audit fetches only the logs that can bear on its repository.
fn repositories(records: &[Stored]) -> Vec<String> {
    let files = records.iter().flat_map(|stored| match &stored.record.body {
        Kind::Request(request) => request.files.as_slice(),
        Kind::Change(change) => change.files.as_slice(),
        _ => &[],
    });
    let ids = files.filter_map(|file| Some(file.git.as_ref()?.repository.clone()));
    ids.filter(|id| id.len() <= 64 && id.bytes().all(|byte| byte.is_ascii_hexdigit())).collect()
}

/// From the columns `PREFIXentry` and `PREFIXcontent`.
pub fn entry(row: &Row, prefix: &str) -> Result<Entry, Failure> {
    let content: Option<&str> = row.try_get(format!("{prefix}content").as_str())?;
    let content = content.map(serde_json::from_str).transpose()?.unwrap_or_default();
    Ok(Entry { content, ..json(row, &format!("{prefix}entry"))? })
}

#[derive(Deserialize)]
pub struct Page {
    from: u64,
}

pub async fn entries(
    State(hub): Shared,
    caller: Caller,
    Path((_, log)): Path<(Digest, Digest)>,
    Query(Page { from }): Query<Page>,
) -> Answer<Vec<Entry>> {
    caller.auditor()?;
    let sql = "SELECT entry, content FROM (
                   SELECT seq, entry, content, sum(octet_length(entry) + coalesce(octet_length(content), 0))
                       OVER (ORDER BY seq ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS before
                   FROM entries WHERE team = $1 AND log = $2 AND seq >= $3 ORDER BY seq LIMIT $4
               ) page WHERE coalesce(before, 0) < $5::bigint ORDER BY seq";
    let rows = hub.database.rows(sql, &[&caller.key(), &log.to_string(), &bigint(from), &PAGE.0, &PAGE.1]).await?;
    rows.iter().map(|row| entry(row, "")).collect::<Result<_, _>>().map(Json)
}

pub async fn checkpoint(
    State(hub): Shared,
    caller: Caller,
    Path((_, log)): Path<(Digest, Digest)>,
) -> Answer<Witnessed> {
    caller.auditor()?;
    let sql = "SELECT checkpoint FROM machines WHERE team = $1 AND log = $2 AND checkpoint IS NOT NULL";
    let row = hub.database.row(sql, &[&caller.key(), &log.to_string()]).await?;
    let row = row.ok_or_else(|| Failure::not_found("it holds no checkpoint of that log"))?;
    let (mut checkpoint, seed) = (Checkpoint::parse(row.try_get("checkpoint")?)?, &hub.database.witness_seed);
    let name = format!("approvald-hub/{}", Digest::of(seed.0).short());
    checkpoint.cosign(&name, seed, Time::now());
    Ok(Json(Witnessed { checkpoint: checkpoint.to_string(), witness: Checkpoint::witness(&name, seed) }))
}
