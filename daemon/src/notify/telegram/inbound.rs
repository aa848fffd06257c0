//! What comes back from Telegram, by long polling: taps, and the code that shows whose chat to enrol.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, TryRecvError};
use std::time::{Duration, Instant};

use approvald_schema::Digest;
use approvald_schema::approver::{Approver, ApproverKey};
use parking_lot::Mutex;
use serde_json::Value;

use super::Chat;
use super::bot::{Bot, Message, Tap, User};
use super::post::plain;
use crate::notify::courier::Courier;
use crate::notify::desk::Desk;
use crate::notify::failure::{Failure, Trouble};
use crate::notify::notice::clip;
use crate::text::escape;

/// Between empty polls, in case a server answers them at once.
const LEAST_POLL: Duration = Duration::from_secs(1);

/// The one-time texts that a command is waiting to hear.
#[derive(Default)]
pub struct Awaited(Mutex<HashMap<String, Sender<Approver>>>);

pub struct Expected<'a> {
    awaited: &'a Awaited,
    text: String,
    sender: Receiver<Approver>,
}

impl Awaited {
    pub fn expect(&self, text: &str) -> Expected<'_> {
        let (tell, sender) = mpsc::channel();
        self.0.lock().insert(text.to_owned(), tell);
        Expected { awaited: self, text: text.to_owned(), sender }
    }

    pub fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }

    /// Whether `text` was awaited. It is only once.
    fn hear(&self, text: &str, from: &User, chat: i64) -> bool {
        let name = from.username.as_ref().map_or_else(|| from.first_name.clone(), |name| format!("@{name}"));
        let name = format!("Telegram {}", clip(&escape(&name), 48));
        let approver = Approver { name, key: ApproverKey::Telegram { user: from.id, chat } };
        self.0.lock().remove(text).is_some_and(|tell| tell.send(approver).is_ok())
    }
}

impl Expected<'_> {
    /// Who sent it.
    pub fn wait(self, limit: Duration) -> Option<Approver> {
        self.sender.recv_timeout(limit).ok()
    }
}

impl Drop for Expected<'_> {
    fn drop(&mut self) {
        self.awaited.0.lock().remove(&self.text);
    }
}

/// Once it is dropped, its thread acts on nothing more, and ends with the poll that is under way.
pub struct Poller {
    url: String,
    trouble: Arc<Trouble>,
    _alive: Sender<()>,
}

struct Listener<F> {
    desk: Arc<Desk>,
    awaited: Arc<Awaited>,
    /// Finds the courier of an enrolled approver.
    courier: F,
}

impl Poller {
    pub fn start(
        desk: &Arc<Desk>,
        awaited: &Arc<Awaited>,
        courier: impl Fn(&Digest) -> Option<Arc<Courier>> + Send + 'static,
    ) -> Self {
        let listener = Listener { desk: desk.clone(), awaited: awaited.clone(), courier };
        let (trouble, (_alive, alive)) = (Arc::new(Trouble::new("Listening to Telegram")), mpsc::channel());
        let own = trouble.clone();
        trouble.spawn(move || listener.run(&alive, &own));
        Self { url: desk.config().notify.telegram.url.clone(), trouble, _alive }
    }

    pub fn is_current(&self, desk: &Desk) -> bool {
        self.url == desk.config().notify.telegram.url
    }

    pub fn problem(&self) -> Option<String> {
        self.trouble.problem(Ok(()))
    }
}

impl<F: Fn(&Digest) -> Option<Arc<Courier>>> Listener<F> {
    fn run(&self, alive: &Receiver<()>, trouble: &Trouble) {
        let (mut last, mut pause) = (None, Duration::ZERO);
        while alive.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
            let began = Instant::now();
            let polled = Bot::of(&self.desk).and_then(|bot| Ok::<_, Failure>((bot.updates(last)?, bot)));
            if alive.try_recv() == Err(TryRecvError::Disconnected) {
                return;
            }
            pause = match polled {
                Ok((updates, bot)) => {
                    trouble.clear();
                    // After a quiet week ids start anew, so an offset is not kept once it has been confirmed.
                    last = updates.last().map(|update| update.update_id);
                    for update in updates {
                        update.message.iter().for_each(|message| self.message(&bot, message));
                        update.callback_query.iter().for_each(|tap| bot.acknowledge(tap, &self.tap(&bot, tap)));
                    }
                    if last.is_some() { Duration::ZERO } else { LEAST_POLL.saturating_sub(began.elapsed()) }
                }
                Err(failure) => trouble.note(&failure),
            };
        }
    }

    /// Anyone can write to a bot. Only the awaited code, in a private chat, gets an answer.
    fn message(&self, bot: &Bot, message: &Message) {
        let Some(from) = message.from.as_ref().filter(|from| from.id == message.chat.id) else { return };
        if self.awaited.hear(message.text.trim(), from, message.chat.id) {
            let reply = plain(message.chat.id, "Got it. Finish in the terminal.", &[]);
            _ = bot.call::<Value>("sendMessage", &reply);
        }
    }

    fn tap(&self, bot: &Bot, tap: &Tap) -> Result<String, String> {
        let stranger = || "You are not an approver here.".to_owned();
        let message = tap.message.as_ref().ok_or_else(stranger)?;
        let chat = Chat { desk: &self.desk, bot, id: message.chat.id };
        let approver = ApproverKey::Telegram { user: tap.from.id, chat: chat.id };
        let courier = (self.courier)(&approver.id()).ok_or_else(stranger)?;
        if self.awaited.hear(&tap.data, &tap.from, chat.id) {
            _ = chat.append(message, "It works.");
            return Ok("It works.".to_owned());
        }
        courier.with_rung(|rung| chat.tapped(tap, message, rung)).map_err(|error| format!("{error:#}"))
    }
}
