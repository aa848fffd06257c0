//! `approvald-confine`: runs one shell call so that the kernel stops what policy does not allow.
//!
//! Landlock lets the call read all but secrets, and write nothing: that is the `fence`. A seccomp `filter` hands
//! each system call that would change a file to the `supervisor`, which asks the `policy` and then makes the change
//! itself. `launch` starts the processes.
//!
//! It starts on every call, so nothing here may use an async runtime, an argument parser or a regex engine.

mod invocation;

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
#[path = "linux/mod.rs"]
mod system;

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
#[path = "elsewhere.rs"]
mod system;

use std::fmt::Display;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;

use approvald_schema::confinement::Confinement;

use self::invocation::{Invocation, Job};

/// As a shell's, for a command that was found and could not be run.
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;

/// Returns the exit code.
pub fn main() -> u8 {
    match invocation::parse(std::env::args_os()) {
        Ok(Invocation::Print(text)) => write!(io::stdout(), "{text}").map_or(CANNOT_RUN, |()| 0),
        Ok(Invocation::Landlock) => writeln!(io::stdout(), "{}", system::landlock_version()).map_or(CANNOT_RUN, |()| 0),
        Ok(Invocation::Free(job)) => become_command(&job),
        Ok(Invocation::Confined(job)) => {
            approvald_core::git::use_recorded(&job.home);
            system::confine(job)
        }
        Err(mistake) => {
            say(mistake);
            CANNOT_RUN
        }
    }
}

/// Returns only if the command cannot be started.
fn become_command(job: &Job) -> u8 {
    let Some((program, arguments)) = job.words.split_first() else { return NOT_FOUND };
    let error = std::process::Command::new(program).args(arguments).exec();
    say(format_args!("cannot start {}: {error}", program.display()));
    if error.kind() == io::ErrorKind::NotFound { NOT_FOUND } else { CANNOT_RUN }
}

/// A host's call goes on, and is logged as not confined. Whoever asked for confinement by hand gets none by surprise.
fn without_landlock(job: &Job) -> u8 {
    if job.agent.is_none() {
        say("the command was not started: confinement needs Linux with Landlock; see `approvald doctor`");
        return CANNOT_RUN;
    }
    job.began(Confinement::None);
    become_command(job)
}

/// One line on standard error, which is how the agent hears of it at once.
fn say(text: impl Display) {
    let text: String = text.to_string().chars().map(|c| if c.is_control() { ' ' } else { c }).collect();
    _ = io::stderr().write_all(format!("approvald: {text}\n").as_bytes());
}
