//! Chooses the records that log show lists.

use std::path::{Path, PathBuf};

use approvald_log::cases::{Answer, Closure, Outcome};
use approvald_log::{Error, Reader, Stored, read_statement};
use approvald_schema::Time;
use approvald_schema::grant::{Reservation, Share};
use approvald_schema::record::{Accounting, Body};
use approvald_schema::request::{FileChange, Origin};
use approvald_schema::statement::Decision;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde::Deserialize;

use crate::anchor::ago;

#[derive(Debug, clap::Args)]
pub struct Filter {
    /// From this time: an age such as 2h, or a local date such as 2026-05-01 or '2026-05-01 14:30'
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Time>,
    /// Before this time
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<Time>,
    /// A host such as claude or codex, a subagent's type, or the start of a session's id
    #[arg(long)]
    agent: Option<String>,
    /// About this file, or anything in this folder
    #[arg(long, value_parser = path)]
    path: Option<PathBuf>,
    /// Requests that are open, approved, denied, stale or withdrawn; calls that were refused or observed; changes by
    /// the tree guard's outcome, such as granted, adopted or breach
    #[arg(long, value_parser = outcome, value_delimiter = ',')]
    outcome: Vec<OutcomeFilter>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum OutcomeFilter {
    Open,
    Approved,
    Denied,
    Stale,
    Withdrawn,
    Refused,
    Observed,
    #[serde(untagged)]
    Change(Accounting),
}

fn outcome(text: &str) -> Result<OutcomeFilter, &'static str> {
    serde_json::from_value(text.into()).map_err(|_| "expected an outcome such as approved, denied or breach")
}

pub fn time(text: &str) -> Result<Time, &'static str> {
    if let Ok(age) = humantime::parse_duration(text.trim().trim_end_matches("ago")) {
        return Ok(ago(age));
    }
    let local = || TimeZone::system().to_timestamp(text.trim().parse::<DateTime>()?);
    let moment = text.trim().parse::<jiff::Timestamp>().or_else(|_| local());
    let moment =
        moment.map_err(|_| "expected an age such as 2h, or a date such as 2026-05-01 or 2026-05-01T14:30:00Z")?;
    Ok(Time(moment.as_millisecond().try_into().unwrap_or(0)))
}

/// As the log has it: absolute, with symlinks resolved. It need not exist any more.
pub fn path(text: &str) -> std::io::Result<PathBuf> {
    let machine = approvald_core::RealMachine::new(PathBuf::new());
    Ok(approvald_classifier::paths::resolve(&machine, &std::path::absolute(text)?))
}

impl Filter {
    /// A record about a request goes by that request's agent, files and outcome.
    pub fn admits(&self, log: &Reader, stored: &Stored) -> Result<bool, Error> {
        let time = stored.record.time;
        if self.since.is_some_and(|since| time < since) || self.until.is_some_and(|until| time >= until) {
            return Ok(false);
        }
        if self.agent.is_none() && self.path.is_none() && self.outcome.is_empty() {
            return Ok(true);
        }
        for request in requests_of(log, stored)? {
            if let Body::Request(asked) = &request.record.body
                && self.fits(&asked.origin, &asked.files, ending(log, &request)?)
            {
                return Ok(true);
            }
        }
        Ok(match &stored.record.body {
            Body::Change(change) => self.fits(&change.origin, &change.files, OutcomeFilter::Change(change.outcome)),
            Body::Judgement(judgement) if judgement.observed => {
                self.fits(&judgement.origin, &[], OutcomeFilter::Observed)
            }
            Body::Judgement(judgement) => self.fits(&judgement.origin, &[], OutcomeFilter::Refused),
            Body::Policy { path, .. } => self.agent.is_none() && self.outcome.is_empty() && self.covers(path),
            _ => false,
        })
    }

    fn fits(&self, origin: &Origin, files: &[FileChange], outcome: OutcomeFilter) -> bool {
        let by_agent = |wanted: &String| {
            origin.agent.as_ref().is_some_and(|agent| {
                agent.host.name().eq_ignore_ascii_case(wanted)
                    || agent.agent_type.as_ref() == Some(wanted)
                    || agent.session.starts_with(wanted)
            })
        };
        self.agent.as_ref().is_none_or(by_agent)
            && (self.outcome.is_empty() || self.outcome.contains(&outcome))
            && (files.is_empty() && self.covers(&origin.worktree) || files.iter().any(|file| self.covers(&file.path)))
    }

    fn covers(&self, path: &str) -> bool {
        self.path.as_ref().is_none_or(|wanted| Path::new(path).starts_with(wanted))
    }
}

/// The requests that a record is, answers or spends.
pub fn requests_of(log: &Reader, stored: &Stored) -> Result<Vec<Stored>, Error> {
    let ids = match &stored.record.body {
        Body::Request(_) => return Ok(vec![stored.clone()]),
        Body::Decision(signed) => read_statement(signed)?.decisions.iter().filter_map(Decision::request).collect(),
        Body::Close(close) => vec![close.request],
        Body::Quorum(quorum) => vec![quorum.request],
        Body::Vote(vote) => Vec::from_iter(approvald_log::team::read_statement(&vote.signature.signed)?.request()),
        Body::Progress(progress) => vec![progress.request],
        Body::Grant(grant) => vec![grant.request],
        Body::Reserve(Reservation { share: Share { grant, .. }, .. })
        | Body::Release(Share { grant, .. })
        | Body::Spend(Share { grant, .. }) => {
            return log.find(*grant)?.map_or(Ok(Vec::new()), |grant| requests_of(log, &grant));
        }
        _ => Vec::new(),
    };
    ids.into_iter().filter_map(|id| log.find(id).transpose()).collect()
}

fn ending(log: &Reader, request: &Stored) -> Result<OutcomeFilter, Error> {
    let Some(case) = log.answered_case(request.hash)? else { return Ok(OutcomeFilter::Open) };
    Ok(match (case.answer(), case.outcome(Time::now())) {
        (Some(Answer::Approved { .. }), _) => OutcomeFilter::Approved,
        (Some(Answer::Denied { .. }), _) => OutcomeFilter::Denied,
        (Some(Answer::Keep { .. }), _) => OutcomeFilter::Change(Accounting::Kept),
        (Some(Answer::Restore { .. }), _) => OutcomeFilter::Change(Accounting::Restored),
        (None, Outcome::Closed(Closure::Stale | Closure::Superseded { .. })) => OutcomeFilter::Stale,
        (None, Outcome::Closed(Closure::Withdrawn | Closure::Covered)) => OutcomeFilter::Withdrawn,
        (None, _) => OutcomeFilter::Open,
    })
}
