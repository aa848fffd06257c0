//! The calling side of the daemon's socket.

use std::fs::File;
use std::io::{self, IoSlice, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use approvald_schema::wire::{self, Answer, FrameError, Query};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::Access;
use rustix::net::{AddressFamily, SocketAddrUnix, SocketType};
use serde::de::DeserializeOwned;

use crate::Home;

/// What a command waits for an answer that needs no person.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the daemon is not running ({why}); start it with `approvald setup` or `approvald serve`")]
    Down { socket: PathBuf, why: String },
    #[error("the daemon did not answer in time; see `approvald doctor`")]
    Silent,
    #[error("the connection to the daemon broke ({0}); see `approvald status`")]
    Broken(#[from] io::Error),
    #[error(transparent)]
    Frame(#[from] FrameError),
    #[error("the daemon's answer cannot be read ({0}); install both binaries from one release")]
    Garbled(#[from] serde_json::Error),
    /// The daemon's own message.
    #[error("{0}")]
    Declined(String),
}

/// One query and its answer.
pub fn ask<T: DeserializeOwned>(home: &Home, query: &Query) -> Result<T, Error> {
    let deadline = Instant::now() + PATIENCE;
    Connection::send(home, query, None, deadline)?.answer(Some(deadline))
}

/// An address for the socket that fits `sun_path` however long the home's path is. Hold the file while using it.
pub fn socket_address(home: &Home) -> io::Result<(PathBuf, Option<File>)> {
    let socket = home.socket();
    if socket.as_os_str().len() < 100 || cfg!(not(target_os = "linux")) {
        return Ok((socket, None));
    }
    let dir = File::open(home.dir())?;
    Ok((Home::new(format!("/proc/self/fd/{}", dir.as_raw_fd())).socket(), Some(dir)))
}

/// A query that has been sent. No step blocks past its deadline, even if the daemon is stopped.
pub struct Connection(UnixStream);

impl Connection {
    /// `event` is the host's payload that goes with [`Query::Event`].
    pub fn send(home: &Home, query: &Query, event: Option<&[u8]>, deadline: Instant) -> Result<Self, Error> {
        let connection = Self(connect(home, deadline)?);
        let query = serde_json::to_vec(query)?;
        let (first, second) = (wire::header(query.len())?, wire::header(event.map_or(0, <[u8]>::len))?);
        let mut slices = [&first, query.as_slice(), &second, event.unwrap_or_default()].map(IoSlice::new);
        let mut rest = if event.is_some() { &mut slices[..] } else { &mut slices[..2] };
        while !rest.is_empty() {
            match (&connection.0).write_vectored(rest) {
                Ok(written) => IoSlice::advance_slices(&mut rest, written),
                Err(error) => connection.wait_out(error, PollFlags::OUT, Some(deadline))?,
            }
        }
        Ok(connection)
    }

    /// The next answer. A held call gets two: see [`wire::Need::Decision`].
    pub fn answer<T: DeserializeOwned>(&mut self, deadline: Option<Instant>) -> Result<T, Error> {
        let mut header = [0; 8];
        self.fill(&mut header, deadline)?;
        let mut body = vec![0; wire::frame_len(header)?];
        self.fill(&mut body, deadline)?;
        serde_json::from_slice::<Answer<T>>(&body)?.map_err(Error::Declined)
    }

    fn fill(&self, mut buffer: &mut [u8], deadline: Option<Instant>) -> Result<(), Error> {
        while !buffer.is_empty() {
            match (&self.0).read(buffer) {
                Ok(0) => return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into()),
                Ok(read) => buffer = &mut buffer[read..],
                Err(error) => self.wait_out(error, PollFlags::IN, deadline)?,
            }
        }
        Ok(())
    }

    /// Waits until the socket is ready, if `error` says only that it was not.
    fn wait_out(&self, error: io::Error, ready: PollFlags, deadline: Option<Instant>) -> Result<(), Error> {
        if !matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) {
            return Err(error.into());
        }
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let timeout = left.and_then(|left| Timespec::try_from(left).ok());
        match rustix::event::poll(&mut [PollFd::new(&self.0, ready)], timeout.as_ref()) {
            Ok(0) => Err(Error::Silent),
            Ok(_) | Err(rustix::io::Errno::INTR) => Ok(()),
            Err(errno) => Err(io::Error::from(errno).into()),
        }
    }
}

impl AsFd for Connection {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

fn connect(home: &Home, deadline: Instant) -> Result<UnixStream, Error> {
    let attempt = || -> io::Result<UnixStream> {
        let (path, _dir) = socket_address(home)?;
        let stream = UnixStream::from(rustix::net::socket(AddressFamily::UNIX, SocketType::STREAM, None)?);
        rustix::io::fcntl_setfd(&stream, rustix::io::FdFlags::CLOEXEC)?;
        // A blocking connect would wait for ever on the full backlog of a stopped daemon.
        stream.set_nonblocking(true)?;
        rustix::net::connect(&stream, &SocketAddrUnix::new(path)?)?;
        Ok(stream)
    };
    loop {
        match attempt() {
            Ok(stream) => return Ok(stream),
            Err(cause) if cause.kind() != io::ErrorKind::WouldBlock => {
                return Err(Error::Down { socket: home.socket(), why: why_down(home, &cause) });
            }
            Err(_) if Instant::now() >= deadline => return Err(Error::Silent),
            Err(_) => std::thread::sleep(Duration::from_millis(5)),
        }
    }
}

fn why_down(home: &Home, cause: &io::Error) -> String {
    match (rustix::fs::access(home.dir(), Access::WRITE_OK), std::fs::read_to_string(home.failure())) {
        (Err(errno), _) => format!("it cannot write to {}: {}", home.dir().display(), io::Error::from(errno)),
        (_, Ok(failure)) if !failure.is_empty() => format!("its last start failed: {failure}"),
        _ => format!("{}: {cause}", home.socket().display()),
    }
}
