//! Those whose word counts, and how they give it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Bytes, Digest};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Approver {
    pub name: String,
    #[serde(flatten)]
    pub key: ApproverKey,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ApproverKey {
    /// `key` is the algorithm's name, a space and the base64 key, as in a `.pub` file without its comment.
    Ssh { key: String },
    /// `algorithm` is the COSE number, and `key` the COSE key.
    Passkey { credential: Bytes, algorithm: i64, key: Bytes, rp_id: String, origin: String },
    /// Holds no key: the daemon attests this user's taps. It can only answer requests.
    Telegram { user: i64, chat: i64 },
}

impl ApproverKey {
    pub fn id(&self) -> Digest {
        match self {
            Self::Ssh { key } => Digest::of_parts(&[b"ssh\n", key.as_bytes()]),
            Self::Passkey { key, .. } => Digest::of_parts(&[b"passkey\n", key]),
            Self::Telegram { user, chat } => Digest::of(format!("telegram\n{user} {chat}")),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Proof {
    /// An armoured SSHSIG over the statement, in the namespace `approvald`.
    Ssh { signature: String },
    /// A WebAuthn assertion whose challenge is the statement's SHA-256.
    Passkey { authenticator_data: Bytes, client_data: Bytes, signature: Bytes },
    /// The daemon's word that this user tapped a button of this message.
    Telegram { user: i64, chat: i64, message: i64 },
}
