//! Follows the files that the guard has replaced, since a program that had one open goes on writing to it.

use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;
use approvald_core::saved::{Cause, RawPath};
use approvald_schema::hunk::Mode;
use serde::{Deserialize, Serialize};

use super::memory::{self, Fact, Memory};
use super::services::Services;
use super::snapshot::{Snapshot, Version};
use crate::worktrees::{self, Aside};

/// A program may have found the file by its name, and not yet have opened it.
const SHORTEST: Duration = Duration::from_secs(3);

/// How long a file is followed where the system cannot tell whether it is still open.
const UNSURE: Duration = Duration::from_secs(600);

/// The files that last only while they are open each take a descriptor.
const MAX_HELD: usize = 256;

/// What is remembered of one, under the name that it has now.
#[derive(Clone, Serialize, Deserialize)]
pub struct Origin {
    pub path: RawPath,
    pub worktree: String,
    pub secret: bool,
    /// What the store has of it.
    pub saved: Version,
    /// What a request about it shows.
    pub shown: Version,
}

impl Fact for Origin {
    const KIND: &'static str = "displaced";
}

struct Followed {
    name: PathBuf,
    aside: Aside,
    origin: Origin,
    since: Instant,
    next: Instant,
}

/// A file whose writer has finished with other content than was shown.
pub struct Late<'a> {
    pub path: &'a Path,
    pub shown: Version,
    pub now: &'a Snapshot,
}

#[derive(Default)]
pub struct Displaced(Vec<Followed>);

/// Where a replaced file with this name is kept.
pub fn place(services: &Services, name: &str) -> io::Result<PathBuf> {
    Ok(memory::make_private(memory::folder(&services.home)?.join("displaced"))?.join(name))
}

impl Displaced {
    pub fn load(memory: &Memory) -> Result<Self> {
        let followed =
            memory.all()?.into_iter().map(|(name, origin)| Followed::new(Aside::Moved(name.clone()), name, origin));
        Ok(Self(followed.collect()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn follow(&mut self, memory: &Memory, name: PathBuf, aside: Aside, origin: Origin) -> Result<()> {
        let mut followed = Followed::new(aside, name, origin);
        self.0.retain(|known| known.name != followed.name);
        if matches!(followed.aside, Aside::Moved(_)) {
            memory.put(&followed.name, &followed.origin)?;
        } else if self.0.len() >= MAX_HELD && followed.is_finished_as_shown() {
            return Ok(());
        }
        followed.next = Instant::now() + followed.pause();
        self.0.push(followed);
        Ok(())
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.0.iter().map(|followed| followed.next).min()
    }

    /// Whether the content that a request shows for `path` was caught while it was being written.
    pub fn has_outgrown(&self, path: &Path, shown: Version) -> bool {
        let mut about =
            self.0.iter().filter(|followed| followed.origin.path.0 == path && followed.origin.shown == shown);
        about.any(|followed| !followed.is_finished_as_shown())
    }

    /// Saves what has arrived, and lets go of the files that nobody is writing. `show` puts late content to the
    /// person, and says whether that is done with. With `all`, no file waits for its turn.
    pub fn review(
        &mut self,
        services: &Services,
        all: bool,
        mut show: impl FnMut(Late<'_>) -> Result<bool>,
    ) -> Vec<(PathBuf, Option<Origin>)> {
        let (now, mut changes) = (Instant::now(), Vec::new());
        for mut followed in self.0.extract_if(.., |followed| all || followed.next <= now).collect::<Vec<_>>() {
            let was = (followed.origin.saved, followed.origin.shown);
            let is_done = followed.review(services, &mut show).unwrap_or_else(|error| {
                tracing::warn!("cannot save what was written late to {}: {error:#}", followed.origin.path.0.display());
                error.downcast_ref::<io::Error>().is_some() && followed.aside.open().is_err()
            });
            if is_done {
                changes.push((followed.name, None));
                followed.aside.discard();
                continue;
            }
            if was != (followed.origin.saved, followed.origin.shown) && matches!(followed.aside, Aside::Moved(_)) {
                changes.push((followed.name.clone(), Some(followed.origin.clone())));
            }
            followed.next = Instant::now() + followed.pause();
            self.0.push(followed);
        }
        changes
    }
}

impl Followed {
    fn new(aside: Aside, name: PathBuf, origin: Origin) -> Self {
        Self { name, aside, origin, since: Instant::now(), next: Instant::now() }
    }

    /// The looks thin out, so that a file which is written for hours does not fill the store.
    fn pause(&self) -> Duration {
        (self.since.elapsed() / 2).clamp(Duration::from_millis(200), Duration::from_secs(30))
    }

    /// A file too large to read is known by its size alone.
    fn read(&self) -> io::Result<Snapshot> {
        match worktrees::read_open(self.aside.open()?) {
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge => {
                let size = self.aside.open()?.metadata()?.len();
                Ok(Snapshot { version: Version { size, ..self.origin.shown }, data: None })
            }
            data => Ok(Snapshot::from(data?).for_keeping(&self.origin.path.0)),
        }
    }

    fn is_finished_as_shown(&self) -> bool {
        self.aside.is_being_written() != Some(true) && self.read().is_ok_and(|now| now.version == self.origin.shown)
    }

    /// Returns whether it can be let go.
    fn review(&mut self, services: &Services, show: &mut impl FnMut(Late<'_>) -> Result<bool>) -> Result<bool> {
        // In this order, what is read is final if nobody was writing.
        let (being_written, now) = (self.aside.is_being_written(), self.read()?);
        if now.version != self.origin.saved {
            self.save(services)?;
            self.origin.saved = now.version;
        }
        if being_written == Some(true) {
            return Ok(false);
        }
        let Origin { path, shown, .. } = &self.origin;
        if now.version != *shown && show(Late { path: &path.0, shown: *shown, now: &now })? {
            self.origin.shown = now.version;
        }
        let long_enough = if being_written.is_some() { SHORTEST } else { UNSURE };
        Ok(self.origin.shown == now.version && self.since.elapsed() >= long_enough)
    }

    fn save(&self, services: &Services) -> io::Result<()> {
        let (Origin { path, worktree, secret, .. }, store, file) = (&self.origin, services.store(), self.aside.open()?);
        let found = file.metadata()?;
        let what = "a write to a file that approvald had just replaced".to_owned();
        let mut saving = store.begin(Cause::Replaced, Path::new(worktree), what)?;
        saving.content(&path.0, Mode(found.mode()), file.take(found.len()), *secret)?;
        saving.finish().map(drop)
    }
}
