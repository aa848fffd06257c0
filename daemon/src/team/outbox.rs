//! Keeps the hub's copy of the log, and of where each request stands, up to date.

use std::collections::{HashMap, HashSet};

use anyhow::{bail, ensure};
use approvald_log::team::Team;
use approvald_log::{Entry, Reader};
use approvald_schema::Digest;
use approvald_schema::record::Body;

use super::Client;
use super::protocol::{MAX_UPLOAD, Report, Upload, Uploaded, VoteResult};
use crate::card::Tally;
use crate::daemon::Daemon;
use crate::ledger::Case;
use crate::outcome::person::Receipt;

/// An upload takes no further entry, or report, once it has this many bytes of them.
const BATCH: usize = 1 << 20;

/// How often the hub may contradict what it has just said that it holds.
const CORRECTIONS: usize = 3;

#[derive(Default)]
pub struct Outbox {
    /// How many records the hub holds, once it has said so.
    pub held: Option<u64>,
    /// The last report on each request of which the hub expects to hear more, if it was made since the start.
    reported: HashMap<Digest, Option<Report>>,
    pub results: Vec<VoteResult>,
}

impl Outbox {
    /// Returns how many records the hub holds, which is all that there were.
    pub fn flush(&mut self, daemon: &Daemon, client: &Client) -> anyhow::Result<u64> {
        let mut corrections = 0;
        while corrections <= CORRECTIONS {
            // It is put back only when all has gone well, so after a failure the hub is asked again.
            let Some(from) = self.held.take() else {
                let own = daemon.ledger.read(|log, _| log.checkpoint(&daemon.home.keys()))?;
                let greeting = Upload {
                    size: own.head.size,
                    checkpoint: Some(own.to_string()),
                    resumes: true,
                    ..Upload::default()
                };
                let Uploaded { size, unfinished, .. } = client.post("log", &greeting)?;
                (self.held, self.reported) =
                    (Some(size), unfinished.into_iter().map(|request| (request, None)).collect());
                continue;
            };
            let upload = self.next(daemon, from)?;
            if upload.entries.is_empty() && upload.reports.is_empty() && upload.results.is_empty() {
                self.held = Some(from);
                return Ok(from);
            }
            if !client.post::<Uploaded>("log", &upload)?.stored {
                corrections += 1;
                continue;
            }
            self.held = Some(from + upload.entries.len() as u64);
            self.results.drain(..upload.results.len());
            for report in upload.reports {
                match report.finished {
                    true => self.reported.remove(&report.id),
                    false => self.reported.insert(report.id, Some(report)),
                };
            }
        }
        bail!("the hub keeps changing its word on how much of this machine's log it holds")
    }

    fn next(&self, daemon: &Daemon, from: u64) -> anyhow::Result<Upload> {
        // Before the log is read, so that no report names a record that the upload lacks.
        let reports = self.changed_reports(daemon)?;
        daemon.ledger.read(|log, state| {
            let Some(team) = state.roster.membership().team() else { bail!("this machine is in no team") };
            let size = log.size()?;
            ensure!(from <= size, "the hub holds {from} records of this machine's log, which has only {size}");
            let checkpoint = (from < size).then(|| log.checkpoint(&daemon.home.keys())).transpose()?;
            let size = checkpoint.as_ref().map_or(size, |checkpoint| checkpoint.head.size);
            let (mut upload, mut bytes) = (Upload { from, size, ..Upload::default() }, 0);
            for seq in from..size {
                let entry = shareable(log, team, seq)?;
                bytes += weight(&entry);
                upload.entries.push(entry);
                if bytes >= BATCH && seq + 1 < size {
                    return Ok(upload);
                }
            }
            let checkpoint = checkpoint.map(|checkpoint| checkpoint.to_string());
            Ok(Upload { checkpoint, reports, results: self.results.clone(), ..upload })
        })
    }

    fn changed_reports(&self, daemon: &Daemon) -> anyhow::Result<Vec<Report>> {
        let state = daemon.ledger.state();
        let requests: HashSet<Digest> =
            state.open_cases().map(|case| case.id).chain(self.reported.keys().copied()).collect();
        let (mut reports, mut bytes) = (Vec::new(), 0);
        for request in requests {
            // The hub may name a request that this log never had.
            let Ok(case) = daemon.ledger.case(request) else { continue };
            let Some(report) = report(daemon, &case)? else { continue };
            if bytes < BATCH && self.reported.get(&request).and_then(Option::as_ref) != Some(&report) {
                bytes += serde_json::to_vec(&report)?.len();
                reports.push(report);
            }
        }
        reports.sort_by_key(|report| report.seq);
        Ok(reports)
    }
}

fn report(daemon: &Daemon, case: &Case) -> anyhow::Result<Option<Report>> {
    let Some(poll) = &case.poll else { return Ok(None) };
    let receipt = || anyhow::Ok(serde_json::to_value(daemon.ledger.read(|log, _| Receipt::of(log, case))?)?);
    let receipt = (!case.is_open()).then(receipt).transpose()?;
    Ok(Some(Report {
        id: case.id,
        seq: case.seq,
        quorum_seq: poll.seq,
        delivery: daemon.broker.delivery(case),
        worktree: case.request.origin.worktree.clone(),
        sessions: case.askers().map(|agent| agent.session.clone()).collect(),
        tally: Tally::of(case),
        counts: poll.quorum.needs.iter().flat_map(|need| need.people.clone()).collect(),
        finished: receipt.as_ref().is_some_and(|receipt| receipt["final"] == true),
        receipt,
    }))
}

/// With only the content that approvers are shown: that of a request which was put to this team, less its secrets.
fn shareable(log: &Reader, team: &Team, seq: u64) -> anyhow::Result<Entry> {
    let (mut entry, stored) = (log.entry(seq)?, log.get(seq)?);
    let records = if matches!(stored.record.body, Body::Request(_)) { log.answers(stored.hash)? } else { vec![stored] };
    let quorum = records.into_iter().find_map(|stored| match stored.record.body {
        Body::Quorum(quorum) if team.editions().any(|edition| Some(edition.digest) == quorum.roster) => Some(quorum),
        _ => None,
    });
    // JSON within JSON can double in size.
    let quorum = quorum.filter(|_| weight(&entry) < MAX_UPLOAD / 2 - 2 * BATCH);
    entry.content.retain(|content| {
        let digest = content.digest();
        !content.secret
            && quorum.as_ref().is_some_and(|quorum| quorum.masked.iter().all(|masked| masked.original != digest))
    });
    Ok(entry)
}

fn weight(entry: &Entry) -> usize {
    entry.record.len() + entry.content.iter().map(|content| content.text.len()).sum::<usize>()
}
