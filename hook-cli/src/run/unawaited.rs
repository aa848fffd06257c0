//! Lets a call that may write begin without the daemon's reply.

use approvald_core::marks::{self, Marks};
use approvald_core::process::Process;
use approvald_core::ready;
use approvald_core::running::{Journal, Running};
use approvald_core::situation::{Situation, StateFile};
use approvald_schema::assessment::Assessment;
use approvald_schema::call::Call;
use approvald_schema::event::Event;
use approvald_schema::wire::{Mark, Need};
use approvald_schema::{Digest, Time};

use super::daemon::Daemon;

/// Marks the call's beginning and tells the daemon, if it is routine and the guard is ready. Otherwise the call must
/// wait for its window.
pub fn begin(daemon: &Daemon, event: &Event, call: &Call, situation: &Situation, assessment: &Assessment) -> bool {
    if !ready::need_not_wait(daemon.home, situation, &call.cwd, assessment) {
        return false;
    }
    let Some(running) = running(event, call, situation) else { return false };

    let (marks, top, host) = (Marks::of(daemon.home), situation.workspace(), running.host.pid);
    let mark = Mark {
        workspace: marks::workspace_digest(top),
        session: Digest::of(&event.agent.session),
        time: Time::now(),
        hook: std::process::id(),
    };
    // The daemon may be killed before it has read what it is sent.
    Journal::open(daemon.home).began_unawaited(running);
    if marks.make(&mark, StateFile::ready(daemon.home, Some(top)).path()).is_err() {
        return false;
    }
    daemon.post(Need::Begun { mark, host }).inspect_err(|_| marks.remove(&mark)).is_ok()
}

/// A daemon that starts while the call runs must not take its writes for a person's.
pub fn note_unheard(daemon: &Daemon, event: &Event, call: &Call, situation: &Situation) {
    if let Some(running) = running(event, call, situation) {
        Journal::open(daemon.home).began(running);
    }
}

fn running(event: &Event, call: &Call, situation: &Situation) -> Option<Running> {
    let (agent, key, workspace) = (event.agent.clone(), call.key.clone(), situation.workspace().to_owned());
    Some(Running { agent, key, background: call.background, workspace, host: Process::own_host()? })
}
