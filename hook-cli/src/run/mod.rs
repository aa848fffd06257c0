//! One run of the hook, from its arguments to its exit code.

mod args;
mod borrowed;
mod confine;
mod daemon;
mod decide;
mod last_words;
mod unawaited;
mod wake;

use std::io::{self, Read};
use std::panic::{self, AssertUnwindSafe};
use std::time::{Duration, Instant};

use approvald_schema::wire::MAX_FRAME;

use self::args::{Args, Invocation};
use self::daemon::Daemon;
use approvald_core::denial;
use approvald_core::hosts::{self, BadEvent, Occasion, Output, Response, Stage};

/// The most that reading, judging and saving may take. Only a person is waited for longer.
const WORK: Duration = Duration::from_secs(60);

/// Returns the exit code.
pub fn main() -> u8 {
    let started = Instant::now();
    let output = match args::parse(std::env::args_os().skip(1)) {
        Invocation::Print(text) => Output { stdout: text, ..Output::default() },
        Invocation::Run(args) => {
            approvald_core::git::use_recorded(&args.home);
            let mut occasion = Occasion::new(args.host, args.host, args.event.as_deref());
            let response = unless_it_crashes(&mut occasion, |occasion| run(&args, started, occasion));
            match (&args.mistake, occasion.event.stage) {
                // The host may be another than the arguments say, so use the block that all of them know.
                (Some(mistake), Stage::Before) => Output::blocking(&denial::failed(mistake)),
                _ if wake::is_due(&args, &occasion) => wake::output(&response),
                _ => occasion.reply(&response),
            }
        }
    };
    last_words::say(&output)
}

fn unless_it_crashes(occasion: &mut Occasion, work: impl FnOnce(&mut Occasion) -> Response) -> Response {
    let response = panic::catch_unwind(AssertUnwindSafe(|| work(occasion)));
    response.unwrap_or_else(|_| occasion.failure(denial::failed(&"the hook crashed")))
}

/// `occasion` is corrected as soon as the event tells better, so that even a crash is answered in the right form.
fn run(args: &Args, started: Instant, occasion: &mut Occasion) -> Response {
    let deadline = |occasion: &Occasion| {
        let timeout = args.timeout.unwrap_or_else(|| occasion.default_timeout());
        // The host's clock started before this process did.
        started + timeout - (timeout / 5).min(Duration::from_secs(5))
    };
    let prepare_for_the_worst = |occasion: &Occasion| {
        let text = denial::failed(&"the hook was stopped or ran out of time");
        last_words::prepare(occasion.reply(&occasion.failure(text)));
        last_words::due(deadline(occasion).min(started + WORK));
    };
    prepare_for_the_worst(occasion);
    let mut attempt = || {
        let payload = read_payload(args.event.as_deref())?;
        let (envelope, actual) = hosts::open(args.host, &payload)?;
        *occasion = actual;
        prepare_for_the_worst(occasion);
        let Some(home) = borrowed::home(args, occasion).filter(|_| args.mistake.is_none()) else {
            return Ok(Response::Pass(None));
        };
        let event = hosts::event(&envelope, occasion)?;
        let daemon = Daemon { home: &home, host: args.host, payload: &payload, deadline: deadline(occasion) };
        let response = decide::response(&daemon, &event, hosts::follows_a_read(&envelope, occasion));
        let response = response.with_other_arguments(&envelope)?;
        let awaits_news = wake::is_due(args, occasion) && response == Response::Pass(None);
        Ok(if awaits_news { wake::await_news(&daemon) } else { response })
    };
    attempt().unwrap_or_else(|error: BadEvent| occasion.failure(denial::unreadable(&error)))
}

fn read_payload(event: Option<&str>) -> Result<Vec<u8>, BadEvent> {
    let mut payload = Vec::with_capacity(16 << 10);
    let read = io::stdin().lock().take(MAX_FRAME as u64 + 1).read_to_end(&mut payload);
    read.map_err(|error| BadEvent(format!("standard input failed: {error}")))?;
    if payload.len() > MAX_FRAME {
        return Err(BadEvent(format!("it is over the limit of {} MiB", MAX_FRAME >> 20)));
    }
    hosts::mend_surrogates(&mut payload);
    if let Some(name) = event {
        hosts::name_event(&mut payload, name);
    }
    Ok(payload)
}

#[cfg(test)]
mod tests {
    use approvald_schema::event::Host;

    use super::*;

    #[test]
    fn a_panic_blocks_a_call_and_nothing_else() {
        let crash_at = |event| {
            unless_it_crashes(&mut Occasion::new(Host::Claude, Host::Claude, None), |occasion| {
                *occasion = Occasion::new(Host::Claude, Host::Claude, Some(event));
                panic!("a bug")
            })
        };
        assert_eq!(crash_at("PreToolUse"), Response::Deny(denial::failed(&"the hook crashed")));
        assert_eq!(["Stop", "PermissionRequest"].map(crash_at), [Response::Pass(None), Response::Pass(None)]);
    }
}
