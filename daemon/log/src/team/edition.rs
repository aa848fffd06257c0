//! One version of a roster, ready to judge signatures by.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use approvald_schema::approver::ApproverKey;
use approvald_schema::statement::Signed;
use approvald_schema::team::{
    Act, Need, ROSTER_FORMAT, Roster, Signature, SignedVersion, TeamStatement, Threshold, TokenUse, Version,
};
use approvald_schema::{Digest, Time};

use super::read_statement;
use crate::entry::unknown_name;
use crate::error::require;
use crate::roster::check_proof;
use crate::{Error, ssh};

#[derive(Clone, Debug)]
pub struct Edition {
    pub team: Digest,
    pub digest: Digest,
    pub number: u64,
    pub prev: Digest,
    pub roster: Roster,
    /// When the last of its signers signed.
    pub since: Time,
    pub signed: SignedVersion,
    /// By id: each key of the roster, and whose it is.
    keys: HashMap<Digest, (String, ApproverKey)>,
}

/// What a person has said.
#[derive(Clone, Debug)]
pub struct Word {
    pub person: String,
    pub means: Means,
    pub statement: TeamStatement,
}

/// What they said it with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Means {
    RosterKey,
    Passkey,
    Token { may: TokenUse, until: Time },
}

impl Word {
    /// Whether it, and the token that made it, can still be taken in.
    pub fn is_in_time(&self, now: Time, slack: Duration) -> bool {
        let token = if let Means::Token { until, .. } = self.means { Some(until) } else { None };
        token.into_iter().chain([self.statement.until]).all(|until| now <= until.plus(slack))
    }
}

impl Means {
    fn allows(self, act: &Act) -> bool {
        match self {
            Self::RosterKey => true,
            Self::Passkey => matches!(act, Act::Answer { .. }),
            Self::Token { may: TokenUse::Join, .. } => matches!(act, Act::Machine { .. } | Act::Visit),
            Self::Token { may: TokenUse::Audit, .. } => matches!(act, Act::Visit),
        }
    }
}

impl Edition {
    /// With its signatures unchecked. `team` is absent for the first version, which names the team.
    pub(crate) fn read(signed: &SignedVersion, team: Option<Digest>) -> Result<Self, Error> {
        let malformed = |error| match unknown_name(&error) {
            Some(name) => Error::Newer(format!("a roster holds the unknown {name:?}")),
            None => Error::rejected(format!("the roster is malformed ({error})")),
        };
        let value: serde_json::Value = serde_json::from_str(&signed.version).map_err(malformed)?;
        if let Some(format) = value["approvald_team"].as_u64().filter(|format| *format != u64::from(ROSTER_FORMAT)) {
            return Err(Error::Newer(format!("a roster has format {format}")));
        }
        let Version { number, prev, roster, .. } = serde_json::from_str(&signed.version).map_err(malformed)?;
        super::check(&roster)
            .map_err(|flaw| Error::rejected(format!("the roster makes no sense: {}", flaw.message)))?;
        let mut keys = HashMap::new();
        for (person, lines) in &roster.people {
            for line in lines {
                let key = ssh::parse_key(line)?;
                keys.insert(key.id(), (person.clone(), key));
            }
        }
        let (digest, since, signed) = (signed.digest(), Time::default(), signed.clone());
        Ok(Self { team: team.unwrap_or(digest), digest, number, prev, roster, since, signed, keys })
    }

    /// Whose key has this id.
    pub fn holder(&self, key: &Digest) -> Option<&str> {
        self.keys.get(key).filter(|_| !self.roster.revoked.contains(key)).map(|(person, _)| person.as_str())
    }

    pub fn key_ids(&self) -> impl Iterator<Item = Digest> {
        self.keys.keys().copied()
    }

    /// Whom a signature would speak for under this version. No proof is checked.
    pub fn speaker(&self, Signature { signed, via }: &Signature) -> Option<&str> {
        self.holder(&via.as_ref().unwrap_or(signed).approver)
            .filter(|_| !self.roster.revoked.contains(&signed.approver))
    }

    /// Checks every proof, and that the key may say this. Whether it is in time is the caller's business.
    pub fn verify(&self, signature: &Signature) -> Result<Word, Error> {
        let Signature { signed, via } = signature;
        let root = via.as_ref().unwrap_or(signed).approver;
        let (person, root_key) = self.keys.get(&root).ok_or_else(|| {
            Error::rejected(format!("the key {} is not in version {} of the team's roster", root.short(), self.number))
        })?;
        require(self.speaker(signature).is_some(), "the team's roster has revoked this key")?;
        let (means, key) = match via.as_ref().map(|via| self.proved(root_key, via)).transpose()? {
            None => (Means::RosterKey, root_key.clone()),
            Some(TeamStatement { act: Act::Passkey { approver }, .. })
                if matches!(approver.key, ApproverKey::Passkey { .. }) =>
            {
                (Means::Passkey, approver.key)
            }
            Some(TeamStatement { act: Act::Token { key, may }, until, .. }) => {
                (Means::Token { may, until }, ssh::parse_key(&key)?)
            }
            Some(_) => return Err(Error::rejected("the statement that should enrol the key does not")),
        };
        require(key.id() == signed.approver, "another key was enrolled than the one that signed")?;
        let statement = self.proved(&key, signed)?;
        require(means.allows(&statement.act), "a passkey only answers requests, and a token does only what it is for")?;
        Ok(Word { person: person.clone(), means, statement })
    }

    fn proved(&self, key: &ApproverKey, signed: &Signed) -> Result<TeamStatement, Error> {
        check_proof(key, signed)?;
        let statement = read_statement(signed)?;
        require(statement.team == self.team, "the statement was signed for another team")?;
        Ok(statement)
    }

    /// This version's admins who have signed `version`, and when the last of them did.
    pub fn admins_behind(&self, version: &SignedVersion) -> Result<(BTreeSet<String>, Time), Error> {
        let (admins, publishes) =
            (self.roster.members(&self.roster.admins.of), Act::Publish { version: version.digest() });
        let (mut signers, mut last) = (BTreeSet::new(), Time::default());
        for signature in &version.signatures {
            let Word { person, statement, .. } = self.verify(signature)?;
            require(statement.act == publishes, "a signature is for something else than this version of the roster")?;
            if !admins.contains(&person) {
                return Err(Error::rejected(format!("{person} is not an admin, so cannot sign a roster")));
            }
            last = last.max(statement.time);
            signers.insert(person);
        }
        Ok((signers, last))
    }

    /// What these entries of `approvals` ask for on a machine of `owner`'s. `None` if there is no such entry.
    pub fn needs(&self, rules: &[usize], owner: &str) -> Option<Vec<Need>> {
        if rules.is_empty() {
            return Some(vec![Need { count: 1, of: owner.to_owned(), people: self.roster.members(owner) }]);
        }
        let mut needs = Vec::new();
        for rule in rules {
            let entry = self.roster.approvals.get(*rule)?;
            for Threshold { count, of } in &entry.require {
                let mut people = self.roster.members(of);
                people.retain(|person| entry.counts_owner || person != owner);
                let need = Need { count: *count, of: of.clone(), people };
                if !needs.contains(&need) {
                    needs.push(need);
                }
            }
        }
        Some(needs)
    }
}
