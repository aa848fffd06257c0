//! Which paired device a browser is. A cookie lets it read, deny and freeze; only its passkey approves.

use std::path::{Path, PathBuf};
use std::time::Duration;

use approvald_schema::{Digest, Time};
use axum::http::HeaderMap;
use axum::http::header::COOKIE;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::store;

const LIFETIME: Duration = Duration::from_secs(90 * 24 * 3600);

/// A login's last use is written down no more often than this.
const SEEN_EVERY: Duration = Duration::from_secs(300);

const PER_DEVICE: usize = 8;

#[derive(Clone, Serialize, Deserialize)]
struct Login {
    /// The digest of the cookie's value, so that the file lets nobody in.
    cookie: Digest,
    device: Digest,
    until: Time,
    /// Zero in a file of the first release.
    #[serde(default)]
    seen: Time,
}

pub struct Cookies {
    file: PathBuf,
    logins: Mutex<Vec<Login>>,
}

const FILE: &str = "inbox-logins.json";

impl Cookies {
    /// A file that cannot be read costs each device one sign-in with its passkey, and nothing else.
    pub fn open(dir: &Path) -> Self {
        let file = dir.join(FILE);
        let logins =
            store::load(&file).inspect_err(|error| tracing::warn!("{error:#}; each device must sign in again"));
        Self { logins: Mutex::new(logins.ok().flatten().unwrap_or_default()), file }
    }

    /// The digest of each of our cookies that a request carries.
    pub fn offered(headers: &HeaderMap) -> Vec<Digest> {
        let pairs =
            headers.get_all(COOKIE).iter().filter_map(|line| line.to_str().ok()).flat_map(|line| line.split(';'));
        let ours = pairs.filter_map(|pair| pair.split_once('=')).filter(|(name, _)| name.contains("approvald-"));
        ours.map(|(_, value)| Digest::of(value.trim())).collect()
    }

    /// The caller must still check that the device has not been revoked.
    pub fn device(&self, cookie: Digest) -> Option<Digest> {
        let logins = self.logins.lock();
        logins.iter().find(|login| login.cookie == cookie && login.until > Time::now()).map(|login| login.device)
    }

    pub fn note_use(&self, cookie: Digest) {
        let (mut logins, now) = (self.logins.lock(), Time::now());
        let is_behind = |login: &&mut Login| login.cookie == cookie && now.since(login.seen) >= SEEN_EVERY;
        let Some(login) = logins.iter_mut().find(is_behind) else { return };
        login.seen = now;
        if let Err(error) = store::save(&self.file, &*logins) {
            tracing::warn!("{error:#}");
        }
    }

    /// When a device last had the inbox open.
    pub fn last_use(&self, device: Digest) -> Option<Time> {
        let logins = self.logins.lock();
        logins.iter().filter(|login| login.device == device && login.seen.0 > 0).map(|login| login.seen).max()
    }

    /// Returns the `Set-Cookie` value.
    pub fn issue(&self, device: Digest, origin: &Url) -> anyhow::Result<String> {
        let value = approvald_log::random()?.to_string();
        self.change(|logins| {
            let now = Time::now();
            logins.insert(0, Login { cookie: Digest::of(&value), device, until: now.plus(LIFETIME), seen: now });
            let mut held = 0;
            logins.retain(|login| {
                held += usize::from(login.device == device);
                login.until > Time::now() && (login.device != device || held <= PER_DEVICE)
            });
        })?;
        Ok(set_cookie(origin, &value, LIFETIME))
    }

    /// Returns the `Set-Cookie` value.
    pub fn end(&self, cookie: Digest, origin: &Url) -> anyhow::Result<String> {
        self.change(|logins| logins.retain(|login| login.cookie != cookie))?;
        Ok(set_cookie(origin, "", Duration::ZERO))
    }

    fn change(&self, edit: impl FnOnce(&mut Vec<Login>)) -> anyhow::Result<()> {
        let mut logins = self.logins.lock();
        edit(&mut logins);
        store::save(&self.file, &*logins)
    }
}

/// Browsers keep cookies by host alone, so the name has the port, which keeps two daemons on one machine apart.
pub fn set_cookie(origin: &Url, value: &str, lifetime: Duration) -> String {
    let (prefix, secure) = if origin.scheme() == "https" { ("__Host-", "; Secure") } else { ("", "") };
    let (port, age) = (origin.port_or_known_default().unwrap_or_default(), lifetime.as_secs());
    format!("{prefix}approvald-{port}={value}; Path=/; Max-Age={age}; HttpOnly; SameSite=Strict{secure}")
}
