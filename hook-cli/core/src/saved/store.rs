//! The store on disk: `entries/ID.json`, and their content once each in `blobs/SHA256`. Hooks and the daemon write
//! to it under one file lock.

use std::collections::{HashMap, HashSet};
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use approvald_schema::config::SavedConfig;
use approvald_schema::hunk::{FileData, Mode};
use approvald_schema::{Digest, Time};
use sha2::{Digest as _, Sha256};

use super::Occasion;
use super::entry::{Cause, Committed, Entry, FolderId, RawPath, SavedFile, SavedFolder, SavedTip, VERSION};
use crate::Home;

/// How long a writer waits for another.
const PATIENCE: Duration = Duration::from_secs(15);

/// How often a writer looks for entries that have grown too old.
const SWEEP: Duration = Duration::from_secs(3600);

/// How many runs of one and the same call an entry remembers: the first, and the latest.
const MAX_RUNS: usize = 64;

#[derive(Clone, Debug)]
pub struct Store {
    dir: PathBuf,
    config: SavedConfig,
}

impl Store {
    pub fn new(home: &Home, config: SavedConfig) -> Self {
        Self { dir: home.saved(), config }
    }

    /// Starts an entry. Nothing of it is listed before [`Saving::finish`].
    pub fn begin(&self, cause: Cause, worktree: &Path, command: String) -> io::Result<Saving<'_>> {
        let entry = Entry {
            v: VERSION,
            id: Digest::default(),
            time: Time::default(),
            cause,
            worktree: RawPath(worktree.into()),
            command,
            files: Vec::new(),
            tips: Vec::new(),
            folders: Vec::new(),
            committed: Vec::new(),
            worktree_id: FolderId::of(worktree),
            agent: None,
            ran: Vec::new(),
        };
        let lock = self.lock().map_err(|error| about(&self.dir, &error))?;
        Ok(Saving { store: self, lock, entry, added: 0, runs: false, folders: HashSet::new() })
    }

    /// Drops what has grown too old, which otherwise happens only when something is saved.
    pub fn expire(&self) -> io::Result<()> {
        if self.dir.is_dir() { self.lock().and_then(|_lock| self.sweep(Digest::default())).map(drop) } else { Ok(()) }
    }

    /// Those with content, newest first.
    pub fn entries(&self) -> io::Result<Vec<Entry>> {
        Ok(self.all_entries()?.into_iter().filter(Entry::has_content).collect())
    }

    /// Also those that only note what git has.
    pub fn all_entries(&self) -> io::Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for path in self.names("entries")? {
            match fs::read(&path) {
                // An entry that a power cut left empty holds nothing to list.
                Ok(bytes) => entries.extend(serde_json::from_slice::<Entry>(&bytes)),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Err(about(&path, &error)),
            }
        }
        entries.sort_by_key(|entry| std::cmp::Reverse((entry.time, entry.id)));
        Ok(entries)
    }

    pub fn load(&self, blob: Digest) -> io::Result<Vec<u8>> {
        let path = self.blob(blob);
        let bytes = fs::read(&path).map_err(|error| about(&path, &error))?;
        if Digest::of(&bytes) != blob {
            return Err(about(&path, &io::Error::new(ErrorKind::InvalidData, "the saved copy is damaged")));
        }
        Ok(bytes)
    }

    fn blob(&self, digest: Digest) -> PathBuf {
        self.dir.join(format!("blobs/{digest}"))
    }

    fn entry(&self, id: Digest) -> PathBuf {
        self.dir.join(format!("entries/{id}.json"))
    }

    fn names(&self, folder: &str) -> io::Result<Vec<PathBuf>> {
        match fs::read_dir(self.dir.join(folder)) {
            Ok(names) => names.map(|name| Ok(name?.path())).collect(),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            Err(error) => Err(about(&self.dir, &error)),
        }
    }

    fn lock(&self) -> io::Result<File> {
        for folder in ["blobs", "entries"] {
            DirBuilder::new().recursive(true).mode(0o700).create(self.dir.join(folder))?;
        }
        let lock = private().read(true).truncate(false).open(self.dir.join("lock"))?;
        let deadline = Instant::now() + PATIENCE;
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(lock),
                Err(fs::TryLockError::Error(error)) => return Err(error),
                Err(_) if Instant::now() > deadline => return Err(io::Error::other("another process holds its lock")),
                Err(_) => std::thread::sleep(Duration::from_millis(2)),
            }
        }
    }

    fn capacity(&self) -> u64 {
        self.config.max_store_mib.saturating_mul(1 << 20)
    }

    /// Drops the entries that are too old or do not fit, never `newest`, and returns the size of what stays.
    fn sweep(&self, newest: Digest) -> io::Result<u64> {
        let mut unused = HashMap::new();
        for path in self.names("blobs")? {
            unused.insert(path.clone(), fs::symlink_metadata(path)?.len());
        }
        let mut entries = self.all_entries()?;
        entries.sort_by_key(|entry| entry.id != newest);
        // With a tenth to spare, a full store is not swept at every save.
        let room = self.capacity() / 10 * 9;
        let (mut used, mut full) = (0, false);
        for entry in entries {
            let fresh = |blob| unused.remove_entry(&self.blob(blob));
            let own: Vec<(PathBuf, u64)> = entry.blobs().filter_map(fresh).collect();
            let size = fs::metadata(self.entry(entry.id))?.len() + own.iter().map(|(_, size)| size).sum::<u64>();
            full |= used + size > room && entry.id != newest;
            if entry.id != newest && (full || Time::now().since(entry.time) > self.config.keep.0) {
                fs::remove_file(self.entry(entry.id))?;
                unused.extend(own);
            } else {
                used += size;
            }
        }
        unused.keys().try_for_each(fs::remove_file)?;
        Ok(used)
    }
}

