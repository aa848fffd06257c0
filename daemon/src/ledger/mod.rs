//! The log, and the present state that follows from it. The two change together or not at all.
//!
//! Writers take turns, since each record names the one before. A reader waits for no writer and no fsync: it gets the
//! state as of the last commit, and a connection of its own.

mod binding;
mod masking;
mod quorum;
mod state;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, bail};
use approvald_core::Home;
use approvald_log::{Log, Reader, Sealer, Stored};
use approvald_schema::event::Agent;
use approvald_schema::progress::{Progress, Step};
use approvald_schema::record::Body;
use approvald_schema::request::{Close, Closing};
use approvald_schema::statement::{self, Decision, Statement};
use approvald_schema::{Digest, Time};
use parking_lot::Mutex;
use tokio::sync::watch;

pub use self::binding::Binding;
use self::state::Keep;
pub use self::state::State;
pub use approvald_log::cases::{Answer, Case, Closure, HeldGrant};

/// After this many records, those that no longer bear on the state are marked so that a start can skip them.
const TIDY_EVERY: usize = 256;

/// How many readers' connections are kept open between reads.
const IDLE_READERS: usize = 2;

pub struct Ledger {
    database: PathBuf,
    writer: Mutex<Tx>,
    committed: Mutex<Arc<State>>,
    idle_readers: Mutex<Vec<Reader>>,
    version: watch::Sender<u64>,
    halted: OnceLock<String>,
}

/// The log and the state inside a transaction. Each append shows in both at once.
pub struct Tx {
    log: Log,
    /// Shared with the readers until the first append.
    state: Arc<State>,
    appended: usize,
    untidy: usize,
}

impl Ledger {
    pub fn open(home: &Home) -> anyhow::Result<Self> {
        let database = home.database();
        let log = Log::open(&database, &home.keys())?;
        let state = Arc::new(State::replay(&log).with_context(|| format!("cannot read {}", database.display()))?);
        Ok(Self {
            idle_readers: Mutex::new(vec![Reader::open(&database)?]),
            committed: Mutex::new(Arc::clone(&state)),
            writer: Mutex::new(Tx { log, state, appended: 0, untidy: TIDY_EVERY }),
            version: watch::Sender::new(0),
            halted: OnceLock::new(),
            database,
        })
    }

    /// As of the last commit.
    pub fn state(&self) -> Arc<State> {
        Arc::clone(&self.committed.lock())
    }

    /// Any request of this log, with all that has come of it.
    pub fn case(&self, request: Digest) -> anyhow::Result<Case> {
        let case = self.read(|log, state| match state.cases.get(&request) {
            Some(case) => Ok(Some(case.clone())),
            None => log.whole_case(request),
        });
        case?.with_context(|| format!("this log has no request {}", request.short()))
    }

    /// The log holds all that the state names, and perhaps later records too.
    pub fn read<T>(&self, look: impl FnOnce(&Reader, &State) -> T) -> T {
        let state = self.state();
        let idle = self.idle_readers.lock().pop();
        let Some(reader) = idle.or_else(|| Reader::open(&self.database).ok()) else {
            // Out of descriptors, as a rule. The writer's connection is always there.
            return look(&self.writer.lock().log, &state);
        };
        let result = look(&reader, &state);
        let mut idle = self.idle_readers.lock();
        if idle.len() < IDLE_READERS {
            idle.push(reader);
        }
        result
    }

    /// One transaction, durable by the time this returns. After an error nothing has changed. Every other writer waits
    /// for `change`, so it must not run git or walk a tree, and it cannot be nested.
    pub fn write<T>(&self, change: impl FnOnce(&mut Tx) -> anyhow::Result<T>) -> anyhow::Result<T> {
        self.write_then(change, |value| value)
    }

    /// As [`Self::write`]. `then` runs once that is durable, and before the next transaction starts.
    pub fn write_then<T, U>(
        &self,
        change: impl FnOnce(&mut Tx) -> anyhow::Result<T>,
        then: impl FnOnce(T) -> U,
    ) -> anyhow::Result<U> {
        if let Some(reason) = self.halted() {
            bail!("{reason}");
        }
        let mut tx = self.writer.lock();
        let result = change(&mut tx).and_then(|value| tx.commit().map(|()| value));
        if std::mem::take(&mut tx.appended) == 0 {
            return result.map(then);
        }
        if result.is_err() {
            tx.state = self.state();
            if let Err(error) = tx.log.rollback() {
                self.halt(format!("the log failed and could not be read again ({error}); restart the daemon"));
            }
            return result.map(then);
        }
        *self.committed.lock() = Arc::clone(&tx.state);
        let result = result.map(then);
        self.touch();
        result
    }

    /// A transaction of one record.
    pub fn append(&self, body: Body, sealer: Sealer) -> anyhow::Result<Stored> {
        self.write(|tx| tx.append(body, sealer))
    }

