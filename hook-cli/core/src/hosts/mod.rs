//! One adapter for each host: its events in, its replies out.

mod claude;
mod codex;
mod copilot;
mod cursor;
mod envelope;
mod fields;
mod gemini;
mod opencode;
mod patch;
mod reply;
mod surrogates;
#[cfg(test)]
mod tests;
mod tool;

use approvald_schema::call::Action;
use approvald_schema::event::{Agent, Event, EventKind, Host};

pub use self::envelope::{Envelope, name_event};
pub use self::opencode::{opencode_home, opencode_plugin};
pub(crate) use self::patch::END_OF_FILE;
pub use self::reply::{Occasion, Output, Response};
pub use self::surrogates::mend_surrogates;
use self::tool::Tool;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadEvent(pub String);

/// What an event means, whatever its host calls it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// The one stage at which a failure of the hook must block.
    Before,
    /// Worth registering only with `relay_prompts`. Like `Before`, it may wait for a person.
    Prompt,
    After,
    BatchEnd,
    Stop,
    SessionEnd,
    ConfigChange,
    Other,
}

/// One of a host's hook events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HostEvent {
    /// As the host's settings spell it.
    pub name: &'static str,
    pub stage: Stage,
    hears: bool,
}

impl HostEvent {
    const fn new(name: &'static str, stage: Stage) -> Self {
        Self { name, stage, hears: false }
    }

    /// The host passes text in the reply on to the agent.
    const fn heard(self) -> Self {
        Self { hears: true, ..self }
    }
}

/// All that differs between hosts, but for how their edits are [predicted](crate::predict).
struct Adapter {
    /// The events to register. The first is the one before a call.
    events: &'static [HostEvent],
    /// Seconds that the host gives a hook whose settings do not say.
    timeout: u64,
    /// Moves what the host sends in fields of its own into the common ones.
    prepare: fn(&mut Envelope) -> Result<(), BadEvent>,
    action: fn(&mut Tool) -> Result<Action, BadEvent>,
    reply: fn(&Occasion, &Response) -> Output,
}

fn adapter(host: Host) -> &'static Adapter {
    match host {
        Host::Claude => &claude::ADAPTER,
        Host::Codex => &codex::ADAPTER,
        Host::Gemini => &gemini::ADAPTER,
        Host::Copilot => &copilot::ADAPTER,
        Host::OpenCode => &opencode::ADAPTER,
        Host::Cursor => &cursor::ADAPTER,
    }
}

/// The events for which the hook is registered with `host`. Copilot's payloads name none, so pass `--event`.
pub fn events(host: Host) -> &'static [HostEvent] {
    adapter(host).events
}

/// `host` is the one that the hook was installed for. The event names the one that really sent it.
pub fn parse(host: Host, payload: &[u8]) -> Result<Event, BadEvent> {
    let (envelope, occasion) = open(host, payload)?;
    event(&envelope, &occasion)
}

/// Reads as much as it takes to answer in the right form.
pub fn open(installed: Host, payload: &[u8]) -> Result<(Envelope<'_>, Occasion), BadEvent> {
    let mut envelope = Envelope::read(payload)?;
    let host = envelope.sender(installed);
    (adapter(host).prepare)(&mut envelope)?;
    let name = envelope.event_name();
    if name.is_none() && envelope.tool_name.is_none() {
        return Err(BadEvent("it names neither an event nor a tool".to_owned()));
    }
    let occasion = Occasion::new(installed, host, name);
    Ok((envelope, occasion))
}

pub fn event(envelope: &Envelope, occasion: &Occasion) -> Result<Event, BadEvent> {
    let call = || Tool::of(envelope)?.call(occasion);
    let kind = match occasion.event.stage {
        Stage::Before => EventKind::Before(call()?),
        Stage::Prompt => Tool::of(envelope)?.prompt(occasion)?.map_or(EventKind::Other, EventKind::Prompt),
        // OpenCode's own rules may have stopped it, so this does not say that it ran.
        Stage::After if opencode::is_failed_command(envelope) => {
            EventKind::BatchEnd { keys: vec![Tool::of(envelope)?.key()] }
        }
        Stage::After => {
            let tool = Tool::of(envelope)?;
            match claude::entered_worktree(&tool, occasion) {
                Some(entered) => EventKind::Moved { key: tool.key(), entered },
                None => EventKind::After { key: tool.key(), background: tool.in_background() },
            }
        }
        Stage::BatchEnd => {
            EventKind::BatchEnd { keys: envelope.tool_calls.iter().map(|call| call.tool_use_id.clone()).collect() }
        }
        Stage::Stop => EventKind::Stop {
            background_tasks: envelope.background_tasks.as_ref().is_some_and(|tasks| !tasks.is_empty()),
        },
        Stage::SessionEnd => EventKind::SessionEnd,
        Stage::ConfigChange => {
            envelope.file_path.clone().map_or(EventKind::Other, |path| EventKind::ConfigChange { path })
        }
        Stage::Other => EventKind::Other,
    };
    let agent = Agent {
        host: occasion.host,
        session: envelope.session_id.clone().unwrap_or_default(),
        subagent: envelope.agent_id.clone(),
        agent_type: envelope.agent_type.clone(),
    };
    // To be heard at a stop is to keep the agent going, which must not happen twice in a row.
    let hears = occasion.event.hears && envelope.stop_hook_active != Some(true);
    Ok(Event { agent, cwd: envelope.workspace_cwd.as_deref().unwrap_or(envelope.cwd()?).to_owned(), kind, hears })
}

/// What the person typed, if this event reports it. Claude Code, Codex and Gemini all have it in one field.
pub fn typed_prompt(event: &Event, payload: &[u8]) -> Option<String> {
    #[derive(serde::Deserialize)]
    struct Submitted {
        prompt: String,
    }
    let may_have_one = event.kind == EventKind::Other && event.agent.subagent.is_none();
    may_have_one.then(|| serde_json::from_slice(payload).ok()).flatten().map(|Submitted { prompt }| prompt)
}

/// Whether an event ends a call that cannot have changed a file, so that no check of the tree is to be waited for.
pub fn follows_a_read(envelope: &Envelope, occasion: &Occasion) -> bool {
    let action = || (adapter(occasion.host).action)(&mut Tool::of(envelope)?);
    occasion.event.stage == Stage::After
        && matches!(action(), Ok(Action::Read { .. } | Action::Search { .. } | Action::Inert))
}

/// Whether this host, which is the process `client`, does nothing else while a hook waits beside its idle agent.
pub fn stands_still_while_idle(host: Host, client: Option<&crate::process::Process>) -> bool {
    match host {
        Host::Claude => claude::stands_still_while_idle(client),
        Host::OpenCode => false,
        Host::Codex | Host::Gemini | Host::Copilot | Host::Cursor => true,
    }
}
