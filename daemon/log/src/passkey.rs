//! Approvals by passkey: the one place that reads WebAuthn's formats.

use approvald_schema::Digest;
use approvald_schema::approver::ApproverKey;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use ciborium::Value;
use p256::ecdsa::signature::Verifier;
use serde::Deserialize;
use ssh_key::public::RsaPublicKey;
use ssh_key::{Algorithm, HashAlg, Mpint};

use crate::Error;
use crate::error::require;
use crate::key::Public;

const ES256: i64 = -7;
const EDDSA: i64 = -8;
const RS256: i64 = -257;

/// The COSE algorithms that can be verified, best first, for a registration's `pubKeyCredParams`.
pub const ALGORITHMS: [i64; 3] = [ES256, EDDSA, RS256];

const USER_PRESENT: u8 = 0x01;
const USER_VERIFIED: u8 = 0x04;
const HAS_CREDENTIAL: u8 = 0x40;

/// What a browser was asked to do, and where.
#[derive(Clone, Copy, Debug)]
pub struct Ceremony<'a> {
    pub challenge: &'a [u8],
    pub rp_id: &'a str,
    pub origin: &'a str,
}

impl Ceremony<'_> {
    /// The key that `navigator.credentials.create` made. The attestation statement is not read: it is an
    /// approver's signature that enrols a key, not its maker's.
    pub fn register(&self, attestation_object: &[u8], client_data: &[u8]) -> Result<ApproverKey, Error> {
        let malformed = || Error::rejected("the passkey's attestation object is malformed");
        let object = cbor(&mut &*attestation_object)?;
        let data = field(&object, "authData").and_then(Value::as_bytes).ok_or_else(malformed)?;
        let (flags, rest) = self.check("webauthn.create", client_data, data)?;
        require(flags & HAS_CREDENTIAL != 0, "the registration holds no key")?;
        // The authenticator's 16-byte model id comes first.
        let (length, rest) = rest.get(16..).and_then(<[u8]>::split_first_chunk).ok_or_else(malformed)?;
        let (credential, rest) = rest.split_at_checked(u16::from_be_bytes(*length).into()).ok_or_else(malformed)?;
        let mut extensions = rest;
        let algorithm = CoseKey::read(&mut extensions)?.algorithm();
        let key = rest.get(..rest.len() - extensions.len()).ok_or_else(malformed)?;
        Ok(ApproverKey::Passkey {
            credential: credential.into(),
            algorithm,
            key: key.into(),
            rp_id: self.rp_id.to_owned(),
            origin: self.origin.to_owned(),
        })
    }

    /// Checks what `navigator.credentials.get` returned against a COSE key. The counter is not compared, since
    /// synced passkeys keep it at zero; the challenge is what makes an assertion single-use.
    pub fn verify(
        &self,
        key: &[u8],
        authenticator_data: &[u8],
        client_data: &[u8],
        signature: &[u8],
    ) -> Result<(), Error> {
        self.check("webauthn.get", client_data, authenticator_data)?;
        let message = [authenticator_data, &Digest::of(client_data).0].concat();
        require(CoseKey::read(&mut &*key)?.signed(&message, signature), "the passkey did not sign this statement")
    }

    /// Returns the flags, and what follows the counter.
    fn check<'a>(&self, kind: &str, client_data: &[u8], data: &'a [u8]) -> Result<(u8, &'a [u8]), Error> {
        #[derive(Deserialize)]
        struct ClientData {
            r#type: String,
            challenge: String,
            origin: String,
            #[serde(default, rename = "crossOrigin")]
            cross_origin: bool,
        }
        let client: ClientData = serde_json::from_slice(client_data)
            .map_err(|error| Error::rejected(format!("the passkey's client data is malformed ({error})")))?;
        require(client.r#type == kind, "the passkey answered another type of ceremony")?;
        let challenge = BASE64_URL_SAFE_NO_PAD.encode(self.challenge);
        require(client.challenge == challenge, "the passkey answered another challenge")?;
        require(client.origin == self.origin && !client.cross_origin, "the passkey was used from another origin")?;
        let Some((rp_id, [flags, _, _, _, _, rest @ ..])) = data.split_first_chunk() else {
            return Err(Error::rejected("the passkey's authenticator data is too short"));
        };
        require(*rp_id == Digest::of(self.rp_id).0, "the passkey belongs to another site (RP id)")?;
        require(flags & USER_PRESENT != 0, "the passkey was used with nobody present")?;
        require(flags & USER_VERIFIED != 0, "the passkey did not verify its user by PIN or biometrics")?;
        Ok((*flags, rest))
    }
}

pub(crate) fn check_key(mut key: &[u8], algorithm: i64) -> Result<(), Error> {
    let read = CoseKey::read(&mut key)?;
    require(read.algorithm() == algorithm && key.is_empty(), "the passkey's key is not of the stated algorithm")
}

enum CoseKey {
    P256(p256::ecdsa::VerifyingKey),
    Ed25519(Public),
    Rsa(RsaPublicKey),
}

impl CoseKey {
    /// Leaves `bytes` at what follows the key. The labels are those of RFC 9053 and RFC 8230.
    fn read(bytes: &mut &[u8]) -> Result<Self, Error> {
        let map = cbor(bytes)?;
        let number = |label: i64| i64::try_from(field(&map, label)?.as_integer()?).ok();
        let part = |label: i64| field(&map, label)?.as_bytes().map(Vec::as_slice);
        let key = || match (number(1)?, number(3)?, number(-1)) {
            (2, ES256, Some(1)) => {
                let (x, y) = (part(-2).filter(|x| x.len() == 32)?, part(-3)?);
                p256::ecdsa::VerifyingKey::from_sec1_bytes(&[&[4], x, y].concat()).ok().map(Self::P256)
            }
            (1, EDDSA, Some(6)) => Public::parse(part(-2)?).ok().map(Self::Ed25519),
            (3, RS256, None) => {
                let (n, e) = (part(-1).filter(|n| n.len() >= 256)?, part(-2)?);
                RsaPublicKey::new(Mpint::from_bytes(e).ok()?, Mpint::from_bytes(n).ok()?).ok().map(Self::Rsa)
            }
            _ => None,
        };
        key().ok_or_else(|| Error::rejected("the passkey's key is not a usable ES256, EdDSA or RS256 key"))
    }

    fn algorithm(&self) -> i64 {
        match self {
            Self::P256(_) => ES256,
            Self::Ed25519(_) => EDDSA,
            Self::Rsa(_) => RS256,
        }
    }

    fn signed(&self, message: &[u8], signature: &[u8]) -> bool {
        match self {
            Self::P256(key) => p256::ecdsa::Signature::from_der(signature)
                .is_ok_and(|signature| key.verify(message, &signature.normalize_s()).is_ok()),
            Self::Ed25519(key) => key.signed(message, signature),
            // SSH's rsa-sha2-256 is the same scheme as RS256.
            Self::Rsa(key) => ssh_key::Signature::new(Algorithm::Rsa { hash: Some(HashAlg::Sha256) }, signature)
                .is_ok_and(|signature| key.verify(message, &signature).is_ok()),
        }
    }
}

fn cbor(bytes: &mut &[u8]) -> Result<Value, Error> {
    ciborium::de::from_reader_with_recursion_limit(bytes, 16)
        .map_err(|_| Error::rejected("the passkey's CBOR is malformed"))
}

fn field(map: &Value, label: impl Into<Value>) -> Option<&Value> {
    let label = label.into();
    map.as_map()?.iter().find_map(|(key, value)| (*key == label).then_some(value))
}
