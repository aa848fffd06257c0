//! Who started a process.

use serde::{Deserialize, Serialize};

/// Hosts may start a hook through one of these, which then ends with the hook.
const SHELLS: [&str; 7] = ["sh", "bash", "dash", "zsh", "ksh", "fish", "timeout"];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    pub parent: u32,
    /// In the system's own unit. With `pid`, it tells this process from a later one with the same id.
    pub started: u64,
    pub name: String,
}

impl Process {
    /// `None` once it has exited, reaped or not.
    #[cfg(not(target_os = "macos"))]
    pub fn find(pid: u32) -> Option<Self> {
        Self::parse_stat(pid, &String::from_utf8_lossy(&std::fs::read(format!("/proc/{pid}/stat")).ok()?))
    }

    #[cfg(not(target_os = "macos"))]
    fn parse_stat(pid: u32, stat: &str) -> Option<Self> {
        // The name may itself hold spaces and brackets.
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
        let mut fields = rest.split(' ');
        fields.next().filter(|state| !matches!(*state, "Z" | "X"))?;
        let parent = fields.next()?.parse().ok()?;
        Some(Self { pid, parent, started: fields.nth(17)?.parse().ok()?, name: name.to_owned() })
    }

    /// `None` once it has exited, reaped or not.
    #[cfg(target_os = "macos")]
    #[expect(unsafe_code, reason = "libc is the only way to a process's parent on macOS")]
    pub fn find(pid: u32) -> Option<Self> {
        let size = size_of::<libc::proc_bsdinfo>() as libc::c_int;
        // SAFETY: the struct is plain integers, and the call writes at most `size` bytes into it.
        let (written, info) = unsafe {
            let mut info: libc::proc_bsdinfo = std::mem::zeroed();
            (libc::proc_pidinfo(pid as libc::c_int, libc::PROC_PIDTBSDINFO, 0, (&raw mut info).cast(), size), info)
        };
        let name = info.pbi_comm.iter().take_while(|byte| **byte != 0).map(|byte| char::from(*byte as u8)).collect();
        let started = info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec;
        (written == size && info.pbi_status != libc::SZOMB).then_some(Self {
            pid,
            parent: info.pbi_ppid,
            started,
            name,
        })
    }

    /// The process itself, then its parent, and so on.
    pub fn ancestry(pid: u32) -> impl Iterator<Item = Self> {
        std::iter::successors(Self::find(pid), |process| Self::find(process.parent))
    }

    /// The host that started the hook with this id: its nearest ancestor that is no shell.
    pub fn host_of(hook: u32) -> Option<Self> {
        Self::no_shell_from(Self::find(hook)?.parent)
    }

    /// For a hook: the host that started it.
    pub fn own_host() -> Option<Self> {
        Self::no_shell_from(std::os::unix::process::parent_id())
    }

    fn no_shell_from(pid: u32) -> Option<Self> {
        Self::ancestry(pid).find(|process| !SHELLS.contains(&process.name.as_str()))
    }

    /// Empty where the system does not tell.
    pub fn arguments(&self) -> Vec<String> {
        let line = std::fs::read(format!("/proc/{}/cmdline", self.pid)).unwrap_or_default();
        String::from_utf8_lossy(&line).split_terminator('\0').map(str::to_owned).collect()
    }

    pub fn is_alive(&self) -> bool {
        Self::find(self.pid).is_some_and(|now| now.started == self.started)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_child_names_its_parent_and_is_gone_once_it_exits() {
        let mut child = std::process::Command::new("sleep").arg("30").spawn().unwrap();
        let found = Process::find(child.id()).unwrap();
        assert_eq!(found.parent, std::process::id());
        assert_eq!(Process::host_of(child.id()).unwrap().pid, std::process::id());
        child.kill().unwrap();
        child.wait().unwrap();
        assert!(!found.is_alive());
    }

    #[test]
    #[cfg(not(target_os = "macos"))]
    fn a_name_cannot_pose_as_other_fields() {
        let stat = "7 (a) S 1 (b) S 42 7 7 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 999 0";
        let process = Process::parse_stat(7, stat).unwrap();
        assert_eq!((process.name.as_str(), process.parent, process.started), ("a) S 1 (b", 42, 999));
    }
}
