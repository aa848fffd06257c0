//! When a file last changed.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use approvald_schema::Time;

/// A file's time of change can lag the clock by up to a tick of the kernel's, which this is well above.
pub const LAG: Duration = Duration::from_millis(20);

/// When the file's content or attributes last changed. No program can set that.
pub fn changed_at(found: &Metadata) -> Time {
    Time(u64::try_from(found.ctime() * 1000 + found.ctime_nsec() / 1_000_000).unwrap_or_default())
}
