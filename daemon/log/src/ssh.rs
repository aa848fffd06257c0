//! Approvals by OpenSSH key.

use approvald_schema::approver::{ApproverKey, Proof};
use approvald_schema::statement::Signed;
use ssh_key::{Algorithm, EcdsaCurve, HashAlg, LineEnding, PrivateKey, PublicKey, SshSig};

use crate::Error;
use crate::error::require;

/// What `ssh-keygen -Y` takes as `-n`.
const NAMESPACE: &str = "approvald";

pub fn approver_key(key: &PublicKey) -> Result<ApproverKey, Error> {
    match key.algorithm() {
        Algorithm::Ed25519 | Algorithm::Rsa { .. } | Algorithm::Ecdsa { curve: EcdsaCurve::NistP256 } => {}
        other => {
            return Err(Error::rejected(format!(
                "a key of type {other} cannot approve: make one with `ssh-keygen -t ed25519`"
            )));
        }
    }
    let key = PublicKey::from(key.key_data().clone()).to_openssh();
    Ok(ApproverKey::Ssh { key: key.map_err(failed("the key cannot be written out"))? })
}

/// Reads the line of a `.pub` file.
pub fn parse_key(line: &str) -> Result<ApproverKey, Error> {
    approver_key(&public_key(line.trim_start_matches('\u{feff}').trim())?)
}

/// `key` must be decrypted.
pub fn sign(key: &PrivateKey, statement: String) -> Result<Signed, Error> {
    let approver = approver_key(key.public_key())?.id();
    let signature = key.sign(NAMESPACE, HashAlg::Sha512, statement.as_bytes());
    let signature = signature.and_then(|signature| signature.to_pem(LineEnding::LF));
    Ok(Signed {
        statement,
        approver,
        proof: Proof::Ssh { signature: signature.map_err(failed("the key cannot sign"))? },
    })
}

/// A key has one spelling, and so one id: revoking it cannot leave a twin enrolled.
pub(crate) fn check_key(key: &str) -> Result<(), Error> {
    let canonical = matches!(parse_key(key)?, ApproverKey::Ssh { key: canonical } if canonical == key);
    require(canonical, "an approver's key must be its type, one space and its base64")
}

pub(crate) fn verify(key: &str, statement: &str, signature: &str) -> Result<(), Error> {
    let signature = SshSig::from_pem(signature).map_err(failed("the approver's signature cannot be read"))?;
    let verified = public_key(key)?.verify(NAMESPACE, statement.as_bytes(), &signature);
    require(verified.is_ok(), "the approver's key did not sign this statement")
}

fn public_key(line: &str) -> Result<PublicKey, Error> {
    PublicKey::from_openssh(line).map_err(failed("it is not an OpenSSH public key"))
}

fn failed(what: &str) -> impl Fn(ssh_key::Error) -> Error {
    move |error| Error::rejected(format!("{what} ({error})"))
}
