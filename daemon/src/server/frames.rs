//! Reads and writes the protocol's frames, within bounds of time and memory.

use std::os::fd::AsFd;
use std::time::Duration;

use anyhow::Context;
use approvald_schema::wire::{self, Answer};
use serde::Serialize;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

/// For a client to send or take one frame.
const PATIENCE: Duration = Duration::from_secs(10);

/// A frame up to this size needs no share of the budget, so large ones cannot hold up routine calls.
const SMALL: usize = 32 << 10;

/// The bytes of large frames that may be in memory at once.
pub struct Budget(Semaphore);

impl Default for Budget {
    fn default() -> Self {
        Self(Semaphore::new(2 * wire::MAX_FRAME))
    }
}

pub struct Frame<'a> {
    pub bytes: Vec<u8>,
    _share: SemaphorePermit<'a>,
}

impl Budget {
    pub async fn read(&self, stream: &mut (impl AsyncRead + Unpin)) -> anyhow::Result<Frame<'_>> {
        let read = async {
            let mut header = [0; 8];
            stream.read_exact(&mut header).await?;
            let len = wire::frame_len(header)?;
            let share = self.0.acquire_many(u32::try_from(len.saturating_sub(SMALL))?).await?;
            let mut bytes = vec![0; len];
            stream.read_exact(&mut bytes).await?;
            Ok(Frame { bytes, _share: share })
        };
        timeout(PATIENCE, read).await.context("the message did not arrive in time")?
    }
}

/// Returns whether it was sent. A client that has gone, or does not read, is no error of the daemon's.
pub async fn answer<T: Serialize>(stream: &mut (impl AsyncWrite + Unpin), result: anyhow::Result<T>) -> bool {
    let answer: Answer<T> = result.map_err(|error| format!("{error:#}"));
    let write = async {
        let frame = frame(&answer)?;
        anyhow::Ok(timeout(PATIENCE, stream.write_all(&frame)).await??)
    };
    write.await.inspect_err(|error| tracing::debug!("an answer was not taken: {error}")).is_ok()
}

/// For a small answer that is a connection's first, which the socket takes whole without waiting.
pub fn answer_first<T: Serialize>(stream: impl AsFd, answer: T) {
    if let Ok(frame) = frame(&Ok(answer)) {
        _ = rustix::io::write(stream, &frame);
    }
}

fn frame<T: Serialize>(answer: &Answer<T>) -> anyhow::Result<Vec<u8>> {
    let body = serde_json::to_vec(answer)?;
    Ok([&wire::header(body.len())?[..], &body].concat())
}
