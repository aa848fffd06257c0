//! While the person is away, gated calls park at once. That loosens nothing, so it takes no signature.

use std::path::PathBuf;

use approvald_core::Home;
use approvald_schema::Time;
use approvald_schema::wire::Away;
use parking_lot::Mutex;

use super::Broker;
use crate::store;

pub(super) struct Absence {
    file: PathBuf,
    away: Mutex<Option<Away>>,
}

impl Absence {
    pub fn open(home: &Home) -> Self {
        let file = home.dir().join("away.json");
        let away = store::load(&file).inspect_err(|error| tracing::warn!("{error:#}")).ok().flatten().flatten();
        Self { file, away: Mutex::new(away) }
    }

    fn set(&self, away: Option<Away>) -> anyhow::Result<()> {
        store::save(&self.file, &away)?;
        *self.away.lock() = away;
        Ok(())
    }
}

impl Broker {
    pub fn away(&self) -> Option<Away> {
        self.absence.away.lock().filter(|away| away.until.is_none_or(|until| Time::now() < until))
    }

    /// Also parks the calls that are held now.
    pub fn go_away(&self, until: Option<Time>) -> anyhow::Result<()> {
        anyhow::ensure!(until.is_none_or(|until| Time::now() < until), "that time has passed; check the clock");
        self.absence.set(Some(Away { since: self.away().map_or_else(Time::now, |away| away.since), until }))?;
        let held = self.desk.lock().take_all(|_| true);
        for waiter in held {
            let ruling = self.leave_unanswered(&waiter, true);
            _ = waiter.ruling.send(ruling);
        }
        self.ledger.touch();
        Ok(())
    }

    pub fn come_back(&self) -> anyhow::Result<()> {
        self.absence.set(None).map(|()| self.ledger.touch())
    }
}
