//! Opening a file.

use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;
use std::time::Duration;

use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use super::caller::Caller;
use super::locate::{self, Ending, Entry, Located};
use super::{Reply, Result, Supervisor, Waiting, Way};
use crate::system::fence::DEVICES;
use crate::system::policy::{self, Change, Ruling, within};
use crate::system::syscalls::At;

/// Most reads are of these, and a refusal there is nothing that a person needs to hear of.
const SYSTEM: [&[u8]; 5] = [b"/usr/", b"/lib/", b"/lib64/", b"/sys/", b"/etc/ld.so."];

/// How often a FIFO that has no reader yet is tried again.
const FIFO_PAUSE: Duration = Duration::from_millis(2);

#[derive(Clone, Copy)]
struct Opening {
    flags: OFlags,
    mode: Mode,
}

impl Supervisor<'_> {
    pub(super) fn open(&mut self, caller: Caller, waiting: &Waiting, at: At, flags: i32, mode: u32) -> Result<Reply> {
        let opening =
            Opening { flags: OFlags::from_bits_retain(flags as u32), mode: Mode::from_raw_mode(mode & 0o7777) };
        let spelled = caller.text(at.path).and_then(|text| self.spelled(caller, at.dir, text));
        let spelled = match spelled {
            Ok(spelled) if opening.only_reads() && self.is_plain_read(&spelled) => return Ok(Reply::Continue),
            Ok(spelled) => spelled,
            Err(errno) => return opening.left_to_the_fence().or(Err(errno)),
        };
        // With a trailing slash, the kernel follows a last symlink whatever the flags say.
        let follow = !opening.flags.contains(OFlags::NOFOLLOW) && !opening.is_exclusive() || spelled.ends_with(b"/");
        match self.locate(caller, &spelled, follow) {
            Ok(Located::Entry(entry)) if opening.is_nameless() => self.open_nameless(caller, &entry, opening),
            Ok(Located::Entry(entry)) if opening.changes(&entry) => self.open_to_write(caller, waiting, entry, opening),
            Ok(Located::Entry(entry)) => self.open_to_read(caller, waiting, entry, opening),
            Ok(Located::Nameless(link)) if !opening.only_reads() => self.open_again(caller, &link, opening),
            Err(errno) if !opening.only_reads() => Err(errno),
            Ok(Located::Nameless(_)) | Err(_) => Ok(Reply::Continue),
        }
    }

    /// The quick way for most reads: the fence will allow it, or there is no such file. The fence has the last word,
    /// so a path that changes meanwhile gains nothing.
    fn is_plain_read(&self, spelled: &[u8]) -> bool {
        let Some(path) = locate::plain(spelled) else { return false };
        if SYSTEM.iter().any(|start| spelled.starts_with(start)) {
            return true;
        }
        if self.diverted.has(&path) {
            return false;
        }
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        match rustix::fs::openat2(CWD, &path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
            Ok(_) => self.policy.read(&path) == Ruling::Allow && self.readable.includes(&path),
            Err(errno) => errno != Errno::LOOP,
        }
    }

    fn open_to_read(&mut self, caller: Caller, waiting: &Waiting, entry: Entry, opening: Opening) -> Result<Reply> {
        if is_the_callers_to_open(&entry.path) || entry.is(FileType::Directory) || entry.ending != Ending::Name {
            return Ok(Reply::Continue);
        }
        // Git must not take a change that nobody has approved into the index.
        if self.diverted.has(&entry.path) && !policy::is_git(caller.0) {
            let copy = self.copy_of(&entry)?;
            return opening.open(&copy);
        }
        if entry.found.is_none() {
            return Ok(Reply::Continue);
        }
        self.permit_read(caller, &entry.path)?;
        if self.readable.includes(&entry.path) {
            return Ok(Reply::Continue);
        }
        self.callers.act_as_user_of(caller)?;
        let opening = Opening { flags: opening.flags - OFlags::CREATE, ..opening };
        if entry.is(FileType::Fifo) { waiting.later(move |_| opening.open(&entry)) } else { opening.open(&entry) }
    }

    fn open_to_write(&mut self, caller: Caller, waiting: &Waiting, entry: Entry, opening: Opening) -> Result<Reply> {
        if is_the_callers_to_open(&entry.path) {
            return opening.left_to_the_fence();
        }
        if !self.diverted.has(&entry.path) {
            opening.check(&entry)?;
        }
        if entry.is(FileType::CharacterDevice) && policy::is_tool_device(&entry.path) {
            self.callers.act_as_user_of(caller)?;
            return opening.open(&entry);
        }
        if !opening.flags.contains(OFlags::WRONLY) && entry.found.is_some() {
            self.permit_read(caller, &entry.path)?;
        }
        if self.permit(caller, &entry, Change::Write)? == Way::Copy {
            let copy = self.copy_of(&entry)?;
            self.callers.act_for(caller)?;
            self.callers.be_oneself();
            return opening.open(&copy);
        }
        self.refuse_alias(caller, &entry)?;
        self.callers.act_for(caller)?;
        if entry.is(FileType::Fifo) && !opening.flags.intersects(OFlags::NONBLOCK | OFlags::RDWR) {
            return waiting.later(move |waiting| opening.open_once_read(&entry, waiting));
        }
        let reply = opening.open(&entry)?;
        self.policy.notice_change(&entry.path, Change::Write);
        Ok(reply)
    }

    /// A file with no name changes nothing until it is linked, which is judged then.
    fn open_nameless(&mut self, caller: Caller, folder: &Entry, opening: Opening) -> Result<Reply> {
        if self.policy.read(&folder.path) == Ruling::Never {
            return Err(Errno::ACCESS);
        }
        self.callers.act_for(caller)?;
        opening.open(folder)
    }

    /// As `/dev/stdout` and `/proc/self/fd/3` do. Landlock lets a pipe through.
    fn open_again(&mut self, caller: Caller, link: &Path, opening: Opening) -> Result<Reply> {
        let Some(file) = self.own_deleted_file(caller, link)? else { return opening.left_to_the_fence() };
        self.callers.act_as_user_of(caller)?;
        let number = file.as_raw_fd().to_string();
        let opened = rustix::fs::openat(&self.own_descriptors, number, opening.flags | OFlags::CLOEXEC, opening.mode)?;
        Ok(opening.reply(opened, true))
    }
}

