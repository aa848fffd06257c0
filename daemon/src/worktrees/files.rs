//! Reads and replaces files without following symlinks.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Component, Path};

use approvald_schema::Digest;
use approvald_schema::hunk::{FileData, Mode};
use rustix::fs::{AtFlags, CWD, FileType, OFlags};
use rustix::io::Errno;

use super::Worktrees;
use super::survey::is_absent;

/// The largest file whose content is read.
pub const MAX_FILE: u64 = 32 << 20;

impl Worktrees {
    /// The file or symlink at `path`. A folder, pipe or device there is an error, as is a file over [`MAX_FILE`].
    pub fn read(&self, path: &Path) -> io::Result<Option<FileData>> {
        match read(path) {
            Err(error) if is_absent(&error) => Ok(None),
            other => other.map(Some).map_err(|error| about("read", path, &error)),
        }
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
        write(path, data, check).map_err(|error| about("write", path, &error))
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
    let file = approvald_core::saved::open_regular(path)?;
    let metadata = file.metadata()?;
    let mut bytes = Vec::new();
    if metadata.len() > MAX_FILE || file.take(MAX_FILE + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE {
        return Err(io::Error::new(ErrorKind::FileTooLarge, format!("it is over the limit of {} MiB", MAX_FILE >> 20)));
    }
    Ok(FileData { bytes, mode: Mode(metadata.mode()) })
}

fn write(path: &Path, data: Option<&FileData>, check: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let (Some(parent), Some(name), true) = (path.parent(), path.file_name(), path.is_absolute()) else {
        return Err(io::Error::new(ErrorKind::InvalidInput, "it is not the absolute path of a file"));
    };
    let dir = match open_folder(parent, data.is_some()) {
        Err(error) if data.is_none() && error.kind() == ErrorKind::NotFound => return Ok(()),
        dir => dir?,
    };
    match data {
        None => {
            check()?;
            remove(&dir, name)?;
        }
        Some(data) => {
            // The same name each time, so that a write repeated after a crash clears what the first one left.
            let draft = OsString::from(format!(".approvald-{}.tmp", Digest::of(name.as_bytes()).short()));
            remove(&dir, &draft)?;
            let placed = create(&dir, &draft, data).and_then(|()| check()).and_then(|()| rename(&dir, &draft, name));
            placed.inspect_err(|_| _ = remove(&dir, &draft))?;
        }
    }
    Ok(rustix::fs::fsync(&dir)?)
}

/// Opens one component at a time, so that no symlink can be swapped in on the way.
fn open_folder(path: &Path, make: bool) -> io::Result<OwnedFd> {
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    // A folder on the way may allow searching but not reading.
    #[cfg(target_os = "linux")]
    let passing = flags | OFlags::PATH;
    #[cfg(not(target_os = "linux"))]
    let passing = flags;
    let none = rustix::fs::Mode::empty();
    let mut dir = rustix::fs::openat(CWD, "/", passing, none)?;
    for component in path.components().skip(1) {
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
        worktrees.write_if(&fixture.project.join("README.md"), Some(&data), refuse).unwrap_err();
        assert_eq!(fixture.sh("git status --porcelain"), "");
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
