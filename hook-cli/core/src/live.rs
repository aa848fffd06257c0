//! The processes and ports of this machine, and which of them are an agent's own.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use approvald_classifier::{Listed, Live, PortUse};

use crate::process::Process;

/// Hosts give each command its agent session's id under such a name, and it outlasts the shell that started a server.
const SESSION_VARIABLES: [&str; 2] = ["CLAUDE_CODE_SESSION_ID=", "CODEX_THREAD_ID="];

/// Less than a pipe holds, so that handing it over never waits.
const SYNTAX_BYTES: usize = 16_000;
const SYNTAX_TIME: Duration = Duration::from_secs(2);

/// The agent that a call comes from.
#[derive(Clone, Debug, Default)]
pub struct Caller {
    pub session: String,
    /// Its hook while that runs, or else its host.
    pub process: Option<u32>,
}

impl Caller {
    fn host(&self) -> Option<Process> {
        let process = Process::find(self.process?)?;
        if process.name == "approvald-hook" { Process::host_of(process.pid) } else { Some(process) }
    }
}

pub struct RealLive<'a> {
    pub caller: &'a Caller,
    pub workspace: &'a Path,
}

impl Live for RealLive<'_> {
    fn processes(&self) -> Option<Vec<Listed>> {
        if cfg!(target_os = "macos") { by_ps() } else { Some(pids()?.filter_map(by_proc).collect()) }
    }

    fn port_users(&self, port: u16, how: PortUse) -> Option<Vec<u32>> {
        if cfg!(target_os = "macos") {
            return by_lsof(port, how);
        }
        let sockets = sockets_on(port, how)?;
        let (mut unclaimed, mut users) = (sockets.clone(), Vec::new());
        for pid in pids()?.filter(|_| !sockets.is_empty()) {
            let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
            for socket in
                descriptors.filter_map(|entry| fs::read_link(entry.path()).ok()).filter(|it| sockets.contains(it))
            {
                unclaimed.remove(&socket);
                users.push(pid);
            }
        }
        // A socket that no visible process holds is another user's.
        unclaimed.is_empty().then_some(users)
    }

    fn is_agents(&self, pid: u32) -> bool {
        // A parked command is judged again when its hook, and perhaps its host, has gone.
        let host = self.caller.host();
        let is_above_host = host.iter().flat_map(|host| Process::ancestry(host.pid)).any(|above| above.pid == pid);
        let is_guard = Process::find(pid).is_none_or(|process| process.name.starts_with("approvald"));
        if is_guard || is_above_host {
            return false;
        }
        let sessions = sessions_of(pid);
        if sessions.contains(&self.caller.session) {
            return true;
        }
        let Some(host) = host else { return false };
        // A host that was itself started by an agent hands that agent's id down.
        let is_of_another = !sessions.is_subset(&sessions_of(host.pid));
        // An editor hosts agents in several folders, and the person's terminals too.
        let works_here = fs::read_link(format!("/proc/{pid}/cwd")).is_ok_and(|cwd| cwd.starts_with(self.workspace));
        let has_own_terminal = terminal_of(pid).is_some_and(|terminal| Some(terminal) != terminal_of(host.pid));
        !is_of_another && works_here && !has_own_terminal && Process::ancestry(pid).any(|above| above.pid == host.pid)
    }

    fn shells_reject(&self, source: &str) -> bool {
        let rejects = |shell: &str, options: &[&str]| syntax_check(shell, options, source) == Some(false);
        source.len() <= SYNTAX_BYTES
            && rejects("/bin/bash", &["--norc", "-O", "extglob", "-n"])
            && (!Path::new("/bin/zsh").exists() || rejects("/bin/zsh", &["-f", "-n"]))
    }
}

fn pids() -> Option<impl Iterator<Item = u32>> {
    Some(fs::read_dir("/proc").ok()?.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok()))
}

