//! Keeps two calls in one workspace from outwitting each other's supervisor.
//!
//! One could fill a folder while the other moves it to where files are guarded, or swap a file for a link to a
//! guarded one, and each step would look harmless. So each change holds the workspace's lock from before its path is
//! looked up until it is made.

use std::cell::OnceCell;
use std::fs::File;
use std::path::PathBuf;

use approvald_core::confinement;
use rustix::fs::{FlockOperation, flock};

pub struct Turns {
    path: PathBuf,
    /// `None` inside if the home cannot be written, as in a host's own sandbox.
    file: OnceCell<Option<File>>,
    is_held: bool,
}

impl Turns {
    pub fn new(path: PathBuf) -> Self {
        Self { path, file: OnceCell::new(), is_held: false }
    }

    pub fn take(&mut self) {
        self.lock(FlockOperation::LockExclusive);
    }

    pub fn release(&mut self) {
        if self.is_held {
            self.lock(FlockOperation::Unlock);
        }
    }

    fn lock(&mut self, operation: FlockOperation) {
        let open = || File::options().append(true).create(true).open(&self.path);
        if let Some(file) = self.file.get_or_init(|| confinement::with_folder(&self.path, open).ok()) {
            _ = rustix::io::retry_on_intr(|| flock(file, operation));
            self.is_held = operation != FlockOperation::Unlock;
        }
    }
}
