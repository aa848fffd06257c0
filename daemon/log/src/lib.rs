//! approvald's log: an append-only, hash-chained, signed record, and the means to check one.

mod entry;
mod roster;
pub mod ssh;
mod store;

pub use entry::{Sealer, random};
pub use roster::Roster;
pub use store::{Error, Head, Log, Reader, Stored};
