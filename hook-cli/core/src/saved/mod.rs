//! The store of work that would otherwise be lost, and what the hook puts there before a call.

mod entry;
mod loss;
mod store;
#[cfg(test)]
mod tests;
mod tips;

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;

use approvald_schema::assessment::Assessment;
use approvald_schema::call::{Action, Call};
use approvald_schema::config::SavedConfig;
use rustix::fs::OFlags;

pub use self::entry::{Cause, Entry, RawPath, SavedFile, SavedTip};
use self::loss::Loss;
pub use self::store::{Saving, Store};
use crate::situation::Situation;
use crate::{Home, RealMachine};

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

/// Saves what the call would destroy. Costs nothing for a call that destroys nothing.
pub fn before(home: &Home, situation: &Situation, call: &Call, assessment: &Assessment) -> Result<(), Unsaved> {
    let saver = Saver {
        home,
        machine: situation.machine(),
        workspace: situation.workspace(),
        config: &situation.config().saved,
        is_secret: &|path| situation.is_secret(path),
    };
    saver.save(call, assessment)
}

/// Whether what the call would destroy is within the limits of a save. Nothing is written.
pub fn fits(situation: &Situation, assessment: &Assessment) -> Result<(), Unsaved> {
    Loss::of(situation.machine(), situation.workspace(), assessment, limit(&situation.config().saved)).map(drop)
}

/// In bytes, for one call.
fn limit(config: &SavedConfig) -> u64 {
    config.max_call_mib.min(config.max_store_mib).saturating_mul(1 << 20)
}

struct Saver<'a> {
    home: &'a Home,
    machine: &'a RealMachine,
    workspace: &'a Path,
    config: &'a SavedConfig,
    is_secret: &'a dyn Fn(&Path) -> bool,
}

impl Saver<'_> {
    fn save(&self, call: &Call, assessment: &Assessment) -> Result<(), Unsaved> {
        let limit = limit(self.config);
        let loss = Loss::of(self.machine, self.workspace, assessment, limit)?;
        let tips = tips::at_risk(self.machine, assessment);
        if loss.files.is_empty() && loss.staged.is_empty() && tips.is_empty() {
            return Ok(());
        }
        let command = match &call.action {
            Action::Shell { command } => command.chars().take(MAX_COMMAND).collect(),
            _ => call.tool.clone(),
        };
        let store = Store::new(self.home, self.config.clone());
        let mut saving = store.begin(Cause::Discard, self.workspace, command)?;
        for path in &loss.files {
            saving.file(path, (self.is_secret)(path))?;
        }
        for (path, data) in &loss.staged {
            saving.staged(path, data, (self.is_secret)(path))?;
        }
        let kept = tips.into_iter().try_for_each(|tip| tip.save(self.machine, &mut saving, limit));
        saving.finish()?;
        kept
    }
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
