//! The log as entries to read. A request is one entry, together with all the records that followed from it.

use std::cell::OnceCell;
use std::collections::HashMap;

use approvald_log::{Reader, Stored, read_statement};
use approvald_schema::record::{Accounting, Body, Change, PolicyStatus};
use approvald_schema::request::{Origin, Topic};
use approvald_schema::statement::Decision;
use approvald_schema::{Digest, Time};
use serde::Serialize;

use crate::agents::Label;
use crate::daemon::Daemon;
use crate::outcome::recap::{Endorsement, Recap, endorsements};
use crate::text::{escape, mask};

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum Tone {
    #[serde(rename = "")]
    Plain,
    Good,
    Warn,
    Bad,
    Cold,
}

#[derive(Serialize)]
pub struct Entry {
    seq: u64,
    /// Absent if the record cannot be read.
    time: Option<Time>,
    pub label: &'static str,
    tone: Tone,
    pub summary: String,
    /// It has a command or a diff to open.
    detailed: bool,
    pub agent: Option<Label>,
    worktree: Option<String>,
    /// The request that it is, or the approved command that made this change.
    pub request: Option<Recap>,
    pub endorsement: Option<Endorsement>,
}

pub struct Entries<'a> {
    pub daemon: &'a Daemon,
    pub log: Reader,
    endorsements: OnceCell<HashMap<Digest, Endorsement>>,
}

impl<'a> Entries<'a> {
    pub fn new(daemon: &'a Daemon, log: Reader) -> Self {
        Self { daemon, log, endorsements: OnceCell::new() }
    }

    pub fn of(&self, stored: &Stored) -> anyhow::Result<Entry> {
        let Stored { record, hash } = stored;
        let request = match &record.body {
            Body::Request(_) => Some(*hash),
            Body::Change(change) => self.command_behind(change)?,
            _ => None,
        };
        let request = request.map(|id| Recap::of(&self.log, &self.daemon.ledger.case(id)?)).transpose()?;
        let (label, tone) = match (&record.body, &request) {
            (Body::Request(_), Some(recap)) => label_of_request(recap),
            (body, _) => label(body)?,
        };
        let origin = origin(&record.body);
        Ok(Entry {
            seq: record.seq,
            time: Some(record.time),
            label,
            tone,
            summary: escape(&mask(&approvald_log::summary(&self.log, &record.body)?)),
            detailed: origin.is_some(),
            agent: origin.and_then(|it| it.agent.as_ref()).map(|agent| self.daemon.labels.of(&agent.session)),
            worktree: origin.map(|origin| escape(&origin.worktree)),
            request,
            endorsement: self.endorsement(stored),
        })
    }

    /// A decision that cannot be read has an entry of its own to say so.
    fn endorsement(&self, Stored { record, hash }: &Stored) -> Option<Endorsement> {
        let Body::Change(Change { outcome: Accounting::Permitted, .. }) = record.body else { return None };
        self.endorsements.get_or_init(|| endorsements(&self.log).unwrap_or_default()).get(hash).cloned()
    }

    /// Stands in for a record that could not be read, so that the others still show. Damage halts the ledger.
    pub fn unreadable(&self, seq: u64, error: &anyhow::Error) -> Entry {
        error.downcast_ref().into_iter().for_each(|error| self.daemon.anchors.met(error));
        let (time, detailed, agent, worktree, request, endorsement) = Default::default();
        let summary = escape(&format!("{error:#}"));
        Entry {
            seq,
            time,
            label: "Unreadable",
            tone: Tone::Bad,
            summary,
            detailed,
            agent,
            worktree,
            request,
            endorsement,
        }
    }

