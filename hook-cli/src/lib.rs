//! `approvald-hook`: one run for each event of a host. What it shares with the daemon is in `approvald-core`.

mod run;

// Programs that were written against this crate find the shared modules here too.
pub use approvald_core::{
    Home, RealMachine, client, denial, git, hosts, predict, process, running, saved, settings, situation,
};
pub use run::main;
