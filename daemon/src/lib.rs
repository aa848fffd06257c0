//! `approvald`: the daemon and its command line.
//!
//! Imports run one way, in the order that `docs/architecture.md` lists.

mod agents;
mod anchor;
mod audit;
mod blame;
mod broker;
mod card;
mod cli;
mod daemon;
mod git;
mod guard;
mod hub;
mod hunks;
mod ledger;
mod notify;
mod outcome;
mod policy;
mod saved;
mod server;
mod setup;
mod store;
mod story;
mod team;
mod text;
mod unsigned;
mod web;
mod worktrees;

pub use cli::main;
