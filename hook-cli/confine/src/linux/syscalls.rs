//! The system calls that are trapped, and what each one asks for. The filter is built from the same table.

use rustix::io::Errno;

/// Added after the C library's list that this is built with, or missing from it on one of the two processors.
const FCHMODAT2: i64 = 452;
const SETXATTRAT: i64 = 463;
const REMOVEXATTRAT: i64 = 466;
const RENAMEAT: i64 = if cfg!(target_arch = "x86_64") { 264 } else { 38 };

/// `file_setattr`, and all that came later. Nobody has checked what those can change, so they do not exist.
pub const FIRST_UNKNOWN: u32 = 469;

const FIOSETOWN: u64 = 0x8901;
const SIOCSPGRP: u64 = 0x8902;
const F_SETOWN_EX: u64 = 15;

/// A path in the caller's memory, and the folder that it starts from.
#[derive(Clone, Copy)]
pub struct At {
    pub dir: i32,
    pub path: u64,
}

#[derive(Clone, Copy)]
pub enum Object {
    /// With `AT_SYMLINK_NOFOLLOW` and `AT_EMPTY_PATH`.
    Path(At, i32),
    Descriptor(i32),
}

/// The `u64`s are addresses in the caller's memory.
#[derive(Clone, Copy)]
pub enum Attribute {
    Mode(u32),
    Owner(u32, u32),
    Length(i64),
    Times(u64, Clock),
    SetExtended { name: u64, value: u64, size: usize, flags: u32 },
    RemoveExtended { name: u64 },
}

/// The unit of a pair of times.
#[derive(Clone, Copy)]
#[cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "only x86-64 has the older calls"))]
pub enum Clock {
    Seconds,
    Micros,
    Nanos,
}

#[derive(Clone, Copy)]
pub enum Syscall {
    Open {
        at: At,
        flags: i32,
        mode: u32,
    },
    MakeFolder {
        at: At,
        mode: u32,
    },
    MakeNode {
        at: At,
        mode: u32,
    },
    Symlink {
        target: u64,
        at: At,
    },
    Link {
        from: At,
        to: At,
        flags: i32,
    },
    Remove {
        at: At,
        flags: i32,
    },
    Rename {
        from: At,
        to: At,
        flags: u32,
    },
    Set(Object, Attribute),
    Bind {
        socket: i32,
        address: u64,
        length: usize,
    },
    Connect {
        socket: i32,
        address: u64,
        length: usize,
    },
    /// `pid` as `kill` takes it.
    Kill {
        pid: i32,
        signal: i32,
    },
    KillByDescriptor {
        pidfd: i32,
        signal: i32,
    },
    /// Signals, limits or will later signal the process or group with this id. Only the call's own may be.
    Touch {
        pid: i32,
    },
    /// The caller's umask, user or group is about to change.
    Become,
    ChangeRoot,
    /// Needs no look at the arguments. With no errno, it succeeds and does nothing.
    Answer(Option<Errno>),
}

impl Syscall {
    pub fn changes_files(&self) -> bool {
        match self {
            Open { flags, .. } => flags & (libc::O_ACCMODE | libc::O_CREAT | libc::O_TRUNC) != 0,
            MakeFolder { .. } | MakeNode { .. } | Symlink { .. } | Link { .. } | Remove { .. } | Rename { .. } => true,
            Set(..) => true,
            _ => false,
        }
    }
}

