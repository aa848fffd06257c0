//! `installed.json`: what `approvald setup` put where.

use std::io;
use std::path::PathBuf;

use approvald_schema::event::Host;
use serde::{Deserialize, Serialize};

use super::{Kind, Layer, Scope};
use crate::Home;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Installed {
    /// Of this file's format.
    pub version: u32,
    /// The hook's binary.
    pub hook: PathBuf,
    /// The folder below which the administrator-owned settings lie.
    pub root: PathBuf,
    pub service: Service,
    /// One for each file. A host has several if the person keeps several folders for it.
    pub hosts: Vec<InstalledHost>,
    /// The hosts whose shell calls are confined. Absent until the person has said yes or no.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confined: Option<Vec<Host>>,
}

/// What keeps the daemon running.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Service {
    Systemd { unit: PathBuf },
    Launchd { plist: PathBuf },
    Detached,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InstalledHost {
    pub host: Host,
    /// The settings file that holds the hook.
    pub file: PathBuf,
    pub managed: bool,
    /// The host's names for the events that the hook is registered for.
    pub events: Vec<String>,
    /// The files that setup created, which uninstall removes if nothing else is left in them.
    #[serde(default)]
    pub created: Vec<PathBuf>,
    #[serde(default)]
    pub added: Vec<Added>,
}

/// A setting that setup added beside the hook. Uninstall takes it out, unless the person has changed it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Added {
    pub file: PathBuf,
    /// Such as `features.hooks`.
    pub key: String,
    pub value: serde_json::Value,
}

impl InstalledHost {
    pub fn layer(&self) -> Layer {
        let scope = if self.managed { Scope::Managed } else { Scope::User };
        Layer { path: self.file.clone(), kind: Kind::of_target(self.host, self.managed), scope }
    }
}

impl Installed {
    pub const VERSION: u32 = 1;

    pub fn path(home: &Home) -> PathBuf {
        home.dir().join("installed.json")
    }

    pub fn confines(&self, host: Host) -> bool {
        self.confined.as_ref().is_some_and(|hosts| hosts.contains(&host))
    }

    /// `None` before the first setup, and after an uninstall.
    pub fn read(home: &Home) -> io::Result<Option<Self>> {
        let Some(bytes) = super::read(&Self::path(home))? else { return Ok(None) };
        let installed: Self = serde_json::from_slice(&bytes)?;
        if installed.version > Self::VERSION {
            return Err(io::Error::other("a later release of approvald wrote it"));
        }
        Ok(Some(installed))
    }
}
