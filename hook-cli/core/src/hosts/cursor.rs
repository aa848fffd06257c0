//! Cursor, from its reference and from what others report that it sends.

use approvald_schema::call::{Action, EditOp};
use approvald_schema::event::Host;
use serde_json::json;
use serde_json::value::to_raw_value;

use super::tool::{Tool, edit};
use super::{Adapter, BadEvent, Envelope, HostEvent, Occasion, Output, Response, Stage};

pub const ADAPTER: Adapter = Adapter {
    events: &[
        HostEvent::new("preToolUse", Stage::Before),
        HostEvent::new("beforeReadFile", Stage::Before),
        HostEvent::new("postToolUse", Stage::After).heard(),
        HostEvent::new("postToolUseFailure", Stage::After),
        HostEvent::new("stop", Stage::Stop),
        HostEvent::new("sessionEnd", Stage::SessionEnd),
    ],
    timeout: 30,
    prepare,
    action,
    reply,
};

/// Of the events for one kind of tool, only that for reads is registered. The others are judged if someone adds them.
fn prepare(envelope: &mut Envelope) -> Result<(), BadEvent> {
    envelope.session_id = envelope.conversation_id.take().or(envelope.session_id.take());
    let (cwd, roots) = (envelope.cwd.take().unwrap_or_default(), &envelope.workspace_roots);
    envelope.workspace_cwd = roots.iter().find(|root| cwd.starts_with(root)).or(roots.first()).cloned();
    // A window with no folder open has no roots, and its shell starts in the home.
    let start = envelope.workspace_cwd.clone().or_else(std::env::home_dir).unwrap_or_default();
    envelope.cwd = Some(start.join(cwd));
    envelope.unquote_arguments();
    let (tool, input) = match envelope.event_name() {
        Some("beforeShellExecution") => ("Shell".to_owned(), Some(json!({"command": envelope.command}))),
        Some("beforeReadFile") => ("Read".to_owned(), Some(json!({"file_path": envelope.file_path}))),
        Some("beforeMCPExecution") => (format!("MCP:{}", envelope.tool_name.as_deref().unwrap_or_default()), None),
        _ => return Ok(()),
    };
    envelope.built_input = input.and_then(|input| to_raw_value(&input).ok()).or(envelope.built_input.take());
    (envelope.hook_event_name, envelope.tool_name) = (Some("preToolUse".to_owned()), Some(tool));
    Ok(())
}

fn action(tool: &mut Tool) -> Result<Action, BadEvent> {
    let path = |tool: &Tool| tool.path("path").or_else(|_| tool.path("file_path"));
    Ok(match tool.name {
        "Shell" | "Bash" => {
            let is_given = tool.optional::<String>("working_directory")?.is_some();
            tool.cwd = tool.folder(if is_given { "working_directory" } else { "cwd" })?;
            tool.shell()?
        }
        // Every edit of its own tools comes as the whole new file.
        "Write" => edit(path(tool)?, tool.write("content").unwrap_or_else(|_| tool.opaque())),
        "Edit" | "StrReplace" | "MultiEdit" => edit(path(tool)?, tool.opaque()),
        "Delete" => edit(path(tool)?, EditOp::Delete),
        "Read" => Action::Read { path: path(tool)? },
        "Grep" => Action::Search { root: path(tool).unwrap_or(tool.cwd.clone()), glob: tool.optional("glob")? },
        "Task" | "Glob" | "WebSearch" | "WebFetch" => Action::Inert,
        name => name.strip_prefix("MCP:").map_or(Action::Unknown, |name| tool.mcp("cursor", name)),
    })
}

fn reply(occasion: &Occasion, response: &Response) -> Output {
    let own_settings = occasion.installed == Host::Cursor;
    match (response, response.notice()) {
        // Cursor can lose the output of a hook that exits quickly, but not its exit code.
        (Response::Deny(reason), _) => {
            let reply = json!({"permission": "deny", "user_message": reason, "agent_message": reason});
            Output { stdout: Output::json(reply).stdout, ..Output::blocking(reason) }
        }
        // With `failClosed`, silence is a failure. Cursor's own allowlist applies after an `allow`.
        _ if own_settings && occasion.event.stage == Stage::Before => Output::json(json!({"permission": "allow"})),
        (_, Some(notice)) if occasion.event.hears => Output::json(json!({"additional_context": notice})),
        _ if own_settings => Output::json(json!({})),
        _ => Output::default(),
    }
}
