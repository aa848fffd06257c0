//! Whether a statement's decisions make sense now. Who may make them is the roster's business.

use std::collections::BTreeSet;

use anyhow::{Context, bail, ensure};
use approvald_schema::statement::Decision;
use approvald_schema::{Digest, Time};

use crate::card::Tally;
use crate::ledger::{Case, State};
use crate::outcome;

const MAX_NOTE: usize = 4000;

pub fn check(state: &State, decisions: &[Decision]) -> anyhow::Result<()> {
    ensure!(!decisions.is_empty(), "the statement decides nothing");
    let mut answered = BTreeSet::new();
    for decision in decisions {
        match (decision, decision.request()) {
            (_, Some(id)) => {
                ensure!(answered.insert(id), "the statement answers request {} twice", id.short());
                let case = open_case(state, id)?;
                check_answer(case, decision)?;
                check_alone(case, decision)?;
            }
            (Decision::Revoke { id }, _) => check_revocation(state, id)?,
            (Decision::Thaw { session: Some(session) }, _) => check_thaw(state, session)?,
            _ => {}
        }
    }
    Ok(())
}

pub(super) fn open_case(state: &State, id: Digest) -> anyhow::Result<&Case> {
    let case = state.cases.get(&id);
    let case = case.with_context(|| format!("request {} is no longer open; see `approvald pending`", id.short()))?;
    ensure!(case.is_open(), outcome::person::not_open(case));
    Ok(case)
}

pub(super) fn check_answer(case: &Case, decision: &Decision) -> anyhow::Result<()> {
    let about_a_change = matches!(decision, Decision::Keep { .. } | Decision::Restore { .. });
    let takes = if about_a_change { "approve or deny" } else { "a signed keep or restore" };
    ensure!(about_a_change == case.request.topic.is_change(), "request {} takes {takes}", case.id.short());
    match decision {
        Decision::Approve { hunks, .. } | Decision::Keep { hunks, .. } => check_hunks(case, hunks),
        Decision::Deny { note: Some(note), .. } | Decision::Restore { note: Some(note), .. }
            if note.len() > MAX_NOTE =>
        {
            bail!("the note is longer than {MAX_NOTE} bytes")
        }
        _ => Ok(()),
    }
}

/// For an answer that one of the machine's own approvers gives, and that is no vote.
fn check_alone(case: &Case, decision: &Decision) -> anyhow::Result<()> {
    match decision {
        Decision::Approve { .. } | Decision::Keep { .. } if case.needs_quorum() => bail!(
            "request {0} needs {1}. Those who count sign in the team's inbox, or with: approvald approve {0}",
            case.id.short(),
            Tally::of(case).needed
        ),
        Decision::Approve { until, .. } => check_in_time(*until),
        _ => Ok(()),
    }
}

pub(super) fn check_in_time(until: Time) -> anyhow::Result<()> {
    ensure!(Time::now() < until, "the approval ran out at {until}; check the clock and approve again");
    Ok(())
}

fn check_hunks(case: &Case, hunks: &[Digest]) -> anyhow::Result<()> {
    let (own, chosen): (BTreeSet<_>, BTreeSet<_>) = (case.hunk_ids().collect(), hunks.iter().copied().collect());
    let id = case.id.short();
    ensure!(chosen.is_subset(&own) && chosen.len() == hunks.len(), "those are not hunks of request {id}");
    ensure!(own.is_empty() || !chosen.is_empty(), "no hunk of request {id} was chosen; deny it instead");
    Ok(())
}

fn check_revocation(state: &State, id: &Digest) -> anyhow::Result<()> {
    let is_known = state.cases.standing().any(|(standing, _)| standing == *id)
        || state.cases.of_grant(id).is_some()
        || state.roster.get(id).is_some()
        || state.roster.membership().joined().is_some_and(|(team, _)| team.id() == *id);
    ensure!(is_known, "there is no approver, grant or standing decision {}", id.short());
    Ok(())
}

fn check_thaw(state: &State, session: &str) -> anyhow::Result<()> {
    ensure!(
        !state.frozen.contains(&None),
        "every agent is frozen, so thawing one would do nothing; thaw them all first"
    );
    ensure!(state.is_frozen(session), "that agent session is not frozen");
    Ok(())
}
