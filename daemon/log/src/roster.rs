//! Who may approve, at one point in the log.

use approvald_schema::Digest;
use approvald_schema::approver::Approver;
use approvald_schema::record::Body;
use approvald_schema::statement::{Signed, Statement};

use crate::Error;

#[derive(Clone, Debug, Default)]
pub struct Roster {}

impl Roster {
    /// Takes in the next record. For a decision, checks it as [`Self::verify`] does, makes its enrolments and
    /// revocations, and returns its statement.
    pub fn apply(&mut self, _body: &Body) -> Result<Option<Statement>, Error> {
        todo!()
    }

    /// The statement, if an approver who is enrolled now proved it and may make each of its decisions.
    pub fn verify(&self, _signed: &Signed) -> Result<Statement, Error> {
        todo!()
    }

    /// Those enrolled and not revoked, in the order of their enrolment.
    pub fn approvers(&self) -> Vec<&Approver> {
        todo!()
    }

    /// Also finds one who has been revoked.
    pub fn get(&self, _id: &Digest) -> Option<&Approver> {
        todo!()
    }
}
