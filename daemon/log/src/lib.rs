//! approvald's log: an append-only, hash-chained, signed record, and the means to check one.
//! `docs/log-format.md` specifies it.

mod checkpoint;
mod entry;
mod error;
mod key;
pub mod passkey;
mod roster;
pub mod ssh;
mod store;
mod summary;
mod tree;

pub use checkpoint::Checkpoint;
pub use entry::{Entry, Sealer, Stored, random};
pub use error::Error;
pub use key::new_key;
pub use roster::Roster;
pub use store::{Log, Reader};
pub use summary::{kind, summary};
pub use tree::Head;
