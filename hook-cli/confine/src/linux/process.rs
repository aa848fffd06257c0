//! What `/proc` says of a process.

use std::ffi::CString;
use std::path::PathBuf;

use approvald_schema::Digest;

/// The longest chain of parents that is followed.
const MOST_ANCESTORS: usize = 4096;

pub struct Stat {
    pub pid: i32,
    pub name: String,
    pub parent: i32,
    pub group: i32,
}

impl Stat {
    /// Also of one that has exited and is not yet reaped.
    pub fn of(pid: i32) -> Option<Self> {
        let bytes = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        // The name may itself hold spaces and brackets.
        let (name, rest) = text.split_once('(')?.1.rsplit_once(") ")?;
        let mut fields = rest.split(' ').skip(1);
        Some(Self {
            pid,
            name: name.to_owned(),
            parent: fields.next()?.parse().ok()?,
            group: fields.next()?.parse().ok()?,
        })
    }

    /// Its parent, then that one's, and so on.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> {
        std::iter::successors(Self::of(self.parent), |process| Self::of(process.parent)).take(MOST_ANCESTORS)
    }

    pub fn in_group(group: i32) -> Vec<Self> {
        let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        let all = entries.filter_map(|entry| Self::of(entry.file_name().to_str()?.parse().ok()?));
        all.filter(|process| process.group == group).collect()
    }
}

/// Its executable, or else its name.
pub fn program(pid: i32) -> PathBuf {
    let name = || Stat::of(pid).map_or_else(|| "a program".to_owned(), |process| process.name).into();
    std::fs::read_link(format!("/proc/{pid}/exe")).unwrap_or_else(|_| name())
}

pub fn arguments(pid: i32) -> Vec<String> {
    let bytes = std::fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    String::from_utf8_lossy(&bytes).split_terminator('\0').map(str::to_owned).collect()
}

/// The process name of every wrapper and supervisor of one agent session. A supervisor adopts its orphans, so a
/// process is the session's if an ancestor has this name. Taking the name only opens one's own children to signals.
pub fn session_name(session: &[u8]) -> CString {
    CString::new(format!("confine-{}", &Digest::of(session).to_string()[..7])).unwrap_or_default()
}
