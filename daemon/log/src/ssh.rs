//! Approvals by OpenSSH key.

use approvald_schema::approver::{ApproverKey, Proof};
use approvald_schema::statement::Signed;
use ssh_key::{Algorithm, EcdsaCurve, HashAlg, LineEnding, PrivateKey, PublicKey, Signature, SshSig};

use crate::Error;
use crate::error::require;

/// What `ssh-keygen -Y` takes as `-n`.
pub const NAMESPACE: &str = "approvald";

/// A hardware key's signature ends in a byte of flags and a counter of four.
const SK_TRAILER: usize = 5;
const SK_TOUCHED: u8 = 1;

pub fn approver_key(key: &PublicKey) -> Result<ApproverKey, Error> {
    match key.algorithm() {
        Algorithm::Ed25519 | Algorithm::Rsa { .. } | Algorithm::Ecdsa { curve: EcdsaCurve::NistP256 } => {}
        Algorithm::SkEd25519 | Algorithm::SkEcdsaSha2NistP256 => {}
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
    let signature =
        key.sign(NAMESPACE, HashAlg::Sha512, statement.as_bytes()).map_err(failed("the key cannot sign"))?;
    signed(key.public_key(), statement, &signature)
}

/// What a key that is held elsewhere, as in ssh-agent, must sign for the statement.
pub fn message(statement: &str) -> Result<Vec<u8>, Error> {
    SshSig::signed_data(NAMESPACE, HashAlg::Sha512, statement.as_bytes())
        .map_err(failed("the statement cannot be signed"))
}

/// The statement with `key`'s signature over its [`message`], which is checked.
pub fn signed_elsewhere(key: &PublicKey, statement: String, signature: Signature) -> Result<Signed, Error> {
    let signature = SshSig::new(key.key_data().clone(), NAMESPACE, HashAlg::Sha512, signature);
    let signature = signature.map_err(failed("the signature cannot be read"))?;
    check(key, &statement, &signature)?;
    signed(key, statement, &signature)
}

fn signed(key: &PublicKey, statement: String, signature: &SshSig) -> Result<Signed, Error> {
    let signature = signature.to_pem(LineEnding::LF).map_err(failed("the signature cannot be written out"))?;
    Ok(Signed { statement, approver: approver_key(key)?.id(), proof: Proof::Ssh { signature } })
}

/// A key has one spelling, and so one id: revoking it cannot leave a twin enrolled.
pub(crate) fn check_key(key: &str) -> Result<(), Error> {
    let canonical = matches!(parse_key(key)?, ApproverKey::Ssh { key: canonical } if canonical == key);
    require(canonical, "an approver's key must be its type, one space and its base64")
}

pub(crate) fn verify(key: &str, statement: &str, signature: &str) -> Result<(), Error> {
    let signature = SshSig::from_pem(signature).map_err(failed("the approver's signature cannot be read"))?;
    check(&public_key(key)?, statement, &signature)
}

fn check(key: &PublicKey, statement: &str, signature: &SshSig) -> Result<(), Error> {
    let is_hardware = matches!(key.algorithm(), Algorithm::SkEd25519 | Algorithm::SkEcdsaSha2NistP256);
    let is_of_its_kind = !is_hardware || signature.algorithm() == key.algorithm();
    let verified = key.verify(NAMESPACE, statement.as_bytes(), signature);
    require(is_of_its_kind && verified.is_ok(), "the approver's key did not sign this statement")?;
    let flags = signature.signature_bytes().iter().rev().nth(SK_TRAILER - 1);
    require(
        !is_hardware || flags.is_some_and(|flags| flags & SK_TOUCHED != 0),
        "the hardware key signed without being touched, so a program could have made it sign",
    )
}

fn public_key(line: &str) -> Result<PublicKey, Error> {
    PublicKey::from_openssh(line).map_err(failed("it is not an OpenSSH public key"))
}

fn failed(what: &str) -> impl Fn(ssh_key::Error) -> Error {
    move |error| Error::rejected(format!("{what} ({error})"))
}
