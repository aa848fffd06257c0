//! Judges a tool call: [`read`] finds its effects, and [`judge`] applies policy to them. The machine is seen only
//! through [`Machine`].

pub mod judge;
mod machine;
pub mod paths;
pub mod policy;
pub mod read;
mod repo;

pub use machine::{FileKind, Machine};
pub use repo::Repo;
