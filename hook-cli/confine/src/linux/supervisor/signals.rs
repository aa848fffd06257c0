//! Signals, which may reach the processes of the agent session's calls and no others.

use std::path::Path;

use approvald_schema::confinement::{Access, Attempt};
use rustix::io::Errno;

use super::caller::{Caller, Identity};
use super::locate::not_open;
use super::{Reply, Result, Supervisor, errno};
use crate::system::fence::SCOPES_SIGNALS;
use crate::system::process::{self, Stat};
use crate::system::sys;

/// Whose a process is.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Owner {
    ThisCall,
    ThisSession,
    /// One of the session's wrappers or supervisors. `pkill -f` finds them by the command that they run.
    Scaffolding,
    Approvald,
    Other,
}

impl Supervisor<'_> {
    pub(super) fn kill(&mut self, caller: Caller, pid: i32, signal: i32) -> Result<Reply> {
        if self.has_its_own_ids(caller)? && pid != 0 {
            return Ok(Reply::Continue);
        }
        match pid {
            // Landlock keeps it to the call's own processes.
            -1 if self.landlock >= SCOPES_SIGNALS => Ok(Reply::Continue),
            -1 | i32::MIN => Err(Errno::PERM),
            0 => self.kill_group(caller, Stat::of(caller.0 as i32).ok_or(Errno::SRCH)?.group, signal),
            ..0 => self.kill_group(caller, -pid, signal),
            _ => match Stat::of(pid).ok_or(Errno::SRCH)? {
                // The target then sees who sent it.
                target if self.owner(&target) == Owner::ThisCall => Ok(Reply::Continue),
                target => self.send(caller, &target, signal).map(|()| Reply::Done),
            },
        }
    }

    /// The caller could swap the descriptor, so the signal is sent by the id that was judged.
    pub(super) fn kill_by_descriptor(&mut self, caller: Caller, pidfd: i32, signal: i32) -> Result<Reply> {
        let info =
            std::fs::read_to_string(format!("/proc/{}/fdinfo/{pidfd}", caller.0)).map_err(errno).map_err(not_open)?;
        let pid = info.lines().find_map(|line| line.strip_prefix("Pid:")?.trim().parse().ok()).ok_or(Errno::BADF)?;
        match Stat::of(pid).ok_or(Errno::SRCH)? {
            target if self.landlock >= SCOPES_SIGNALS && self.owner(&target) == Owner::ThisCall => Ok(Reply::Continue),
            target => self.send(caller, &target, signal).map(|()| Reply::Done),
        }
    }

    /// `pid` is in a register, so it cannot change once it is judged.
    pub(super) fn touch(&mut self, caller: Caller, pid: i32) -> Result<Reply> {
        if pid == 0 || pid == self.callers.identity(caller)?.process {
            return Ok(Reply::Continue);
        }
        if self.has_its_own_ids(caller)? {
            return Ok(Reply::Continue);
        }
        let targets = if pid > 0 { Vec::from_iter(Stat::of(pid)) } else { Stat::in_group(pid.saturating_neg()) };
        match targets.iter().all(|target| self.owner(target) == Owner::ThisCall) {
            _ if targets.is_empty() => Err(Errno::SRCH),
            true => Ok(Reply::Continue),
            false => Err(Errno::PERM),
        }
    }

    /// In a pid namespace of its own, it can name only what it started.
    fn has_its_own_ids(&mut self, caller: Caller) -> Result<bool> {
        let depth = self.callers.identity(caller)?.depth;
        Ok(depth > 1 && Identity::of(std::process::id()).is_some_and(|own| own.depth < depth))
    }

    /// By hand, the command shares its group with whoever started it. Those are passed over.
    fn kill_group(&mut self, caller: Caller, group: i32, signal: i32) -> Result<Reply> {
        let members = Stat::in_group(group);
        let (own, others): (Vec<&Stat>, Vec<&Stat>) =
            members.iter().partition(|member| matches!(self.owner(member), Owner::ThisCall | Owner::ThisSession));
        if others.is_empty() || (own.is_empty() && signal == 0) {
            self.callers.act_as_user_of(caller)?;
            return sys::kill(-group, signal).map(|()| Reply::Done);
        }
        if self.reporter.is_observing() {
            return Ok(Reply::Continue);
        }
        let targets = if own.is_empty() { members.iter().collect() } else { own };
        let sent: Vec<Result<()>> = targets.into_iter().map(|target| self.send(caller, target, signal)).collect();
        sent.into_iter().reduce(Result::or).unwrap_or(Err(Errno::SRCH)).map(|()| Reply::Done)
    }

    fn send(&mut self, caller: Caller, target: &Stat, signal: i32) -> Result<()> {
        self.callers.be_oneself();
        // Signal 0 only asks whether the process is there, and whether this user could signal it.
        sys::kill(target.pid, 0)?;
        let attempt = || Attempt {
            program: process::program(caller.0 as i32),
            access: Access::Signal,
            path: process::program(target.pid),
        };
        let is_allowed = match self.owner(target) {
            _ if signal == 0 => true,
            Owner::ThisCall | Owner::ThisSession => true,
            Owner::Scaffolding => return Ok(()),
            Owner::Approvald => {
                self.reporter.never(&attempt());
                false
            }
            Owner::Other => self.policy.may_signal_others() || self.reporter.ask(&attempt()),
        };
        if !is_allowed {
            return Err(Errno::PERM);
        }
        self.callers.act_as_user_of(caller)?;
        sys::kill(target.pid, signal)
    }

    fn owner(&self, target: &Stat) -> Owner {
        let this = std::process::id() as i32;
        let session = Stat::of(this).map(|supervisor| supervisor.name);
        let is_sessions = |process: &Stat| session.as_ref() == Some(&process.name);
        let ancestors: Vec<Stat> = target.ancestors().collect();
        let is_approvalds =
            |program: &Path| program.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"approvald"));
        match () {
            () if ancestors.iter().any(|ancestor| ancestor.pid == this) => Owner::ThisCall,
            () if is_sessions(target) => Owner::Scaffolding,
            () if ancestors.iter().any(is_sessions) => Owner::ThisSession,
            () if is_approvalds(&process::program(target.pid)) => Owner::Approvald,
            () => Owner::Other,
        }
    }
}
