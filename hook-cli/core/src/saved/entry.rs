//! One occasion on which work was saved.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use approvald_schema::hunk::Mode;
use approvald_schema::{Bytes, Digest, Time};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub v: u32,
    /// A digest of all but the time, so saving the same thing again only renews the entry.
    pub id: Digest,
    pub time: Time,
    pub cause: Cause,
    pub worktree: RawPath,
    /// The command, tool or decision that would have destroyed it.
    pub command: String,
    pub files: Vec<SavedFile>,
    pub tips: Vec<SavedTip>,
}

impl Entry {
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
