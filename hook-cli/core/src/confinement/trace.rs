//! What the wrapper says of a call while it runs. The tree guard reads it, so it holds across a restart of the daemon.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use approvald_schema::Digest;
use approvald_schema::confinement::Confinement;
use approvald_schema::wire::Touch;
use serde::{Deserialize, Serialize};

use super::{Ticket, folder, needs_leave, with_folder};
use crate::Home;
use crate::process::Process;
use crate::situation::Situation;

/// The daemon discards a trace with its window. One that is this old ended while no daemon ran.
const LIFETIME: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// The claimed ticket's file, with a line added for each note.
pub struct Trace(File);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Note {
    Began(Confinement),
    Writes(PathBuf),
    Diverted(Diversion),
}

/// A change that went to a private copy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Diversion {
    pub path: PathBuf,
    pub change: Touch,
    pub request: Option<Digest>,
}

/// A trace as it stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Traced {
    pub level: Confinement,
    /// The guarded files that the call was allowed to change, and the folders that it moved with such files in them.
    pub written: Vec<PathBuf>,
    pub diverted: Vec<Diversion>,
}

impl Traced {
    /// Whether the kernel kept the call from changing this file. The supervisor notes no write that is free in the
    /// call's `situation`, nor one to build output.
    pub fn rules_out(&self, situation: &Situation, path: &Path) -> bool {
        let judge = situation.judge();
        let place = judge.place(path);
        self.level == Confinement::Full
            && needs_leave(&place)
            && !place.is_generated()
            && !self.written.iter().any(|written| path.starts_with(written))
    }
}

impl Trace {
    /// Stands for the agent session in the trace of a run.
    pub const RUNS: &str = "\0runs";

    pub(super) fn from_ticket(home: &Home, ticket: &Ticket, file: &Path) -> io::Result<Self> {
        let path = path(home, &ticket.agent.session, &ticket.key);
        with_folder(&path, || fs::rename(file, &path))?;
        File::options().append(true).open(path).map(Self)
    }

    /// For the command of the `approvald run` with this process id.
    pub fn of_run(home: &Home, run: u32) -> io::Result<Self> {
        let key = Process::find(run).map(|run| Self::key_of_run(&run)).ok_or_else(|| io::Error::other("no run"))?;
        let path = path(home, Self::RUNS, &key);
        with_folder(&path, || File::options().append(true).create_new(true).open(&path)).map(Self)
    }

    pub fn key_of_run(run: &Process) -> String {
        format!("{}-{}", run.pid, run.started)
    }

    pub fn began(&self, level: Confinement) -> io::Result<()> {
        self.add(&Note::Began(level))
    }

    /// Call it before the write, and do not write if it fails: the change would pass for the person's.
    pub fn writes(&self, path: &Path) -> io::Result<()> {
        // JSON holds no other names, and a folder stands for all that is below it.
        let spellable = path.ancestors().find(|path| path.to_str().is_some()).unwrap_or(path);
        self.add(&Note::Writes(spellable.to_owned()))
    }

    pub fn diverted(&self, path: &Path, change: Touch, request: Option<Digest>) -> io::Result<()> {
        self.add(&Note::Diverted(Diversion { path: path.to_owned(), change, request }))
    }

    fn add(&self, note: &Note) -> io::Result<()> {
        let mut line = vec![b'\n'];
        serde_json::to_writer(&mut line, note)?;
        (&self.0).write_all(&line)
    }

    /// `None` unless the wrapper has started this call.
    pub fn read(home: &Home, session: &str, key: &str) -> Option<Traced> {
        let text = fs::read(path(home, session, key)).ok()?;
        let (mut level, mut written, mut diverted) = (None, Vec::new(), Vec::new());
        for line in text.split(|byte| *byte == b'\n').skip(1) {
            match serde_json::from_slice(line) {
                Ok(Note::Began(began)) => level = Some(began),
                Ok(Note::Writes(path)) => written.push(path),
                Ok(Note::Diverted(diversion)) => diverted.push(diversion),
                // The write that a half-written line announces has not begun.
                Err(_) => {}
            }
        }
        Some(Traced { level: level?, written, diverted })
    }

    pub fn discard(home: &Home, session: &str, key: &str) {
        _ = fs::remove_file(path(home, session, key));
    }

    /// Where a key is the digest of the input, an unconfined call could be taken for an earlier one.
    pub fn discard_all(home: &Home) {
        _ = fs::remove_dir_all(folder(home, "traces"));
    }

    pub fn clear_out(home: &Home) {
        for entry in fs::read_dir(folder(home, "traces")).into_iter().flatten().flatten() {
            let age = entry.metadata().and_then(|file| file.modified()).ok().and_then(|time| time.elapsed().ok());
            if age.is_some_and(|age| age > LIFETIME) {
                _ = fs::remove_file(entry.path());
            }
        }
    }
}

fn path(home: &Home, session: &str, key: &str) -> PathBuf {
    folder(home, "traces").join(Digest::of_parts(&[session.as_bytes(), b"\0", key.as_bytes()]).to_string())
}
