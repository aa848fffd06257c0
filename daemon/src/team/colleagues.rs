//! The requests of other machines that wait for this machine's owner, for its notifiers to ring about.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use approvald_schema::Digest;
use parking_lot::Mutex;

use super::protocol::{Dossier, Listing};
use super::{Client, Link};
use crate::card::Card;

/// Between two looks at the hub's list.
const GAP: Duration = Duration::from_secs(1);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);

/// More than this many are not fetched until some are settled.
const MAX_CARDS: usize = 200;

#[derive(Default)]
pub struct Colleagues {
    /// The hub is not asked until some notifier is set up.
    is_wanted: AtomicBool,
    cards: Mutex<BTreeMap<Digest, Card>>,
}

impl Colleagues {
    pub fn waiting(&self) -> Vec<Digest> {
        self.is_wanted.store(true, Ordering::Relaxed);
        self.cards.lock().keys().copied().collect()
    }

    pub fn card(&self, request: &Digest) -> Option<Card> {
        self.cards.lock().get(request).cloned()
    }
}

impl Link {
    pub(super) fn follow_colleagues(&self) {
        let mut version = None;
        loop {
            std::thread::sleep(GAP);
            let looked = match self.client() {
                Ok(Some(client)) if self.colleagues.is_wanted.load(Ordering::Relaxed) => self.look(&client, version),
                Ok(_) => {
                    self.replace(BTreeMap::new());
                    Ok(None)
                }
                Err(error) => Err(error),
            };
            version = looked.unwrap_or_else(|error| {
                tracing::debug!("cannot list the team's requests: {error:#}");
                std::thread::sleep(PAUSE_AFTER_FAILURE);
                None
            });
        }
    }

    fn look(&self, client: &Client, after: Option<u64>) -> anyhow::Result<Option<u64>> {
        if self.daemon.ledger.state().roster.membership().joined().is_none_or(|(_, enrolment)| enrolment.by_token) {
            return Ok(None);
        }
        let after = after.map(|version| format!("&after={version}")).unwrap_or_default();
        let Listing { version, requests } = client.poll(&format!("requests?waiting=true{after}"))?;
        let state = self.daemon.ledger.state();
        let Some((team, own)) = state.roster.membership().joined() else { return Ok(None) };
        let mut cards = BTreeMap::new();
        for id in requests.iter().filter(|listed| listed.log != own.log).map(|listed| listed.report.id).take(MAX_CARDS)
        {
            let card = match self.colleagues.card(&id) {
                Some(known) => Ok(known),
                None => client.get::<Dossier>(&format!("requests/{id}"))?.card(team, &client.address.url),
            };
            cards.extend(card.inspect_err(|error| tracing::warn!("{error:#}")).ok().map(|card| (card.id, card)));
        }
        self.replace(cards);
        Ok(Some(version))
    }

    fn replace(&self, cards: BTreeMap<Digest, Card>) {
        let mut known = self.colleagues.cards.lock();
        if !known.keys().eq(cards.keys()) {
            *known = cards;
            self.daemon.ledger.touch();
        }
    }
}
