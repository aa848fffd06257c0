//! Queries about the inbox.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Bytes, Digest};

/// `invite` is the digest in a signed invitation.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WebQuery {
    /// [`Addresses`].
    Addresses,
    /// The [`Applicant`] who followed the link, or null after a few seconds without one. The link works only while
    /// this is being asked.
    Applicant { invite: Digest },
    /// Nothing. Ends the invitation, and tells an applicant who is waiting that they were not enrolled.
    TurnAway { invite: Digest },
}

/// The origins at which the inbox answers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Addresses {
    /// By way of `listen`.
    pub direct: String,
    /// From `public_url`.
    pub public: Option<String>,
}

/// A device's new passkey, as its browser made it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Applicant {
    pub name: String,
    pub attestation: Bytes,
    pub client_data: Bytes,
    /// Binds the other fields to the secret in the link, which the daemon never sees.
    pub mac: Bytes,
}
