//! One occasion on which work was saved.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use approvald_schema::event::Agent;
use approvald_schema::hunk::Mode;
use approvald_schema::{Bytes, Digest, Time};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub v: u32,
    /// A digest of all but the times, so saving the same thing again only renews the entry.
    pub id: Digest,
    pub time: Time,
    pub cause: Cause,
    pub worktree: RawPath,
    /// The command, tool or decision that would have destroyed it.
    pub command: String,
    pub files: Vec<SavedFile>,
    pub tips: Vec<SavedTip>,
    /// The folders that held the files, and empty ones that went with them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub folders: Vec<SavedFolder>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub committed: Vec<Committed>,
    /// By which the worktree is found again after it has been renamed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worktree_id: Option<FolderId>,
    /// Who made the call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<Agent>,
    /// When the call was let through, oldest first. Empty if it was only ever held.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ran: Vec<Time>,
}

impl Entry {
    /// Whether it holds more than a note of what git has.
    pub fn has_content(&self) -> bool {
        !self.files.is_empty() || !self.tips.is_empty()
    }

    pub(super) fn blobs(&self) -> impl Iterator<Item = Digest> {
        self.files.iter().map(|file| file.blob).chain(self.tips.iter().filter_map(|tip| tip.pack))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// A call was about to delete, revert or overwrite it.
    Discard,
    /// The tree guard put the earlier content back in its place.
    Breach,
    /// A person's decision, or `saved restore`, put something else in its place.
    Replaced,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SavedFile {
    pub path: RawPath,
    pub mode: Mode,
    pub size: u64,
    /// The SHA-256 of the content.
    pub blob: Digest,
    pub secret: bool,
    /// This is what git's index held, which differed from both the file and its last commit.
    pub staged: bool,
    /// The call may have left it alone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub guessed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SavedFolder {
    pub path: RawPath,
    pub mode: Mode,
    pub empty: bool,
}

/// Deleted files that were not copied, since a commit holds them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Committed {
    pub worktree: RawPath,
    /// Git's own folder, which may outlive the worktree.
    pub repository: RawPath,
    pub commit: String,
    /// The deleted files and folders.
    pub paths: Vec<RawPath>,
}

/// What stays the same of a folder when it is renamed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FolderId {
    pub device: u64,
    pub inode: u64,
    /// Where the file system records it.
    pub created: Option<Time>,
}

impl FolderId {
    pub fn of(dir: &Path) -> Option<Self> {
        let metadata = std::fs::symlink_metadata(dir).ok().filter(std::fs::Metadata::is_dir)?;
        let age = metadata.created().ok().and_then(|created| created.duration_since(UNIX_EPOCH).ok());
        Some(Self { device: metadata.dev(), inode: metadata.ino(), created: age.map(|age| Time(0).plus(age)) })
    }

    /// Inodes are used again and devices renumbered, so the time of creation decides where there is one.
    pub fn is_at(self, dir: &Path) -> bool {
        Self::of(dir).is_some_and(|found| {
            (found.inode, found.created) == (self.inode, self.created)
                && (self.created.is_some() || found.device == self.device)
        })
    }
}

/// Where a branch, tag or stash pointed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SavedTip {
    pub worktree: RawPath,
    pub reference: String,
    pub object: String,
    /// A git pack of what only this tip reached. Absent where the reflog keeps it.
    pub pack: Option<Digest>,
}

/// A path in JSON: a string, or `{"base64": …}` if it is not UTF-8.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RawPath(pub PathBuf);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Spelling {
    Text(String),
    Raw { base64: Bytes },
}

impl Serialize for RawPath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.to_str() {
            Some(text) => text.serialize(serializer),
            None => Spelling::Raw { base64: self.0.as_os_str().as_bytes().into() }.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for RawPath {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(match Spelling::deserialize(deserializer)? {
            Spelling::Text(text) => text.into(),
            Spelling::Raw { base64 } => OsString::from_vec(base64.0).into(),
        }))
    }
}
