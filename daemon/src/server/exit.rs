//! Learns of a process's end from the kernel, without polling.

use std::io;
use std::os::fd::OwnedFd;

use approvald_core::process::Process;
use rustix::process::Pid;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

pub async fn of(process: &Process) -> io::Result<()> {
    let pid = i32::try_from(process.pid).ok().and_then(Pid::from_raw).ok_or(io::ErrorKind::InvalidInput)?;
    let handle = handle(pid);
    // Checked after the handle is taken, since the id may by now be another process's.
    if process.is_alive() {
        #[expect(unsafe_code, reason = "tokio cannot know that the descriptor stays open")]
        // SAFETY: the `AsyncFd` owns the descriptor.
        let handle = unsafe { AsyncFd::register_with_interest(handle?, Interest::READABLE) }?;
        handle.readable().await?.retain_ready();
    }
    Ok(())
}

/// Becomes readable when the process exits.
#[cfg(not(target_os = "macos"))]
fn handle(pid: Pid) -> io::Result<OwnedFd> {
    Ok(rustix::process::pidfd_open(pid, rustix::process::PidfdFlags::empty())?)
}

#[cfg(target_os = "macos")]
#[expect(unsafe_code, reason = "kevent is unsafe for the sake of filters that name descriptors, and this one does not")]
fn handle(pid: Pid) -> io::Result<OwnedFd> {
    use rustix::event::kqueue::{Event, EventFilter, EventFlags, ProcessEvents, kevent, kqueue};
    let queue = kqueue()?;
    let exit = Event::new(EventFilter::Proc { pid, flags: ProcessEvents::EXIT }, EventFlags::ADD, std::ptr::null_mut());
    let none: &mut [Event] = &mut [];
    // SAFETY: the event holds no descriptor and no pointer.
    unsafe { kevent(&queue, &[exit], none, Some(std::time::Duration::ZERO)) }?;
    Ok(queue)
}
