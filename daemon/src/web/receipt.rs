//! What became of a request, and how far the answer has got on its way to the agent.

use anyhow::{Context, bail};
use approvald_log::{Reader, Stored, read_statement};
use approvald_schema::grant::Grant;
use approvald_schema::record::Body;
use approvald_schema::request::Closing;
use approvald_schema::statement::Decision;
use approvald_schema::{Digest, Time};
use serde::Serialize;

use crate::daemon::Daemon;
use crate::text::escape;

#[derive(Serialize)]
pub struct Receipt {
    verdict: &'static str,
    accepted: bool,
    by: Option<String>,
    /// Those that were accepted.
    hunks: Vec<Digest>,
    #[serde(flatten)]
    progress: Progress,
}

#[derive(Serialize)]
struct Progress {
    progress: &'static str,
    /// Nothing more will come of it.
    r#final: bool,
}

const fn ended(progress: &'static str) -> Progress {
    Progress { progress, r#final: true }
}

const fn under_way(progress: &'static str) -> Progress {
    Progress { progress, r#final: false }
}

const REACHED: Progress = ended("It has reached the agent.");

pub fn of(daemon: &Daemon, log: &Reader, request: Digest) -> anyhow::Result<Receipt> {
    let refusal = |verdict, by, progress| Receipt { verdict, accepted: false, by, hunks: Vec::new(), progress };
    let answers = log.answers(request)?;
    let signed = match answers.first().map(|stored| &stored.record.body) {
        Some(Body::Decision(signed)) => signed,
        Some(Body::Close(close)) => {
            return Ok(match &close.why {
                Closing::Dismissed { device, .. } => refusal("Denied", Some(escape(device)), told(daemon, request)),
                Closing::Stale => {
                    refusal("Out of date", None, ended("Things have changed, so the agent must ask again."))
                }
                Closing::Withdrawn => refusal("Withdrawn", None, ended("There is nothing left to decide.")),
            });
        }
        _ => bail!("request {} has not been answered", request.short()),
    };
    let by = log.approver(signed.approver)?.map(|approver| escape(&approver.name));
    let decisions = read_statement(signed)?.decisions;
    let carried_out = |done| match daemon.ledger.read(|_, state| state.cases.contains_key(&request)) {
        true => under_way("Not carried out yet."),
        false => ended(done),
    };
    let (verdict, hunks, progress) = match decisions.into_iter().find(|it| it.request() == Some(request)) {
        Some(Decision::Approve { hunks, .. }) => ("Approved", hunks, redeemed(daemon, log, &answers)?),
        Some(Decision::Keep { hunks, .. }) => ("Kept", hunks, carried_out("The change is in the file.")),
        Some(Decision::Restore { .. }) => return Ok(refusal("Restored", by, carried_out("The file is as it was."))),
        _ => return Ok(refusal("Denied", by, told(daemon, request))),
    };
    Ok(Receipt { verdict, accepted: true, by, hunks, progress })
}

fn told(daemon: &Daemon, request: Digest) -> Progress {
    if daemon.agents.has_heard(request) { REACHED } else { under_way("The agent has not been seen to hear of it yet.") }
}

fn redeemed(daemon: &Daemon, log: &Reader, answers: &[Stored]) -> anyhow::Result<Progress> {
    let (stored, grant) = answers
        .iter()
        .find_map(|stored| match &stored.record.body {
            Body::Grant(grant) => Some((stored, grant)),
            _ => None,
        })
        .context("the approval has no grant; run `approvald log verify`")?;
    if is_untouched(daemon, grant) {
        return Ok(under_way(match daemon.agents.has_heard(grant.request) {
            true => "The agent has been told, and has yet to try again.",
            false => "Waiting for the agent to try again.",
        }));
    }
    for later in log.records(stored.record.seq..u64::MAX)? {
        let later = later?.record;
        match later.body {
            Body::Reserve(reservation) if reservation.share.grant == stored.hash => return Ok(REACHED),
            // An agent's edit is reserved before it is spent.
            Body::Spend(share) if share.grant == stored.hash => {
                return Ok(if grant.hunks.is_empty() { REACHED } else { ended("approvald has written the change.") });
            }
            _ if later.time > grant.until => break,
            _ => {}
        }
    }
    Ok(ended("The grant ended unused."))
}

fn is_untouched(daemon: &Daemon, grant: &Grant) -> bool {
    daemon.ledger.read(|_, state| {
        let held = state.cases.get(&grant.request).and_then(|case| case.grant.as_ref());
        held.is_some_and(|held| held.is_usable(Time::now()) && held.unspent.len() == grant.hunks.len())
    })
}
