//! `approvald-hook`, and what the daemon shares with it so that both read a call alike.
//!
//! [`hosts`] turns a host's event into a call, and a [`situation`] assesses it. A routine call passes here, once
//! what it would destroy is [`saved`]. A gated one goes through the [`client`] to the daemon.

pub mod client;
pub mod denial;
pub mod git;
mod home;
pub mod hosts;
mod machine;
pub mod predict;
pub mod process;
mod run;
pub mod running;
pub mod saved;
pub mod settings;
pub mod situation;

pub use home::Home;
pub use machine::RealMachine;
pub use run::main;
