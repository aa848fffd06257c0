//! The inbox: a page for paired browsers, and the routes behind it.
//!
//! A request passes the `gate`, and then needs a device's cookie for all but the page's files and `joining`. No
//! route approves: `decide` only hands the broker a statement that the device's passkey has signed.

mod access;
pub mod address;
pub mod assets;
mod cards;
mod cookies;
mod device;
mod entries;
mod failure;
pub mod gate;
mod history;
mod invitations;
pub mod joining;
pub mod link;
mod listen;
mod live;
mod night;
mod overview;
mod rate;
mod routes;
mod saved;
mod soundness;
mod words;

use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use approvald_log::Reader;
use approvald_schema::config::TlsConfig;
use approvald_schema::wire::{Addresses, Status, WebQuery};
use parking_lot::Mutex;
use serde_json::{Value, to_value};
use url::Url;

pub use self::cards::Layout;
pub use self::cookies::{Cookies, set_cookie};
use self::entries::Entries;
use self::invitations::Invitations;
pub use self::listen::Listener;
pub use self::rate::Rate;
use crate::daemon::Daemon;
use crate::notify::Notifiers;

/// How often an address that could not be had is tried again.
const RETRY: Duration = Duration::from_secs(3);

pub struct Inbox {
    daemon: Arc<Daemon>,
    notifiers: Arc<Notifiers>,
    /// Where the listener answers, or why there is none.
    direct: Mutex<Result<Url, String>>,
    cookies: Cookies,
    invitations: Invitations,
    challenges: joining::Challenges,
    soundness: soundness::Soundness,
    /// Kept apart, so that strangers cannot use up a paired device's allowance.
    strangers: Rate,
    devices: Rate,
}

/// What a listener is made from: `listen` and `tls`.
type Settings = (String, Option<TlsConfig>);

impl Inbox {
    /// An inbox that cannot be served is a problem in the status, and stops nothing else.
    pub async fn start(daemon: Arc<Daemon>, notifiers: Arc<Notifiers>) -> Arc<Self> {
        let inbox = Arc::new(Self {
            cookies: Cookies::open(&daemon.home.keys()),
            daemon,
            notifiers,
            direct: Mutex::new(Err(String::new())),
            invitations: Invitations::default(),
            challenges: joining::Challenges::default(),
            soundness: soundness::Soundness::default(),
            strangers: Rate::new(60, 2),
            devices: Rate::new(2000, 100),
        });
        let first = inbox.bind().await;
        tokio::spawn(Arc::clone(&inbox).keep_serving(first));
        inbox
    }

    /// The daemon's status, with what the inbox and the notifiers add to it.
    pub fn status(&self) -> anyhow::Result<Status> {
        let mut status = self.daemon.status()?;
        let (direct, public) = (self.direct.lock().clone(), self.public());
        status.problems.extend(public.as_ref().err().map(|error| format!("{error:#}")));
        status.problems.extend(self.notifiers.problems());
        match direct {
            Ok(direct) => status.url = Some(address::origin(&public.ok().flatten().unwrap_or(direct))),
            Err(problem) => status.problems.push(problem),
        }
        Ok(status)
    }

    /// `peer` is the client's process id.
    pub fn answer(&self, query: WebQuery, peer: u32) -> anyhow::Result<Value> {
        Ok(match query {
            WebQuery::Addresses => {
                let direct = self.direct.lock().clone().map_err(|problem| anyhow!(problem))?;
                let public = self.public()?.as_ref().map(address::origin);
                to_value(Addresses { direct: address::origin(&direct), public })?
            }
            WebQuery::Applicant { invite } => to_value(self.invitations.applicant(invite, peer, || self.log())?)?,
            WebQuery::TurnAway { invite } => {
                self.invitations.end(invite);
                self.daemon.ledger.touch();
                Value::Null
            }
        })
    }

    /// A reader of its own, so that a long search never holds up a verdict.
    fn log(&self) -> anyhow::Result<Reader> {
        Ok(Reader::open(&self.daemon.home.database())?)
    }

    fn entries(&self) -> anyhow::Result<Entries<'_>> {
        Ok(Entries::new(&self.daemon, self.log()?))
    }

    fn public(&self) -> anyhow::Result<Option<Url>> {
        self.daemon.policies.config().public_url.as_deref().map(address::public).transpose()
    }

    fn origins(&self) -> Vec<Url> {
        let direct = self.direct.lock().clone().ok();
        direct.into_iter().chain(self.public().ok().flatten()).collect()
    }

    fn settings(&self) -> Settings {
        let config = self.daemon.policies.config();
        (config.listen.clone(), config.tls.clone())
    }

    async fn bind(&self) -> Option<(Listener, Settings)> {
        let (listen, tls) = self.settings();
        let listener = Listener::bind(&listen, tls.as_ref(), self.daemon.home.dir()).await;
        let bound = listener.and_then(|listener| Ok((address::direct(listener.address, tls.is_some())?, listener)));
        let (direct, listener) = match bound {
            Ok((direct, listener)) => (Ok(direct), Some(listener)),
            Err(error) => (Err(format!("the inbox is not served: {error:#}")), None),
        };
        if std::mem::replace(&mut *self.direct.lock(), direct.clone()) != direct {
            match direct {
                Ok(url) => {
                    self.notifiers.set_inbox(&address::origin(&url));
                    tracing::info!(%url, "serving the inbox");
                }
                Err(problem) => tracing::warn!("{problem}"),
            }
        }
        Some((listener?, (listen, tls)))
    }

    async fn keep_serving(self: Arc<Self>, mut bound: Option<(Listener, Settings)>) {
        let (router, mut changes) = (routes::router(&self), self.daemon.ledger.changes());
        loop {
            match bound {
                Some((listener, settings)) => {
                    let reconfigured =
                        async { while self.settings() == settings && changes.changed().await.is_ok() {} };
                    tokio::select! {
                        () = listener.serve(router.clone()) => {}
                        () = reconfigured => {}
                    }
                }
                None => tokio::time::sleep(RETRY).await,
            }
            bound = self.bind().await;
        }
    }
}
