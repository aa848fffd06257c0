//! Who is at the other end of a connection.

use std::io;

use tokio::net::UnixStream;

pub struct Peer {
    pub uid: u32,
    /// macOS no longer tells it once the client has closed its socket, as a hook does that awaits no reply.
    pub pid: Option<u32>,
}

impl Peer {
    pub fn of(stream: &UnixStream) -> io::Result<Self> {
        match stream.peer_cred() {
            Ok(peer) => Ok(Self { uid: peer.uid(), pid: peer.pid().and_then(|pid| pid.try_into().ok()) }),
            Err(_) => Ok(Self { uid: uid_at_connecting(stream)?, pid: None }),
        }
    }
}

#[cfg(target_os = "linux")]
fn uid_at_connecting(stream: &UnixStream) -> io::Result<u32> {
    Ok(rustix::net::sockopt::socket_peercred(stream)?.uid.as_raw())
}

#[cfg(not(target_os = "linux"))]
#[expect(unsafe_code, reason = "libc is the only way to getpeereid")]
fn uid_at_connecting(stream: &UnixStream) -> io::Result<u32> {
    let (mut uid, mut gid) = (0, 0);
    // SAFETY: the descriptor is open, and both pointers are to integers that outlive the call.
    match unsafe { libc::getpeereid(std::os::fd::AsRawFd::as_raw_fd(stream), &raw mut uid, &raw mut gid) } {
        0 => Ok(uid),
        _ => Err(io::Error::last_os_error()),
    }
}