/// What these give depends on who opens them, and `/proc` would give the supervisor other processes' memory.
fn is_the_callers_to_open(path: &Path) -> bool {
    DEVICES.iter().chain(&["/proc"]).any(|place| within(path, Path::new(place)))
}

impl Opening {
    fn only_reads(self) -> bool {
        !self.flags.intersects(OFlags::WRONLY | OFlags::RDWR | OFlags::CREATE | OFlags::TRUNC)
    }

    fn is_exclusive(self) -> bool {
        self.flags.contains(OFlags::CREATE | OFlags::EXCL)
    }

    fn is_nameless(self) -> bool {
        self.flags.contains(OFlags::TMPFILE)
    }

    fn changes(self, entry: &Entry) -> bool {
        let creates = self.flags.contains(OFlags::CREATE) && (entry.found.is_none() || self.is_exclusive());
        creates || self.flags.intersects(OFlags::WRONLY | OFlags::RDWR | OFlags::TRUNC)
    }

    /// Before version 3, Landlock lets a file be emptied by opening it to read.
    fn left_to_the_fence(self) -> Result<Reply> {
        // With both flags, a file is opened for neither.
        let writes = self.flags.contains(OFlags::WRONLY) != self.flags.contains(OFlags::RDWR);
        if self.flags.contains(OFlags::TRUNC) && !writes { Err(Errno::ACCESS) } else { Ok(Reply::Continue) }
    }

    /// Fails as the call would whatever policy says.
    fn check(self, entry: &Entry) -> Result<()> {
        let creates = self.flags.contains(OFlags::CREATE);
        match entry.found.as_ref().map(locate::kind) {
            _ if creates && entry.ending == Ending::Slash => Err(Errno::ISDIR),
            None if !creates => Err(Errno::NOENT),
            None if entry.ending != Ending::Name => Err(Errno::NOENT),
            Some(_) if self.is_exclusive() => Err(Errno::EXIST),
            Some(FileType::Directory) => Err(Errno::ISDIR),
            Some(FileType::Symlink) => Err(Errno::LOOP),
            Some(_) if entry.ending != Ending::Name => Err(Errno::NOTDIR),
            _ => Ok(()),
        }
    }

    fn open(self, entry: &Entry) -> Result<Reply> {
        let mode = entry.found.as_ref().map_or(self.mode.as_raw_mode(), |stat| stat.st_mode);
        Ok(self.reply(self.descriptor(entry, OFlags::empty())?, mode & 0o111 != 0 && !self.only_reads()))
    }

    fn descriptor(self, entry: &Entry, more: OFlags) -> Result<OwnedFd> {
        let flags = self.flags | more | OFlags::NOFOLLOW | OFlags::NOCTTY | OFlags::CLOEXEC;
        rustix::fs::openat(&entry.parent, entry.name(), flags, self.mode)
    }

    /// Opens a FIFO to write. A blocking open would outlive a caller that is killed, and then end the next reader's input.
    fn open_once_read(self, fifo: &Entry, waiting: &Waiting) -> Result<Reply> {
        loop {
            match self.descriptor(fifo, OFlags::NONBLOCK) {
                Ok(file) => {
                    rustix::fs::fcntl_setfl(&file, rustix::fs::fcntl_getfl(&file)? - OFlags::NONBLOCK)?;
                    return Ok(self.reply(file, false));
                }
                Err(Errno::NXIO) if waiting.is_still_there() => std::thread::sleep(FIFO_PAUSE),
                Err(errno) => return Err(errno),
            }
        }
    }

    fn reply(self, file: OwnedFd, is_program: bool) -> Reply {
        Reply::Opened { file, close_on_exec: self.flags.contains(OFlags::CLOEXEC), is_program }
    }
}
