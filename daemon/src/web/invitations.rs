//! Where a device that followed a pairing link meets the `approvald pair` that printed it.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::bail;
use approvald_core::process::Process;
use approvald_log::{Reader, read_statement};
use approvald_schema::record::Body;
use approvald_schema::statement::Decision;
use approvald_schema::wire::Applicant;
use approvald_schema::{Digest, Time};
use parking_lot::{Condvar, Mutex};

use super::link::LONGEST;

/// How long `pair` is kept waiting before it must ask again.
const ROUND: Duration = Duration::from_secs(2);

/// With no question for this long, `pair` has gone.
const ABANDONED: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Invitations {
    slots: Mutex<HashMap<Digest, Slot>>,
    applied: Condvar,
}

/// Stays until its invitation expires, which is what makes the link single-use.
struct Slot {
    until: Time,
    stage: Stage,
    /// The `pair` that printed the link, if its process can be seen from here.
    host: Option<Process>,
}

enum Stage {
    Open { asked: Instant },
    Applied(Applicant),
    Ended,
}

impl Slot {
    fn is_open(&self) -> bool {
        let is_asked_for = matches!(self.stage, Stage::Open { asked } if asked.elapsed() < ABANDONED);
        Time::now() < self.until && is_asked_for && self.is_attended()
    }

    fn is_attended(&self) -> bool {
        self.host.as_ref().is_none_or(Process::is_alive)
    }
}

impl Invitations {
    /// The first question opens the invitation, if the log shows that an approver signed it, and returns at once.
    pub fn applicant(
        &self,
        invite: Digest,
        asker: u32,
        log: impl FnOnce() -> anyhow::Result<Reader>,
    ) -> anyhow::Result<Option<Applicant>> {
        let mut slots = self.slots.lock();
        let Some(slot) = slots.get_mut(&invite) else {
            slots.retain(|_, slot| Time::now() < slot.until);
            let until = signed_until(&log()?, invite)?;
            let stage = Stage::Open { asked: Instant::now() };
            slots.insert(invite, Slot { until, stage, host: Process::find(asker) });
            return Ok(None);
        };
        if let Stage::Open { asked } = &mut slot.stage {
            *asked = Instant::now();
            self.applied.wait_for(&mut slots, ROUND);
        }
        match slots.get(&invite).map(|slot| &slot.stage) {
            Some(Stage::Applied(applicant)) => Ok(Some(applicant.clone())),
            Some(Stage::Ended) => bail!("the invitation has been ended; run `approvald pair` again"),
            _ => Ok(None),
        }
    }

    pub fn is_open(&self, invite: Digest) -> bool {
        self.slots.lock().get(&invite).is_some_and(Slot::is_open)
    }

    /// Uses the invitation up. False if it was not open.
    pub fn apply(&self, invite: Digest, applicant: Applicant) -> bool {
        let mut slots = self.slots.lock();
        let Some(slot) = slots.get_mut(&invite).filter(|slot| slot.is_open()) else { return false };
        slot.stage = Stage::Applied(applicant);
        self.applied.notify_all();
        true
    }

    pub fn is_considered(&self, invite: Digest) -> bool {
        self.slots.lock().get(&invite).is_some_and(|slot| matches!(slot.stage, Stage::Applied(_)) && slot.is_attended())
    }

    pub fn end(&self, invite: Digest) {
        if let Some(slot) = self.slots.lock().get_mut(&invite) {
            slot.stage = Stage::Ended;
        }
    }
}

fn signed_until(log: &Reader, invite: Digest) -> anyhow::Result<Time> {
    for stored in log.records(0..u64::MAX)?.rev() {
        let record = stored?.record;
        if Time::now().since(record.time) > LONGEST {
            break;
        }
        let Body::Decision(signed) = record.body else { continue };
        for decision in read_statement(&signed)?.decisions {
            match decision {
                Decision::Invite { token, until } if token == invite => return Ok(until.min(record.time.plus(LONGEST))),
                _ => {}
            }
        }
    }
    bail!("no approver has signed this invitation")
}
