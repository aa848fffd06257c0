//! Whether the log verifies, as the daemon itself finds it. A fault halts the ledger.

use std::time::Instant;

use approvald_schema::Time;
use parking_lot::Mutex;
use serde::Serialize;

use crate::daemon::Daemon;
use crate::text::escape;

/// A check is reused for this many times as long as it took, so that a long log cannot keep a core busy.
const REST: u32 = 10;

#[derive(Clone, Serialize)]
pub struct Check {
    records: u64,
    time: Time,
    fault: Option<String>,
}

/// The last check that found no fault, and until when it stands.
#[derive(Default)]
pub struct Soundness(Mutex<Option<(Check, Instant)>>);

impl Soundness {
    pub fn check(&self, daemon: &Daemon) -> anyhow::Result<Check> {
        let fault =
            || daemon.ledger.halted().map(|why| Check { records: 0, time: Time::now(), fault: Some(escape(why)) });
        // A log whose newest records have been deleted is still a sound chain.
        daemon.anchors.check_tail();
        if let Some(fault) = fault() {
            return Ok(fault);
        }
        let verified = self.verify(daemon);
        fault().map_or(verified, Ok)
    }

    fn verify(&self, daemon: &Daemon) -> anyhow::Result<Check> {
        let mut last = self.0.lock();
        let start = Instant::now();
        if let Some((check, _)) = last.as_ref().filter(|(_, until)| start < *until) {
            return Ok(check.clone());
        }
        let check = Check { records: daemon.anchors.verify()?, time: Time::now(), fault: None };
        *last = Some((check.clone(), Instant::now() + start.elapsed() * REST));
        Ok(check)
    }
}
