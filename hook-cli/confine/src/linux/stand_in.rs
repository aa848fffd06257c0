//! The wrapper's part, once the command runs: it passes signals on, and ends as the command did.

use std::io;
use std::os::fd::OwnedFd;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::net::SendFlags;
use rustix::process::{Pid, Resource, Rlimit, WaitOptions};

use super::channel::Ending;
use super::sys::{self, Mask};
use crate::{CANNOT_RUN, say};

pub const PASSED_ON: [i32; 6] =
    [libc::SIGTERM, libc::SIGINT, libc::SIGHUP, libc::SIGQUIT, libc::SIGUSR1, libc::SIGUSR2];

/// Returns the exit code.
pub fn stand_in(supervisor: Pid, channel: &OwnedFd) -> io::Result<u8> {
    let signals = Mask::of(&PASSED_ON).descriptor()?;
    loop {
        let mut ready = [PollFd::new(channel, PollFlags::IN), PollFd::new(&signals, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut ready, None))?;
        if !ready[0].revents().is_empty() {
            break;
        }
        if let Some(signal) = sent_by_a_process(&signals) {
            _ = rustix::net::send(channel, &[signal], SendFlags::NOSIGNAL);
        }
    }
    let Some(ending) = Ending::receive(channel) else {
        say("the supervisor was killed. What the command left running can no longer open or change files");
        return Ok(CANNOT_RUN);
    };
    if ending.is_last {
        // A container's first process may never reap an orphan.
        _ = rustix::process::waitpid(Some(supervisor), WaitOptions::empty());
    }
    Ok(if ending.is_signal { die_of(ending.number) } else { ending.number })
}

/// The next signal, unless the terminal sent it, since that reaches the command directly.
fn sent_by_a_process(signals: &OwnedFd) -> Option<u8> {
    let mut info = [0; size_of::<libc::signalfd_siginfo>()];
    rustix::io::read(signals, &mut info).ok()?;
    let field = |at: usize| Some(i32::from_ne_bytes(*info.get(at..)?.first_chunk()?));
    let signal = field(std::mem::offset_of!(libc::signalfd_siginfo, ssi_signo))?;
    let code = field(std::mem::offset_of!(libc::signalfd_siginfo, ssi_code))?;
    (code <= libc::SI_USER || signal == libc::SIGHUP).then_some(signal as u8)
}

/// Returns only where the signal does not end this process, as in a container's first one.
fn die_of(signal: u8) -> u8 {
    _ = rustix::process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
    sys::reset_signal(signal.into());
    Mask::of(&[]).install();
    _ = sys::kill(std::process::id() as i32, signal.into());
    128 + signal
}
