//! Telegram, where a tap is a decision on the daemon's word alone.

mod bot;
mod inbound;
mod post;

use std::sync::Arc;
use std::time::Duration;

use approvald_schema::Digest;
use approvald_schema::approver::{ApproverKey, Proof};
use approvald_schema::config::Detail;
use serde_json::{Value, json};

pub use self::bot::token_file;
use self::bot::{Bot, Message, Tap, User};
pub use self::inbound::{Awaited, Poller};
use self::post::{MORE, NO, Post, YES, entity, plain};
use super::courier::{Buttons, Offer, Ring, Route};
use super::desk::Desk;
use super::failure::Failure;
use super::notice::clip;
use crate::card::Card;
use crate::text::escape;

/// The most requests that get a message each without being asked for. More are merged into one.
const MAX_SINGLE: usize = 3;

/// How many messages one tap on a merged message brings.
const PAGE: usize = 5;

const SETTLED: &str = "This request has been settled.";

/// The user name of the bot with this token.
pub fn bot_name(desk: &Desk, token: String) -> Result<String, Failure> {
    let bot: User = Bot::with_token(desk, token).call("getMe", &json!({}))?;
    bot.username.map(|name| escape(&name)).ok_or_else(|| Failure::new("the token is not a bot's"))
}

/// The route to one enrolled user.
pub struct Telegram {
    pub chat: i64,
    pub awaited: Arc<Awaited>,
}

impl Route for Telegram {
    fn ring(&self, desk: &Desk, cards: &[Card], rung: &mut Vec<Ring>) -> Result<(), Failure> {
        let chat = Chat { desk, bot: &Bot::of(desk)?, id: self.chat };
        if cards.len() > MAX_SINGLE {
            rung.push(chat.send(cards, &Post::burst(cards, desk.config().notify.telegram.detail), false)?);
            return Ok(());
        }
        for (index, card) in cards.iter().enumerate() {
            rung.push(chat.send_request(card, index > 0)?);
        }
        Ok(())
    }

    fn withdraw(&self, desk: &Desk, ring: &Ring) -> Result<(), Failure> {
        let Some(Buttons { message, .. }) = ring.buttons else { return Ok(()) };
        let chat = Chat { desk, bot: &Bot::of(desk)?, id: self.chat };
        match chat.bot.call::<Value>("deleteMessage", &json!({"chat_id": chat.id, "message_id": message})) {
            // A message can be deleted for only 48 hours.
            Err(failure) if failure.is_final() => chat.rewrite(message, SETTLED, &[]),
            other => other.map(drop),
        }
    }

    fn test(&self, desk: &Desk, wait: Duration) -> Result<String, Failure> {
        let data = format!("test {}", approvald_log::random().map_err(anyhow::Error::from)?.short());
        let tapped = self.awaited.expect(&data);
        Bot::of(desk)?.call::<Message>("sendMessage", &Post::test(&data).parameters(self.chat, false))?;
        if wait.is_zero() {
            return Ok("sent".to_owned());
        }
        let late = || Failure::new(format!("sent, but no tap came back within {}", humantime::format_duration(wait)));
        tapped.wait(wait).map(|_| "sent, and your tap came back".to_owned()).ok_or_else(late)
    }

    fn check(&self, desk: &Desk) -> Result<(), Failure> {
        Bot::of(desk).map(drop)
    }
}

struct Chat<'a> {
    desk: &'a Desk,
    bot: &'a Bot,
    id: i64,
}

impl Chat<'_> {
    fn send(&self, cards: &[Card], post: &Post, is_silent: bool) -> Result<Ring, Failure> {
        let sent: Message = self.bot.call("sendMessage", &post.parameters(self.id, is_silent))?;
        let buttons = Buttons { message: sent.message_id, text: Digest::of(&sent.text), offer: post.offer };
        Ok(Ring { buttons: Some(buttons), ..Ring::of(cards) })
    }

    fn send_request(&self, card: &Card, is_silent: bool) -> Result<Ring, Failure> {
        let config = self.desk.config();
        let link = config.public_url.as_ref().and_then(|_| self.desk.link(&format!("/#{}", card.id)));
        let send =
            |detail| self.send(std::slice::from_ref(card), &Post::request(card, detail, link.clone()), is_silent);
        match send(config.notify.telegram.detail) {
            // Text that Telegram refuses must not keep this request, and those behind it, from the person.
            Err(failure) if failure.status == Some(400) => send(Detail::None),
            other => other,
        }
    }

    /// Replaces a message's text, which also takes its buttons away.
    fn rewrite(&self, message: i64, text: &str, entities: &[Value]) -> Result<(), Failure> {
        let mut parameters = plain(self.id, text, entities);
        parameters["message_id"] = message.into();
        self.bot.call::<Value>("editMessageText", &parameters).map(drop)
    }

    /// `line` may name a file of the agent's choosing, so it is code too.
    fn append(&self, message: &Message, line: &str) -> Result<(), Failure> {
        let (before, line) = (format!("{}\n\n", message.text), clip(line, 300));
        let entities = [&message.entities[..], &[entity("code", &before, &line)]].concat();
        self.rewrite(message.message_id, &(before + &line), &entities)
    }

    /// Acts on a tap of this chat's enrolled user. Either way, the result is what to tell them.
    fn tapped(&self, tap: &Tap, message: &Message, rung: &mut Vec<Ring>) -> anyhow::Result<String> {
        let sent = |(index, ring): (usize, &Ring)| Some((index, ring.buttons?));
        let found = rung.iter().enumerate().filter_map(sent).find(|(_, sent)| sent.message == message.message_id);
        let Some((index, buttons)) = found else { anyhow::bail!(SETTLED) };
        // Whoever holds the bot's token can make a message say something else.
        let is_as_sent = message.edit_date.is_none() && Digest::of(&message.text) == buttons.text;
        anyhow::ensure!(is_as_sent, "This message has been altered, so nothing was decided. Replace the bot's token.");
        let cards = self.desk.cards(&rung[index].requests)?;
        let Some(card) = cards.first() else { anyhow::bail!(SETTLED) };
        let decision = match (tap.data.as_str(), buttons.offer) {
            (YES, Offer::YesOrNo) => card.approval(None, self.desk.config().grant_lifetime.0),
            (NO, Offer::YesOrNo | Offer::No) => card.denial(None, Vec::new()),
            (MORE, Offer::More) => return self.show_more(&cards, index, rung),
            _ => anyhow::bail!("This message has no such button."),
        };
        let (user, chat) = (tap.from.id, self.id);
        let proof = Proof::Telegram { user, chat, message: message.message_id };
        let outcome = self.desk.attest(decision, ApproverKey::Telegram { user, chat }.id(), proof)?;
        // It stays in the chat as a record. If it cannot be changed, it is withdrawn like any other.
        if self.append(message, &outcome).is_ok() {
            rung.remove(index);
        }
        Ok(outcome)
    }

    /// Gives the first of the `cards` of a merged message a message each.
    fn show_more(&self, cards: &[Card], merged: usize, rung: &mut Vec<Ring>) -> anyhow::Result<String> {
        for card in cards.iter().take(PAGE) {
            rung.push(self.send_request(card, true)?);
            rung[merged].requests.retain(|request| *request != card.id);
        }
        Ok(match cards.len().saturating_sub(PAGE) {
            0 => "That is all of them.".to_owned(),
            left => format!("Tap again for the other {left}."),
        })
    }
}
