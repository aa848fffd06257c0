//! Reads from a log what the fold leaves there: a case's sealed content, and a case that is no longer in memory.

use approvald_schema::hunk::Hunk;
use approvald_schema::record::Body;
use approvald_schema::request::Shown;
use approvald_schema::{Digest, Time};

use super::{Case, Cases, GrantUse, Outcome};
use crate::{Error, Reader, Stored, read_statement};

impl Case {
    /// Its hunks with their ids, in order, and as they were shown.
    pub fn shown_hunks(&self, log: &Reader) -> Result<Vec<(Digest, Hunk)>, Error> {
        let mut hunks = Vec::new();
        for sealed in self.request.files.iter().flat_map(|file| &file.hunks) {
            hunks.extend(log.unseal(sealed)?.map(|(hunk, _)| (sealed.digest, hunk)));
        }
        Ok(hunks)
    }

    /// The same, as they are to be [placed](Self::placed) in their files.
    pub fn hunks(&self, log: &Reader) -> Result<Vec<(Digest, Hunk)>, Error> {
        let placed = |(id, Hunk { path, change })| (id, Hunk { path, change: self.placed(&id, change) });
        Ok(self.shown_hunks(log)?.into_iter().map(placed).collect())
    }

    /// Empty if it has been erased.
    pub fn shown(&self, log: &Reader) -> Result<Shown, Error> {
        Ok(log.unseal(&self.request.shown)?.map(|(shown, _)| shown).unwrap_or_default())
    }
}

impl Reader {
    /// A request with its answers and its progress, folded from the index. It lacks the use of its grant, and whether a
    /// keep or restore was carried out: see [`Self::whole_case`].
    pub fn answered_case(&self, request: Digest) -> Result<Option<Case>, Error> {
        let mut cases = Cases::default();
        self.indexed_for(request)?.iter().try_for_each(|stored| take_in(&mut cases, stored))?;
        Ok(cases.get(&request).cloned())
    }

    /// All that came of a request. It reads on from the answer for as long as that could still be under way.
    pub fn whole_case(&self, request: Digest) -> Result<Option<Case>, Error> {
        let (mut cases, mut next) = (Cases::default(), 0);
        let is_under_way = |cases: &Cases, time: Time| {
            cases.get(&request).is_some_and(|case| {
                matches!(case.outcome(time), Outcome::Writing | Outcome::Granted(GrantUse::Unused))
                    || case.grant.as_ref().is_some_and(|held| !held.reservations().is_empty())
            })
        };
        for indexed in self.indexed_for(request)? {
            if indexed.record.seq < next {
                continue;
            }
            take_in(&mut cases, &indexed)?;
            let (mut later, mut time) = (self.records(indexed.record.seq + 1..u64::MAX)?, indexed.record.time);
            while is_under_way(&cases, time)
                && let Some(stored) = later.next().transpose()?
            {
                (next, time) = (stored.record.seq + 1, stored.record.time);
                if !matches!(stored.record.body, Body::Request(_)) {
                    take_in(&mut cases, &stored)?;
                }
            }
        }
        Ok(cases.get(&request).cloned())
    }

    /// The request that puts the change record `seq` to a person. It is written with it, after any that it closes.
    pub fn question_after(&self, seq: u64) -> Result<Option<Digest>, Error> {
        for stored in self.records(seq + 1..u64::MAX)? {
            let Stored { record, hash } = stored?;
            match record.body {
                Body::Close(_) | Body::Progress(_) => {}
                Body::Request(request) if request.topic.is_change() => return Ok(Some(hash)),
                _ => break,
            }
        }
        Ok(None)
    }

    fn indexed_for(&self, request: Digest) -> Result<Vec<Stored>, Error> {
        let mut records =
            [Vec::from_iter(self.find(request)?), self.answers(request)?, self.progress(request)?].concat();
        records.sort_by_key(|stored| stored.record.seq);
        Ok(records)
    }
}

/// A violation is no error here, since the fold sees only some of the records.
fn take_in(cases: &mut Cases, stored: &Stored) -> Result<(), Error> {
    let statement = match &stored.record.body {
        Body::Decision(signed) => Some(read_statement(signed)?),
        _ => None,
    };
    _ = cases.apply(stored, statement.as_ref());
    Ok(())
}
