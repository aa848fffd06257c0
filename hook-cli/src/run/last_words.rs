//! The hook's one reply, even if a signal or its own deadline ends it. Most hosts run the tool if a hook just dies.
#![expect(unsafe_code, reason = "the standard library has no signal handlers, alarm or `_exit`")]

use std::os::fd::BorrowedFd;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use approvald_core::hosts::Output;

/// A failed allocation ends in SIGABRT, and a stack overflow in one of the last two.
const SIGNALS: [libc::c_int; 7] =
    [libc::SIGTERM, libc::SIGINT, libc::SIGHUP, libc::SIGALRM, libc::SIGABRT, libc::SIGSEGV, libc::SIGBUS];

const SPARE_STACK_SIZE: usize = 64 << 10;

/// Where the handler runs, since the stack may be what has run out.
static mut SPARE_STACK: [u8; SPARE_STACK_SIZE] = [0; SPARE_STACK_SIZE];

/// What to say before the event has been read, and after.
static PREPARED: [OnceLock<Output>; 2] = [OnceLock::new(), OnceLock::new()];
static SPEAKING: AtomicBool = AtomicBool::new(false);

/// Sets the reply to give at a signal. It can be corrected once.
pub fn prepare(output: Output) {
    match PREPARED[0].set(output) {
        Err(corrected) => drop(PREPARED[1].set(corrected)),
        Ok(()) => catch_signals(),
    }
}

fn catch_signals() {
    let stack = libc::stack_t { ss_sp: (&raw mut SPARE_STACK).cast(), ss_flags: 0, ss_size: SPARE_STACK_SIZE };
    // SAFETY: only the kernel uses the spare stack, all zeros is a valid action, and the handler only loads atomics
    // and calls `write` and `_exit`.
    unsafe {
        libc::sigaltstack(&raw const stack, std::ptr::null_mut());
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_signal as extern "C" fn(libc::c_int) as libc::sighandler_t;
        action.sa_flags = libc::SA_ONSTACK;
        for signal in SIGNALS {
            libc::sigaction(signal, &raw const action, std::ptr::null_mut());
        }
        libc::signal(libc::SIGPIPE, libc::SIG_IGN);
    }
}

/// Gives the prepared reply at `deadline`, whatever the hook is doing then.
pub fn due(deadline: Instant) {
    let left = deadline.saturating_duration_since(Instant::now());
    // Zero would switch the timer off.
    let it_value = libc::timeval { tv_sec: left.as_secs() as _, tv_usec: left.subsec_micros().max(1) as _ };
    let timer = libc::itimerval { it_interval: libc::timeval { tv_sec: 0, tv_usec: 0 }, it_value };
    // SAFETY: `timer` outlives the call, and the old value is not asked for.
    unsafe { libc::setitimer(libc::ITIMER_REAL, &raw const timer, std::ptr::null_mut()) };
}

/// Writes the reply and returns the exit code. A reply that cannot be written may have been a denial, so it blocks.
pub fn say(output: &Output) -> u8 {
    SPEAKING.store(true, Ordering::SeqCst);
    let said = write(libc::STDOUT_FILENO, &output.stdout);
    write(libc::STDERR_FILENO, &output.stderr);
    if said { output.code } else { 2 }
}

extern "C" fn on_signal(_: libc::c_int) {
    let prepared = PREPARED.iter().rev().find_map(OnceLock::get).filter(|_| !SPEAKING.load(Ordering::SeqCst));
    let code = prepared.map_or(2, say);
    // SAFETY: `_exit` is safe in a signal handler.
    unsafe { libc::_exit(code.into()) }
}

fn write(fd: libc::c_int, text: &str) -> bool {
    // SAFETY: nothing closes the standard streams. If the host gave none, the write fails, and that blocks.
    let fd = unsafe { BorrowedFd::borrow_raw(fd) };
    let mut rest = text.as_bytes();
    while !rest.is_empty() {
        match rustix::io::write(fd, rest) {
            Ok(written) => rest = &rest[written..],
            Err(rustix::io::Errno::INTR | rustix::io::Errno::AGAIN) => {}
            Err(_) => return false,
        }
    }
    true
}
