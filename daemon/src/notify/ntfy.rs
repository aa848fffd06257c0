//! ntfy, as a doorbell. Whoever can read a topic can press its buttons, so a message only links to the card.

use std::time::Duration;

use approvald_schema::config::NtfyConfig;
use serde_json::{Value, json};
use ureq::http::Method;
use url::Url;

use super::courier::{Ring, Route};
use super::desk::Desk;
use super::failure::Failure;
use super::http::{self, Call};
use super::notice::Notice;
use crate::card::Card;

/// At the default of 3, a dozing Android phone gets the message only when it next wakes.
const PRIORITY: u8 = 4;

pub struct Ntfy;

struct Topic {
    server: Url,
    name: String,
    token: Option<String>,
    config: NtfyConfig,
}

impl Topic {
    fn of(desk: &Desk) -> Result<Self, Failure> {
        let config = desk.config().notify.ntfy.clone().ok_or_else(|| Failure::new("it is no longer set up"))?;
        let mut server = http::address("notify.ntfy.url", &config.url, &[])?;
        let name = server.path_segments().and_then(Iterator::last).unwrap_or_default().to_owned();
        if !(1..=64).contains(&name.len()) || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
            return Err(Failure::new("`notify.ntfy.url` must end in a topic of up to 64 letters, digits, - and _"));
        }
        _ = server.path_segments_mut().map(|mut path| _ = path.pop().push(""));
        let token = config.token_file.as_deref().map(|file| desk.token(file)).transpose()?;
        Ok(Self { server, name, token, config })
    }

    fn send(&self, mut call: Call) -> Result<Value, Failure> {
        call.headers.extend(self.token.iter().map(|token| ("authorization", format!("Bearer {token}"))));
        Call { secret: Some(self.token.as_deref().unwrap_or(&self.name)), ..call }.send()
    }

    fn below(&self, segment: &str) -> Result<Url, Failure> {
        http::address("notify.ntfy.url", &self.config.url, &[segment])
    }

    /// The id that the server gave the message. As JSON, no text can become a header or a setting.
    fn publish(&self, desk: &Desk, notice: &Notice) -> Result<String, Failure> {
        let Notice { tag, title, body, path } = notice;
        let mut message = json!({"topic": self.name, "sequence_id": sequence_id(tag), "title": title, "message": body});
        message["priority"] = PRIORITY.into();
        if let Some(link) = desk.link(path) {
            message["click"] = link.into();
        }
        let answer = self.send(Call::post(self.server.clone(), &message))?;
        let id = answer["id"].as_str().ok_or_else(|| Failure::new("`notify.ntfy.url` is not an ntfy server's"))?;
        Ok(id.to_owned())
    }
}

fn sequence_id(tag: &str) -> &str {
    tag.get(..12).unwrap_or(tag)
}

impl Route for Ntfy {
    fn ring(&self, desk: &Desk, cards: &[Card], rung: &mut Vec<Ring>) -> Result<(), Failure> {
        let topic = Topic::of(desk)?;
        topic.publish(desk, &Notice::of(cards, topic.config.detail))?;
        rung.push(Ring::of(cards));
        Ok(())
    }

    fn withdraw(&self, desk: &Desk, ring: &Ring) -> Result<(), Failure> {
        let topic = Topic::of(desk)?;
        topic.send(Call::new(Method::DELETE, topic.below(sequence_id(&ring.tag()))?)).map(drop)
    }

    fn test(&self, desk: &Desk, _: Duration) -> Result<String, Failure> {
        let topic = Topic::of(desk)?;
        let id = topic.publish(desk, &Notice::test())?;
        let mut url = topic.below("json")?;
        url.query_pairs_mut().append_pair("poll", "1").append_pair("id", &id);
        // A token may be for writing only, and a server may keep no messages.
        let is_read_back = topic.send(Call::new(Method::GET, url)).is_ok_and(|message| message["id"] == id);
        Ok(if is_read_back { "published, and read back from the topic" } else { "published" }.to_owned())
    }

    fn check(&self, desk: &Desk) -> Result<(), Failure> {
        Topic::of(desk).map(drop)
    }
}
