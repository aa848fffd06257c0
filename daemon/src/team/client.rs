//! Blocking calls to a hub.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use approvald_schema::Digest;
use approvald_schema::team::Signature;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use ureq::http::{Method, Request};
use ureq::tls::{PemItem, RootCerts, TlsConfig};
use url::{Host, Url};

use super::protocol::LONG_POLL;
use crate::text::escape;

const CONNECTING: Duration = Duration::from_secs(5);

/// For an answer to begin, beyond the time for which the hub may keep a poll waiting.
const PATIENCE: Duration = Duration::from_secs(10);

/// For a whole body, either way.
const TRANSFER: Duration = Duration::from_secs(120);

/// Less than the hub lets a connection idle.
const IDLE: Duration = Duration::from_secs(10);

const MAX_ANSWER: u64 = 64 << 20;
const MAX_COMPLAINT: usize = 600;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Address {
    /// Without a slash at its end.
    pub url: String,
    /// The PEM of a private certificate authority, trusted in place of the public ones.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ca: Option<String>,
}

impl Address {
    pub fn new(text: &str, ca: Option<&Path>) -> anyhow::Result<Self> {
        let read =
            |path: &Path| std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()));
        let address = Self { url: text.trim().trim_end_matches('/').to_owned(), ca: ca.map(read).transpose()? };
        address.is_loopback().map(|_| address)
    }

    /// An error unless the address is fit to send a secret to.
    fn is_loopback(&self) -> anyhow::Result<bool> {
        let is_plain = |url: &Url| url.username().is_empty() && url.query().is_none() && url.fragment().is_none();
        let url = Url::parse(&self.url).ok().filter(|url| matches!(url.scheme(), "http" | "https") && is_plain(url));
        let url = url.with_context(|| format!("{:?} is not an address such as https://hub.example.com", self.url))?;
        let is_loopback = match url.host() {
            Some(Host::Domain(name)) => name == "localhost",
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        };
        ensure!(
            is_loopback || url.scheme() == "https",
            "{} needs https://: plain HTTP is accepted only for localhost",
            self.url
        );
        Ok(is_loopback)
    }
}

/// Who asks, as the `Authorization` header says it.
#[derive(Clone, Debug)]
pub enum Credential {
    /// For founding a team, which has no members yet.
    None,
    Machine {
        log: Digest,
        secret: Digest,
    },
    /// A signed `visit`.
    Visitor(Box<Signature>),
}

impl Credential {
    fn header(&self) -> anyhow::Result<String> {
        Ok(match self {
            Self::None => "None".to_owned(),
            Self::Machine { log, secret } => format!("Bearer machine.{log}.{secret}"),
            Self::Visitor(visit) => {
                format!("Bearer visit.{}", BASE64_URL_SAFE_NO_PAD.encode(serde_json::to_vec(visit)?))
            }
        })
    }

    pub fn parse(header: &str) -> Option<Self> {
        match header.strip_prefix("Bearer ")?.split('.').collect::<Vec<_>>()[..] {
            ["machine", log, secret] => Some(Self::Machine { log: log.parse().ok()?, secret: secret.parse().ok()? }),
            ["visit", visit] => {
                serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(visit).ok()?).ok().map(Self::Visitor)
            }
            _ => None,
        }
    }
}

/// The hub understood, and said no.
#[derive(Debug, thiserror::Error)]
#[error("the hub says: {message}")]
pub struct Refusal {
    pub status: u16,
    pub message: String,
}

#[derive(Clone)]
pub struct Client {
    pub address: Address,
    pub team: Digest,
    authorization: String,
    agent: ureq::Agent,
}

impl Client {
    pub fn new(address: Address, team: Digest, credential: Credential) -> anyhow::Result<Self> {
        let mut config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .user_agent("approvald")
            .max_idle_age(IDLE)
            .timeout_resolve(Some(CONNECTING))
            .timeout_connect(Some(CONNECTING))
            .timeout_send_body(Some(TRANSFER))
            .timeout_recv_body(Some(TRANSFER));
        if address.is_loopback()? {
            config = config.proxy(None);
        }
        if let Some(pem) = &address.ca {
            let certificate =
                |item| if let Ok(PemItem::Certificate(certificate)) = item { Some(certificate) } else { None };
            let roots: Vec<_> = ureq::tls::parse_pem(pem.as_bytes()).filter_map(certificate).collect();
            ensure!(!roots.is_empty(), "the file given as --ca holds no PEM certificate");
            config = config.tls_config(TlsConfig::builder().root_certs(RootCerts::new_with_certs(&roots)).build());
        }
        Ok(Self { agent: config.build().new_agent(), address, team, authorization: credential.header()? })
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> anyhow::Result<T> {
        self.call(Method::GET, path, Vec::new(), PATIENCE)
    }

    /// For a route that waits for news.
    pub fn poll<T: DeserializeOwned>(&self, path: &str) -> anyhow::Result<T> {
        self.call(Method::GET, path, Vec::new(), LONG_POLL + PATIENCE)
    }

    pub fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> anyhow::Result<T> {
        self.call(Method::POST, path, serde_json::to_vec(body)?, PATIENCE * 2)
    }

    fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Vec<u8>,
        patience: Duration,
    ) -> anyhow::Result<T> {
        let hub = &self.address.url;
        let request = Request::builder()
            .method(method)
            .uri(format!("{hub}/v1/teams/{}/{path}", self.team))
            .header("authorization", &self.authorization)
            .header("content-type", "application/json")
            .body(body)?;
        let request = self.agent.configure_request(request).timeout_recv_response(Some(patience)).build();
        let unreached = |error| anyhow!("the hub at {hub} cannot be reached ({error})");
        let mut response = self.agent.run(request).map_err(unreached)?;
        let body = response.body_mut().with_config().limit(MAX_ANSWER).read_to_vec().map_err(unreached)?;
        let status = response.status();
        if status.is_success() {
            return serde_json::from_slice(&body)
                .with_context(|| format!("{hub} did not answer as an approvald hub does"));
        }
        let message = escape(&String::from_utf8_lossy(&body).trim().chars().take(MAX_COMPLAINT).collect::<String>());
        ensure!(
            status.is_client_error() && !message.is_empty(),
            "the hub at {hub} cannot be reached (it answered {status}: {message})"
        );
        Err(Refusal { status: status.as_u16(), message }.into())
    }
}
