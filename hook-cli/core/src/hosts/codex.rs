//! Codex CLI. Its hooks speak Claude Code's dialect, except that `allow` before a call is a failure.

use approvald_schema::call::Action;

use super::tool::Tool;
use super::{Adapter, BadEvent, Envelope, HostEvent, Occasion, Output, Response, Stage, claude, patch};

pub const ADAPTER: Adapter = Adapter {
    events: &[
        HostEvent::new("PreToolUse", Stage::Before).heard(),
        HostEvent::new("PermissionRequest", Stage::Prompt),
        HostEvent::new("PostToolUse", Stage::After).heard(),
        HostEvent::new("Stop", Stage::Stop).heard(),
        HostEvent::new("SessionStart", Stage::Other).heard(),
        HostEvent::new("UserPromptSubmit", Stage::Other).heard(),
        HostEvent::new("SessionEnd", Stage::SessionEnd),
    ],
    timeout: 600,
    prepare,
    action,
    reply,
};

/// A patch in a shell command fires the hook as that command and again as a patch. Both are one call.
fn prepare(envelope: &mut Envelope) -> Result<(), BadEvent> {
    if envelope.tool_name.as_deref() == Some("apply_patch") && envelope.workspace_cwd.is_some() {
        envelope.tool_use_id = envelope.parent_tool_use_id.take().or(envelope.tool_use_id.take());
    }
    Ok(())
}

fn action(tool: &mut Tool) -> Result<Action, BadEvent> {
    Ok(match tool.name {
        "Bash" => {
            let command = tool.text("command")?;
            let Some((folder, text)) = lone_patch(&command) else { return Ok(Action::Shell { command }) };
            tool.cwd = tool.locate(folder)?;
            patch::action(tool, text)?
        }
        "apply_patch" => patch::action(tool, &tool.text("command")?)?,
        // No hook fires for it in the version tested. If one does, what is typed is taken for shell.
        "write_stdin" => Action::Shell { command: tool.optional("chars")?.unwrap_or_default() },
        "view_image" => Action::Read { path: tool.path("path")? },
        "update_plan"
        | "request_user_input"
        | "spawn_agent"
        | "wait_agent"
        | "send_input"
        | "close_agent"
        | "list_mcp_resources"
        | "list_mcp_resource_templates"
        | "list_agent_models" => Action::Inert,
        name if name.starts_with("mcp__") => tool.named(name),
        _ => Action::Unknown,
    })
}

/// The folder and patch of `[cd DIR &&] apply_patch <<'WORD'`, if that is all of the command and nothing expands.
fn lone_patch(command: &str) -> Option<(&str, &str)> {
    let is_plain = |word: &str| word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_./-".contains(&byte));
    let (head, rest) = command.trim_end_matches('\n').split_once('\n')?;
    let (folder, head) = head.strip_prefix("cd ").map_or(Some((".", head)), |head| head.split_once(" && "))?;
    let opener = head.strip_prefix("apply_patch")?.trim_start_matches(' ').strip_prefix("<<")?.trim_matches(' ');
    let quoted = ['\'', '"'].into_iter().find_map(|quote| opener.strip_prefix(quote)?.strip_suffix(quote));
    let word = quoted.unwrap_or(opener);
    let (text, last) = rest.rsplit_once('\n')?;
    let literal = quoted.is_some() || !text.contains(['$', '`', '\\']);
    let whole = last == word && !text.split('\n').any(|line| line == word);
    let plain = [folder, word].into_iter().all(|word| is_plain(word) && !word.is_empty() && !word.starts_with('-'));
    (literal && whole && plain).then_some((folder, text))
}

fn reply(occasion: &Occasion, response: &Response) -> Output {
    match (occasion.event.stage, response) {
        (Stage::Before, Response::Allow(notice)) => claude::reply(occasion, &Response::Pass(notice.clone())),
        _ => claude::reply(occasion, response),
    }
}
