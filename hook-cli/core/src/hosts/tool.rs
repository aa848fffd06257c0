//! A tool's name and arguments, on their way to becoming a call.

use std::path::{Component, PathBuf};

use approvald_classifier::read;
use approvald_schema::Digest;
use approvald_schema::call::{Action, Call, EditOp, FileEdit};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::fields::Fields;
use super::{BadEvent, Envelope, Occasion, adapter};

/// Arguments by which one host or another lets a command outlive its call.
const BACKGROUND: [&str; 3] = ["run_in_background", "is_background", "detach"];

/// Arguments by which one host or another lets a command out of the host's own sandbox.
const BEYOND_SANDBOX: [&str; 4] =
    ["dangerouslyDisableSandbox", "allowed_domains", "additional_permissions", "sandbox_permissions"];

pub struct Tool<'a> {
    pub name: &'a str,
    /// An adapter moves it if the arguments name another folder.
    pub cwd: PathBuf,
    pub envelope: &'a Envelope<'a>,
    fields: Fields<'a>,
}

impl<'a> Tool<'a> {
    pub fn of(envelope: &'a Envelope<'a>) -> Result<Self, BadEvent> {
        let name = envelope.tool_name.as_deref().ok_or_else(|| BadEvent("it names no tool".to_owned()))?;
        let fields = Fields::of(envelope.arguments().map_or("{}", RawValue::get));
        Ok(Self { name, cwd: envelope.cwd()?.to_owned(), envelope, fields })
    }

    pub fn call(mut self, occasion: &Occasion) -> Result<Call, BadEvent> {
        let action = match (adapter(occasion.host).action)(&mut self)? {
            // Its arguments say which files leave.
            Action::Unknown if read::is_upload(&self.name.to_lowercase()) => self.named(self.name),
            action => action,
        };
        let format = self.envelope.hook_event_name.as_deref().unwrap_or("unnamed");
        Ok(Call {
            key: self.key(),
            route: self.envelope.tool_use_id.is_none().then(|| format.to_owned()),
            tool: self.name.to_owned(),
            description: self.optional("description").ok().flatten(),
            background: self.in_background(),
            beyond_sandbox: self.beyond_sandbox(),
            cwd: self.cwd,
            action,
        })
    }

    /// The call that the host is about to ask about, unless it wants more than a yes or a no.
    pub fn prompt(self, occasion: &Occasion) -> Result<Option<Call>, BadEvent> {
        if matches!(self.name, "AskUserQuestion" | "ExitPlanMode") {
            return Ok(None);
        }
        // The person must see the arguments of whatever they allow.
        let shown = self.named(self.name);
        let mut call = self.call(occasion)?;
        if matches!(call.action, Action::Inert | Action::Unknown) {
            call.action = shown;
        }
        Ok(Some(call))
    }

    pub fn key(&self) -> String {
        let digest = || Digest::of_parts(&[self.name.as_bytes(), b"\0", self.input().as_bytes()]).to_string();
        self.envelope.tool_use_id.clone().unwrap_or_else(digest)
    }

    pub fn in_background(&self) -> bool {
        let is_left_running = matches!(self.name, "Shell" | "Bash") && self.envelope.left_a_shell_running();
        is_left_running
            || self.name == "Monitor"
            || BACKGROUND.iter().any(|field| self.is(field, "true"))
            || self.is("mode", "\"async\"")
    }

    fn beyond_sandbox(&self) -> Vec<String> {
        let given = |field: &&str| {
            let value: serde_json::Value = self.optional(field).ok()??;
            let asks_for_nothing = value == false || value.as_array().is_some_and(Vec::is_empty);
            (!asks_for_nothing).then(|| format!("{field}: {value}"))
        };
        BEYOND_SANDBOX.iter().filter_map(given).collect()
    }

