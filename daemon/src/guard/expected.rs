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

/// Whether this content was announced. An announcement is used up by the change that it names.
pub(super) fn take(home: &Home, path: &Path, content: Option<Digest>) -> bool {
    let Ok(marker) = marker(home, path) else { return false };
    fs::read_to_string(&marker).is_ok_and(|text| text == spelling(content)) && fs::remove_file(marker).is_ok()
}

fn marker(home: &Home, path: &Path) -> io::Result<PathBuf> {
    Ok(super::folder(home)?.join(format!("expected-{}", Digest::of(path.as_os_str().as_bytes()))))
}

fn spelling(content: Option<Digest>) -> String {
    content.map(String::from).unwrap_or_default()
}
