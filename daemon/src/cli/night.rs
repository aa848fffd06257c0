//! The commands away and summary.

use std::io;
use std::process::ExitCode;

use approvald_schema::Time;
use approvald_schema::config::Span;
use approvald_schema::wire::{Happening, HappeningKind, NightQuery, Query, Routine, Story, Summary};
use console::style;

use super::render::{ago, count, roughly};
use super::{Cli, print_json, say};
use crate::card::agent_name;
use crate::text::escape;

/// How many programs or files a line names.
const NAMED: usize = 8;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Park gated calls at once, so that agents get on with the rest of their work. Needs no key
    #[command(after_help = "Examples:\n  approvald away\n  approvald away --for 8h\n  approvald away --off")]
    Away {
        /// How long you are away [default: until --off]
        #[arg(long = "for", value_name = "TIME", value_parser = super::lifetime)]
        span: Option<Span>,
        /// You are back: hold gated calls again
        #[arg(long, conflicts_with = "span")]
        off: bool,
    },
    /// Tell, for each agent, what ran, what waits, and what was refused, changed and saved
    #[command(after_help = "Examples:\n  approvald summary\n  approvald summary --since 8h --json")]
    Summary {
        /// From this time: an age such as 8h, or a local date such as '2026-05-01 14:30'
        #[arg(long, value_name = "TIME", default_value = "24h", value_parser = super::log::filter::time)]
        since: Time,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

impl Command {
    pub fn run(self, cli: &Cli) -> anyhow::Result<ExitCode> {
        match self {
            Self::Away { off: true, .. } => {
                cli.ask::<()>(&Query::Night(NightQuery::Back))?;
                say!("Gated calls wait for you again. `approvald summary` tells what happened.")?;
            }
            Self::Away { span, .. } => {
                cli.ask::<()>(&Query::Night(NightQuery::Away { until: span.map(|span| Time::now().plus(span.0)) }))?;
                let until =
                    span.map_or("until `approvald away --off`".to_owned(), |span| format!("for {}", roughly(span.0)));
                say!("Gated calls park at once {until}. Nothing runs without your answer.")?;
            }
            Self::Summary { since, json } => {
                let summary: Summary = cli.ask(&Query::Night(NightQuery::Summary { since }))?;
                if json {
                    return print_json(&summary);
                }
                summary.stories.iter().try_for_each(tell)?;
                say!("{}", closing(&summary))?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn tell(story: &Story) -> io::Result<()> {
    let heading = match (&story.agent, story.resume.is_some()) {
        (None, _) => format!("With no agent known, in {}", story.worktree),
        (Some(agent), has_exited) => {
            let state = if has_exited { "exited, last seen" } else { "seen" };
            let (name, session) = (agent_name(&agent.session), escape(&agent.session));
            format!("{} {session} in {}, {state} {} ({name})", agent.host, story.worktree, ago(story.last_seen))
        }
    };
    say!("{}", style(heading).bold())?;
    tell_routine(&story.routine)?;
    let mut happenings: Vec<&Happening> = story.happenings.iter().collect();
    happenings.sort_by_key(|happening| happening.kind);
    for Happening { time, kind, what, how, request, saved, .. } in happenings {
        let id = request.or(*saved).map(|id| format!("{}, ", id.short())).unwrap_or_default();
        field(label(*kind), what)?;
        field("", &style(format!("{id}{}: {how}", ago(*time))).dim().to_string())?;
    }
    if story.omitted > 0 {
        field("", &format!("and {} earlier; see `approvald log show`", story.omitted))?;
    }
    story.resume.iter().try_for_each(|command| field("Resume", command))?;
    say!()
}

fn tell_routine(Routine { commands, edits, others, programs, files }: &Routine) -> io::Result<()> {
    let counts = [(*commands, "command"), (*edits, "edit"), (*others, "other call")];
    let counts = counts.into_iter().filter(|(calls, _)| *calls > 0).map(|(calls, noun)| count(calls as usize, noun));
    let programs = programs.iter().map(|(name, runs)| format!("{name} ({runs})"));
    for (name, items) in [("Routine", counts.collect()), ("Programs", programs.collect()), ("Edited", files.clone())] {
        listing(name, items)?;
    }
    Ok(())
}

fn listing(name: &str, mut items: Vec<String>) -> io::Result<()> {
    if items.len() > NAMED {
        let more = items.split_off(NAMED).len();
        items.push(format!("and {more} more"));
    }
    if items.is_empty() { Ok(()) } else { field(name, &items.join(", ")) }
}

fn field(name: &str, value: &str) -> io::Result<()> {
    say!("  {name:<9} {value}")
}

fn label(kind: HappeningKind) -> &'static str {
    match kind {
        HappeningKind::Waits => "Waits",
        HappeningKind::Ran => "Ran",
        HappeningKind::Approved => "Approved",
        HappeningKind::Denied => "Denied",
        HappeningKind::Refused => "Refused",
        HappeningKind::Changed => "Changed",
        HappeningKind::Saved => "Saved",
        HappeningKind::Closed => "Closed",
    }
}

fn closing(Summary { stories, .. }: &Summary) -> String {
    let happenings = stories.iter().flat_map(|story| &story.happenings);
    let waiting = happenings.filter(|it| it.kind == HappeningKind::Waits).map(|it| it.request);
    match waiting.collect::<std::collections::BTreeSet<_>>().len() {
        0 if stories.is_empty() => "No agent was seen in that time, and nothing waits.".to_owned(),
        0 => "Nothing waits.".to_owned(),
        waiting => format!("{} waiting. Answer with `approvald review`.", count(waiting, "request")),
    }
}
