//! A machine's side of a team: the hub's protocol, a client for it, and the daemon's link to it.
//!
//! The hub is a mailbox. Nothing that comes from it is believed: the broker verifies each roster and vote, and a
//! colleague's card is checked against what a signature on it binds.

mod client;
mod colleagues;
mod dossier;
mod link;
mod outbox;
pub mod protocol;
mod token;

use std::path::PathBuf;
use std::time::Duration;

use approvald_core::Home;
use approvald_schema::statement::Decision;
use approvald_schema::team::{Act, STATEMENT_FORMAT, TeamStatement};
use approvald_schema::{Digest, Time};
use serde::{Deserialize, Serialize};

pub use self::client::{Address, Client, Credential, Refusal};
pub use self::link::Link;
pub use self::token::Token;
use crate::card::Asked;
use crate::store;

/// How long a signature waits for the others of its quorum, unless its signer says otherwise.
pub const VOTE_LIFETIME: Duration = Duration::from_secs(24 * 3600);

/// For a statement that is used as soon as it is signed. It allows for clocks that differ.
pub const AT_ONCE: Duration = Duration::from_secs(600);

/// How a joined machine reaches its hub.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Account {
    pub hub: Address,
    pub team: Digest,
    pub log: Digest,
    pub secret: Digest,
}

impl Account {
    pub fn file(home: &Home) -> PathBuf {
        home.keys().join("team.json")
    }

    pub fn load(home: &Home) -> anyhow::Result<Option<Self>> {
        store::load(&Self::file(home))
    }

    pub fn client(&self) -> anyhow::Result<Client> {
        Client::new(self.hub.clone(), self.team, Credential::Machine { log: self.log, secret: self.secret })
    }
}

/// The text to sign.
pub fn draft(team: Digest, lifetime: Duration, act: Act) -> anyhow::Result<String> {
    let (time, nonce) = (Time::now(), approvald_log::random()?);
    let until = time.plus(lifetime);
    Ok(serde_json::to_string(&TeamStatement { approvald_statement: STATEMENT_FORMAT, team, time, until, nonce, act })?)
}

pub fn answer(Asked { log, roster, quorum }: Asked, decision: Decision) -> Act {
    Act::Answer { log, roster, quorum, decision }
}
