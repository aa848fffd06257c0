//! Slack, by an incoming webhook. A button there would get around the approver's key, so a message only links to the card.

use std::time::Duration;

use approvald_schema::config::Detail;
use serde_json::{Value, json};
use url::Url;

use super::courier::{Ring, Route};
use super::desk::Desk;
use super::failure::Failure;
use super::http::{self, Call};
use super::notice::Notice;
use crate::card::Card;

pub struct Slack;

fn settings(desk: &Desk) -> Result<(Url, Detail), Failure> {
    let config = desk.config().notify.slack.clone().ok_or_else(|| Failure::new("it is no longer set up"))?;
    let url = Url::parse(&desk.token(&config.url_file)?).ok().filter(http::is_private);
    let url = url.ok_or_else(|| {
        Failure::new("the file `notify.slack.url_file` must hold an address that starts with https://")
    })?;
    Ok((url, config.detail))
}

/// An agent's words go in as plain text, so that none can become a mention or a link.
fn message(Notice { title, body, .. }: &Notice, link: Option<String>) -> Value {
    let escaped = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let plain = |text: &str| json!({"type": "section", "text": {"type": "plain_text", "text": text, "emoji": false}});
    let link = link.map(|link| {
        let text = format!("<{}|Open the card>", escaped(&link));
        json!({"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": true}})
    });
    let blocks: Vec<Value> = [plain(title), plain(body)].into_iter().chain(link).collect();
    json!({"text": escaped(title), "mrkdwn": false, "unfurl_links": false, "blocks": blocks})
}

fn post(desk: &Desk, notice: impl FnOnce(Detail) -> Notice) -> Result<(), Failure> {
    let (url, detail) = settings(desk)?;
    let (notice, secret) = (notice(detail), url.path().to_owned());
    let secret = Some(secret.as_str()).filter(|path| path.len() > 1);
    Call { secret, ..Call::post(url, &message(&notice, desk.link(&notice.path))) }.send().map(drop)
}

impl Route for Slack {
    fn ring(&self, desk: &Desk, cards: &[Card], rung: &mut Vec<Ring>) -> Result<(), Failure> {
        post(desk, |detail| Notice::of(cards, detail))?;
        rung.push(Ring::of(cards));
        Ok(())
    }

    /// An incoming webhook cannot take a message back.
    fn withdraw(&self, _: &Desk, _: &Ring) -> Result<(), Failure> {
        Ok(())
    }

    fn test(&self, desk: &Desk, _: Duration) -> Result<String, Failure> {
        post(desk, |_| Notice::test()).map(|()| "posted".to_owned())
    }

    fn check(&self, desk: &Desk) -> Result<(), Failure> {
        settings(desk).map(drop)
    }
}
