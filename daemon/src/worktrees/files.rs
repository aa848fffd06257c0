//! Reads and replaces files without following symlinks.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Component, Path};

use approvald_core::saved::Saving;
use approvald_schema::Digest;
use approvald_schema::hunk::{FileData, Mode};
use rustix::fs::{AtFlags, CWD, FileType, OFlags, RenameFlags};
use rustix::io::Errno;

use super::survey::is_absent;
use super::{Aside, Worktrees};

/// The largest file whose content is read.
pub const MAX_FILE: u64 = 32 << 20;

/// A write that loses nothing of what it replaces.
pub struct Replacement<'a> {
    pub path: &'a Path,
    /// `None` removes the file.
    pub data: Option<&'a FileData>,
    /// Missing folders are made only below this one.
    pub within: &'a Path,
    /// Where the file that is there goes.
    pub aside: &'a Path,
}

impl Worktrees {
    /// The file or symlink at `path`. A folder, pipe or device there is an error, as is a file over [`MAX_FILE`].
    pub fn read(&self, path: &Path) -> io::Result<Option<FileData>> {
        match read(path) {
            Err(error) if is_absent(&error) => Ok(None),
            other => other.map(Some).map_err(|error| about("read", path, &error)),
        }
    }

    /// Copies what is at `path`, of any size, into the store of saved work. Returns the digest of what it held.
    pub fn save(&self, saving: &mut Saving<'_>, path: &Path, secret: bool) -> io::Result<Option<Digest>> {
        saving.file(path, secret)
    }

    /// Puts `data` at the absolute `path`, or removes what is there, in one durable step. Missing folders are made.
    /// A symlink at `path` is replaced, and one among its folders is an error.
    pub fn write(&self, path: &Path, data: Option<&FileData>) -> io::Result<()> {
        self.write_if(path, data, || Ok(()))
    }

    /// Like [`Self::write`], but `check` has the last word, just before the step that cannot be undone.
    pub fn write_if(
        &self,
        path: &Path,
        data: Option<&FileData>,
        check: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        let written = || {
            let Some(slot) = Slot::open(path, data.map(|_| Path::new("/")))? else { return Ok(()) };
            match data {
                Some(data) => {
                    slot.with_draft(data, || check().and_then(|()| rename(&slot.dir, &slot.draft, slot.name)))?
                }
                None => check().and_then(|()| remove(&slot.dir, slot.name))?,
            }
            slot.sync()
        };
        written().map_err(|error| about("write", path, &error))
    }

    /// Like [`Self::write_if`], but the very file that is replaced is handed back: also one that arrived after
    /// `check`, and with whatever is still being written to it.
    pub fn replace(
        &self,
        replacement: &Replacement<'_>,
        check: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<Option<Aside>> {
        let &Replacement { path, data, within, aside } = replacement;
        let replaced = || {
            let Some(slot) = Slot::open(path, data.map(|_| within))? else { return Ok(None) };
            let held = match data {
                Some(data) => slot.with_draft(data, || check().and_then(|()| slot.swap()))?,
                None => check().and_then(|()| slot.take_out()).map(|()| None)?,
            };
            let displaced = slot.set_draft_aside(aside)?;
            slot.sync().map(|()| displaced.or(held.map(Aside::Held)))
        };
        replaced().map_err(|error| about("write", path, &error))
    }

    /// Finishes a replacement that a crash may have cut short after its file was in place.
    pub fn finish(&self, Replacement { path, aside, .. }: &Replacement<'_>) -> io::Result<Option<Aside>> {
        let displaced = Slot::open(path, None)?.map(|slot| slot.set_draft_aside(aside)).transpose()?.flatten();
        Ok(displaced.or_else(|| aside.is_file().then(|| Aside::Moved(aside.into()))))
    }
}

pub(super) fn about(verb: &str, path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot {verb} {}: {error}", path.display()))
}

fn read(path: &Path) -> io::Result<FileData> {
    let found = fs::symlink_metadata(path)?;
    if found.is_symlink() {
        let bytes = fs::read_link(path)?.into_os_string().into_encoded_bytes();
        return Ok(FileData { bytes, mode: Mode::SYMLINK });
    }
    if found.is_dir() {
        return Err(ErrorKind::IsADirectory.into());
    }
    read_open(approvald_core::saved::open_regular(path)?)
}

/// The content of a regular file, unless it is over [`MAX_FILE`].
pub fn read_open(file: File) -> io::Result<FileData> {
    let metadata = file.metadata()?;
    let mut bytes = Vec::new();
    if metadata.len() > MAX_FILE || file.take(MAX_FILE + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE {
        return Err(io::Error::new(ErrorKind::FileTooLarge, format!("it is over the limit of {} MiB", MAX_FILE >> 20)));
    }
    Ok(FileData { bytes, mode: Mode(metadata.mode()) })
}

/// A file's place in its open folder, and the name beside it that a write goes through.
struct Slot<'a> {
    dir: OwnedFd,
    name: &'a OsStr,
    /// The same each time, so that a write repeated after a crash clears what the first one left.
    draft: OsString,
}

impl<'a> Slot<'a> {
    /// `None` if the folder is missing and none is to be made.
    fn open(path: &'a Path, make_below: Option<&Path>) -> io::Result<Option<Self>> {
        let (Some(parent), Some(name), true) = (path.parent(), path.file_name(), path.is_absolute()) else {
            return Err(io::Error::new(ErrorKind::InvalidInput, "it is not the absolute path of a file"));
        };
        let draft = format!(".approvald-{}.tmp", Digest::of(name.as_bytes()).short()).into();
        match open_folder(parent, make_below) {
            Err(error) if make_below.is_none() && is_absent(&error) => Ok(None),
            dir => Ok(Some(Self { dir: dir?, name, draft })),
        }
    }

