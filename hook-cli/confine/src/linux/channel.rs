//! What the wrapper, the supervisor and the command tell each other.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};

use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, SocketFlags, SocketType,
};
use rustix::process::WaitStatus;

use crate::CANNOT_RUN;

/// The supervisor's one message to the wrapper: how the command ended.
pub struct Ending {
    /// The exit code, or the signal.
    pub number: u8,
    pub is_signal: bool,
    /// The command left no process behind, so the supervisor ends too.
    pub is_last: bool,
}

impl Ending {
    pub const NOT_STARTED: Self = Self { number: CANNOT_RUN, is_signal: false, is_last: true };

    pub fn of(status: WaitStatus, is_last: bool) -> Self {
        let signal = status.terminating_signal();
        let number = signal.or(status.exit_status()).map_or(CANNOT_RUN, |number| number as u8);
        Self { number, is_signal: signal.is_some(), is_last }
    }

    pub fn send(&self, wrapper: &OwnedFd) {
        _ = rustix::net::send(wrapper, &[self.number, self.is_signal.into(), self.is_last.into()], SendFlags::NOSIGNAL);
    }

    pub fn receive(supervisor: &OwnedFd) -> Option<Self> {
        // A supervisor that ends with a signal of ours unread resets the connection. Its message is still there.
        let mut bytes = [0; 3];
        let mut read = || rustix::io::read(supervisor, &mut bytes);
        let is_whole = read().or_else(|_| read()) == Ok(3);
        is_whole.then_some(Self { number: bytes[0], is_signal: bytes[1] != 0, is_last: bytes[2] != 0 })
    }
}

pub fn pair() -> io::Result<(OwnedFd, OwnedFd)> {
    Ok(rustix::net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?)
}

/// Tells the command that the fence has all of its rules.
pub fn send_go_ahead(command: &OwnedFd) -> io::Result<()> {
    Ok(rustix::net::send(command, b"!", SendFlags::NOSIGNAL).map(drop)?)
}

pub fn await_go_ahead(supervisor: &OwnedFd) -> io::Result<()> {
    match rustix::io::retry_on_intr(|| rustix::io::read(supervisor, &mut [0]))? {
        0 => Err(io::Error::other("its supervisor has gone")),
        _ => Ok(()),
    }
}

pub fn send_listener(supervisor: &OwnedFd, listener: Option<&OwnedFd>) -> io::Result<()> {
    let descriptors: Vec<_> = listener.iter().map(AsFd::as_fd).collect();
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));
    rustix::net::sendmsg(supervisor, &[IoSlice::new(b"!")], &mut control, SendFlags::NOSIGNAL)?;
    Ok(())
}

pub fn receive_listener(command: &OwnedFd) -> io::Result<Option<OwnedFd>> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    rustix::net::recvmsg(command, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::CMSG_CLOEXEC)?;
    Ok(control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    }))
}
