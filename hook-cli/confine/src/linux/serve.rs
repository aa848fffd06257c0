//! The supervisor's loop: it answers trapped calls, passes on the wrapper's signals, and reaps what has ended.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::process::{Pid, WaitOptions, WaitStatus};

use super::channel::Ending;
use super::supervisor::Supervisor;
use super::sys::{self, Mask};

/// Runs until the last confined process has gone.
pub fn serve(mut supervisor: Option<Supervisor<'_>>, command: Pid, wrapper: &OwnedFd) -> io::Result<()> {
    let children = Mask::of(&[libc::SIGCHLD]).descriptor()?;
    let nothing = rustix::fs::open("/dev/null", OFlags::RDWR | OFlags::CLOEXEC, Mode::empty())?;
    let_go_of_inherited(&nothing);
    let (mut wrapper, mut command) = (Some(wrapper), Some(command));
    loop {
        // Where one is missing, the children's descriptor stands in, and is asked about nothing.
        let watch = |fd: Option<_>| {
            fd.map_or(PollFd::new(&children, PollFlags::empty()), |fd| PollFd::from_borrowed_fd(fd, PollFlags::IN))
        };
        let listener = supervisor.as_ref().and_then(Supervisor::listener);
        let mut ready = [watch(listener), watch(Some(children.as_fd())), watch(wrapper.map(AsFd::as_fd))];
        rustix::io::retry_on_intr(|| poll(&mut ready, None))?;
        let [trapped, exits, told] = ready.map(|fd| fd.revents());
        if let Some(supervisor) = supervisor.as_mut().filter(|_| !trapped.is_empty()) {
            supervisor.serve_one(trapped);
        }
        if !told.is_empty() {
            wrapper = wrapper.filter(|wrapper| pass_on(wrapper, command));
        }
        if exits.is_empty() {
            continue;
        }
        _ = rustix::io::read(&children, &mut [0; size_of::<libc::signalfd_siginfo>()]);
        let (ending, is_last) = reap(command);
        if let Some(supervisor) = supervisor.as_mut().filter(|_| ending.is_some() || is_last) {
            supervisor.report_diverted(is_last);
        }
        if let Some(status) = ending {
            command = None;
            // The host reads the streams to their end.
            sys::redirect(libc::STDERR_FILENO, nothing.as_fd());
            if !is_last {
                close_other_inherited();
            }
            wrapper.take().inspect(|wrapper| Ending::of(status, is_last).send(wrapper));
        }
        if is_last {
            return Ok(());
        }
    }
}

/// Whoever reads a pipe that the call was given must see its end when the command closes it.
fn let_go_of_inherited(nothing: &OwnedFd) {
    [libc::STDIN_FILENO, libc::STDOUT_FILENO].into_iter().for_each(|stream| sys::redirect(stream, nothing.as_fd()));
    // A file system could not be unmounted while this was in it.
    _ = rustix::process::chdir("/");
}

/// Such as a lock or a jobserver's pipe, which must not be held for as long as a daemon of the command's lives.
fn close_other_inherited() {
    let entries = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let numbers: Vec<i32> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    numbers.into_iter().filter(|number| *number > libc::STDERR_FILENO).for_each(sys::close_if_inherited);
}

/// Sends the command the signal that the wrapper got, or kills it as the wrapper was. False once that has gone.
fn pass_on(wrapper: &OwnedFd, command: Option<Pid>) -> bool {
    let mut signal = [0];
    let is_there = rustix::io::read(wrapper, &mut signal) == Ok(1);
    if let Some(command) = command {
        _ = sys::kill(command.as_raw_pid(), if is_there { signal[0].into() } else { libc::SIGKILL });
    }
    is_there
}

/// How the command ended, if it just has, and whether no process is left.
fn reap(command: Option<Pid>) -> (Option<WaitStatus>, bool) {
    let mut ending = None;
    loop {
        match rustix::process::wait(WaitOptions::NOHANG) {
            Ok(Some((pid, status))) if Some(pid) == command => ending = Some(status),
            Ok(Some(_)) | Err(Errno::INTR) => {}
            Ok(None) => return (ending, false),
            Err(_) => return (ending, true),
        }
    }
}