    /// Whether a request's entry says all that this record does.
    pub fn is_told_by_a_request(&self, Stored { record, .. }: &Stored) -> anyhow::Result<bool> {
        Ok(match &record.body {
            Body::Close(_) | Body::Progress(_) | Body::Grant(_) => true,
            Body::Reserve(_) | Body::Release(_) | Body::Spend(_) | Body::Quorum(_) | Body::Vote(_) => true,
            Body::Decision(signed) => read_statement(signed)?.decisions.iter().all(|it| it.request().is_some()),
            Body::Change(change) if !change.under.is_empty() => self.command_behind(change)?.is_none(),
            Body::Change(change) => match change.outcome {
                Accounting::Breach | Accounting::Unattributed => self.log.question_after(record.seq)?.is_some(),
                Accounting::Restored => self.follows_a_breach(record.seq)?,
                _ => false,
            },
            _ => false,
        })
    }

    /// Whether the record comes with the request about a breach, which is at most a few records before it.
    fn follows_a_breach(&self, seq: u64) -> anyhow::Result<bool> {
        for stored in self.log.records(seq.saturating_sub(3)..seq)?.rev() {
            match stored?.record.body {
                Body::Request(request) => return Ok(request.topic == Topic::Breach),
                Body::Change(_) | Body::Decision(_) => break,
                _ => {}
            }
        }
        Ok(false)
    }

    /// The approved command that made a change. Its card could not show the hunks.
    fn command_behind(&self, change: &Change) -> anyhow::Result<Option<Digest>> {
        for grant in &change.under {
            if let Some(Body::Grant(grant)) = self.log.find(*grant)?.map(|stored| stored.record.body)
                && grant.hunks.is_empty()
            {
                return Ok(Some(grant.request));
            }
        }
        Ok(None)
    }
}

pub fn origin(body: &Body) -> Option<&Origin> {
    match body {
        Body::Request(request) => Some(&request.origin),
        Body::Judgement(judgement) => Some(&judgement.origin),
        Body::Change(change) => Some(&change.origin),
        _ => None,
    }
}

fn label_of_request(recap: &Recap) -> (&'static str, Tone) {
    match &recap.receipt {
        None => ("Waiting", Tone::Warn),
        Some(_) if recap.is_partial() => ("In part", Tone::Warn),
        Some(receipt) if receipt.accepted => (receipt.verdict, Tone::Good),
        Some(receipt) if receipt.failed || recap.answered.is_some() => (receipt.verdict, Tone::Bad),
        Some(receipt) => (receipt.verdict, Tone::Plain),
    }
}

fn label(body: &Body) -> anyhow::Result<(&'static str, Tone)> {
    Ok(match body {
        Body::Decision(signed) => match read_statement(signed)?.decisions.last() {
            Some(Decision::Revoke { .. }) => ("Revoked", Tone::Bad),
            _ => ("Signed", Tone::Cold),
        },
        Body::FirstApprover(_) => ("Enrolled", Tone::Cold),
        Body::TeamVersion(_) | Body::TeamJoin(_) => ("Team", Tone::Cold),
        Body::Judgement(judgement) if judgement.observed => ("Observed", Tone::Cold),
        Body::Judgement(_) => ("Refused", Tone::Bad),
        Body::Change(change) => match change.outcome {
            Accounting::Granted | Accounting::Permitted | Accounting::Kept | Accounting::Git => {
                ("Changed", Tone::Plain)
            }
            Accounting::Adopted => ("No agent seen", Tone::Plain),
            Accounting::Unattributed => ("Unattributed", Tone::Warn),
            Accounting::Breach => ("Breach", Tone::Bad),
            Accounting::Restored => ("Put back", Tone::Cold),
            Accounting::Unchecked => ("Unchecked", Tone::Warn),
        },
        Body::Unwatched { .. } => ("Unwatched", Tone::Warn),
        Body::Policy { status: PolicyStatus::Applied, .. } => ("Policy", Tone::Plain),
        Body::Policy { .. } => ("Policy", Tone::Warn),
        Body::Freeze { .. } => ("Frozen", Tone::Cold),
        _ => ("Log", Tone::Plain),
    })
}
