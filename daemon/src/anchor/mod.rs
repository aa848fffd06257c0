//! Looks after the log while the daemon runs: checks it, anchors it, and erases old content.
//!
//! There are two anchors. The file `checkpoint` in the home shows a database that was restored or replaced on its
//! own. A git remote, if one is configured, shows it even when the whole home was.

mod local;
mod recovery;
mod remote;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use approvald_core::Home;
use approvald_log::{Demands, Reader, Source};
use approvald_schema::Time;
use approvald_schema::record::Body;
use approvald_schema::wire::LogQuery;
use parking_lot::Mutex;
use tokio::task::spawn_blocking;

pub use self::local::read as own_checkpoint;
pub use self::recovery::{Recovered, diagnose, recover};
use self::remote::Remote;
use crate::ledger::Ledger;
use crate::policy::Policies;
use crate::text::mask;

/// A log of this many records takes a few milliseconds to verify, so it is verified before anything is granted.
const SMALL: u64 = 1000;

const ERASE_EVERY: Duration = Duration::from_secs(3600);

/// The least time between two checkpoints, and the most before a change of the settings is noticed.
const PAUSE: (Duration, Duration) = (Duration::from_millis(250), Duration::from_secs(60));

pub struct Anchors {
    home: Home,
    user_home: PathBuf,
    ledger: Arc<Ledger>,
    policies: Arc<Policies>,
    /// Why the last checkpoint did not reach the remote.
    unpublished: Mutex<Option<String>>,
}

/// When each scheduled job last ran.
#[derive(Default)]
struct Rota {
    published: Option<Instant>,
    erased: Option<Instant>,
}

impl Anchors {
    pub fn new(home: &Home, user_home: &Path, ledger: Arc<Ledger>, policies: Arc<Policies>) -> Arc<Self> {
        Arc::new(Self {
            home: home.clone(),
            user_home: user_home.into(),
            ledger,
            policies,
            unpublished: Mutex::default(),
        })
    }

    /// Needs the async runtime. Its cost does not grow with the log.
    pub fn start(self: &Arc<Self>) {
        self.check_tail();
        let small = self.ledger.read(|log, _| log.size()).is_ok_and(|size| size <= SMALL);
        if small {
            _ = self.verify();
        }
        let this = Arc::clone(self);
        std::thread::spawn(move || {
            if !small {
                _ = this.verify();
            }
            let mut rota = Rota::default();
            while this.ledger.halted().is_none() {
                std::thread::sleep(this.do_chores(&mut rota));
            }
        });
        let (this, mut changes) = (Arc::clone(self), self.ledger.changes());
        tokio::spawn(async move {
            while changes.changed().await.is_ok() && this.ledger.halted().is_none() {
                tokio::time::sleep(PAUSE.0).await;
                let this = Arc::clone(&this);
                _ = spawn_blocking(move || this.check_tail()).await;
            }
        });
    }

    pub fn problems(&self) -> Option<String> {
        self.unpublished.lock().clone()
    }

    pub fn answer(&self, query: LogQuery) -> anyhow::Result<String> {
        match query {
            LogQuery::Rotate => {
                let seq = self
                    .ledger
                    .write(|tx| tx.note(Body::Rotate { key: approvald_log::new_key(&self.home.keys())? }))?
                    .record
                    .seq;
                Ok(format!(
                    "Replaced the daemon's key in record {seq}, and deleted the old one. Earlier records still verify."
                ))
            }
            LogQuery::Erase { before } => Ok(match self.ledger.write(|tx| tx.erase(before))? {
                0 => format!("No settled record from before {before} has content, so nothing was erased."),
                count => {
                    format!("Erased {count} of the commands, hunks and files in settled records from before {before}.")
                }
            }),
        }
    }

    /// Demands that the log still holds all that this home's checkpoint names. Its cost does not grow with the log.
    pub fn check_tail(&self) {
        self.attend("keep a checkpoint", local::advance(&self.home));
    }

