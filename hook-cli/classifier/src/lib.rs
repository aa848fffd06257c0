//! Judges a tool call: [`read`] finds its effects, and [`judge`] applies policy to them. The machine is seen only
//! through [`Machine`] and [`Live`].

pub mod judge;
mod live;
mod machine;
pub mod paths;
pub mod policy;
pub mod read;
mod repo;

pub use live::{Listed, Live, NotLive, PortUse};
pub use machine::{FileKind, Machine};
pub use repo::Repo;
