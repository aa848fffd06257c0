//! Events for a program of the user's own, signed as [Standard Webhooks](https://www.standardwebhooks.com) are.
//! Whatever it answers decides nothing.

use std::time::Duration;

use approvald_schema::config::Detail;
use approvald_schema::{Digest, Time};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::Sha256;
use url::Url;

use super::courier::{Ring, Route};
use super::desk::Desk;
use super::failure::Failure;
use super::http::{self, Call};
use super::notice::Notice;
use crate::card::Card;

const MIN_SECRET: usize = 16;

pub struct Webhook;

struct Endpoint {
    url: Url,
    secret: Vec<u8>,
    detail: Detail,
}

impl Endpoint {
    fn of(desk: &Desk) -> Result<Self, Failure> {
        let config = desk.config().notify.webhook.clone().ok_or_else(|| Failure::new("it is no longer set up"))?;
        let url = Url::parse(config.url.trim()).ok().filter(http::is_private);
        let url =
            url.ok_or_else(|| Failure::new("`notify.webhook.url` must be an address that starts with https://"))?;
        let text = desk.token(&config.secret_file)?;
        let secret = BASE64_STANDARD.decode(text.strip_prefix("whsec_").unwrap_or(&text)).ok();
        let secret = secret.filter(|secret| secret.len() >= MIN_SECRET).ok_or_else(|| {
            Failure::new(
                "the file `notify.webhook.secret_file` must hold a secret such as `openssl rand -base64 32` prints",
            )
        })?;
        Ok(Self { url, secret, detail: config.detail })
    }

    /// An event that is sent again has the same id.
    fn send(self, kind: &str, data: &Value) -> Result<(), Failure> {
        let (now, id) = (Time::now(), format!("msg_{}", Digest::of(format!("{kind} {data}")).short()));
        let mut call = Call::post(self.url, &json!({"type": kind, "timestamp": now.to_string(), "data": data}));
        let seconds = (now.0 / 1000).to_string();
        let signature = sign(&self.secret, &id, &seconds, &call.body)?;
        call.headers.extend([("webhook-id", id), ("webhook-timestamp", seconds), ("webhook-signature", signature)]);
        call.send().map(drop)
    }
}

fn sign(secret: &[u8], id: &str, seconds: &str, body: &[u8]) -> Result<String, Failure> {
    let mac =
        Hmac::<Sha256>::new_from_slice(secret).map_err(|_| Failure::new("the webhook's secret cannot be used"))?;
    let mac = mac.chain_update(format!("{id}.{seconds}.")).chain_update(body).finalize();
    Ok(format!("v1,{}", BASE64_STANDARD.encode(mac.into_bytes())))
}

impl Route for Webhook {
    fn ring(&self, desk: &Desk, cards: &[Card], rung: &mut Vec<Ring>) -> Result<(), Failure> {
        let (endpoint, ring) = (Endpoint::of(desk)?, Ring::of(cards));
        let Notice { title, body, path, .. } = Notice::of(cards, endpoint.detail);
        endpoint.send(
            "requests.waiting",
            &json!({"requests": ring.requests, "title": title, "body": body, "link": desk.link(&path)}),
        )?;
        rung.push(ring);
        Ok(())
    }

    fn withdraw(&self, desk: &Desk, ring: &Ring) -> Result<(), Failure> {
        Endpoint::of(desk)?.send("requests.settled", &json!({"requests": ring.requests}))
    }

    fn test(&self, desk: &Desk, _: Duration) -> Result<String, Failure> {
        Endpoint::of(desk)?.send("test", &json!({"sent": Time::now()})).map(|()| "delivered".to_owned())
    }

    fn check(&self, desk: &Desk) -> Result<(), Failure> {
        Endpoint::of(desk).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_signature_is_that_of_the_standards_own_example() {
        let secret = BASE64_STANDARD.decode("MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw").unwrap();
        let signature = sign(&secret, "msg_p5jXN8AQM9LWM0D4loKWxJek", "1614265330", br#"{"test": 2432232314}"#);
        assert_eq!(signature.unwrap(), "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=");
    }
}
