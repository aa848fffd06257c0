//! Confinement on Linux.

mod channel;
mod fence;
mod filter;
mod launch;
mod policy;
mod process;
mod readable;
mod serve;
mod stand_in;
mod supervisor;
mod sys;
mod syscalls;

pub use self::launch::confine;
pub use self::sys::landlock_version;
