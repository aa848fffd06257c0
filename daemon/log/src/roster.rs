//! Who may approve, at one point in the log.

use approvald_schema::Digest;
use approvald_schema::approver::{Approver, ApproverKey, Proof};
use approvald_schema::record::Body;
use approvald_schema::statement::{self, Decision, Signed, Statement};

use crate::entry::unknown_name;
use crate::error::require;
use crate::passkey::{self, Ceremony};
use crate::team::Membership;
use crate::{Error, ssh};

#[derive(Clone, Debug, Default)]
pub struct Roster {
    members: Vec<Member>,
    membership: Membership,
}

#[derive(Clone, Debug)]
struct Member {
    id: Digest,
    approver: Approver,
    revoked: bool,
}

impl Roster {
    /// Takes in the next record. For a decision, checks it as [`Self::verify`] does, makes its enrolments and
    /// revocations, and returns its statement. An error leaves the roster as it was.
    pub fn apply(&mut self, body: &Body) -> Result<Option<Statement>, Error> {
        match body {
            Body::FirstApprover(approver) => {
                require(self.members.is_empty(), "there is an approver already, who must sign for any other")?;
                require(
                    self.membership.joined().is_none(),
                    "this machine joined its team with no approver of its own",
                )?;
                require(holds_key(&approver.key), "the first approver must hold a key")?;
                self.enrol(approver)?;
                Ok(None)
            }
            Body::Decision(signed) => {
                let statement = self.proved(signed)?;
                if let Some(next) = self.after(&statement)? {
                    *self = next;
                }
                Ok(Some(statement))
            }
            _ => {
                let approvers = || self.members.iter().filter(|it| !it.revoked).map(|it| it.id).collect();
                self.membership.apply(body, approvers).map(|()| None)
            }
        }
    }

    pub fn membership(&self) -> &Membership {
        &self.membership
    }

    /// The statement, if an approver who is enrolled now proved it and may make each of its decisions.
    pub fn verify(&self, signed: &Signed) -> Result<Statement, Error> {
        let statement = self.proved(signed)?;
        self.after(&statement)?;
        Ok(statement)
    }

    /// Those enrolled and not revoked, in the order of their enrolment.
    pub fn approvers(&self) -> Vec<&Approver> {
        self.members.iter().filter(|member| !member.revoked).map(|member| &member.approver).collect()
    }

    /// Also finds one who has been revoked.
    pub fn get(&self, id: &Digest) -> Option<&Approver> {
        self.member(id).map(|member| &member.approver)
    }

    fn member(&self, id: &Digest) -> Option<&Member> {
        self.members.iter().find(|member| member.id == *id)
    }

    fn proved(&self, signed: &Signed) -> Result<Statement, Error> {
        let member = self.member(&signed.approver).ok_or_else(|| {
            Error::rejected(format!("the key {} is not enrolled as an approver", signed.approver.short()))
        })?;
        if member.revoked {
            return Err(Error::rejected(format!("the approver {:?} has been revoked", member.approver.name)));
        }
        check_proof(&member.approver.key, signed)?;
        let statement = read_statement(signed)?;
        let only_answers = statement.decisions.iter().all(|decision| decision.request().is_some());
        require(only_answers || holds_key(&member.approver.key), "a Telegram tap can only answer requests")?;
        Ok(statement)
    }

    /// The roster after a statement that enrols or revokes.
    fn after(&self, statement: &Statement) -> Result<Option<Self>, Error> {
        if !statement.decisions.iter().any(changes_roster) {
            return Ok(None);
        }
        let mut next = self.clone();
        for decision in &statement.decisions {
            match decision {
                Decision::Enrol { approver } => next.enrol(approver)?,
                Decision::Revoke { id } => {
                    next.members.iter_mut().for_each(|member| member.revoked |= member.id == *id);
                    next.membership.revoke(id);
                }
                _ => {}
            }
        }
        let keyed = next.approvers().iter().any(|approver| holds_key(&approver.key));
        require(keyed, "the last approver who holds a key cannot be revoked: enrol another first")?;
        Ok(Some(next))
    }

    /// Enrolling a key again renames it, and lifts its revocation.
    fn enrol(&mut self, approver: &Approver) -> Result<(), Error> {
        match &approver.key {
            ApproverKey::Ssh { key } => ssh::check_key(key)?,
            ApproverKey::Passkey { key, algorithm, .. } => passkey::check_key(key, *algorithm)?,
            ApproverKey::Telegram { .. } => {}
        }
        let id = approver.key.id();
        self.members.retain(|member| member.id != id);
        self.members.push(Member { id, approver: approver.clone(), revoked: false });
        Ok(())
    }
}

/// Demands that this key made the proof.
pub(crate) fn check_proof(key: &ApproverKey, signed: &Signed) -> Result<(), Error> {
    match (key, &signed.proof) {
        (ApproverKey::Ssh { key }, Proof::Ssh { signature }) => ssh::verify(key, &signed.statement, signature)?,
        (
            ApproverKey::Passkey { key, rp_id, origin, .. },
            Proof::Passkey { authenticator_data, client_data, signature },
        ) => {
            let ceremony = Ceremony { challenge: &Digest::of(&signed.statement).0, rp_id, origin };
            ceremony.verify(key, authenticator_data, client_data, signature)?;
        }
        (ApproverKey::Telegram { user, chat }, Proof::Telegram { user: tapper, chat: place, .. }) => {
            require((user, chat) == (tapper, place), "the tap came from another Telegram user or chat")?;
        }
        _ => return Err(Error::rejected("the proof is not of the kind that this approver gives")),
    }
    Ok(())
}

fn holds_key(key: &ApproverKey) -> bool {
    !matches!(key, ApproverKey::Telegram { .. })
}

/// A revocation may be of a grant or a standing decision instead.
pub(crate) fn changes_roster(decision: &Decision) -> bool {
    matches!(decision, Decision::Enrol { .. } | Decision::Revoke { .. })
}

/// The statement, with its proof unchecked.
pub fn read_statement(signed: &Signed) -> Result<Statement, Error> {
    read_format(signed, statement::VERSION)
}

pub(crate) fn read_format<T: serde::de::DeserializeOwned>(signed: &Signed, format: u32) -> Result<T, Error> {
    #[derive(serde::Deserialize)]
    struct Frame {
        approvald_statement: u32,
    }
    let malformed = |error| match unknown_name(&error) {
        Some(name) => Error::Newer(format!("a statement holds the unknown {name:?}")),
        None => Error::rejected(format!("the statement is malformed ({error})")),
    };
    match serde_json::from_str::<Frame>(&signed.statement).map_err(malformed)?.approvald_statement {
        version if version == format => serde_json::from_str(&signed.statement).map_err(malformed),
        version => Err(Error::Newer(format!("a statement has format {version}"))),
    }
}

/// Demands that a statement is about the history that its decision, the record `seq`, follows.
pub(crate) fn check_history(
    statement: &Statement,
    log: Digest,
    seq: u64,
    tree: &impl crate::tree::Nodes,
) -> Result<(), Error> {
    require(statement.log == log, "the statement was signed for another log")?;
    let size = statement.size;
    require((1..=seq).contains(&size), "the approver saw records that this log does not have")?;
    require(seq - size <= crate::tree::REACH, "the statement is too old: sign a new one")?;
    require(tree.root(0..size)? == statement.root, "the approver saw another history than this log's")
}
