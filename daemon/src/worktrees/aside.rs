//! A file that has been replaced, and that a program which had it open may still be writing.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::PathBuf;

#[derive(Debug)]
pub enum Aside {
    /// It has another name now, so it outlasts the daemon.
    Moved(PathBuf),
    /// It lies on another file system than that name, and lasts while this is open.
    Held(File),
}

impl Aside {
    /// For reading from its start.
    pub fn open(&self) -> io::Result<File> {
        match self {
            Self::Moved(path) => approvald_core::saved::open_regular(path),
            Self::Held(file) => file.try_clone().and_then(|mut file| file.rewind().map(|()| file)),
        }
    }

    /// Whether any program has it open for writing, if the system can tell.
    #[cfg(target_os = "linux")]
    #[expect(unsafe_code, reason = "libc is the only way to a lease")]
    pub fn is_being_written(&self) -> Option<bool> {
        use std::os::fd::AsRawFd;
        const F_SETSIG: libc::c_int = 10;
        let file = self.open().ok()?;
        // The kernel refuses a read lease on such a file. A lease that is broken sends a signal, so it gets one that
        // is ignored.
        // SAFETY: the descriptor is open, and these commands take plain integers.
        unsafe {
            libc::fcntl(file.as_raw_fd(), F_SETSIG, libc::SIGURG);
            if libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_RDLCK) != 0 {
                return (io::Error::last_os_error().raw_os_error() == Some(libc::EAGAIN)).then_some(true);
            }
            libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_UNLCK);
        }
        Some(false)
    }

    #[cfg(not(target_os = "linux"))]
    pub fn is_being_written(&self) -> Option<bool> {
        None
    }

    pub fn discard(self) {
        if let Self::Moved(path) = self {
            _ = fs::remove_file(path);
        }
    }
}
