//! Copilot CLI, in its own format and in the one that it uses for the hooks in Claude Code's settings.

use approvald_schema::call::Action;
use serde::Deserialize;
use serde_json::json;

use super::tool::{Tool, as_command, edit};
use super::{Adapter, BadEvent, Envelope, HostEvent, Occasion, Output, Response, Stage, patch};

pub const ADAPTER: Adapter = Adapter {
    events: &[
        HostEvent::new("preToolUse", Stage::Before).heard(),
        HostEvent::new("postToolUse", Stage::After).heard(),
        HostEvent::new("postToolUseFailure", Stage::After).heard(),
        HostEvent::new("agentStop", Stage::Stop),
        HostEvent::new("sessionEnd", Stage::SessionEnd),
    ],
    timeout: 30,
    prepare,
    action,
    reply,
};

#[derive(Deserialize)]
#[serde(untagged)]
enum Paths {
    One(String),
    Many(Vec<String>),
}

/// Gives tools Copilot's own names in either format, so that a call which fires both hooks has one key.
fn prepare(envelope: &mut Envelope) -> Result<(), BadEvent> {
    envelope.unquote_arguments();
    let is_text = envelope.arguments().is_some_and(|input| input.get().starts_with('"'));
    let own_name = match envelope.tool_name.as_deref() {
        Some("Edit") if is_text => Some("apply_patch".to_owned()),
        Some("Read") => Some("view".to_owned()),
        Some("Write") => Some("create".to_owned()),
        Some("Agent") => Some("task".to_owned()),
        Some("rg") => Some("grep".to_owned()),
        Some(name @ ("Bash" | "Edit" | "Grep" | "Glob" | "Task")) => Some(name.to_ascii_lowercase()),
        _ => None,
    };
    envelope.tool_name = own_name.or(envelope.tool_name.take());
    envelope.session_id = envelope.parent_agent_id.take().or(envelope.session_id.take());
    match envelope.event_name() {
        Some("Stop") => envelope.hook_event_name = Some("agentStop".to_owned()),
        None if envelope.tool_result.is_some() => envelope.approvald_event = Some("postToolUse".to_owned()),
        _ => {}
    }
    Ok(())
}

fn action(tool: &mut Tool) -> Result<Action, BadEvent> {
    Ok(match tool.name {
        "bash" => tool.shell()?,
        "powershell" => tool.powershell()?,
        "edit" => edit(tool.path("path")?, tool.replace("old_str", "new_str", "replace_all")?),
        "create" => edit(tool.path("path")?, tool.write("file_text")?),
        "apply_patch" => {
            let text = serde_json::from_str::<String>(tool.input()).or_else(|_| tool.text("input"))?;
            patch::action(tool, &text)?
        }
        "view" => Action::Read { path: tool.path("path")? },
        "grep" if tool.lists_only() => Action::Inert,
        "grep" => search(tool)?,
        "glob"
        | "task"
        | "skill"
        | "read_agent"
        | "write_agent"
        | "list_agents"
        | "list_bash"
        | "read_bash"
        | "stop_bash"
        | "sql"
        | "session_store_sql"
        | "web_fetch"
        | "ask_user"
        | "report_intent"
        | "fetch_copilot_cli_documentation" => Action::Inert,
        name => name.rsplit_once('-').map_or(Action::Unknown, |(server, name)| tool.mcp(server, name)),
    })
}

fn search(tool: &Tool) -> Result<Action, BadEvent> {
    let glob: Option<String> = tool.optional("glob")?;
    let root = match tool.optional("paths")? {
        None => tool.folder("path")?,
        Some(Paths::One(path)) => tool.locate(&path)?,
        Some(Paths::Many(paths)) => {
            let (pattern, glob) = (tool.text("pattern")?, glob.map(|glob| format!("--glob={glob}")));
            let options = ["rg", "--hidden", "-e", &pattern].into_iter().chain(glob.as_deref()).chain(["--"]);
            return as_command(options.chain(paths.iter().map(String::as_str)));
        }
    };
    Ok(Action::Search { root, glob })
}

/// Which of the two forms Copilot obeys depends on the file that the hook is in, so a decision is given in both.
fn reply(occasion: &Occasion, response: &Response) -> Output {
    let mut fields = match response {
        Response::Deny(reason) => json!({"permissionDecision": "deny", "permissionDecisionReason": reason}),
        Response::Allow(_) => json!({"permissionDecision": "allow"}),
        Response::Pass(Some(_)) if occasion.event.hears => json!({}),
        Response::Pass(_) | Response::Rewrite { .. } => return Output::default(),
    };
    if fields.get("permissionDecision").is_some() {
        fields["hookSpecificOutput"] = fields.clone();
        fields["hookSpecificOutput"]["hookEventName"] = "PreToolUse".into();
    }
    if let Some(notice) = response.notice() {
        fields["additionalContext"] = notice.into();
    }
    Output::json(fields)
}
