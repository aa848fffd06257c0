//! Installing approvald on a machine, checking that it is on, and taking it off again.
//!
//! A [`plan`] says what the hosts' settings should become, for the [`hook`] as it is registered. [`rewrite`] turns
//! that into text that keeps the person's own layout, and a [`change`] writes it.

pub mod change;
pub mod confinement;
pub mod doctor;
pub mod git;
pub mod hook;
pub mod keys;
pub mod lasting;
pub mod links;
pub mod moved;
pub mod plan;
pub mod probe;
mod rewrite;
pub mod service;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use approvald_core::Home;
use approvald_core::settings::{self, Installed, Places};
use approvald_core::situation::file;
use approvald_schema::config::Config;
use approvald_schema::event::Host;

/// The hosts' folders, as a host started from this shell would find them.
pub fn places(user_home: &Path, root: &Path) -> Places {
    // Codex keys its trust by HOME as it is spelt, symlinks and all.
    let spelt = std::env::home_dir().filter(|dir| dir.is_absolute());
    Places::new(spelt.as_deref().unwrap_or(user_home), root, |name| std::env::var_os(name))
}

/// The hosts that have a folder in the person's home or a program on `PATH`. No program is started.
pub fn detect(places: &Places) -> Vec<Host> {
    let on_path = |host: Host| find_program(host.name()).is_some();
    let agent = |host: Host| host == Host::Cursor && find_program("cursor-agent").is_some();
    Host::ALL.into_iter().filter(|host| places.user_dir(*host).is_dir() || on_path(*host) || agent(*host)).collect()
}

pub fn find_program(name: &str) -> Option<PathBuf> {
    let runs =
        |path: &PathBuf| path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0);
    std::env::split_paths(&std::env::var_os("PATH")?)
        .filter(|dir| dir.is_absolute())
        .map(|dir| dir.join(name))
        .find(runs)
}

/// `config.toml` as it is on disk, which may be looser than what is in force.
pub fn config(home: &Home) -> anyhow::Result<Config> {
    let path = home.config();
    let bytes = settings::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let (config, _) =
        file::parse_user(&bytes.unwrap_or_default()).with_context(|| format!("cannot use {}", path.display()))?;
    Ok(config)
}

pub fn installed(home: &Home) -> anyhow::Result<Option<Installed>> {
    Installed::read(home).with_context(|| {
        format!("cannot read {}; remove it and run `approvald setup`", Installed::path(home).display())
    })
}

/// Replaces the record of what is installed, or with `None` removes it.
pub fn record(home: &Home, installed: Option<&Installed>) -> anyhow::Result<()> {
    let path = Installed::path(home);
    let after = installed.map(serde_json::to_string_pretty).transpose()?.map(|text| (text + "\n").into_bytes());
    change::Change { before: settings::read(&path)?, after, path, managed: false }.apply()
}

/// For settings files and service definitions, which hold only text.
fn text_of(path: &Path) -> anyhow::Result<&str> {
    let text = path.to_str().filter(|text| !text.contains(char::is_control));
    text.with_context(|| {
        format!("{} cannot be written in a settings file; choose a path of plain UTF-8 text", path.display())
    })
}
