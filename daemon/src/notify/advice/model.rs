//! One question to a model, in either API.

use std::time::Duration;

use approvald_schema::config::{AdviceConfig, ModelApi};
use serde_json::{Value, json};

use crate::notify::desk::Desk;
use crate::notify::failure::Failure;
use crate::notify::http::{self, Call};

/// A busy model is asked once more, if it wants no longer a pause than this.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// The text of the model's answer.
pub fn ask(desk: &Desk, config: &AdviceConfig, system: &str, question: &str) -> Result<String, Failure> {
    let key = config.key_file.as_deref().map(|file| desk.token(file)).transpose()?;
    let attempt = || {
        let call = call(config, key.as_deref(), system, question)?;
        Call { patience: config.timeout.0, secret: key.as_deref(), ..call }.send()
    };
    let answer = attempt().or_else(|failure| {
        if failure.status.is_none() || failure.is_final() || failure.pause(1) > LONGEST_PAUSE {
            return Err(failure);
        }
        std::thread::sleep(failure.pause(1));
        attempt()
    })?;
    let text = match config.api {
        ModelApi::Anthropic => answer["content"].as_array().into_iter().flatten().find_map(|block| block.get("text")),
        ModelApi::OpenAi => answer.pointer("/choices/0/message/content"),
    };
    text.and_then(Value::as_str).map(str::to_owned).ok_or_else(|| Failure::new("the model's answer holds no text"))
}

fn call<'a>(config: &AdviceConfig, key: Option<&str>, system: &str, question: &str) -> Result<Call<'a>, Failure> {
    let base = |usual| config.url.as_deref().unwrap_or(usual).trim().trim_end_matches('/');
    let asked = json!({"role": "user", "content": question});
    Ok(match config.api {
        ModelApi::Anthropic => {
            let base = base("https://api.anthropic.com").trim_end_matches("/v1");
            let body = json!({"model": config.model, "max_tokens": 2048, "system": system, "messages": [asked]});
            let mut call = Call::post(http::address("advice.url", base, &["v1", "messages"])?, &body);
            call.headers.push(("anthropic-version", "2023-06-01".to_owned()));
            call.headers.extend(key.map(|key| ("x-api-key", key.to_owned())));
            call
        }
        ModelApi::OpenAi => {
            let mut url = http::address("advice.url", base("http://localhost:11434"), &["chat", "completions"])?;
            if url.path() == "/chat/completions" {
                url.set_path("/v1/chat/completions");
            }
            let messages = [json!({"role": "system", "content": system}), asked];
            let body = json!({"model": config.model, "messages": messages, "response_format": {"type": "json_object"}});
            let mut call = Call::post(url, &body);
            call.headers.extend(key.map(|key| ("authorization", format!("Bearer {key}"))));
            call
        }
    })
}