    fn with_draft<T>(&self, data: &FileData, place: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        remove(&self.dir, &self.draft)?;
        create(&self.dir, &self.draft, data).and_then(|()| place()).inspect_err(|_| _ = remove(&self.dir, &self.draft))
    }

    fn kind(&self, name: &OsStr) -> Option<FileType> {
        let found = rustix::fs::statat(&self.dir, name, AtFlags::SYMLINK_NOFOLLOW).ok()?;
        Some(FileType::from_raw_mode(found.st_mode))
    }

    /// Puts the draft in place, and what was there under the draft's name. A file system that cannot do both at once
    /// has the old file returned instead.
    fn swap(&self) -> io::Result<Option<File>> {
        let how = match self.kind(self.name) {
            Some(FileType::Directory) => return rename(&self.dir, &self.draft, self.name).map(|()| None),
            Some(_) => RenameFlags::EXCHANGE,
            None => RenameFlags::NOREPLACE,
        };
        match rustix::fs::renameat_with(&self.dir, &self.draft, &self.dir, self.name, how) {
            Ok(()) => Ok(None),
            Err(Errno::NOENT | Errno::EXIST) => Err(io::Error::other("it has changed again")),
            Err(_) => {
                let old = self.open_file(self.name).ok();
                rename(&self.dir, &self.draft, self.name).map(|()| old)
            }
        }
    }

    fn take_out(&self) -> io::Result<()> {
        match rustix::fs::renameat(&self.dir, self.name, &self.dir, &self.draft) {
            Ok(()) | Err(Errno::NOENT) => Ok(()),
            Err(errno) => Err(errno.into()),
        }
    }

    fn open_file(&self, name: &OsStr) -> io::Result<File> {
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        Ok(rustix::fs::openat(&self.dir, name, flags, rustix::fs::Mode::empty())?.into())
    }

    /// Only a regular file that has no other name can lose bytes.
    fn set_draft_aside(&self, aside: &Path) -> io::Result<Option<Aside>> {
        let Some(kind) = self.kind(&self.draft) else { return Ok(None) };
        let file = (kind == FileType::RegularFile).then(|| self.open_file(&self.draft).ok()).flatten();
        let file = file.filter(|file| file.metadata().is_ok_and(|found| found.nlink() == 1));
        if file.is_some() && rustix::fs::renameat(&self.dir, &self.draft, CWD, aside).is_ok() {
            return Ok(Some(Aside::Moved(aside.into())));
        }
        remove(&self.dir, &self.draft).map(|()| file.map(Aside::Held))
    }

    fn sync(&self) -> io::Result<()> {
        Ok(rustix::fs::fsync(&self.dir)?)
    }
}

/// Opens one component at a time, so that no symlink can be swapped in on the way.
fn open_folder(path: &Path, make_below: Option<&Path>) -> io::Result<OwnedFd> {
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    // A folder on the way may allow searching but not reading.
    #[cfg(target_os = "linux")]
    let passing = flags | OFlags::PATH;
    #[cfg(not(target_os = "linux"))]
    let passing = flags;
    let none = rustix::fs::Mode::empty();
    let mut dir = rustix::fs::openat(CWD, "/", passing, none)?;
    for (depth, component) in path.components().enumerate().skip(1) {
        let make = make_below.is_some_and(|top| depth >= top.components().count());
        let Component::Normal(name) = component else {
            return Err(io::Error::new(ErrorKind::InvalidInput, "the path holds `..`"));
        };
        match rustix::fs::statat(&dir, name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(stat) if FileType::from_raw_mode(stat.st_mode) == FileType::Symlink => {
                return Err(io::Error::other(format!("the folder {} is a symlink", name.display())));
            }
            Err(Errno::NOENT) if make => match rustix::fs::mkdirat(&dir, name, rustix::fs::Mode::from(0o777)) {
                Ok(()) | Err(Errno::EXIST) => {}
                Err(errno) => return Err(errno.into()),
            },
            _ => {}
        }
        dir = rustix::fs::openat(&dir, name, passing, none)?;
    }
    Ok(rustix::fs::openat(&dir, ".", flags, none)?)
}

fn create(dir: &OwnedFd, name: &OsStr, data: &FileData) -> io::Result<()> {
    if data.mode.git() == Mode::SYMLINK {
        return Ok(rustix::fs::symlinkat(OsStr::from_bytes(&data.bytes), dir, name)?);
    }
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let mut file = File::from(rustix::fs::openat(dir, name, flags, rustix::fs::Mode::from(0o600))?);
    file.write_all(&data.bytes)?;
    file.set_permissions(Permissions::from_mode(data.mode.0 & 0o7777))?;
    file.sync_all()
}

/// An empty folder in the way holds nothing to lose, and gives way.
fn rename(dir: &OwnedFd, from: &OsStr, to: &OsStr) -> io::Result<()> {
    match rustix::fs::renameat(dir, from, dir, to) {
        Err(Errno::ISDIR) => {
            rustix::fs::unlinkat(dir, to, AtFlags::REMOVEDIR)?;
            Ok(rustix::fs::renameat(dir, from, dir, to)?)
        }
        other => Ok(other?),
    }
}

fn remove(dir: &OwnedFd, name: &OsStr) -> io::Result<()> {
    match rustix::fs::unlinkat(dir, name, AtFlags::empty()) {
        Ok(()) | Err(Errno::NOENT) => Ok(()),
        Err(errno) => Err(errno.into()),
    }
}

#[cfg(test)]
mod tests {
    use approvald_fixture::Fixture;

