//! The tree guard: accounts for every change to a guarded file.

mod expected;

pub use expected::expect;
