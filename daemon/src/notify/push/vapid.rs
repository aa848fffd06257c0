//! Proves to a push service that a message comes from the server that the device subscribed to.

use std::time::Duration;

use approvald_schema::Time;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use p256::ecdsa::signature::Signer;
use p256::ecdsa::{Signature, SigningKey};
use serde_json::json;
use url::Url;

/// Half of the most that services accept, which leaves room for a clock that is off.
const LIFETIME: Duration = Duration::from_secs(12 * 3600);

/// Apple's service refuses a token without a contact, or with one at `localhost`.
const NO_CONTACT: &str = "mailto:approvald@example.com";

/// The `applicationServerKey` that a browser subscribes with.
pub fn public_key(key: &SigningKey) -> String {
    BASE64.encode(key.verifying_key().to_sec1_point(false))
}

pub fn authorization(key: &SigningKey, endpoint: &Url, contact: Option<&str>) -> String {
    let contact = match contact {
        Some(contact) if contact.starts_with("mailto:") || contact.starts_with("https://") => contact.to_owned(),
        Some(address) if address.contains('@') => format!("mailto:{address}"),
        _ => NO_CONTACT.to_owned(),
    };
    let expiry = Time::now().plus(LIFETIME).0 / 1000;
    let claims = json!({"aud": endpoint.origin().ascii_serialization(), "exp": expiry, "sub": contact});
    let signed = format!("{}.{}", BASE64.encode(r#"{"typ":"JWT","alg":"ES256"}"#), BASE64.encode(claims.to_string()));
    let signature: Signature = key.sign(signed.as_bytes());
    format!("vapid t={signed}.{}, k={}", BASE64.encode(signature.to_bytes()), public_key(key))
}