/// When a system call is trapped. Each `u8` is the index of an argument.
#[derive(Clone, Copy)]
pub enum When {
    Always,
    /// By its flags.
    Opens(u8),
    /// Its flags empty a file without opening it to write.
    Empties(u8),
    Has(u8, i32),
    Is(u8, u64),
    /// The first argument is the first value, and the second the second.
    Are(u64, u64),
    /// None of these arguments is 0.
    Given(&'static [u8]),
}

pub type Arguments = [u64; 6];

pub struct Trap {
    pub number: i64,
    pub when: When,
    pub decode: fn(&Arguments) -> Syscall,
}

const fn always(number: i64, decode: fn(&Arguments) -> Syscall) -> Trap {
    Trap { number, when: When::Always, decode }
}

fn at(dir: u64, path: u64) -> At {
    At { dir: dir as i32, path }
}

fn here(path: u64) -> At {
    At { dir: libc::AT_FDCWD, path }
}

fn followed(path: u64) -> Object {
    Object::Path(here(path), 0)
}

fn unfollowed(path: u64) -> Object {
    Object::Path(here(path), libc::AT_SYMLINK_NOFOLLOW)
}

fn extended(a: &Arguments) -> Attribute {
    Attribute::SetExtended { name: a[1], value: a[2], size: a[3] as usize, flags: a[4] as u32 }
}

fn missing(_: &Arguments) -> Syscall {
    Syscall::Answer(Some(Errno::NOSYS))
}

fn forbidden(_: &Arguments) -> Syscall {
    Syscall::Answer(Some(Errno::PERM))
}

use Attribute::{Length, Mode, Owner, RemoveExtended, Times};
use Object::Descriptor;
use Syscall::{Become, Link, MakeFolder, MakeNode, Open, Remove, Rename, Set, Symlink, Touch};

pub const FILES: &[Trap] = &[
    Trap {
        number: libc::SYS_openat,
        when: When::Opens(2),
        decode: |a| Open { at: at(a[0], a[1]), flags: a[2] as i32, mode: a[3] as u32 },
    },
    always(libc::SYS_mkdirat, |a| MakeFolder { at: at(a[0], a[1]), mode: a[2] as u32 }),
    always(libc::SYS_mknodat, |a| MakeNode { at: at(a[0], a[1]), mode: a[2] as u32 }),
    always(libc::SYS_symlinkat, |a| Symlink { target: a[0], at: at(a[1], a[2]) }),
    always(libc::SYS_linkat, |a| Link { from: at(a[0], a[1]), to: at(a[2], a[3]), flags: a[4] as i32 }),
    always(libc::SYS_unlinkat, |a| Remove { at: at(a[0], a[1]), flags: a[2] as i32 }),
    always(RENAMEAT, |a| Rename { from: at(a[0], a[1]), to: at(a[2], a[3]), flags: 0 }),
    always(libc::SYS_renameat2, |a| Rename { from: at(a[0], a[1]), to: at(a[2], a[3]), flags: a[4] as u32 }),
    always(libc::SYS_truncate, |a| Set(followed(a[0]), Length(a[1] as i64))),
    always(libc::SYS_fchmod, |a| Set(Descriptor(a[0] as i32), Mode(a[1] as u32))),
    always(libc::SYS_fchmodat, |a| Set(Object::Path(at(a[0], a[1]), 0), Mode(a[2] as u32))),
    always(FCHMODAT2, |a| Set(Object::Path(at(a[0], a[1]), a[3] as i32), Mode(a[2] as u32))),
    always(libc::SYS_fchown, |a| Set(Descriptor(a[0] as i32), Owner(a[1] as u32, a[2] as u32))),
    always(libc::SYS_fchownat, |a| Set(Object::Path(at(a[0], a[1]), a[4] as i32), Owner(a[2] as u32, a[3] as u32))),
    // Times that are set through a descriptor are let be: archivers set them on every file, and no bytes change.
    Trap {
        number: libc::SYS_utimensat,
        when: When::Given(&[1]),
        decode: |a| Set(Object::Path(at(a[0], a[1]), a[3] as i32), Times(a[2], Clock::Nanos)),
    },
    always(libc::SYS_setxattr, |a| Set(followed(a[0]), extended(a))),
    always(libc::SYS_lsetxattr, |a| Set(unfollowed(a[0]), extended(a))),
    always(libc::SYS_fsetxattr, |a| Set(Descriptor(a[0] as i32), extended(a))),
    always(libc::SYS_removexattr, |a| Set(followed(a[0]), RemoveExtended { name: a[1] })),
    always(libc::SYS_lremovexattr, |a| Set(unfollowed(a[0]), RemoveExtended { name: a[1] })),
    always(libc::SYS_fremovexattr, |a| Set(Descriptor(a[0] as i32), RemoveExtended { name: a[1] })),
    always(libc::SYS_bind, |a| Syscall::Bind { socket: a[0] as i32, address: a[1], length: a[2] as u32 as usize }),
    always(libc::SYS_connect, |a| Syscall::Connect {
        socket: a[0] as i32,
        address: a[1],
        length: a[2] as u32 as usize,
    }),
    always(libc::SYS_umask, |_| Become),
    always(libc::SYS_chroot, |_| Syscall::ChangeRoot),
    // The supervisor could no longer read the caller's paths.
    Trap {
        number: libc::SYS_prctl,
        when: When::Are(libc::PR_SET_DUMPABLE as u64, 0),
        decode: |_| Syscall::Answer(None),
    },
    // Were the supervisor killed, a listener of the call's own could let through what Landlock does not cover.
    Trap {
        number: libc::SYS_seccomp,
        when: When::Has(1, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER as i32),
        decode: |_| Syscall::Answer(Some(Errno::BUSY)),
    },
    // Its flags lie in memory, where a filter cannot see them. Programs fall back to `openat`.
    always(libc::SYS_openat2, missing),
    always(SETXATTRAT, missing),
    always(REMOVEXATTRAT, missing),
];

#[cfg(target_arch = "x86_64")]
pub const OLDER_FILES: &[Trap] = &[
    Trap {
        number: libc::SYS_open,
        when: When::Opens(1),
        decode: |a| Open { at: here(a[0]), flags: a[1] as i32, mode: a[2] as u32 },
    },
    always(libc::SYS_creat, |a| Open {
        at: here(a[0]),
        flags: libc::O_CREAT | libc::O_WRONLY | libc::O_TRUNC,
        mode: a[1] as u32,
    }),
    always(libc::SYS_mkdir, |a| MakeFolder { at: here(a[0]), mode: a[1] as u32 }),
    always(libc::SYS_mknod, |a| MakeNode { at: here(a[0]), mode: a[1] as u32 }),
    always(libc::SYS_symlink, |a| Symlink { target: a[0], at: here(a[1]) }),
    always(libc::SYS_link, |a| Link { from: here(a[0]), to: here(a[1]), flags: 0 }),
    always(libc::SYS_unlink, |a| Remove { at: here(a[0]), flags: 0 }),
    always(libc::SYS_rmdir, |a| Remove { at: here(a[0]), flags: libc::AT_REMOVEDIR }),
    always(libc::SYS_rename, |a| Rename { from: here(a[0]), to: here(a[1]), flags: 0 }),
    always(libc::SYS_chmod, |a| Set(followed(a[0]), Mode(a[1] as u32))),
    always(libc::SYS_chown, |a| Set(followed(a[0]), Owner(a[1] as u32, a[2] as u32))),
    always(libc::SYS_lchown, |a| Set(unfollowed(a[0]), Owner(a[1] as u32, a[2] as u32))),
    always(libc::SYS_utime, |a| Set(followed(a[0]), Times(a[1], Clock::Seconds))),
    always(libc::SYS_utimes, |a| Set(followed(a[0]), Times(a[1], Clock::Micros))),
    Trap {
        number: libc::SYS_futimesat,
        when: When::Given(&[1]),
        decode: |a| Set(Object::Path(at(a[0], a[1]), 0), Times(a[2], Clock::Micros)),
    },
];

#[cfg(not(target_arch = "x86_64"))]
pub const OLDER_FILES: &[Trap] = &[];

/// Trapped only for root, since nobody else can become another user.
pub const IDENTITY: &[Trap] = &[
    always(libc::SYS_setuid, |_| Become),
    always(libc::SYS_setgid, |_| Become),
    always(libc::SYS_setreuid, |_| Become),
    always(libc::SYS_setregid, |_| Become),
    always(libc::SYS_setresuid, |_| Become),
    always(libc::SYS_setresgid, |_| Become),
    always(libc::SYS_setfsuid, |_| Become),
    always(libc::SYS_setfsgid, |_| Become),
];

/// A later call of the same session lies in another Landlock domain, so these are trapped on every kernel.
pub const SIGNALS: &[Trap] = &[
    always(libc::SYS_kill, |a| Syscall::Kill { pid: a[0] as i32, signal: a[1] as i32 }),
    always(libc::SYS_pidfd_send_signal, |a| Syscall::KillByDescriptor { pidfd: a[0] as i32, signal: a[1] as i32 }),
    // A low limit on its time or files ends a process as well as a signal does.
    Trap { number: libc::SYS_prlimit64, when: When::Given(&[0, 2]), decode: |a| Touch { pid: a[0] as i32 } },
];

/// Trapped where Landlock does not hold signals in.
pub const OTHER_SIGNALS: &[Trap] = &[
    always(libc::SYS_tkill, |a| Touch { pid: a[0] as i32 }),
    always(libc::SYS_tgkill, |a| Touch { pid: a[0] as i32 }),
    always(libc::SYS_rt_sigqueueinfo, |a| Touch { pid: a[0] as i32 }),
    always(libc::SYS_rt_tgsigqueueinfo, |a| Touch { pid: a[0] as i32 }),
    Trap { number: libc::SYS_fcntl, when: When::Is(1, libc::F_SETOWN as u64), decode: |a| Touch { pid: a[2] as i32 } },
    Trap { number: libc::SYS_fcntl, when: When::Is(1, F_SETOWN_EX), decode: forbidden },
    Trap { number: libc::SYS_ioctl, when: When::Is(1, FIOSETOWN), decode: forbidden },
    Trap { number: libc::SYS_ioctl, when: When::Is(1, SIOCSPGRP), decode: forbidden },
];

/// The ways around a filter. They are closed with no supervisor too.
pub const WAYS_ROUND: &[Trap] = &[
    always(libc::SYS_io_uring_setup, missing),
    // These type into the terminal, for the person's shell to run afterwards.
    Trap { number: libc::SYS_ioctl, when: When::Is(1, libc::TIOCSTI as _), decode: forbidden },
    Trap { number: libc::SYS_ioctl, when: When::Is(1, libc::TIOCLINUX as _), decode: forbidden },
];

/// Closed where there is no supervisor, and Landlock does not cover it.
pub const TRUNCATION: &[Trap] = &[
    always(libc::SYS_truncate, forbidden),
    always(libc::SYS_openat2, forbidden),
    Trap { number: libc::SYS_openat, when: When::Empties(2), decode: forbidden },
    #[cfg(target_arch = "x86_64")]
    Trap { number: libc::SYS_open, when: When::Empties(1), decode: forbidden },
];

pub fn decode(number: i64, arguments: &Arguments) -> Syscall {
    let fits = |trap: &&Trap| match trap.when {
        When::Is(index, value) => trap.number == number && u64::from(arguments[usize::from(index)] as u32) == value,
        _ => trap.number == number,
    };
    let mut traps = [FILES, OLDER_FILES, IDENTITY, SIGNALS, OTHER_SIGNALS, WAYS_ROUND].into_iter().flatten();
    traps.find(fits).map_or(Syscall::Answer(Some(Errno::NOSYS)), |trap| (trap.decode)(arguments))
}
