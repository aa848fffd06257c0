//! The test request with which setup ends.

use std::time::Duration;

use anyhow::{Context, ensure};
use approvald_schema::statement::Decision;
use approvald_schema::wire::{Open, Pending, Query};

use super::{Cli, say, step};
use crate::card::Card;
use crate::cli::review::{self, Choice};
use crate::cli::sign::Signer;
use crate::setup::probe::{Probe, Reaction};

/// It asks under every profile that asks at all, and would do no harm if it ran.
const COMMAND: &str = "sudo echo hello";

const DESCRIPTION: &str = "A test from approvald setup. Nothing runs, whatever you answer";

pub fn run(cli: &Cli, probe: &Probe, signer: &Signer) -> anyhow::Result<()> {
    say!("\nHere is a test request, sent through the installed hook. Answer it either way.")?;
    let mut hook = probe.send(COMMAND, DESCRIPTION)?;
    let (open, parked) = loop {
        let ended = hook.try_wait()?.is_some();
        match find(cli, probe)? {
            Some(open) => break (open, ended),
            None if ended => {
                step("Test", format!("your policy does not ask about it; see `approvald explain -- {COMMAND}`"));
                return Ok(());
            }
            None => std::thread::sleep(Duration::from_millis(25)),
        }
    };
    let approved = match review::answer(cli, signer, &Card::load(&cli.log()?, open)?) {
        Ok(Choice::Decide(decisions)) => matches!(decisions.as_slice(), [Decision::Approve { .. }]),
        unanswered => {
            hook.kill().and_then(|()| hook.wait()).context("cannot end the test's hook")?;
            step("Test", format!("left open; answer it with `approvald review` ({})", open.id.short()));
            return unanswered.map(drop);
        }
    };
    let mut reaction = probe.finish(hook)?;
    // A call that was parked before the answer came is tried again, as an agent would.
    if parked || (approved && reaction != Reaction::Runs) {
        reaction = probe.finish(probe.send(COMMAND, DESCRIPTION)?)?;
    }
    ensure!(approved == (reaction == Reaction::Runs), "the hook did not obey your answer; run `approvald doctor`");
    step("Test", if approved { "the hook let the call through" } else { "the hook blocked the call" });
    Ok(())
}

fn find(cli: &Cli, probe: &Probe) -> anyhow::Result<Option<Open>> {
    let (pending, log): (Pending, _) = (cli.ask(&Query::Pending { after: None })?, cli.log()?);
    let ours = |card: Card| card.request.origin.agent.is_some_and(|agent| agent.session == probe.session());
    Ok(pending.requests.into_iter().rev().find(|open| Card::load(&log, *open).is_ok_and(ours)))
}
