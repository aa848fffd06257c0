//! Finds the tool calls in the transcripts that Claude Code and Codex keep.

use std::collections::HashSet;
use std::io::{self, BufRead};
use std::path::PathBuf;

use approvald_classifier::policy::CommandPattern;
use approvald_core::hosts;
use approvald_schema::call::Call;
use approvald_schema::event::{EventKind, Host};
use memchr::memmem;
use serde::Serialize;
use serde_json::{Value, json};

/// Only a line with one of these is parsed, which spares the tool results that make up most of a transcript.
const MARKS: [&str; 5] = ["\"tool_use\"", "_call\"", "\"session_meta\"", "\"turn_context\"", "\"user\""];

pub struct PastCall {
    pub call: Call,
    /// Of the transcript, from 1.
    pub line: usize,
    /// What the transcript says was checked out.
    pub branch: Option<String>,
}

/// What was not judged.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Skipped {
    /// Lines that are no JSON, and calls that their tool would have rejected.
    pub unreadable: usize,
    /// Calls that were already counted: a resumed session repeats them, and so does a subagent's own transcript.
    pub repeated: usize,
    /// Calls that ran on the model's servers, which no hook sees.
    pub hosted: usize,
    /// Calls in a kind of record that is not known.
    pub unknown: usize,
    /// Whole transcripts.
    pub compressed: usize,
}

/// Reads one transcript after another, and remembers which calls it has met.
#[derive(Default)]
pub struct Transcripts {
    seen: HashSet<String>,
    pub skipped: Skipped,
    current: Transcript,
}

#[derive(Default)]
pub struct Transcript {
    /// Where the agent session began.
    pub start: Option<PathBuf>,
    pub calls: Vec<PastCall>,
    /// Codex records the branch only at the start, and Claude Code with each call.
    pub has_first_branch_only: bool,
    cwd: Value,
    branch: Option<String>,
    line: usize,
}

impl Transcripts {
    pub fn read(&mut self, source: impl BufRead) -> io::Result<Transcript> {
        for line in source.split(b'\n') {
            let mut line = line?;
            self.current.line += 1;
            let marks = if self.current.start.is_none() { &MARKS[..] } else { &MARKS[..4] };
            if !marks.iter().any(|mark| memmem::find(&line, mark.as_bytes()).is_some()) {
                continue;
            }
            hosts::mend_surrogates(&mut line);
            match serde_json::from_slice(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line)) {
                Ok(entry) => self.take(&entry),
                Err(_) => self.skipped.unreadable += 1,
            }
        }
        Ok(std::mem::take(&mut self.current))
    }

    fn take(&mut self, entry: &Value) {
        self.current.note_place(entry);
        let item = &entry["payload"];
        if entry["type"] == "response_item" {
            if item["type"].as_str().is_some_and(|kind| kind.ends_with("_call")) && self.is_new(&item["call_id"]) {
                self.take_codex(item);
            }
            return;
        }
        // A subagent's messages stand inside its parent's `progress` records.
        let holder = match entry["type"].as_str() {
            Some("progress") => &entry["data"],
            Some("assistant") | None => &entry["message"],
            // A tool's result may quote calls.
            Some("user") => return,
            Some(_) => return self.skipped.unknown += tool_uses(entry).len(),
        };
        for block in tool_uses(holder) {
            if self.is_new(&block["id"]) {
                self.add(Host::Claude, block["name"].clone(), block["input"].clone(), None);
            }
        }
    }

    fn is_new(&mut self, id: &Value) -> bool {
        let is_new = id.as_str().is_none_or(|id| self.seen.insert(id.to_owned()));
        self.skipped.repeated += usize::from(!is_new);
        is_new
    }

    /// The transcript has the model's own call, and the hook gets it under other names.
    fn take_codex(&mut self, item: &Value) {
        let arguments = item["arguments"].as_str().and_then(|text| serde_json::from_str(text).ok());
        let arguments: Value = arguments.unwrap_or_else(|| item["action"].clone());
        let folder = arguments["workdir"].as_str().or(arguments["working_directory"].as_str());
        let name = item["name"].as_str().unwrap_or(if item["type"] == "local_shell_call" { "shell" } else { "" });
        let (tool, input) = match name {
            "" => return self.skipped.hosted += 1,
            "apply_patch" => {
                (name.to_owned(), json!({"command": item["input"].as_str().or(arguments["input"].as_str())}))
            }
            "shell" | "shell_command" | "exec_command" | "container.exec" => {
                let words: Option<Vec<String>> = serde_json::from_value(arguments["command"].clone()).ok();
                let command = match words.as_deref() {
                    Some([_, flags, script]) if flags == "-lc" || flags == "-c" => json!(script),
                    Some(words) => json!(CommandPattern::exactly(words)),
                    None => json!(arguments["cmd"].as_str().or(arguments["command"].as_str())),
                };
                ("Bash".to_owned(), json!({"command": command}))
            }
            _ => match item["namespace"].as_str() {
                Some(server) => (format!("{}__{name}", server.trim_end_matches('_')), arguments.clone()),
                None => (name.to_owned(), arguments.clone()),
            },
        };
        self.add(Host::Codex, tool.into(), input, folder);
    }

    fn add(&mut self, host: Host, tool: Value, input: Value, folder: Option<&str>) {
        let cwd = self.current.cwd.as_str().map(|cwd| PathBuf::from(cwd).join(folder.unwrap_or_default()));
        let payload = json!({
            "hook_event_name": "PreToolUse", "session_id": "replay", "transcript_path": "", "tool_use_id": "replay",
            "cwd": cwd, "tool_name": tool, "tool_input": input,
        });
        match hosts::parse(host, payload.to_string().as_bytes()).map(|event| event.kind) {
            Ok(EventKind::Before(call)) => {
                let (line, branch) = (self.current.line, self.current.branch.clone());
                self.current.calls.push(PastCall { call, line, branch });
            }
            _ => self.skipped.unreadable += 1,
        }
    }
}

impl Transcript {
    fn note_place(&mut self, entry: &Value) {
        let item = &entry["payload"];
        if let Some(cwd) = entry["cwd"].as_str().or(item["cwd"].as_str()) {
            self.start.get_or_insert_with(|| cwd.into());
            self.cwd = cwd.into();
        }
        self.has_first_branch_only |= entry["type"] == "session_meta";
        if let Some(branch) = entry["gitBranch"].as_str().or(item["git"]["branch"].as_str()) {
            self.branch = Some(branch.to_owned()).filter(|branch| !branch.is_empty());
        }
    }
}

/// The blocks that call a tool, at any depth but inside a call or its result.
fn tool_uses(value: &Value) -> Vec<&Value> {
    match value {
        Value::Array(items) => items.iter().flat_map(tool_uses).collect(),
        Value::Object(_) if value["type"] == "tool_use" => vec![value],
        Value::Object(fields) if value["type"] != "user" => fields.values().flat_map(tool_uses).collect(),
        _ => Vec::new(),
    }
}
