//! `team.toml`, and its signed versions.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Signature;
use crate::Digest;
use crate::config::{Class, Policy};

pub const ROSTER_FORMAT: u32 = 1;

/// Who is in a team, and what needs how many of them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Roster {
    /// Who must sign the next version.
    pub admins: Threshold,
    /// The ids of machines, passkeys and tokens that no longer count, as `approvald team show` lists them.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub revoked: BTreeSet<Digest>,
    /// Each person's OpenSSH public keys. The passkeys that these enrol are that person's too.
    pub people: BTreeMap<String, Vec<String>>,
    /// Names from `people`.
    #[serde(default)]
    pub groups: BTreeMap<String, Vec<String>>,
    /// Every entry that matches a request must be met. A request that none matches is its machine's owner's alone.
    #[serde(default)]
    pub approvals: Vec<Approval>,
    /// The keys of `.approvald.toml`, trusted on every joined machine.
    // Not typed, so that a log stays readable when a later release adds a key.
    #[serde(default)]
    #[schemars(with = "Policy")]
    pub policy: serde_json::Map<String, serde_json::Value>,
}

/// So many people, not keys.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Threshold {
    #[schemars(range(min = 1))]
    pub count: usize,
    /// A group or a person.
    pub of: String,
}

/// Matches what changes one of `paths`, and what does something of one of `classes`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Approval {
    /// Path patterns, as in `protected`.
    #[serde(default)]
    pub paths: Vec<String>,
    #[serde(default)]
    pub classes: Vec<Class>,
    /// Leaves out the repositories whose remotes all have another address. Each is an address's end, as in `acme/api`.
    #[serde(default)]
    pub repositories: Vec<String>,
    /// Each must be met. One person may count for several.
    pub require: Vec<Threshold>,
    /// Whether the machine's owner counts.
    #[serde(default, rename = "self")]
    pub counts_owner: bool,
}

impl Approval {
    /// Names what it matches, whatever its place in a roster and whoever it asks for.
    pub fn selector(&self) -> Digest {
        Digest::of(serde_json::json!([self.paths, self.classes, self.repositories]).to_string())
    }
}

impl Roster {
    /// The people that a group's or a person's name stands for.
    pub fn members(&self, of: &str) -> BTreeSet<String> {
        let listed = self.groups.get(of).cloned().unwrap_or_else(|| vec![of.to_owned()]);
        listed.into_iter().filter(|person| self.people.contains_key(person)).collect()
    }
}

/// Signed as the exact bytes of its JSON, whose digest names it. The first one's digest is the team's id.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Version {
    /// The format's version.
    pub approvald_team: u32,
    /// From 1.
    pub number: u64,
    /// The digest of the version before. In the first it is random, so that no two teams have one id.
    pub prev: Digest,
    pub roster: Roster,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SignedVersion {
    pub version: String,
    pub signatures: Vec<Signature>,
}

impl SignedVersion {
    pub fn digest(&self) -> Digest {
        Digest::of(&self.version)
    }
}
