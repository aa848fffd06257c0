//! A machine's place in a team, at one point in its log.

use std::time::Duration;

use approvald_schema::record::{Body, Record};
use approvald_schema::team::{Act, Need, Quorum, Signature, SignedVersion, Vote};
use approvald_schema::{Digest, Time};
use serde::{Deserialize, Serialize};

use super::{Edition, Means, Team, Word, read_statement};
use crate::Error;
use crate::error::require;

/// The daemon reads its clock once to decide and again to write the record.
const GRACE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default)]
pub struct Membership {
    /// It outlasts leaving, so that joining the same team again cannot go back to an older version.
    team: Option<Team>,
    enrolment: Option<Enrolment>,
}

/// A person's word that a machine is theirs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Enrolment {
    pub log: Digest,
    pub name: String,
    pub owner: String,
    /// The digest of what it shows the hub.
    pub secret: Digest,
    pub by_token: bool,
    pub signature: Signature,
}

impl Enrolment {
    pub fn verify(edition: &Edition, signature: &Signature) -> Result<Self, Error> {
        let Word { person: owner, means, statement } = edition.verify(signature)?;
        let Act::Machine { log, name, secret } = statement.act else {
            return Err(Error::rejected("the statement does not enrol a machine"));
        };
        Ok(Self { log, name, owner, secret, by_token: means != Means::RosterKey, signature: signature.clone() })
    }

    /// Whether this version still has the machine, its owner and the key that signed for it.
    pub fn holds_under(&self, edition: &Edition) -> bool {
        edition.speaker(&self.signature) == Some(&self.owner) && !edition.roster.revoked.contains(&self.log)
    }
}

impl Membership {
    /// The team that the machine has joined and not left. It may have been removed from it.
    pub fn joined(&self) -> Option<(&Team, &Enrolment)> {
        self.team.as_ref().zip(self.enrolment.as_ref())
    }

    /// The last team whose roster the log holds.
    pub fn team(&self) -> Option<&Team> {
        self.team.as_ref()
    }

    /// What a `quorum` record with these rules must say.
    pub fn needs(&self, rules: &[usize]) -> Option<(Option<Digest>, Vec<Need>)> {
        match self.joined() {
            Some((team, enrolment)) => {
                Some((Some(team.latest().digest), team.latest().needs(rules, &enrolment.owner)?))
            }
            None => rules.is_empty().then(Default::default),
        }
    }

    /// Whose answer this is, if it was made for this machine under the roster in force.
    pub fn verify_vote(&self, signature: &Signature) -> Result<Word, Error> {
        let (team, enrolment) = self.joined().ok_or_else(|| Error::rejected("this machine is in no team"))?;
        require(enrolment.holds_under(team.latest()), "this machine has been removed from its team")?;
        let word = team.latest().verify(signature)?;
        let Act::Answer { log, roster, decision, .. } = &word.statement.act else {
            return Err(Error::rejected("the statement does not answer a request"));
        };
        require(decision.request().is_some(), "the statement does not answer a request")?;
        require(*log == enrolment.log, "the answer was signed for another machine")?;
        require(
            *roster == team.latest().digest,
            "the answer was signed under another version of the roster: sign again",
        )?;
        Ok(word)
    }

    /// `approvers` are the ids of those enrolled in the log itself. An error leaves it as it was.
    pub(crate) fn apply(&mut self, body: &Body, approvers: impl FnOnce() -> Vec<Digest>) -> Result<(), Error> {
        match body {
            Body::TeamVersion(version) => self.take_version(version),
            Body::TeamJoin(signature) => self.join(signature, &approvers()),
            Body::Quorum(Quorum { roster, rules, needs, .. }) => {
                let follows = self.needs(rules).is_some_and(|due| (&due.0, &due.1) == (roster, needs));
                require(follows, "its quorum is not what the roster in force asks for")
            }
            Body::Vote(Vote { person, signature }) => {
                require(self.verify_vote(signature)?.person == *person, "the vote is another person's")
            }
            _ => Ok(()),
        }
    }

    /// Revoking the team's id is leaving it.
    pub(crate) fn revoke(&mut self, id: &Digest) {
        self.enrolment.take_if(|_| self.team.as_ref().is_some_and(|team| team.id() == *id));
    }

    fn take_version(&mut self, version: &SignedVersion) -> Result<(), Error> {
        let is_first = Edition::read(version, None)?.number == 1;
        match &mut self.team {
            Some(team) if !is_first || self.enrolment.is_some() || team.id() == version.digest() => {
                team.advance(version)
            }
            _ => Team::found(version).map(|team| self.team = Some(team)),
        }
    }

    /// Joining hands the machine's policy and approvals to others, so it is for its own approvers to do.
    fn join(&mut self, signature: &Signature, approvers: &[Digest]) -> Result<(), Error> {
        require(self.enrolment.is_none(), "this machine is in a team already: leave that first")?;
        let team = self.team.as_ref().ok_or_else(|| Error::rejected("there is no roster to join under"))?;
        let enrolment = Enrolment::verify(team.latest(), signature)?;
        require(enrolment.holds_under(team.latest()), "the team's roster has revoked this machine")?;
        require(
            approvers.is_empty() || approvers.contains(&signature.signed.approver),
            "this machine has approvers, so one of them must sign for it",
        )?;
        self.enrolment = Some(enrolment);
        Ok(())
    }
}

/// Demands that a team's statement was made for this log and is in time. Returns its nonce, which a log holds once.
pub(crate) fn check_place(Record { body, time, .. }: &Record, log: Digest) -> Result<Option<Digest>, Error> {
    let (Body::TeamJoin(signature) | Body::Vote(Vote { signature, .. })) = body else { return Ok(None) };
    let statement = read_statement(&signature.signed)?;
    let is_here =
        matches!(statement.act, Act::Machine { log: named, .. } | Act::Answer { log: named, .. } if named == log);
    require(is_here, "the statement was signed for another log")?;
    let via = signature.via.as_ref().map(read_statement).transpose()?;
    let token = via.filter(|via| matches!(via.act, Act::Token { .. }));
    let is_in_time = |until: Time| *time <= until.plus(GRACE);
    require(token.is_none_or(|token| is_in_time(token.until)), "the token has expired")?;
    require(is_in_time(statement.until), "the signature has expired")?;
    Ok(Some(statement.nonce))
}
