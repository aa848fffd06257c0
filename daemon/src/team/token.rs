//! What a container or a CI job is given: a key that can do one thing in a person's name for a while, and approve nothing.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use approvald_log::{ssh, team};
use approvald_schema::approver::ApproverKey;
use approvald_schema::statement::Signed;
use approvald_schema::team::{Act, Signature, TokenUse};
use approvald_schema::{Digest, Time};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use ssh_key::PrivateKey;
use ssh_key::private::Ed25519Keypair;

use super::{AT_ONCE, Address, Client, Credential, draft};

const PREFIX: &str = "approvald-token-1.";

#[derive(Serialize, Deserialize)]
pub struct Token {
    pub hub: Address,
    pub team: Digest,
    seed: Digest,
    via: Signed,
}

impl Token {
    /// Never an argument, since those are there for every process to read.
    pub const VARIABLE: &str = "APPROVALD_TOKEN";

    pub fn issue(
        hub: Address,
        team: Digest,
        may: TokenUse,
        lifetime: Duration,
        sign: impl FnOnce(String) -> anyhow::Result<Signed>,
    ) -> anyhow::Result<Self> {
        let seed = approvald_log::random()?;
        let ApproverKey::Ssh { key } = ssh::approver_key(key(&seed).public_key())? else { bail!("cannot make a key") };
        Ok(Self { hub, team, seed, via: sign(draft(team, lifetime, Act::Token { key, may })?)? })
    }

    /// `None` if the variable is not set.
    pub fn from_environment(wanted: TokenUse) -> anyhow::Result<Option<Self>> {
        let Some(text) = std::env::var(Self::VARIABLE).ok().filter(|text| !text.trim().is_empty()) else {
            return Ok(None);
        };
        let json = text.trim().strip_prefix(PREFIX).and_then(|rest| BASE64_URL_SAFE_NO_PAD.decode(rest).ok());
        let token: Self = json
            .and_then(|json| serde_json::from_slice(&json).ok())
            .with_context(|| format!("{} is not a whole token from `approvald team invite`", Self::VARIABLE))?;
        let statement = team::read_statement(&token.via)?;
        let command = if wanted == TokenUse::Audit { "approvald team invite --audit" } else { "approvald team invite" };
        ensure!(
            matches!(statement.act, Act::Token { may, .. } if may == wanted),
            "the token in {} is for something else; make one with `{command}`",
            Self::VARIABLE
        );
        ensure!(
            Time::now() <= statement.until,
            "the token expired at {}; make another with `{command}`",
            statement.until
        );
        Ok(Some(token))
    }

    pub fn text(&self) -> anyhow::Result<String> {
        Ok(format!("{PREFIX}{}", BASE64_URL_SAFE_NO_PAD.encode(serde_json::to_vec(self)?)))
    }

    /// What the roster's `revoked` takes.
    pub fn id(&self) -> anyhow::Result<Digest> {
        Ok(ssh::approver_key(key(&self.seed).public_key())?.id())
    }

    pub fn sign(&self, act: Act) -> anyhow::Result<Signature> {
        let signed = ssh::sign(&key(&self.seed), draft(self.team, AT_ONCE, act)?)?;
        Ok(Signature { signed, via: Some(self.via.clone()) })
    }

    pub fn client(&self, hub: Address) -> anyhow::Result<Client> {
        Client::new(hub, self.team, Credential::Visitor(Box::new(self.sign(Act::Visit)?)))
    }
}

fn key(seed: &Digest) -> PrivateKey {
    Ed25519Keypair::from_seed(&seed.0).into()
}
