//! The secret in a pairing link, which `approvald pair` and the page share and the daemon never sees.
//!
//! The page shows the daemon a token derived from it, and the log holds that token's digest. The page also MACs its
//! new passkey with it, so the daemon cannot have another key enrolled in that one's place.

use std::time::Duration;

use anyhow::{Context, ensure};
use approvald_log::passkey::Ceremony;
use approvald_schema::Digest;
use approvald_schema::approver::Approver;
use approvald_schema::wire::Applicant;
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use url::Url;

use crate::text::escape;

/// The longest that a link may last.
pub const LONGEST: Duration = Duration::from_secs(3600);

const MAX_NAME: usize = 60;

pub struct Secret(String);

impl Secret {
    pub fn random() -> anyhow::Result<Self> {
        // Few enough bytes for a QR code that fits a terminal.
        Ok(Self(BASE64_URL_SAFE_NO_PAD.encode(&approvald_log::random()?.0[..18])))
    }

    /// A browser sends no fragment to the server.
    pub fn link(&self, origin: &str) -> String {
        format!("{origin}/#pair={}", self.0)
    }

    pub fn invite(&self) -> Digest {
        invite_of(Digest::of(format!("approvald pair token v1\n{}", self.0)))
    }

    /// Whether this very passkey and name come from a page that holds the secret.
    pub fn vouches_for(&self, applicant: &Applicant) -> bool {
        let [attestation, client_data] =
            [&applicant.attestation, &applicant.client_data].map(|bytes| BASE64_STANDARD.encode(&bytes.0));
        let message = format!("approvald pair v1\n{attestation}\n{client_data}\n{}", applicant.name);
        Hmac::<Sha256>::new_from_slice(self.0.as_bytes())
            .is_ok_and(|mac| mac.chain_update(message).verify_slice(&applicant.mac).is_ok())
    }
}

/// What a signed invitation says of its token.
pub fn invite_of(token: Digest) -> Digest {
    Digest::of(token.0)
}

/// The approver that an applicant would be, if its passkey was made at this origin for this invitation.
pub fn approver(
    Applicant { name, attestation, client_data, .. }: &Applicant,
    invite: Digest,
    origin: &str,
) -> anyhow::Result<Approver> {
    let plain = !name.trim().is_empty() && name.chars().count() <= MAX_NAME && escape(name) == *name;
    ensure!(plain, "a device's name must have 1 to {MAX_NAME} characters, none of them invisible");
    let url = Url::parse(origin)?;
    let ceremony = Ceremony { challenge: &invite.0, rp_id: url.host_str().context("the origin has no host")?, origin };
    Ok(Approver { name: name.clone(), key: ceremony.register(attestation, client_data)? })
}
