//! Makes folders, and tells files apart without holding them in memory.

use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use approvald_schema::Digest;
use approvald_schema::hunk::Mode;
use sha2::{Digest as _, Sha256};

use super::Worktrees;
use super::files::about;

impl Worktrees {
    /// Makes one folder, with no more than the permissions of `mode`. A symlink among those above it is an error.
    pub fn make_folder(&self, path: &Path, mode: Mode) -> io::Result<()> {
        let made = match self.resolve(path) == path {
            true => DirBuilder::new().mode(mode.0 & 0o777).create(path),
            false => Err(io::Error::other("a folder above it is a symlink")),
        };
        made.map_err(|error| about("make the folder", path, &error))
    }

    pub fn set_folder_mode(&self, path: &Path, mode: Mode) -> io::Result<()> {
        let set = fs::set_permissions(path, Permissions::from_mode(mode.0 & 0o7777));
        set.map_err(|error| about("set the mode of", path, &error))
    }

    /// The SHA-256 of a file of any size, or of a symlink's target.
    pub fn content_digest(&self, path: &Path) -> io::Result<Option<Digest>> {
        let digest = match self.stat(path)? {
            None => return Ok(None),
            Some(found) if found.is_symlink() => fs::read_link(path).map(|to| Digest::of(to.as_os_str().as_bytes())),
            Some(found) if found.is_dir() => Err(ErrorKind::IsADirectory.into()),
            Some(_) => approvald_core::saved::open_regular(path).and_then(digest_of),
        };
        digest.map(Some).map_err(|error| about("read", path, &error))
    }
}

fn digest_of(mut content: impl Read) -> io::Result<Digest> {
    let (mut hasher, mut buffer) = (Sha256::new(), vec![0; 1 << 16]);
    while let read @ 1.. = content.read(&mut buffer)? {
        hasher.update(&buffer[..read]);
    }
    Ok(Digest(hasher.finalize().into()))
}