fn by_proc(pid: u32) -> Option<Listed> {
    let name = Process::find(pid)?.name;
    let words = fs::read(format!("/proc/{pid}/cmdline")).ok()?;
    let command_line = String::from_utf8_lossy(&words).replace('\0', " ").trim_end().to_owned();
    Some(Listed { pid, command_line: if command_line.is_empty() { name.clone() } else { command_line }, name })
}

fn by_ps() -> Option<Vec<Listed>> {
    let listed = |line: &str| {
        let (pid, command_line) = line.trim().split_once(' ')?;
        let pid = pid.parse().ok()?;
        let name = Process::find(pid).map_or_else(|| command_line.to_owned(), |process| process.name);
        Some(Listed { pid, name, command_line: command_line.to_owned() })
    };
    Some(output_of("/bin/ps", &["-axww", "-o", "pid=", "-o", "command="])?.lines().filter_map(listed).collect())
}

fn by_lsof(port: u16, how: PortUse) -> Option<Vec<u32>> {
    let address = format!("-i:{port}");
    let state: &[&str] = if how == PortUse::Serving { &["-sTCP:LISTEN"] } else { &[] };
    output_of("/usr/sbin/lsof", &[&["-nPt", &address], state].concat())?.lines().map(|pid| pid.parse().ok()).collect()
}

/// As the links in `/proc/PID/fd` spell them.
fn sockets_on(port: u16, how: PortUse) -> Option<BTreeSet<PathBuf>> {
    let mut tables = fs::read_to_string("/proc/net/tcp").ok()?;
    tables
        .extend(["tcp6", "udp", "udp6"].iter().filter_map(|name| fs::read_to_string(format!("/proc/net/{name}")).ok()));
    let ending = format!(":{port:04X}");
    let socket = |line: &str| {
        let fields: Vec<&str> = line.split_whitespace().collect();
        let (here, there, inode) = (fields.get(1)?, fields.get(2)?, *fields.get(9)?);
        let uses_it = here.ends_with(&ending) || (how == PortUse::Any && there.ends_with(&ending));
        // A connection that is closed, or not yet accepted, has no inode.
        (uses_it && inode != "0").then(|| PathBuf::from(format!("socket:[{inode}]")))
    };
    Some(tables.lines().filter_map(socket).collect())
}

/// The agent sessions that the process's environment names.
fn sessions_of(pid: u32) -> BTreeSet<String> {
    let environment = match cfg!(target_os = "macos") {
        true => output_of("/bin/ps", &["-Eww", "-o", "command=", "-p", &pid.to_string()])
            .map(|line| line.replace([' ', '\n'], "\0")),
        false => {
            fs::read(format!("/proc/{pid}/environ")).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
        }
    };
    let session =
        |variable: &str| Some(SESSION_VARIABLES.iter().find_map(|name| variable.strip_prefix(name))?.to_owned());
    environment.unwrap_or_default().split('\0').filter_map(session).filter(|id| !id.is_empty()).collect()
}

/// The number of the terminal that controls the process, if one does.
fn terminal_of(pid: u32) -> Option<u64> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    stat.rsplit_once(") ")?.1.split(' ').nth(4)?.parse().ok().filter(|number| *number != 0)
}

fn output_of(program: &str, args: &[&str]) -> Option<String> {
    let output = Command::new(program).args(args).env_clear().stdin(Stdio::null()).output().ok()?;
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Whether the shell, which `options` keep from running anything, can parse `source`.
fn syntax_check(shell: &str, options: &[&str], source: &str) -> Option<bool> {
    let mut command = Command::new(shell);
    command.args(options).env_clear().stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut child = command.spawn().ok()?;
    // It may leave at the first error, with the rest unread.
    _ = child.stdin.take().map(|mut input| input.write_all(source.as_bytes()));
    let deadline = Instant::now() + SYNTAX_TIME;
    while Instant::now() < deadline {
        if let Some(status) = child.try_wait().ok()? {
            return status.code().map(|code| code == 0);
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    _ = child.kill();
    _ = child.wait();
    None
}
