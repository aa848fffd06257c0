//! From the hook's response to the output that a host obeys.

use std::time::Duration;

use approvald_schema::event::Host;
use serde_json::{Map, Value};

use super::{BadEvent, Envelope, HostEvent, Stage, adapter};

/// The host that waits for a reply, and the event that it waits at.
#[derive(Clone, Copy, Debug)]
pub struct Occasion {
    /// Whose settings the hook was started from.
    pub installed: Host,
    pub host: Host,
    pub event: HostEvent,
}

#[must_use]
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Response {
    /// No opinion, with any notice for the agent.
    Pass(Option<String>),
    /// A person approved exactly this.
    Allow(Option<String>),
    Deny(String),
    /// The shell call runs with these arguments, whose command hands it to the wrapper.
    Rewrite {
        arguments: Map<String, Value>,
        notice: Option<String>,
    },
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Output {
    pub stdout: String,
    pub stderr: String,
    pub code: u8,
}

impl Occasion {
    /// An event without a name is taken for the host's first, which is the one before a call.
    pub fn new(installed: Host, host: Host, name: Option<&str>) -> Self {
        let mut events = adapter(host).events.iter().copied();
        let event = events.find(|event| name.is_none_or(|name| event.name.eq_ignore_ascii_case(name)));
        Self { installed, host, event: event.unwrap_or(HostEvent::new("", Stage::Other)) }
    }

    pub fn default_timeout(&self) -> Duration {
        Duration::from_secs(adapter(self.host).timeout)
    }

    pub fn reply(&self, response: &Response) -> Output {
        (adapter(self.host).reply)(self, response)
    }

    /// A failure blocks a call that is yet to run. Anywhere else it would only get in the way.
    pub fn failure(&self, text: String) -> Response {
        if self.event.stage == Stage::Before { Response::Deny(text) } else { Response::Pass(None) }
    }
}

impl Response {
    pub fn rewriting(command: String, notice: Option<String>) -> Self {
        Self::Rewrite { arguments: Map::from_iter([("command".to_owned(), command.into())]), notice }
    }

    /// Gemini takes a rewrite for all of the arguments, and would lose the call's folder with the rest.
    pub fn with_other_arguments(self, envelope: &Envelope) -> Result<Self, BadEvent> {
        let Self::Rewrite { arguments: changed, notice } = self else { return Ok(self) };
        let given = envelope.arguments().map_or("{}", |given| given.get());
        let mut arguments: Map<String, Value> =
            serde_json::from_str(given).map_err(|error| BadEvent(format!("its arguments are unreadable: {error}")))?;
        arguments.extend(changed);
        Ok(Self::Rewrite { arguments, notice })
    }

    pub(super) fn notice(&self) -> Option<&str> {
        match self {
            Self::Pass(notice) | Self::Allow(notice) | Self::Rewrite { notice, .. } => notice.as_deref(),
            Self::Deny(_) => None,
        }
    }
}

impl Output {
    pub(super) fn json(reply: Value) -> Self {
        Self { stdout: format!("{reply}\n"), ..Self::default() }
    }

    /// Exit code 2 with a reason, which every host that runs commands takes for a block.
    pub fn blocking(reason: &str) -> Self {
        Self { stdout: String::new(), stderr: format!("{reason}\n"), code: 2 }
    }
}
