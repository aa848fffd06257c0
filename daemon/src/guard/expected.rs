//! How `setup` and `uninstall` tell the guard that a change is their own. It works with the daemon stopped.

use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use approvald_core::Home;
use approvald_schema::Digest;

/// Call this just before giving the file at the resolved `path` this content, or removing it. The guard then logs
/// that change, once, and leaves it in place.
pub fn expect(home: &Home, path: &Path, content: Option<&[u8]>) -> io::Result<()> {
    fs::write(marker(home, path)?, spelling(content.map(Digest::of)))
}

pub(super) fn is_announced(home: &Home, path: &Path, content: Option<Digest>) -> bool {
    marker(home, path).and_then(fs::read_to_string).is_ok_and(|text| text == spelling(content))
}

/// An announcement is used up by the change that it names.
pub(super) fn use_up(home: &Home, path: &Path, content: Option<Digest>) {
    if is_announced(home, path, content) {
        _ = marker(home, path).and_then(fs::remove_file);
    }
}

fn marker(home: &Home, path: &Path) -> io::Result<PathBuf> {
    Ok(super::memory::folder(home)?.join(format!("expected-{}", Digest::of(path.as_os_str().as_bytes()))))
}

fn spelling(content: Option<Digest>) -> String {
    content.map(String::from).unwrap_or_default()
}
