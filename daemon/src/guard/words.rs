//! What the guard tells an agent or a person.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use approvald_schema::Digest;
use approvald_schema::request::{Origin, Shown, Topic};

use super::by_git::Reach;
use super::changed::{Changed, Failures};
use super::finding::{Leniency, Offence};
use super::snapshot::Version;
use crate::card::relative;
use crate::text::escape;

/// A notice names this many paths, and counts the rest.
const MAX_NAMED: usize = 50;

pub const NOT_KEPT: &str = "approvald keeps no copy of a private key or of a very large file";

pub const FORGOTTEN: &str = "the tree guard no longer has this change's content";

pub const CHANGED_AGAIN: &str = "it has changed again";

pub const WORKSPACE_GONE: &str = "its workspace has been moved or removed";

pub const STILL_WRITTEN: &str = "a program was still writing it, so this request shows only a part. You are asked again \
                                 with all of it once the program has finished";

pub fn check_failed(why: &str) -> String {
    format!(
        "approvald: unchecked. The guarded files could not be checked ({}), so nothing is known of what has changed in \
         them. The check is tried again; see `approvald status`.",
        escape(why)
    )
}

pub fn tried_again(why: &str) -> String {
    format!("{why}. The check is tried again")
}

pub fn gone(saved: Option<Digest>) -> String {
    let saved = saved.map(|id| format!(", and what its guarded files held is saved as {}", id.short()));
    format!("{WORKSPACE_GONE}{}", saved.unwrap_or_default())
}

/// Completes "A guarded file changed, and …".
pub fn offence(offence: &Offence) -> String {
    match offence {
        Offence::SwitchesOff(how) => return format!("it switches the guard off: {how}"),
        Offence::BeyondApproval => "it goes beyond what was approved",
        Offence::Named => "the call names the file, and no approval covers it",
        Offence::OutsideRole => "the role may not write it",
        Offence::DuringCall => "it happened during the call, and no approval covers it",
        Offence::Smuggled => "no approval covers it",
    }
    .to_owned()
}

pub fn left_in_place(why: Leniency) -> String {
    let why = match why {
        Leniency::ObserveMode => "observe mode",
        Leniency::ReportOnly => "the run only reports",
    };
    format!("left in place: {why}")
}

pub fn unseen(why: &str) -> String {
    format!(
        "{}, so its files are not guarded; run approvald where the agent runs, give a container's checkout the same \
         path as outside, or on macOS give approvald Full Disk Access",
        escape(why)
    )
}

pub fn out_of_watches(folders: usize) -> String {
    format!(
        "the tree guard is out of file watches, so it scans {folders} folders at every call that works there, which is slower; raise \
         `guard.max_watches` in config.toml or the system's fs.inotify.max_user_watches, then restart the daemon"
    )
}

fn name(origin: &Origin, path: &Path) -> String {
    escape(relative(&origin.worktree, &path.to_string_lossy()))
}

fn verb<T>(before: Option<&T>, after: Option<&T>) -> &'static str {
    match (before, after) {
        (None, _) => "created",
        (_, None) => "deleted",
        _ => "changed",
    }
}

pub fn call(shown: Option<&Shown>) -> String {
    match shown {
        Some(shown) if shown.command.is_empty() => shown.tool.clone(),
        Some(shown) => shown.command.chars().take(2000).collect(),
        None => "a change with no agent call seen".to_owned(),
    }
}

pub fn reach(reach: Reach) -> &'static str {
    match reach {
        Reach::Index => "the change is still staged, and approvald does not touch the index",
        Reach::Commit => "the change is still in a commit, and approvald does not rewrite commits",
    }
}

fn listed(mut lines: Vec<String>) -> String {
    let more = lines.len().saturating_sub(MAX_NAMED);
    lines.truncate(MAX_NAMED);
    lines.extend((more > 0).then(|| format!("and {more} more")));
    lines.iter().fold(String::new(), |text, line| text + "\n- " + line)
}

/// What was done about a breach.
pub struct Handled<'a> {
    pub failures: &'a Failures,
    pub saved: Option<Digest>,
    pub request: Option<Digest>,
    pub frozen: bool,
}

