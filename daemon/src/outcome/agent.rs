//! What an agent is told of a request.

use std::fmt::Write;

use approvald_log::Reader;
use approvald_log::cases::{Answer, Case, Closure, GrantUse, Outcome};
use approvald_schema::hunk::{Change, Hunk, Lines};
use approvald_schema::request::{Form, Shown, Topic};
use approvald_schema::{Digest, Time};

use super::what_was_written;
use crate::text::mask;

/// Past this, an approved hunk is named by its place and not quoted.
const MAX_QUOTED: usize = 8000;

/// Whether the agents that asked have something to hear. A relayed prompt has been dealt with by its host.
pub fn is_news(case: &Case) -> bool {
    match (case.request.topic, case.outcome(Time::now())) {
        (Topic::Prompt, _) | (_, Outcome::Open | Outcome::Reopened(_) | Outcome::Writing) => false,
        (topic, Outcome::Closed(closure)) => !topic.is_change() && matches!(closure, Closure::Stale | Closure::Covered),
        _ => true,
    }
}

/// The notice of an outcome that [`is_news`]. `still_fits` says whether an approval would cover the call as it now is.
pub fn notice(log: &Reader, case: &Case, still_fits: impl FnOnce() -> bool) -> anyhow::Result<String> {
    let shown = case.shown(log)?;
    let request = named(case, &shown);
    let ask_again = "Make the call again if it is still needed, and it will be put to them again.";
    Ok(match case.outcome(Time::now()) {
        Outcome::Closed(Closure::Covered) => {
            format!("approvald: {request} no longer needs approval. Make the call again if it is still needed.")
        }
        Outcome::Open | Outcome::Reopened(_) | Outcome::Writing | Outcome::Closed(_) => stale(&case.id),
        Outcome::Denied => denial(log, case)?,
        Outcome::Granted(GrantUse::Unused) if !still_fits() => format!(
            "approvald: stale. Things have changed since a person approved {request}, so that approval no longer covers \
             the call. {ask_again}"
        ),
        Outcome::Granted(GrantUse::Unused) if case.was_denied() => denial(log, case)?,
        Outcome::Granted(GrantUse::Unused) => {
            format!("approvald: a person approved {request}. Make the very same call again and it will pass, once.")
        }
        Outcome::Granted(GrantUse::Taken) => {
            format!("approvald: the approval of {request} has been used by another call. Look at the current state.")
        }
        Outcome::Granted(GrantUse::Revoked) => format!(
            "approvald: a person took back their approval of {request}. Do not make the call unless the user asks for it."
        ),
        Outcome::Granted(GrantUse::Expired) => {
            format!("approvald: the approval of {request} ran out unused. {ask_again}")
        }
        Outcome::CarriedOut(written) => {
            format!("approvald: {} {}", choice(case, &shown), what_was_written(case, written))
        }
        Outcome::Failed(why) => format!("approvald: {} But that could not be carried out: {why}", choice(case, &shown)),
    })
}

pub fn stale(request: &Digest) -> String {
    format!(
        "approvald: stale. What request {} showed has changed since, so the call did not run. Look at the current state, \
         and make the call again if it is still needed.",
        request.short()
    )
}

/// For a call that [`Case::was_denied`], wholly or in part.
pub fn denial(log: &Reader, case: &Case) -> anyhow::Result<String> {
    let shown = case.shown(log)?;
    let request = named(case, &shown);
    let Some(Answer::Denied { note, parts }) = case.answer() else { return partial_approval(log, case, &request) };
    let consequence = match shown.form {
        _ if case.is_diverted() => "those changes stay unwritten",
        Some(Form::Attempt) => "that stays refused",
        _ => "the call did not run",
    };
    let mut text = format!("approvald: denied. A person denied {request}, so {consequence}.");
    for part in parts.iter().filter_map(|index| shown.parts.get(*index)) {
        write!(text, " They rejected this part: `{}`.", part.text)?;
    }
    if let Some(note) = note {
        write!(text, " Their note: {note}")?;
    }
    Ok(text + "\nDo not retry it or get the same effect another way. Follow the note if there is one, or ask the user.")
}

