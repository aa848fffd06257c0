//! Where a request stands. Whatever is said of a request, to a person or an agent, is rendered from this.

use approvald_schema::Time;
use approvald_schema::progress::Written;

use super::case::Stage;
use super::{Answer, Case, Closure, HeldGrant};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome<'a> {
    Open,
    /// It was answered, that could not be carried out for this reason, and so it is open again.
    Reopened(&'a str),
    Closed(Closure),
    Denied,
    /// Approved, for an agent to act on.
    Granted(GrantUse),
    /// approvald has yet to write what the answer calls for.
    Writing,
    /// approvald has done so. The details are missing if the daemon died at that moment.
    CarriedOut(Option<&'a Written>),
    /// approvald could not, for this reason.
    Failed(&'a str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GrantUse {
    Unused,
    /// A call has been allowed under it.
    Taken,
    Revoked,
    Expired,
}

impl Case {
    pub fn outcome(&self, now: Time) -> Outcome<'_> {
        match (&self.stage, self.failure.as_deref()) {
            (Stage::Open, None) => Outcome::Open,
            (Stage::Open, Some(why)) => Outcome::Reopened(why),
            (Stage::Closed(closure), _) => Outcome::Closed(*closure),
            (Stage::CarriedOut(..), None) => Outcome::CarriedOut(self.written.as_ref()),
            (Stage::CarriedOut(..), Some(why)) => Outcome::Failed(why),
            (Stage::Answered(Answer::Denied { .. }, _), _) => Outcome::Denied,
            (Stage::Answered(Answer::Keep { .. } | Answer::Restore { .. }, _), _) => Outcome::Writing,
            (Stage::Answered(Answer::Approved { .. }, _), _) => match &self.grant {
                Some(held) => self.outcome_of_grant(held, now),
                None => Outcome::Failed("the approval has no grant; run `approvald log verify`"),
            },
        }
    }

    fn outcome_of_grant(&self, held: &HeldGrant, now: Time) -> Outcome<'_> {
        if held.reached_an_agent() && !held.is_untouched() {
            Outcome::Granted(GrantUse::Taken)
        } else if let Some(why) = &self.failure {
            Outcome::Failed(why)
        } else if !held.is_untouched() {
            Outcome::CarriedOut(self.written.as_ref())
        } else if held.revoked.is_some() {
            Outcome::Granted(GrantUse::Revoked)
        } else if !held.is_in_time(now) {
            Outcome::Granted(GrantUse::Expired)
        } else if (self.agent_was_gone() || self.is_diverted()) && !held.grant.hunks.is_empty() {
            Outcome::Writing
        } else {
            Outcome::Granted(GrantUse::Unused)
        }
    }
}