/// An entry in the making.
pub struct Saving<'a> {
    store: &'a Store,
    /// Holds the store's size and the time of its last sweep.
    lock: File,
    entry: Entry,
    added: u64,
    runs: bool,
    /// Those that the entry has.
    folders: HashSet<PathBuf>,
}

impl Saving<'_> {
    /// Saves the file or symlink at `path`, if there is one, and returns the digest of what it held.
    pub fn file(&mut self, path: &Path, secret: bool) -> io::Result<Option<Digest>> {
        let mut copy = || match fs::symlink_metadata(path)? {
            found if found.is_symlink() => {
                self.add(path, Mode::SYMLINK, fs::read_link(path)?.as_os_str().as_bytes(), secret, false).map(Some)
            }
            found if found.is_file() => {
                self.add(path, Mode(found.mode()), super::open_regular(path)?, secret, false).map(Some)
            }
            _ => Ok(None),
        };
        match copy() {
            Err(_) if fs::symlink_metadata(path).is_err_and(|error| is_absent(&error)) => Ok(None),
            other => other.map_err(|error| about(path, &error)),
        }
    }

    /// Saves what `path` once held, or was meant to.
    pub fn content(&mut self, path: &Path, mode: Mode, content: impl Read, secret: bool) -> io::Result<()> {
        self.add(path, mode, content, secret, false).map(drop)
    }

    /// Like [`Self::file`], for one that the call may leave alone. It is no error if that fails.
    pub(super) fn guess(&mut self, path: &Path, secret: bool) {
        if let (Ok(Some(_)), Some(file)) = (self.file(path, secret), self.entry.files.last_mut()) {
            file.guessed = true;
        }
    }

    pub(super) fn folder(&mut self, path: &Path, empty: bool) {
        if self.folders.insert(path.into())
            && let Some(found) = fs::symlink_metadata(path).ok().filter(fs::Metadata::is_dir)
        {
            self.entry.folders.push(SavedFolder { path: RawPath(path.into()), mode: Mode(found.mode()), empty });
        }
    }

    pub(super) fn committed(&mut self, committed: Vec<Committed>) {
        self.entry.committed = committed;
    }

    pub(super) fn occasion(&mut self, occasion: Occasion) {
        (self.entry.agent, self.runs) = (occasion.agent.cloned(), occasion.runs);
    }

    pub(super) fn staged(&mut self, path: &Path, data: &FileData, secret: bool) -> io::Result<()> {
        self.add(path, data.mode, data.bytes.as_slice(), secret, true).map(drop)
    }

    pub(super) fn tip(&mut self, tip: SavedTip) {
        self.entry.tips.push(tip);
    }

    fn add(&mut self, path: &Path, mode: Mode, content: impl Read, secret: bool, staged: bool) -> io::Result<Digest> {
        let (blob, size) = self.blob(content)?;
        let guessed = false;
        self.entry.files.push(SavedFile { path: RawPath(path.into()), mode, size, blob, secret, staged, guessed });
        let levels = path.strip_prefix(&self.entry.worktree.0).map_or(0, |inside| inside.iter().count());
        path.ancestors().take(levels).skip(1).for_each(|dir| self.folder(dir, false));
        Ok(blob)
    }

    /// Copies, never links: a call that overwrites a file in place would change a link too.
    pub(super) fn blob(&mut self, mut content: impl Read) -> io::Result<(Digest, u64)> {
        let (mut draft, mut hasher, mut size) = (self.draft()?, Sha256::new(), 0);
        let mut buffer = vec![0; 1 << 16];
        while let read @ 1.. = content.read(&mut buffer)? {
            hasher.update(&buffer[..read]);
            draft.write_all(&buffer[..read])?;
            size += read as u64;
        }
        let digest = Digest(hasher.finalize().into());
        let path = self.store.blob(digest);
        if fs::metadata(&path).is_ok_and(|known| known.len() == size) {
            fs::remove_file(self.draft_path())?;
        } else {
            fs::rename(self.draft_path(), path)?;
            self.added += size;
        }
        Ok((digest, size))
    }

    fn draft_path(&self) -> PathBuf {
        self.store.dir.join("draft")
    }

    fn draft(&self) -> io::Result<File> {
        private().truncate(true).open(self.draft_path())
    }

    /// Returns the entry's id, unless it is empty. What approvald itself displaces is on the disk by then; before
    /// a call, flushing is left to the system, so that `rm` stays quick.
    pub fn finish(mut self) -> io::Result<Option<Digest>> {
        if !self.entry.has_content() && self.entry.committed.is_empty() {
            return Ok(None);
        }
        let id = Digest::of(serde_json::to_vec(&self.entry)?);
        (self.entry.id, self.entry.time) = (id, Time::now());
        self.entry.ran = self.runs_so_far();
        let text = serde_json::to_vec(&self.entry)?;
        self.draft()?.write_all(&text)?;
        fs::rename(self.draft_path(), self.store.entry(id))?;
        self.tally(self.added + text.len() as u64)?;
        if self.entry.cause != Cause::Discard {
            // No other repository's save waits for this one's disk.
            self.lock.unlock()?;
            let rest = [self.store.entry(id), self.store.dir.join("blobs"), self.store.dir.join("entries")];
            let mut paths = self.entry.blobs().map(|blob| self.store.blob(blob)).chain(rest);
            paths.try_for_each(|path| File::open(path)?.sync_all())?;
        }
        Ok(Some(id))
    }

    fn runs_so_far(&self) -> Vec<Time> {
        let earlier = fs::read(self.store.entry(self.entry.id)).ok();
        let earlier = earlier.and_then(|bytes| serde_json::from_slice::<Entry>(&bytes).ok());
        let mut runs = earlier.map(|entry| entry.ran).unwrap_or_default();
        runs.extend(self.runs.then_some(self.entry.time));
        if runs.len() > MAX_RUNS {
            runs.remove(1);
        }
        runs
    }

    fn tally(&self, added: u64) -> io::Result<()> {
        let mut tally = [[0; 8]; 2];
        _ = self.lock.read_exact_at(tally.as_flattened_mut(), 0);
        let [size, mut swept] = tally.map(u64::from_be_bytes);
        let (mut size, now) = (size.saturating_add(added), self.entry.time.0);
        let due = u128::from(now.abs_diff(swept)) > SWEEP.min(self.store.config.keep.0).as_millis();
        if due || size > self.store.capacity() {
            (size, swept) = (self.store.sweep(self.entry.id)?, now);
        }
        self.lock.write_all_at([size, swept].map(u64::to_be_bytes).as_flattened(), 0)
    }
}

fn private() -> fs::OpenOptions {
    let mut options = File::options();
    options.write(true).create(true).mode(0o600);
    options
}

pub(super) fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

pub(super) fn about(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
