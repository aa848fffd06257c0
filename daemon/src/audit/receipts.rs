//! Receipts in a repository. Each has a ref of its own, so any number of machines can push them without conflict.

use approvald_log::Receipt;
use approvald_schema::{Digest, Time};

use crate::git::Git;

pub const REFS: &str = "refs/approvald/receipts";
const FILE: &str = "receipt.json";

/// Returns the ref's name.
pub fn store(git: &Git, log: Digest, receipt: &Receipt) -> anyhow::Result<String> {
    let json = serde_json::to_vec(receipt)?;
    let name = format!("{REFS}/{}/{}", log.short(), Digest::of(&json).short());
    // With a fixed date, one receipt is one commit in every clone.
    git.text(&["update-ref", &name, &git.commit_file(FILE, &json, None, Time(0))?])?;
    Ok(name)
}

pub fn names(git: &Git) -> anyhow::Result<Vec<String>> {
    Ok(git.text(&["for-each-ref", "--format=%(refname)", REFS])?.lines().map(str::to_owned).collect())
}

pub fn read(git: &Git, name: &str) -> anyhow::Result<Vec<u8>> {
    git.blob(&format!("{name}:{FILE}"))
}
