//! `approvald`: the daemon and its command line.
//!
//! Imports run one way, each layer using only those before it: `text`, `git`, `worktrees` and `hunks`; the `ledger`;
//! `card` and `policy`; `agents` and `anchor`; `guard`; the `broker`; the `daemon` that holds them; `notify`; `web`; the `server`;
//! `setup` and `audit`; the `cli`.

mod agents;
mod anchor;
mod audit;
mod broker;
mod card;
mod cli;
mod daemon;
mod git;
mod guard;
mod hunks;
mod ledger;
mod notify;
mod policy;
mod server;
mod setup;
mod text;
mod web;
mod worktrees;

pub use cli::main;
