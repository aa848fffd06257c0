//! Content that enters the chain only as a salted digest, so that it can be withheld or erased.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};

use crate::Digest;

/// Stands in a record for a `T`, whose JSON is kept beside the record as a [`Content`].
#[derive(Serialize, Deserialize)]
#[serde(transparent, bound = "")]
pub struct Sealed<T> {
    pub digest: Digest,
    #[serde(skip)]
    kind: PhantomData<fn() -> T>,
}

impl<T> From<Digest> for Sealed<T> {
    fn from(digest: Digest) -> Self {
        Self { digest, kind: PhantomData }
    }
}

impl<T> Clone for Sealed<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Sealed<T> {}

impl<T> PartialEq for Sealed<T> {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

impl<T> Eq for Sealed<T> {}

impl<T> fmt::Debug for Sealed<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.digest.fmt(f)
    }
}

impl<T> JsonSchema for Sealed<T> {
    fn schema_name() -> Cow<'static, str> {
        Digest::schema_name()
    }

    fn schema_id() -> Cow<'static, str> {
        Digest::schema_id()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Digest::json_schema(generator)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Content {
    pub salt: Digest,
    /// JSON.
    pub text: String,
    /// It comes from a secret file or holds a credential, so listings mask it and exports withhold it.
    pub secret: bool,
}

impl Content {
    pub fn digest(&self) -> Digest {
        Digest::of_parts(&[b"approvald content v1\n", &[u8::from(self.secret)], &self.salt.0, self.text.as_bytes()])
    }
}
