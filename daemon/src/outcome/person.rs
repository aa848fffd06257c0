//! What a person is told of a request.

use approvald_log::Reader;
use approvald_log::cases::{Answer, Answerer, Case, Closure, GrantUse, Outcome};
use approvald_schema::request::Topic;
use approvald_schema::statement::Decision;
use approvald_schema::wire::Decided;
use approvald_schema::{Digest, Time};
use serde::Serialize;

use super::what_was_written;
use crate::card::Tally;
use crate::text::escape;

/// What became of a request, and how far the answer has got on its way to the agent.
#[derive(Serialize)]
pub struct Receipt {
    pub verdict: &'static str,
    pub accepted: bool,
    pub by: Option<String>,
    /// Those that were accepted.
    pub hunks: Vec<Digest>,
    pub progress: String,
    /// Nothing more will come of it.
    r#final: bool,
    pub failed: bool,
}

impl Receipt {
    pub fn of(log: &Reader, case: &Case) -> anyhow::Result<Self> {
        let outcome = case.outcome(Time::now());
        anyhow::ensure!(outcome != Outcome::Open, "request {} has not been answered", case.id.short());
        let by = match case.answerer() {
            _ if !case.ballots().is_empty() => {
                Some(case.ballots().iter().map(|ballot| ballot.person.as_str()).collect::<Vec<_>>().join(" and "))
            }
            Some(Answerer::Approver { id, .. }) => log.approver(*id)?.map(|approver| approver.name),
            Some(Answerer::Device(name)) => Some(name.clone()),
            None => None,
        };
        let is_under_way = match outcome {
            Outcome::Open | Outcome::Reopened(_) | Outcome::Writing | Outcome::Granted(GrantUse::Unused) => true,
            Outcome::Denied => case.session().is_some() && !is_told(case),
            _ => false,
        };
        Ok(Self {
            verdict: verdict(case, outcome),
            accepted: case.accepted().is_some() && !has_failed(outcome),
            by: by.as_deref().map(escape),
            hunks: case.accepted().unwrap_or_default().to_vec(),
            progress: escape(&progress(case, outcome)),
            r#final: !is_under_way,
            failed: has_failed(outcome),
        })
    }
}

/// For whoever has just answered the request with `decision`. `resume` takes its agent up again, if that has gone.
pub fn decided(decision: &Decision, case: &Case, resume: Option<String>) -> Decided {
    const WAS_WAITING: &str = "The agent was waiting, and has its answer.";
    let outcome = case.outcome(Time::now());
    if outcome == Outcome::Open {
        return Decided {
            text: format!("Signed {}. It still needs {}.", case.id.short(), Tally::of(case).needed),
            failed: false,
        };
    }
    let sequel = match outcome {
        Outcome::Granted(GrantUse::Taken) => WAS_WAITING.to_owned(),
        _ if case.request.topic == Topic::Vouch => progress(case, outcome),
        Outcome::Denied if is_told(case) => WAS_WAITING.to_owned(),
        Outcome::Granted(GrantUse::Unused) if is_told(case) => format!("{WAS_WAITING} The approval is still unused."),
        Outcome::Denied | Outcome::Granted(GrantUse::Unused) if case.agent_was_gone() => progress(case, outcome),
        Outcome::Denied => "The agent will be told at its next step.".to_owned(),
        Outcome::Granted(GrantUse::Unused) if case.was_denied() => {
            "The agent will be told at its next step which hunks to make.".to_owned()
        }
        Outcome::Granted(GrantUse::Unused) => {
            "The agent will be told at its next step, and the call passes when it retries.".to_owned()
        }
        Outcome::CarriedOut(written) if !case.request.topic.is_change() && !case.is_diverted() => {
            format!("Its agent has gone. {}", what_was_written(case, written))
        }
        Outcome::CarriedOut(written) => what_was_written(case, written),
        Outcome::Failed(why) => format!("But it failed: {why}"),
        Outcome::Reopened(why) => format!("But it failed, so the request stays open: {why}"),
        _ => progress(case, outcome),
    };
    let resume = resume.map(|command| format!(" To resume it: {command}")).unwrap_or_default();
    Decided { text: format!("{} {sequel}{resume}", done(decision)), failed: has_failed(outcome) }
}

/// Where a request stands, for a listing.
pub fn standing(log: &Reader, case: &Case) -> anyhow::Result<String> {
    if case.outcome(Time::now()) == Outcome::Open {
        return Ok(progress(case, Outcome::Open));
    }
    let Receipt { verdict, by, progress, .. } = Receipt::of(log, case)?;
    Ok(format!("{verdict}{}. {progress}", by.map(|name| format!(" by {name}")).unwrap_or_default()))
}

