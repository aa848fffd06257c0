//! The private copies that a program changes in place of guarded files.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use approvald_core::confinement::{Copies, Copy};
use approvald_schema::wire::Touch;
use rustix::fs::{AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;

use super::locate::{self, Ending, Entry};
use super::{Result, Supervisor, errno};

/// More than anyone would read on a card.
const MOST_FILES: usize = 1000;
const MOST_BYTES: u64 = 32 << 20;

#[derive(Default)]
pub struct Diverted {
    /// With its folder's real path.
    copies: Option<(Copies, PathBuf)>,
    by_path: HashMap<PathBuf, Copy>,
}

/// What is at a path. A symlink's bytes are its target.
pub struct Content {
    pub bytes: Vec<u8>,
    mode: u32,
}

impl Diverted {
    pub fn has(&self, path: &Path) -> bool {
        !self.by_path.is_empty() && self.by_path.contains_key(path)
    }

    /// Whether there is a file as far as the program knows, if the path is diverted.
    pub fn is_there(&self, path: &Path) -> Option<bool> {
        self.by_path.get(path).map(|copy| copy.after().symlink_metadata().is_ok())
    }

    pub fn is_symlink(&self, path: &Path) -> Option<bool> {
        self.by_path.get(path).map(|copy| copy.after().is_symlink())
    }

    /// Whether `path` is one of the copies themselves, as a descriptor's link in `/proc` says.
    pub fn is_a_copy(&self, path: &Path) -> bool {
        let is_in = |(_, dir): &(Copies, PathBuf)| path.parent() == Some(dir);
        self.copies.as_ref().is_some_and(is_in) && path.extension().is_some_and(|ending| ending == "after")
    }

    pub fn has_deleted_all_in(&self, folder: &Path) -> bool {
        let is_deleted = |entry: std::fs::DirEntry| match entry.file_type() {
            Ok(kind) if kind.is_dir() => self.has_deleted_all_in(&entry.path()),
            _ => self.is_there(&entry.path()) == Some(false),
        };
        self.by_path.keys().any(|path| path.starts_with(folder))
            && folder.read_dir().is_ok_and(|entries| entries.flatten().all(is_deleted))
    }

    /// The folder of copies, and the paths whose copy differs from what was there.
    pub fn to_report(&self) -> Option<(&Copies, Vec<(&Path, Touch)>)> {
        let (copies, _) = self.copies.as_ref()?;
        let change = |copy: &Copy| match (summary(&copy.before()), summary(&copy.after())) {
            (before, after) if before == after => None,
            (None, _) => Some(Touch::Created),
            (_, None) => Some(Touch::Deleted),
            _ => Some(Touch::Modified),
        };
        let mut paths: Vec<_> =
            self.by_path.iter().filter_map(|(path, copy)| Some((path.as_path(), change(copy)?))).collect();
        paths.sort_by_key(|(path, _)| *path);
        Some((copies, paths))
    }
}

fn summary(file: &Path) -> Option<(u32, Vec<u8>)> {
    let mode = std::os::unix::fs::MetadataExt::mode(&file.symlink_metadata().ok()?);
    let target = std::fs::read_link(file).map(|target| target.into_os_string().into_encoded_bytes());
    let start = || {
        let mut bytes = Vec::new();
        File::open(file)?.take(MOST_BYTES + 1).read_to_end(&mut bytes).map(|_| bytes)
    };
    Some((mode, target.or_else(|_| start()).unwrap_or_default()))
}

impl Supervisor<'_> {
    /// The place of the private copy of `entry`, which is made the first time.
    pub(super) fn copy_of(&mut self, entry: &Entry) -> Result<Entry> {
        if !self.diverted.has(&entry.path) {
            let added = self.divert(entry);
            added.inspect_err(|errno| self.reporter.cannot_divert(&entry.path, *errno))?;
        }
        let copy = self.diverted.by_path.get(&entry.path).ok_or(Errno::ACCESS)?;
        let (_, dir) = self.diverted.copies.as_ref().ok_or(Errno::ACCESS)?;
        in_folder(dir, &copy.after())
    }

    fn divert(&mut self, entry: &Entry) -> Result<()> {
        if self.diverted.by_path.len() >= MOST_FILES {
            return Err(Errno::DQUOT);
        }
        let content = entry.found.map(|_| Content::of_held(&entry.hold()?, &self.own_descriptors)).transpose()?;
        // A caller's umask could make the folder useless.
        let umask = rustix::process::umask(Mode::from_raw_mode(0o077));
        let added = self.add_copy(&entry.path, content);
        rustix::process::umask(umask);
        self.diverted.by_path.insert(entry.path.clone(), added.map_err(|_| Errno::ACCESS)?);
        Ok(())
    }

    fn add_copy(&mut self, path: &Path, content: Option<Content>) -> std::io::Result<Copy> {
        let (copies, dir) = match &mut self.diverted.copies {
            Some(made) => made,
            none => {
                let copies = self.reporter.new_copies()?;
                let dir = copies.dir().canonicalize()?;
                none.insert((copies, dir))
            }
        };
        copies.add(self.diverted.by_path.len(), path, |copy| {
            let Some(content) = &content else { return Ok(()) };
            Ok([copy.before(), copy.after()].iter().try_for_each(|file| content.put_at(&in_folder(dir, file)?))?)
        })
    }
}

fn in_folder(dir: &Path, file: &Path) -> Result<Entry> {
    Entry::at(dir.join(file.file_name().unwrap_or_default()), Ending::Name)
}

impl Content {
    /// `held` is a bare path's descriptor.
    pub fn of_held(held: &OwnedFd, own_descriptors: &OwnedFd) -> Result<Self> {
        let stat = rustix::fs::fstat(held)?;
        let bytes = match locate::kind(&stat) {
            FileType::Symlink => rustix::fs::readlinkat(held, "", Vec::new())?.into_bytes(),
            FileType::RegularFile if stat.st_size as u64 > MOST_BYTES => return Err(Errno::FBIG),
            FileType::RegularFile => {
                let (number, mut bytes) = (held.as_raw_fd().to_string(), Vec::new());
                let file =
                    rustix::fs::openat(own_descriptors, number, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?;
                File::from(file).take(MOST_BYTES).read_to_end(&mut bytes).map_err(errno)?;
                bytes
            }
            _ => return Err(Errno::ACCESS),
        };
        Ok(Self { bytes, mode: stat.st_mode })
    }

    /// Replaces what is there in one step, with a file that nobody else has open.
    pub fn put_at(&self, entry: &Entry) -> Result<()> {
        // The tree guard takes this ending for an editor's backup, and pays it no heed.
        let draft = format!(".approvald-{}~", std::process::id());
        let put = self
            .create(&entry.parent, &draft)
            .and_then(|()| rustix::fs::renameat(&entry.parent, &draft, &entry.parent, entry.name()));
        put.inspect_err(|_| _ = rustix::fs::unlinkat(&entry.parent, &draft, AtFlags::empty()))
    }

    fn create(&self, folder: &OwnedFd, name: &str) -> Result<()> {
        if FileType::from_raw_mode(self.mode) == FileType::Symlink {
            return rustix::fs::symlinkat(OsStr::from_bytes(&self.bytes), folder, name);
        }
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mut file = File::from(rustix::fs::openat(folder, name, flags, Mode::RUSR | Mode::WUSR)?);
        file.write_all(&self.bytes).map_err(errno)?;
        rustix::fs::fchmod(&file, Mode::from_raw_mode(self.mode & 0o777))
    }
}
