//! The command that a host runs in place of the agent's, where it has no setting for a wrapper.
//!
//! A first line hands the call to the wrapper. The agent's command stays below it and is never reached, so that the
//! host's own rules and prompts still see it.

use std::process::{Command, Stdio};

use approvald_schema::event::Host;

use super::{WRAPPER_PROGRAM, wrapper_link};
use crate::Home;

/// With no `ticket`, the wrapper gets the command itself.
pub fn wrapped(home: &Home, ticket: Option<&str>, command: &str) -> Option<String> {
    let link = wrapper_link(home);
    let (option, value) = ticket.map_or(("--shell", command), |name| ("--ticket", name));
    Some(format!("exec {}\n{command}", shlex::try_join([link.to_str()?, option, value]).ok()?))
}

/// Gemini puts the text between brackets, so a stray one in the command would end them, and what follows it would
/// run beside the wrapper. Only the shell that will read the command can say for sure that it has none.
pub fn stays_behind_wrapper(host: Host, command: &str) -> bool {
    let is_well_formed = || {
        let mut bash = Command::new("bash");
        bash.args(["-n", "-c", "--", command]).env_remove("BASH_ENV").stdin(Stdio::null()).stderr(Stdio::null());
        bash.status().is_ok_and(|status| status.success())
    };
    host != Host::Gemini || !command.contains(')') || is_well_formed()
}

/// The first line, with its end, if it is the one that [`wrapped`] adds for a ticket.
pub fn wrapping_of(command: &str) -> Option<&str> {
    let line = command.split_inclusive('\n').next()?;
    let words = shlex::split(line)?;
    let is_ours = matches!(&words[..], [exec, link, option, _] if exec == "exec" && link.ends_with(WRAPPER_PROGRAM) && option == "--ticket");
    is_ours.then_some(line)
}
