//! Where approvald keeps its files.

use std::path::{Path, PathBuf};

/// The folder given by `--home`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Home(PathBuf);

impl Home {
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self(dir.into())
    }

    /// The platform's usual place. `XDG_*` variables are not read, since a project can set them for the hook.
    pub fn usual(user_home: &Path) -> Self {
        let below =
            if cfg!(target_os = "macos") { "Library/Application Support/approvald" } else { ".local/share/approvald" };
        Self(user_home.join(below))
    }

    pub fn dir(&self) -> &Path {
        &self.0
    }

    pub fn config(&self) -> PathBuf {
        self.0.join("config.toml")
    }

    pub fn database(&self) -> PathBuf {
        self.0.join("approvald.db")
    }

    /// The daemon's signing key and its other secrets.
    pub fn keys(&self) -> PathBuf {
        self.0.join("keys")
    }

    pub fn socket(&self) -> PathBuf {
        self.0.join("approvald.sock")
    }

    /// Holds the reason why the daemon last failed to start, until a start succeeds.
    pub fn failure(&self) -> PathBuf {
        self.0.join("failed")
    }

    /// A symlink to the git that setup found.
    pub fn git(&self) -> PathBuf {
        self.0.join("git")
    }

    /// What the daemon publishes for the hook to read.
    pub fn state(&self) -> PathBuf {
        self.0.join("state")
    }

    /// Work that would otherwise have been lost.
    pub fn saved(&self) -> PathBuf {
        self.0.join("saved")
    }
}
