//! What went wrong with a relay, and how long to leave it alone.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Well below the time for which a call is held, and the 150 seconds for which Telegram keeps a tap.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// A relay's own request for a pause is honoured up to this.
const LONGEST_ASKED: Duration = Duration::from_secs(3600);

#[derive(Clone, Debug, thiserror::Error)]
#[error("{what}")]
pub struct Failure {
    /// Fit to show and to log.
    pub what: String,
    pub status: Option<u16>,
    pub retry_after: Option<Duration>,
}

impl Failure {
    pub fn new(what: impl Into<String>) -> Self {
        Self { what: what.into(), status: None, retry_after: None }
    }

    /// Whether the relay understood the call and will never take it.
    pub fn is_final(&self) -> bool {
        self.status.is_some_and(|status| status < 500 && !matches!(status, 408 | 429))
    }

    /// The pause after this many failures in a row, of which this is the last.
    pub fn pause(&self, failures: u32) -> Duration {
        let doubling = Duration::from_secs(1 << failures.saturating_sub(1).min(16)).min(LONGEST_PAUSE);
        doubling.max(self.retry_after.unwrap_or_default().min(LONGEST_ASKED))
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self::new(format!("{error:#}"))
    }
}

/// The failures in a row of one worker, which `approvald status` reports until it next succeeds.
pub struct Trouble {
    name: String,
    last: Mutex<Option<Run>>,
}

struct Run {
    what: String,
    failures: u32,
    until: Instant,
}

impl Trouble {
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), last: Mutex::default() }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Starts the worker's thread. Not getting one is a failure like any other.
    pub fn spawn(&self, work: impl FnOnce() + Send + 'static) -> bool {
        let started = std::thread::Builder::new().name("notify".to_owned()).spawn(work);
        started.inspect_err(|error| _ = self.note(&Failure::new(format!("cannot start a thread: {error}")))).is_ok()
    }

    /// Returns how long to leave the relay alone. A failure that repeats is logged once.
    pub fn note(&self, failure: &Failure) -> Duration {
        let mut last = self.last.lock();
        if last.as_ref().is_none_or(|run| run.what != failure.what) {
            tracing::warn!("{}: {failure}", self.name);
        }
        let failures = last.as_ref().map_or(1, |run| run.failures.saturating_add(1));
        let pause = failure.pause(failures);
        *last = Some(Run { what: failure.what.clone(), failures, until: Instant::now() + pause });
        pause
    }

    pub fn clear(&self) {
        *self.last.lock() = None;
    }

    /// What is left of the pause.
    pub fn pause(&self) -> Option<Duration> {
        self.last.lock().as_ref().and_then(|run| run.until.checked_duration_since(Instant::now()))
    }

    /// `settings` is the result of checking them, which comes before any failure that they caused.
    pub fn problem(&self, settings: Result<(), Failure>) -> Option<String> {
        let what =
            settings.err().map(|failure| failure.what).or_else(|| Some(self.last.lock().as_ref()?.what.clone()))?;
        Some(format!("{} is failing: {what}; `approvald notify test` tries it again", self.name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_a_limit_and_honour_the_relay() {
        let failure = Failure::new("");
        assert_eq!([1, 2, 3, 6, 7, u32::MAX].map(|count| failure.pause(count).as_secs()), [1, 2, 4, 32, 60, 60]);
        let asking = |seconds| Failure { retry_after: Some(Duration::from_secs(seconds)), ..failure.clone() };
        assert_eq!([0, 40, u64::MAX].map(|seconds| asking(seconds).pause(1).as_secs()), [1, 40, 3600]);
    }
}
