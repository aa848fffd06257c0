//! Answers each trapped system call.
//!
//! The caller can change its memory, its links and its descriptors while it waits. So whatever policy allows is
//! done here, from one copy of the arguments and through a descriptor of the folder that was judged. A call is only
//! ever left to the kernel where the fence then decides.

mod aliases;
mod attributes;
mod caller;
mod diverted;
mod links;
mod locate;
mod moves;
mod names;
mod open;
mod reply;
mod report;
mod signals;
mod sockets;
mod turns;

use std::collections::HashSet;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use approvald_schema::confinement::{Access, Attempt};
use rustix::event::PollFlags;
use rustix::fs::{AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;

use self::aliases::Aliases;
pub use self::caller::can_see_callers;
use self::caller::{Caller, Callers};
use self::diverted::Diverted;
use self::locate::Entry;
use self::reply::{Reply, Waiting};
pub use self::report::Reporter;
use self::sockets::OwnSockets;
use self::turns::Turns;
use super::policy::{Change, Policy, Ruling};
use super::readable::Readable;
use super::syscalls::{self, Syscall};
use super::{process, sys};

type Result<T> = rustix::io::Result<T>;

/// Where an allowed change goes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    Real,
    Copy,
}

pub struct Supervisor<'a> {
    listener: Arc<OwnedFd>,
    /// No confined process is left.
    is_deserted: bool,
    landlock: u32,
    policy: Policy<'a>,
    readable: Readable,
    reporter: Reporter<'a>,
    callers: Callers,
    diverted: Diverted,
    aliases: Aliases,
    sockets: OwnSockets,
    turns: Turns,
    /// What the trace already names.
    traced: HashSet<PathBuf>,
    /// `/proc/self/fd`, through which a bare path's descriptor is opened or changed.
    own_descriptors: OwnedFd,
}

impl<'a> Supervisor<'a> {
    pub fn new(
        listener: OwnedFd,
        landlock: u32,
        policy: Policy<'a>,
        readable: Readable,
        reporter: Reporter<'a>,
    ) -> io::Result<Self> {
        sys::wake_synchronously(listener.as_fd());
        Ok(Self {
            listener: Arc::new(listener),
            is_deserted: false,
            landlock,
            policy,
            readable,
            turns: Turns::new(reporter.turns_file()),
            reporter,
            callers: Callers::new(),
            diverted: Diverted::default(),
            aliases: Aliases::default(),
            sockets: OwnSockets::default(),
            traced: HashSet::new(),
            own_descriptors: rustix::fs::open("/proc/self/fd", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?,
        })
    }

    pub fn listener(&self) -> Option<BorrowedFd<'_>> {
        (!self.is_deserted).then(|| self.listener.as_fd())
    }

    /// `ready` is what `poll` said of the listener.
    pub fn serve_one(&mut self, ready: PollFlags) {
        if !ready.contains(PollFlags::IN) {
            self.is_deserted = ready.contains(PollFlags::HUP);
            return;
        }
        // It fails if a signal has taken the caller away meanwhile.
        let Ok(trapped) = sys::receive(self.listener.as_fd()) else { return };
        let waiting = Waiting { listener: Arc::clone(&self.listener), id: trapped.id };
        let syscall = syscalls::decode(trapped.data.nr.into(), &trapped.data.args);
        if syscall.changes_files() {
            self.turns.take();
        }
        let reply = self.answer(Caller(trapped.pid), &waiting, syscall);
        self.callers.be_oneself();
        self.turns.release();
        // With no fence, the kernel does whatever was refused here, and fails by itself where that was no refusal.
        waiting.send(if self.reporter.is_observing() { reply.or(Ok(Reply::Continue)) } else { reply });
    }

    /// Hands what was diverted so far to the daemon. `last` if no process is left that could add to it.
    pub fn report_diverted(&mut self, last: bool) {
        if let Some((copies, paths)) = self.diverted.to_report() {
            self.reporter.diverted(copies, &paths, last);
        }
    }

