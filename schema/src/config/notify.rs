//! Settings of the notifiers and the second opinion. Tokens stay out of them, since the log records this file.

use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Span;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NotifyConfig {
    /// The least time between two alerts on one route. Requests that come in between are merged into the next.
    pub gap: Span,
    /// Show a notification on this machine's desktop.
    pub desktop: bool,
    pub push: PushConfig,
    pub ntfy: Option<NtfyConfig>,
    pub telegram: TelegramConfig,
    pub slack: Option<SlackConfig>,
    pub webhook: Option<WebhookConfig>,
}

impl Default for NotifyConfig {
    fn default() -> Self {
        Self {
            gap: Span(Duration::from_secs(10)),
            desktop: false,
            push: PushConfig::default(),
            ntfy: None,
            telegram: TelegramConfig::default(),
            slack: None,
            webhook: None,
        }
    }
}

/// How much of a request a message holds. Each takes in those before it, and credentials are always masked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Detail {
    /// Only that something waits.
    None,
    /// The consequence in plain words, the agent's program and the project's name.
    #[default]
    Headline,
    /// The command and its directory.
    Command,
    /// The lines of files that would change.
    Diff,
}

/// Web Push, which is on for each paired device that asks for it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PushConfig {
    /// A `mailto:` or `https:` address at which a push service can reach you. By default, `public_url`.
    pub contact: Option<String>,
    pub detail: Detail,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NtfyConfig {
    /// The server and the topic, as in `https://ntfy.sh/a-long-random-name`.
    pub url: String,
    /// A file with an access token. A relative path starts from approvald's home.
    pub token_file: Option<PathBuf>,
    #[serde(default)]
    pub detail: Detail,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SlackConfig {
    /// A file with the address of an incoming webhook, which is a secret. A relative path starts from approvald's home.
    pub url_file: PathBuf,
    #[serde(default)]
    pub detail: Detail,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WebhookConfig {
    /// Where events are posted.
    pub url: String,
    /// A file with the secret that signs them. A relative path starts from approvald's home.
    pub secret_file: PathBuf,
    #[serde(default)]
    pub detail: Detail,
}

/// Telegram, which is on once `approvald notify telegram` has enrolled a chat.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TelegramConfig {
    /// The Bot API server.
    pub url: String,
    /// A message offers to approve only what it shows in full, so edits need `diff`.
    pub detail: Detail,
}

impl Default for TelegramConfig {
    fn default() -> Self {
        Self { url: "https://api.telegram.org".to_owned(), detail: Detail::Command }
    }
}

/// The model that gives a second opinion on commands.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AdviceConfig {
    pub api: ModelApi,
    pub model: String,
    /// The API's base address. By default `https://api.anthropic.com`, or Ollama's `http://localhost:11434/v1`.
    pub url: Option<String>,
    /// A file with the API key. A relative path starts from approvald's home.
    pub key_file: Option<PathBuf>,
    /// How long one answer may take.
    #[serde(default = "a_minute")]
    pub timeout: Span,
}

fn a_minute() -> Span {
    Span(Duration::from_secs(60))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ModelApi {
    /// The Messages API.
    Anthropic,
    /// Chat completions, as OpenAI, Ollama and llama.cpp serve them.
    OpenAi,
}
