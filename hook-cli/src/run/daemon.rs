//! The ways in which the hook puts an event to the daemon, each with its own patience.

use std::io;
use std::time::{Duration, Instant};

use approvald_schema::event::Host;
use approvald_schema::wire::{Need, Query, Reply, Report, Ruling};
use rustix::event::{PollFd, PollFlags, Timespec};
use serde::de::IgnoredAny;

use super::{WORK, last_words};
use approvald_core::Home;
use approvald_core::client::{Connection, Error};
use approvald_core::process::Process;

/// All that a routine call is delayed by, unless the daemon asks for time for its first look at the workspace.
const MOMENT: Duration = Duration::from_millis(250);
/// For a daemon to show that it is running at all.
const SIGN_OF_LIFE: Duration = Duration::from_millis(750);
/// For a running daemon to do what needs no person: check a tree, or record a request.
pub const TASK: Duration = Duration::from_secs(10);
/// Between the end of a wait for a person and the hook's deadline, for the daemon's answer to arrive in.
const SLACK: Duration = Duration::from_secs(2);
const HOST_CHECK: Timespec = Timespec { tv_sec: 0, tv_nsec: 500_000_000 };

pub struct Daemon<'a> {
    pub home: &'a Home,
    pub host: Host,
    pub payload: &'a [u8],
    /// When the hook must have replied.
    pub deadline: Instant,
}

impl Daemon<'_> {
    pub fn tell(&self) {
        // A daemon that is down misses the event, which changes nothing for the call.
        let _ = self.post(Need::Nothing);
    }

    /// Sends the event, and reads no reply.
    pub fn post(&self, need: Need) -> Result<(), Error> {
        self.send(need, self.within(MOMENT)).map(drop)
    }

    pub fn consult(&self) -> Option<Reply> {
        let deadline = self.within(MOMENT);
        self.send(Need::Moment, deadline).ok()?.answer(Some(deadline)).ok()
    }

    /// Waits for the window of a call that passes. If the daemon judges otherwise, it is asked for its ruling.
    pub fn await_window(&self) -> Option<Reply> {
        let deadline = self.within(MOMENT);
        let mut connection = self.send(Need::Ahead, deadline).ok()?;
        let mut reply: Reply = connection.answer(Some(deadline)).ok()?;
        if let Ruling::Held { wait_ms } = reply.ruling {
            reply = connection.answer(Some(self.within(TASK.min(Duration::from_millis(wait_ms))))).ok()?;
        }
        if reply.ruling == Ruling::Undecided { self.consult() } else { Some(reply) }
    }

    /// Waits for a check of the tree, unless the daemon shows no sign of life.
    pub fn await_check(&self) -> Option<Reply> {
        let mut connection = self.send(Need::Moment, self.within(SIGN_OF_LIFE)).ok()?;
        let moment = Timespec::try_from(MOMENT).ok()?;
        let answered = rustix::event::poll(&mut [PollFd::new(&connection, PollFlags::IN)], Some(&moment)) == Ok(1);
        let patience = if answered || self.is_responsive() { TASK } else { Duration::ZERO };
        connection.answer(Some(self.within(patience))).ok()
    }

    /// Holds the call until a person answers, the daemon parks it or the host is gone.
    pub fn hold(&self, unsaved: Option<String>) -> Result<Reply, Error> {
        let host = Process::own_host();
        let left = self.deadline.saturating_duration_since(Instant::now());
        let limit_ms = u64::try_from((left - SLACK.min(left / 2)).as_millis()).unwrap_or(u64::MAX);
        let soon = self.within(TASK);
        let mut connection = self.send(Need::Decision { limit_ms, unsaved }, soon)?;
        let mut first: Reply = connection.answer(Some(soon))?;
        let Ruling::Held { wait_ms } = first.ruling else { return Ok(first) };

        let until = self.within(Duration::from_millis(wait_ms).saturating_add(TASK));
        last_words::due(self.deadline.min(until + WORK));
        await_answer(&connection, host.as_ref(), until)?;
        let mut second: Reply = connection.answer(Some(until))?;
        first.notices.append(&mut second.notices);
        Ok(Reply { ruling: second.ruling, notices: first.notices })
    }

    fn is_responsive(&self) -> bool {
        let deadline = self.within(SIGN_OF_LIFE);
        let connection = Connection::send(self.home, &Query::Status, None, deadline);
        connection.and_then(|mut connection| connection.answer::<IgnoredAny>(Some(deadline))).is_ok()
    }

    fn send(&self, need: Need, deadline: Instant) -> Result<Connection, Error> {
        let report = Report { host: self.host, need };
        let query = match cfg!(target_os = "linux") {
            true => Query::Event(report),
            false => Query::EventFrom { hook: std::process::id(), report },
        };
        Connection::send(self.home, &query, Some(self.payload), deadline)
    }

    /// Ends before the hook's deadline, so that the agent hears the real cause.
    pub fn within(&self, span: Duration) -> Instant {
        let now = Instant::now();
        now + span.min(self.deadline.saturating_duration_since(now + Duration::from_millis(100)))
    }
}

/// A host that is killed sends no signal. Its end of standard output closes, unless a child has inherited it.
pub fn await_answer(connection: &Connection, host: Option<&Process>, until: Instant) -> Result<(), Error> {
    let stdout = io::stdout();
    loop {
        let left = Timespec::try_from(until.saturating_duration_since(Instant::now())).unwrap_or(HOST_CHECK);
        let mut watched = [PollFd::new(connection, PollFlags::IN), PollFd::new(&stdout, PollFlags::empty())];
        rustix::event::poll(&mut watched, Some(&left.min(HOST_CHECK))).map_err(io::Error::from)?;
        let unheard = watched[1].revents().intersects(PollFlags::ERR | PollFlags::HUP);
        if !watched[0].revents().is_empty() || Instant::now() >= until {
            return Ok(());
        }
        if unheard || host.is_some_and(|host| !host.is_alive()) {
            return Err(io::Error::other("the agent's host has exited").into());
        }
    }
}
