//! Tells a person that a request waits, and gets a model's second opinion on it.
//!
//! Nothing here is on the path of a verdict. One thread sleeps until the ledger moves, and then wakes a
//! [`Courier`] for each route that is set up. All calls to the outside are made on the couriers' own threads.

mod advice;
mod courier;
mod desk;
mod desktop;
mod failure;
mod http;
mod notice;
mod ntfy;
mod push;
mod slack;
mod telegram;
mod webhook;

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use approvald_core::Home;
use approvald_schema::Digest;
use approvald_schema::approver::{Approver, ApproverKey};
use approvald_schema::wire::{Advice, NotifyQuery, Trial};
use parking_lot::Mutex;
use serde_json::{Value, json};

use self::advice::Adviser;
use self::courier::{Courier, Route};
use self::desk::Desk;
use self::failure::Failure;
pub use self::push::Subscription;
use self::push::{Push, Subscriptions};
use self::telegram::{Awaited, Poller, Telegram};
use crate::daemon::Daemon;
use crate::store;
use crate::team::Link;
use crate::text::escape;

/// The longest that a command can have the daemon wait for a person in Telegram.
const LONGEST_WAIT: Duration = Duration::from_secs(600);

pub struct Notifiers {
    desk: Arc<Desk>,
    subscriptions: Arc<Subscriptions>,
    awaited: Arc<Awaited>,
    adviser: Arc<Adviser>,
    running: Mutex<Running>,
}

#[derive(Default)]
struct Running {
    /// A route to an approver has that approver's id.
    couriers: BTreeMap<Digest, Arc<Courier>>,
    poller: Option<Poller>,
}

/// Keeps a bot's token where the daemon reads it.
pub fn keep_telegram_token(home: &Home, token: &str) -> anyhow::Result<()> {
    store::write(&telegram::token_file(home), token.as_bytes())
}

impl Notifiers {
    pub fn start(daemon: &Arc<Daemon>, link: &Arc<Link>) -> anyhow::Result<Arc<Self>> {
        let desk = Arc::new(Desk::new(daemon.clone(), link.clone()));
        let (subscriptions, adviser) =
            (Arc::new(Subscriptions::open(&daemon.home)), Arc::new(Adviser::new(desk.clone())));
        let notifiers =
            Arc::new(Self { desk, subscriptions, awaited: Arc::default(), adviser, running: Mutex::default() });
        let (weak, mut changes) = (Arc::downgrade(&notifiers), daemon.ledger.changes());
        changes.mark_changed();
        let runtime = tokio::runtime::Builder::new_current_thread().build()?;
        let follow = move || {
            while let (Ok(()), Some(notifiers)) = (runtime.block_on(changes.changed()), weak.upgrade()) {
                notifiers.couriers().iter().for_each(|courier| courier.wake());
                notifiers.adviser.look();
            }
        };
        std::thread::Builder::new().name("notify".to_owned()).spawn(follow).context("cannot start the notifiers")?;
        Ok(notifiers)
    }

    /// Where links lead when there is no `public_url`.
    pub fn set_inbox(&self, url: &str) {
        *self.desk.inbox.lock() = Some(url.to_owned());
    }

    /// The `applicationServerKey` to subscribe with, in base64url.
    pub fn push_key(&self) -> anyhow::Result<String> {
        self.subscriptions.public_key()
    }

    /// `device` is an approver's id. It lasts until that approver is revoked or the push service says it has ended.
    pub fn subscribe(&self, device: Digest, subscription: Subscription) -> anyhow::Result<()> {
        ensure!(self.desk.approvers().iter().any(|it| it.key.id() == device), "this device is not an approver");
        self.subscriptions.add(device, subscription).map(|()| self.desk.wake())
    }

    pub fn unsubscribe(&self, device: Digest) -> anyhow::Result<()> {
        self.subscriptions.retain(|held, _| *held != device).map(|()| self.desk.wake())
    }

    pub fn is_subscribed(&self, device: Digest) -> bool {
        self.subscriptions.of(&device).is_some()
    }

    /// Nothing for a request that will get none. The ledger's `changes()` moves whenever this does.
    pub fn advice(&self, request: Digest) -> Option<Advice> {
        self.adviser.of(&request)
    }

    pub fn problems(&self) -> Vec<String> {
        let running = self.running.lock();
        let routes = running.couriers.values().filter_map(|courier| courier.problem());
        routes.chain(running.poller.as_ref().and_then(Poller::problem)).chain(self.adviser.problem()).collect()
    }

