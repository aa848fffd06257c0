//! OpenCode, which has no command hooks. A plugin starts the hook with the arguments that it was called with.

use std::path::{Path, PathBuf};

use approvald_schema::call::{Action, EditOp};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::tool::{Tool, edit};
use super::{Adapter, BadEvent, Envelope, HostEvent, Occasion, Output, Response, Stage, patch};

pub const ADAPTER: Adapter = Adapter {
    events: &[
        HostEvent::new("tool.execute.before", Stage::Before),
        HostEvent::new("tool.execute.after", Stage::After).heard(),
        HostEvent::new("tool.failed", Stage::After),
        HostEvent::new("session.idle", Stage::Stop),
    ],
    timeout: 24 * 60 * 60,
    prepare,
    action,
    reply,
};

/// The source of the plugin that guards OpenCode with this hook and home.
pub fn opencode_plugin(hook: &Path, home: &Path) -> String {
    let command = json!([hook.to_string_lossy(), "--home", home.to_string_lossy(), "--host", "opencode"]);
    include_str!("opencode.js").replacen(r#"["approvald-hook"]"#, &command.to_string(), 1)
}

/// The home that a plugin from [`opencode_plugin`] uses.
pub fn opencode_home(plugin: &str) -> Option<PathBuf> {
    let command = plugin.lines().find_map(|line| line.strip_prefix("const [PROGRAM, ...ARGS] = "))?;
    let words: Vec<String> = serde_json::from_str(command.trim_end().strip_suffix(';')?).ok()?;
    words.into_iter().skip_while(|word| word != "--home").nth(1).map(|home| crate::settings::portable::expand(&home))
}

/// Either of the two arguments of a plugin's function.
#[derive(Default, Deserialize)]
struct Argument<'a> {
    tool: Option<String>,
    #[serde(rename = "sessionID")]
    session: Option<String>,
    #[serde(rename = "callID")]
    call: Option<String>,
    #[serde(borrow)]
    args: Option<&'a RawValue>,
}

fn prepare<'a>(envelope: &mut Envelope<'a>) -> Result<(), BadEvent> {
    let read = |argument: Option<&'a RawValue>| {
        let argument = argument.map_or(Ok(Argument::default()), |argument| serde_json::from_str(argument.get()));
        argument.map_err(|error| BadEvent(format!("it is not what approvald's plugin sends: {error}")))
    };
    let (input, output) = (read(envelope.input)?, read(envelope.output)?);
    if envelope.event_name().is_none() && input.args.is_some() && output.args.is_none() {
        envelope.hook_event_name = Some("tool.execute.after".to_owned());
    }
    (envelope.tool_name, envelope.tool_use_id) = (input.tool, input.call);
    envelope.tool_input = output.args.or(input.args);
    match envelope.parent_agent_id.take() {
        Some(parent) => (envelope.session_id, envelope.agent_id) = (Some(parent), input.session),
        None => envelope.session_id = input.session,
    }
    Ok(())
}

pub(super) fn is_failed_command(envelope: &Envelope) -> bool {
    envelope.event_name() == Some("tool.failed") && envelope.tool_name.as_deref() == Some("bash")
}

fn action(tool: &mut Tool) -> Result<Action, BadEvent> {
    Ok(match tool.name {
        "bash" => {
            tool.cwd = tool.folder("workdir")?;
            tool.shell()?
        }
        "edit" => edit(tool.path("filePath")?, tool.replace("oldString", "newString", "replaceAll")?),
        "write" => edit(tool.path("filePath")?, tool.write("content")?),
        "multiedit" => edit(tool.path("filePath")?, tool.opaque()),
        "apply_patch" | "patch" => without_last_empty_line(patch::action(tool, &tool.text("patchText")?)?),
        "read" => Action::Read { path: tool.path("filePath")? },
        "grep" => Action::Search { root: tool.folder("path")?, glob: tool.optional("include")? },
        "glob" | "list" | "task" | "skill" | "todowrite" | "todoread" | "webfetch" | "websearch" | "question"
        | "lsp" | "plan_enter" | "plan_exit" => Action::Inert,
        name => name.split_once('_').map_or(Action::Unknown, |(server, name)| tool.mcp(server, name)),
    })
}

/// OpenCode drops an empty line at the end of a file that a patch adds.
fn without_last_empty_line(mut action: Action) -> Action {
    if let Action::Edit { edits } = &mut action {
        for edit in edits {
            if let EditOp::Write { content } = &mut edit.op
                && (content.ends_with("\n\n") || content == "\n")
            {
                content.pop();
            }
        }
    }
    action
}

/// The plugin throws on any exit code but 0, and hands what is printed to the agent.
fn reply(_: &Occasion, response: &Response) -> Output {
    match response {
        Response::Deny(reason) => Output::blocking(reason),
        Response::Rewrite { arguments, .. } => Output::json(json!(arguments)),
        _ => Output { stdout: response.notice().unwrap_or_default().to_owned(), ..Output::default() },
    }
}
