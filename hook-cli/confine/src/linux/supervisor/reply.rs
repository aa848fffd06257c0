//! The answer to a trapped call.

use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::sync::Arc;

use super::{Result, errno};
use crate::system::sys;

pub enum Reply {
    /// The kernel carries the call out, under the fence.
    Continue,
    Done,
    /// The caller gets this descriptor.
    Opened {
        file: OwnedFd,
        close_on_exec: bool,
        is_program: bool,
    },
    /// A thread will answer, since the call may block.
    Later,
}

/// A trapped call that waits for its answer.
#[derive(Clone)]
pub struct Waiting {
    pub listener: Arc<OwnedFd>,
    pub id: u64,
}

impl Waiting {
    pub fn is_still_there(&self) -> bool {
        sys::is_waiting(self.listener.as_fd(), self.id)
    }

    /// Answers from a thread of its own, which acts as the same user as this one.
    pub fn later(&self, work: impl FnOnce(&Self) -> Result<Reply> + Send + 'static) -> Result<Reply> {
        let waiting = self.clone();
        let thread = std::thread::Builder::new().stack_size(64 << 10).spawn(move || waiting.send(work(&waiting)));
        thread.map(|_| Reply::Later).map_err(errno)
    }

    pub fn send(&self, reply: Result<Reply>) {
        let (val, error, flags) = match reply {
            Ok(Reply::Later) => return,
            Ok(Reply::Continue) => (0, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Ok(Reply::Done) => (0, 0, 0),
            // A program cannot be started while anyone has it open to write, so this copy is closed before the answer.
            Ok(Reply::Opened { file, close_on_exec, is_program }) => {
                match self.hand_over(file, close_on_exec, !is_program) {
                    Ok(_) if !is_program => return,
                    Ok(number) => (number, 0, 0),
                    Err(errno) => (0, -errno.raw_os_error(), 0),
                }
            }
            Err(errno) => (0, -errno.raw_os_error(), 0),
        };
        sys::respond(self.listener.as_fd(), libc::seccomp_notif_resp { id: self.id, val, error, flags });
    }

    fn hand_over(&self, file: OwnedFd, close_on_exec: bool, answers: bool) -> Result<i64> {
        let request = libc::seccomp_notif_addfd {
            id: self.id,
            flags: if answers { libc::SECCOMP_ADDFD_FLAG_SEND as u32 } else { 0 },
            srcfd: file.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: if close_on_exec { libc::O_CLOEXEC as u32 } else { 0 },
        };
        sys::hand_over(self.listener.as_fd(), request)
    }
}
