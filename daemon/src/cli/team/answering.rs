//! The team's requests in `pending`, `approve`, `deny` and `review`.

use std::collections::HashSet;
use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, ensure};
use approvald_log::team::{Enrolment, Team};
use approvald_schema::Digest;
use approvald_schema::config::Span;
use approvald_schema::statement::Decision;
use approvald_schema::team::Signature;
use approvald_schema::wire::{Decided, Query, TeamQuery};

use super::key_id;
use crate::card::Card;
use crate::cli::Cli;
use crate::cli::sign::{Signer, report};
use crate::team::protocol::{Dossier, Listed, Listing, Posted};
use crate::team::{self, Account, Client, Refusal, VOTE_LIFETIME};
use crate::text::escape;

/// How often `review` asks the hub while nothing waits.
const REVIEW_INTERVAL: Duration = Duration::from_secs(2);

/// A machine from which its owner can answer the team's requests.
struct Seat {
    client: Client,
    team: Team,
    own: Enrolment,
}

impl Seat {
    fn of(cli: &Cli) -> anyhow::Result<Option<Self>> {
        let Some(account) = Account::load(&cli.home)? else { return Ok(None) };
        let roster = cli.log()?.roster()?;
        let Some((team, own)) = roster.membership().joined().filter(|(_, own)| !own.by_token) else { return Ok(None) };
        Ok(Some(Self { client: account.client()?, team: team.clone(), own: own.clone() }))
    }

    /// Those of other machines that the owner may answer.
    fn listed(&self) -> anyhow::Result<Vec<Listed>> {
        let mut requests = self.client.get::<Listing>("requests")?.requests;
        requests.retain(|listed| listed.log != self.own.log && listed.is_answerable_by(&self.own.owner));
        Ok(requests)
    }

    fn card(&self, prefix: &str) -> anyhow::Result<Card> {
        let dossier: Dossier = self.client.get(&format!("requests/{prefix}"))?;
        let id = dossier.listed.report.id;
        ensure!(id.to_string().starts_with(prefix), "the hub sent request {} in place of {prefix}", id.short());
        ensure!(dossier.listed.report.receipt.is_none(), dossier.listed.not_open());
        dossier.card(&self.team, &self.client.address.url)
    }
}

/// Another machine's open request. `None` if the team has none by this start of an id, or there is no team.
pub fn card(cli: &Cli, prefix: &str) -> anyhow::Result<Option<Card>> {
    let prefix = prefix.trim().to_ascii_lowercase();
    let is_id = !prefix.is_empty() && prefix.bytes().all(|byte| byte.is_ascii_hexdigit());
    match Seat::of(cli)?.filter(|_| is_id).map(|seat| seat.card(&prefix)) {
        Some(Err(error)) if error.downcast_ref::<Refusal>().is_some_and(|refusal| refusal.status == 404) => Ok(None),
        found => found.transpose(),
    }
}

/// The other machines' requests that this one's owner may answer. A hub that fails hides none of this machine's own.
pub fn cards_or_warning(cli: &Cli) -> Vec<Card> {
    let cards = || {
        let Some(seat) = Seat::of(cli)? else { return Ok(Vec::new()) };
        let card = |listed: &Listed| seat.card(&listed.report.id.to_string()).inspect_err(warn).ok();
        anyhow::Ok(seat.listed()?.iter().filter_map(card).collect())
    };
    cards().context("the team's requests are not listed").inspect_err(warn).unwrap_or_default()
}

fn warn(error: &anyhow::Error) {
    _ = writeln!(std::io::stderr(), "approvald: {}", escape(&format!("{error:#}")));
}

/// The other machines' requests that still need the owner's yes, for `review`.
pub struct Waiting {
    seat: Option<Seat>,
    has_warned: bool,
}

impl Waiting {
    pub fn new(cli: &Cli) -> Self {
        Self { seat: Seat::of(cli).inspect_err(warn).ok().flatten(), has_warned: false }
    }

    pub fn interval(&self) -> Option<Duration> {
        self.seat.as_ref().map(|_| REVIEW_INTERVAL)
    }

    pub fn next(&mut self, skipped: &HashSet<Digest>) -> Option<(Digest, anyhow::Result<Card>)> {
        let seat = self.seat.as_ref()?;
        let listed = seat.listed();
        if let (false, Err(error)) = (std::mem::replace(&mut self.has_warned, listed.is_err()), &listed) {
            warn(error);
        }
        let is_next =
            |it: &Listed| it.report.tally.waits_for.contains(&seat.own.owner) && !skipped.contains(&it.report.id);
        let id = listed.ok()?.into_iter().find(is_next)?.report.id;
        Some((id, seat.card(&id.to_string())))
    }
}

/// Whether this key's yes to one of the machine's own requests would count.
pub fn would_count(cli: &Cli, signer: &Signer, card: &Card) -> bool {
    let Some(view) = card.team.as_ref().filter(|view| view.tally.needs_quorum) else { return true };
    let is_awaited = || {
        let roster = cli.log().ok()?.roster().ok()?;
        Some(view.tally.waits_for.contains(roster.membership().team()?.latest().holder(&key_id(signer).ok()?)?))
    };
    is_awaited() == Some(true)
}

/// Signs an answer to the card as it takes it, alone or as a vote, and prints what came of it. `lifetime` is one that
/// the person chose, and so also bounds the time for which a vote waits for others.
pub fn answer(
    cli: &Cli,
    signer: &Signer,
    card: &Card,
    decisions: Vec<Decision>,
    lifetime: Option<Span>,
) -> anyhow::Result<ExitCode> {
    let (Some(view), [decision]) = (&card.team, decisions.as_slice()) else { return signer.decide(cli, decisions) };
    let is_yes = matches!(decision, Decision::Approve { .. } | Decision::Keep { .. });
    let key = key_id(signer)?;
    let is_own_approver = cli.log()?.roster()?.approvers().iter().any(|approver| approver.key.id() == key);
    if view.elsewhere.is_none() && is_own_approver && !(is_yes && view.tally.needs_quorum) {
        return signer.decide(cli, decisions);
    }
    let account = Account::load(&cli.home)?.context("this machine is in no team")?;
    let lifetime = lifetime.map_or(VOTE_LIFETIME, |span| span.0);
    let vote: Signature =
        signer.sign(team::draft(account.team, lifetime, team::answer(view.asked, decision.clone()))?)?.into();
    match &view.elsewhere {
        Some(elsewhere) => report(&[account.client()?.post::<Posted>("votes", &vote)?.decided(&elsewhere.machine)?]),
        None => report(&cli.ask::<Vec<Decided>>(&Query::Team(TeamQuery::Vote(Box::new(vote))))?),
    }
}
