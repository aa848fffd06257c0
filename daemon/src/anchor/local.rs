//! The latest checkpoint that this home knows of.

use std::path::PathBuf;

use anyhow::Context;
use approvald_core::Home;
use approvald_log::{Checkpoint, Reader};
use parking_lot::Mutex;

use super::Trouble;
use crate::store;

/// Keeps an anchor that the log is behind from being overwritten by a checkpoint that was made meanwhile.
static WRITING: Mutex<()> = Mutex::new(());

pub fn path(home: &Home) -> PathBuf {
    home.dir().join("checkpoint")
}

/// It is not synced to disk, so one that a crash has cut short counts as none.
pub fn read(home: &Home) -> Option<Checkpoint> {
    Checkpoint::parse(&std::fs::read_to_string(path(home)).ok()?).ok()
}

/// Moves it to the log's head, if the log extends it.
pub(super) fn advance(home: &Home) -> Result<(), Trouble> {
    let _writing = WRITING.lock();
    let (known, log) = (read(home), Reader::open(&home.database())?);
    if let Some(known) = known {
        log.extends(&known)?;
        if known.head.size == log.size()? {
            return Ok(());
        }
    }
    // A key can go between reading the head and signing it, by a rotation. That is no fault of the log's.
    Ok(write(home, &log.checkpoint(&home.keys()).context("cannot sign")?)?)
}

/// Remembers an anchor from elsewhere that the log does not extend, so that no restart forgets it.
pub(super) fn hold_to(home: &Home, anchor: &Checkpoint) -> anyhow::Result<()> {
    let _writing = WRITING.lock();
    write(home, anchor)
}

fn write(home: &Home, checkpoint: &Checkpoint) -> anyhow::Result<()> {
    store::write(&path(home), checkpoint.to_string().as_bytes())
}
