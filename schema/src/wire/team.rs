//! Queries about the machine's team.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Digest;
use crate::team::{Signature, SignedVersion};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TeamQuery {
    /// Nothing. `secret` is what the machine shows the hub, and `enrolment` holds its digest.
    Join { hub: String, ca: Option<String>, secret: Digest, versions: Vec<SignedVersion>, enrolment: Box<Signature> },
    /// A list of one [`super::Decided`].
    Vote(Box<Signature>),
    /// The number of records that the hub holds, once it has all that there are, and the daemon has its roster.
    Sync,
}
