//! Web Push (RFC 8030), encrypted for the device (RFC 8291) and signed with VAPID (RFC 8292).

mod subscriptions;
mod vapid;

use std::sync::Arc;
use std::time::Duration;

use approvald_schema::Digest;
use parking_lot::Mutex;
use serde_json::{Value, json};
use ureq::http::Method;

pub use self::subscriptions::{Subscription, Subscriptions};
use super::courier::{Ring, Route};
use super::desk::Desk;
use super::failure::Failure;
use super::http::Call;
use super::notice::Notice;
use crate::card::Card;

/// How long a push service keeps a message for a device that is off, in seconds.
const TIME_TO_LIVE: &str = "43200";

/// The most tags that ride along with a notice. With them the message stays under the services' 4,096 bytes.
const MAX_DEFERRED: usize = 15;

pub struct Push {
    device: Digest,
    subscriptions: Arc<Subscriptions>,
    /// Tags to withdraw with the next notice.
    deferred: Mutex<Vec<String>>,
}

impl Push {
    pub fn new(device: Digest, subscriptions: Arc<Subscriptions>) -> Self {
        Self { device, subscriptions, deferred: Mutex::default() }
    }

    fn subscription(&self) -> Result<Subscription, Failure> {
        self.subscriptions.of(&self.device).ok_or_else(|| Failure::new("the device is no longer subscribed"))
    }

    fn show(&self, desk: &Desk, Notice { tag, title, body, path }: &Notice) -> Result<(), Failure> {
        let mut withdraw = self.deferred.lock();
        let message = json!({"tag": tag, "title": title, "body": body, "url": path, "withdraw": *withdraw});
        self.send(desk, tag, &message).map(|()| withdraw.clear())
    }

    /// A message that has not been delivered yet is replaced by a later one with the same `tag`.
    fn send(&self, desk: &Desk, tag: &str, message: &Value) -> Result<(), Failure> {
        let subscription = self.subscription()?;
        let (config, url) = (desk.config(), subscription.endpoint()?);
        let contact = config.notify.push.contact.as_deref().or(config.public_url.as_deref());
        let headers = vec![
            ("authorization", vapid::authorization(&self.subscriptions.key()?, &url, contact)),
            ("content-encoding", "aes128gcm".to_owned()),
            ("content-type", "application/octet-stream".to_owned()),
            ("ttl", TIME_TO_LIVE.to_owned()),
            ("topic", tag.chars().take(32).collect()),
            ("urgency", "high".to_owned()),
        ];
        let body = subscription.encrypt(message.to_string().into_bytes())?;
        let secret = url.path_segments().and_then(Iterator::last).filter(|last| last.len() >= 8);
        match (Call { headers, body, secret, ..Call::new(Method::POST, url.clone()) }).send() {
            Err(failure) if matches!(failure.status, Some(404 | 410)) => {
                self.subscriptions.retain(|_, held| *held != subscription)?;
                desk.wake();
                Err(Failure { what: "the subscription has ended; turn it on again in the inbox".to_owned(), ..failure })
            }
            other => other.map(drop),
        }
    }
}

impl Route for Push {
    fn ring(&self, desk: &Desk, cards: &[Card], rung: &mut Vec<Ring>) -> Result<(), Failure> {
        self.show(desk, &Notice::of(cards, desk.config().notify.push.detail))?;
        rung.push(Ring::of(cards));
        Ok(())
    }

    /// Browsers allow few pushes that show nothing, and then end the subscription. So this waits for the next notice.
    fn withdraw(&self, _: &Desk, ring: &Ring) -> Result<(), Failure> {
        let mut deferred = self.deferred.lock();
        deferred.insert(0, ring.tag());
        deferred.truncate(MAX_DEFERRED);
        Ok(())
    }

    fn test(&self, desk: &Desk, _: Duration) -> Result<String, Failure> {
        self.show(desk, &Notice::test()).map(|()| "accepted by the push service".to_owned())
    }
}
