//! Makes the first approver's key and the recovery key.

use std::path::{Path, PathBuf};

use anyhow::Context;
use approvald_core::Home;
use ssh_key::getrandom::SysRng;
use ssh_key::rand_core::UnwrapErr;
use ssh_key::{Algorithm, LineEnding, PrivateKey};

use super::change::Change;

/// The recovery key's name, as a file and as an approver.
pub const RECOVERY: &str = "recovery";

pub fn recovery_path(home: &Home) -> PathBuf {
    home.keys().join(RECOVERY)
}

pub fn public_path(private: &Path) -> PathBuf {
    private.with_added_extension("pub")
}

/// Writes a new key and its `.pub` file, where there are none. Returns the key unlocked.
pub fn generate(path: &Path, name: &str, passphrase: Option<&str>) -> anyhow::Result<PrivateKey> {
    let mut key = PrivateKey::random(&mut UnwrapErr(SysRng), Algorithm::Ed25519)?;
    key.set_comment(name);
    let stored = passphrase.map_or_else(|| Ok(key.clone()), |passphrase| key.encrypt(&mut SysRng, passphrase))?;
    let public = key.public_key().to_openssh()? + "\n";
    for (path, text) in [(path.to_owned(), stored.to_openssh(LineEnding::LF)?.as_str()), (public_path(path), &public)] {
        let before = std::fs::read(&path).ok().filter(|_| text == public);
        Change { path, before, after: Some(text.into()), managed: false }.apply()?;
    }
    Ok(key)
}

/// 128 random bits that a person can copy onto paper.
pub fn recovery_passphrase() -> anyhow::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).context("the system has no random numbers to give")?;
    Ok(bytes.chunks(2).map(hex::encode).collect::<Vec<_>>().join("-"))
}
