//! The types that approvald's hook, daemon and log share. Nothing here touches the machine.
//!
//! In the order of the flow: a host's [`event`] carries a [`call`], which has [`effect`]s and gets an
//! [`assessment`]. A gated call crosses the [`wire`] and becomes a [`request`], for edits made of [`hunk`]s. An
//! [`approver`] answers with a [`statement`], which yields a [`grant`]. Each step is a [`record`], whose private
//! parts are [`sealed`].

pub mod approver;
pub mod assessment;
mod basic;
pub mod call;
pub mod config;
pub mod confinement;
pub mod effect;
pub mod event;
pub mod grant;
pub mod hunk;
pub mod json;
pub mod progress;
pub mod record;
pub mod request;
pub mod sealed;
pub mod standing;
pub mod state;
pub mod statement;
pub mod team;
pub mod wire;

pub use basic::{Bytes, Digest, Time};
