//! What is at a guarded path at one moment.

use std::fs::Metadata;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use approvald_core::file_time::changed_at;
use approvald_schema::hunk::{FileData, Mode};
use approvald_schema::{Digest, Time};
use serde::{Deserialize, Serialize};

use crate::worktrees::Worktrees;

/// Larger content is put to a person as a whole, and enters the log by its digest.
const MAX_SHOWN: usize = 1 << 20;

/// Equal versions are equal files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version {
    /// Of the content. For a pipe, a device or a file too large to read, of its attributes.
    pub digest: Digest,
    pub mode: Mode,
    pub size: u64,
}

impl Version {
    pub fn of(data: &FileData) -> Self {
        Self { digest: Digest::of(&data.bytes), mode: data.mode, size: data.bytes.len() as u64 }
    }
}

#[derive(Clone, Debug)]
pub struct Snapshot {
    pub version: Version,
    /// Absent where the content is not kept.
    pub data: Option<FileData>,
}

impl From<FileData> for Snapshot {
    fn from(data: FileData) -> Self {
        Self { version: Version::of(&data), data: Some(data) }
    }
}

impl Snapshot {
    /// `None` if nothing or a folder is there, or if the path now leads through a symlink to somewhere else.
    pub fn take(worktrees: &Worktrees, path: &Path) -> io::Result<Option<Self>> {
        if path.parent().is_some_and(|parent| worktrees.resolve(parent) != parent) {
            return Ok(None);
        }
        Self::take_in_place(worktrees, path)
    }

    /// For a path whose folders are known to be real ones.
    pub fn take_in_place(worktrees: &Worktrees, path: &Path) -> io::Result<Option<Self>> {
        match worktrees.read(path) {
            Ok(data) => Ok(data.map(|data| Self::from(data).for_keeping(path))),
            Err(error) if error.kind() == ErrorKind::IsADirectory => Ok(None),
            Err(error) if matches!(error.kind(), ErrorKind::FileTooLarge | ErrorKind::InvalidInput) => {
                Ok(worktrees.stat(path)?.map(|found| {
                    // The change time, unlike the modification time, cannot be set back.
                    let changed = if found.is_file() { (found.ctime(), found.ctime_nsec()) } else { (0, 0) };
                    let digest = Digest::of(format!("{} {changed:?}", found.ino()));
                    Self { version: Version { digest, mode: Mode(found.mode()), size: found.len() }, data: None }
                }))
            }
            Err(error) => Err(error),
        }
    }

    /// A private key is known by its digest alone.
    pub fn for_keeping(self, path: &Path) -> Self {
        Self { data: self.data.filter(|data| !is_private_key(path, &data.bytes)), ..self }
    }

    pub fn is_shown_whole(&self) -> bool {
        self.data.as_ref().is_some_and(|data| data.bytes.len() <= MAX_SHOWN)
    }

    /// What a person and the log see: the content, or a line that stands for it.
    pub fn shown(&self) -> FileData {
        if self.is_shown_whole() { self.whole() } else { self.stand_in() }
    }

    /// The content however large, or the line that stands for it where it is not kept.
    pub fn whole(&self) -> FileData {
        self.data.clone().unwrap_or_else(|| self.stand_in())
    }

    fn stand_in(&self) -> FileData {
        let Version { digest, mode, size } = self.version;
        FileData { bytes: format!("(content not shown: {size} bytes, fingerprint {digest})\n").into(), mode }
    }
}

pub fn version(snapshot: Option<&Snapshot>) -> Option<Version> {
    snapshot.map(|snapshot| snapshot.version)
}

/// The content of a file, or of its absence, if that is known.
pub fn content(snapshot: Option<&Snapshot>) -> Option<Option<&FileData>> {
    snapshot.map_or(Some(None), |snapshot| snapshot.data.as_ref().map(Some))
}

fn is_private_key(path: &Path, bytes: &[u8]) -> bool {
    let first = bytes.split(|byte| *byte == b'\n').next().unwrap_or_default().trim_ascii();
    let armoured = first.starts_with(b"-----BEGIN") && memchr::memmem::find(first, b"PRIVATE KEY").is_some();
    let named = path.parent().is_some_and(|parent| parent.ends_with(".ssh"))
        && path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"id_"))
        && path.extension().is_none_or(|ending| ending != "pub");
    armoured || named || first.starts_with(b"PuTTY-User-Key-File")
}

/// The attributes that any change to a file or folder moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    inode: u64,
    changed: (i64, i64),
}

impl Stamp {
    /// `None` while the change time is so recent that a file system's coarse clock could hide a further change.
    pub fn of(found: &Metadata) -> Option<Self> {
        let settled = Time::now().0.abs_diff(changed_at(found).0) > 2000;
        settled.then(|| Self { inode: found.ino(), changed: (found.ctime(), found.ctime_nsec()) })
    }
}
