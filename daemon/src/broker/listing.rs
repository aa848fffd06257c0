//! What is open and what is granted, as of now.

use std::collections::BTreeSet;
use std::path::Path;

use approvald_schema::hunk::{Hunk, apply};
use approvald_schema::record::Body;
use approvald_schema::request::{Close, Closing, Topic};
use approvald_schema::wire::{Delivery, LiveGrant, Open, Pending, Ruling};
use approvald_schema::{Digest, Time};

use super::{Broker, words};
use crate::ledger::Case;

impl Broker {
    /// Oldest first.
    pub fn pending(&self) -> Pending {
        if let Err(error) = self.close_stale(|_| true) {
            tracing::warn!("cannot close stale requests: {error:#}");
        }
        let version = *self.ledger.changes().borrow();
        let desk = self.desk.lock();
        let awaited: BTreeSet<Digest> = desk.waiters().map(|(_, waiter)| waiter.request).collect();
        let open = |case: &Case| {
            let delivery = match case.request.topic {
                Topic::Unattributed => Delivery::Stays,
                Topic::Breach => Delivery::Applies,
                _ if awaited.contains(&case.id) => Delivery::Releases,
                _ if self.would_apply(&desk, case) => Delivery::Applies,
                _ => Delivery::Retry,
            };
            Open { id: case.id, seq: case.seq, delivery }
        };
        let mut requests: Vec<Open> = self.ledger.read(|_, state| state.open_cases().map(open).collect());
        requests.sort_by_key(|open| open.seq);
        Pending { version, requests }
    }

    /// Those that can still be used, or that a running call holds. The first to expire comes first.
    pub fn grants(&self) -> anyhow::Result<Vec<LiveGrant>> {
        let now = Time::now();
        self.ledger.read(|log, state| {
            let mut grants = Vec::new();
            for (case, held) in state.grants().filter(|(_, held)| held.is_usable(now) || !held.reserved.is_empty()) {
                grants.push(LiveGrant {
                    id: held.id,
                    request: case.id,
                    headline: crate::text::mask(&case.shown(log)?.headline),
                    worktree: held.grant.worktree.clone(),
                    approver: state
                        .roster
                        .get(&held.approver)
                        .map(|approver| approver.name.clone())
                        .unwrap_or_default(),
                    until: held.grant.until,
                    unspent: held.unspent.len(),
                    reserved: held.reserved.iter().map(|reservation| reservation.share.hunks.len()).sum(),
                });
            }
            grants.sort_by_key(|grant| grant.until);
            Ok(grants)
        })
    }

    /// Closes those of the `wanted` requests that can no longer be redeemed, and returns them: edits whose hunks
    /// do not fit their files, and relayed prompts that no host is waiting on.
    pub(super) fn close_stale(&self, wanted: impl Fn(&Case) -> bool) -> anyhow::Result<Vec<Digest>> {
        let (mut edits, mut stale) = (Vec::new(), Vec::new());
        let desk = self.desk.lock();
        self.ledger.read(|log, state| {
            for case in state.open_cases().filter(|case| wanted(case)) {
                match case.request.topic {
                    Topic::Edit => {
                        edits.push((case.id, case.hunks(log)?.into_iter().map(|(_, hunk)| hunk).collect::<Vec<_>>()))
                    }
                    Topic::Prompt if desk.is_parked(&case.id) => stale.push(case.id),
                    _ => {}
                }
            }
            anyhow::Ok(())
        })?;
        drop(desk);
        stale.extend(edits.iter().filter(|(_, hunks)| self.has_moved_on(hunks)).map(|(id, _)| id));
        if stale.is_empty() {
            return Ok(stale);
        }

        let mut desk = self.desk.lock();
        self.ledger.write(|tx| {
            stale.retain(|id| tx.state().cases.get(id).is_some_and(Case::is_open));
            stale.iter().try_for_each(|id| tx.note(Body::Close(Close { request: *id, why: Closing::Stale })).map(drop))
        })?;
        for waiter in desk.take_all(|waiter| stale.contains(&waiter.request)) {
            _ = waiter.ruling.send(Ruling::Deny(words::stale(&waiter.request)));
        }
        Ok(stale)
    }

    /// A file that cannot be read just now has not been shown to have moved on.
    fn has_moved_on(&self, hunks: &[Hunk]) -> bool {
        hunks.chunk_by(|a, b| a.path == b.path).any(|hunks| {
            let file = self.worktrees.read(Path::new(&hunks[0].path));
            file.is_ok_and(|file| apply(file.as_ref(), hunks.iter().map(|hunk| &hunk.change)).is_none())
        })
    }
}
