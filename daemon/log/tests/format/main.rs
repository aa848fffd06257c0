//! Tests of the log's format: what is written, what verifies, and what must not.
#![expect(clippy::unwrap_used, clippy::panic, reason = "a test's helpers fail the test")]

mod frozen;
mod judge;
mod passkeys;
mod peers;
mod rules;
mod store;
mod story;
mod tale;
mod tampering;
mod teams;
