//! What the next start must know of an agent session. It is never synced, since a power cut ends the agents too.

use std::fs;
use std::time::Duration;

use approvald_core::Home;
use approvald_core::situation::StateFile;
use approvald_schema::event::Agent;
use serde::{Deserialize, Serialize};

use super::{Letter, News, Presence, Session};

/// Unread notices are dropped after this long.
const MAIL_LIFETIME: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Serialize, Deserialize)]
pub(super) struct Kept {
    pub agent: Agent,
    pub presence: Presence,
    /// Without requests' outcomes. The log knows who has yet to hear of those.
    pub mail: Vec<Letter>,
}

impl Kept {
    pub fn of(session: &Session) -> Self {
        let presence = match &session.presence {
            Presence::Live(host) => Presence::Unknown(host.clone()),
            other => other.clone(),
        };
        let mail = session.mail.iter().filter(|letter| matches!(letter.news, News::Text(_))).cloned().collect();
        Self { agent: session.agent.clone(), presence, mail }
    }

    pub fn save(&self, home: &Home) {
        let file = StateFile::agent(home, &self.agent.session);
        if let Err(error) = file.write(self) {
            tracing::warn!("cannot write {}: {error}", file.path().display());
        }
    }

    /// Removes the files of the sessions that no longer matter.
    pub fn load(home: &Home, has_asked: impl Fn(&str) -> bool) -> Vec<Self> {
        let mut sessions = Vec::new();
        for file in StateFile::all(home, StateFile::AGENTS) {
            let age = file.age();
            let has_mail = |kept: &Self| !kept.mail.is_empty() && age.is_none_or(|age| age < MAIL_LIFETIME);
            match file.read::<Self>() {
                Ok(Some(kept)) if has_mail(&kept) || has_asked(&kept.agent.session) => sessions.push(kept),
                _ => _ = fs::remove_file(file.path()),
            }
        }
        sessions
    }
}
