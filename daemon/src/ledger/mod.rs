//! The log, and the present state that follows from it. The two change together or not at all.

mod case;
mod state;

use std::sync::OnceLock;

use anyhow::{Context, bail};
use approvald_core::Home;
use approvald_log::{Log, Reader, Sealer, Stored};
use approvald_schema::Time;
use approvald_schema::record::Body;
use approvald_schema::statement::{self, Decision, Statement};
use parking_lot::Mutex;
use tokio::sync::watch;

pub use self::case::{Answer, Case, HeldGrant, Likeness};
pub use self::state::State;

/// After this many records, those that no longer bear on the state are marked so that a start can skip them.
const TIDY_EVERY: usize = 256;

pub struct Ledger {
    books: Mutex<Tx>,
    version: watch::Sender<u64>,
    halted: OnceLock<String>,
}

/// The log and the state inside a transaction. Each append shows in both at once.
pub struct Tx {
    log: Log,
    state: State,
    appended: usize,
    untidy: usize,
}

impl Ledger {
    pub fn open(home: &Home) -> anyhow::Result<Self> {
        let log = Log::open(&home.database(), &home.keys())?;
        let state = State::replay(&log).with_context(|| format!("cannot read {}", home.database().display()))?;
        let books = Mutex::new(Tx { log, state, appended: 0, untidy: TIDY_EVERY });
        Ok(Self { books, version: watch::Sender::new(0), halted: OnceLock::new() })
    }

    /// Waits for any write in progress, so keep it off the path of routine calls. It cannot be nested.
    pub fn read<T>(&self, look: impl FnOnce(&Reader, &State) -> T) -> T {
        let books = self.books.lock();
        look(&books.log, &books.state)
    }

    /// One transaction, durable by the time this returns. After an error nothing has changed.
    pub fn write<T>(&self, change: impl FnOnce(&mut Tx) -> anyhow::Result<T>) -> anyhow::Result<T> {
        if let Some(reason) = self.halted() {
            bail!("{reason}");
        }
        let mut books = self.books.lock();
        let result = change(&mut books).and_then(|value| books.commit().map(|()| value));
        if std::mem::take(&mut books.appended) > 0 {
            if result.is_ok() {
                self.touch();
            } else if let Err(error) = books.rollback() {
                self.halt(format!("the log failed and could not be read again ({error:#}); restart the daemon"));
            }
        }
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
        tracing::error!("{reason}");
        self.halted.get_or_init(|| reason);
        self.touch();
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

    pub fn append(&mut self, body: Body, sealer: Sealer) -> anyhow::Result<Stored> {
        self.appended += 1;
        let stored = self.log.append(body, sealer.contents)?;
        self.state.apply(&self.log, &stored)?;
        Ok(stored)
    }

    /// Appends a record that has no content beside it.
    pub fn note(&mut self, body: Body) -> anyhow::Result<Stored> {
        self.append(body, Sealer::default())
    }

    /// Erases the content of settled records older than `before`, and tells how many pieces went.
    pub fn erase(&mut self, before: Time) -> anyhow::Result<usize> {
        self.appended += 1;
        self.log.keep_live(&self.state.tidy())?;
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
            self.log.keep_live(&self.state.tidy())?;
            self.untidy = 0;
        }
        Ok(self.log.commit()?)
    }

    fn rollback(&mut self) -> anyhow::Result<()> {
        self.log.rollback()?;
        self.state = State::replay(&self.log)?;
        Ok(())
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