    fn answer(&mut self, caller: Caller, waiting: &Waiting, syscall: Syscall) -> Result<Reply> {
        match syscall {
            Syscall::Open { at, flags, mode } => self.open(caller, waiting, at, flags, mode),
            Syscall::MakeFolder { at, mode } => self.make_folder(caller, at, mode),
            Syscall::MakeNode { at, mode } => self.make_node(caller, at, mode),
            Syscall::Symlink { target, at } => self.symlink(caller, target, at),
            Syscall::Link { from, to, flags } => self.link(caller, from, to, flags),
            Syscall::Remove { at, flags } => self.remove(caller, at, flags),
            Syscall::Rename { from, to, flags } => self.rename(caller, from, to, flags),
            Syscall::Set(object, attribute) => self.set(caller, object, attribute),
            Syscall::Bind { socket, address, length } => {
                self.bind(caller, waiting, socket, &caller.address(address, length)?)
            }
            Syscall::Connect { socket, address, length } => {
                self.connect(caller, waiting, socket, caller.address(address, length)?)
            }
            Syscall::Kill { pid, signal } => self.kill(caller, pid, signal),
            Syscall::KillByDescriptor { pidfd, signal } => self.kill_by_descriptor(caller, pidfd, signal),
            Syscall::Touch { pid } => self.touch(caller, pid),
            Syscall::Become => {
                self.callers.forget();
                Ok(Reply::Continue)
            }
            Syscall::ChangeRoot => {
                self.callers.expect_other_roots();
                Ok(Reply::Continue)
            }
            Syscall::Answer(errno) => errno.map_or(Ok(Reply::Done), Err),
        }
    }

    fn permit(&mut self, caller: Caller, entry: &Entry, change: Change) -> Result<Way> {
        let path = &entry.path;
        if self.diverted.is_a_copy(path) && entry.is(FileType::RegularFile) && change != Change::Delete {
            return Ok(Way::Real);
        }
        let mut ruling = self.policy.change(path, change, caller.0);
        if !matches!(ruling, Ruling::Allow | Ruling::Excepted { .. }) {
            // What the caller could not do unconfined either is no question for a person.
            entry.check_permissions(change)?;
            if self.policy.notice_worktree(path, change, caller.0) {
                ruling = self.policy.change(path, change, caller.0);
            }
        }
        let access =
            if matches!(change, Change::Delete | Change::RemoveFolder) { Access::Delete } else { Access::Write };
        match ruling {
            Ruling::Allow => {}
            Ruling::Excepted { under, .. } => self.trace(&under)?,
            Ruling::Divert | Ruling::ByMeaning if !self.reporter.is_observing() => return Ok(Way::Copy),
            _ => {
                self.refuse(caller, access, path, &ruling)?;
                self.trace(path)?;
            }
        }
        Ok(Way::Real)
    }

    fn permit_read(&mut self, caller: Caller, path: &Path) -> Result<()> {
        match self.policy.read(path) {
            Ruling::Allow => Ok(()),
            _ if self.diverted.is_a_copy(path) => Ok(()),
            ruling => {
                rustix::fs::accessat(rustix::fs::CWD, path, rustix::fs::Access::READ_OK, AtFlags::EACCESS)?;
                self.refuse(caller, Access::Read, path, &ruling)
            }
        }
    }

    /// Tells the agent and the daemon. It succeeds after all if a person has given leave.
    fn refuse(&mut self, caller: Caller, access: Access, path: &Path, ruling: &Ruling) -> Result<()> {
        let attempt = Attempt { program: process::program(caller.0 as i32), access, path: asked_about(path, access) };
        let is_allowed = match ruling {
            Ruling::Quiet => false,
            Ruling::Never => {
                self.reporter.never(&attempt);
                false
            }
            _ => self.reporter.ask(&attempt),
        };
        if is_allowed { Ok(()) } else { Err(Errno::ACCESS) }
    }

    /// Tells the tree guard that a change at or below `path` may be this call's.
    fn trace(&mut self, path: &Path) -> Result<()> {
        if !self.traced.contains(path) {
            self.reporter.writes(path).map_err(errno)?;
            self.traced.insert(path.to_owned());
        }
        Ok(())
    }
}

/// Git needs all of a repository's folder, and not only the first lock that it tries.
fn asked_about(path: &Path, access: Access) -> PathBuf {
    let repository = path.ancestors().find(|dir| dir.ends_with(".git")).filter(|_| access == Access::Write);
    repository.unwrap_or(path).to_owned()
}

fn errno(error: io::Error) -> Errno {
    Errno::from_io_error(&error).unwrap_or(Errno::IO)
}