    /// The arguments as JSON.
    pub fn input(&self) -> &'a str {
        self.envelope.arguments().map_or("{}", RawValue::get)
    }

    /// Whether the argument is exactly this JSON.
    pub fn is(&self, field: &str, json: &str) -> bool {
        self.fields.get(field).is_some_and(|value| value.get() == json)
    }

    pub fn optional<T: DeserializeOwned>(&self, field: &str) -> Result<Option<T>, BadEvent> {
        let value = self.fields.get(field).map_or(Ok(None), |value| serde_json::from_str(value.get()));
        // serde's own message would quote the value, which may be huge or secret.
        value.map_err(|_| BadEvent(format!("`{field}` of {} has a form that approvald does not know", self.name)))
    }

    pub fn text(&self, field: &str) -> Result<String, BadEvent> {
        self.optional(field)?.ok_or_else(|| BadEvent(format!("{} has no `{field}`", self.name)))
    }

    pub fn path(&self, field: &str) -> Result<PathBuf, BadEvent> {
        self.locate(&self.text(field)?)
    }

    /// The folder that an optional argument names, or else the call's own.
    pub fn folder(&self, field: &str) -> Result<PathBuf, BadEvent> {
        self.locate(&self.optional::<String>(field)?.unwrap_or_default())
    }

    /// An absolute path without `.` and `..`. Hosts differ over `..` after a symlink, so that is turned away.
    pub fn locate(&self, path: &str) -> Result<PathBuf, BadEvent> {
        if path.contains('\0') {
            return Err(BadEvent(format!("a path given to {} holds a NUL", self.name)));
        }
        let in_home = path.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/'));
        let whole = match in_home.and_then(|rest| Some((std::env::home_dir()?, rest))) {
            Some((home, rest)) => home.join(rest.trim_start_matches('/')),
            None => self.cwd.join(path),
        };
        let mut located = PathBuf::with_capacity(whole.as_os_str().len());
        for component in whole.components() {
            match component {
                Component::ParentDir if located.is_symlink() => {
                    return Err(BadEvent(format!("{path:?} has `..` after a symlink; give the path without `..`")));
                }
                Component::ParentDir => drop(located.pop()),
                other => located.push(other),
            }
        }
        Ok(located)
    }

    pub fn shell(&self) -> Result<Action, BadEvent> {
        Ok(Action::Shell { command: self.text("command")? })
    }

    pub fn powershell(&self) -> Result<Action, BadEvent> {
        Ok(Action::Unreadable { text: self.text("command")?, why: "approvald cannot read PowerShell".to_owned() })
    }

    pub fn write(&self, content: &str) -> Result<EditOp, BadEvent> {
        Ok(EditOp::Write { content: self.text(content)? })
    }

    pub fn replace(&self, old: &str, new: &str, all: &str) -> Result<EditOp, BadEvent> {
        Ok(EditOp::Replace { old: self.text(old)?, new: self.text(new)?, all: self.optional(all)?.unwrap_or(false) })
    }

    pub fn opaque(&self) -> EditOp {
        EditOp::Opaque { why: format!("approvald cannot tell which bytes {} will leave", self.name) }
    }

    /// Whether a search shows only the names of files, or counts.
    pub fn lists_only(&self) -> bool {
        self.is("output_mode", "\"files_with_matches\"") || self.is("output_mode", "\"count\"")
    }

    /// A call that only its name and arguments describe.
    pub fn named(&self, name: impl Into<String>) -> Action {
        Action::Mcp { name: name.into(), input: self.input().to_owned() }
    }

    /// Spells the name as Claude Code does, so that one rule of the policy covers every host.
    pub fn mcp(&self, server: &str, tool: &str) -> Action {
        self.named(format!("mcp__{server}__{tool}"))
    }
}

pub fn edit(path: PathBuf, op: EditOp) -> Action {
    Action::Edit { edits: vec![FileEdit { path, op }] }
}

/// For a tool that is judged, and shown, as the command that does the same.
pub fn as_command<'a>(words: impl IntoIterator<Item = &'a str>) -> Result<Action, BadEvent> {
    let command = shlex::try_join(words).map_err(|_| BadEvent("an argument holds a NUL".to_owned()))?;
    Ok(Action::Shell { command })
}
