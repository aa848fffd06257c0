//! `approvald`: the daemon and its command line.
//!
//! Imports run one way, each layer using only those before it: `text`, `worktrees` and `hunks`; the `ledger`;
//! `policy`; `guard`; the `broker`; `web` and `notify`; the `server`; `setup` and `audit`; the `cli`.

mod cli;
mod guard;
mod notify;
mod policy;
mod setup;
mod text;
mod web;
mod worktrees;

pub use cli::main;
