//! Changing a file's mode, owner, times, length or extended attributes. Landlock covers only the length.

use std::ffi::{OsStr, OsString};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use rustix::fs::{AtFlags, FileType, Gid, Mode, OFlags, Stat, Timespec, Timestamps, Uid, XattrFlags};
use rustix::io::Errno;

use super::caller::Caller;
use super::locate::{self, Ending, Entry, Located};
use super::{Reply, Result, Supervisor, Way};
use crate::system::policy::{Change, Ruling};
use crate::system::syscalls::{Attribute, Clock, Object};

const MOST_EXTENDED: usize = 64 << 10;

impl Supervisor<'_> {
    pub(super) fn set(&mut self, caller: Caller, object: Object, attribute: Attribute) -> Result<Reply> {
        let file = match object {
            Object::Descriptor(number) if number < 0 => return Err(Errno::BADF),
            Object::Descriptor(number) => self.permit_descriptor(caller, number, attribute)?,
            Object::Path(_, flags) if flags & !(libc::AT_SYMLINK_NOFOLLOW | libc::AT_EMPTY_PATH) != 0 => {
                return Err(Errno::INVAL);
            }
            Object::Path(at, flags) => match caller.text(at.path)? {
                text if text.is_empty() && flags & libc::AT_EMPTY_PATH != 0 => {
                    self.permit_descriptor(caller, at.dir, attribute)?
                }
                text => {
                    let spelled = self.spelled(caller, at.dir, text)?;
                    let follow = flags & libc::AT_SYMLINK_NOFOLLOW == 0 || spelled.ends_with(b"/");
                    match self.locate(caller, &spelled, follow)? {
                        Located::Entry(entry) => self.permit_attribute(caller, &entry, attribute)?,
                        Located::Nameless(link) => Some(self.own_deleted_file(caller, &link)?.ok_or(Errno::ACCESS)?),
                    }
                }
            },
        };
        match file {
            Some(file) => self.apply(caller, &file, attribute).map(|()| Reply::Done),
            None => Ok(Reply::Done),
        }
    }

    /// A descriptor that was opened to read is enough for `fchmod`, so it is judged by where its file now is.
    fn permit_descriptor(&mut self, caller: Caller, number: i32, attribute: Attribute) -> Result<Option<OwnedFd>> {
        let file = rustix::fs::open(caller.link_to(number), OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
        let file = file.map_err(locate::not_open)?;
        let target =
            rustix::fs::readlinkat(&self.own_descriptors, file.as_raw_fd().to_string(), Vec::new())?.into_bytes();
        let stat = rustix::fs::fstat(&file)?;
        if stat.st_nlink == 0 || !target.starts_with(b"/") {
            return Ok(Some(file));
        }
        let path = PathBuf::from(OsString::from_vec(target));
        let has_one_name = stat.st_nlink == 1 && !locate::is_nameless(path.as_os_str().as_bytes());
        if has_one_name && self.policy.change(&path, Change::Attributes, caller.0) == Ruling::Allow {
            return Ok(Some(file));
        }
        self.permit_attribute(caller, &Entry::at(path, Ending::Name)?, attribute)
    }

    /// The file to change, unless there is nothing to do.
    fn permit_attribute(&mut self, caller: Caller, entry: &Entry, attribute: Attribute) -> Result<Option<OwnedFd>> {
        let is_folder = entry.is(FileType::Directory);
        match &entry.found {
            None if !self.diverted.has(&entry.path) => return Err(Errno::NOENT),
            Some(_) if entry.ending != Ending::Name && !is_folder => return Err(Errno::NOTDIR),
            // Installers set again what is already so, also where they may not write.
            Some(stat)
                if is_already(stat, attribute)
                    && !self.diverted.has(&entry.path)
                    && !self.policy.is_free(&entry.path) =>
            {
                return entry.check_permissions(Change::Attributes).map(|()| None);
            }
            _ => {}
        }
        let change = if matches!(attribute, Attribute::Length(_)) { Change::Write } else { Change::Attributes };
        match (self.permit(caller, entry, change)?, attribute) {
            (Way::Real, Attribute::Times(..)) => entry.hold().map(Some),
            (Way::Real, _) => self.refuse_alias(caller, entry).and_then(|()| entry.hold()).map(Some),
            // A request shows no times, and cannot show a folder.
            (Way::Copy, Attribute::Times(..)) => Ok(None),
            (Way::Copy, _) if is_folder => Err(Errno::PERM),
            (Way::Copy, _) => self.copy_of(entry)?.hold().map(Some),
        }
    }

    /// `file` is a bare path's descriptor, so no name is looked up again.
    fn apply(&mut self, caller: Caller, file: &OwnedFd, attribute: Attribute) -> Result<()> {
        let number = file.as_raw_fd().to_string();
        let whole_path = || format!("/proc/self/fd/{number}");
        match attribute {
            Attribute::Mode(mode) => {
                self.callers.act_as_user_of(caller)?;
                if locate::kind(&rustix::fs::fstat(file)?) == FileType::Symlink {
                    return Err(Errno::OPNOTSUPP);
                }
                rustix::fs::chmodat(&self.own_descriptors, &number, Mode::from_raw_mode(mode), AtFlags::empty())
            }
            Attribute::Owner(user, group) => {
                let (user, group) = (
                    (user != u32::MAX).then(|| Uid::from_raw(user)),
                    (group != u32::MAX).then(|| Gid::from_raw(group)),
                );
                self.callers.act_as_user_of(caller)?;
                rustix::fs::chownat(file, "", user, group, AtFlags::EMPTY_PATH)
            }
            Attribute::Length(length) => {
                let length = u64::try_from(length).map_err(|_| Errno::INVAL)?;
                self.callers.act_as_user_of(caller)?;
                let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
                rustix::fs::ftruncate(rustix::fs::openat(&self.own_descriptors, &number, flags, Mode::empty())?, length)
            }
            Attribute::Times(address, clock) => {
                let times = times(caller, address, clock)?;
                self.callers.act_as_user_of(caller)?;
                rustix::fs::utimensat(file, "", &times, AtFlags::EMPTY_PATH)
            }
            Attribute::SetExtended { size, .. } if size > MOST_EXTENDED => Err(Errno::TOOBIG),
            Attribute::SetExtended { name, value, size, flags } => {
                let (name, mut bytes) = (caller.text(name)?, vec![0; size]);
                caller.fill(value, &mut bytes)?;
                self.callers.act_as_user_of(caller)?;
                rustix::fs::setxattr(
                    whole_path(),
                    OsStr::from_bytes(&name),
                    &bytes,
                    XattrFlags::from_bits_retain(flags),
                )
            }
            Attribute::RemoveExtended { name } => {
                let name = caller.text(name)?;
                self.callers.act_as_user_of(caller)?;
                rustix::fs::removexattr(whole_path(), OsStr::from_bytes(&name))
            }
        }
    }
}

