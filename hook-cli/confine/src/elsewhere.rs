//! A system with no Landlock.

use crate::invocation::Job;

pub fn landlock_version() -> u32 {
    0
}

pub fn confine(job: Job) -> u8 {
    crate::without_landlock(&job)
}
