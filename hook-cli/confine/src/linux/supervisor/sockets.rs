//! Unix sockets. The network is open, and so are the sockets that the agent session made. Others may be ways out.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io::Write;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use approvald_core::confinement;
use approvald_schema::confinement::Access;
use rustix::fs::{AtFlags, FileType, OFlags, StatxFlags};
use rustix::io::Errno;

use super::caller::Caller;
use super::locate::{Entry, Located};
use super::{Reply, Result, Supervisor, Waiting, Way, errno};
use crate::system::fence::{Fence, SCOPES_SOCKETS};
use crate::system::policy::{Change, Ruling};
use crate::system::{process, sys};

const UNIX: [u8; 2] = (libc::AF_UNIX as u16).to_ne_bytes();

enum Address<'a> {
    Path(&'a [u8]),
    /// With `@` for its first NUL.
    Abstract(PathBuf),
    /// Another family's, or a unix socket's with no name.
    Other,
}

/// The sockets that this call made. Those of the session's other calls are in a file of the home.
#[derive(Default)]
pub struct OwnSockets(HashSet<String>);

impl Supervisor<'_> {
    pub(super) fn bind(&mut self, caller: Caller, waiting: &Waiting, socket: i32, address: &[u8]) -> Result<Reply> {
        let mark = match Address::of(address) {
            // The fence lets the caller make no socket in any folder.
            Address::Other => return Ok(Reply::Continue),
            Address::Abstract(name) => {
                sys::bind(self.callers.borrow(caller, waiting, socket)?.as_fd(), address)?;
                mark_of_name(&name)
            }
            Address::Path(text) => {
                let socket = self.callers.borrow(caller, waiting, socket)?;
                let spelled = self.spelled(caller, libc::AT_FDCWD, text.to_vec())?;
                let Located::Entry(entry) = self.locate(caller, &spelled, false)? else { return Err(Errno::NOENT) };
                self.bind_to_path(caller, &socket, &entry, address)?;
                mark_of_file(&entry.hold()?)?
            }
        };
        self.callers.be_oneself();
        self.sockets.add(mark, &self.reporter.sockets_file());
        Ok(Reply::Done)
    }

    /// A program reads the address back, so it is bound as it was given. The thread that does so can make a socket
    /// only in the folder that was judged.
    fn bind_to_path(&mut self, caller: Caller, socket: &OwnedFd, entry: &Entry, address: &[u8]) -> Result<()> {
        if entry.found.is_some() {
            return Err(Errno::ADDRINUSE);
        }
        // Whoever may use a socket may make it, as ssh does to share a connection.
        let may_use = self.policy.has_leave_to_connect(&entry.path);
        if !may_use && self.permit(caller, entry, Change::Write)? == Way::Copy {
            return Err(Errno::ACCESS);
        }
        let fence = Fence::for_socket_in(entry.parent.as_fd()).map_err(errno)?;
        rustix::process::chdir(caller.link_to(libc::AT_FDCWD))?;
        let bound = self.callers.act_for(caller).and_then(|()| {
            let bind = || fence.close().map_err(errno).and_then(|()| sys::bind(socket.as_fd(), address));
            std::thread::scope(|scope| {
                let thread = std::thread::Builder::new().spawn_scoped(scope, bind).map_err(errno)?;
                thread.join().unwrap_or(Err(Errno::IO))
            })
        });
        rustix::process::chdir("/").and(bound)
    }

    pub(super) fn connect(
        &mut self,
        caller: Caller,
        waiting: &Waiting,
        socket: i32,
        address: Vec<u8>,
    ) -> Result<Reply> {
        let (address, held) = match Address::of(&address) {
            Address::Other if self.landlock >= SCOPES_SOCKETS => return Ok(Reply::Continue),
            // The caller could still turn it into a unix socket's address, and this fence would let that through.
            Address::Other => (address, None),
            Address::Abstract(name) => {
                let listed = std::fs::read("/proc/net/unix").map_err(errno)?;
                let line_end = [b" ", name.as_os_str().as_bytes(), b"\n"].concat();
                if !listed.windows(line_end.len()).any(|window| window == line_end) {
                    return Err(Errno::CONNREFUSED);
                }
                self.permit_connection(caller, &mark_of_name(&name), &name)?;
                (address, None)
            }
            Address::Path(text) => {
                let spelled = self.spelled(caller, libc::AT_FDCWD, text.to_vec())?;
                let Located::Entry(entry) = self.locate(caller, &spelled, true)? else {
                    return Err(Errno::CONNREFUSED);
                };
                let held = entry.hold()?;
                if !entry.is(FileType::Socket) {
                    return Err(Errno::CONNREFUSED);
                }
                rustix::fs::accessat(&entry.parent, entry.name(), rustix::fs::Access::WRITE_OK, AtFlags::EACCESS)?;
                self.permit_connection(caller, &mark_of_file(&held)?, &entry.path)?;
                ([&UNIX, format!("/proc/self/fd/{}\0", held.as_raw_fd()).as_bytes()].concat(), Some(held))
            }
        };
        if self.reporter.is_observing() {
            return Ok(Reply::Continue);
        }
        let socket = self.callers.borrow(caller, waiting, socket)?;
        let would_block = !rustix::fs::fcntl_getfl(&socket)?.contains(OFlags::NONBLOCK);
        self.callers.act_as_user_of(caller)?;
        let connect = move |_: &Waiting| {
            let connected = sys::connect(socket.as_fd(), &address);
            drop(held);
            connected.map(|()| Reply::Done)
        };
        if would_block { waiting.later(connect) } else { connect(waiting) }
    }

    fn permit_connection(&mut self, caller: Caller, mark: &str, name: &Path) -> Result<()> {
        if self.sockets.includes(mark, &self.reporter.sockets_file()) {
            return Ok(());
        }
        match self.policy.connect(name, &process::program(caller.0 as i32)) {
            Ruling::Allow => return Ok(()),
            Ruling::Excepted { .. } => {}
            ruling => self.refuse(caller, Access::Connect, name, &ruling)?,
        }
        // Whoever answers there is not confined, and may write anywhere for the caller.
        self.trace(Path::new("/"))
    }
}

