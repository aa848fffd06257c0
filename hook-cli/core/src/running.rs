//! A journal of the calls that may be writing, from which a daemon that starts learns which are still running.
//!
//! The daemon adds to it, and so does a hook that waits for no answer or gets none. It is never synced, since a power
//! cut ends the calls too. A line that cannot be written or read costs one call its window after a restart, and must
//! not stop the call.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use approvald_schema::event::{Agent, EventKind};
use serde::{Deserialize, Serialize};

use crate::Home;
use crate::process::Process;

/// Past this many bytes the journal is cut down to the running calls, and to as many of the newest as fill half of it.
const MAX_BYTES: u64 = 512 << 10;

/// Which of an agent's calls are over.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// With `background`, the call goes on after its tool has returned.
    Call {
        key: String,
        background: bool,
    },
    Batch {
        keys: Vec<String>,
    },
    /// The agent or subagent has stopped.
    Turn {
        background_tasks: bool,
    },
    /// The session has ended, or its host has exited.
    Session,
}

impl Ending {
    pub fn of(event: &EventKind) -> Option<Self> {
        Some(match event {
            EventKind::After { key, background } => Self::Call { key: key.clone(), background: *background },
            EventKind::Moved { key, .. } => Self::Call { key: key.clone(), background: false },
            EventKind::BatchEnd { keys } => Self::Batch { keys: keys.clone() },
            EventKind::Stop { background_tasks } => Self::Turn { background_tasks: *background_tasks },
            EventKind::SessionEnd => Self::Session,
            EventKind::Before(_) | EventKind::Prompt(_) | EventKind::ConfigChange { .. } | EventKind::Other => {
                return None;
            }
        })
    }

    /// If it says that the tool with this key has returned, whether the call goes on in the background.
    pub fn returns(&self, key: &str) -> Option<bool> {
        match self {
            Self::Call { key: returned, background } if returned == key => Some(*background),
            _ => None,
        }
    }

    /// Whether, coming from `by`, it ends the call `key` that `caller` made in the same session.
    pub fn ends(&self, by: &Agent, caller: &Agent, key: &str, in_background: bool) -> bool {
        match self {
            Self::Call { .. } => self.returns(key) == Some(false) && !in_background,
            Self::Batch { keys } => keys.iter().any(|ended| ended == key) && !in_background,
            // A subagent's background commands outlive it, and only the agent itself lists them all.
            Self::Turn { background_tasks } => {
                (by.subagent.is_none() && !background_tasks) || (caller.subagent == by.subagent && !in_background)
            }
            Self::Session => true,
        }
    }
}

/// A call that has been let through.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Running {
    pub agent: Agent,
    pub key: String,
    pub background: bool,
    pub workspace: PathBuf,
    pub host: Process,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    Began(Running),
    Ended(Agent, Ending),
}

pub struct Journal(Option<File>);

impl Journal {
    pub fn open(home: &Home) -> Self {
        let path = home.state().join("running.jsonl");
        Self(File::options().read(true).append(true).create(true).mode(0o600).open(path).ok())
    }

    pub fn began(&self, call: Running) {
        _ = self.add(&Line::Began(call));
    }

    /// For a call that the daemon is about to hear of. Cutting the journal down is left to the daemon.
    pub fn began_unawaited(&self, call: Running) {
        _ = self.append(&Line::Began(call));
    }

    pub fn ended(&self, agent: &Agent, ending: &Ending) {
        _ = self.add(&Line::Ended(agent.clone(), ending.clone()));
    }

