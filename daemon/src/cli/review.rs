//! `approvald review`: one request after another. Only a typed `y` approves.

use std::collections::HashSet;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use approvald_core::client::Connection;
use approvald_schema::Digest;
use approvald_schema::statement::Decision;
use approvald_schema::wire::{Pending, Query};
use console::style;
use rustix::event::{PollFd, PollFlags};
use rustix::termios::QueueSelector;

use super::requests::usual_lifetime;
use super::sign::{KeyArgument, Signer};
use super::{Cli, render, say, team};
use crate::card::{Card, View};
use crate::policy::{self, Offer};
use crate::text::escape;

/// What the person did with one card.
pub enum Choice {
    Decide(Vec<Decision>),
    Skip,
    Quit,
}

pub fn run(cli: &Cli, key: &KeyArgument) -> anyhow::Result<ExitCode> {
    let mut pending: Pending = cli.ask(&Query::Pending { after: None })?;
    let signer = key.unlock(cli)?;
    let mut skipped: HashSet<Digest> = HashSet::new();
    let mut idle = false;
    let mut colleagues = team::Waiting::new(cli);
    loop {
        let own = pending.requests.iter().find(|open| !skipped.contains(&open.id));
        let own = own.map(|open| (open.id, cli.log().and_then(|log| Card::among(&log, &pending, *open))));
        if let Some((id, card)) = own.or_else(|| colleagues.next(&skipped)) {
            if std::mem::take(&mut idle) && io::stdout().is_terminal() {
                write!(io::stdout(), "\x07")?;
            }
            match card.and_then(|card| answer(cli, &signer, &card).map(|choice| (choice, card.is_the_teams()))) {
                Ok((Choice::Quit, _)) => return Ok(ExitCode::SUCCESS),
                // A request that waits for others stays open.
                Ok((Choice::Skip, _) | (Choice::Decide(_), true)) => _ = skipped.insert(id),
                Ok((Choice::Decide(_), false)) => {}
                Err(error) => {
                    say!("{}\n", style(escape(&format!("Not done: {error:#}"))).red())?;
                    skipped.insert(id);
                }
            }
        } else {
            if !std::mem::replace(&mut idle, true) {
                say!("{}", style("Waiting for requests. Type q to leave.").dim())?;
            }
            if !await_change(cli, pending.version, colleagues.interval())? {
                return Ok(ExitCode::SUCCESS);
            }
        }
        pending = cli.ask(&Query::Pending { after: None })?;
    }
}

/// Shows one request, and signs and sends what the person chooses.
pub fn answer(cli: &Cli, signer: &Signer, card: &Card) -> anyhow::Result<Choice> {
    let choice = choose(cli, card)?;
    if let Choice::Decide(decisions) = &choice {
        team::answer(cli, signer, card, decisions.clone(), None)?;
    }
    say!()?;
    Ok(choice)
}

fn choose(cli: &Cli, card: &Card) -> anyhow::Result<Choice> {
    let mut view = card.view(false);
    say!("\n{}", render::card(&view))?;
    let (yes, no) = if card.request.topic.is_change() { ("keep", "restore") } else { ("approve", "deny") };
    let offers =
        if card.is_the_teams() { Vec::new() } else { policy::offers_on(card.id, &card.shown, &card.request.origin) };
    let mut told = None;
    loop {
        let advice = super::notify::advice(cli, card.id);
        if advice != told {
            advice.iter().try_for_each(|advice| say!("{advice}"))?;
            told = advice;
        }
        let keys = [
            Some(format!("[y] {yes}")),
            (view.hunks.len() > 1).then(|| "[h] choose hunks".to_owned()),
            (view.parts.len() > 1).then(|| "[p] part by part".to_owned()),
            (!offers.is_empty()).then(|| "[a] approve with a standing decision".to_owned()),
            Some(format!("[n] {no} with a note")),
            view.masked.then(|| "[r] reveal".to_owned()),
            Some("[s] skip  [q] quit".to_owned()),
        ];
        let Some(key) = prompt(&keys.into_iter().flatten().collect::<Vec<_>>().join("  "))? else {
            return Ok(Choice::Quit);
        };
        let approval = |hunks: Option<&[Digest]>| usual_lifetime(cli).map(|span| Some(card.approval(hunks, span.0)));
        let denial = |parts| {
            prompt("Note for the agent (may be empty)").map(|note| note.map(|note| card.denial(Some(note), parts)))
        };
        let decision = match key.to_lowercase().as_str() {
            "y" | "yes" => approval(None)?,
            "n" | "no" => denial(Vec::new())?,
            "h" if view.hunks.len() > 1 => match choose_hunks(&view, yes)? {
                Some(chosen) if chosen.is_empty() => denial(Vec::new())?,
                Some(chosen) => approval(Some(&chosen))?,
                None => None,
            },
            "p" if view.parts.len() > 1 => match reject_parts(&view)? {
                Some(rejected) if rejected.is_empty() => approval(None)?,
                Some(rejected) => denial(rejected)?,
                None => None,
            },
            "a" if !offers.is_empty() => {
                let Some(offer) = choose_offer(&offers)? else { continue };
                return Ok(Choice::Decide(approval(None)?.into_iter().chain(offer.clone().decisions()?).collect()));
            }
            "r" if view.masked => {
                view = card.view(true);
                say!("\n{}", render::card(&view))?;
                continue;
            }
            "s" => return Ok(Choice::Skip),
            "q" => None,
            _ => continue,
        };
        return Ok(decision.map_or(Choice::Quit, |decision| Choice::Decide(vec![decision])));
    }
}

