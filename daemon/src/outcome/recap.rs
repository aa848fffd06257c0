//! One request from start to end, for whoever looks back: what was asked, who answered, which hunks, and what came of it.

use std::collections::HashMap;

use approvald_log::cases::{Answer, Answerer, Case, Outcome};
use approvald_log::{Reader, read_statement};
use approvald_schema::approver::Proof;
use approvald_schema::record::{Body, Record};
use approvald_schema::statement::Decision;
use approvald_schema::{Digest, Time};
use serde::Serialize;

use super::person::Receipt;
use crate::card::relative;
use crate::text::{escape, mask};

/// All of its text is masked and escaped.
#[derive(Serialize)]
pub struct Recap {
    pub id: Digest,
    pub seq: u64,
    /// Absent while it waits for its first answer.
    pub receipt: Option<Receipt>,
    /// How the answer was proved.
    pub proof: Option<&'static str>,
    pub answered: Option<Time>,
    pub note: Option<String>,
    pub files: Vec<RecapFile>,
    /// For an approved edit: how many of its hunks have been made.
    pub made: Option<usize>,
}

#[derive(Serialize)]
pub struct RecapFile {
    /// From the top of the worktree, if it lies there.
    pub path: String,
    pub hunks: usize,
    pub accepted: usize,
}

impl Recap {
    pub fn of(log: &Reader, case: &Case) -> anyhow::Result<Self> {
        let is_open = case.outcome(Time::now()) == Outcome::Open;
        let (proof, answered) = match case.answerer() {
            Some(Answerer::Approver { record, time, .. }) => (proof_in(&log.get(*record)?.record.body), Some(*time)),
            Some(Answerer::Device(_)) => {
                (Some("paired device"), log.answers(case.id)?.last().map(|closing| closing.record.time))
            }
            None => (None, None),
        };
        let note = match case.answer() {
            Some(Answer::Denied { note, .. } | Answer::Restore { note }) => note.as_deref(),
            _ => None,
        };
        let accepted = case.accepted().unwrap_or_default();
        let files = case.request.files.iter().map(|file| RecapFile {
            path: escape(relative(&case.request.origin.worktree, &file.path)),
            hunks: file.hunks.len(),
            accepted: file.hunks.iter().filter(|hunk| accepted.contains(&hunk.digest)).count(),
        });
        let held = case.grant.as_ref().filter(|_| !accepted.is_empty());
        Ok(Self {
            id: case.id,
            seq: case.seq,
            receipt: (!is_open).then(|| Receipt::of(log, case)).transpose()?,
            proof,
            answered,
            note: note.map(|note| escape(&mask(note))),
            files: files.collect(),
            made: held.map(|held| accepted.iter().filter(|hunk| held.has_spent(hunk)).count()),
        })
    }

    pub fn hunks(&self) -> usize {
        self.files.iter().map(|file| file.hunks).sum()
    }

    /// Whether the answer was yes to some hunks and no to others.
    pub fn is_partial(&self) -> bool {
        self.receipt.as_ref().is_some_and(|receipt| receipt.accepted && receipt.hunks.len() < self.hunks())
    }
}

fn proof_in(decision: &Body) -> Option<&'static str> {
    let Body::Decision(signed) = decision else { return None };
    Some(match signed.proof {
        Proof::Ssh { .. } => "SSH key",
        Proof::Passkey { .. } => "passkey",
        Proof::Telegram { .. } => "Telegram tap, unsigned",
    })
}

/// A signature that was given after a change that needed none.
#[derive(Clone, Serialize)]
pub struct Endorsement {
    pub by: String,
    pub time: Time,
}

/// The first of each change, by the hash of its record.
pub fn endorsements(log: &Reader) -> anyhow::Result<HashMap<Digest, Endorsement>> {
    let mut found = HashMap::new();
    for stored in log.decisions()? {
        let Record { time, body: Body::Decision(signed), .. } = stored?.record else { continue };
        for decision in read_statement(&signed)?.decisions {
            let Decision::Endorse { changes } = decision else { continue };
            let by = log.approver(signed.approver)?.map_or_else(|| signed.approver.short(), |it| escape(&it.name));
            found.extend(changes.into_iter().map(|change| (change, Endorsement { by: by.clone(), time })));
        }
    }
    Ok(found)
}
