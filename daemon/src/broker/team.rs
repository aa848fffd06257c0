//! Takes in what a team says: its roster, this machine's place in it, and its people's votes.

use anyhow::{Context, ensure};
use approvald_log::cases::Answer;
use approvald_log::team::{self, Word};
use approvald_schema::record::Body;
use approvald_schema::request::Shown;
use approvald_schema::statement::Decision;
use approvald_schema::team::{Act, Signature, SignedVersion, Vote};
use approvald_schema::wire::Decided;
use approvald_schema::{Digest, Time};

use super::check::{check_answer, check_in_time, open_case};
use super::{Broker, grants, words};
use crate::card::Tally;
use crate::ledger::{Case, State, Tx};
use crate::outcome;

impl Broker {
    /// `versions` are the roster's from the first on.
    pub fn join_team(&self, versions: &[SignedVersion], enrolment: Signature) -> anyhow::Result<()> {
        self.ledger.write(|tx| {
            ensure!(
                tx.state().roster.membership().joined().is_none(),
                "this machine is in a team already; run `approvald team leave` first"
            );
            append_versions(tx, versions)?;
            tx.note(Body::TeamJoin(enrolment))?;
            tx.renew_quorums()
        })?;
        self.policy_changed();
        Ok(())
    }

    /// Those that the log holds already are passed over. Anything but the next version is an error.
    pub fn take_versions(&self, versions: &[SignedVersion]) -> anyhow::Result<()> {
        let is_news = self.ledger.write(|tx| {
            let is_news = tx.state().roster.membership().joined().is_some() && append_versions(tx, versions)?;
            is_news.then(|| tx.renew_quorums()).transpose()
        })?;
        is_news.into_iter().for_each(|()| self.policy_changed());
        Ok(())
    }

    /// A vote that is on record already changes nothing, and gets its answer again.
    pub fn vote(&self, signature: Signature) -> anyhow::Result<Decided> {
        let statement = team::read_statement(&signature.signed)?;
        let decision = statement.decision().context("the statement does not answer a request")?;
        let request = decision.request().context("the statement does not answer a request")?;
        let earlier = self.ledger.read(|log, _| log.with_nonce(statement.nonce))?.map(|stored| stored.record.body);
        if matches!(earlier, Some(Body::Vote(vote)) if vote.signature == signature) {
            return Ok(outcome::person::decided(decision, &self.ledger.case(request)?, None));
        }
        let word = self.ledger.state().roster.membership().verify_vote(&signature)?;
        let record = |tx: &mut Tx| {
            check_vote(tx.state(), &word, request, decision)?;
            tx.note(Body::Vote(Vote { person: word.person.clone(), signature }))?;
            match tx.state().cases.get(&request).and_then(Case::answer) {
                Some(Answer::Approved { until, .. }) => {
                    check_in_time(*until).and_then(|()| grants::mint(tx, request))?
                }
                Some(Answer::Denied { .. }) => {}
                Some(Answer::Keep { .. } | Answer::Restore { .. }) | None => return Ok(()),
            }
            self.note_if_gone(tx, request)
        };
        self.take_in(std::slice::from_ref(decision), record)?.pop().context("the vote came to nothing")
    }

    pub fn set_hub_trouble(&self, trouble: Option<String>) {
        if std::mem::replace(&mut *self.hub_trouble.lock(), trouble.clone()) != trouble {
            trouble.iter().for_each(|why| tracing::warn!("{why}"));
            self.ledger.touch();
        }
    }

    pub fn hub_trouble(&self) -> Option<String> {
        self.hub_trouble.lock().clone()
    }

    /// Whether a yes to the request has to come through the hub, which is out of reach.
    pub(super) fn is_cut_off(&self, request: &Digest) -> bool {
        let state = self.ledger.state();
        let (Some(poll), Some((_, enrolment))) =
            (state.cases.get(request).and_then(|case| case.poll.as_ref()), state.roster.membership().joined())
        else {
            return false;
        };
        let owner = [enrolment.owner.as_str()].into();
        let needs_others = poll.quorum.needs.iter().any(|need| need.lacks(&owner) > 0);
        (needs_others || state.roster.approvers().is_empty()) && self.hub_trouble().is_some()
    }

    /// What the agent is told of a call that has no answer yet.
    pub(super) fn parked(&self, request: &Digest, shown: &Shown, is_away: bool) -> String {
        let mut text = words::parked(request, shown, is_away);
        if let Some(case) = self.ledger.state().cases.get(request).filter(|case| case.needs_quorum()) {
            text += &format!(" The team's roster says that it needs {}.", Tally::of(case).needed);
        }
        if let Some(why) = self.hub_trouble().filter(|_| self.is_cut_off(request)) {
            text += &format!(" Those who must answer cannot see it yet: {why}.");
        }
        text
    }
}

/// Tells whether any was new.
fn append_versions(tx: &mut Tx, versions: &[SignedVersion]) -> anyhow::Result<bool> {
    let mut is_news = false;
    for version in versions {
        let known = tx.state().roster.membership().team();
        if !known.is_some_and(|team| team.editions().any(|edition| edition.digest == version.digest())) {
            tx.note(Body::TeamVersion(version.clone()))?;
            is_news = true;
        }
    }
    Ok(is_news)
}

/// The state machine would refuse most of these too. Here they get words for the person who signed.
fn check_vote(
    state: &State,
    Word { person, statement, .. }: &Word,
    request: Digest,
    decision: &Decision,
) -> anyhow::Result<()> {
    let (case, id) = (open_case(state, request)?, request.short());
    let is_asked =
        |poll: &&approvald_log::cases::Poll| matches!(statement.act, Act::Answer { quorum, .. } if quorum == poll.id);
    let poll = case.poll.as_ref().filter(is_asked);
    let poll =
        poll.with_context(|| format!("the answer was signed for another showing of request {id}; look at it again"))?;
    ensure!(Time::now() <= statement.until, "the signature ran out at {}; sign again", statement.until);
    check_answer(case, decision)?;

    let is_owner = state.roster.membership().joined().is_some_and(|(_, enrolment)| enrolment.owner == *person);
    let needed = Tally::of(case).needed;
    if matches!(decision, Decision::Deny { .. } | Decision::Restore { .. }) {
        ensure!(is_owner || poll.counts(person), "request {id} is not for {person} to answer: it needs {needed}");
        return Ok(());
    }
    let who =
        if is_owner { format!("{person} owns the machine, so their yes") } else { format!("a yes from {person}") };
    ensure!(poll.counts(person), "{who} does not count for request {id}: it needs {needed}");
    ensure!(
        !poll.signers(None, Time::now()).contains(person.as_str()),
        "{person} has signed request {id} already, and a person counts once: it still needs {needed}"
    );
    Ok(())
}