fn choose_offer(offers: &[Offer]) -> io::Result<Option<&Offer>> {
    for (index, offer) in offers.iter().enumerate() {
        say!("  [{}] {}", index + 1, escape(&offer.label))?;
    }
    let number = prompt("Which one? Anything else goes back")?.and_then(|answer| answer.parse::<usize>().ok());
    Ok(number.and_then(|number| offers.get(number.checked_sub(1)?)))
}

fn choose_hunks(view: &View, verb: &str) -> io::Result<Option<Vec<Digest>>> {
    let mut chosen = Vec::new();
    for (index, hunk) in view.hunks.iter().enumerate() {
        say!("\n{}\n", render::hunk(index + 1, hunk))?;
        let Some(yes) = yes_or_no(&format!("Hunk {} of {}: {verb} it?", index + 1, view.hunks.len()))? else {
            return Ok(None);
        };
        chosen.extend(yes.then_some(hunk.id));
    }
    Ok(Some(chosen))
}

fn reject_parts(view: &View) -> io::Result<Option<Vec<usize>>> {
    let mut rejected = Vec::new();
    for (index, part) in view.parts.iter().enumerate() {
        say!("  {} {}", style("│").dim(), part.text)?;
        let Some(yes) = yes_or_no(&format!("Part {} of {}: approve it?", index + 1, view.parts.len()))? else {
            return Ok(None);
        };
        rejected.extend((!yes).then_some(index));
    }
    Ok(Some(rejected))
}

/// `None` at the end of input.
pub fn yes_or_no(question: &str) -> io::Result<Option<bool>> {
    loop {
        match prompt(&format!("{question} [y/n]"))?.map(|answer| answer.to_lowercase()).as_deref() {
            Some("y" | "yes") => return Ok(Some(true)),
            Some("n" | "no") => return Ok(Some(false)),
            Some(_) => {}
            None => return Ok(None),
        }
    }
}

/// What was typed before the question appeared is dropped, so that it cannot answer something unseen.
fn prompt(question: &str) -> io::Result<Option<String>> {
    if io::stdin().is_terminal() {
        rustix::termios::tcflush(io::stdin(), QueueSelector::IFlush)?;
    }
    write!(io::stdout(), "{} > ", style(question).bold())?;
    io::stdout().flush()?;
    read_line()
}

/// Unbuffered, so that polling and flushing see all that was typed. A line without its end counts for nothing.
fn read_line() -> io::Result<Option<String>> {
    let (mut line, mut byte) = (Vec::new(), [0]);
    while rustix::io::retry_on_intr(|| rustix::io::read(io::stdin(), &mut byte))? == 1 {
        if byte == *b"\n" {
            return Ok(Some(String::from_utf8_lossy(&line).trim().to_owned()));
        }
        line.extend(byte);
    }
    Ok(None)
}

/// Waits no longer than `limit`. False if the person leaves first.
fn await_change(cli: &Cli, version: u64, limit: Option<Duration>) -> anyhow::Result<bool> {
    let deadline = Instant::now() + Duration::from_secs(30);
    let (change, stdin) =
        (Connection::send(&cli.home, &Query::Pending { after: Some(version) }, None, deadline)?, io::stdin());
    let limit = limit.map(rustix::event::Timespec::try_from).transpose()?;
    loop {
        let mut sources = [PollFd::new(&change, PollFlags::IN), PollFd::new(&stdin, PollFlags::IN)];
        rustix::io::retry_on_intr(|| rustix::event::poll(&mut sources, limit.as_ref()))?;
        if sources[1].revents().is_empty() {
            return Ok(true);
        }
        if read_line()?.is_none_or(|line| line.eq_ignore_ascii_case("q")) {
            return Ok(false);
        }
    }
}
