//! Gemini CLI. It hands the hook the model's path, and only afterwards works out which file is meant.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};

use approvald_schema::call::{Action, EditOp};
use percent_encoding::percent_decode_str;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::tool::{Tool, edit};
use super::{Adapter, BadEvent, Envelope, HostEvent, Occasion, Output, Response, Stage};
use crate::confinement;

/// Gemini looks through 50 folders, but skips those that git ignores.
const MOST_FOLDERS: usize = 2000;

pub const ADAPTER: Adapter = Adapter {
    events: &[
        HostEvent::new("BeforeTool", Stage::Before),
        HostEvent::new("AfterTool", Stage::After).heard(),
        HostEvent::new("BeforeAgent", Stage::Other).heard(),
        HostEvent::new("AfterAgent", Stage::Stop),
        HostEvent::new("SessionEnd", Stage::SessionEnd),
    ],
    timeout: 60,
    prepare,
    action,
    reply,
};

/// A call's key is the digest of its input, and after the call that has the wrapper's line in it.
fn prepare(envelope: &mut Envelope) -> Result<(), BadEvent> {
    if envelope.event_name() == Some("AfterTool") && envelope.tool_name.as_deref() == Some("run_shell_command") {
        envelope.built_input = envelope.tool_input.and_then(|input| unwrapped(input.get()));
    }
    Ok(())
}

/// Every other byte stays as it is.
fn unwrapped(input: &str) -> Option<Box<RawValue>> {
    let arguments: Value = serde_json::from_str(input).ok()?;
    let line = Value::from(confinement::wrapping_of(arguments["command"].as_str()?)?).to_string();
    RawValue::from_string(input.replacen(line.strip_suffix('"')?, "\"", 1)).ok()
}

fn action(tool: &mut Tool) -> Result<Action, BadEvent> {
    if let Some(mcp) = &tool.envelope.mcp_context {
        return Ok(tool.mcp(&mcp.server_name, &mcp.tool_name));
    }
    Ok(match tool.name {
        "run_shell_command" => {
            tool.cwd = tool.folder("dir_path")?;
            tool.shell()?
        }
        "replace" => {
            let op = tool.replace("old_string", "new_string", "allow_multiple")?;
            let given = tool.text("file_path")?;
            let (name, mut path) = (cleaned(tool, &given), meant(tool, &given)?);
            let creates = matches!(&op, EditOp::Replace { old, .. } if old.is_empty());
            if !creates && !given.starts_with('/') && !path.exists() {
                path = by_suffix(&tool.cwd, &name)?;
            }
            edit(path, op)
        }
        "write_file" => edit(meant(tool, &tool.text("file_path")?)?, tool.write("content")?),
        "read_file" => Action::Read { path: meant(tool, &tool.text("file_path")?)? },
        "read_many_files" => {
            let globs: Vec<String> = tool.optional("include")?.unwrap_or_default();
            Action::Search { root: tool.cwd.clone(), glob: Some(format!("{{{}}}", globs.join(","))) }
        }
        "grep_search" if tool.is("names_only", "true") => Action::Inert,
        "grep_search" | "search_file_content" => Action::Search {
            root: meant(tool, &tool.optional::<String>("dir_path")?.unwrap_or_default())?,
            glob: tool.optional("include_pattern")?,
        },
        "glob" | "list_directory" | "google_web_search" | "web_fetch" | "write_todos" | "ask_user" | "invoke_agent"
        | "complete_task" | "activate_skill" | "update_topic" | "get_internal_docs" | "enter_plan_mode"
        | "exit_plan_mode" | "list_mcp_resources" => Action::Inert,
        name => match name.strip_prefix("mcp_").and_then(|name| name.split_once('_')) {
            Some((server, name)) => tool.mcp(server, name),
            None => Action::Unknown,
        },
    })
}

/// Gemini drops NULs, and the `@` with which a prompt mentions a file unless a file's name really starts so.
fn cleaned(tool: &Tool, given: &str) -> String {
    let path = given.replace('\0', "");
    let Some(rest) = path.strip_prefix('@').map(|rest| rest.trim_start_matches(['/', '\\'])) else { return path };
    let first = path.split(['/', '\\']).next().filter(|first| *first != "@");
    let is_real = [Some(path.as_str()), first].into_iter().flatten().any(|name| tool.cwd.join(name).exists());
    if is_real || rest.is_empty() { path.clone() } else { rest.to_owned() }
}

/// Gemini also decodes a path as if it were a URL, once or twice according to the tool.
fn meant(tool: &Tool, given: &str) -> Result<PathBuf, BadEvent> {
    let name = cleaned(tool, given);
    match percent_decode_str(&name).decode_utf8() {
        Ok(decoded) if decoded != name => Err(ambiguous(given, "has %-escapes, which Gemini CLI would decode")),
        _ => tool.locate(&name),
    }
}

/// The one file below `root` whose path ends in `name`.
fn by_suffix(root: &Path, name: &str) -> Result<PathBuf, BadEvent> {
    let (mut folders, mut found) = (VecDeque::from([root.to_owned()]), Vec::new());
    for _ in 0..MOST_FOLDERS {
        let Some(folder) = folders.pop_front() else { break };
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let (path, Ok(kind)) = (entry.path(), entry.file_type()) else { continue };
            if kind.is_dir() && !matches!(entry.file_name().to_str(), Some(".git" | "node_modules")) {
                folders.push_back(path);
            } else if path.file_name() == Path::new(name).file_name() && path.to_string_lossy().ends_with(name) {
                found.push(path);
            }
        }
    }
    match found.pop() {
        Some(path) if found.is_empty() && folders.is_empty() && !path.to_string_lossy().contains('%') => Ok(path),
        _ => Err(ambiguous(name, "does not exist, and it is not certain which file Gemini CLI would take for it")),
    }
}

fn ambiguous(path: &str, why: &str) -> BadEvent {
    BadEvent(format!("the path {path:?} {why}; give the file's real, absolute path"))
}

/// An `allow` would change nothing, since Gemini's own policy applies all the same.
fn reply(occasion: &Occasion, response: &Response) -> Output {
    match (response, response.notice()) {
        (Response::Deny(reason), _) => Output::json(json!({"decision": "deny", "reason": reason})),
        (Response::Rewrite { arguments, .. }, _) => {
            Output::json(json!({"hookSpecificOutput": {"hookEventName": occasion.event.name, "tool_input": arguments}}))
        }
        (_, Some(notice)) if occasion.event.hears => Output::json(
            json!({"hookSpecificOutput": {"hookEventName": occasion.event.name, "additionalContext": notice}}),
        ),
        _ => Output::default(),
    }
}
