//! Codex runs a hook only while `config.toml` holds a hash of it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use approvald_schema::Digest;
use serde::Deserialize;
use serde_json::json;

use super::{Document, Entry, Kind, Position};

/// Codex drops the matcher of these events before it hashes a hook.
const WITHOUT_MATCHER: [&str; 2] = ["Stop", "UserPromptSubmit"];

/// `hooks.json` as Codex reads it. Like Codex, these also refuse a field that is given twice.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "it is read only to see whether it can be")]
struct HooksFile {
    description: Option<String>,
    #[serde(default)]
    hooks: BTreeMap<String, Vec<Group>>,
}

#[derive(Deserialize)]
#[expect(dead_code, reason = "it is read only to see whether it can be")]
struct Group {
    matcher: Option<String>,
    #[serde(default)]
    hooks: Vec<Handler>,
}

#[derive(Deserialize)]
#[expect(dead_code, reason = "it is read only to see whether it can be")]
struct Handler {
    r#type: String,
    command: Option<String>,
    timeout: Option<u64>,
    r#async: Option<bool>,
}

/// Why Codex would drop a `hooks.json` with this text, if it would.
pub(super) fn fault(text: &str) -> Option<String> {
    serde_json::from_str::<HooksFile>(text).err().map(|error| format!("there is a mistake ({error})"))
}

/// The key below `hooks.state` for a handler in the file `hooks`.
pub fn trust_key(hooks: &Path, event: &str, (group, index): Position) -> String {
    format!("{}:{}:{group}:{}", hooks.display(), label(event), index.unwrap_or(0))
}

pub fn trust_hash(entry: &Entry) -> String {
    let mut handler = json!({"async": false, "timeout": 600});
    for field in ["async", "command", "onFailure", "statusMessage", "timeout", "type"] {
        if let Some(value) = entry.handler.get(field) {
            handler[field] = value.clone();
        }
    }
    if entry.event == "SessionEnd" {
        handler["timeout"] = entry.handler["timeout"].as_u64().unwrap_or(1).clamp(1, 3).into();
    }
    let mut identity = json!({"event_name": label(&entry.event), "hooks": [handler]});
    if let Some(matcher) = entry.matcher.as_deref().filter(|_| !WITHOUT_MATCHER.contains(&entry.event.as_str())) {
        identity["matcher"] = matcher.into();
    }
    identity.sort_all_objects();
    format!("sha256:{}", Digest::of(identity.to_string()))
}

/// Why Codex, with this `config.toml`, skips an entry of the file `hooks`, if it does.
pub fn distrust(config: &Document, hooks: &Path, entry: &Entry) -> Option<&'static str> {
    let state = &config.value["hooks"]["state"][trust_key(hooks, &entry.event, entry.position)];
    match state["trusted_hash"].as_str() {
        _ if state["enabled"] == false => Some("it is disabled in `hooks.state`"),
        None => Some("it has not been trusted"),
        Some(hash) if hash != trust_hash(entry) => Some("it has changed since it was trusted"),
        Some(_) => None,
    }
}

/// approvald's entries that `config` trusts, each with its file, which is read as it is now.
pub(super) fn trusted_in(config: &Document) -> Vec<(PathBuf, Entry)> {
    let keys = config.value["hooks"]["state"].as_object().into_iter().flat_map(|state| state.keys());
    let mut files: Vec<&Path> = keys.filter_map(|key| key.rsplitn(4, ':').nth(3)).map(Path::new).collect();
    files.sort();
    files.dedup();
    let entries = |file: &Path| Document::load(Kind::CodexHooks, file).map(|hooks| hooks.entries()).unwrap_or_default();
    let all = files.into_iter().flat_map(|file| entries(file).into_iter().map(|entry| (file.to_owned(), entry)));
    all.filter(|(file, entry)| distrust(config, file, entry).is_none()).collect()
}

/// `PreToolUse` as `pre_tool_use`.
fn label(event: &str) -> String {
    let mut label = String::new();
    for letter in event.chars() {
        if letter.is_ascii_uppercase() && !label.is_empty() {
            label.push('_');
        }
        label.push(letter.to_ascii_lowercase());
    }
    label
}
