//! What the agent is told of a call that has no answer. Each denial names its outcome and the next step.

use std::path::Path;

use approvald_schema::Digest;
use approvald_schema::request::Shown;

pub const NO_CHANGE: &str =
    "approvald: this edit would change nothing, so it was not run. The file already has that content; carry on.";

pub const TOO_MANY: &str = "approvald: denied, because too many requests are already waiting for a person. Do not make more calls that \
     need approval. Tell the user to run `approvald review`.";

pub fn unseen(why: &str) -> String {
    format!(
        "approvald: denied. This call needs a person's approval, but {why}, so nobody can be shown what it would do. Do \
         not work around it: tell the user to run `approvald doctor`."
    )
}

pub fn stop_retrying(count: u32) -> String {
    format!(
        "This same call has now been denied {count} times. Stop retrying: do something else, or tell the user what you need."
    )
}

pub fn parked(request: &Digest, Shown { headline, reasons, .. }: &Shown, is_away: bool) -> String {
    let source = reasons.iter().max().map(|reason| format!(" ({})", reason.source)).unwrap_or_default();
    let (cause, next) = if is_away {
        ("they are away", "do the rest of your work first, then end your turn and say what still waits")
    } else {
        ("nobody has answered yet", "carry on with other work, or tell the user to run `approvald review`")
    };
    format!(
        "approvald: parked. This call needs a person's approval because it {headline}{source}, and {cause}, so it did not \
         run. Request {} stays open. Do not work around it: {next}. You will be told when it is approved, and the very \
         same call will then pass.",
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
