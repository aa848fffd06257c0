//! What the agent is told. Each denial names its outcome and the next step.

use std::fmt::Write;
use std::path::Path;

use approvald_log::Reader;
use approvald_schema::Digest;
use approvald_schema::hunk::{Change, Hunk, Lines};
use approvald_schema::request::Shown;
use approvald_schema::statement::Decision;

use crate::ledger::{Answer, Case};

/// Past this, an approved hunk is named by its place and not quoted.
const MAX_QUOTED: usize = 8000;

pub const NO_CHANGE: &str =
    "approvald: this edit would change nothing, so it was not run. The file already has that content; carry on.";

pub const TOO_MANY: &str = "approvald: denied, because too many requests are already waiting for a person. Do not make more calls that \
     need approval. Tell the user to run `approvald review`.";

pub fn stop_retrying(count: u32) -> String {
    format!(
        "This same call has now been denied {count} times. Stop retrying: do something else, or tell the user what you need."
    )
}

pub fn parked(request: &Digest, Shown { headline, reasons, .. }: &Shown) -> String {
    let source = reasons.iter().max().map(|reason| format!(" ({})", reason.source)).unwrap_or_default();
    format!(
        "approvald: parked. This call needs a person's approval because it {headline}{source}, and nobody has answered yet, so \
         it did not run. Request {} stays open. Do not work around it: carry on with other work, or tell the user to run \
         `approvald review`. You will be told when it is approved, and the very same call will then pass.",
        request.short()
    )
}

pub fn stale(request: &Digest) -> String {
    format!(
        "approvald: stale. What request {} showed has changed since, so the call did not run. Look at the current state, \
         and make the call again if it is still needed.",
        request.short()
    )
}

pub fn overtaken(request: &Digest) -> String {
    format!(
        "approvald: stale. Request {} was answered, but another call has used the approval, or what this call would do \
         has changed since, so it did not run. Look at the current state, and make the call again if it is still needed.",
        request.short()
    )
}

pub fn failed(error: &anyhow::Error) -> String {
    format!(
        "approvald: denied, because the call needs a person's approval and the daemon cannot record one: {error:#}. Do \
         not work around it. Tell the user to run `approvald doctor`."
    )
}

pub fn inexact(path: &Path, why: &str) -> String {
    format!(
        "approvald: denied. A change to {} needs a person's approval of its exact bytes, and this call's result cannot be \
         predicted. {why}",
        path.display()
    )
}

pub fn unreadable(path: &Path, error: &std::io::Error) -> String {
    inexact(path, &format!("The file cannot be read ({error}). Ask the user to make the change."))
}

pub fn too_large(path: &Path, limit: usize) -> String {
    format!(
        "approvald: denied. With {} the files of this change are over the limit of {} MiB that a person can be asked to \
         approve. Split the change, or ask the user to make it.",
        path.display(),
        limit >> 20
    )
}

/// The person's answer to a request.
pub fn answered(log: &Reader, case: &Case) -> anyhow::Result<String> {
    let shown = case.shown(log)?;
    let request = format!("request {} ({})", case.id.short(), shown.headline);
    Ok(match &case.answer {
        Some(Answer::Approved { hunks }) if case.was_denied() => {
            let (approved, all) = (hunks.len(), case.hunk_ids().count());
            let mut text = format!(
                "approvald: partly approved. A person approved {approved} of the {all} hunks of {request} and denied the \
                 rest, so the call did not run. Make exactly these changes, if you have not yet, and leave out the others:"
            );
            let sealed = case.request.files.iter().flat_map(|file| &file.hunks);
            for sealed in sealed.filter(|sealed| hunks.contains(&sealed.digest)) {
                if let Some((hunk, secret)) = log.unseal(sealed)? {
                    text += &spelled_out(&hunk, secret, MAX_QUOTED.saturating_sub(text.len()));
                }
            }
            text
        }
        Some(Answer::Approved { .. }) => {
            format!("approvald: a person approved {request}. Make the very same call again and it will pass, once.")
        }
        Some(Answer::Denied { note, parts }) => {
            let mut text = format!("approvald: denied. A person denied {request}, so the call did not run.");
            for part in parts.iter().filter_map(|index| shown.parts.get(*index)) {
                write!(text, " They rejected this part: `{}`.", part.text)?;
            }
            if let Some(note) = note {
                write!(text, " Their note: {note}")?;
            }
            text + "\nDo not retry it or get the same effect another way. Follow the note if there is one, or ask the user."
        }
        _ => stale(&case.id),
    })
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

/// For the person, once their decision is on record.
pub fn done(decision: &Decision) -> String {
    match decision {
        Decision::Approve { request, .. } => format!("Approved {}.", request.short()),
        Decision::Deny { request, .. } => format!("Denied {}.", request.short()),
        Decision::Keep { request, .. } => format!("Keeping {}.", request.short()),
        Decision::Restore { request, .. } => format!("Rejected {}.", request.short()),
        Decision::Enrol { approver } => format!("Enrolled {} as {}.", approver.name, approver.key.id().short()),
        Decision::Invite { until, .. } => format!("Pairing is open until {until}."),
        Decision::Revoke { id } => format!("Revoked {}.", id.short()),
        Decision::Trust { path, .. } => format!("Trusted {path}."),
        Decision::Thaw { session: Some(session) } => format!("Thawed {session}."),
        Decision::Thaw { session: None } => "Thawed every agent.".to_owned(),
        Decision::Standing { id, .. } => format!("Standing decision {} is in force.", id.short()),
    }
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
