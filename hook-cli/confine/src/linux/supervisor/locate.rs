//! Finds the file that a caller's path leads to, as the kernel would for that caller.

use std::ffi::{OsStr, OsString};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, AtFlags, CWD, FileType, Mode, OFlags, ResolveFlags, Stat};
use rustix::io::Errno;

use super::caller::Caller;
use super::{Result, Supervisor};
use crate::system::policy::{Change, within};
use crate::system::syscalls::At;

/// As many links as Linux follows.
const MOST_LINKS: usize = 40;

/// A name in a folder. Whatever is renamed or linked meanwhile, `parent` stays the folder that was judged.
pub struct Entry {
    pub parent: OwnedFd,
    /// With no symlink, `.` or `..` in it.
    pub path: PathBuf,
    pub ending: Ending,
    /// What is there, if anything is.
    pub found: Option<Stat>,
}

/// How the caller's path ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Name,
    Slash,
    Dot,
    DotDot,
}

pub enum Located {
    Entry(Entry),
    /// A link in `/proc` to a pipe, a socket or a deleted file.
    Nameless(PathBuf),
}

enum Walked {
    To(PathBuf),
    Nameless(PathBuf),
}

impl Supervisor<'_> {
    /// The name itself, even if it is a symlink.
    pub(super) fn entry(&mut self, caller: Caller, at: At) -> Result<Entry> {
        let spelled = self.spelled(caller, at.dir, caller.text(at.path)?)?;
        match self.locate(caller, &spelled, false)? {
            Located::Entry(entry) => Ok(entry),
            Located::Nameless(_) => Err(Errno::NOTDIR),
        }
    }

    /// The caller's path, from the root.
    pub(super) fn spelled(&self, caller: Caller, dir: i32, text: Vec<u8>) -> Result<Vec<u8>> {
        if self.callers.has_other_root(caller) {
            return Err(Errno::ACCESS);
        }
        match text.first() {
            None => Err(Errno::NOENT),
            Some(b'/') => Ok(text),
            Some(_) => {
                let start = rustix::fs::readlink(caller.link_to(dir), Vec::new()).map_err(not_open)?.into_bytes();
                if start.starts_with(b"/") { Ok([&start, &b"/"[..], &text].concat()) } else { Err(Errno::NOTDIR) }
            }
        }
    }

    pub(super) fn locate(&mut self, caller: Caller, spelled: &[u8], follow: bool) -> Result<Located> {
        let ending = Ending::of(spelled);
        let follow = follow || matches!(ending, Ending::Dot | Ending::DotDot);
        if let Some(path) = plain(spelled) {
            match Entry::at(path, ending) {
                Ok(entry) if !(follow && entry.is(FileType::Symlink)) => return Ok(Located::Entry(entry)),
                Ok(_) | Err(Errno::LOOP) => {}
                Err(errno) => return Err(errno),
            }
        }
        match self.walk(caller, spelled, follow)? {
            Walked::To(path) => Entry::at(path, ending).map(Located::Entry),
            Walked::Nameless(link) => Ok(Located::Nameless(link)),
        }
    }

    /// Follows the links one by one. The kernel would take `/proc/self` for the supervisor.
    fn walk(&mut self, caller: Caller, spelled: &[u8], follow: bool) -> Result<Walked> {
        let mut rest: Vec<OsString> = names(spelled).rev().map(OsStr::to_owned).collect();
        let (mut path, mut links) = (PathBuf::from("/"), 0);
        while let Some(name) = rest.pop() {
            if name == ".." {
                rustix::fs::stat(path.join("."))?;
                path.pop();
                continue;
            }
            path.push(name);
            if rest.is_empty() && !follow {
                break;
            }
            let target = match self.read_link(caller, &path) {
                Ok(target) => target,
                Err(Errno::INVAL) => continue,
                Err(Errno::NOENT) if rest.is_empty() => break,
                Err(errno) => return Err(errno),
            };
            if within(&path, Path::new("/proc")) && is_nameless(&target) {
                return if rest.is_empty() { Ok(Walked::Nameless(path)) } else { Err(Errno::NOENT) };
            }
            links += 1;
            if links > MOST_LINKS {
                return Err(Errno::LOOP);
            }
            path.pop();
            if target.starts_with(b"/") {
                path = "/".into();
            }
            rest.extend(names(&target).rev().map(OsStr::to_owned));
        }
        Ok(Walked::To(path))
    }

    fn read_link(&mut self, caller: Caller, path: &Path) -> Result<Vec<u8>> {
        Ok(match path.to_str() {
            Some("/proc/self") => self.callers.identity(caller)?.process.to_string().into_bytes(),
            Some("/proc/thread-self") => {
                format!("{}/task/{}", self.callers.identity(caller)?.process, caller.0).into_bytes()
            }
            _ => rustix::fs::readlink(path, Vec::new())?.into_bytes(),
        })
    }

    /// What a nameless link leads to, if it is one of the caller's own descriptors and a file with no name left.
    pub(super) fn own_deleted_file(&mut self, caller: Caller, link: &Path) -> Result<Option<OwnedFd>> {
        let process = self.callers.identity(caller)?.process;
        let is_own = [process, caller.0 as i32].iter().any(|id| within(link, Path::new(&format!("/proc/{id}"))));
        let file = rustix::fs::open(link, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        let stat = rustix::fs::fstat(&file)?;
        Ok((is_own && stat.st_nlink == 0 && kind(&stat) == FileType::RegularFile).then_some(file))
    }
}