    /// It may block for as long as the query allows.
    pub fn answer(self: &Arc<Self>, query: NotifyQuery) -> anyhow::Result<Value> {
        let wait = |milliseconds| Duration::from_millis(milliseconds).min(LONGEST_WAIT);
        Ok(match query {
            NotifyQuery::Test { wait_ms } => json!(self.test(wait(wait_ms))),
            NotifyQuery::TelegramBot { token } => json!(telegram::bot_name(&self.desk, token)?),
            NotifyQuery::TelegramChat { code, wait_ms } => json!(self.telegram_chat(&code, wait(wait_ms))?),
            NotifyQuery::Advice { request } => json!(self.advice(request)),
        })
    }

    fn test(self: &Arc<Self>, wait: Duration) -> Vec<Trial> {
        let trial = |route: &str, result: Result<String, Failure>| Trial {
            route: route.to_owned(),
            ok: result.is_ok(),
            outcome: result.unwrap_or_else(|failure| failure.what),
        };
        let (couriers, config) = (self.couriers(), self.desk.config());
        let mut trials: Vec<Trial> = std::thread::scope(|scope| {
            let start = |courier: &Arc<Courier>| {
                let courier = courier.clone();
                scope.spawn(move || trial(courier.name(), courier.test(wait)))
            };
            let tests: Vec<_> = couriers.iter().map(start).collect();
            let advice = config.advice.as_ref().map(|config| trial("Second opinion", self.adviser.test(config)));
            tests.into_iter().filter_map(|test| test.join().ok()).chain(advice).collect()
        });
        trials.sort_by_key(|trial| trial.route.to_lowercase());
        trials
    }

    fn telegram_chat(self: &Arc<Self>, code: &str, wait: Duration) -> anyhow::Result<Approver> {
        let expected = self.awaited.expect(&format!("/start {code}"));
        // The poll that is under way may be with another bot's token.
        self.running.lock().poller = None;
        self.desk.wake();
        let approver = expected.wait(wait);
        let problem = self.running.lock().poller.as_ref().and_then(Poller::problem);
        self.desk.wake();
        let late = || "the link was not opened in time; run the command again for a new one".to_owned();
        approver.ok_or_else(|| anyhow!(problem.unwrap_or_else(late)))
    }

    /// The couriers of the routes that are set up now. Starts and stops threads to match.
    fn couriers(self: &Arc<Self>) -> Vec<Arc<Courier>> {
        let mut running = self.running.lock();
        let approvers = self.desk.approvers();
        if let Err(error) = self.subscriptions.retain(|device, _| approvers.iter().any(|it| it.key.id() == *device)) {
            tracing::warn!("{error:#}");
        }
        let mut before = std::mem::take(&mut running.couriers);
        for (id, name, route) in self.routes(&approvers) {
            let courier = before.remove(&id).unwrap_or_else(|| Arc::new(Courier::start(&self.desk, id, name, route)));
            running.couriers.insert(id, courier);
        }
        before.values().for_each(|courier| courier.forget());
        let has_chat = approvers.iter().any(|approver| matches!(approver.key, ApproverKey::Telegram { .. }));
        let poller = running.poller.take().filter(|poller| poller.is_current(&self.desk));
        if has_chat || !self.awaited.is_empty() {
            let weak = Arc::downgrade(self);
            let courier = move |id: &Digest| Weak::upgrade(&weak)?.running.lock().couriers.get(id).cloned();
            running.poller = Some(poller.unwrap_or_else(|| Poller::start(&self.desk, &self.awaited, courier)));
        }
        running.couriers.values().cloned().collect()
    }

    fn routes(&self, approvers: &[Approver]) -> Vec<(Digest, String, Box<dyn Route>)> {
        let (config, mut routes) = (self.desk.config(), Vec::<(Digest, String, Box<dyn Route>)>::new());
        if config.notify.desktop {
            routes.push((Digest::of("desktop"), "Desktop".to_owned(), Box::new(desktop::Desktop::default())));
        }
        if let Some(ntfy) = &config.notify.ntfy {
            routes.push((Digest::of(&ntfy.url), "ntfy".to_owned(), Box::new(ntfy::Ntfy)));
        }
        if config.notify.slack.is_some() {
            routes.push((Digest::of("slack"), "Slack".to_owned(), Box::new(slack::Slack)));
        }
        if let Some(webhook) = &config.notify.webhook {
            routes.push((
                Digest::of(format!("webhook {}", webhook.url)),
                "Webhook".to_owned(),
                Box::new(webhook::Webhook),
            ));
        }
        for approver in approvers {
            let (id, name) = (approver.key.id(), escape(&approver.name));
            if let ApproverKey::Telegram { chat, .. } = approver.key {
                routes.push((id, name, Box::new(Telegram { chat, awaited: self.awaited.clone() })));
            } else if self.subscriptions.of(&id).is_some() {
                routes.push((id, format!("Push to {name}"), Box::new(Push::new(id, self.subscriptions.clone()))));
            }
        }
        routes
    }
}
