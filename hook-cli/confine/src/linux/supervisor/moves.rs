//! Renaming a file or a folder.

use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, FileType, RenameFlags};
use rustix::io::Errno;

use super::caller::Caller;
use super::diverted::Content;
use super::locate::{Ending, Entry};
use super::{Reply, Result, Supervisor, Way, errno};
use crate::system::policy::{Change, Ruling, within};
use crate::system::syscalls::At;

impl Supervisor<'_> {
    pub(super) fn rename(&mut self, caller: Caller, from: At, to: At, flags: u32) -> Result<Reply> {
        let flags = RenameFlags::from_bits_retain(flags);
        if !(RenameFlags::NOREPLACE | RenameFlags::EXCHANGE).contains(flags) {
            return Err(Errno::INVAL);
        }
        let (from, to) = (self.entry(caller, from)?, self.entry(caller, to)?);
        let is_there = |entry: &Entry| self.diverted.is_there(&entry.path).unwrap_or(entry.found.is_some());
        match () {
            () if from.ends_in_dots() || to.ends_in_dots() => return Err(Errno::BUSY),
            () if !is_there(&from) || (flags == RenameFlags::EXCHANGE && !is_there(&to)) => return Err(Errno::NOENT),
            () if flags == RenameFlags::NOREPLACE && is_there(&to) => return Err(Errno::EXIST),
            () if from.path == to.path => return Ok(Reply::Done),
            () => {}
        }
        if flags.is_empty() && self.install_git_config(caller, &from, &to)? {
            return Ok(Reply::Done);
        }
        let ways = self.permit_move(caller, &from, &to)?;
        if flags.contains(RenameFlags::EXCHANGE) && [ways, self.permit_move(caller, &to, &from)?] != [[Way::Real; 2]; 2]
        {
            return Err(Errno::INVAL);
        }
        if ways != [Way::Real; 2] {
            return self.move_by_copying(from, to, ways);
        }
        self.callers.act_as_user_of(caller)?;
        rustix::fs::renameat_with(&from.parent, from.name_as_given(), &to.parent, to.name_as_given(), flags)?;
        for entry in [&from, &to] {
            self.readable.forget(&entry.path);
            self.policy.notice_change(&entry.path, Change::Write);
        }
        if from.is(FileType::Directory) || to.is(FileType::Directory) {
            self.policy.forget_folders();
        }
        Ok(Reply::Done)
    }

    /// The ways of the removal and of the arrival.
    fn permit_move(&mut self, caller: Caller, from: &Entry, to: &Entry) -> Result<[Way; 2]> {
        if from.is(FileType::Directory) {
            let ways = [self.permit(caller, from, Change::RemoveFolder)?, self.permit(caller, to, Change::MakeFolder)?];
            return if ways == [Way::Real; 2] {
                self.permit_contents(caller, &from.path, &to.path).map(|()| ways)
            } else {
                Err(Errno::ACCESS)
            };
        }
        if from.found.is_some() {
            self.permit_read(caller, &from.path)?;
        }
        let is_symlink = self.diverted.is_symlink(&from.path).unwrap_or(from.is(FileType::Symlink));
        let arrival = if is_symlink { Change::Symlink } else { Change::Write };
        Ok([self.permit(caller, from, Change::Delete)?, self.permit(caller, to, arrival)?])
    }

    /// A folder moves only if each file in it could. Otherwise `mv` copies them, and each is judged in its turn.
    fn permit_contents(&mut self, caller: Caller, from: &Path, to: &Path) -> Result<()> {
        // The folders that could not move without a person, whose leave takes in what they hold.
        let is_asked = |(path, change): &(&Path, Change)| self.policy.change(path, *change, caller.0) == Ruling::Ask;
        let ends = [(from, Change::RemoveFolder), (to, Change::MakeFolder)];
        let asked_for: Vec<&Path> = ends.into_iter().filter(is_asked).map(|(path, _)| path).collect();
        let mut folders = vec![PathBuf::new()];
        while let Some(folder) = folders.pop() {
            for found in from.join(&folder).read_dir().map_err(errno)? {
                let found = found.map_err(errno)?;
                let (below, kind) = (folder.join(found.file_name()), found.file_type().map_err(errno)?);
                let (old, new) = (from.join(&below), to.join(&below));
                if self.policy.is_anothers_repository(&old) {
                    self.trace(from).and_then(|()| self.trace(to))?;
                    continue;
                }
                let changes = match () {
                    () if kind.is_dir() => [Change::RemoveFolder, Change::MakeFolder],
                    () if kind.is_symlink() => [Change::Delete, Change::Symlink],
                    () => [Change::Delete, Change::Write],
                };
                let rulings = [
                    (&old, self.policy.read(&old)),
                    (&old, self.policy.change(&old, changes[0], caller.0)),
                    (&new, self.policy.change(&new, changes[1], caller.0)),
                ];
                for ((path, ruling), is_change) in rulings.into_iter().zip([false, true, true]) {
                    match ruling {
                        Ruling::Allow => {}
                        Ruling::Excepted { under, .. } => self.trace(&under)?,
                        Ruling::Ask if is_change && asked_for.iter().any(|folder| within(path, folder)) => {}
                        _ => {
                            self.reporter.cannot_move(from, path);
                            return Err(Errno::XDEV);
                        }
                    }
                }
                folders.extend(kind.is_dir().then_some(below));
            }
        }
        Ok(())
    }

    fn move_by_copying(&mut self, from: Entry, to: Entry, ways: [Way; 2]) -> Result<Reply> {
        if to.is(FileType::Directory) {
            return Err(Errno::ISDIR);
        }
        if from.ending != Ending::Name || to.ending != Ending::Name {
            return Err(Errno::NOTDIR);
        }
        let from = if ways[0] == Way::Copy { self.copy_of(&from)? } else { from };
        let to = if ways[1] == Way::Copy { self.copy_of(&to)? } else { to };
        Content::of_held(&from.hold()?, &self.own_descriptors)?.put_at(&to)?;
        self.readable.forget(&to.path);
        rustix::fs::unlinkat(&from.parent, from.name(), AtFlags::empty()).map(|()| Reply::Done)
    }

    /// Git changes its config by renaming `config.lock`. What goes in is the very bytes that were judged, since the
    /// caller may still have that file open.
    fn install_git_config(&mut self, caller: Caller, from: &Entry, to: &Entry) -> Result<bool> {
        if self.policy.change(&to.path, Change::Write, caller.0) != Ruling::ByMeaning
            || !from.is(FileType::RegularFile)
            || !self.policy.is_free(&from.path)
            || self.policy.read(&from.path) != Ruling::Allow
        {
            return Ok(false);
        }
        let new = Content::of_held(&from.hold()?, &self.own_descriptors)?;
        let old = to.found.map(|_| Content::of_held(&to.hold()?, &self.own_descriptors)).transpose()?;
        let old = old.as_ref().map_or(&[][..], |old| &old.bytes);
        if !self.policy.is_harmless_config(&to.path, old, &new.bytes, caller.0) {
            return Ok(false);
        }
        self.trace(&to.path)?;
        self.callers.act_as_user_of(caller)?;
        new.put_at(to)?;
        rustix::fs::unlinkat(&from.parent, from.name(), AtFlags::empty()).map(|()| true)
    }
}
