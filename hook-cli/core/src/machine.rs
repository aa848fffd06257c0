//! The machine that this process runs on.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use approvald_classifier::{FileKind, Machine};
use rustix::fs::{Mode, OFlags};

#[derive(Clone, Debug)]
pub struct RealMachine {
    home: PathBuf,
}

impl RealMachine {
    /// `home` is the user's home directory, with symlinks resolved.
    pub fn new(home: impl Into<PathBuf>) -> Self {
        Self { home: home.into() }
    }
}

impl Machine for RealMachine {
    fn home(&self) -> &Path {
        &self.home
    }

    fn kind(&self, path: &Path) -> Option<FileKind> {
        let metadata = fs::symlink_metadata(real_path(path)).ok()?;
        Some(match metadata.file_type() {
            kind if kind.is_file() => FileKind::File { len: metadata.len() },
            kind if kind.is_dir() => FileKind::Dir,
            kind if kind.is_symlink() => FileKind::Symlink,
            _ => FileKind::Special,
        })
    }

    fn read_link(&self, path: &Path) -> Option<PathBuf> {
        fs::read_link(real_path(path)).ok()
    }

    fn read(&self, path: &Path, limit: u64) -> Option<Vec<u8>> {
        // Without NONBLOCK, a pipe in the file's place would hold the hook for ever.
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC | OFlags::NOCTTY;
        let file = File::from(rustix::fs::open(&*real_path(path), flags, Mode::empty()).ok()?);
        let len = file.metadata().ok().filter(|metadata| metadata.is_file() && metadata.len() <= limit)?.len();
        let mut bytes = Vec::with_capacity(usize::try_from(len).ok()?);
        file.take(len).read_to_end(&mut bytes).ok()?;
        Some(bytes)
    }

    fn list(&self, dir: &Path) -> Option<Vec<String>> {
        let mut all = None;
        for entries in real_paths(dir).iter().filter_map(|dir| fs::read_dir(dir).ok()) {
            let names = entries.map(|entry| Some(entry.ok()?.file_name().to_string_lossy().into_owned()));
            all.get_or_insert_with(Vec::new).extend(names.collect::<Option<Vec<_>>>()?);
        }
        all
    }

    fn git(&self, dir: &Path, args: &[&str]) -> Option<Vec<u8>> {
        crate::git::Git::new(&self.home, &real_path(dir)).args(args).bytes().ok()
    }

    fn folds_case(&self, dir: &Path) -> bool {
        let identity = |path: &Path| fs::symlink_metadata(path).ok().map(|metadata| (metadata.dev(), metadata.ino()));
        let probe = |dir: &Path| {
            let name = dir.file_name()?.to_str()?;
            let other =
                [name.to_ascii_uppercase(), name.to_ascii_lowercase()].into_iter().find(|other| other != name)?;
            Some(Some(identity(dir)?) == identity(&dir.with_file_name(other)))
        };
        dir.ancestors().find_map(probe).unwrap_or(cfg!(target_os = "macos"))
    }
}

/// The classifier works on text, where U+FFFD stands for bytes that are not UTF-8. These are the paths that it spells
/// as `spelt`: as a rule just that one, whether or not it exists.
pub(crate) fn real_paths(spelt: &Path) -> Vec<PathBuf> {
    if !is_lossy(spelt.as_os_str()) {
        return vec![spelt.into()];
    }
    let mut found = vec![PathBuf::new()];
    for name in spelt {
        if is_lossy(name) {
            let entries = found.iter().filter_map(|dir| fs::read_dir(dir).ok()).flatten().flatten();
            let alike = entries.filter(|entry| entry.file_name().to_string_lossy() == name.to_string_lossy());
            found = alike.map(|entry| entry.path()).collect();
        } else {
            found.iter_mut().for_each(|path| path.push(name));
        }
    }
    found.retain(|path| fs::symlink_metadata(path).is_ok());
    if found.is_empty() { vec![spelt.into()] } else { found }
}

/// One of the [`real_paths`].
fn real_path(spelt: &Path) -> Cow<'_, Path> {
    let is_missing = is_lossy(spelt.as_os_str()) && fs::symlink_metadata(spelt).is_err();
    is_missing.then(|| real_paths(spelt).pop()).flatten().map_or(Cow::Borrowed(spelt), Cow::Owned)
}

fn is_lossy(name: &OsStr) -> bool {
    name.as_bytes().windows(3).any(|bytes| bytes == "\u{fffd}".as_bytes())
}
