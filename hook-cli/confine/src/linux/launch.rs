//! Starts a confined call: the wrapper forks the supervisor, which forks the command.
//!
//! The wrapper ends when the command does, which is what the host waits for. The supervisor stays for as long as
//! any process that the command left behind, and is their ancestor, since Yama lets no other read their memory.

use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;

use approvald_core::situation::{Situation, SituationBuilder};
use approvald_schema::confinement::{ConfinedCall, Confinement};
use approvald_schema::event::{Event, EventKind};

use super::channel::{self, Ending};
use super::fence::Fence;
use super::policy::Policy;
use super::readable::Readable;
use super::serve::serve;
use super::stand_in::{PASSED_ON, stand_in};
use super::supervisor::{self, Reporter, Supervisor};
use super::sys::{self, Mask};
use super::{filter, process};
use crate::invocation::Job;
use crate::{CANNOT_RUN, become_command, say, without_landlock};

/// The supervisor reads the first from a descriptor, and must not be ended or stopped by the others.
const ALSO_BLOCKED: [i32; 3] = [libc::SIGCHLD, libc::SIGPIPE, libc::SIGTTOU];

/// What all three processes know.
struct Launch<'a> {
    job: &'a Job,
    situation: &'a Situation,
    landlock: u32,
    /// The signals that were blocked when the wrapper started.
    blocked: Mask,
}

pub fn confine(job: Job) -> u8 {
    let landlock = sys::landlock_version().min(job.most_landlock);
    if landlock == 0 {
        return without_landlock(&job);
    }
    launch(&job, landlock).unwrap_or_else(not_started)
}

fn launch(job: &Job, landlock: u32) -> io::Result<u8> {
    let call = ConfinedCall { agent: job.agent.clone(), command: job.command.clone(), cwd: current_folder() };
    let situation = &situation(job, &call);
    let mut reporter = Reporter::new(job, call, situation);
    if job.ticket.as_ref().is_some_and(|ticket| ticket.runs_free) || reporter.is_lifted() {
        job.began(Confinement::Lifted);
        return Ok(become_command(job));
    }
    sys::set_name(&process::session_name(reporter.session()));
    sys::reset_signal(libc::SIGCHLD);
    let blocked = Mask::of(&[&PASSED_ON[..], &ALSO_BLOCKED].concat()).install();
    let (to_supervisor, to_wrapper) = channel::pair()?;
    if let Some(supervisor) = sys::fork()? {
        drop(to_wrapper);
        return stand_in(supervisor, &to_supervisor);
    }
    drop(to_supervisor);
    if let Err(error) = (Launch { job, situation, landlock, blocked }).supervise(reporter, &to_wrapper) {
        say(format_args!("the command could not be confined, and was stopped: {error}"));
        Ending::NOT_STARTED.send(&to_wrapper);
    }
    sys::exit(0)
}

/// A folder that has been deleted is no workspace, and the shell can still leave it.
fn current_folder() -> PathBuf {
    std::env::current_dir().unwrap_or_else(|_| "/".into())
}

/// The same view as the hook's.
fn situation(job: &Job, call: &ConfinedCall) -> Situation {
    match &call.agent {
        Some(agent) => {
            let event = Event { agent: agent.clone(), cwd: call.cwd.clone(), kind: EventKind::Other, hears: false };
            Situation::load(&job.home, &event)
        }
        None => {
            Situation::new(&job.home, SituationBuilder::at(&job.home, &call.cwd).under_runs(Some(std::process::id())))
        }
    }
}

fn not_started(error: io::Error) -> u8 {
    say(format_args!("the command was not started, since it could not be confined: {error}"));
    CANNOT_RUN
}

impl<'a> Launch<'a> {
    /// The supervisor's part. It makes the fence's rules while the command has the kernel compile its filter.
    fn supervise(&self, reporter: Reporter<'a>, wrapper: &OwnedFd) -> io::Result<()> {
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        let mut fence = (!self.situation.is_observing()).then(|| Fence::new(self.landlock)).transpose()?;
        let (to_command, to_supervisor) = channel::pair()?;
        let Some(command) = sys::fork()? else {
            drop(to_command);
            let entered = self.enter(fence, &to_supervisor);
            self.blocked.install();
            sys::exit(entered.map_or_else(not_started, |()| become_command(self.job)))
        };
        drop(to_supervisor);
        // The host ends a call by its process group, and what has left that group still needs its supervisor.
        _ = rustix::process::setpgid(None, None);
        let policy = Policy::new(self.situation, self.job);
        let readable = match &mut fence {
            Some(fence) => fence.allow_reading(&policy, &self.job.home)?,
            None => Readable::everything(),
        };
        let listener = channel::receive_listener(&to_command)?;
        let level = match (&listener, &mut fence) {
            (Some(_), Some(_)) => Confinement::Full,
            (Some(_), None) => Confinement::Observed,
            (None, Some(fence)) => fence.allow_doing_without_supervisor(&policy).map(|()| Confinement::Partial)?,
            (None, None) => Confinement::None,
        };
        if level == Confinement::Partial && self.job.agent.is_none() {
            say("there is no supervisor here, so the whole workspace is writable; see `approvald doctor`");
        }
        self.job.began(level);
        channel::send_go_ahead(&to_command)?;
        drop((fence, to_command));
        let supervisor = listener.map(|listener| Supervisor::new(listener, self.landlock, policy, readable, reporter));
        serve(supervisor.transpose()?, command, wrapper)
    }

    /// The command's part, before it becomes the command. With no `fence`, it is only observed.
    fn enter(&self, fence: Option<Fence>, supervisor: &OwnedFd) -> io::Result<()> {
        let program = filter::supervised(self.landlock).map_err(io::Error::other)?;
        // It fails if the kernel is older than 5.19, or if a program around this one holds the only listener.
        let listen = || sys::install_filter(&program, true).ok().flatten();
        let listener = (self.job.supervised && supervisor::can_see_callers()).then(listen).flatten();
        channel::send_listener(supervisor, listener.as_ref())?;
        if listener.is_none() && fence.is_some() {
            sys::install_filter(&filter::unsupervised(self.landlock).map_err(io::Error::other)?, false)?;
        }
        drop(listener);
        channel::await_go_ahead(supervisor)?;
        fence.map_or(Ok(()), Fence::close)
    }
}