fn partial_approval(log: &Reader, case: &Case, request: &str) -> anyhow::Result<String> {
    let hunks = case.accepted().unwrap_or_default();
    let (approved, all) = (hunks.len(), case.hunk_ids().count());
    let mut text = format!(
        "approvald: partly approved. A person approved {approved} of the {all} hunks of {request} and denied the rest, so \
         the call did not run. Make exactly these changes, if you have not yet, and leave out the others:"
    );
    let sealed = case.request.files.iter().flat_map(|file| &file.hunks);
    for sealed in sealed.filter(|sealed| hunks.contains(&sealed.digest)) {
        if let Some((hunk, secret)) = log.unseal(sealed)? {
            text += &spelled_out(&hunk, secret, MAX_QUOTED.saturating_sub(text.len()));
        }
    }
    Ok(text)
}

fn named(case: &Case, shown: &Shown) -> String {
    format!("request {} ({})", case.id.short(), shown.headline)
}

/// What the person chose, where approvald carries that out itself.
fn choice(case: &Case, shown: &Shown) -> String {
    let (id, is_whole) = (case.id.short(), case.accepted().is_some_and(|it| it.len() == case.hunk_ids().count()));
    match case.answer() {
        Some(Answer::Keep { .. }) if is_whole => format!("a person kept the change in request {id}."),
        Some(Answer::Keep { .. }) => format!("a person kept part of the change in request {id}."),
        Some(Answer::Restore { note: Some(note) }) => {
            format!("a person rejected the change in request {id}. Their note: {}", mask(note))
        }
        Some(Answer::Restore { note: None }) => format!("a person rejected the change in request {id}."),
        _ if case.is_diverted() => {
            format!("a person approved {}{}.", if is_whole { "" } else { "part of " }, named(case, shown))
        }
        _ if is_whole => format!("a person approved {} while you were gone.", named(case, shown)),
        _ => format!("a person approved part of {} while you were gone.", named(case, shown)),
    }
}

/// No line of a secret file is quoted: even an added one can hold a value that the agent has never read.
fn spelled_out(Hunk { path, change }: &Hunk, secret: bool, room: usize) -> String {
    match change {
        Change::Lines(lines) if secret || lines.removed.len() + lines.added.len() > room => {
            format!("\n\nIn {path}, your change at line {}.", lines.line)
        }
        Change::Lines(Lines { line, before, removed, added, .. }) => {
            // A number alone places an insertion poorly, since the hunks before it may have moved the line.
            let above = before.split_inclusive(|byte| *byte == b'\n').next_back().filter(|_| removed.is_empty());
            let diff = quoted(' ', above.unwrap_or_default()) + &quoted('-', removed) + &quoted('+', added);
            format!("\n\nIn {path}, at line {line}:{diff}")
        }
        Change::Create { .. } => format!("\n\nCreate {path} as you proposed."),
        Change::Delete { .. } => format!("\n\nDelete {path}."),
        Change::Rename { to } => format!("\n\nMove {path} to {to}."),
        Change::Mode { to, .. } => format!("\n\nSet the mode of {path} to {:o}.", to.0 & 0o7777),
    }
}

/// As lines of a diff, with a note on each line end that is not a plain one.
fn quoted(sign: char, bytes: &[u8]) -> String {
    let quote = |line: &str| match (line.strip_suffix("\r\n"), line.strip_suffix('\n')) {
        (Some(line), _) => format!("\n{sign}{line}\n\\ Ends with CRLF"),
        (_, Some(line)) => format!("\n{sign}{line}"),
        _ => format!("\n{sign}{line}\n\\ No newline at end of file"),
    };
    String::from_utf8_lossy(bytes).split_inclusive('\n').map(quote).collect()
}

#[cfg(test)]
mod tests {
    use approvald_schema::hunk::{FileData, Mode};

    use super::*;

    #[test]
    fn a_spelled_out_hunk_shows_its_place_and_its_line_ends() {
        for (before, after, expected) in [
            ("a\nb\n", "a\nc\n", "at line 2:\n-b\n+c"),
            ("a\nb\n", "a\nx\nb\n", "at line 2:\n a\n+x"),
            ("a\nb", "a\nb\n", "at line 2:\n-b\n\\ No newline at end of file\n+b"),
            ("a\nb\n", "a\nb\r\n", "at line 2:\n-b\n+b\n\\ Ends with CRLF"),
        ] {
            let [before, after] = [before, after].map(|text| FileData { bytes: text.into(), mode: Mode::FILE });
            let change = crate::hunks::diff(Some(&before), Some(&after)).remove(0);
            assert_eq!(spelled_out(&Hunk { path: "f".into(), change }, false, 100), format!("\n\nIn f, {expected}"));
        }
    }
}
