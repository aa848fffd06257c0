//! The Landlock rules. They hold whatever becomes of the supervisor, and whatever a program does behind its back.
//!
//! Landlock can only allow, a folder with all that is below it. So a folder that leads to something hidden is
//! split: each of its other entries gets a rule of its own.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use approvald_classifier::policy::defaults;
use approvald_core::{Home, confinement};
use landlock::{
    ABI, Access, AccessFs, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr, Scope,
};
use rustix::fs::{FileType, Mode, OFlags, RawDir};

use super::policy::Policy;
use super::readable::Readable;

/// The Landlock versions from which it stops a file being emptied, and holds in signals and unix sockets.
pub const STOPS_TRUNCATION: u32 = 3;
pub const SCOPES_SIGNALS: u32 = 6;
pub const SCOPES_SOCKETS: u32 = 9;

/// The caller must open these itself, since a terminal belongs to the process that opens it.
pub const DEVICES: [&str; 8] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx", "/dev/pts"];

/// How many folders one call can make in split folders, and run programs from. See [`Readable::make_folder`].
const SPARES: usize = 8;

/// The same where the home lies in a scratch folder, in which builds make many.
const SPARES_FOR_SCRATCH: usize = 64;

pub struct Fence {
    rules: RulesetCreated,
    handled: BitFlags<AccessFs>,
    /// Those in split folders. A home has many and none is a program, so they are left for the supervisor to open.
    dotfiles: Vec<PathBuf>,
}

impl Fence {
    /// With no rule yet. A process that is forked from now on shares the rules that are added later.
    pub fn new(version: u32) -> io::Result<Self> {
        let abi = ABI::from(version as i32);
        // Running a program needs the right to read it. A folder's names cannot be hidden without its parents'.
        let handled = AccessFs::from_all(abi) & !(AccessFs::Execute | AccessFs::ReadDir | AccessFs::IoctlDev);
        let mut rules = Ruleset::default().handle_access(handled).map_err(io::Error::other)?;
        if version >= SCOPES_SIGNALS {
            rules = rules.scope(Scope::from_all(abi)).map_err(io::Error::other)?;
        }
        Ok(Self { rules: rules.create().map_err(io::Error::other)?, handled, dotfiles: Vec::new() })
    }

    /// All that a call with a supervisor gets: it reads what is not hidden, and writes only to harmless devices.
    pub fn allow_reading(&mut self, policy: &Policy<'_>, home: &Home) -> io::Result<Readable> {
        let (reading, mut readable) = (AccessFs::ReadFile.into(), Readable::default());
        self.allow_around(Path::new("/"), policy.hidden(), reading, &mut readable)?;
        for opened in policy.opened_secrets() {
            self.allow_path(opened, reading)?;
        }
        let is_scratch_split = defaults::SCRATCH.iter().any(|dir| readable.split.contains_key(Path::new(dir)));
        let spares = if is_scratch_split { SPARES_FOR_SCRATCH } else { SPARES };
        for spare in (0..spares).map(|number| confinement::folder(home, "spare").join(number.to_string())) {
            let create = || confinement::with_folder(&spare, || std::fs::create_dir(&spare)).is_ok();
            if self.allow_path(&spare, reading)? || (create() && self.allow_path(&spare, reading)?) {
                readable.spares.push(spare);
            }
        }
        let writing = AccessFs::WriteFile | AccessFs::Truncate;
        for device in DEVICES {
            self.allow_path(Path::new(device), writing)?;
        }
        // A browser's own sandbox writes its user map there. Root could also change the kernel's settings.
        if !rustix::process::geteuid().is_root() {
            self.allow_path(Path::new("/proc"), writing)?;
        }
        Ok(readable)
    }

