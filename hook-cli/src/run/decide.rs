//! What comes of an event.

use approvald_schema::assessment::{Assessment, Verdict};
use approvald_schema::call::{Action, Call};
use approvald_schema::event::{Event, EventKind};
use approvald_schema::wire::{Need, Reply, Ruling};

use super::daemon::Daemon;
use super::{confine, unawaited};
use approvald_core::hosts::Response;
use approvald_core::running::{Ending, Journal};
use approvald_core::situation::Situation;
use approvald_core::{client, denial, saved, settings};

/// `follows_a_read` if the event ends a call that cannot have changed a file.
pub fn response(daemon: &Daemon, event: &Event, follows_a_read: bool) -> Response {
    let situation = || Situation::load(daemon.home, event);
    let reply = match &event.kind {
        EventKind::Before(call) => return before(daemon, event, call),
        EventKind::Prompt(_) if situation().config().relay_prompts => {
            return daemon.hold(None).map_or(Response::Pass(None), obey);
        }
        EventKind::Prompt(_) => None,
        EventKind::ConfigChange { path } => {
            daemon.tell();
            return settings::blocks_reload(daemon.home, path).map_or(Response::Pass(None), Response::Deny);
        }
        EventKind::After { .. } if follows_a_read => announce(daemon, event.hears && situation().has_mail()),
        EventKind::After { .. } | EventKind::BatchEnd { .. } | EventKind::Stop { .. } => daemon.await_check(),
        EventKind::Moved { .. } => {
            // Loading is what moves the workspace, daemon up or down.
            situation();
            daemon.await_check()
        }
        EventKind::SessionEnd => announce(daemon, false),
        EventKind::Other => announce(daemon, situation().has_mail() && event.hears),
    };
    if reply.is_none()
        && !follows_a_read
        && let Some(ending) = Ending::of(&event.kind)
    {
        Journal::open(daemon.home).ended(&event.agent, &ending);
    }
    Response::Pass(reply.filter(|_| event.hears).and_then(|reply| joined(reply.notices)))
}

fn before(daemon: &Daemon, event: &Event, call: &Call) -> Response {
    let situation = &Situation::load(daemon.home, event);
    let assessment = situation.assess(call);
    let response = rule(daemon, event, call, situation, &assessment);
    confine::wrap(daemon.home, &event.agent, call, &assessment, response)
}

fn rule(daemon: &Daemon, event: &Event, call: &Call, situation: &Situation, assessment: &Assessment) -> Response {
    if assessment.enforced() == Verdict::Refuse {
        let reply = daemon.consult().unwrap_or_default();
        let ruling = match reply.ruling {
            denied @ Ruling::Deny(_) => denied,
            _ => Ruling::Deny(denial::refused(assessment)),
        };
        return obey(Reply { ruling, ..reply });
    }
    // Saving before the question is what lets the person be told if it cannot be done.
    let save =
        |runs| saved::Occasion { agent: Some(&event.agent), runs }.save(daemon.home, situation, call, assessment);
    let unsaved = save(assessment.enforced() == Verdict::Pass).err().filter(|_| !assessment.observing);
    if assessment.enforced() == Verdict::Pass && unsaved.is_none() {
        return match report_passing(daemon, event, call, situation, assessment).unwrap_or_default() {
            denied @ Reply { ruling: Ruling::Deny(_), .. } => obey(denied),
            reply => Response::Pass(joined(reply.notices)),
        };
    }
    match daemon.hold(unsaved.as_ref().map(ToString::to_string)).map(obey) {
        Ok(denied @ Response::Deny(_)) => denied,
        // The files may have changed while the call was held, and only now does it count as having run.
        Ok(allowed) => match save(true) {
            Err(cause) if unsaved.is_none() => Response::Deny(denial::unsaved(&cause)),
            _ => allowed,
        },
        Err(client::Error::Declined(cause)) => Response::Deny(denial::declined(&cause)),
        Err(cause) => Response::Deny(denial::daemon_down(&with_unsaved(assessment, unsaved), &cause)),
    }
}

/// Tells the daemon of a call that passes. Its reply is awaited only if the call or the agent has need of it.
fn report_passing(
    daemon: &Daemon,
    event: &Event,
    call: &Call,
    situation: &Situation,
    assessment: &Assessment,
) -> Option<Reply> {
    let has_mail = event.hears && situation.has_mail();
    let wants_reply = assessment.may_write() || assessment.verdict() != Verdict::Pass || has_mail;
    if assessment.may_write() && !has_mail && unawaited::begin(daemon, event, call, situation, assessment) {
        return None;
    }
    let reply = match call.action {
        Action::Shell { .. } | Action::Edit { .. } if wants_reply => daemon.await_window(),
        // The daemon still judges a shell call that only reads, for the agent's story.
        Action::Shell { .. } | Action::Edit { .. } => {
            _ = daemon.post(Need::Ahead);
            None
        }
        _ => announce(daemon, wants_reply),
    };
    if reply.is_none() && assessment.may_write() {
        unawaited::note_unheard(daemon, event, call, situation);
    }
    reply
}

fn with_unsaved(assessment: &Assessment, unsaved: Option<saved::Unsaved>) -> Assessment {
    let mut assessment = assessment.clone();
    if let Some(cause) = unsaved {
        cause.add_to(&mut assessment);
    }
    assessment
}

fn announce(daemon: &Daemon, wants_reply: bool) -> Option<Reply> {
    if wants_reply {
        return daemon.consult();
    }
    daemon.tell();
    None
}

fn obey(reply: Reply) -> Response {
    match reply.ruling {
        Ruling::Pass => Response::Pass(joined(reply.notices)),
        Ruling::Allow => Response::Allow(joined(reply.notices)),
        Ruling::Deny(text) => Response::Deny([vec![text], reply.notices].concat().join("\n\n")),
        Ruling::Undecided | Ruling::Held { .. } => Response::Deny(denial::failed(&"the daemon gave no ruling")),
    }
}

fn joined(notices: Vec<String>) -> Option<String> {
    (!notices.is_empty()).then(|| notices.join("\n\n"))
}
