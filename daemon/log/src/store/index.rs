//! The tables that are derived from the records.

use approvald_schema::Digest;
use approvald_schema::record::Body;
use approvald_schema::statement::Decision;
use rusqlite::{Connection, OptionalExtension, params};

use crate::roster::{changes_roster, read_statement};
use crate::tree::Nodes;
use crate::{Error, Stored, team};

/// Ways to find a record. The names are stored.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Mark {
    /// A request or a grant, by its id.
    Id(Digest),
    /// The quorums, votes, decisions, closings and grant that answer a request, by the request's id.
    Answer(Digest),
    /// The progress records of a request, by the request's id.
    Progress(Digest),
    /// A decision, by its statement's nonce.
    Nonce(Digest),
    /// An enrolment, by the approver's id.
    Approver(Digest),
    /// Each record that may change who can approve.
    Roster,
    /// Each record that names a key of the daemon's.
    Key,
}

impl Mark {
    fn columns(&self) -> (&'static str, &[u8]) {
        match self {
            Self::Id(id) => ("id", &id.0),
            Self::Answer(id) => ("answer", &id.0),
            Self::Progress(id) => ("progress", &id.0),
            Self::Nonce(id) => ("nonce", &id.0),
            Self::Approver(id) => ("approver", &id.0),
            Self::Roster => ("roster", &[]),
            Self::Key => ("key", &[]),
        }
    }

    /// Oldest first.
    pub fn find(&self, db: &Connection) -> Result<Vec<u64>, Error> {
        let mut query = db.prepare_cached("SELECT seq FROM marks WHERE mark = ? AND id = ? ORDER BY seq")?;
        Ok(query.query_map(self.columns(), |row| row.get(0))?.collect::<Result<_, _>>()?)
    }

    fn of(stored: &Stored) -> Result<Vec<Self>, Error> {
        Ok(match &stored.record.body {
            Body::Start { .. } | Body::Rotate { .. } => vec![Self::Key],
            Body::FirstApprover(approver) => vec![Self::Roster, Self::Approver(approver.key.id())],
            Body::Request(_) => vec![Self::Id(stored.hash)],
            Body::Grant(grant) => vec![Self::Id(stored.hash), Self::Answer(grant.request)],
            Body::Close(close) => vec![Self::Answer(close.request)],
            Body::Progress(progress) => vec![Self::Progress(progress.request)],
            Body::Decision(signed) => {
                let statement = read_statement(signed)?;
                let mut marks = vec![Self::Nonce(statement.nonce)];
                for decision in &statement.decisions {
                    marks.extend(decision.request().map(Self::Answer));
                    marks.extend(changes_roster(decision).then_some(Self::Roster));
                    if let Decision::Enrol { approver } = decision {
                        marks.push(Self::Approver(approver.key.id()));
                    }
                }
                marks
            }
            Body::TeamVersion(_) => vec![Self::Roster],
            Body::TeamJoin(signature) => {
                vec![Self::Roster, Self::Nonce(team::read_statement(&signature.signed)?.nonce)]
            }
            Body::Quorum(quorum) => vec![Self::Answer(quorum.request)],
            Body::Vote(vote) => {
                let statement = team::read_statement(&vote.signature.signed)?;
                statement.request().map(Self::Answer).into_iter().chain([Self::Nonce(statement.nonce)]).collect()
            }
            _ => Vec::new(),
        })
    }
}

/// Indexes the next record.
pub(super) fn add(db: &Connection, stored: &Stored) -> Result<(), Error> {
    let seq = stored.record.seq;
    let hashes: Vec<u8> = db.completed_by(seq, stored.hash)?.iter().flat_map(|hash| hash.0).collect();
    db.prepare_cached("INSERT INTO tree VALUES (?, ?)")?.execute(params![seq, hashes])?;
    for mark in Mark::of(stored)? {
        let (mark, id) = mark.columns();
        db.prepare_cached("INSERT OR IGNORE INTO marks VALUES (?, ?, ?)")?.execute(params![mark, id, seq])?;
    }
    Ok(())
}

impl Nodes for Connection {
    fn node(&self, level: u32, last: u64) -> Result<Digest, Error> {
        let mut query = self.prepare_cached("SELECT hashes FROM tree WHERE seq = ?")?;
        let hashes: Vec<u8> = query.query_row([last], |row| row.get(0)).optional()?.unwrap_or_default();
        let hash = hashes.as_chunks().0.get(level as usize).copied();
        hash.map(Digest)
            .ok_or_else(|| Error::rejected(format!("the index of the log's tree is damaged at record {last}")))
    }
}
