//! A record with what is kept beside it: its signature and its sealed content.

use approvald_schema::record::{self, Body, Record};
use approvald_schema::request::FileChange;
use approvald_schema::sealed::{Content, Sealed};
use approvald_schema::{Bytes, Digest};
use serde::{Deserialize, Serialize};

use crate::Error;

/// 32 bytes from the system's generator.
pub fn random() -> Result<Digest, Error> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(Error::Random)?;
    Ok(Digest(bytes))
}

/// Collects the content of one record.
#[derive(Debug, Default)]
pub struct Sealer {
    pub contents: Vec<Content>,
}

impl Sealer {
    pub fn seal<T: Serialize>(&mut self, value: &T, secret: bool) -> Result<Sealed<T>, Error> {
        let content = Content { salt: random()?, text: serde_json::to_string(value).map_err(Error::Json)?, secret };
        let sealed = content.digest().into();
        self.contents.push(content);
        Ok(sealed)
    }
}

#[derive(Clone, Debug)]
pub struct Stored {
    pub record: Record,
    /// Computed from the stored bytes.
    pub hash: Digest,
}

impl Stored {
    /// Reads the text that is stored as record `seq`.
    pub(crate) fn parse(seq: u64, text: &str) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Frame {
            v: u32,
        }
        let error = match serde_json::from_str::<Record>(text) {
            Ok(record) if record.v != record::VERSION => format!("has format {}", record.v),
            Ok(record) if record.seq == seq => return Ok(Self { record, hash: Digest::of(text) }),
            Ok(record) => return Err(Error::record(seq, format!("says that it is record {}", record.seq))),
            Err(error) => match (serde_json::from_str::<Frame>(text), unknown_name(&error)) {
                (Ok(Frame { v }), _) if v != record::VERSION => format!("has format {v}"),
                (_, Some(name)) if seq > 0 => format!("is of a kind, or holds a value, that is unknown: {name:?}"),
                _ => return Err(Error::record(seq, format!("cannot be read: {error}"))),
            },
        };
        Err(Error::Newer(format!("record {seq} {error}")))
    }
}

/// The name that no variant of an enum has, if that is what went wrong. A later version may have added it.
pub(crate) fn unknown_name(error: &serde_json::Error) -> Option<String> {
    Some(error.to_string().strip_prefix("unknown variant `")?.split_once('`')?.0.to_owned())
}

/// A line of an export. Nothing in it has been checked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub seq: u64,
    /// JSON within a string, so that its exact bytes survive whatever stores and rewrites the line.
    pub record: String,
    pub signature: Bytes,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub content: Vec<Content>,
}

impl Entry {
    /// Its record, with its content checked against it. The signature is not checked.
    pub fn read(&self) -> Result<Stored, Error> {
        let stored = Stored::parse(self.seq, &self.record)?;
        self.check_content(&stored.record.body).map(|()| stored)
    }

    /// Demands that `body`, which is this entry's, seals each piece of the content.
    pub(crate) fn check_content(&self, body: &Body) -> Result<(), Error> {
        if self.content.is_empty() {
            return Ok(());
        }
        let mut sealed = sealed_in(body);
        sealed.sort_unstable();
        if self.content.iter().all(|content| sealed.binary_search(&content.digest()).is_ok()) {
            return Ok(());
        }
        Err(Error::record(self.seq, "has content that is not what it sealed"))
    }
}

/// The digests of the content that may be kept beside a record.
pub(crate) fn sealed_in(body: &Body) -> Vec<Digest> {
    let hunks = |files: &[FileChange]| files.iter().flat_map(|file| &file.hunks).map(|hunk| hunk.digest).collect();
    match body {
        Body::Request(request) => [vec![request.shown.digest], hunks(&request.files)].concat(),
        Body::Change(change) => hunks(&change.files),
        Body::Reserve(reservation) => vec![reservation.call.digest],
        Body::Judgement(judgement) => vec![judgement.shown.digest],
        Body::Policy { content: Some(content), .. } => vec![content.digest],
        Body::Quorum(quorum) => quorum.masked.iter().map(|masked| masked.shown).collect(),
        _ => Vec::new(),
    }
}
