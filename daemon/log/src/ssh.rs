//! Approvals by OpenSSH key.

use approvald_schema::approver::ApproverKey;
use approvald_schema::statement::Signed;
use ssh_key::{PrivateKey, PublicKey};

use crate::Error;

pub fn approver_key(_key: &PublicKey) -> Result<ApproverKey, Error> {
    todo!()
}

/// `key` must be decrypted.
pub fn sign(_key: &PrivateKey, _statement: String) -> Result<Signed, Error> {
    todo!()
}
