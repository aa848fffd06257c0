//! One request, and all that has come of it.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use approvald_log::Reader;
use approvald_schema::grant::{Grant, Reservation, Share};
use approvald_schema::hunk::{Change, Hunk};
use approvald_schema::request::{Origin, Request, Shown, Topic};
use approvald_schema::{Digest, Time};

/// How long a denial, or a once-in-a-session confirmation, answers further calls in its agent session.
const ANSWER_STANDS: Duration = Duration::from_secs(7 * 24 * 3600);

/// How far the clock may be set back before the grants from what is now the future stop counting.
const CLOCK_SLACK: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub struct Case {
    pub id: Digest,
    pub seq: u64,
    pub time: Time,
    pub request: Request,
    /// Absent if the content has been erased.
    pub likeness: Option<Likeness>,
    /// The sources of the rules for which approving it lasts for the agent session.
    pub confirms: Vec<String>,
    pub answer: Option<Answer>,
    pub grant: Option<HeldGrant>,
    /// Every record about it.
    pub(super) seqs: Vec<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Approved {
        hunks: Vec<Digest>,
    },
    Denied {
        note: Option<String>,
        parts: Vec<usize>,
    },
    /// This and `Restore` keep the case until a change record shows that they were carried out.
    Keep {
        hunks: Vec<Digest>,
    },
    Restore {
        note: Option<String>,
    },
}

impl Case {
    pub fn is_open(&self) -> bool {
        self.answer.is_none()
    }

    pub fn session(&self) -> Option<&str> {
        self.request.origin.agent.as_ref().map(|agent| agent.session.as_str())
    }

    pub fn hunk_ids(&self) -> impl Iterator<Item = Digest> {
        self.request.files.iter().flat_map(|file| &file.hunks).map(|hunk| hunk.digest)
    }

    /// Its hunks with their ids, in order.
    pub fn hunks(&self, log: &Reader) -> anyhow::Result<Vec<(Digest, Hunk)>> {
        let mut hunks = Vec::new();
        for sealed in self.request.files.iter().flat_map(|file| &file.hunks) {
            hunks.extend(log.unseal(sealed)?.map(|(hunk, _)| (sealed.digest, hunk)));
        }
        Ok(hunks)
    }

    /// Empty if it has been erased.
    pub fn shown(&self, log: &Reader) -> anyhow::Result<Shown> {
        Ok(log.unseal(&self.request.shown)?.map(|(shown, _)| shown).unwrap_or_default())
    }

    /// Whether the person said no to the call as it was, wholly or in part.
    pub fn was_denied(&self) -> bool {
        match &self.answer {
            Some(Answer::Denied { .. }) => true,
            Some(Answer::Approved { hunks }) => hunks.len() < self.hunk_ids().count(),
            _ => false,
        }
    }

    pub(super) fn still_matters(&self, now: Time) -> bool {
        !matches!(self.answer, Some(Answer::Approved { .. } | Answer::Denied { .. }))
            || ((self.was_denied() || !self.confirms.is_empty()) && now.since(self.time) < ANSWER_STANDS)
            || self.grant.as_ref().is_some_and(|held| held.is_usable(now) || !held.reserved.is_empty())
    }
}

/// What makes two calls the same. It is derived from content, so it stays in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Likeness {
    /// The call as the agent made it, in one worktree and under the same roles.
    pub call: Digest,
    /// The call together with what it would do. A command grant binds this.
    pub effect: Digest,
}

impl Likeness {
    pub fn of<'a>(
        origin: &Origin,
        topic: Topic,
        shown: &Shown,
        hunks: impl IntoIterator<Item = &'a Hunk>,
    ) -> anyhow::Result<Self> {
        let mut call = serde_json::to_vec(&(&origin.worktree, &origin.roles, topic))?;
        if matches!(topic, Topic::Command | Topic::Prompt) {
            serde_json::to_writer(&mut call, &(&shown.command, &shown.cwd))?;
            let call = Digest::of(call);
            // A reason about the whole call, such as that its losses cannot be saved, is part of what was approved.
            let warnings = shown.reasons.iter().filter(|reason| reason.part.is_none());
            let warnings: BTreeSet<&str> = warnings.map(|reason| reason.source.as_str()).collect();
            let effect = Digest::of_parts(&[&call.0, &serde_json::to_vec(&(&shown.parts, warnings))?]);
            return Ok(Self { call, effect });
        }
        for hunk in hunks {
            match &hunk.change {
                // Without the line number, which a change elsewhere in the file moves.
                Change::Lines(lines) => {
                    let place = (&hunk.path, &lines.before, &lines.removed, &lines.added, &lines.after);
                    serde_json::to_writer(&mut call, &place)?;
                }
                _ => serde_json::to_writer(&mut call, hunk)?,
            }
        }
        let call = Digest::of(call);
        Ok(Self { call, effect: call })
    }
}

#[derive(Debug)]
pub struct HeldGrant {
    pub id: Digest,
    pub grant: Grant,
    /// Who signed its decision.
    pub approver: Digest,
    /// The hunks that are neither reserved nor spent.
    pub unspent: BTreeSet<Digest>,
    pub reserved: Vec<Reservation>,
    /// Revoked, or a command grant that has been spent.
    ended: bool,
    minted: Time,
    /// Expiry by a clock that cannot be set back.
    deadline: Option<Instant>,
}

impl HeldGrant {
    pub(super) fn new(id: Digest, grant: Grant, approver: Digest, minted: Time) -> Self {
        let deadline = Instant::now().checked_add(grant.until.since(Time::now().max(minted)));
        let unspent = grant.hunks.iter().copied().collect();
        Self { id, grant, approver, unspent, reserved: Vec::new(), ended: false, minted, deadline }
    }

    pub fn is_usable(&self, now: Time) -> bool {
        let in_time = now < self.grant.until
            && self.minted.since(now) < CLOCK_SLACK
            && self.deadline.is_none_or(|deadline| Instant::now() < deadline);
        in_time && !self.ended && (self.grant.hunks.is_empty() || !self.unspent.is_empty())
    }

    pub(super) fn reserve(&mut self, reservation: &Reservation) {
        reservation.share.hunks.iter().for_each(|hunk| _ = self.unspent.remove(hunk));
        self.reserved.push(reservation.clone());
    }

    pub(super) fn release(&mut self, share: &Share) {
        self.reserved.retain(|reservation| reservation.share != *share);
        self.unspent.extend(&share.hunks);
    }

    pub(super) fn spend(&mut self, share: &Share) {
        self.reserved.retain(|reservation| reservation.share != *share);
        share.hunks.iter().for_each(|hunk| _ = self.unspent.remove(hunk));
        self.ended |= self.grant.hunks.is_empty();
    }

    pub(super) fn revoke(&mut self) {
        self.ended = true;
    }
}
