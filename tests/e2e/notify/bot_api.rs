//! Telegram's Bot API with its documented limits and errors, and the people who use the bot.

use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use serde_json::{Value, json};

use super::mock::{Answer, Call, Mock};
use crate::sandbox::eventually;

pub const TOKEN: &str = "4242:not-a-real-bot-token";

#[derive(Default)]
struct State {
    /// Those that have not been deleted.
    messages: BTreeMap<u64, Value>,
    /// Those that have not been confirmed.
    updates: Vec<Value>,
    last_id: u64,
    /// Only the newest poll is served.
    polls: u64,
    is_closed: bool,
}

#[derive(Default)]
struct Shared(Mutex<State>, Condvar);

pub struct BotApi {
    pub mock: Mock,
    shared: Arc<Shared>,
}

pub fn error(code: u16, description: &str) -> Answer {
    (code, json!({"ok": false, "error_code": code, "description": description}))
}

fn ok(result: Value) -> Answer {
    (200, json!({"ok": true, "result": result}))
}

fn user(id: i64) -> Value {
    json!({"id": id, "is_bot": false, "first_name": "User", "username": format!("user{id}")})
}

impl Shared {
    fn answer(&self, call: &Call) -> Answer {
        let Some(method) = call.path.strip_prefix(&format!("/bot{TOKEN}/")) else { return error(401, "Unauthorized") };
        let (asked, mut state) = (call.json(), self.0.lock().unwrap());
        let id = asked["message_id"].as_u64().unwrap_or_default();
        match method {
            "getMe" => ok(json!({"id": 4242, "is_bot": true, "first_name": "Gate", "username": "gate_bot"})),
            "getUpdates" => {
                state.polls += 1;
                self.1.notify_all();
                let (poll, timeout) = (state.polls, Duration::from_secs(asked["timeout"].as_u64().unwrap_or_default()));
                state.updates.retain(|update| update["update_id"].as_u64() >= asked["offset"].as_u64());
                let is_idle = |state: &mut State| state.updates.is_empty() && state.polls == poll && !state.is_closed;
                let state = self.1.wait_timeout_while(state, timeout, is_idle).unwrap().0;
                if state.polls == poll { ok(json!(state.updates)) } else { conflict() }
            }
            "sendMessage" | "editMessageText" if refusal(&asked).is_some() => error(400, refusal(&asked).unwrap()),
            "sendMessage" => {
                state.last_id += 1;
                let (id, message) = (state.last_id, message(state.last_id, &asked));
                state.messages.insert(id, message.clone());
                ok(message)
            }
            "editMessageText" if state.messages.contains_key(&id) => {
                let mut edited = message(id, &asked);
                edited["edit_date"] = 1_700_000_100.into();
                state.messages.insert(id, edited.clone());
                ok(edited)
            }
            "editMessageText" => error(400, "Bad Request: message to edit not found"),
            "deleteMessage" if state.messages.remove(&id).is_some() => ok(true.into()),
            "deleteMessage" => error(400, "Bad Request: message to delete not found"),
            "answerCallbackQuery" if asked["text"].as_str().unwrap().chars().count() <= 200 => ok(true.into()),
            "answerCallbackQuery" => error(400, "Bad Request: MESSAGE_TOO_LONG"),
            _ => error(404, "Not Found"),
        }
    }
}

pub fn conflict() -> Answer {
    error(409, "Conflict: terminated by other getUpdates request; make sure that only one bot instance is running")
}

fn refusal(asked: &Value) -> Option<&'static str> {
    let units = asked["text"].as_str().unwrap_or_default().encode_utf16().count() as u64;
    let end = |entity: &Value| entity["offset"].as_u64().unwrap() + entity["length"].as_u64().unwrap();
    if !(1..=4096).contains(&units) {
        Some("Bad Request: message is too long")
    } else if asked["entities"].as_array().into_iter().flatten().any(|entity| end(entity) > units) {
        Some("Bad Request: entity ends after the end of the text")
    } else {
        buttons(asked)
            .iter()
            .any(|(_, data)| !(1..=64).contains(&data.len()))
            .then_some("Bad Request: BUTTON_DATA_INVALID")
    }
}

fn message(id: u64, asked: &Value) -> Value {
    let (text, chat) = (asked["text"].as_str().unwrap().trim(), json!({"id": asked["chat_id"], "type": "private"}));
    let mut message = json!({"message_id": id, "date": 1_700_000_000, "chat": chat, "text": text});
    for field in ["entities", "reply_markup"].into_iter().filter(|field| asked.get(field).is_some()) {
        message[field] = asked[field].clone();
    }
    message
}

/// Each button's label and data.
pub fn buttons(message: &Value) -> Vec<(&str, &str)> {
    let rows = message["reply_markup"]["inline_keyboard"].as_array().into_iter().flatten();
    let buttons = rows.flat_map(|row| row.as_array().unwrap());
    buttons.map(|button| (button["text"].as_str().unwrap(), button["callback_data"].as_str().unwrap())).collect()
}

impl BotApi {
    pub fn start() -> Self {
        let shared = Arc::new(Shared::default());
        let served = shared.clone();
        Self { mock: Mock::start(move |call| served.answer(call)), shared }
    }

    pub fn messages(&self) -> Vec<Value> {
        self.shared.0.lock().unwrap().messages.values().cloned().collect()
    }

    #[track_caller]
    pub fn await_message(&self, words: &str) -> Value {
        let find = || self.messages().into_iter().find(|message| message["text"].as_str().unwrap().contains(words));
        eventually(&format!("a message says {words:?}"), find)
    }

    fn queue(&self, kind: &str, body: impl FnOnce(u64) -> Value) -> u64 {
        let mut state = self.shared.0.lock().unwrap();
        state.last_id += 1;
        let id = state.last_id;
        state.updates.push(json!({"update_id": id, kind: body(id)}));
        self.shared.1.notify_all();
        id
    }

    pub fn write(&self, from: i64, chat: i64, text: &str) {
        let chat = json!({"id": chat, "type": if chat == from { "private" } else { "group" }});
        self.queue(
            "message",
            |id| json!({"message_id": id, "date": 1, "from": user(from), "chat": chat, "text": text}),
        );
    }

    /// Sends any `data` as a tap on `message`, as a client can, and returns what the bot answers.
    #[track_caller]
    pub fn send_tap(&self, from: i64, message: &Value, data: &str) -> String {
        let tap = |id: u64| json!({"id": id.to_string(), "from": user(from), "message": message, "chat_instance": "1", "data": data});
        let id = self.queue("callback_query", tap).to_string();
        eventually("the tap is answered", || {
            let mut answers = self.mock.calls("answerCallbackQuery").into_iter().map(|call| call.json());
            answers.find(|answer| answer["callback_query_id"] == id).map(|it| it["text"].as_str().unwrap().to_owned())
        })
    }

    #[track_caller]
    pub fn tap(&self, from: i64, message: &Value, label: &str) -> String {
        let found = buttons(message).into_iter().find(|(text, _)| *text == label);
        self.send_tap(from, message, found.unwrap_or_else(|| panic!("no {label} on {message:#}")).1)
    }
}

impl Drop for BotApi {
    fn drop(&mut self) {
        self.shared.0.lock().unwrap().is_closed = true;
        self.shared.1.notify_all();
    }
}
