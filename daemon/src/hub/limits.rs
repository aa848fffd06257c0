//! How much a client may send, and how often. `docs/hub.md` states each.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use approvald_schema::Digest;
use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::failure::Failure;
use crate::team::protocol::{MAX_BODY, MAX_UPLOAD};
use crate::web::Rate;

const BODY_PATIENCE: Duration = Duration::from_secs(60);

/// For each machine, person's key and browser: at once, and then each second.
const MEMBER_RATE: (u32, u32) = (1000, 200);

/// For all who are turned away or found a team, together.
const STRANGER_RATE: (u32, u32) = (200, 20);

/// Past this many, the members' allowances start afresh.
const MAX_TRACKED: usize = 200_000;

/// A body below this needs no room, so that large uploads hold up no vote.
const SMALL: usize = 64 << 10;

pub struct Limits {
    members: Mutex<HashMap<Digest, Rate>>,
    strangers: Rate,
    /// In bytes: what the large bodies that are being handled may hold together.
    room: Semaphore,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            members: Mutex::default(),
            strangers: Rate::new(STRANGER_RATE.0, STRANGER_RATE.1),
            room: Semaphore::new(2 * MAX_UPLOAD),
        }
    }
}

impl Limits {
    pub fn admit(&self, member: Digest) -> Result<(), Failure> {
        let mut members = self.members.lock();
        if members.len() >= MAX_TRACKED {
            members.clear();
        }
        let rate = members.entry(member).or_insert_with(|| Rate::new(MEMBER_RATE.0, MEMBER_RATE.1));
        if rate.allows(Instant::now()) { Ok(()) } else { Err(Failure::too_many()) }
    }

    pub fn admit_stranger(&self) -> Result<(), Failure> {
        if self.strangers.allows(Instant::now()) { Ok(()) } else { Err(Failure::too_many()) }
    }

    /// `failure`, unless strangers have had too many answers of late.
    pub fn turn_down(&self, failure: Failure) -> Failure {
        self.admit_stranger().err().unwrap_or(failure)
    }

    pub async fn read<T: DeserializeOwned>(&self, body: Body) -> Result<T, Failure> {
        parse(body, MAX_BODY).await
    }

    /// Keep the permit for as long as the value.
    pub async fn read_upload<T: DeserializeOwned>(&self, body: Body) -> Result<(T, SemaphorePermit<'_>), Failure> {
        let size = body.size_hint().upper().and_then(|size| usize::try_from(size).ok()).unwrap_or(MAX_UPLOAD);
        let needed = if (SMALL..=MAX_UPLOAD).contains(&size) { u32::try_from(size).unwrap_or(u32::MAX) } else { 0 };
        let room = self.room.acquire_many(needed).await.map_err(|_| Failure::too_many())?;
        Ok((parse(body, MAX_UPLOAD).await?, room))
    }
}

async fn parse<T: DeserializeOwned>(body: Body, limit: usize) -> Result<T, Failure> {
    let too_large =
        || Failure(StatusCode::PAYLOAD_TOO_LARGE, format!("the request is larger than {} MiB", limit >> 20));
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    let bytes = tokio::time::timeout(BODY_PATIENCE, axum::body::to_bytes(body, limit)).await;
    let bytes =
        bytes.map_err(|_| Failure(StatusCode::REQUEST_TIMEOUT, "the request took too long to arrive".to_owned()))?;
    serde_json::from_slice(&bytes.map_err(|_| too_large())?).map_err(|error| {
        Failure(StatusCode::BAD_REQUEST, format!("the request is not the JSON that this route takes ({error})"))
    })
}
