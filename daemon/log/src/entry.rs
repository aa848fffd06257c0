//! Seals the content that goes beside a record.

use approvald_schema::Digest;
use approvald_schema::sealed::{Content, Sealed};
use serde::Serialize;

use crate::Error;

/// 32 bytes from the system's generator.
pub fn random() -> Result<Digest, Error> {
    todo!()
}

/// Collects the content of one record.
#[derive(Debug, Default)]
pub struct Sealer {
    pub contents: Vec<Content>,
}

impl Sealer {
    pub fn seal<T: Serialize>(&mut self, _value: &T, _secret: bool) -> Result<Sealed<T>, Error> {
        todo!()
    }
}
