//! Lays a card out for a terminal. Every line that an agent wrote stands behind a gutter, so that none can pass
//! for one of approvald's own.

use std::time::Duration;

use approvald_schema::Time;
use approvald_schema::request::Topic;
use approvald_schema::wire::Delivery;
use console::style;

use crate::card::{Elsewhere, HunkView, Line, Sign, TeamView, View};

pub fn card(view: &View) -> String {
    laid_out(view, true)
}

/// A card from the log's history, on which there is nothing to decide.
pub fn past(view: &View) -> String {
    laid_out(view, false)
}

fn laid_out(view: &View, open: bool) -> String {
    let mut headline = view.headline.chars();
    let headline: String = headline.next().into_iter().flat_map(char::to_uppercase).chain(headline).collect();
    let mut lines = vec![style(headline).bold().to_string()];
    let mut field = |name: &str, value: &str| lines.push(format!("  {} {value}", style(format!("{name:<11}")).dim()));

    let branch = view.branch.as_ref().map(|branch| format!(" on {branch}")).unwrap_or_default();
    let roles = if view.roles.is_empty() { String::new() } else { format!(" as {}", view.roles.join(" and ")) };
    field("Who", &format!("{}{roles} in {}{branch}", view.agent.as_deref().unwrap_or("No known agent"), view.worktree));
    view.agent_name.iter().for_each(|name| field("Session", name));
    view.reasons.iter().enumerate().for_each(|(index, reason)| field(if index == 0 { "Why" } else { "" }, reason));
    if let Some(description) = &view.description {
        field("Agent says", &style(description).italic().to_string());
    }
    if !view.command.is_empty() && view.cwd != view.worktree {
        field("Runs in", &view.cwd);
    }
    if open {
        field("Request", &format!("{}, {} risk, {}", view.id.short(), view.level.name(), ago(view.time)));
        let effect =
            if view.topic == Topic::Vouch { "has an audit accept these hunks" } else { delivery(view.delivery) };
        field(if view.topic.is_change() { "Keeping" } else { "Approving" }, effect);
    }
    if let Some(resume) = &view.resume {
        field("Resume", &format!("its agent has exited; to go on: {resume}"));
    }
    if let Some(TeamView { tally, elsewhere, .. }) = &view.team {
        if let Some(Elsewhere { machine, owner, withheld, .. }) = elsewhere {
            field("Machine", &format!("{machine}, whose owner is {owner}"));
            if *withheld {
                field("Note", "secrets were masked or withheld on that machine, and a yes covers them unseen");
            }
        }
        if !tally.signed.is_empty() {
            field("Signed", &Vec::from_iter(tally.signed.iter().cloned()).join(", "));
        }
        if tally.needs_quorum && !tally.needed.is_empty() {
            field("Needs", &tally.needed);
        }
    }
    if let Some(failure) = &view.failure {
        field("Failed", &style(format!("the last answer was not carried out: {failure}")).red().to_string());
    }
    if view.masked {
        field("Note", "secret values are masked");
    }

    if !view.command.is_empty() {
        lines.push(String::new());
        lines.extend(view.command.lines().map(|line| format!("  {} {line}", style("│").dim())));
    }
    if view.parts.len() > 1 || view.parts.iter().any(|part| !part.targets.is_empty()) {
        lines.push(String::new());
        for (index, part) in view.parts.iter().enumerate() {
            let within = part.within.as_ref().map(|within| format!("  (in {within})")).unwrap_or_default();
            let (mark, text) = match part.risks.is_empty() {
                true => (style(" "), style(&part.text)),
                false => (style("!").red().bold(), style(&part.text).red().bold()),
            };
            lines.push(format!("  {mark} {:>2}  {text}{}", index + 1, style(within).dim()));
            lines.extend(part.risks.iter().map(|risk| format!("        {}", style(risk).red())));
            lines.extend(part.targets.iter().map(|target| format!("          {target}")));
        }
    }
    lines.extend(view.hunks.iter().enumerate().map(|(index, it)| format!("\n{}", hunk(index + 1, it))));
    lines.join("\n") + "\n"
}

pub fn hunk(number: usize, hunk: &HunkView) -> String {
    let title = format!("Hunk {number}: {}, {}", hunk.path, hunk.title);
    hunk_under(format!("  {}  {}", style(title).cyan(), style(hunk.id.short()).dim()), hunk)
}

pub fn hunk_under(heading: String, hunk: &HunkView) -> String {
    lines_under(heading, &hunk.lines)
}

pub fn lines_under(heading: String, diff: &[Line]) -> String {
    let mut lines = vec![heading];
    lines.extend(diff.iter().map(|line| match line.sign {
        Sign::Context => format!("    {}", line.text),
        Sign::Removed => format!("  {}", style(format!("- {}", line.text)).red()),
        Sign::Added => format!("  {}", style(format!("+ {}", line.text)).green()),
        Sign::Remark => format!("  {}", style(format!("\\ {}", line.text)).dim()),
    }));
    lines.join("\n")
}

fn delivery(delivery: Delivery) -> &'static str {
    match delivery {
        Delivery::Releases => "releases the waiting agent",
        Delivery::Applies => "writes the change now",
        Delivery::Retry => "lets the call pass when the agent retries",
        Delivery::Stays => "leaves the change in place",
    }
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn ago(time: Time) -> String {
    format!("{} ago", roughly(Time::now().since(time)))
}

pub fn roughly(span: Duration) -> String {
    match span.as_secs() {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    }
}
