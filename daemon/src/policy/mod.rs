//! The policy in force, and what the hook is told of it.

use std::path::Path;
use std::sync::Arc;

use approvald_hook::Home;
use approvald_hook::situation::Situation;
use approvald_schema::config::Config;
use approvald_schema::event::{Agent, Event};
use approvald_schema::wire::PolicyQuery;

use crate::ledger::Ledger;

pub struct Policies {
    home: Home,
    config: Arc<Config>,
}

impl Policies {
    pub fn open(home: &Home, _user_home: &Path, _ledger: Arc<Ledger>) -> anyhow::Result<Arc<Self>> {
        let config = toml::from_str(&std::fs::read_to_string(home.config()).unwrap_or_default())?;
        Ok(Arc::new(Self { home: home.clone(), config: Arc::new(config) }))
    }

    /// Never called with the ledger locked.
    pub fn situation(&self, event: &Event, _hook: u32) -> Situation {
        Situation::load(&self.home, event)
    }

    pub fn config(&self) -> Arc<Config> {
        Arc::clone(&self.config)
    }

    /// Takes in the ledger's state, and publishes it before returning.
    pub fn refresh(&self) {}

    /// Called with the table of agents locked, and never with the ledger locked.
    pub fn set_mail(&self, _agent: &Agent, _waiting: bool) {}

    pub fn problems(&self) -> Vec<String> {
        Vec::new()
    }

    pub fn answer(&self, _query: PolicyQuery) -> anyhow::Result<serde_json::Value> {
        todo!()
    }
}
