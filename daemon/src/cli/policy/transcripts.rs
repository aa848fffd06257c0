//! Finds the tool calls in the transcripts that Claude Code and Codex keep.

use std::collections::HashSet;
use std::io::{self, BufRead};
use std::path::PathBuf;

use approvald_classifier::policy::CommandPattern;
use approvald_core::hosts;
use approvald_schema::call::Call;
use approvald_schema::event::{EventKind, Host};
use memchr::memmem;
use serde_json::{Value, json};

/// Only a line with one of these is parsed, which spares the tool results that make up most of a transcript.
const MARKS: [&str; 5] = ["\"tool_use\"", "_call\"", "\"session_meta\"", "\"turn_context\"", "\"user\""];

#[derive(Default)]
pub struct Transcript {
    /// Where the agent session began.
    pub start: Option<PathBuf>,
    pub calls: Vec<Call>,
    /// Lines that are no JSON, and calls that their tool would have rejected.
    pub unreadable: usize,
    cwd: Value,
}

impl Transcript {
    /// A resumed session repeats the calls of the one before, so those whose id is in `seen` are left out.
    pub fn read(source: impl BufRead, seen: &mut HashSet<String>) -> io::Result<Self> {
        let mut transcript = Self::default();
        for line in source.split(b'\n') {
            let mut line = line?;
            let marks = if transcript.start.is_none() { &MARKS[..] } else { &MARKS[..4] };
            if !marks.iter().any(|mark| memmem::find(&line, mark.as_bytes()).is_some()) {
                continue;
            }
            hosts::mend_surrogates(&mut line);
            match serde_json::from_slice(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line)) {
                Ok(entry) => transcript.take(&entry, seen),
                Err(_) => transcript.unreadable += 1,
            }
        }
        Ok(transcript)
    }

    fn take(&mut self, entry: &Value, seen: &mut HashSet<String>) {
        let item = &entry["payload"];
        if let Some(cwd) = entry["cwd"].as_str().or(item["cwd"].as_str()) {
            self.start.get_or_insert_with(|| cwd.into());
            self.cwd = cwd.into();
        }
        let mut is_new = |id: &Value| id.as_str().is_none_or(|id| seen.insert(id.to_owned()));
        let blocks = entry["message"]["content"].as_array().into_iter().flatten();
        for block in blocks.filter(|block| block["type"] == "tool_use" && is_new(&block["id"])) {
            self.add(Host::Claude, block["name"].clone(), block["input"].clone(), None);
        }
        let is_call = item["type"].as_str().is_some_and(|kind| kind.ends_with("_call"));
        if entry["type"] == "response_item" && is_call && is_new(&item["call_id"]) {
            self.take_codex(item);
        }
    }

    /// The transcript has the model's own call, and the hook gets it under other names.
    fn take_codex(&mut self, item: &Value) {
        let arguments = item["arguments"].as_str().and_then(|text| serde_json::from_str(text).ok());
        let arguments: Value = arguments.unwrap_or_else(|| item["action"].clone());
        let folder = arguments["workdir"].as_str().or(arguments["working_directory"].as_str());
        let name = item["name"].as_str().unwrap_or(if item["type"] == "local_shell_call" { "shell" } else { "" });
        let (tool, input) = match name {
            "" => return,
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
        let cwd = self.cwd.as_str().map(|cwd| PathBuf::from(cwd).join(folder.unwrap_or_default()));
        let payload = json!({
            "hook_event_name": "PreToolUse", "session_id": "replay", "transcript_path": "", "tool_use_id": "replay",
            "cwd": cwd, "tool_name": tool, "tool_input": input,
        });
        match hosts::parse(host, payload.to_string().as_bytes()).map(|event| event.kind) {
            Ok(EventKind::Before(call)) => self.calls.push(call),
            _ => self.unreadable += 1,
        }
    }
}
