//! The user's `config.toml` and a project's `.approvald.toml`.

mod guard;
mod log;
mod notify;
mod policy;
mod web;

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::guard::*;
pub use self::log::*;
pub use self::notify::*;
pub use self::policy::*;
pub use self::web::*;

/// The settings in `config.toml`. Its other keys are a [`Policy`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// How long a call is held for an answer before it is parked.
    pub wait: Span,
    /// How long an approval lasts.
    pub grant_lifetime: Span,
    /// Put the hosts' own permission prompts to the inbox too.
    pub relay_prompts: bool,
    /// The inbox's address and port.
    pub listen: String,
    /// The address at which an HTTPS proxy serves the inbox.
    pub public_url: Option<String>,
    pub tls: Option<TlsConfig>,
    pub notify: NotifyConfig,
    pub advice: Option<AdviceConfig>,
    pub saved: SavedConfig,
    pub guard: GuardConfig,
    pub log: LogConfig,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            wait: Span(Duration::from_secs(300)),
            grant_lifetime: Span(Duration::from_secs(3600)),
            relay_prompts: false,
            listen: "127.0.0.1:7457".to_owned(),
            public_url: None,
            tls: None,
            notify: NotifyConfig::default(),
            advice: None,
            saved: SavedConfig::default(),
            guard: GuardConfig::default(),
            log: LogConfig::default(),
        }
    }
}

/// A length of time, such as `90s`, `5m` or `1h 30m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(into = "String", try_from = "String")]
pub struct Span(pub Duration);

impl TryFrom<String> for Span {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // The parser takes it for months.
        if text.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M") {
            return Err(format!("{text:?} is ambiguous: write `m` for minutes, or `months`"));
        }
        humantime::parse_duration(&text).map(Self).map_err(|error| format!("{text:?} is not a length of time: {error}"))
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        humantime::format_duration(span.0).to_string()
    }
}
