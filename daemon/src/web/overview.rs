//! The morning view: the entries of a period, sorted by what they mean to the person.

use std::collections::HashSet;

use approvald_log::cases::Outcome;
use approvald_log::{Stored, read_statement};
use approvald_schema::record::{Accounting, Body};
use approvald_schema::request::{Close, Closing};
use approvald_schema::statement::Decision;
use approvald_schema::{Digest, Time};
use serde::Serialize;

use super::entries::{Entries, Entry};

/// The most entries in a section. It counts them all.
const LISTED: usize = 10;

#[derive(Default, Serialize)]
struct Section {
    count: usize,
    entries: Vec<Entry>,
}

impl Section {
    fn add(&mut self, entry: impl FnOnce() -> anyhow::Result<Entry>) -> anyhow::Result<()> {
        if self.count < LISTED {
            self.entries.push(entry()?);
        }
        self.count += 1;
        Ok(())
    }
}

#[derive(Default, Serialize)]
pub struct Overview {
    /// Also changes that were kept.
    approved: Section,
    /// Also changes that were rejected.
    denied: Section,
    refused: Section,
    ungranted: Section,
    put_back: Section,
    /// Changes with no agent at work, which as a rule are the person's own.
    adopted: Section,
    unwatched: Section,
    unreadable: Section,
    passes: u64,
    /// A request that was opened again has several answers, and counts once.
    #[serde(skip)]
    answered: HashSet<Digest>,
}

impl Overview {
    pub fn since(source: &Entries<'_>, since: Time) -> anyhow::Result<Self> {
        let mut overview = Self { passes: source.daemon.broker.unrecorded_passes(), ..Self::default() };
        for seq in (0..source.log.size()?).rev() {
            let taken = match source.log.get(seq) {
                Ok(stored) if stored.record.time < since => break,
                Ok(stored) => overview.take(source, &stored),
                Err(error) => Err(error.into()),
            };
            if let Err(error) = taken {
                let entry = source.unreadable(seq, &error);
                overview.unreadable.add(|| Ok(entry))?;
            }
        }
        Ok(overview)
    }

    fn take(&mut self, source: &Entries<'_>, stored: &Stored) -> anyhow::Result<()> {
        let section = match &stored.record.body {
            Body::Decision(signed) => {
                let decisions = read_statement(signed)?.decisions;
                return decisions.iter().filter_map(Decision::request).try_for_each(|id| self.take_answer(source, id));
            }
            Body::Vote(vote) => {
                let request = approvald_log::team::read_statement(&vote.signature.signed)?.request();
                return request.map_or(Ok(()), |id| self.take_answer(source, id));
            }
            Body::Close(Close { request, why: Closing::Dismissed { .. } }) => {
                return self.take_answer(source, *request);
            }
            Body::Judgement(judgement) if !judgement.observed => &mut self.refused,
            Body::Change(change) => match change.outcome {
                Accounting::Unattributed | Accounting::Breach => &mut self.ungranted,
                Accounting::Adopted => &mut self.adopted,
                // Leaving a file restored writes nothing.
                Accounting::Restored if change.files.is_empty() => return Ok(()),
                Accounting::Restored => &mut self.put_back,
                Accounting::Unchecked => &mut self.unwatched,
                Accounting::Granted | Accounting::Permitted | Accounting::Git | Accounting::Kept => return Ok(()),
            },
            Body::Unwatched { .. } => &mut self.unwatched,
            Body::Passes { count } => {
                self.passes += count;
                return Ok(());
            }
            _ => return Ok(()),
        };
        section.add(|| source.of(stored))
    }

    fn take_answer(&mut self, source: &Entries<'_>, request: Digest) -> anyhow::Result<()> {
        let Some(case) = source.log.answered_case(request)?.filter(|_| self.answered.insert(request)) else {
            return Ok(());
        };
        let section = match (case.outcome(Time::now()), case.accepted()) {
            (Outcome::Open | Outcome::Reopened(_) | Outcome::Closed(_), _) => return Ok(()),
            (_, Some(_)) => &mut self.approved,
            (_, None) => &mut self.denied,
        };
        section.add(|| source.of(&source.log.get(case.seq)?))
    }
}
