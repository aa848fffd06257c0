//! Making and removing names.

use std::ffi::OsStr;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;

use rustix::fs::{AtFlags, FileType, Mode};
use rustix::io::Errno;

use super::caller::Caller;
use super::locate::{Ending, Entry};
use super::{Reply, Result, Supervisor, Way};
use crate::system::policy::Change;
use crate::system::syscalls::At;

impl Supervisor<'_> {
    pub(super) fn make_folder(&mut self, caller: Caller, at: At, mode: u32) -> Result<Reply> {
        let entry = self.vacant(caller, at)?;
        if self.permit(caller, &entry, Change::MakeFolder)? == Way::Copy {
            return Err(Errno::ACCESS);
        }
        let identity = self.callers.identity(caller)?;
        let masked = Mode::from_raw_mode(mode & 0o1777 & !identity.umask);
        self.callers.act_for(caller)?;
        if !self.readable.make_folder(entry.parent.as_fd(), &entry.path, masked) {
            rustix::fs::mkdirat(&entry.parent, entry.name(), Mode::from_raw_mode(mode))?;
        }
        self.policy.notice_change(&entry.path, Change::MakeFolder);
        Ok(Reply::Done)
    }

    pub(super) fn make_node(&mut self, caller: Caller, at: At, mode: u32) -> Result<Reply> {
        let entry = self.vacant(caller, at)?;
        let kind = if mode & libc::S_IFMT == 0 { FileType::RegularFile } else { FileType::from_raw_mode(mode) };
        match kind {
            FileType::RegularFile | FileType::Fifo | FileType::Socket => {}
            FileType::Unknown | FileType::Symlink => return Err(Errno::INVAL),
            _ => return Err(Errno::PERM),
        }
        if self.permit(caller, &entry, Change::Write)? == Way::Copy {
            return Err(Errno::ACCESS);
        }
        self.callers.act_for(caller)?;
        rustix::fs::mknodat(&entry.parent, entry.name_as_given(), kind, Mode::from_raw_mode(mode), 0)?;
        Ok(Reply::Done)
    }

    pub(super) fn symlink(&mut self, caller: Caller, target: u64, at: At) -> Result<Reply> {
        let target = caller.text(target)?;
        let mut entry = self.vacant(caller, at)?;
        match self.permit(caller, &entry, Change::Symlink)? {
            Way::Copy => entry = self.copy_of(&entry)?,
            Way::Real => self.callers.act_as_user_of(caller)?,
        }
        rustix::fs::symlinkat(OsStr::from_bytes(&target), &entry.parent, entry.name_as_given())?;
        self.policy.notice_change(&entry.path, Change::Symlink);
        Ok(Reply::Done)
    }

    pub(super) fn remove(&mut self, caller: Caller, at: At, flags: i32) -> Result<Reply> {
        if flags & !libc::AT_REMOVEDIR != 0 {
            return Err(Errno::INVAL);
        }
        let mut entry = self.entry(caller, at)?;
        let change = if flags == 0 { Change::Delete } else { Change::RemoveFolder };
        match (change, entry.ending) {
            _ if entry.found.is_none() && !self.diverted.has(&entry.path) => return Err(Errno::NOENT),
            (Change::RemoveFolder, Ending::Dot) => return Err(Errno::INVAL),
            (Change::RemoveFolder, Ending::DotDot) => return Err(Errno::NOTEMPTY),
            (Change::RemoveFolder, _) if !entry.is(FileType::Directory) => return Err(Errno::NOTDIR),
            (Change::Delete, _) if entry.is(FileType::Directory) => return Err(Errno::ISDIR),
            _ => {}
        }
        match self.permit(caller, &entry, change)? {
            Way::Copy if change == Change::RemoveFolder => return Err(Errno::ACCESS),
            Way::Copy => entry = self.copy_of(&entry)?,
            Way::Real => self.callers.act_as_user_of(caller)?,
        }
        match rustix::fs::unlinkat(&entry.parent, entry.name_as_given(), AtFlags::from_bits_retain(flags as u32)) {
            // What keeps it is gone as far as the program knows.
            Err(Errno::NOTEMPTY) if self.diverted.has_deleted_all_in(&entry.path) => {}
            removed => removed?,
        }
        self.readable.forget(&entry.path);
        self.policy.notice_change(&entry.path, change);
        Ok(Reply::Done)
    }

    /// The entry, if nothing is there as far as the program knows.
    pub(super) fn vacant(&mut self, caller: Caller, at: At) -> Result<Entry> {
        let entry = self.entry(caller, at)?;
        match self.diverted.is_there(&entry.path).unwrap_or(entry.found.is_some()) {
            true => Err(Errno::EXIST),
            false if entry.ends_in_dots() => Err(Errno::NOENT),
            false => Ok(entry),
        }
    }
}
