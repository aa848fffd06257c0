//! The daemon's link to its team's hub. It connects outwards, on threads that exist only once the machine has joined.

use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use approvald_log::team;
use approvald_schema::Digest;
use approvald_schema::team::{Act, Signature};
use approvald_schema::wire::TeamQuery;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::colleagues::Colleagues;
use super::outbox::Outbox;
use super::protocol::{Mail, Published, VoteResult};
use super::{Account, Address, Client};
use crate::daemon::Daemon;
use crate::store;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// The least time from one poll to the next when the first brought nothing new, whatever the hub does.
const IDLE_GAP: Duration = Duration::from_millis(250);

pub struct Link {
    pub(super) daemon: Arc<Daemon>,
    pub colleagues: Colleagues,
    /// The client of the account that was last read.
    client: Mutex<Option<(Account, Client)>>,
    outbox: Mutex<Outbox>,
    /// Why sending last failed, and why receiving did.
    troubles: Mutex<[Option<String>; 2]>,
    /// Held while mail is taken in, so that a vote which two polls bring is taken once and then found on record.
    opening_mail: Mutex<()>,
    threads: Once,
}

#[derive(Clone, Copy)]
enum Way {
    Out,
    In,
}

impl Link {
    pub fn start(daemon: &Arc<Daemon>) -> anyhow::Result<Arc<Self>> {
        let (colleagues, client, outbox, troubles, opening_mail) = Default::default();
        let link = Arc::new(Self {
            daemon: Arc::clone(daemon),
            colleagues,
            client,
            outbox,
            troubles,
            opening_mail,
            threads: Once::new(),
        });
        if link.is_joined() {
            link.spawn()?;
        }
        Ok(link)
    }

    pub fn answer(self: &Arc<Self>, query: TeamQuery) -> anyhow::Result<Value> {
        let broker = &self.daemon.broker;
        Ok(match query {
            TeamQuery::Join { hub, ca, secret, versions, enrolment } => {
                let statement = team::read_statement(&enrolment.signed)?;
                let Act::Machine { log, secret: expected, .. } = statement.act else {
                    anyhow::bail!("that enrols no machine")
                };
                ensure!(Digest::of(secret.0) == expected, "the secret is not the one that was signed for");
                ensure!(!self.is_joined(), "this machine is in a team already; run `approvald team leave` first");
                let account = Account { hub: Address { url: hub, ca }, team: statement.team, log, secret };
                store::save(&Account::file(&self.daemon.home), &account)?;
                *self.outbox.lock() = Outbox::default();
                broker.join_team(&versions, *enrolment)?;
                json!(self.spawn()?)
            }
            TeamQuery::Vote(signature) => json!([broker.vote(*signature)?]),
            TeamQuery::Sync => {
                let client = self.client()?.context("this machine is in no team")?;
                broker.record_passes();
                self.collect(&client, false)?;
                json!(self.outbox.lock().flush(&self.daemon, &client)?)
            }
        })
    }

    /// The hub's address, if the request is to be answered there.
    pub fn inbox_of(&self, request: &Digest) -> Option<String> {
        let state = self.daemon.ledger.state();
        let is_the_teams = match state.cases.get(request) {
            Some(case) => case.needs_quorum() || state.roster.approvers().is_empty(),
            None => self.colleagues.card(request).is_some(),
        };
        Some(self.client().ok().flatten().filter(|_| is_the_teams)?.address.url)
    }

    fn is_joined(&self) -> bool {
        self.daemon.ledger.state().roster.membership().joined().is_some()
    }

    /// `None` while the machine is in no team.
    pub(super) fn client(&self) -> anyhow::Result<Option<Client>> {
        let state = self.daemon.ledger.state();
        let Some((team, enrolment)) = state.roster.membership().joined() else { return Ok(None) };
        let is_current =
            |account: &Account| account.team == team.id() && Digest::of(account.secret.0) == enrolment.secret;
        let mut known = self.client.lock();
        if !known.as_ref().is_some_and(|(account, _)| is_current(account)) {
            let file = Account::file(&self.daemon.home);
            let account = Account::load(&self.daemon.home)?.filter(is_current);
            let account =
                account.with_context(|| format!("{} is lost; leave the team and join it again", file.display()))?;
            *known = Some((account.clone(), account.client()?));
        }
        Ok(known.as_ref().map(|(_, client)| client.clone()))
    }

