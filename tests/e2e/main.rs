//! Tests of the real binaries, each in a scratch home.
#![expect(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a test's helpers fail the test")]

mod pty;
mod sandbox;
mod steady;

mod approvals;
mod audit;
#[cfg(target_os = "linux")]
mod confined;
mod faults;
mod fuzz;
mod guard;
mod hosts;
mod inbox;
mod layers;
mod manual;
mod night;
mod notify;
mod policy;
mod saved;
mod setup;
mod team;
mod upgrade;