    /// What a call needs besides if it has no supervisor: all of the workspace is writable, protected or not.
    pub fn allow_doing_without_supervisor(&mut self, policy: &Policy<'_>) -> io::Result<()> {
        for dotfile in std::mem::take(&mut self.dotfiles) {
            self.allow_path(&dotfile, AccessFs::ReadFile.into())?;
        }
        let writing = self.handled & !(AccessFs::MakeChar | AccessFs::MakeBlock | AccessFs::ResolveUnix);
        for dir in policy.writable_without_supervisor() {
            // A scratch folder may hold the whole home.
            let home = Some(policy.user_home().to_owned()).filter(|home| !dir.starts_with(home));
            let barred: Vec<PathBuf> = policy.hidden().iter().cloned().chain(home).collect();
            self.allow_around(&dir, &barred, writing, &mut Readable::default())?;
        }
        for socket in policy.sockets_without_supervisor() {
            self.allow_path(&socket, AccessFs::ResolveUnix.into())?;
        }
        Ok(())
    }

    /// For a thread that is to make one socket in this folder, whatever its path leads to by then.
    pub fn for_socket_in(dir: BorrowedFd<'_>) -> io::Result<Self> {
        let handled = AccessFs::MakeSock.into();
        let rules = Ruleset::default().handle_access(handled).and_then(Ruleset::create).map_err(io::Error::other)?;
        let mut fence = Self { rules, handled, dotfiles: Vec::new() };
        fence.allow(dir, handled).map(|()| fence)
    }

    /// Binds this thread and all that it starts.
    pub fn close(self) -> io::Result<()> {
        match self.rules.restrict_self().map_err(io::Error::other)?.ruleset {
            landlock::RulesetStatus::NotEnforced => Err(io::Error::other("Landlock is not enforced")),
            _ => Ok(()),
        }
    }

    /// Allows `access` to all at and below `path` but what is `barred`.
    fn allow_around(
        &mut self,
        path: &Path,
        barred: &[PathBuf],
        access: BitFlags<AccessFs>,
        readable: &mut Readable,
    ) -> io::Result<()> {
        if barred.iter().any(|barred| path.starts_with(barred)) {
            return Ok(());
        }
        let below: Vec<PathBuf> = barred.iter().filter(|barred| barred.starts_with(path)).cloned().collect();
        if below.is_empty() {
            return self.allow_path(path, access).map(drop);
        }
        let ways: HashSet<&OsStr> = below.iter().filter_map(|one| one.strip_prefix(path).ok()?.iter().next()).collect();
        let mut ruled = HashSet::new();
        // A folder that can be entered and not listed gets no rules, and the supervisor opens what is in it.
        if let Ok(dir) = rustix::fs::open(path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()) {
            let mut buffer = Vec::with_capacity(16 << 10);
            let mut entries = RawDir::new(&dir, buffer.spare_capacity_mut());
            while let Some(Ok(entry)) = entries.next() {
                let name = OsStr::from_bytes(entry.file_name().to_bytes());
                if name == "." || name == ".." || entry.file_type() == FileType::Symlink || ways.contains(name) {
                    continue;
                }
                if entry.file_type() == FileType::RegularFile && name.as_bytes().starts_with(b".") {
                    self.dotfiles.push(path.join(name));
                    continue;
                }
                let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
                if let Ok(opened) = rustix::fs::openat(&dir, name, flags, Mode::empty()) {
                    self.allow(opened.as_fd(), access)?;
                    ruled.insert(name.to_owned());
                }
            }
        }
        readable.split.insert(path.to_owned(), ruled);
        ways.into_iter().try_for_each(|name| self.allow_around(&path.join(name), &below, access, readable))
    }

    /// Returns whether the path was there.
    fn allow_path(&mut self, path: &Path, access: BitFlags<AccessFs>) -> io::Result<bool> {
        match rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()) {
            Ok(opened) => self.allow(opened.as_fd(), access).map(|()| true),
            Err(_) => Ok(false),
        }
    }

    fn allow(&mut self, place: BorrowedFd<'_>, access: BitFlags<AccessFs>) -> io::Result<()> {
        let access = access & self.handled;
        if !access.is_empty() {
            (&mut self.rules).add_rule(PathBeneath::new(place, access)).map_err(io::Error::other)?;
        }
        Ok(())
    }
}
