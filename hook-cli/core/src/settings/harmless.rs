//! The changes that hosts make to their own settings. None of them runs code or lifts a restriction.

use serde_json::Value;

use super::{Document, Kind};

/// Keys that may change freely, with all that is below them. `*` stands for any one name.
fn free(kind: Kind) -> &'static str {
    match kind {
        Kind::Claude => {
            "$schema model modelSettings advisorModel effortLevel fastMode alwaysThinkingEnabled outputStyle language \
             theme tui verbose viewMode editorMode autoCompactEnabled autoMemoryEnabled autoUpdatesChannel \
             spinnerTipsEnabled promptSuggestionEnabled prefersReducedMotion syntaxHighlightingDisabled \
             showTurnDuration preferredNotifChannel voiceEnabled feedbackSurveyState skipAutoPermissionPrompt \
             skipDangerousModePermissionPrompt permissions.allow"
        }
        Kind::CodexConfig => {
            "model model_reasoning_effort plan_mode_reasoning_effort personality service_tier notice tui \
             projects.*.trust_level mcp_servers.*.tools.*.approval_mode apps.*.tools.*.approval_mode"
        }
        Kind::Gemini => {
            "$schema ui ide model.name general.vimMode general.previewFeatures general.sessionRetention \
             security.auth.selectedType tools.allowed"
        }
        Kind::CopilotSettings => {
            "$schema model theme banner effortLevel reasoning_effort firstLaunchAt lastLoggedInUser loggedInUsers \
             last_logged_in_user logged_in_users askedSetupTerminals asked_setup_terminals allowedUrls allowed_urls \
             trustedFolders trusted_folders"
        }
        Kind::OpenCodeConfig => "$schema model small_model theme",
        Kind::GeminiTrust | Kind::CodexHooks | Kind::CopilotHooks | Kind::OpenCodePlugin | Kind::Cursor => "",
    }
}

/// Claude Code's lists that restrict, and so may only grow.
const GROWING: &str = "permissions.deny permissions.ask disabledMcpjsonServers";

/// Its list of folders that count as workspace, which may only shrink.
const SHRINKING: &str = "permissions.additionalDirectories";

pub(super) fn change(before: &Document, after: &Document) -> bool {
    !free(before.kind).is_empty() && walk(before.kind, &mut Vec::new(), &before.value, &after.value)
}

fn walk<'a>(kind: Kind, path: &mut Vec<&'a str>, before: &'a Value, after: &'a Value) -> bool {
    if before == after || listed(free(kind), path) {
        return true;
    }
    let items = |list: &'a Value| list.as_array().map(Vec::as_slice).unwrap_or_default();
    if kind == Kind::Claude && listed(GROWING, path) {
        return items(before).iter().all(|item| items(after).contains(item));
    }
    if kind == Kind::Claude && listed(SHRINKING, path) {
        return items(after).iter().all(|item| items(before).contains(item));
    }
    if ![before, after].iter().all(|value| value.is_object() || value.is_null()) {
        return false;
    }
    [before, after].into_iter().filter_map(Value::as_object).flat_map(|object| object.keys()).all(|key| {
        path.push(key);
        let harmless = walk(kind, path, &before[key], &after[key]);
        path.pop();
        harmless
    })
}

fn listed(keys: &str, path: &[&str]) -> bool {
    keys.split_whitespace().any(|key| {
        key.split('.').count() == path.len()
            && key.split('.').zip(path).all(|(want, name)| want == "*" || want == *name)
    })
}