    fn spawn(self: &Arc<Self>) -> anyhow::Result<()> {
        let mut result = Ok(());
        self.threads.call_once(|| {
            let jobs: [fn(&Self); 3] = [Self::send, Self::receive, Self::follow_colleagues];
            result = jobs.into_iter().try_for_each(|job| {
                let link = Arc::clone(self);
                std::thread::Builder::new().name("team".to_owned()).spawn(move || job(&link)).map(drop)
            });
        });
        result.context("cannot start the link to the hub")
    }

    fn send(&self) {
        let Ok(runtime) = tokio::runtime::Builder::new_current_thread().build() else { return };
        let mut changes = self.daemon.ledger.changes();
        loop {
            changes.mark_unchanged();
            self.persist(Way::Out, |client| self.outbox.lock().flush(&self.daemon, client).map(drop));
            if runtime.block_on(changes.changed()).is_err() {
                return;
            }
        }
    }

    fn receive(&self) {
        loop {
            let (started, mut is_news) = (Instant::now(), false);
            // After a failure the hub is not left to wait, so that its return shows at once.
            self.persist(Way::In, |client| {
                let waits = self.troubles.lock()[Way::In as usize].is_none();
                self.collect(client, waits).map(|news| is_news = news)
            });
            if !is_news {
                std::thread::sleep(IDLE_GAP.saturating_sub(started.elapsed()));
            }
        }
    }

    /// Tries until it works, or the machine is in no team.
    fn persist(&self, way: Way, mut attempt: impl FnMut(&Client) -> anyhow::Result<()>) {
        let mut pause = FIRST_PAUSE;
        loop {
            let result = self.client().and_then(|client| client.as_ref().map_or(Ok(()), &mut attempt));
            let mut troubles = self.troubles.lock();
            troubles[way as usize] = result.as_ref().err().map(|error| format!("{error:#}"));
            self.daemon.broker.set_hub_trouble(troubles.iter().rev().flatten().next().cloned());
            drop(troubles);
            if result.is_ok() {
                return;
            }
            // Machines that lost the hub together should not come back together.
            let share = approvald_log::random().map_or(0, |random| u32::from(random.0[0]));
            std::thread::sleep(pause / 2 + pause * share / 512);
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    /// Takes in what waits at the hub, and tells whether the log has grown by it.
    fn collect(&self, client: &Client, waits: bool) -> anyhow::Result<bool> {
        let (ledger, broker) = (&self.daemon.ledger, &self.daemon.broker);
        let state = ledger.state();
        let Some((team, _)) = state.roster.membership().joined() else { return Ok(false) };
        let own = team.latest().number;
        let held = self.outbox.lock().held;
        let mail: Mail = client.poll(&format!("mail?roster={own}&wait={waits}"))?;
        let _opening = self.opening_mail.lock();
        let before = ledger.read(|log, _| log.size())?;
        broker.take_versions(&mail.versions).context("the hub sent a roster that cannot be believed")?;
        if let Some((team, enrolment)) = ledger.state().roster.membership().joined() {
            ensure!(
                enrolment.holds_under(team.latest()),
                "version {} of the roster has removed this machine from its team; `approvald team leave` ends the team's rules here",
                team.latest().number
            );
        }
        // A hub that was restored from a backup gets back what it has lost.
        for lost in team.editions().filter(|edition| edition.number > mail.roster) {
            client.post::<Published>("versions", &lost.signed)?;
        }
        let results = mail.votes.into_iter().map(|vote| self.take_vote(vote)).collect::<anyhow::Result<Vec<_>>>()?;
        let is_behind = held.is_some_and(|held| mail.size < held);
        if is_behind || !results.is_empty() {
            let mut outbox = self.outbox.lock();
            outbox.results = results;
            outbox.held.take_if(|_| is_behind);
            outbox.flush(&self.daemon, client)?;
        }
        Ok(ledger.read(|log, _| log.size())? > before)
    }

    /// A vote that the log could not take just now gets no result, so the hub keeps it.
    fn take_vote(&self, signature: Signature) -> anyhow::Result<VoteResult> {
        let vote = Digest::of(&signature.signed.statement);
        let is_storage =
            |error: &anyhow::Error| matches!(error.downcast_ref(), Some(approvald_log::Error::Database(_)));
        match self.daemon.broker.vote(signature) {
            Err(error) if is_storage(&error) || self.daemon.ledger.halted().is_some() => Err(error),
            result => {
                result.iter().for_each(|decided| tracing::info!("took in a vote: {}", decided.text));
                Ok(VoteResult { vote, result: result.map_err(|error| format!("{error:#}")) })
            }
        }
    }
}