    /// The calls that have not ended and whose host is alive, oldest first.
    pub fn running(&self) -> Vec<Running> {
        let (mut text, mut calls) = (Vec::new(), Vec::<Running>::new());
        if let Some(mut file) = self.0.as_ref() {
            _ = file.rewind().and_then(|()| file.read_to_end(&mut text));
        }
        for line in text.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()) {
            match line {
                Line::Began(call) => {
                    // The hook and the daemon may both have noted it.
                    calls.retain(|known| (&known.agent, &known.key) != (&call.agent, &call.key));
                    calls.push(call);
                }
                Line::Ended(by, ending) => calls.retain_mut(|call| {
                    call.agent.session != by.session || {
                        call.background |= ending.returns(&call.key) == Some(true);
                        !ending.ends(&by, &call.agent, &call.key, call.background)
                    }
                }),
            }
        }
        calls.retain(|call| call.host.is_alive());
        calls
    }

    fn append(&self, line: &Line) -> io::Result<&File> {
        let mut file = self.0.as_ref().ok_or(io::ErrorKind::NotFound)?;
        file.write_all(&encode(line)?).map(|()| file)
    }

    fn add(&self, line: &Line) -> io::Result<()> {
        let mut file = self.append(line)?;
        if file.stream_position()? <= MAX_BYTES {
            return Ok(());
        }
        let mut lines = Vec::new();
        let mut room = MAX_BYTES / 2;
        for call in self.running().into_iter().rev() {
            let line = encode(&Line::Began(call))?;
            if let Some(left) = room.checked_sub(line.len() as u64) {
                room = left;
                lines.push(line);
            }
        }
        lines.reverse();
        file.set_len(0)?;
        file.write_all(&lines.concat())
    }
}

/// The line end comes first, so that a line cut short by a full disk spoils no other.
fn encode(line: &Line) -> serde_json::Result<Vec<u8>> {
    let mut bytes = vec![b'\n'];
    serde_json::to_writer(&mut bytes, line).map(|()| bytes)
}

#[cfg(test)]
mod tests {
    use approvald_schema::event::Host;

    use super::*;

    fn journal() -> (tempfile::TempDir, Journal) {
        let dir = tempfile::tempdir().unwrap();
        let home = Home::new(dir.path());
        std::fs::create_dir(home.state()).unwrap();
        (dir, Journal::open(&home))
    }

    fn call(session: &str, key: &str) -> Running {
        Running {
            agent: Agent { host: Host::Claude, session: session.into(), subagent: None, agent_type: None },
            key: key.into(),
            background: false,
            workspace: "/project".into(),
            host: Process::find(std::process::id()).unwrap(),
        }
    }

    fn keys(journal: &Journal) -> Vec<String> {
        journal.running().into_iter().map(|call| call.key).collect()
    }

    #[test]
    fn a_call_runs_until_its_own_end_or_its_hosts() {
        let (_dir, journal) = journal();
        let (agent, mut orphan) = (call("a", "").agent, call("a", "orphan"));
        orphan.host.started += 1;
        for call in [call("a", "done"), call("a", "server"), call("a", "slow"), call("b", "done"), orphan] {
            journal.began(call);
        }
        journal.ended(&agent, &Ending::Call { key: "done".into(), background: false });
        journal.0.as_ref().unwrap().write_all(b"\n{\"began\":{\"ag").unwrap();
        journal.ended(&agent, &Ending::Call { key: "server".into(), background: true });
        assert_eq!(keys(&journal), ["server", "slow", "done"]);
        journal.ended(&agent, &Ending::Turn { background_tasks: true });
        assert_eq!(keys(&journal), ["server", "done"]);
        journal.ended(&agent, &Ending::Turn { background_tasks: false });
        assert_eq!(journal.running(), [call("b", "done")]);
    }

    #[test]
    fn it_stays_small_and_keeps_what_is_running() {
        let (_dir, journal) = journal();
        journal.began(call("a", "server"));
        journal.began(call("a", &"k".repeat(1 << 20)));
        for key in (0..5000).map(|n| n.to_string()) {
            journal.began(call("a", &key));
            journal.ended(&call("a", "").agent, &Ending::Call { key, background: false });
        }
        assert!(journal.0.as_ref().unwrap().metadata().unwrap().len() <= MAX_BYTES);
        assert_eq!(keys(&journal), ["server"]);
    }
}
