//! A team: its [`Roster`], what its people sign, and what a joined machine's log says of both.

mod roster;
mod statement;

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::roster::*;
pub use self::statement::*;
use crate::Digest;

/// Who must say yes to a request. Its hash is what a vote binds, and a later one for the same request starts afresh.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Quorum {
    pub request: Digest,
    /// The digest of the version in force. Absent once the machine has left its team.
    pub roster: Option<Digest>,
    /// The indexes of the roster's `approvals` that match. With none, the request is the owner's alone.
    pub rules: Vec<usize>,
    /// What those come to on this machine. Each must be met.
    pub needs: Vec<Need>,
    /// What colleagues are shown in place of the request's content that holds a secret.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub masked: Vec<Masked>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Need {
    pub count: usize,
    /// The group's or the person's name.
    pub of: String,
    /// Those of them who count.
    pub people: BTreeSet<String>,
}

impl Need {
    /// How many more people it takes.
    pub fn lacks(&self, signers: &BTreeSet<&str>) -> usize {
        self.count.saturating_sub(self.people.iter().filter(|person| signers.contains(person.as_str())).count())
    }
}

/// Two digests of sealed content of the same type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Masked {
    pub original: Digest,
    pub shown: Digest,
}

/// One person's answer to a request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Vote {
    pub person: String,
    pub signature: Signature,
}
