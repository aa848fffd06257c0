//! Turns a path as written into the path that the kernel would reach.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use crate::Machine;

/// As many links as Linux follows before it gives up.
const MAX_LINKS: usize = 40;

/// macOS shows what this volume holds in the root too, by links that `readlink` does not report.
const MACOS_DATA: &str = "/System/Volumes/Data";

/// An absolute `path` without `.`, `..` or symlinks. It need not exist.
pub fn resolve(machine: &dyn Machine, path: &Path) -> PathBuf {
    let mut resolved = PathBuf::from("/");
    let mut rest = names_reversed(path);
    let mut links = 0;
    while let Some(name) = rest.pop() {
        if name == ".." {
            resolved.pop();
            continue;
        }
        resolved.push(name);
        if resolved.as_os_str() == MACOS_DATA && !rest.is_empty() {
            resolved = PathBuf::from("/");
        }
        if links < MAX_LINKS
            && let Some(target) = machine.read_link(&resolved)
        {
            links += 1;
            resolved.pop();
            if target.is_absolute() {
                resolved = PathBuf::from("/");
            }
            rest.extend(names_reversed(&target));
        }
    }
    resolved
}

/// Like [`resolve`], but a symlink in the last component stays, as it does for `rm` and `mv`.
pub fn resolve_parent(machine: &dyn Machine, path: &Path) -> PathBuf {
    match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => resolve(machine, parent).join(name),
        _ => resolve(machine, path),
    }
}

fn names_reversed(path: &Path) -> Vec<OsString> {
    let named = |component: &Component| matches!(component, Component::Normal(_) | Component::ParentDir);
    path.components().rev().filter(named).map(|component| component.as_os_str().to_owned()).collect()
}
