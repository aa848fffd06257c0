//! Blocking calls to a relay or a model. No failure holds an address or a token.

use std::path::Path;
use std::time::Duration;

use serde_json::Value;
use ureq::http::{Method, Request, header};
use url::{Host, Url};

use super::failure::Failure;
use super::notice::clip;
use crate::text::{escape, mask};

/// How long a relay may take to accept a message.
pub const PATIENCE: Duration = Duration::from_secs(15);

const MAX_ANSWER: u64 = 4 << 20;

/// Where the APIs put the reason for an error: Anthropic and OpenAI, ntfy and Ollama, Telegram, and push services.
const REASONS: [&str; 5] = ["/error/message", "/error", "/description", "/reason", "/message"];

pub struct Call<'a> {
    pub method: Method,
    pub url: Url,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
    pub patience: Duration,
    /// Struck from whatever the other side says.
    pub secret: Option<&'a str>,
}

impl Call<'_> {
    pub fn new(method: Method, url: Url) -> Self {
        Self { method, url, headers: Vec::new(), body: Vec::new(), patience: PATIENCE, secret: None }
    }

    pub fn post(url: Url, json: &Value) -> Self {
        let headers = vec![("content-type", "application/json".to_owned())];
        Self { headers, body: json.to_string().into_bytes(), ..Self::new(Method::POST, url) }
    }

    /// The answer's JSON, or null if it has none. Any status but 2xx is a failure, and no redirect is followed.
    pub fn send(self) -> Result<Value, Failure> {
        let mut config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .user_agent("approvald")
            .timeout_global(Some(self.patience));
        if is_loopback(&self.url) {
            config = config.proxy(None);
        }
        let request = Request::builder().method(&self.method).uri(self.url.as_str());
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
        let request = request.body(self.body.as_slice()).map_err(|error| self.unreached(&error.into()))?;
        let mut response = config.build().new_agent().run(request).map_err(|error| self.unreached(&error))?;
        let body = response.body_mut().with_config().limit(MAX_ANSWER).read_to_vec();
        let answer: Value = serde_json::from_slice(&body.map_err(|error| self.unreached(&error))?).unwrap_or_default();
        let status = response.status();
        if status.is_success() {
            return Ok(answer);
        }
        let reason = REASONS.iter().find_map(|place| answer.pointer(place)?.as_str()).or(status.canonical_reason());
        let header = response.headers().get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        Err(Failure {
            what: format!(
                "{} answered {}: {}",
                self.host(),
                status.as_u16(),
                self.clean(reason.unwrap_or("no reason"))
            ),
            status: Some(status.as_u16()),
            retry_after: answer["parameters"]["retry_after"].as_u64().or(header).map(Duration::from_secs),
        })
    }

    fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    fn unreached(&self, error: &ureq::Error) -> Failure {
        Failure::new(match error {
            ureq::Error::Timeout(_) => {
                format!("{} did not answer within {}", self.host(), humantime::format_duration(self.patience))
            }
            ureq::Error::BadUri(_) => format!("the address at {} cannot be used", self.host()),
            _ => format!("cannot reach {}: {}", self.host(), self.clean(&error.to_string())),
        })
    }

    fn clean(&self, text: &str) -> String {
        let text = self.secret.map_or_else(|| text.to_owned(), |secret| text.replace(secret, "…"));
        clip(&escape(&mask(&text)), 200)
    }
}

/// Whether what is sent there cannot be read on the way.
pub fn is_private(url: &Url) -> bool {
    url.scheme() == "https" || url.scheme() == "http" && is_loopback(url)
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// `base` with `segments` added to its path. `setting` names where `base` is from.
pub fn address(setting: &str, base: &str, segments: &[&str]) -> Result<Url, Failure> {
    let wrong = || Failure::new(format!("`{setting}` in config.toml must be an address that starts with https://"));
    let mut url =
        Url::parse(base.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(wrong)?;
    url.path_segments_mut().map_err(|()| wrong())?.pop_if_empty().extend(segments);
    Ok(url)
}

/// The token in a file. It is read for each call, so that a new one counts at once.
pub fn read_token(path: &Path) -> Result<String, Failure> {
    let failure = |why: &str| Failure::new(format!("cannot use the token in {}: {why}", path.display()));
    let text = std::fs::read_to_string(path).map_err(|error| failure(&error.to_string()))?;
    let token = text.trim_start_matches('\u{feff}').trim();
    if token.is_empty() || !token.chars().all(|c| c.is_ascii_graphic()) {
        return Err(failure("the file must hold the token and nothing else"));
    }
    Ok(token.to_owned())
}
