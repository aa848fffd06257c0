//! The devices that have asked for pushes, and the key that they subscribed to.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, anyhow, ensure};
use approvald_core::Home;
use approvald_schema::Digest;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use p256::ecdsa::SigningKey;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use url::Url;
use web_push_native::Auth;
use web_push_native::p256::PublicKey;

use super::vapid;
use crate::notify::http;
use crate::store;

/// What a browser's `PushSubscription.toJSON()` gives.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subscription {
    endpoint: String,
    keys: Keys,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Keys {
    p256dh: String,
    auth: String,
}

impl Subscription {
    pub(super) fn endpoint(&self) -> anyhow::Result<Url> {
        let url = Url::parse(&self.endpoint).context("the subscription's endpoint is no address")?;
        let is_private = url.scheme() == "https" || url.scheme() == "http" && http::is_loopback(&url);
        ensure!(is_private && self.endpoint.len() <= 2048, "the subscription's endpoint must be an https address");
        Ok(url)
    }

    pub(super) fn encrypt(&self, message: Vec<u8>) -> anyhow::Result<Vec<u8>> {
        let decode = |text: &str| BASE64.decode(text.trim_end_matches('=')).ok();
        let public = decode(&self.keys.p256dh).and_then(|bytes| PublicKey::from_sec1_bytes(&bytes).ok());
        let public = public.context("the subscription's p256dh is no P-256 key")?;
        let auth = decode(&self.keys.auth).and_then(Auth::from_exact_iter);
        let auth = auth.context("the subscription's auth is not 16 bytes")?;
        web_push_native::encrypt(message, &public, &auth).map_err(|error| anyhow!("cannot encrypt a push: {error}"))
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Kept {
    /// The VAPID key's scalar.
    key: Option<Digest>,
    devices: BTreeMap<Digest, Subscription>,
}

pub struct Subscriptions {
    path: PathBuf,
    kept: Mutex<Kept>,
}

impl Subscriptions {
    /// A file that cannot be read is as none: it only means that each device has to subscribe again.
    pub fn open(home: &Home) -> Self {
        let path = home.keys().join("push.json");
        let kept = store::load(&path).inspect_err(|error| tracing::warn!("{error:#}")).ok().flatten();
        Self { path, kept: Mutex::new(kept.unwrap_or_default()) }
    }

    /// Made when it is first needed.
    pub(super) fn key(&self) -> anyhow::Result<SigningKey> {
        let fresh = approvald_log::random()?;
        let scalar = self.change(|kept| *kept.key.get_or_insert(fresh))?;
        SigningKey::from_slice(&scalar.0).map_err(|_| anyhow!("{} holds no key; delete it", self.path.display()))
    }

    pub fn public_key(&self) -> anyhow::Result<String> {
        Ok(vapid::public_key(&self.key()?))
    }

    pub fn of(&self, device: &Digest) -> Option<Subscription> {
        self.kept.lock().devices.get(device).cloned()
    }

    /// A device has one subscription, and a browser that was paired twice is rung once.
    pub fn add(&self, device: Digest, subscription: Subscription) -> anyhow::Result<()> {
        subscription.endpoint()?;
        subscription.encrypt(b"{}".to_vec())?;
        self.change(|kept| {
            kept.devices.retain(|_, held| held.endpoint != subscription.endpoint);
            kept.devices.insert(device, subscription);
        })
    }

    pub fn retain(&self, keep: impl Fn(&Digest, &Subscription) -> bool) -> anyhow::Result<()> {
        self.change(|kept| kept.devices.retain(|device, subscription| keep(device, subscription)))
    }

    fn change<T>(&self, change: impl FnOnce(&mut Kept) -> T) -> anyhow::Result<T> {
        let mut kept = self.kept.lock();
        let mut changed = kept.clone();
        let result = change(&mut changed);
        if changed != *kept {
            store::save(&self.path, &changed)?;
            *kept = changed;
        }
        Ok(result)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn subscription(endpoint: &str, auth: &str) -> Subscription {
        let p256dh = vapid::public_key(&SigningKey::from_slice(&[7; 32]).unwrap());
        Subscription { endpoint: endpoint.to_owned(), keys: Keys { p256dh, auth: auth.to_owned() } }
    }

    const AUTH: &str = "AAAAAAAAAAAAAAAAAAAAAA";

    #[test]
    fn only_a_usable_subscription_is_kept_and_the_key_lasts() {
        let dir = tempfile::tempdir().unwrap();
        let home = Home::new(dir.path());
        let (kept, device) = (Subscriptions::open(&home), Digest::of("phone"));
        let refusal = |endpoint, auth| kept.add(device, subscription(endpoint, auth)).unwrap_err().to_string();
        assert!(refusal("http://push.example/a", AUTH).contains("https"));
        assert!(refusal("file:///etc/passwd", AUTH).contains("https"));
        assert!(refusal("https://push.example/a", "AAAA").contains("16 bytes"));
        kept.add(Digest::of("the same phone before"), subscription("https://push.example/a", AUTH)).unwrap();
        kept.add(device, subscription("https://push.example/a", &format!("{AUTH}=="))).unwrap();
        let key = kept.public_key().unwrap();
        let reopened = Subscriptions::open(&home);
        assert_eq!(reopened.public_key().unwrap(), key);
        assert_eq!(reopened.kept.lock().devices.keys().collect::<Vec<_>>(), [&device]);
    }
}
