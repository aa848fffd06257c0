//! Keeps one route in step with the open requests, on a thread of its own, so that no route can hold up another.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};

use approvald_schema::Digest;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::desk::Desk;
use super::failure::{Failure, Trouble};
use crate::card::Card;
use crate::store;

/// How long the first request of a burst waits for the others. Hosts start the calls of a batch together.
const GATHER: Duration = Duration::from_millis(400);

/// A way to reach a person. Each method may block for as long as its relay takes.
pub trait Route: Send + Sync {
    /// Alerts once for all of `cards`, and adds each message to `rung` as soon as it is out.
    fn ring(&self, desk: &Desk, cards: &[Card], rung: &mut Vec<Ring>) -> Result<(), Failure>;

    fn withdraw(&self, desk: &Desk, ring: &Ring) -> Result<(), Failure>;

    /// Sends a test message, and says how far it is known to have got. `wait` is for a person's answer.
    fn test(&self, desk: &Desk, wait: Duration) -> Result<String, Failure>;

    /// Finds what is wrong with its settings, without a call to the relay.
    fn check(&self, _desk: &Desk) -> Result<(), Failure> {
        Ok(())
    }
}

/// A message that is out. It is withdrawn when the last of its requests is settled.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Ring {
    pub requests: Vec<Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub buttons: Option<Buttons>,
}

/// What a tap is checked against.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Buttons {
    pub message: i64,
    /// Of the text as the relay took it.
    pub text: Digest,
    pub offer: Offer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Offer {
    /// The message shows all that an approval would cover.
    YesOrNo,
    No,
    /// It stands for a burst, and can be opened into a message for each request.
    More,
    Nothing,
}

impl Ring {
    pub fn of(cards: &[Card]) -> Self {
        Self { requests: cards.iter().map(|card| card.id).collect(), buttons: None }
    }

    /// The tag of its [`Notice`](super::notice::Notice).
    pub fn tag(&self) -> String {
        self.requests.first().map(Digest::to_string).unwrap_or_default()
    }
}

/// Its thread ends when it is dropped.
pub struct Courier {
    post: Arc<Post>,
    wake: SyncSender<()>,
}

struct Post {
    desk: Arc<Desk>,
    route: Box<dyn Route>,
    /// Kept in `file`, so that a restart neither rings again nor forgets what to withdraw.
    rung: Mutex<Vec<Ring>>,
    file: PathBuf,
    trouble: Trouble,
}

#[derive(Default)]
struct Pace {
    /// Since when a request has been waiting to be rung.
    waiting: Option<Instant>,
    rang: Option<Instant>,
}

impl Courier {
    /// `name` is for people, and `id` stays the same from one start to the next.
    pub fn start(desk: &Arc<Desk>, id: Digest, name: String, route: Box<dyn Route>) -> Self {
        let file = desk.home().dir().join("notify").join(format!("{}.json", id.short()));
        let rung = store::load(&file).inspect_err(|error| tracing::warn!("{error:#}")).ok().flatten();
        let (rung, trouble) = (Mutex::new(rung.unwrap_or_default()), Trouble::new(name));
        let post = Arc::new(Post { desk: desk.clone(), route, rung, file, trouble });
        let ((wake, woken), worker) = (mpsc::sync_channel(1), post.clone());
        post.trouble.spawn(move || worker.run(&woken));
        Self { post, wake }
    }

    pub fn name(&self) -> &str {
        self.post.trouble.name()
    }

    pub fn wake(&self) {
        _ = self.wake.try_send(());
    }

    /// For a route that is no longer set up.
    pub fn forget(&self) {
        _ = std::fs::remove_file(&self.post.file);
    }

    pub fn problem(&self) -> Option<String> {
        self.post.trouble.problem(self.post.route.check(&self.post.desk))
    }

    pub fn test(&self, wait: Duration) -> Result<String, Failure> {
        let outcome = self.post.route.test(&self.post.desk, wait);
        if outcome.is_ok() {
            self.post.trouble.clear();
            self.wake();
        }
        outcome
    }

    pub fn with_rung<T>(&self, change: impl FnOnce(&mut Vec<Ring>) -> T) -> T {
        let result = self.post.with_rung(change);
        self.wake();
        result
    }
}

impl Post {
    fn run(&self, woken: &Receiver<()>) {
        let (mut pace, mut config, mut next) = (Pace::default(), self.desk.config(), Duration::ZERO);
        while woken.recv_timeout(next) != Err(RecvTimeoutError::Disconnected) {
            let before = std::mem::replace(&mut config, self.desk.config());
            if before != config {
                self.trouble.clear();
            }
            next = self.trouble.pause().unwrap_or_else(|| {
                let round = self.with_rung(|rung| self.round(rung, &mut pace, config.notify.gap.0));
                round.unwrap_or_else(|failure| self.trouble.note(&failure))
            });
        }
    }

    /// Rings and withdraws what is due, and returns the time until more is.
    fn round(&self, rung: &mut Vec<Ring>, pace: &mut Pace, gap: Duration) -> Result<Duration, Failure> {
        let open = self.desk.open();
        let mut fresh = open.clone();
        rung.iter().flat_map(|ring| &ring.requests).for_each(|request| _ = fresh.remove(request));
        pace.waiting = (!fresh.is_empty()).then(|| pace.waiting.unwrap_or_else(Instant::now));
        let quiet = pace.rang.map_or(Duration::ZERO, |rang| gap.saturating_sub(rang.elapsed()));
        let mut next = pace.waiting.map_or(Duration::MAX, |since| GATHER.saturating_sub(since.elapsed()).max(quiet));
        if next.is_zero() {
            let cards = self.desk.cards(&Vec::from_iter(fresh))?;
            if !cards.is_empty() {
                self.route.ring(&self.desk, &cards, rung)?;
                self.trouble.clear();
                pace.rang = Some(Instant::now());
            }
            (pace.waiting, next) = (None, Duration::MAX);
        }
        // One at a time, so that a new request waits for one withdrawal at most.
        if let Some(index) = rung.iter().position(|ring| !ring.requests.iter().any(|request| open.contains(request))) {
            match self.route.withdraw(&self.desk, &rung[index]) {
                Ok(()) => self.trouble.clear(),
                // The message has gone already, or the relay cannot take any back.
                Err(failure) if failure.is_final() => {}
                Err(failure) => return Err(failure),
            }
            rung.remove(index);
            next = Duration::ZERO;
        }
        Ok(next)
    }

    fn with_rung<T>(&self, change: impl FnOnce(&mut Vec<Ring>) -> T) -> T {
        let mut rung = self.rung.lock();
        let before = rung.clone();
        let result = change(&mut rung);
        if *rung != before
            && let Err(error) = store::save(&self.file, &*rung)
        {
            tracing::warn!("{error:#}; after a restart, open requests will ring again");
        }
        result
    }
}
