//! Limits how often something may happen.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Allows `burst` at once, and then one in each `interval`.
pub struct Rate {
    burst: u32,
    interval: Duration,
    /// When the allowance will be whole again.
    rested: Mutex<Instant>,
}

impl Rate {
    pub fn new(burst: u32, per_second: u32) -> Self {
        Self { burst, interval: Duration::from_secs(1) / per_second, rested: Mutex::new(Instant::now()) }
    }

    pub fn allows(&self, now: Instant) -> bool {
        let mut rested = self.rested.lock();
        let next = now.max(*rested) + self.interval;
        let allowed = next <= now + self.interval * self.burst;
        if allowed {
            *rested = next;
        }
        allowed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_followed_by_the_steady_rate() {
        let rate = Rate::new(5, 2);
        let start = Instant::now();
        let allowed = |seconds| (0..100).filter(|_| rate.allows(start + Duration::from_secs(seconds))).count();
        assert_eq!([allowed(0), allowed(0), allowed(1), allowed(60)], [5, 0, 2, 5]);
    }
}
