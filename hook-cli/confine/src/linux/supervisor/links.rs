//! Making a hard link.

use std::os::fd::AsRawFd;
use std::path::Path;

use rustix::fs::{AtFlags, FileType};
use rustix::io::Errno;

use super::caller::Caller;
use super::diverted::Content;
use super::locate::{Ending, Entry, Located};
use super::{Reply, Result, Supervisor, Way};
use crate::system::policy::{Change, Ruling};
use crate::system::syscalls::At;

impl Supervisor<'_> {
    /// A second name is a second way to write and read a file. Programs take `EXDEV` as the sign to copy instead.
    pub(super) fn link(&mut self, caller: Caller, from: At, to: At, flags: i32) -> Result<Reply> {
        if flags & !(libc::AT_SYMLINK_FOLLOW | libc::AT_EMPTY_PATH) != 0 {
            return Err(Errno::INVAL);
        }
        let text = caller.text(from.path)?;
        let (spelled, follow) = match text.is_empty() && flags & libc::AT_EMPTY_PATH != 0 {
            true => (caller.link_to(from.dir).into_bytes(), true),
            false => (self.spelled(caller, from.dir, text)?, flags & libc::AT_SYMLINK_FOLLOW != 0),
        };
        let (source, is_symlink) = match self.locate(caller, &spelled, follow)? {
            Located::Nameless(link) => (self.own_deleted_file(caller, &link)?.ok_or(Errno::XDEV)?, false),
            Located::Entry(source) => {
                self.permit_second_name(caller, &source)?;
                (source.hold()?, source.is(FileType::Symlink))
            }
        };
        let entry = self.vacant(caller, to)?;
        let number = source.as_raw_fd().to_string();
        if self.permit(caller, &entry, if is_symlink { Change::Symlink } else { Change::Write })? == Way::Copy {
            let content = Content::of_held(&source, &self.own_descriptors)?;
            return content.put_at(&self.copy_of(&entry)?).map(|()| Reply::Done);
        }
        // A guarded file gets a copy, so that the other name is no way to it later.
        if !self.is_unguarded(caller, &entry.path) && !self.reporter.is_observing() {
            return Content::of_held(&source, &self.own_descriptors)?.put_at(&entry).map(|()| Reply::Done);
        }
        self.callers.act_as_user_of(caller)?;
        rustix::fs::linkat(
            &self.own_descriptors,
            number,
            &entry.parent,
            entry.name_as_given(),
            AtFlags::SYMLINK_FOLLOW,
        )?;
        self.policy.notice_change(&entry.path, Change::Write);
        Ok(Reply::Done)
    }

    fn permit_second_name(&mut self, caller: Caller, source: &Entry) -> Result<()> {
        match source.found {
            None if self.diverted.has(&source.path) => return Err(Errno::XDEV),
            None => return Err(Errno::NOENT),
            Some(_) if source.is(FileType::Directory) => return Err(Errno::PERM),
            Some(_) if source.ending != Ending::Name => return Err(Errno::NOTDIR),
            Some(_) => {}
        }
        self.permit_read(caller, &source.path)?;
        let is_writable = self.is_unguarded(caller, &source.path) && !self.aliases.includes(&self.policy, source);
        if is_writable { Ok(()) } else { Err(Errno::XDEV) }
    }

    /// Whether the call may write it, and not by an exception for a guarded file.
    fn is_unguarded(&self, caller: Caller, path: &Path) -> bool {
        matches!(
            self.policy.change(path, Change::Write, caller.0),
            Ruling::Allow | Ruling::Excepted { guarded: false, .. }
        )
    }
}
