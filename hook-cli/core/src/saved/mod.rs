//! The store of work that would otherwise be lost, and what the hook puts there before a call.

mod built;
mod entry;
mod loss;
mod store;
mod survey;
mod targets;
#[cfg(test)]
mod tests;
mod tips;
mod unknown_to_git;

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;

use approvald_schema::assessment::Assessment;
use approvald_schema::call::{Action, Call};
use approvald_schema::config::SavedConfig;
use approvald_schema::event::Agent;
use rustix::fs::OFlags;

pub use self::entry::{Cause, Committed, Entry, FolderId, RawPath, SavedFile, SavedFolder, SavedTip};
use self::loss::{Loss, Surroundings};
pub use self::store::{Saving, Store};
use self::targets::Reach;
use crate::Home;
use crate::situation::Situation;

/// How much of a command is kept to tell a person what an entry is.
const MAX_COMMAND: usize = 2000;

/// Why the work could not be saved, in words for the person who is then asked.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unsaved(pub String);

impl Unsaved {
    /// Makes the call ask.
    pub fn add_to(&self, assessment: &mut Assessment) {
        assessment.ask(format!("destroys work that cannot be saved first: {self}"), "saving before a discard");
    }
}

impl From<io::Error> for Unsaved {
    fn from(error: io::Error) -> Self {
        Self(error.to_string())
    }
}

/// Whose call is saved for.
#[derive(Clone, Copy, Debug)]
pub struct Occasion<'a> {
    pub agent: Option<&'a Agent>,
    /// The call is let through now. If it waits for a person instead, it has destroyed nothing yet.
    pub runs: bool,
}

/// Saves what a call of no agent in particular would destroy.
pub fn before(home: &Home, situation: &Situation, call: &Call, assessment: &Assessment) -> Result<(), Unsaved> {
    Occasion { agent: None, runs: true }.save(home, situation, call, assessment)
}

/// Whether what the command would destroy is within the limits of a save. Nothing is written.
pub fn fits(situation: &Situation, assessment: &Assessment) -> Result<(), Unsaved> {
    loss(None, situation, assessment, true).map(drop)
}

impl Occasion<'_> {
    /// Saves what the call would destroy. Costs nothing for a call that destroys nothing.
    pub fn save(self, home: &Home, situation: &Situation, call: &Call, assessment: &Assessment) -> Result<(), Unsaved> {
        let (machine, config) = (situation.machine(), &situation.config().saved);
        let loss = loss(Some(home), situation, assessment, targets::edits_in_place(call))?;
        let tips = tips::at_risk(machine, assessment)?;
        if loss.is_empty() && tips.is_empty() {
            return Ok(());
        }
        let command = match &call.action {
            Action::Shell { command } => command.chars().take(MAX_COMMAND).collect(),
            _ => call.tool.clone(),
        };
        let store = Store::new(home, config.clone());
        let mut saving = store.begin(Cause::Discard, situation.workspace(), command)?;
        saving.occasion(self);
        for (path, is_empty) in &loss.folders {
            saving.folder(path, *is_empty);
        }
        for (path, certain) in &loss.files {
            match certain {
                true => _ = saving.file(path, situation.is_secret(path))?,
                false => saving.guess(path, situation.is_secret(path)),
            }
        }
        for (path, data) in &loss.staged {
            saving.staged(path, data, situation.is_secret(path))?;
        }
        saving.committed(loss.committed);
        let kept = tips.into_iter().try_for_each(|tip| tip.save(machine, &mut saving, limit(config)));
        saving.finish()?;
        kept
    }
}

fn loss(
    home: Option<&Home>,
    situation: &Situation,
    assessment: &Assessment,
    edits_in_place: bool,
) -> Result<Loss, Unsaved> {
    let (machine, workspace) = (situation.machine(), situation.workspace());
    let targets = Reach { machine, workspace, judge: situation.judge() }.targets(&assessment.parts, edits_in_place);
    Loss::of(Surroundings { machine, workspace, home }, &targets, limit(&situation.config().saved))
}

/// In bytes, for one call.
fn limit(config: &SavedConfig) -> u64 {
    config.max_call_mib.min(config.max_store_mib).saturating_mul(1 << 20)
}

/// Opens a regular file to read, without following a last symlink or waiting for a pipe's writer.
pub fn open_regular(path: &Path) -> io::Result<File> {
    let irregular = || io::Error::new(ErrorKind::InvalidInput, "it is not a regular file");
    // Merely opening a device or a pipe can have effects.
    if !fs::symlink_metadata(path)?.is_file() {
        return Err(irregular());
    }
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, rustix::fs::Mode::empty())?);
    if file.metadata()?.is_file() { Ok(file) } else { Err(irregular()) }
}
