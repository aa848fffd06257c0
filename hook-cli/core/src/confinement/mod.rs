//! What the hook, the wrapper and the daemon hand each other about a confined call. All of it lies in the home,
//! where no confined program can read or write.
//!
//! The hook issues a [`Ticket`]. The wrapper claims it, which turns it into the call's [`Trace`], and keeps the
//! writes that it diverts as [`Copies`].

mod copies;
mod ticket;
mod trace;
mod wrap;

use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use approvald_classifier::judge::{Place, Tier};
use approvald_schema::Digest;
use approvald_schema::event::Host;

pub use self::copies::{Copies, Copy};
pub use self::ticket::{Ticket, runs_free};
pub use self::trace::{Diversion, Trace, Traced};
pub use self::wrap::{stays_behind_wrapper, wrapped, wrapping_of};
use crate::Home;
use crate::settings::Installed;

pub const WRAPPER_PROGRAM: &str = "approvald-confine";

/// The variable that names the program through which Claude Code starts each shell call.
pub const CLAUDE_PREFIX: &str = "CLAUDE_CODE_SHELL_PREFIX";

/// The hosts whose shell calls can be wrapped.
pub const HOSTS: [Host; 3] = [Host::Claude, Host::Gemini, Host::OpenCode];

/// The link by which hosts start the wrapper. Claude Code gives it no options, so its own path names the home.
pub fn wrapper_link(home: &Home) -> PathBuf {
    home.dir().join(WRAPPER_PROGRAM)
}

/// Whether `setup` has turned confinement on for this host. A record that cannot be read turns nothing off.
pub fn is_on(home: &Home, host: Host) -> bool {
    HOSTS.contains(&host)
        && match Installed::read(home) {
            Ok(installed) => installed.is_some_and(|installed| installed.confines(host)),
            Err(_) => wrapper_link(home).exists(),
        }
}

/// Whether a confined program may change the file only by an exception. Build output is free of roles.
pub fn needs_leave(place: &Place<'_>) -> bool {
    let is_outside_role = || place.tier == Tier::Workspace && place.outside_role().is_some() && !place.is_generated();
    let is_protected = || !place.protected_by().is_empty() && place.permitted_by().is_none();
    place.is_own() || is_protected() || is_outside_role()
}

/// A folder of the home for what confinement keeps between calls.
pub fn folder(home: &Home, name: &str) -> PathBuf {
    home.dir().join("confined").join(name)
}

/// Lists the unix sockets that an agent session's calls have made.
pub fn sockets_file(home: &Home, session: &[u8]) -> PathBuf {
    folder(home, "sockets").join(Digest::of(session).to_string())
}

/// Runs `create`, and again after making the folder of `path` if that was missing. The home itself is never made.
pub fn with_folder<T>(path: &Path, create: impl Fn() -> io::Result<T>) -> io::Result<T> {
    match create() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            for dir in [path.ancestors().nth(2), path.parent()].into_iter().flatten() {
                // If it is there already or cannot be made, the second try tells.
                _ = DirBuilder::new().mode(0o700).create(dir);
            }
            create()
        }
        created => created,
    }
}
