//! Waits beside an idle agent until one of its parked calls is answered.

use std::time::{Duration, Instant};

use approvald_core::client::{Connection, Error};
use approvald_core::hosts::{self, Occasion, Output, Response, Stage};
use approvald_core::process::Process;
use approvald_schema::wire::{Query, Reply, Ruling};

use super::args::Args;
use super::daemon::{Daemon, TASK, await_answer};
use super::last_words;

/// Between two tries to reach a daemon that has stopped.
const PAUSE: Duration = Duration::from_secs(1);

/// Other hosts read Claude Code's settings too, and would stand still for the hook.
pub fn is_due(args: &Args, occasion: &Occasion) -> bool {
    args.wakes && occasion.event.stage == Stage::Stop && occasion.host == args.host
}

/// A hook in the background is heard only if it exits with 2.
pub fn output(response: &Response) -> Output {
    match response {
        Response::Pass(Some(notice)) => Output::blocking(notice),
        _ => Output::default(),
    }
}

pub fn await_news(daemon: &Daemon) -> Response {
    last_words::due(daemon.deadline);
    let process = Process::host_of(std::process::id());
    let blocks = hosts::stands_still_while_idle(daemon.host, process.as_ref());
    let mut listener = Listener { daemon, process, blocks, until: None };
    loop {
        match listener.listen() {
            Ok(notices) => return Response::Pass((!notices.is_empty()).then(|| notices.join("\n\n"))),
            // A request outlasts a restart of the daemon, so the wait for its answer does too.
            Err(Error::Down { .. } | Error::Broken(_) | Error::Silent) if listener.goes_on() => {
                std::thread::sleep(PAUSE)
            }
            Err(_) => return Response::Pass(None),
        }
    }
}

struct Listener<'a> {
    daemon: &'a Daemon<'a>,
    /// The host's.
    process: Option<Process>,
    blocks: bool,
    /// Set once the daemon has said that there is something to wait for.
    until: Option<Instant>,
}

impl Listener<'_> {
    fn listen(&mut self) -> Result<Vec<String>, Error> {
        let (daemon, soon) = (self.daemon, self.daemon.within(TASK));
        let query = Query::News { host: daemon.host, blocks: self.blocks };
        let mut connection = Connection::send(daemon.home, &query, Some(daemon.payload), soon)?;
        let first: Reply = connection.answer(Some(self.until.map_or(soon, |until| until.min(soon))))?;
        let Ruling::Held { wait_ms } = first.ruling else { return Ok(first.notices) };
        let until = *self.until.get_or_insert_with(|| daemon.within(Duration::from_millis(wait_ms)));
        await_answer(&connection, self.process.as_ref(), until)?;
        Ok(connection.answer::<Reply>(Some(until))?.notices)
    }

    fn goes_on(&self) -> bool {
        self.until.is_some_and(|until| Instant::now() + PAUSE < until)
            && self.process.as_ref().is_some_and(Process::is_alive)
    }
}
