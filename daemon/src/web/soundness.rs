//! Whether the log verifies, as the daemon itself finds it.

use std::time::Instant;

use approvald_log::{Demands, Reader, Source};
use approvald_schema::Time;
use parking_lot::Mutex;
use serde::Serialize;

use crate::text::escape;

/// A check is reused for this many times as long as it took, so that a long log cannot keep a core busy.
const REST: u32 = 10;

#[derive(Clone, Serialize)]
pub struct Check {
    records: u64,
    time: Time,
    fault: Option<String>,
}

/// The last check, and until when it stands.
#[derive(Default)]
pub struct Soundness(Mutex<Option<(Check, Instant)>>);

impl Soundness {
    pub fn check(&self, log: &Reader) -> anyhow::Result<Check> {
        let mut last = self.0.lock();
        let start = Instant::now();
        if let Some((check, _)) = last.as_ref().filter(|(_, until)| start < *until) {
            return Ok(check.clone());
        }
        let (records, fault) = match Source::Database(log).verify(&Demands::default(), |_| {}) {
            Ok(verdict) => (verdict.checked, None),
            Err(error) if error.is_unsound() => (0, Some(escape(&error.to_string()))),
            Err(error) => return Err(error.into()),
        };
        let check = Check { records, time: Time::now(), fault };
        *last = Some((check.clone(), Instant::now() + start.elapsed() * REST));
        Ok(check)
    }
}