impl<'a> Address<'a> {
    fn of(bytes: &'a [u8]) -> Self {
        match bytes.strip_prefix(&UNIX) {
            None | Some([]) => Self::Other,
            Some(name @ [0, ..]) => {
                let shown: Vec<u8> = name.iter().map(|byte| if *byte == 0 { b'@' } else { *byte }).collect();
                Self::Abstract(OsStr::from_bytes(&shown).into())
            }
            Some(path) => Self::Path(path.split(|byte| *byte == 0).next().unwrap_or_default()),
        }
    }
}

impl OwnSockets {
    /// If the file cannot be written, only this call knows the socket.
    fn add(&mut self, mark: String, shared: &Path) {
        let file =
            confinement::with_folder(shared, || File::options().append(true).create(true).mode(0o600).open(shared));
        _ = file.and_then(|mut file| file.write_all(format!("{mark}\n").as_bytes()));
        self.0.insert(mark);
    }

    fn includes(&self, mark: &str, shared: &Path) -> bool {
        self.0.contains(mark)
            || std::fs::read_to_string(shared).is_ok_and(|marks| marks.lines().any(|line| line == mark))
    }
}

fn mark_of_name(name: &Path) -> String {
    approvald_schema::Digest::of(name.as_os_str().as_bytes()).to_string()
}

/// An inode's number comes round again, and its time of birth does not.
fn mark_of_file(socket: &OwnedFd) -> Result<String> {
    let wanted = StatxFlags::INO | StatxFlags::BTIME | StatxFlags::MTIME;
    let stat = rustix::fs::statx(socket, "", AtFlags::EMPTY_PATH, wanted)?;
    let born = if stat.stx_mask & StatxFlags::BTIME.bits() != 0 { stat.stx_btime } else { stat.stx_mtime };
    Ok(format!("{}:{} {} {}.{}", stat.stx_dev_major, stat.stx_dev_minor, stat.stx_ino, born.tv_sec, born.tv_nsec))
}
