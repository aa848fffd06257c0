//! All that bears on a call besides the call: the workspace, policy, roles, standing decisions, freezes and holds.

use std::path::Path;

use approvald_schema::assessment::Assessment;
use approvald_schema::call::Call;
use approvald_schema::config::Config;
use approvald_schema::event::Event;

use crate::{Home, RealMachine};

#[derive(Clone, Debug)]
pub struct Situation {}

impl Situation {
    /// The hook's view, from the files that the daemon published. Pins the workspace of a new agent session.
    pub fn load(_home: &Home, _event: &Event) -> Self {
        todo!()
    }

    pub fn assess(&self, _call: &Call) -> Assessment {
        todo!()
    }

    pub fn machine(&self) -> &RealMachine {
        todo!()
    }

    pub fn workspace(&self) -> &Path {
        todo!()
    }

    /// The names of the roles in force, sorted.
    pub fn roles(&self) -> Vec<String> {
        todo!()
    }

    pub fn config(&self) -> &Config {
        todo!()
    }

    /// Whether the daemon has something to tell this agent.
    pub fn has_mail(&self) -> bool {
        todo!()
    }

    /// Whether the content of the file at the resolved `path` is a secret.
    pub fn is_secret(&self, _path: &Path) -> bool {
        todo!()
    }
}
