//! The hosts' settings files, read for what they mean to the hook.
//!
//! [`Places`] says where the files are, a [`Document`] is one of them parsed, an [`Entry`] is the hook as it is
//! registered there, and [`Installed`] is what `approvald setup` says that it wrote.

mod claude_schema;
pub mod codex;
mod document;
mod entry;
mod harmless;
mod installed;
mod places;
pub mod portable;
mod switches;
#[cfg(test)]
mod tests;
mod wrapper;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use approvald_classifier::paths::resolve;
use approvald_schema::event::Host;

pub use self::document::{Document, Syntax, Unreadable, read};
pub use self::entry::{Entry, HOOK_NAME, HOOK_PROGRAM, Position, WAKE_FIELD};
pub use self::installed::{Added, Installed, InstalledHost, Service};
pub use self::places::{Kind, Layer, PROJECT_FILES, Places, Scope};
pub use self::switches::Switch;
pub use self::wrapper::removes_wrapper;

/// How the change from `before` to `after` of the file at `path` switches the hook off, if it does.
pub fn switches_off(path: &Path, before: Option<&[u8]>, after: Option<&[u8]>) -> Option<String> {
    let kind = Kind::of(path).or_else(|| Kind::of_content(before?))?;
    if kind == Kind::OpenCodePlugin {
        return (before.is_some() && before != after).then(|| "it changes or removes approvald's plugin".to_owned());
    }
    let after = Document::parse(kind, after.unwrap_or_default());
    // A file that the host could not load switched nothing, and held no hook that could be lost.
    let before = Document::parse(kind, before.unwrap_or_default()).unwrap_or_else(|_| Document::empty(kind));
    let trusted = codex::trusted_in(&before);
    let entries = if before.schema_error().is_none() { before.entries() } else { Vec::new() };
    let after = match after {
        Ok(after) => after,
        Err(_) if entries.is_empty() && trusted.is_empty() => return None,
        Err(error) => return Some(format!("{} cannot read it any more ({error})", kind.host())),
    };
    let known = before.switches();
    if let Some(switch) = after.switches().into_iter().find(|switch| !known.contains(switch)) {
        return Some(format!("it sets {}", switch.setting));
    }
    if let Some((_, entry)) = trusted.iter().find(|(file, entry)| codex::distrust(&after, file, entry).is_some()) {
        return Some(format!("it takes Codex's trust from approvald's {} hook", entry.event));
    }
    if let Some(error) = after.schema_error().filter(|_| !entries.is_empty()) {
        return Some(format!("{error}, which makes {} drop the file's hooks", kind.host()));
    }
    let now = after.entries();
    let lost = entries.iter().find(|entry| !now.iter().any(|other| other.does_the_work_of(entry)))?;
    Some(format!("it removes or weakens approvald's {} hook", lost.event))
}

/// Whether `path` is a host's settings file and the change is the kind that a host makes by itself.
pub fn is_harmless(path: &Path, before: Option<&[u8]>, after: Option<&[u8]>) -> bool {
    let Some(kind) = Kind::of(path).or_else(|| Kind::of_content(before?)) else { return false };
    let parse = |bytes: Option<&[u8]>| Document::parse(kind, bytes.unwrap_or_default());
    matches!((parse(before), parse(after)), (Ok(before), Ok(after)) if harmless::change(&before, &after))
        && switches_off(path, before, after).is_none()
}

/// Why a running Claude Code should not load the settings file at `path` as it now is, if it should not.
pub fn blocks_reload(home: &crate::Home, path: &Path) -> Option<String> {
    let installed = Installed::read(home).ok().flatten();
    let claude = || installed.iter().flat_map(|installed| &installed.hosts).filter(|one| one.host == Host::Claude);
    let holds_hook = claude().find(|claude| same_file(&claude.file, path));
    let document = match Document::load(Kind::Claude, path) {
        Ok(document) => document,
        Err(error) => return holds_hook.map(|_| format!("it cannot be read ({error})")),
    };
    let managed = claude().any(|claude| claude.managed);
    let stops = |switch: &Switch| switch.stops(Host::Claude, managed, places::is_managed(path));
    if let Some(switch) = document.switches().into_iter().find(stops) {
        return Some(format!("it sets {}", switch.setting));
    }
    let Some(claude) = holds_hook else { return document.unwraps(home, path) };
    if let Some(error) = document.schema_error() {
        return Some(format!("{error}, which makes Claude Code drop the file's hooks"));
    }
    let entries = document.entries();
    let sound = |event: &String| {
        let ours = |entry: &&Entry| entry.home().is_some_and(|dir| same_file(dir, home.dir()));
        let runs =
            |entry: &Entry| installed.as_ref().is_some_and(|installed| same_file(entry.program(), &installed.hook));
        entries.iter().filter(ours).any(|entry| entry.event == *event && runs(entry) && entry.flaw().is_none())
    };
    let lost = claude.events.iter().find(|event| !sound(event));
    lost.map(|lost| format!("it removes or weakens approvald's {lost} hook")).or_else(|| document.unwraps(home, path))
}

/// The person's settings files and service that no default pattern finds, with symlinks resolved: dotfiles that are
/// linked from elsewhere, the files of a host's moved folder, and the service of an unusual home.
pub fn displaced(home: &crate::Home, user_home: &Path) -> Vec<PathBuf> {
    let places = Places::new(user_home, Path::new("/"), |_| None);
    let layers = Host::ALL.into_iter().flat_map(|host| places.layers(host, &[]));
    let usual: Vec<PathBuf> = layers.filter(|layer| layer.scope == Scope::User).map(|layer| layer.path).collect();
    let mut files = usual.clone();
    if let Ok(Some(installed)) = Installed::read(home) {
        for record in installed.hosts.into_iter().filter(|record| !record.managed) {
            files.extend((record.host == Host::Codex).then(|| record.file.with_file_name("config.toml")));
            files.push(record.file);
        }
        if let Service::Systemd { unit } = installed.service {
            files.extend((!unit.ends_with("approvald.service")).then_some(unit));
        }
    }
    let machine = crate::RealMachine::new(user_home);
    let resolved = files.iter().map(|file| resolve(&machine, file)).filter(|file| !usual.contains(file));
    resolved.collect::<BTreeSet<_>>().into_iter().collect()
}

/// Whether two paths are the same, or lead to the same place.
pub fn same_file(one: &Path, other: &Path) -> bool {
    one == other || matches!((one.canonicalize(), other.canonicalize()), (Ok(one), Ok(other)) if one == other)
}