/// For whoever tries to answer a request that is not open.
pub fn not_open(case: &Case) -> String {
    let outcome = case.outcome(Time::now());
    format!("request {} is no longer open. {}. {}", case.id.short(), verdict(case, outcome), progress(case, outcome))
}

fn has_failed(outcome: Outcome<'_>) -> bool {
    matches!(outcome, Outcome::Failed(_) | Outcome::Reopened(_))
}

fn is_told(case: &Case) -> bool {
    case.askers().any(|asker| case.has_told(&asker.session))
}

fn verdict(case: &Case, outcome: Outcome<'_>) -> &'static str {
    match (outcome, case.answer()) {
        (Outcome::Failed(_) | Outcome::Reopened(_), _) => "Not carried out",
        (Outcome::Closed(Closure::Stale | Closure::Superseded { .. }), _) => "Out of date",
        (Outcome::Closed(Closure::Covered), _) => "No longer asked",
        (Outcome::Closed(Closure::Withdrawn), _) => "Withdrawn",
        (_, Some(Answer::Approved { .. })) => "Approved",
        (_, Some(Answer::Denied { .. })) => "Denied",
        (_, Some(Answer::Keep { .. })) => "Kept",
        (_, Some(Answer::Restore { .. })) => "Restored",
        (_, None) => "Open",
    }
}

fn progress(case: &Case, outcome: Outcome<'_>) -> String {
    let text = match outcome {
        Outcome::Open => "It waits for an answer.",
        Outcome::Reopened(why) => return format!("It is open again, because {why}"),
        Outcome::Failed(why) => why,
        Outcome::Denied if case.request.topic == Topic::Vouch => "Nobody vouches for these commits.",
        Outcome::CarriedOut(_) if case.request.topic == Topic::Vouch => "An audit now accepts the approved hunks.",
        Outcome::Closed(Closure::Stale) => "Things have changed, so it went stale and the agent must ask again.",
        Outcome::Closed(Closure::Superseded { by }) => {
            return format!("Things have changed, so it went stale. Request {} takes its place.", by.short());
        }
        Outcome::Closed(Closure::Covered) => "The call now passes without an answer.",
        Outcome::Closed(Closure::Withdrawn) => "There is nothing left to decide.",
        Outcome::Granted(GrantUse::Taken) => "It has reached the agent.",
        Outcome::Denied if is_told(case) => "It has reached the agent.",
        Outcome::Granted(GrantUse::Unused) if is_told(case) => "The agent has been told, and has yet to try again.",
        Outcome::Denied | Outcome::Granted(GrantUse::Unused) if case.agent_was_gone() => {
            "Its agent has gone, and will be told if it is resumed."
        }
        Outcome::Denied => "The agent has not been seen to hear of it yet.",
        Outcome::Granted(GrantUse::Unused) => "Waiting for the agent to try again.",
        Outcome::Granted(GrantUse::Revoked) => "The grant was revoked, and ended unused.",
        Outcome::Granted(GrantUse::Expired) => "The grant ended unused.",
        Outcome::Writing => "Not carried out yet.",
        Outcome::CarriedOut(_) => match case.answer() {
            Some(Answer::Keep { .. }) => "The change is in the file.",
            Some(Answer::Restore { .. }) => "The change is out of the file.",
            _ => "approvald has written the change.",
        },
    };
    text.to_owned()
}

/// That a decision is on record.
pub fn done(decision: &Decision) -> String {
    match decision {
        Decision::Approve { request, .. } => format!("Approved {}.", request.short()),
        Decision::Deny { request, .. } => format!("Denied {}.", request.short()),
        Decision::Keep { request, .. } => format!("Keeping {}.", request.short()),
        Decision::Restore { request, .. } => format!("Rejected {}.", request.short()),
        Decision::Enrol { approver } => format!("Enrolled {} as {}.", approver.name, approver.key.id().short()),
        Decision::Invite { until, .. } => format!("Pairing is open until {until}."),
        Decision::Revoke { id } => format!("Revoked {}.", id.short()),
        Decision::Trust { path, .. } => format!("Trusted {path}."),
        Decision::Thaw { session: Some(session) } => format!("Thawed {session}."),
        Decision::Thaw { session: None } => "Thawed every agent.".to_owned(),
        Decision::Endorse { changes } if changes.len() == 1 => "Signed for 1 change.".to_owned(),
        Decision::Endorse { changes } => format!("Signed for {} changes.", changes.len()),
        Decision::PutBack { .. } => "Putting saved work back.".to_owned(),
        Decision::Standing { id, .. } => format!("Standing decision {} is in force.", id.short()),
    }
}
