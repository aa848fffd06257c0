//! The part of Claude Code's settings schema whose breach costs a file its hooks.

use serde_json::Value;

use super::Document;

type Test = fn(&Value) -> bool;

const TYPES: [(&str, Test, &str); 5] = [
    ("true or false", Value::is_boolean, "disableAllHooks includeCoAuthoredBy enableAllProjectMcpServers"),
    ("a string", Value::is_string, "model apiKeyHelper outputStyle"),
    ("a number", Value::is_number, "cleanupPeriodDays"),
    ("a list", Value::is_array, "permissions.allow permissions.deny permissions.ask"),
    ("an object", Value::is_object, "env permissions statusLine"),
];

pub(super) fn error(document: &Document) -> Option<String> {
    for (expected, test, keys) in TYPES {
        if let Some(key) = keys.split_whitespace().find(|key| document.get(key).is_some_and(|value| !test(value))) {
            return Some(format!("`{key}` is not {expected}"));
        }
    }
    let mut handlers = document.handlers().into_iter().filter(|(event, ..)| *event == "PreToolUse");
    let wrong = |timeout: &Value| timeout.as_f64().is_none_or(|seconds| seconds <= 0.0);
    handlers
        .any(|(.., handler)| handler.get("timeout").is_some_and(wrong))
        .then(|| "the `timeout` of a PreToolUse hook is not a positive number".to_owned())
}