fn is_already(stat: &Stat, attribute: Attribute) -> bool {
    match attribute {
        Attribute::Mode(mode) => stat.st_mode & 0o7777 == mode & 0o7777,
        Attribute::Owner(user, group) => {
            [u32::MAX, stat.st_uid].contains(&user) && [u32::MAX, stat.st_gid].contains(&group)
        }
        _ => false,
    }
}

/// With no address, both are now.
fn times(caller: Caller, address: u64, clock: Clock) -> Result<Timestamps> {
    let mut bytes = [0; 32];
    if address != 0 {
        caller.fill(address, &mut bytes[..if matches!(clock, Clock::Seconds) { 16 } else { 32 }])?;
    }
    let number = |index: usize| i64::from_ne_bytes(bytes.as_chunks().0[index]);
    let time = |index: usize| match clock {
        _ if address == 0 => Timespec { tv_sec: 0, tv_nsec: rustix::fs::UTIME_NOW },
        Clock::Seconds => Timespec { tv_sec: number(index), tv_nsec: 0 },
        Clock::Micros => Timespec { tv_sec: number(2 * index), tv_nsec: number(2 * index + 1).saturating_mul(1000) },
        Clock::Nanos => Timespec { tv_sec: number(2 * index), tv_nsec: number(2 * index + 1) },
    };
    Ok(Timestamps { last_access: time(0), last_modification: time(1) })
}