pub fn breach(origin: &Origin, changes: &[Changed], why: &Offence, handled: &Handled<'_>) -> String {
    let (&Handled { failures, saved, request, frozen }, why) = (handled, offence(why));
    let mut changes: Vec<_> = changes.iter().collect();
    // What could not be undone must not be among what is cut off.
    changes.sort_by_key(|changed| !failures.contains_key(&changed.path) && changed.reach.is_none());
    let lines = changes.iter().map(|changed| {
        let outcome = match (failures.get(&changed.path), &changed.before) {
            _ if changed.smuggled => "as it was in the worktree".to_owned(),
            (Some(why), _) => format!("could NOT be restored: {why}"),
            (None, None) => "restored by removing it".to_owned(),
            (None, Some(_)) => "restored".to_owned(),
        };
        let rest = changed.reach.map(|how| format!("; {}", reach(how))).unwrap_or_default();
        format!(
            "{}: {}, {outcome}{rest}",
            name(origin, &changed.path),
            verb(changed.before.as_ref(), changed.after.as_ref())
        )
    });
    let mut text = format!("approvald: breach. A guarded file changed, and {why}.{}\n", listed(lines.collect()));
    if let Some(saved) = saved {
        _ = write!(text, "The new content is saved as {}. ", saved.short());
    }
    if let Some(request) = request {
        _ = write!(text, "A person has the diff as request {}, and approving it applies it. ", request.short());
    }
    if changes.iter().any(|changed| changed.reach.is_some()) {
        text.push_str("Pushes are held back until then. ");
    }
    text + if frozen {
        "You are frozen until a person lifts it: stop, and tell the user."
    } else {
        "Do not make the change again by other means; carry on with other work."
    }
}

pub fn unattributed(origin: &Origin, changes: &[Changed], request: Digest) -> String {
    let lines = changes.iter().map(|changed| {
        format!(
            "{}: {}, left in place",
            name(origin, &changed.path),
            verb(changed.before.as_ref(), changed.after.as_ref())
        )
    });
    format!(
        "approvald: unattributed. A guarded file changed, and nothing shows who did it.{}\nIt may be the user's own \
         edit, so do not revert it. A person is asked to keep or restore it in request {}; until then, commits and \
         pushes that contain it need approval. If your command made the change, tell the user.",
        listed(lines.collect()),
        request.short()
    )
}

pub fn unchecked(origin: &Origin, paths: &[&Path], why: &str) -> String {
    let first = paths.first().map(|path| name(origin, path)).unwrap_or_default();
    let more = if paths.len() > 1 { format!(" and {} more", paths.len() - 1) } else { String::new() };
    format!(
        "approvald: unchecked. {first}{more} may have changed, but that cannot be checked: {}. Tell the user.",
        escape(why)
    )
}

/// Starts with a verb, as the headline of any request does.
pub fn headline(
    origin: &Origin,
    topic: Topic,
    changes: &[(&Path, Option<Version>, Option<Version>)],
    restored: bool,
    reached: bool,
) -> String {
    let Some((path, before, after)) = changes.first() else { return String::new() };
    let path = path.to_string_lossy();
    let more = match changes.len() - 1 {
        0 => String::new(),
        1 => " and changed 1 more file".to_owned(),
        more => format!(" and changed {more} more files"),
    };
    let state = match (topic, restored) {
        (Topic::Breach, true) => " without approval; it was put back",
        (Topic::Breach, false) => " without approval; not all of it could be put back",
        _ => "; nothing shows whether an agent or a person did it",
    };
    let held = if reached { ", and git's index or a commit holds it" } else { "" };
    format!("{} {}{more}{state}{held}", verb(before.as_ref(), after.as_ref()), relative(&origin.worktree, &path))
}

pub fn nothing_written(path: &Path) -> String {
    format!("nothing was written, because of {}", path.display())
}

pub fn not_written(origin: &Origin, planned: &[PathBuf], failures: &Failures) -> String {
    let failed = failures.iter().take(MAX_NAMED);
    let mut clauses: Vec<String> =
        failed.map(|(path, why)| format!("{} could NOT be written: {why}", name(origin, path))).collect();
    let written = planned.iter().filter(|path| !failures.contains_key(*path));
    clauses.push(match written.map(|path| name(origin, path)).collect::<Vec<_>>().as_slice() {
        [] => "no file was changed".to_owned(),
        many if many.len() > MAX_NAMED => format!("{} other files were written", many.len()),
        few => format!("approvald did write {}", few.join(", ")),
    });
    clauses.join("; ")
}
