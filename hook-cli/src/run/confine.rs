//! Hands a shell call that is being let through to the wrapper.

use approvald_core::Home;
use approvald_core::confinement::{self, Ticket};
use approvald_core::hosts::Response;
use approvald_schema::assessment::Assessment;
use approvald_schema::call::{Action, Call};
use approvald_schema::event::{Agent, Host};

/// Where confinement is on, issues the call's ticket. A call whose ticket cannot be written runs confined without.
pub fn wrap(home: &Home, agent: &Agent, call: &Call, assessment: &Assessment, response: Response) -> Response {
    let Action::Shell { command } = &call.action else { return response };
    let (notice, approved) = match &response {
        Response::Pass(notice) => (notice, false),
        Response::Allow(notice) => (notice, true),
        Response::Deny(_) | Response::Rewrite { .. } => return response,
    };
    if !confinement::is_on(home, agent.host) {
        return response;
    }
    if !confinement::stays_behind_wrapper(agent.host, command) {
        return Response::Deny(approvald_core::denial::unreadable(&"bash finds a syntax error in it"));
    }
    let ticket = Ticket::new(agent, call, command, assessment, approved).issue(home).ok();
    if agent.host == Host::Claude {
        // Its settings name the wrapper, which finds the ticket by the command.
        return response;
    }
    match confinement::wrapped(home, ticket.as_deref(), command) {
        Some(command) => Response::rewriting(command, notice.clone()),
        None => Response::Deny(approvald_core::denial::unreadable(&"it holds a NUL")),
    }
}
