//! Claude Code.

use approvald_schema::call::Action;
use serde_json::{Value, json};

use super::tool::{Tool, as_command, edit};
use super::{Adapter, BadEvent, HostEvent, Occasion, Output, Response, Stage};
use crate::process::Process;

/// A command in a skill's text runs with no PreToolUse.
const SKILL_COMMAND: &str = "PreSkillShellCommand";

pub const ADAPTER: Adapter = Adapter {
    events: &[
        HostEvent::new("PreToolUse", Stage::Before).heard(),
        HostEvent::new(SKILL_COMMAND, Stage::Before),
        HostEvent::new("PermissionRequest", Stage::Prompt),
        HostEvent::new("PostToolUse", Stage::After).heard(),
        HostEvent::new("PostToolUseFailure", Stage::After).heard(),
        HostEvent::new("PostToolBatch", Stage::BatchEnd).heard(),
        HostEvent::new("Stop", Stage::Stop).heard(),
        HostEvent::new("SubagentStop", Stage::Stop),
        HostEvent::new("SessionStart", Stage::Other).heard(),
        HostEvent::new("UserPromptSubmit", Stage::Other).heard(),
        HostEvent::new("SessionEnd", Stage::SessionEnd),
        HostEvent::new("ConfigChange", Stage::ConfigChange),
    ],
    timeout: 600,
    prepare: |_| Ok(()),
    action,
    reply,
};

fn action(tool: &mut Tool) -> Result<Action, BadEvent> {
    Ok(match tool.name {
        "Monitor" if tool.optional::<String>("command")?.is_none() && tool.optional::<Value>("ws")?.is_some() => {
            Action::Inert
        }
        "Bash" | "Monitor" => tool.shell()?,
        "PowerShell" => tool.powershell()?,
        "Edit" => edit(tool.path("file_path")?, tool.replace("old_string", "new_string", "replace_all")?),
        "Write" => edit(tool.path("file_path")?, tool.write("content")?),
        "MultiEdit" => edit(tool.path("file_path")?, tool.opaque()),
        "NotebookEdit" => edit(tool.path("notebook_path")?, tool.opaque()),
        "Read" => Action::Read { path: tool.path("file_path")? },
        "Grep" if tool.lists_only() => Action::Inert,
        "Grep" => Action::Search { root: tool.folder("path")?, glob: tool.optional("glob")? },
        "ExitWorktree" if tool.is("action", "\"remove\"") && tool.is("discard_changes", "true") => {
            let top = tool.cwd.ancestors().find(|dir| dir.join(".git").exists()).unwrap_or(&tool.cwd);
            as_command(["git", "worktree", "remove", "--force", &top.to_string_lossy()])?
        }
        "Agent" | "Task" | "Workflow" | "Skill" | "Glob" | "WebFetch" | "WebSearch" | "ToolSearch" | "TodoWrite"
        | "AskUserQuestion" | "EnterPlanMode" | "ExitPlanMode" | "TaskCreate" | "TaskGet" | "TaskList"
        | "TaskUpdate" | "TaskOutput" | "TaskStop" | "SendMessage" | "ListAgents" | "CronList" | "ScheduleWakeup"
        | "ReportFindings" => Action::Inert,
        name if name.starts_with("mcp__") => tool.named(name),
        _ => Action::Unknown,
    })
}

/// Whether the call that has ended took the agent into a worktree or out of one, if it did either.
pub fn entered_worktree(tool: &Tool, occasion: &Occasion) -> Option<bool> {
    match (occasion.event.name, tool.name) {
        ("PostToolUse", "EnterWorktree") => Some(true),
        ("PostToolUse", "ExitWorktree") => Some(false),
        _ => None,
    }
}

pub fn reply(occasion: &Occasion, response: &Response) -> Output {
    let event = occasion.event;
    let specific = |mut fields: Value| {
        fields["hookEventName"] = event.name.into();
        Output::json(json!({"hookSpecificOutput": fields}))
    };
    match (event.stage, response) {
        (Stage::Before, Response::Deny(reason)) if event.name == SKILL_COMMAND => Output::blocking(reason),
        (Stage::Before, Response::Deny(reason)) => {
            specific(json!({"permissionDecision": "deny", "permissionDecisionReason": reason}))
        }
        (Stage::Prompt, Response::Deny(reason)) => {
            specific(json!({"decision": {"behavior": "deny", "message": reason}}))
        }
        (Stage::Prompt, Response::Allow(_)) => specific(json!({"decision": {"behavior": "allow"}})),
        (Stage::ConfigChange, Response::Deny(reason)) => Output::blocking(reason),
        _ if !event.hears => Output::default(),
        (Stage::Before, Response::Allow(None)) => specific(json!({"permissionDecision": "allow"})),
        (Stage::Before, Response::Allow(Some(notice))) => {
            specific(json!({"permissionDecision": "allow", "additionalContext": notice}))
        }
        (Stage::Stop, Response::Pass(Some(notice))) => Output::json(json!({"decision": "block", "reason": notice})),
        (_, Response::Pass(Some(notice))) => specific(json!({"additionalContext": notice})),
        _ => Output::default(),
    }
}

/// A plain `claude -p` runs even a background hook to its end. A client that takes its prompts as a stream does not.
pub fn stands_still_while_idle(client: Option<&Process>) -> bool {
    let is_attended = std::env::var_os("CLAUDE_CODE_SESSION_ATTENDED").is_some_and(|value| value == "1");
    let takes_a_stream = |client: &Process| {
        let arguments = client.arguments();
        arguments.iter().any(|argument| argument == "--input-format=stream-json")
            || arguments.array_windows().any(|[flag, value]| flag == "--input-format" && value == "stream-json")
    };
    !is_attended && !client.is_some_and(takes_a_stream)
}
