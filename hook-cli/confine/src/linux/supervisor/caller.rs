//! The thread that waits in a trapped call: its memory, its descriptors and who it is.

use std::collections::HashMap;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;

use rustix::fs::Mode;
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags};

use super::{Result, Waiting};
use crate::system::sys;

const PATH_MAX: usize = 4096;

/// Most paths are shorter, and reading less is quicker.
const FIRST_READ: usize = 256;

/// Thread ids come round again, so few are remembered.
const MOST_REMEMBERED: usize = 128;

/// A thread's id.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Caller(pub u32);

#[derive(Clone, Copy)]
pub struct Identity {
    pub process: i32,
    pub umask: u32,
    user: u32,
    group: u32,
    /// How many pid namespaces it is seen in.
    pub depth: usize,
}

pub struct Callers {
    known: HashMap<Caller, Identity>,
    is_root: bool,
    own_group: u32,
    is_someone_else: bool,
    umask: Option<u32>,
    has_other_roots: bool,
}

/// Whether a supervisor could read its callers' memory and borrow their sockets. A container's own filter, a host's
/// sandbox or Yama may forbid either.
pub fn can_see_callers() -> bool {
    let (this, byte) = (rustix::process::getpid(), 0u8);
    let reads = Caller(this.as_raw_pid() as u32).fill(std::ptr::from_ref(&byte) as u64, &mut [0]).is_ok();
    let borrows = rustix::process::pidfd_open(this, PidfdFlags::empty())
        .and_then(|process| rustix::process::pidfd_getfd(&process, process.as_raw_fd(), PidfdGetfdFlags::empty()));
    let yama_allows = match std::fs::read("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default().first() {
        Some(b'2') => rustix::process::geteuid().is_root(),
        scope => scope != Some(&b'3'),
    };
    reads && borrows.is_ok() && yama_allows
}

impl Caller {
    /// The string at `address`, without its NUL.
    pub fn text(self, address: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while bytes.len() < PATH_MAX {
            // A read that crosses into an unmapped page may fail whole.
            let (start, from) = (bytes.len(), address.wrapping_add(bytes.len() as u64));
            let in_page = PATH_MAX - (from % PATH_MAX as u64) as usize;
            bytes.resize(start + in_page.min(if start == 0 { FIRST_READ } else { PATH_MAX - start }), 0);
            self.fill(from, &mut bytes[start..])?;
            if let Some(end) = bytes[start..].iter().position(|byte| *byte == 0) {
                bytes.truncate(start + end);
                return Ok(bytes);
            }
        }
        Err(Errno::NAMETOOLONG)
    }

    pub fn fill(self, address: u64, buffer: &mut [u8]) -> Result<()> {
        if buffer.is_empty() || sys::read_memory(self.0, address, buffer)? == buffer.len() {
            Ok(())
        } else {
            Err(Errno::FAULT)
        }
    }

    /// A socket's address.
    pub fn address(self, address: u64, length: usize) -> Result<Vec<u8>> {
        if length > size_of::<libc::sockaddr_storage>() {
            return Err(Errno::INVAL);
        }
        let mut bytes = vec![0; length];
        self.fill(address, &mut bytes).map(|()| bytes)
    }

    /// The link in `/proc` to one of its descriptors, or to its current folder.
    pub fn link_to(self, descriptor: i32) -> String {
        match descriptor {
            libc::AT_FDCWD => format!("/proc/{}/cwd", self.0),
            _ => format!("/proc/{}/fd/{descriptor}", self.0),
        }
    }
}

impl Callers {
    pub fn new() -> Self {
        Self {
            known: HashMap::new(),
            is_root: rustix::process::geteuid().is_root(),
            own_group: rustix::process::getegid().as_raw(),
            is_someone_else: false,
            umask: None,
            has_other_roots: false,
        }
    }

    pub fn forget(&mut self) {
        self.known.clear();
    }

    pub fn expect_other_roots(&mut self) {
        self.has_other_roots = true;
    }

    /// Whether its paths start somewhere else than the supervisor's.
    pub fn has_other_root(&self, caller: Caller) -> bool {
        let root = || std::fs::read_link(format!("/proc/{}/root", caller.0));
        self.has_other_roots && !root().is_ok_and(|root| root == Path::new("/"))
    }

    pub fn identity(&mut self, caller: Caller) -> Result<Identity> {
        if let Some(identity) = self.known.get(&caller) {
            return Ok(*identity);
        }
        if self.known.len() >= MOST_REMEMBERED {
            self.known.clear();
        }
        let identity = Identity::of(caller.0).ok_or(Errno::SRCH)?;
        self.known.insert(caller, identity);
        Ok(identity)
    }

    /// Takes on the caller's umask, and its user if this is root's call. Do it once policy has had its say.
    pub fn act_for(&mut self, caller: Caller) -> Result<()> {
        let identity = self.identity(caller)?;
        if self.umask.replace(identity.umask) != Some(identity.umask) {
            rustix::process::umask(Mode::from_raw_mode(identity.umask));
        }
        if self.is_root && (identity.user, identity.group) != (0, self.own_group) {
            self.is_someone_else = true;
            sys::act_as(identity.user, identity.group)?;
        }
        Ok(())
    }

    /// The same for what makes no file, and so needs no umask.
    pub fn act_as_user_of(&mut self, caller: Caller) -> Result<()> {
        if self.is_root { self.act_for(caller) } else { Ok(()) }
    }

    pub fn be_oneself(&mut self) {
        if std::mem::take(&mut self.is_someone_else) {
            _ = sys::act_as(0, self.own_group);
        }
    }

    /// A second descriptor for what the caller has open as `number`.
    pub fn borrow(&mut self, caller: Caller, waiting: &Waiting, number: i32) -> Result<OwnedFd> {
        let process = Pid::from_raw(self.identity(caller)?.process).ok_or(Errno::SRCH)?;
        let process = rustix::process::pidfd_open(process, PidfdFlags::empty())?;
        // While it waits, its id cannot have gone to another process.
        if !waiting.is_still_there() {
            return Err(Errno::SRCH);
        }
        rustix::process::pidfd_getfd(process, number, PidfdGetfdFlags::empty())
    }
}

impl Identity {
    pub fn of(thread: u32) -> Option<Self> {
        let bytes = std::fs::read(format!("/proc/{thread}/status")).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        let values = |key: &str| Some(text.lines().find_map(|line| line.strip_prefix(key))?.split_whitespace());
        Some(Self {
            process: values("Tgid:")?.next()?.parse().ok()?,
            umask: u32::from_str_radix(values("Umask:")?.next()?, 8).ok()?,
            // The last of the four is the one that files are checked against.
            user: values("Uid:")?.last()?.parse().ok()?,
            group: values("Gid:")?.last()?.parse().ok()?,
            depth: values("NSpid:").map_or(1, Iterator::count),
        })
    }
}