    /// Checks every record, and returns their number. A fault halts the ledger.
    pub fn verify(&self) -> Result<u64, approvald_log::Error> {
        let log = Reader::open(&self.home.database());
        let verdict = log.and_then(|log| Source::Database(&log).verify(&Demands::default(), |_| {}));
        verdict.map(|verdict| verdict.checked).inspect_err(|error| self.met(error))
    }

    /// For whoever has failed to read the log. Halts the ledger if the log is at fault.
    pub fn met(&self, error: &approvald_log::Error) {
        if error.is_unsound() {
            self.ledger.halt(advice(&self.home, &error.to_string()));
        } else {
            tracing::warn!("cannot check the log: {error}");
        }
    }

    /// Returns how long to rest.
    fn do_chores(&self, rota: &mut Rota) -> Duration {
        let due = |last: &mut Option<Instant>, every| {
            let due = last.is_none_or(|last| last.elapsed() >= every);
            if due {
                *last = Some(Instant::now());
            }
            due
        };
        self.check_tail();
        let config = &self.policies.config().log;
        match &config.anchor {
            // After a failure, such as being offline, the next try does not wait for the whole period.
            Some(url) if self.problems().is_some() || due(&mut rota.published, config.anchor_every.0) => {
                let published = Remote::open(&self.home, &self.user_home, url).and_then(|remote| remote.advance());
                *self.unpublished.lock() = self.attend("publish a checkpoint", published).map(|why| {
                    mask(&format!(
                        "the log is not being anchored to {url}: {why}; check `anchor` under [log] in config.toml"
                    ))
                });
            }
            Some(_) => {}
            None => *self.unpublished.lock() = None,
        }
        if let Some(age) = config.erase_after.filter(|age| due(&mut rota.erased, age.0.min(ERASE_EVERY))) {
            let erased = self.ledger.write(|tx| tx.erase(ago(age.0)));
            self.attend("erase old content", erased.map(drop).map_err(Trouble::Failed));
        }
        config.erase_after.map_or(PAUSE.1, |age| age.0).min(config.anchor_every.0).clamp(PAUSE.0, PAUSE.1)
    }

    /// Halts the ledger if the log is at fault. Returns any other failure.
    fn attend(&self, job: &str, result: Result<(), Trouble>) -> Option<String> {
        match result.err()? {
            Trouble::Unsound(why) => {
                self.ledger.halt(advice(&self.home, &why));
                None
            }
            Trouble::Failed(error) => {
                let why = mask(&format!("{error:#}"));
                tracing::warn!("cannot {job}: {why}");
                Some(why)
            }
        }
    }
}

enum Trouble {
    /// The log is damaged, or does not extend an anchor.
    Unsound(String),
    Failed(anyhow::Error),
}

impl From<approvald_log::Error> for Trouble {
    fn from(error: approvald_log::Error) -> Self {
        if error.is_unsound() { Self::Unsound(error.to_string()) } else { Self::Failed(error.into()) }
    }
}

impl From<anyhow::Error> for Trouble {
    fn from(error: anyhow::Error) -> Self {
        Self::Failed(error)
    }
}

pub fn ago(age: Duration) -> Time {
    Time(Time::now().0.saturating_sub(Time(0).plus(age).0))
}

/// Adds the way on to a failure to open the log, if the log is at fault.
pub fn explain(home: &Home, error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref::<approvald_log::Error>() {
        Some(cause) if cause.is_unsound() => anyhow::anyhow!(advice(home, &cause.to_string())),
        _ => error,
    }
}

fn advice(home: &Home, why: &str) -> String {
    format!(
        "the log {} is not sound, so nothing is granted: {why}. Do not delete it. Put back a complete copy if you have \
         one, or else run `approvald log recover`, which keeps it as evidence",
        home.database().display()
    )
}
