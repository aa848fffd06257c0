//! How `setup` and `uninstall` tell the guard that a change is their own. It works with the daemon stopped.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use approvald_hook::Home;
use approvald_schema::Digest;

/// Call this just before giving the file at the resolved `path` this content, or removing it. The guard then logs
/// that change, once, and leaves it in place.
pub fn expect(home: &Home, path: &Path, content: Option<&[u8]>) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder(home))?;
    fs::write(marker(home, path), spelling(content.map(Digest::of)))
}

/// Whether this content was announced. An announcement is used up by the change that it names.
pub(super) fn take(home: &Home, path: &Path, content: Option<Digest>) -> bool {
    let marker = marker(home, path);
    fs::read_to_string(&marker).is_ok_and(|text| text == spelling(content)) && fs::remove_file(marker).is_ok()
}

fn folder(home: &Home) -> PathBuf {
    home.dir().join("guard/expected")
}

fn marker(home: &Home, path: &Path) -> PathBuf {
    folder(home).join(Digest::of(path.as_os_str().as_bytes()).to_string())
}

fn spelling(content: Option<Digest>) -> String {
    content.map(String::from).unwrap_or_default()
}
