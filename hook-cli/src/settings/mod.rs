//! The hosts' settings files, read for what they mean to the hook.

use std::path::Path;

/// How the change from `before` to `after` of the file at `path` switches the hook off, if it does.
pub fn switches_off(_path: &Path, _before: Option<&[u8]>, _after: Option<&[u8]>) -> Option<String> {
    todo!()
}

/// Whether `path` is a host's settings file and the change is the kind that a host makes by itself.
pub fn is_harmless(_path: &Path, _before: Option<&[u8]>, _after: Option<&[u8]>) -> bool {
    todo!()
}

/// Why a running host should not load the settings file at `path` as it now is, if it should not.
pub fn blocks_reload(_home: &crate::Home, _path: &Path) -> Option<String> {
    todo!()
}
