//! The inbox: over HTTP as any client could speak it, and in a real browser.

mod browser;
pub mod node;
mod offers;
mod pairing;
pub mod phone;
mod proof;
mod serving;
