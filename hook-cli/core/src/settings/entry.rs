//! The hook as a settings file registers it.

use std::path::Path;
use std::time::Duration;

use approvald_schema::event::Host;
use serde_json::Value;

use super::{Document, Kind, portable, same_file};
use crate::hosts::{self, Stage};

pub const HOOK_PROGRAM: &str = "approvald-hook";

/// The name by which Gemini lists the hook, and can disable it.
pub const HOOK_NAME: &str = "approvald";

/// Has Claude Code run a hook in the background, and start a new turn if it exits with 2.
pub const WAKE_FIELD: &str = "asyncRewake";

/// Any other field may narrow when the hook runs, or change what runs. One host's field means nothing to another.
fn is_plain_field(host: Host, name: &str) -> bool {
    let own: &[&str] = match host {
        Host::Claude => &["command", "args", "timeout", "onFailure"],
        Host::Codex => &["command", "timeout", "onFailure"],
        Host::Gemini | Host::OpenCode => &["command", "timeout"],
        Host::Copilot => &["bash", "timeoutSec"],
        Host::Cursor => &["command", "timeout", "failClosed"],
    };
    own.contains(&name) || ["type", "name", "description", "statusMessage", "matcher"].contains(&name)
}

/// The index of a handler's group among the event's, and its own within the group. Some hosts have no groups.
pub type Position = (usize, Option<usize>);

/// One handler of one event that runs `approvald-hook`.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub kind: Kind,
    /// The host's name for the event.
    pub event: String,
    pub position: Position,
    pub matcher: Option<String>,
    pub handler: Value,
    /// The program and its arguments.
    pub words: Vec<String>,
}

impl Document {
    /// Every handler with its event, position and group.
    pub fn handlers(&self) -> Vec<(&str, Position, &Value, &Value)> {
        let mut handlers = Vec::new();
        for (event, groups) in self.value["hooks"].as_object().into_iter().flatten() {
            for (at, group) in groups.as_array().into_iter().flatten().enumerate() {
                match group["hooks"].as_array() {
                    Some(members) => handlers.extend(
                        members.iter().enumerate().map(|(index, one)| (event.as_str(), (at, Some(index)), group, one)),
                    ),
                    None => handlers.push((event.as_str(), (at, None), group, group)),
                }
            }
        }
        handlers
    }

    /// approvald's handlers, in file order.
    pub fn entries(&self) -> Vec<Entry> {
        let entry = |(event, position, group, handler): (&str, _, &Value, &Value)| {
            let words = words(handler).filter(|words| words.first().is_some_and(|program| is_hook(program)))?;
            let matcher = group.get("matcher").filter(|matcher| !matcher.is_null());
            let matcher = matcher.map(|matcher| matcher.as_str().map_or_else(|| matcher.to_string(), str::to_owned));
            Some(Entry { kind: self.kind, event: event.to_owned(), position, matcher, handler: handler.clone(), words })
        };
        self.handlers().into_iter().filter_map(entry).collect()
    }
}

fn is_hook(program: &str) -> bool {
    Path::new(program).file_name().is_some_and(|name| name == HOOK_PROGRAM)
}

fn is_portable(line: &str) -> bool {
    line.starts_with(&portable::line(&[""; 0]))
}

fn words(handler: &Value) -> Option<Vec<String>> {
    let command = handler["bash"].as_str().or(handler["command"].as_str())?;
    match handler["args"].as_array() {
        Some(args) => {
            [Some(command)].into_iter().chain(args.iter().map(Value::as_str)).map(|word| Some(word?.into())).collect()
        }
        None if is_portable(command) => {
            let expanded = |word: String| portable::expand(&word).to_string_lossy().into_owned();
            Some(shlex::split(command)?.into_iter().map(expanded).collect())
        }
        None => shlex::split(command),
    }
}

impl Entry {
    pub fn program(&self) -> &Path {
        Path::new(self.words.first().map_or("", String::as_str))
    }

    fn option(&self, name: &str) -> Option<&str> {
        self.words.iter().skip_while(|word| *word != name).nth(1).map(String::as_str)
    }

    pub fn home(&self) -> Option<&Path> {
        self.option("--home").map(Path::new)
    }

    pub fn host(&self) -> Option<Host> {
        self.option("--host").map_or(Some(Host::Claude), Host::named)
    }

    /// The command line that the host hands to a shell. `None` if it starts [`Self::words`] itself.
    pub fn shell_line(&self) -> Option<&str> {
        self.handler["bash"].as_str().or(self.handler["command"].as_str()).filter(|_| self.handler["args"].is_null())
    }

