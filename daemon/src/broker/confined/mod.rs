//! What the supervisors of confined calls bring: refused attempts, and diverted writes.

mod attempts;
mod diverted;
mod levels;

use approvald_core::confinement::Copies;
use approvald_core::situation::Situation;
use approvald_schema::confinement::{ConfineQuery, ConfinedCall};
use approvald_schema::event::{Event, EventKind};
use approvald_schema::request::Shown;
use serde_json::{Value, to_value};

pub use self::levels::Levels;
use super::Broker;

/// Stands where a card has the host's name for a tool.
const TOOL: &str = "confined shell call";

impl Broker {
    /// `supervisor` is the asking process's id.
    pub fn answer_supervisor(&self, query: ConfineQuery, supervisor: u32) -> anyhow::Result<Value> {
        Ok(match query {
            ConfineQuery::Attempt { call, attempt, given } => to_value(self.rule_on_attempt(
                &call,
                attempt,
                given,
                &self.situation_of_call(&call, Some(supervisor)),
            )?)?,
            ConfineQuery::Lift { call } => {
                to_value(self.lift(&call, &self.situation_of_call(&call, Some(supervisor)))?)?
            }
            ConfineQuery::Diverted { folder, last } => {
                to_value(self.collect(Copies::open(&self.home, &folder)?, last)?)?
            }
        })
    }

    /// Under the roles of the runs above `process`.
    fn situation_of_call(&self, call: &ConfinedCall, process: Option<u32>) -> Situation {
        let Some(agent) = &call.agent else { return self.policies.situation_at(&call.cwd, process) };
        let event = Event { agent: agent.clone(), cwd: call.cwd.clone(), kind: EventKind::Other, hears: false };
        self.policies.situation(&event, self.policies.pin(&event), process.unwrap_or_default())
    }
}

fn shown(call: &ConfinedCall) -> Shown {
    Shown {
        tool: TOOL.to_owned(),
        command: call.command.clone(),
        cwd: call.cwd.to_string_lossy().into_owned(),
        ..Shown::default()
    }
}
