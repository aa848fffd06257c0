//! The system calls that neither the standard library nor rustix offers safely. All of this crate's `unsafe` is here.
#![expect(unsafe_code, reason = "seccomp's listener, fork and signals have no safe interface")]

use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use rustix::io::{Errno, Result};
use rustix::process::Pid;

/// Switch to the supervisor, and back, on the caller's own core.
const SYNC_WAKE_UP: libc::c_ulong = 1;
const SET_FLAGS: libc::Ioctl = 0x4008_2104;

fn checked(returned: impl Into<i64>) -> Result<i64> {
    match returned.into() {
        -1 => Err(Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::IO)),
        value => Ok(value),
    }
}

fn owned(returned: i64) -> OwnedFd {
    // SAFETY: each caller passes what a system call has just returned as a new descriptor.
    unsafe { OwnedFd::from_raw_fd(returned as i32) }
}

/// 0 if this kernel has no Landlock.
pub fn landlock_version() -> u32 {
    // SAFETY: with this flag the call takes no pointer and only returns a number.
    checked(unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, 1usize) }).unwrap_or(0) as u32
}

/// `None` in the child. Call it only while the process has one thread.
pub fn fork() -> Result<Option<Pid>> {
    // SAFETY: with one thread, no lock can be held in the child.
    checked(unsafe { libc::fork() }).map(|pid| Pid::from_raw(pid as i32))
}

/// Ends a forked process without running what its parent has registered or buffered.
pub fn exit(code: u8) -> ! {
    // SAFETY: it takes no pointer and does not return.
    unsafe { libc::_exit(code.into()) }
}

pub fn set_name(name: &std::ffi::CStr) {
    // SAFETY: the kernel reads at most 16 bytes of a string that ends in NUL.
    unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
}

/// Binds this process and all that it starts. With `listen`, returns the descriptor that trapped calls arrive on.
pub fn install_filter(program: &[seccompiler::sock_filter], listen: bool) -> Result<Option<OwnedFd>> {
    let listening = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    let flags = libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW | if listen { listening } else { 0 };
    let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut().cast() };
    // SAFETY: seccompiler's instruction has the kernel's layout, and the kernel only copies the program.
    let returned = unsafe {
        checked(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1usize, 0usize, 0usize, 0usize))?;
        checked(libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program))?
    };
    Ok(listen.then(|| owned(returned)))
}

/// Only speed depends on it, and kernels before 6.6 do not have it.
pub fn wake_synchronously(listener: BorrowedFd<'_>) {
    // SAFETY: the argument is a number.
    unsafe { libc::ioctl(listener.as_raw_fd(), SET_FLAGS, SYNC_WAKE_UP) };
}

pub fn receive(listener: BorrowedFd<'_>) -> Result<libc::seccomp_notif> {
    // SAFETY: the struct is plain integers, which the kernel wants zeroed and then fills.
    unsafe {
        let mut trapped: libc::seccomp_notif = std::mem::zeroed();
        checked(libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut trapped)).map(|_| trapped)
    }
}

/// If the caller has died meanwhile, nobody is left to hear.
pub fn respond(listener: BorrowedFd<'_>, mut response: libc::seccomp_notif_resp) {
    // SAFETY: the kernel reads a struct of this type.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut response) };
}

/// Returns the descriptor's number in the caller.
pub fn hand_over(listener: BorrowedFd<'_>, request: libc::seccomp_notif_addfd) -> Result<i64> {
    // SAFETY: the kernel reads a struct of this type.
    checked(unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &raw const request) })
}

pub fn is_waiting(listener: BorrowedFd<'_>, id: u64) -> bool {
    // SAFETY: the kernel reads one u64.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &raw const id) == 0 }
}

/// Copies from another process's memory, and returns how many bytes were there.
pub fn read_memory(pid: u32, address: u64, buffer: &mut [u8]) -> Result<usize> {
    let local = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let remote = libc::iovec { iov_base: address as *mut libc::c_void, iov_len: buffer.len() };
    // SAFETY: the kernel writes only into `buffer`, and checks the other process's address itself.
    let read = unsafe { libc::process_vm_readv(pid as i32, &raw const local, 1, &raw const remote, 1, 0) };
    checked(read as i64).map(|read| read as usize)
}

/// `address` is a `sockaddr` of any family, as the caller gave it.
pub fn connect(socket: BorrowedFd<'_>, address: &[u8]) -> Result<()> {
    // SAFETY: the kernel copies that many bytes, and needs no alignment.
    checked(unsafe { libc::connect(socket.as_raw_fd(), address.as_ptr().cast(), address.len() as u32) }).map(drop)
}

pub fn bind(socket: BorrowedFd<'_>, address: &[u8]) -> Result<()> {
    // SAFETY: as for `connect`.
    checked(unsafe { libc::bind(socket.as_raw_fd(), address.as_ptr().cast(), address.len() as u32) }).map(drop)
}

/// Any signal by its number, 0 among them.
pub fn kill(pid: i32, signal: i32) -> Result<()> {
    // SAFETY: it takes no pointer.
    checked(unsafe { libc::kill(pid, signal) }).map(drop)
}

/// Sets the effective user and group of this thread alone. Only root can, and root can come back.
pub fn act_as(user: u32, group: u32) -> Result<()> {
    let keep = u32::MAX;
    // SAFETY: they take no pointer. libc's own functions would change every thread.
    unsafe {
        checked(libc::syscall(libc::SYS_setresuid, keep, 0, keep))?;
        checked(libc::syscall(libc::SYS_setresgid, keep, group, keep))?;
        checked(libc::syscall(libc::SYS_setresuid, keep, user, keep)).map(drop)
    }
}

/// A set of blocked signals.
pub struct Mask(libc::sigset_t);

impl Mask {
    pub fn of(signals: &[i32]) -> Self {
        // SAFETY: all zeros is the empty set, and `sigaddset` checks the number.
        unsafe {
            let mut set: libc::sigset_t = std::mem::zeroed();
            signals.iter().for_each(|signal| _ = libc::sigaddset(&raw mut set, *signal));
            Self(set)
        }
    }

    /// Blocks exactly these, and returns those that were blocked before.
    pub fn install(&self) -> Self {
        let mut before = Self::of(&[]);
        // SAFETY: both sets are valid and outlive the call.
        unsafe { libc::sigprocmask(libc::SIG_SETMASK, &raw const self.0, &raw mut before.0) };
        before
    }

    /// A descriptor from which these signals can be read while they are blocked.
    pub fn descriptor(&self) -> Result<OwnedFd> {
        // SAFETY: the set is valid and outlives the call.
        checked(unsafe { libc::signalfd(-1, &raw const self.0, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) }).map(owned)
    }
}

/// Gives the signal its default action.
pub fn reset_signal(signal: i32) {
    // SAFETY: no handler is installed.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
}

/// Points the descriptor `number` at `file`.
pub fn redirect(number: i32, file: BorrowedFd<'_>) {
    // SAFETY: callers pass a standard stream, which no `OwnedFd` holds.
    unsafe { libc::dup2(file.as_raw_fd(), number) };
}

/// Closes the descriptor if it would outlive `exec`.
pub fn close_if_inherited(number: i32) {
    // SAFETY: this program opens all of its own descriptors with `CLOEXEC`, so no `OwnedFd` holds one without it.
    unsafe {
        if libc::fcntl(number, libc::F_GETFD) == 0 {
            libc::close(number);
        }
    }
}