    /// The hook's `--timeout`: how long it believes that the host waits.
    pub fn told_timeout(&self) -> Option<Duration> {
        self.option("--timeout")?.parse().ok().map(Duration::from_secs)
    }

    /// How long the host really waits.
    pub fn timeout(&self) -> Duration {
        let (field, per_second, default) = match self.kind.host() {
            Host::Gemini => ("timeout", 1000.0, 60_000.0),
            Host::Copilot => ("timeoutSec", 1.0, 30.0),
            Host::Cursor => ("timeout", 1.0, 30.0),
            Host::Claude | Host::Codex | Host::OpenCode => ("timeout", 1.0, 600.0),
        };
        let given = self.handler.get(field).map_or(Some(default), Value::as_f64);
        // Gemini's timer is 32 bits wide, and a longer one fires at once.
        let given = given.filter(|given| self.kind != Kind::Gemini || *given <= f64::from(i32::MAX));
        given.and_then(|given| Duration::try_from_secs_f64(given / per_second).ok()).unwrap_or_default()
    }

    /// Whether the event comes before a call, so that the hook's answer decides it.
    pub fn gates(&self) -> bool {
        hosts::events(self.kind.host()).iter().any(|event| event.name == self.event && event.stage == Stage::Before)
    }

    /// Whether the field has Claude Code run the hook in the background at the end of a turn, where nothing is gated.
    fn wakes_by(&self, field: &str) -> bool {
        field == WAKE_FIELD
            && self.kind.host() == Host::Claude
            && self.event == "Stop"
            && self.option("--wake").is_some()
    }

    fn fails_closed(&self) -> bool {
        match self.kind.host() {
            Host::Claude | Host::Codex => self.handler["onFailure"] == "block",
            Host::Cursor => self.handler["failClosed"] == true,
            Host::Gemini | Host::Copilot | Host::OpenCode => true,
        }
    }

    /// What lets a call get past this handler, if anything does.
    pub fn flaw(&self) -> Option<String> {
        let (host, mut fields) = (self.kind.host(), self.handler.as_object().into_iter().flatten());
        let is_grouped = matches!(host, Host::Claude | Host::Codex | Host::Gemini);
        let odd = fields.find(|(name, value)| !is_plain_field(host, name) && **value != false && !self.wakes_by(name));
        let rejoined = match self.shell_line().is_some_and(is_portable) {
            true => portable::line(self.words.get(3..).unwrap_or_default()),
            false => shlex::try_join(self.words.iter().map(String::as_str)).unwrap_or_default(),
        };
        let options = self.words.get(1..).unwrap_or_default();
        let plain = options.chunks(2).all(|pair| matches!(pair, [name, _] if name.starts_with("--")));
        if let Some((name, _)) = odd {
            Some(format!("it has the field `{name}`"))
        } else if self.handler.get("type").map_or(is_grouped, |kind| kind != "command") {
            Some("its type is not `command`".to_owned())
        } else if self.position.1.is_some() != is_grouped {
            Some(format!("it is not where {host} looks for a handler"))
        } else if host == Host::Gemini && self.handler.get("name").is_some_and(|name| name != HOOK_NAME) {
            Some("it has another name, by which it could be disabled unnoticed".to_owned())
        } else if !plain || self.shell_line().is_some_and(|line| line != rejoined) {
            Some("its command line has been altered".to_owned())
        } else if self.host() != Some(host) {
            Some(format!("it does not answer in the format of {host}"))
        } else if let Some(matcher) = self.matcher.as_deref().filter(|matcher| !matches!(*matcher, "" | "*" | ".*")) {
            Some(format!("its matcher is `{matcher}`, not `*`"))
        } else if self.gates() && !self.fails_closed() {
            Some("it lets the call run if the hook fails".to_owned())
        } else if self.gates() && self.told_timeout().is_none_or(|told| self.timeout() < told) {
            Some("the host stops waiting before the hook does".to_owned())
        } else {
            None
        }
    }

    /// Whether replacing `earlier` with this handler loses nothing.
    pub(super) fn does_the_work_of(&self, earlier: &Self) -> bool {
        let same = (&self.event, &self.matcher, &self.handler) == (&earlier.event, &earlier.matcher, &earlier.handler);
        if self.kind == Kind::CodexHooks {
            // Codex's trust is tied to the handler's position and to its every field.
            return same && self.position == earlier.position;
        }
        let is_same_home = match (self.home(), earlier.home()) {
            (Some(one), Some(other)) => same_file(one, other),
            (one, other) => one == other,
        };
        let is_same_hook = self.event == earlier.event && same_file(self.program(), earlier.program()) && is_same_home;
        let options = self.option("--event") == earlier.option("--event");
        same || is_same_hook && options && self.flaw().is_none()
    }
}
