//! What the hook and the daemon share, so that both read a call alike.
//!
//! [`hosts`] turns a host's event into a call, and a [`situation`] assesses it. What a routine call would destroy is
//! [`saved`]. A gated one goes through the [`client`] to the daemon.
//!
//! The hook starts on every call, so nothing here may use an async runtime, an argument parser or a regex engine.

pub mod client;
pub mod confinement;
pub mod denial;
pub mod file_time;
pub mod git;
pub mod git_config;
mod home;
pub mod hosts;
pub mod live;
mod machine;
pub mod marks;
pub mod predict;
pub mod process;
pub mod ready;
pub mod running;
pub mod saved;
pub mod settings;
pub mod situation;

pub use home::Home;
pub use machine::RealMachine;