impl Entry {
    /// Fails with `ELOOP` if a symlink is on the way.
    pub fn at(path: PathBuf, ending: Ending) -> Result<Self> {
        let (folder, flags) = (path.parent().unwrap_or(&path), OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC);
        let parent = rustix::fs::openat2(CWD, folder, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?;
        let mut entry = Self { parent, path, ending, found: None };
        match rustix::fs::statat(&entry.parent, entry.name(), AtFlags::SYMLINK_NOFOLLOW) {
            Ok(stat) => entry.found = Some(stat),
            Err(Errno::NOENT) => {}
            Err(errno) => return Err(errno),
        }
        Ok(entry)
    }

    pub fn name(&self) -> &OsStr {
        self.path.file_name().unwrap_or(".".as_ref())
    }

    /// For the calls that never follow a last symlink, and so can be left to judge a trailing slash themselves.
    pub fn name_as_given(&self) -> OsString {
        let mut name = self.name().to_owned();
        name.push(if self.ending == Ending::Slash { "/" } else { "" });
        name
    }

    pub fn is(&self, wanted: FileType) -> bool {
        self.found.as_ref().is_some_and(|stat| kind(stat) == wanted)
    }

    pub fn ends_in_dots(&self) -> bool {
        matches!(self.ending, Ending::Dot | Ending::DotDot)
    }

    /// A descriptor that can neither read nor write.
    pub fn hold(&self) -> Result<OwnedFd> {
        rustix::fs::openat(&self.parent, self.name(), OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())
    }

    /// Fails as the change would for this user, confined or not.
    pub fn check_permissions(&self, change: Change) -> Result<()> {
        let user = rustix::process::geteuid();
        match (change, &self.found) {
            (Change::Attributes, Some(stat)) if user.is_root() || stat.st_uid == user.as_raw() => Ok(()),
            (Change::Attributes, _) => Err(Errno::PERM),
            _ => rustix::fs::accessat(&self.parent, ".", Access::WRITE_OK, AtFlags::EACCESS).or_else(|errno| {
                let in_place = change == Change::Write && self.found.is_some();
                if in_place {
                    rustix::fs::accessat(&self.parent, self.name(), Access::WRITE_OK, AtFlags::EACCESS)
                } else {
                    Err(errno)
                }
            }),
        }
    }
}

impl Ending {
    fn of(spelled: &[u8]) -> Self {
        match spelled.rsplit(|byte| *byte == b'/').find(|name| !name.is_empty()) {
            Some(b".") => Self::Dot,
            Some(b"..") => Self::DotDot,
            _ if spelled.ends_with(b"/") => Self::Slash,
            _ => Self::Name,
        }
    }
}

pub fn kind(stat: &Stat) -> FileType {
    FileType::from_raw_mode(stat.st_mode)
}

/// A descriptor that is not open has no link in `/proc`.
pub fn not_open(errno: Errno) -> Errno {
    if errno == Errno::NOENT { Errno::BADF } else { errno }
}

/// The path without `.` and doubled slashes, unless it has `..`, whose meaning depends on symlinks.
pub fn plain(spelled: &[u8]) -> Option<PathBuf> {
    let mut path = Vec::with_capacity(spelled.len());
    for name in names(spelled) {
        if name == ".." {
            return None;
        }
        path.push(b'/');
        path.extend_from_slice(name.as_bytes());
    }
    Some(if path.is_empty() { "/".into() } else { OsString::from_vec(path).into() })
}

fn names(path: &[u8]) -> impl DoubleEndedIterator<Item = &OsStr> {
    path.split(|byte| *byte == b'/').filter(|name| !matches!(*name, b"" | b".")).map(OsStr::from_bytes)
}

/// By what a link in `/proc` reads as: `pipe:[7]`, or `/tmp/x (deleted)`.
pub fn is_nameless(target: &[u8]) -> bool {
    target.ends_with(b" (deleted)") || (!target.starts_with(b"/") && target.contains(&b':'))
}
