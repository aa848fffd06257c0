//! The Bot API.

use std::path::PathBuf;
use std::time::Duration;

use approvald_core::Home;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::notify::desk::Desk;
use crate::notify::failure::Failure;
use crate::notify::http::{self, Call, PATIENCE};
use crate::notify::notice::clip;

/// How long Telegram holds a poll open.
const POLL: Duration = Duration::from_secs(50);

/// Among the keys, which an agent may not read.
pub fn token_file(home: &Home) -> PathBuf {
    home.keys().join("telegram-token")
}

pub struct Bot {
    url: String,
    token: String,
}

#[derive(Deserialize)]
pub struct Update {
    pub update_id: i64,
    pub message: Option<Message>,
    pub callback_query: Option<Tap>,
}

#[derive(Deserialize)]
pub struct Message {
    pub message_id: i64,
    pub from: Option<User>,
    pub chat: Chat,
    pub edit_date: Option<i64>,
    #[serde(default)]
    pub text: String,
    #[serde(default)]
    pub entities: Vec<Value>,
}

#[derive(Deserialize)]
pub struct Tap {
    pub id: String,
    pub from: User,
    pub message: Option<Message>,
    /// A client can send any data, whatever buttons the message has.
    #[serde(default)]
    pub data: String,
}

#[derive(Deserialize)]
pub struct User {
    pub id: i64,
    pub first_name: String,
    pub username: Option<String>,
}

#[derive(Deserialize)]
pub struct Chat {
    pub id: i64,
}

impl Bot {
    pub fn of(desk: &Desk) -> Result<Self, Failure> {
        Ok(Self::with_token(desk, desk.token(&token_file(desk.home()))?))
    }

    pub fn with_token(desk: &Desk, token: String) -> Self {
        Self { url: desk.config().notify.telegram.url.clone(), token }
    }

    pub fn call<T: DeserializeOwned>(&self, method: &str, parameters: &Value) -> Result<T, Failure> {
        let url = http::address("notify.telegram.url", &self.url, &[&format!("bot{}", self.token), method])?;
        let patience = PATIENCE + Duration::from_secs(parameters["timeout"].as_u64().unwrap_or_default());
        let sent = Call { patience, secret: Some(&self.token), ..Call::post(url, parameters) }.send();
        let answer = sent.map_err(|failure| {
            let step = match failure.status {
                Some(401 | 404) => "; give `approvald notify telegram` the bot's present token",
                Some(403) => "; open the bot in Telegram and restart it",
                Some(409) => "; give each machine a bot of its own, with no webhook",
                _ => "",
            };
            Failure { what: format!("{failure}{step}"), ..failure }
        })?;
        T::deserialize(&answer["result"]).map_err(|_| Failure::new("`notify.telegram.url` is not a Bot API server's"))
    }

    /// Waits for what comes next. `after` confirms the updates up to that one, so that they do not come again.
    pub fn updates(&self, after: Option<i64>) -> Result<Vec<Update>, Failure> {
        let mut parameters = json!({"timeout": POLL.as_secs(), "allowed_updates": ["message", "callback_query"]});
        if let Some(last) = after {
            parameters["offset"] = last.saturating_add(1).into();
        }
        self.call("getUpdates", &parameters)
    }

    /// Ends a button's spinner. Telegram refuses this for an old tap, and nothing depends on it.
    pub fn acknowledge(&self, tap: &Tap, outcome: &Result<String, String>) {
        let (Ok(text) | Err(text)) = outcome;
        let text = clip(text, 200);
        let parameters = json!({"callback_query_id": tap.id, "text": text, "show_alert": outcome.is_err()});
        _ = self.call::<Value>("answerCallbackQuery", &parameters);
    }
}
