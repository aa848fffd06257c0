//! A confined program's try at something that it may not do: finds a person's leave for it, or asks them.

use anyhow::ensure;
use approvald_core::situation::Situation;
use approvald_log::Sealer;
use approvald_schema::Digest;
use approvald_schema::assessment::{Level, Reason, Verdict};
use approvald_schema::confinement::{Attempt, ConfinedCall, Leave};
use approvald_schema::grant::Share;
use approvald_schema::record::{Body, Judgement};
use approvald_schema::request::{Form, Origin, Request, Shown, Topic};
use approvald_schema::standing::Standing;

use crate::broker::ask::is_full;
use crate::broker::{Broker, grants};
use crate::card::seal_shown;
use crate::ledger::{Binding, Case, Tx};
use crate::outcome;

/// The command that made an attempt, as its requests know it.
struct Caller {
    origin: Origin,
    binding: Binding,
}

impl Broker {
    /// `given` is what the same call has been allowed once. A program that stops at its first refusal will need that
    /// again when it is run again, so the new request shows it too.
    pub(super) fn rule_on_attempt(
        &self,
        call: &ConfinedCall,
        attempt: Attempt,
        given: Vec<Attempt>,
        situation: &Situation,
    ) -> anyhow::Result<Leave> {
        if situation.always_allows(&attempt) {
            return Ok(Leave::Given(vec![attempt]));
        }
        let attempts: Vec<Attempt> = [attempt.clone()].into_iter().chain(given).collect();
        let (caller, shown) = (Caller::of(call, situation)?, shown(call, &attempts, situation));
        let (origin, level, mut sealer) = (caller.origin.clone(), Level::High, Sealer::default());
        let shown = seal_shown(&mut sealer, &shown, false)?;
        if situation.is_observing() {
            let judgement = Judgement { origin, verdict: Verdict::Ask, level, observed: true, shown };
            return self.ledger.append(Body::Judgement(judgement), sealer).map(|_| Leave::Given(Vec::new()));
        }
        let request = Request { origin, topic: Topic::Command, level, shown, files: Vec::new() };
        let leave = self.ledger.write(|tx| match caller.find(tx, &attempt)? {
            Some(leave) => Ok(leave),
            None => {
                ensure!(!is_full(tx.state(), caller.session()), "too many requests are open already");
                Ok(Leave::Asked(tx.append(Body::Request(request), sealer)?.hash))
            }
        })?;
        call.agent.iter().for_each(|agent| self.agents.keep(agent));
        Ok(leave)
    }

    /// Spends the grant of a request about this command, if its approver said to run that unconfined.
    pub(super) fn lift(&self, call: &ConfinedCall, situation: &Situation) -> anyhow::Result<bool> {
        let caller = Caller::of(call, situation)?;
        let is_lifted = self.ledger.write(|tx| {
            let lifts = |case: &&Case| {
                let mut standing = tx.state().cases.standing();
                standing.any(
                    |(_, standing)| matches!(standing, Standing::Unconfined { request, .. } if *request == case.id),
                )
            };
            let grant = caller.cases(tx).into_iter().filter(lifts).find_map(|case| usable_grant(tx, case));
            grant
                .map(|grant| tx.note(Body::Spend(Share { grant, hunks: Vec::new() })))
                .transpose()
                .map(|spent| spent.is_some())
        })?;
        // The standing decision is used up with its grant, however that was spent.
        self.policies.refresh();
        Ok(is_lifted)
    }
}

impl Caller {
    fn of(call: &ConfinedCall, situation: &Situation) -> anyhow::Result<Self> {
        let origin = situation.origin(call.agent.as_ref());
        let binding = Binding::of(&origin, Topic::Command, &shown(call, &[], situation), [])?;
        Ok(Self { origin, binding })
    }

    fn session(&self) -> &str {
        self.origin.agent.as_ref().map_or("", |agent| &agent.session)
    }

    /// The requests about this command's attempts.
    fn cases<'a>(&self, tx: &'a Tx) -> Vec<&'a Case> {
        tx.state().cases.values().filter(|case| tx.state().is_same_call(case, &self.binding)).collect()
    }

    /// What a person has said of the attempt, or the request that is with them. Spends the grant that it finds.
    fn find(&self, tx: &mut Tx, attempt: &Attempt) -> anyhow::Result<Option<Leave>> {
        let mut about_it: Vec<(&Case, Vec<Attempt>)> = Vec::new();
        for case in self.cases(tx) {
            let shown = case.shown(tx.log()).map(|shown| Attempt::all_in(&shown)).unwrap_or_default();
            about_it.extend(shown.iter().any(|shown| shown.covers(attempt)).then_some((case, shown)));
        }
        let granted = about_it.iter().find_map(|(case, shown)| Some((usable_grant(tx, case)?, shown.clone())));
        if let Some((grant, shown)) = granted {
            tx.note(Body::Spend(Share { grant, hunks: Vec::new() }))?;
            return Ok(Some(Leave::Given(shown)));
        }
        // The others on a card were allowed before, and a no to it is a no to its first.
        about_it.retain(|(_, shown)| shown.first().is_some_and(|first| first.covers(attempt)));
        let cases = || about_it.iter().map(|(case, _)| *case);
        if let Some(denied) = cases().find(|case| case.was_denied() && case.was_asked_by(self.session())) {
            return Ok(Some(Leave::Denied(outcome::agent::denial(tx.log(), denied)?)));
        }
        let Some(open) = cases().find(|case| case.is_open()).map(|case| case.id) else { return Ok(None) };
        self.origin.agent.iter().try_for_each(|agent| tx.join(open, agent))?;
        Ok(Some(Leave::Asked(open)))
    }
}

fn usable_grant(tx: &Tx, case: &Case) -> Option<Digest> {
    let held = case.grant.as_ref().filter(|held| tx.state().is_usable(held))?;
    grants::check_proof(tx, case, held).inspect_err(|error| tracing::warn!("a grant is void: {error:#}")).ok()?;
    Some(held.id)
}

fn shown(call: &ConfinedCall, attempts: &[Attempt], situation: &Situation) -> Shown {
    let judge = situation.judge();
    let says = |Attempt { program, access, path }: &Attempt| {
        let below = if path.is_dir() { " (leave for a folder holds for all in it)" } else { "" };
        format!("{} tried to {} {}{below}", judge.show(program), access.verb(), judge.show(path))
    };
    let reason = |(index, attempt)| Reason { part: Some(index), ..Reason::asks(says(attempt), "confinement") };
    let of_the_team = attempts.iter().flat_map(|attempt| situation.team_reasons(attempt.access, &attempt.path));
    Shown {
        headline: attempts.first().map(says).unwrap_or_default(),
        parts: attempts.iter().map(|attempt| attempt.to_part(says(attempt))).collect(),
        reasons: attempts.iter().enumerate().map(reason).chain(of_the_team).collect(),
        form: Some(Form::Attempt),
        ..super::shown(call)
    }
}
