//! Rules on a call that needs no person: passes it or refuses it.

use approvald_core::running::Ending;
use approvald_core::situation::Situation;
use approvald_log::Sealer;
use approvald_schema::assessment::Verdict;
use approvald_schema::call::Action;
use approvald_schema::event::EventKind;
use approvald_schema::record::{Body, Judgement};
use approvald_schema::wire::{Mark, Need, Ruling};

use super::gated::{Gated, Judged};
use super::{Broker, Incoming, words};
use crate::guard::{Granted, Opening};

/// From this many identical denials on, the agent is told to stop, and no more of them are logged.
const TOO_OFTEN: u32 = 3;

/// A call either has its ruling without a person, or needs one.
pub(super) enum Screened<'a> {
    Ruled(Ruling),
    Gated(Box<Gated<'a>>),
}

impl Broker {
    /// Judges a held call as things are now.
    pub(super) fn screen_again<'a>(&self, incoming: &'a Incoming) -> Screened<'a> {
        let Incoming { event, hook, .. } = incoming;
        self.screen(incoming, self.policies.situation(event, self.policies.pin(event), *hook))
    }

    pub(super) fn screen<'a>(&self, incoming: &'a Incoming, situation: Situation) -> Screened<'a> {
        let (call, relayed) = match &incoming.event.kind {
            EventKind::Before(call) => (call, false),
            EventKind::Prompt(call) if situation.config().relay_prompts => (call, true),
            _ => return Screened::Ruled(Ruling::Pass),
        };
        let mut assessment = situation.assess(call);
        if let Need::Decision { unsaved: Some(why), .. } = &incoming.need {
            // The first release's hook has had its window opened ahead, and no window is open while a call is held.
            self.guard.close(&incoming.event.agent, &Ending::Batch { keys: vec![call.key.clone()] });
            approvald_core::saved::Unsaved(why.clone()).add_to(&mut assessment);
        }
        let judged = Judged { agent: &incoming.event.agent, call, situation, assessment, hook: incoming.hook };
        if let Need::Begun { mark, .. } = incoming.need {
            // Either the call has changed what it was judged on, or the hook's state files are not the daemon's.
            if judged.assessment.enforced() != Verdict::Pass {
                self.guard.make_calls_wait();
            }
            self.count_pass(judged.agent, judged.call, &judged.assessment.parts);
            self.open_window(judged, None, Some(mark));
            return Screened::Ruled(Ruling::Pass);
        }
        if incoming.need == Need::Ahead {
            let (passes, may_write) = (judged.assessment.verdict() == Verdict::Pass, judged.assessment.may_write());
            let ruling = passes.then(|| self.pass(judged)).filter(|_| may_write);
            return Screened::Ruled(ruling.unwrap_or(Ruling::Undecided));
        }
        if let Some(why) = self.cannot_show(incoming, &judged) {
            return Screened::Ruled(Ruling::Deny(words::unseen(&why)));
        }
        match judged.assessment.enforced() {
            Verdict::Refuse => Screened::Ruled(self.refuse(&judged)),
            Verdict::Pass if !relayed => Screened::Ruled(self.pass(judged)),
            _ => match Gated::new(&self.worktrees, judged, relayed) {
                Ok(gated) => Screened::Gated(Box::new(gated)),
                Err(text) => Screened::Ruled(Ruling::Deny(text)),
            },
        }
    }

    /// In a workspace that the daemon cannot see, it can show no edit, nor a reason to ask that only the hook found.
    fn cannot_show(&self, incoming: &Incoming, judged: &Judged<'_>) -> Option<String> {
        let is_held = matches!((&incoming.need, &incoming.event.kind), (Need::Decision { .. }, EventKind::Before(_)));
        let why = is_held.then(|| self.guard.cannot_see(&judged.situation))??;
        let is_edit = matches!(judged.call.action, Action::Edit { .. });
        match judged.assessment.enforced() {
            Verdict::Pass => Some(why),
            Verdict::Ask => is_edit.then_some(why),
            Verdict::Refuse => None,
        }
    }

    fn pass(&self, judged: Judged<'_>) -> Ruling {
        self.count_pass(judged.agent, judged.call, &judged.assessment.parts);
        if judged.assessment.verdict() > Verdict::Pass {
            self.record_judgement(&judged, true);
        }
        self.open_window(judged, None, None);
        Ruling::Pass
    }

    fn refuse(&self, judged: &Judged<'_>) -> Ruling {
        let count = self.agents.refused(judged.agent, judged.text_digest());
        if count <= TOO_OFTEN {
            self.record_judgement(judged, false);
        }
        denial(approvald_core::denial::refused(&judged.assessment), count)
    }

    fn record_judgement(&self, judged: &Judged<'_>, observed: bool) {
        let (verdict, level) = (judged.assessment.verdict(), judged.assessment.level());
        let (origin, mut sealer) = (judged.origin(), Sealer::default());
        let recorded = judged.seal(&mut sealer, &judged.shown()).and_then(|shown| {
            self.ledger.append(Body::Judgement(Judgement { origin, verdict, level, observed, shown }), sealer)
        });
        if let Err(error) = recorded {
            tracing::error!("cannot log a verdict: {error:#}");
        }
    }

    pub(super) fn open_window(&self, judged: Judged<'_>, granted: Option<Granted>, mark: Option<Mark>) {
        self.expect_trace(&judged);
        if judged.assessment.may_write() || mark.is_some() {
            let (shown, Judged { agent, call, situation, assessment, hook }) = (judged.shown(), judged);
            let (agent, key, background) = (agent.clone(), call.key.clone(), call.background);
            self.guard.open(Opening { agent, key, background, hook, mark, shown, situation, assessment, granted });
        }
    }
}

/// `count` is how often this call has been denied.
pub(super) fn denial(text: String, count: u32) -> Ruling {
    Ruling::Deny(if count >= TOO_OFTEN { format!("{text}\n{}", words::stop_retrying(count)) } else { text })
}
