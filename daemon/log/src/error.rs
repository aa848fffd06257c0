//! What can go wrong. "Not sound" differs from "could not check".

use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A record is not what was written, or breaks a rule of the log.
    #[error("record {seq} {why}")]
    Record { seq: u64, why: String },
    /// A proof, statement, key, checkpoint or index is not acceptable.
    #[error("{0}")]
    Rejected(String),
    #[error("{0}: it was written by a later approvald, so install that version")]
    Newer(String),
    #[error("there is no log at {}: `approvald setup` starts one, and --home names another place", .0.display())]
    NoLog(PathBuf),
    #[error("the log has no record {0}")]
    NoRecord(u64),
    #[error(
        "a receipt from a log of {receipt} records cannot be compared with a checkpoint of {checkpoint}: check an export"
    )]
    OtherSize { receipt: u64, checkpoint: u64 },
    #[error("cannot use {}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("cannot read the log: {0}")]
    Read(io::Error),
    #[error("the log's database failed: {0}")]
    Database(rusqlite::Error),
    #[error("cannot write a record as JSON: {0}")]
    Json(serde_json::Error),
    #[error("the system gave no random bytes: {0}")]
    Random(getrandom::Error),
}

impl Error {
    /// Whether what was checked is at fault, as against the means of checking it.
    pub fn is_unsound(&self) -> bool {
        use rusqlite::Error::{FromSqlConversionFailure, IntegralValueOutOfRange, InvalidColumnType, Utf8Error};
        use rusqlite::ErrorCode::{DatabaseCorrupt, NotADatabase};
        match self {
            Self::Record { .. } | Self::Rejected(_) => true,
            Self::Database(
                FromSqlConversionFailure(..) | IntegralValueOutOfRange(..) | InvalidColumnType(..) | Utf8Error(..),
            ) => true,
            Self::Database(error) => matches!(error.sqlite_error_code(), Some(DatabaseCorrupt | NotADatabase)),
            _ => false,
        }
    }

    pub(crate) fn record(seq: u64, why: impl Into<String>) -> Self {
        Self::Record { seq, why: why.into() }
    }

    pub(crate) fn rejected(why: impl Into<String>) -> Self {
        Self::Rejected(why.into())
    }

    pub(crate) fn file(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::File { path: path.to_owned(), cause }
    }

    /// Blames a rejection on the record that holds the rejected thing.
    pub(crate) fn at(self, seq: u64) -> Self {
        match self {
            Self::Rejected(why) => Self::record(seq, format!("is not acceptable: {why}")),
            other => other,
        }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Database(error)
    }
}

pub(crate) fn require(holds: bool, otherwise: &str) -> Result<(), Error> {
    if holds { Ok(()) } else { Err(Error::rejected(otherwise)) }
}
