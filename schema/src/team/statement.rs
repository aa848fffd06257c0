//! What a person signs as a member of a team: format 2 of the statement.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::approver::Approver;
use crate::statement::{Decision, Signed};
use crate::{Digest, Time};

pub const STATEMENT_FORMAT: u32 = 2;

/// Signed as the exact bytes of its JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TeamStatement {
    /// The format's version.
    pub approvald_statement: u32,
    pub team: Digest,
    /// The signer's clock.
    pub time: Time,
    /// It must be taken in by then.
    pub until: Time,
    pub nonce: Digest,
    pub act: Act,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
pub enum Act {
    /// Signs the roster's version with this digest.
    Publish { version: Digest },
    /// The machine with this log is the signer's. `secret` is the digest of what it shows the hub.
    Machine { log: Digest, name: String, secret: Digest },
    /// This passkey may answer for the signer.
    Passkey { approver: Approver },
    /// Whoever holds this OpenSSH key may do one thing in the signer's name, until the statement's `until`.
    Token { key: String, may: TokenUse },
    /// `quorum` is the hash of the record that says who must answer, and `roster` the version that it names.
    Answer { log: Digest, roster: Digest, quorum: Digest, decision: Decision },
    /// Shows the hub who is asking.
    Visit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TokenUse {
    /// Join machines.
    Join,
    /// Read the machines' logs.
    Audit,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Signature {
    #[serde(flatten)]
    pub signed: Signed,
    /// If the key is not in the roster: the `passkey` or `token` statement by one that is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub via: Option<Signed>,
}

impl From<Signed> for Signature {
    fn from(signed: Signed) -> Self {
        Self { signed, via: None }
    }
}

impl TeamStatement {
    /// The decision of an answer.
    pub fn decision(&self) -> Option<&Decision> {
        if let Act::Answer { decision, .. } = &self.act { Some(decision) } else { None }
    }

    /// The request that it answers.
    pub fn request(&self) -> Option<Digest> {
        self.decision()?.request()
    }
}
