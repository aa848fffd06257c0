//! Which content of a protected file git may bring back without a question.

use std::path::{Path, PathBuf};

use anyhow::Result;
use approvald_schema::Digest;
use serde::{Deserialize, Serialize};

use super::memory::Fact;
use super::snapshot::Snapshot;
use super::tree::Tree;

/// Whether some content of a file was accounted for, or was found in a breach and never approved.
#[derive(Serialize, Deserialize)]
pub struct Accounted(bool);

impl Fact for Accounted {
    const KIND: &'static str = "content";
}

/// By the file's name, since worktrees share their content.
fn key(path: &Path, content: Digest) -> PathBuf {
    Path::new(&content.to_string()).join(path.file_name().unwrap_or_default())
}

/// `None` if the content has not been seen.
pub fn get(tree: &Tree, path: &Path, content: Digest) -> Result<Option<bool>> {
    Ok(tree.memory.get(key(path, content))?.map(|Accounted(accounted)| accounted))
}

/// Once accounted for, it stays so.
pub fn trust(tree: &Tree, path: &Path, content: Option<&Snapshot>) -> Result<()> {
    match content.filter(|_| tree.is_protected(path)) {
        Some(content) => tree.memory.put(key(path, content.version.digest), &Accounted(true)),
        None => Ok(()),
    }
}

/// Has no effect on content that has been seen.
pub fn presume(tree: &Tree, path: &Path, content: Option<&Snapshot>, accounted: bool) -> Result<()> {
    match content.filter(|_| tree.is_protected(path)).map(|content| content.version.digest) {
        Some(digest) if get(tree, path, digest)?.is_none() => tree.memory.put(key(path, digest), &Accounted(accounted)),
        _ => Ok(()),
    }
}
