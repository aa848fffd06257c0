//! What an agent is told when a call does not run: which outcome it was, and what to do next.

use std::fmt::Display;

use approvald_schema::assessment::Assessment;

const NO_WAY_ROUND: &str = "Do not try to get the same result another way.";

/// For a call that no approval can let through.
pub fn refused(assessment: &Assessment) -> String {
    format!(
        "approvald refused this call: {}. No approval can override that. {NO_WAY_ROUND} Carry on without it, or tell \
         the user why you need it.",
        grounds(assessment)
    )
}

pub fn daemon_down(assessment: &Assessment, cause: &dyn Display) -> String {
    format!(
        "approvald: daemon down, so this call did not run. It needs a person's approval because it {}, and \
         nobody can be asked: {cause}. {NO_WAY_ROUND} Tell the user, go on with work that needs no approval, and try this call \
         again once the daemon is back.",
        grounds(assessment)
    )
}

/// The daemon is up, and says why it cannot put the call to a person.
pub fn declined(cause: &str) -> String {
    format!(
        "approvald could not ask for approval, so this call did not run: {cause}. {NO_WAY_ROUND} Tell the user, and \
         go on with other work."
    )
}

pub fn unsaved(cause: &dyn Display) -> String {
    format!(
        "approvald stopped this call although it was approved, because the work that it would destroy could not be \
         saved first: {cause}. Try it again, and the user will be asked with that in view."
    )
}

pub fn unreadable(cause: &dyn Display) -> String {
    format!(
        "approvald could not read this call, so it did not run: {cause}. Correct the call and try again. If it is \
         correct, ask the user to run `approvald doctor`."
    )
}

pub fn failed(cause: &dyn Display) -> String {
    format!(
        "approvald failed to judge this call, so it did not run: {cause}. Try it once more, in a simpler form if you \
         can. If that fails too, ask the user to run `approvald doctor`."
    )
}

fn grounds(assessment: &Assessment) -> String {
    /// A long script may give hundreds, which would only fill the agent's context.
    const MOST: usize = 3;
    let deciding = assessment.deciding().into_iter();
    let mut grounds: Vec<String> = deciding.map(|reason| format!("{} ({})", reason.what, reason.source)).collect();
    grounds.dedup();
    grounds.truncate(MOST);
    grounds.join("; ")
}