    use super::*;

    fn text(bytes: &str, mode: Mode) -> FileData {
        FileData { bytes: bytes.into(), mode }
    }

    #[test]
    fn what_is_written_is_read_back() {
        let fixture = Fixture::clean();
        let (worktrees, path) = (Worktrees::new(&fixture.home), fixture.project.join("new/földer/file"));
        for data in [Some(text("a\0b", Mode(0o100_750))), Some(text("../elsewhere", Mode::SYMLINK)), None, None] {
            worktrees.write(&path, data.as_ref()).unwrap();
            assert_eq!(worktrees.read(&path).unwrap(), data);
        }
        assert_eq!(fixture.sh("ls -A new/földer"), "");
    }

    #[test]
    fn no_write_goes_through_a_symlink() {
        let fixture = Fixture::clean();
        fixture.sh("ln -s README.md link && ln -s docs folder");
        let (worktrees, data) = (Worktrees::new(&fixture.home), text("new", Mode::FILE));
        worktrees.write(&fixture.project.join("link"), Some(&data)).unwrap();
        for data in [Some(&data), None] {
            let error = worktrees.write(&fixture.project.join("folder/faq.md"), data).unwrap_err();
            assert!(error.to_string().ends_with("the folder folder is a symlink"), "{error}");
        }
        assert_eq!(fixture.sh("cat link README.md docs/faq.md"), "new# shop\n# FAQ\n");
    }

    #[test]
    fn a_failed_check_leaves_everything_as_it_was() {
        let fixture = Fixture::clean();
        let (worktrees, data) = (Worktrees::new(&fixture.home), text("new", Mode::FILE));
        let refuse = || Err(io::Error::other("no"));
        let (path, aside) = (fixture.project.join("README.md"), fixture.home.join("aside"));
        let replacement = Replacement { path: &path, data: Some(&data), within: &fixture.project, aside: &aside };
        worktrees.replace(&replacement, refuse).unwrap_err();
        assert_eq!(fixture.sh("git status --porcelain"), "");
    }

    #[test]
    fn a_save_that_lands_after_the_check_is_handed_back() {
        for data in [Some(text("new", Mode::FILE)), None] {
            let fixture = Fixture::clean();
            let (path, aside) = (fixture.project.join("README.md"), fixture.home.join("aside"));
            let worktrees = Worktrees::new(&fixture.home);
            let replacement = Replacement { path: &path, data: data.as_ref(), within: &fixture.project, aside: &aside };
            let save = || fs::write(&aside, "mine").and_then(|()| fs::rename(&aside, &path));
            let displaced = worktrees.replace(&replacement, save).unwrap().unwrap();
            assert_eq!(read_open(displaced.open().unwrap()).unwrap().bytes, b"mine");
            assert_eq!(worktrees.read(&path).unwrap(), data);
        }
    }

    #[test]
    fn a_folder_that_has_gone_is_not_made_again() {
        let fixture = Fixture::clean();
        let (gone, data) = (fixture.home.join("gone"), text("new", Mode::FILE));
        let replacement = Replacement { path: &gone.join("a/b"), data: Some(&data), within: &gone, aside: &gone };
        Worktrees::new(&fixture.home).replace(&replacement, || Ok(())).unwrap_err();
        assert!(!gone.exists());
    }

    #[test]
    fn a_pipe_or_a_huge_file_is_refused_at_once() {
        let fixture = Fixture::clean();
        fixture.sh("mkfifo pipe");
        File::create(fixture.project.join("huge")).unwrap().set_len(MAX_FILE + 1).unwrap();
        let error = |name| Worktrees::new(&fixture.home).read(&fixture.project.join(name)).unwrap_err().to_string();
        assert!(error("pipe").ends_with("pipe: it is not a regular file"));
        assert!(error("huge").ends_with("huge: it is over the limit of 32 MiB"));
    }
}