    /// Moves on whenever something that a person could be looking at has changed.
    pub fn changes(&self) -> watch::Receiver<u64> {
        self.version.subscribe()
    }

    /// Announces a change that is not in the log, such as an agent giving up its wait.
    pub fn touch(&self) {
        self.version.send_modify(|version| *version += 1);
    }

    /// Refuses every write from now on, and so every grant. `reason` says how to go on.
    pub fn halt(&self, reason: String) {
        if self.halted.set(reason.clone()).is_ok() {
            tracing::error!("{reason}");
            self.touch();
        }
    }

    pub fn halted(&self) -> Option<&str> {
        self.halted.get().map(String::as_str)
    }
}

impl Tx {
    pub fn log(&self) -> &Reader {
        &self.log
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    /// On a machine that is in a team, a request is followed by its quorum.
    pub fn append(&mut self, body: Body, sealer: Sealer) -> anyhow::Result<Stored> {
        self.appended += 1;
        let stored = self.log.append(body, sealer.contents)?;
        Arc::make_mut(&mut self.state).apply(&self.log, &stored)?;
        if matches!(stored.record.body, Body::Request(_)) && self.state.roster.membership().joined().is_some() {
            self.set_quorum(stored.hash)?;
        }
        Ok(stored)
    }

    /// Appends a record that has no content beside it.
    pub fn note(&mut self, body: Body) -> anyhow::Result<Stored> {
        self.append(body, Sealer::default())
    }

    /// Records a step in what becomes of a request.
    pub fn progress(&mut self, request: Digest, step: Step) -> anyhow::Result<()> {
        self.note(Body::Progress(Progress { request, step })).map(drop)
    }

    /// Ends a request with no answer, and tells whether it was open. One that has been answered is the person's.
    pub fn close(&mut self, request: Digest, closure: Closure) -> anyhow::Result<bool> {
        if !self.state.is_open(&request) {
            return Ok(false);
        }
        let (why, detail) = match closure {
            Closure::Stale => (Closing::Stale, None),
            Closure::Superseded { by } => (Closing::Stale, Some(Step::Superseded { by })),
            Closure::Withdrawn => (Closing::Withdrawn, None),
            Closure::Covered => (Closing::Withdrawn, Some(Step::Covered)),
        };
        self.note(Body::Close(Close { request, why }))?;
        detail.map_or(Ok(()), |step| self.progress(request, step))?;
        Ok(true)
    }

    /// Closes `old`, whose agents now wait for the request `by`.
    pub fn supersede(&mut self, old: Digest, by: Digest) -> anyhow::Result<()> {
        let askers: Vec<Agent> = self.state.cases.get(&old).into_iter().flat_map(Case::askers).cloned().collect();
        if self.close(old, Closure::Superseded { by })? {
            askers.iter().try_for_each(|agent| self.join(by, agent))?;
        }
        Ok(())
    }

    /// Records that this agent has made the request's call too, unless that is known.
    pub fn join(&mut self, request: Digest, agent: &Agent) -> anyhow::Result<()> {
        let is_new = self.state.cases.get(&request).is_some_and(|case| !case.was_asked_by(&agent.session));
        if is_new { self.progress(request, Step::Joined { agent: agent.clone() }) } else { Ok(()) }
    }

    /// Records that one of the sessions that asked has heard the outcome, unless that is known.
    pub fn told(&mut self, request: Digest, session: &str) -> anyhow::Result<()> {
        let is_new = self.state.cases.get(&request).is_some_and(|it| it.was_asked_by(session) && !it.has_told(session));
        if is_new { self.progress(request, Step::Told { session: session.to_owned() }) } else { Ok(()) }
    }

    /// Erases the content of settled records older than `before`, and tells how many pieces went.
    pub fn erase(&mut self, before: Time) -> anyhow::Result<usize> {
        self.appended += 1;
        self.log.keep_live(&Arc::make_mut(&mut self.state).tidy(Keep::Effects))?;
        let count = self.log.erasable(before)?.len();
        if count > 0 {
            self.note(Body::Erase { before })?;
        }
        Ok(count)
    }

    fn commit(&mut self) -> anyhow::Result<()> {
        if self.appended == 0 {
            return Ok(());
        }
        self.untidy += self.appended;
        if self.untidy >= TIDY_EVERY {
            self.log.keep_live(&Arc::make_mut(&mut self.state).tidy(Keep::EffectsAndNews))?;
            self.untidy = 0;
        }
        Ok(self.log.commit()?)
    }
}

/// The text of a statement over the log as it now is.
pub fn draft(log: &Reader, decisions: Vec<Decision>) -> anyhow::Result<String> {
    let (head, nonce) = (log.head()?, approvald_log::random()?);
    let approvald_statement = statement::VERSION;
    let statement =
        Statement { approvald_statement, log: log.id(), size: head.size, root: head.root, nonce, decisions };
    Ok(serde_json::to_string(&statement)?)
}
