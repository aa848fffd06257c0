//! A request as a Telegram message.
//!
//! No markup is parsed. Formatting goes beside the text as entities, and all that an agent could have written is
//! marked as code, so that Telegram makes no link, mention or command of it.

use approvald_schema::config::Detail;
use approvald_schema::request::Topic;
use serde_json::{Value, json};

use crate::card::{Card, View};
use crate::notify::courier::Offer;
use crate::notify::notice::{self, Notice, clip};

/// In bytes, which are never fewer than Telegram's characters. Of its 4,096, this leaves room for the closing lines.
const MAX_SHOWN: usize = 3400;

/// The data of the buttons. The message, not its button, says which request is meant.
pub const YES: &str = "yes";
pub const NO: &str = "no";
pub const MORE: &str = "more";

pub struct Post {
    text: String,
    entities: Vec<Value>,
    buttons: Vec<Value>,
    pub offer: Offer,
    /// Something was left out for lack of room.
    is_cut: bool,
}

impl Post {
    fn titled(title: &str) -> Self {
        let (text, entities, buttons) = Default::default();
        let mut post = Self { text, entities, buttons, offer: Offer::Nothing, is_cut: false };
        post.add("", "bold", title);
        post
    }

    /// It offers to approve only if it shows, whole and unmasked, all that the approval would cover.
    pub fn request(card: &Card, detail: Detail, link: Option<String>) -> Self {
        let view = card.view(false);
        let mut post = Self::titled(&notice::waiting(1));
        let needed = notice::command_detail(card).map(|least| if card.hunks.is_empty() { least } else { Detail::Diff });
        let is_sent = needed.is_some_and(|least| detail >= least);
        if detail > Detail::None {
            post.show(&view, detail, is_sent);
        }
        let hidden = if card.is_the_teams() {
            Some("It takes your own signature")
        } else if !is_sent {
            Some(if needed == Some(Detail::Command) {
                "The command is not sent here"
            } else {
                "File content is not sent here"
            })
        } else if post.is_cut {
            Some("It is too long to show whole")
        } else {
            view.masked.then_some("Part of it is masked")
        };
        let id = card.id.short();
        match hidden {
            Some(why) => post.say(&format!("\n{why}, so approve it in the inbox or with: approvald approve {id}")),
            None => post.say(&format!("\nRequest {id}")),
        }
        link.iter().for_each(|link| post.say(&clip(link, 200)));

        let (yes, no) = if view.topic.is_change() { ("Keep", "Restore") } else { ("Approve", "Deny") };
        match hidden {
            None => post.offering(Offer::YesOrNo, &[(no, NO), (yes, YES)]),
            // Restoring would undo an edit unseen, and it may be the person's own.
            Some(_) if view.topic == Topic::Unattributed || card.elsewhere().is_some() => post,
            Some(_) => post.offering(Offer::No, &[(no, NO)]),
        }
    }

    fn show(&mut self, view: &View, detail: Detail, with_content: bool) {
        self.add("", "code", &format!("{}: {}", notice::subject(view), view.headline));
        if detail == Detail::Headline {
            return self.add("Project: ", "code", &notice::project(view));
        }
        self.add("In: ", "code", if view.command.is_empty() { &view.worktree } else { &view.cwd });
        view.branch.iter().for_each(|branch| self.add("Branch: ", "code", branch));
        if !view.reasons.is_empty() {
            self.add("Why: ", "code", &view.reasons.join("\n"));
        }
        if with_content {
            let command = Some(view.command.clone()).filter(|command| !command.is_empty());
            let blocks: Vec<String> = command.into_iter().chain(view.hunks.iter().map(notice::diff)).collect();
            self.add("\n", "pre", &blocks.join("\n\n"));
        }
    }

    pub fn burst(cards: &[Card], detail: Detail) -> Self {
        let Notice { title, body, .. } = Notice::of(cards, detail);
        let mut post = Self::titled(&title);
        post.add("", "code", &body);
        post.offering(Offer::More, &[("Show them", MORE)])
    }

    pub fn test(data: &str) -> Self {
        let mut post = Self::titled(&Notice::test().title);
        post.say("Tap the button to finish the round trip.");
        post.offering(Offer::Nothing, &[("It arrived", data)])
    }

    /// A line with our own `label`, then as much of `text` as there is room for, in the style `kind`.
    fn add(&mut self, label: &str, kind: &str, text: &str) {
        let room = MAX_SHOWN.saturating_sub(self.text.len());
        self.is_cut |= text.len() > room;
        if room == 0 || text.is_empty() {
            return;
        }
        self.say(label);
        let text = clip(text, room);
        self.entities.push(entity(kind, &self.text, &text));
        self.text += &text;
    }

    fn say(&mut self, line: &str) {
        self.text.extend([if self.text.is_empty() { "" } else { "\n" }, line]);
    }

    fn offering(self, offer: Offer, buttons: &[(&str, &str)]) -> Self {
        let buttons = buttons.iter().map(|(text, data)| json!({"text": text, "callback_data": data})).collect();
        Self { offer, buttons, ..self }
    }

    /// The parameters of `sendMessage`.
    pub fn parameters(&self, chat: i64, is_silent: bool) -> Value {
        let mut parameters = plain(chat, &self.text, &self.entities);
        parameters["disable_notification"] = is_silent.into();
        if !self.buttons.is_empty() {
            parameters["reply_markup"] = json!({"inline_keyboard": [self.buttons]});
        }
        parameters
    }
}

/// Marks `text`, which comes after `before`, with the style `kind`.
pub fn entity(kind: &str, before: &str, text: &str) -> Value {
    let units = |text: &str| text.encode_utf16().count();
    json!({"type": kind, "offset": units(before), "length": units(text)})
}

/// The parameters for a text without buttons. With previews off, Telegram fetches no address in it.
pub fn plain(chat: i64, text: &str, entities: &[Value]) -> Value {
    json!({"chat_id": chat, "text": text, "entities": entities, "link_preview_options": {"is_disabled": true}})
}
