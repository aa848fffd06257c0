//! approvald's log: an append-only, hash-chained, signed record, and the means to check one.
//! `docs/log-format.md` specifies it.

pub mod cases;
mod checkpoint;
mod entry;
mod error;
mod key;
pub mod passkey;
mod receipt;
mod roster;
pub mod ssh;
mod store;
mod summary;
mod tail;
pub mod team;
mod tree;
mod verify;

pub use checkpoint::Checkpoint;
pub use entry::{Entry, Sealer, Stored, random};
pub use error::Error;
pub use key::new_key;
pub use receipt::Receipt;
pub use roster::{Roster, read_statement};
pub use store::{Log, Reader};
pub use summary::{kind, summary};
pub use tail::Tail;
pub use tree::Head;
pub use verify::{Checked, Demands, Source, Verification};

/// The name under which the first release exported it.
#[doc(hidden)]
pub type Verdict = Verification;
