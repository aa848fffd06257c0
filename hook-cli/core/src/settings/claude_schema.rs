//! The part of Claude Code's settings schema whose breach costs a file its hooks, as of version 2.1.358.
//! Keys whose wrong values the client only ignores are left out.

use serde_json::Value;

use super::Document;

type Test = fn(&Value) -> bool;

const SWITCHES: &str = "\
    respectGitignore includeCoAuthoredBy includeGitInstructions disableAllHooks disableReplyCheck \
    workflowKeywordTriggerEnabled bashEditDiffEnabled respondToBashCommands allowAllClaudeAiMcps spinnerTipsEnabled \
    syntaxHighlightingDisabled terminalTitleFromRename alwaysThinkingEnabled fastMode promptSuggestionEnabled \
    emojiCompletionEnabled showClearContextOnPlanAccept prefersReducedMotion autoMemoryEnabled autoDreamEnabled \
    showThinkingSummaries verbose autoCompactEnabled precomputeCompactionEnabled idleCompaction switchModelsOnFlag \
    autoScrollEnabled wheelScrollAccelerationEnabled showTurnDuration showMessageTimestamps voiceEnabled \
    terminalProgressBarEnabled todoFeatureEnabled inputNeededNotifEnabled agentPushNotifEnabled sandbox.enabled \
    wslInheritsWindowsSettings forceRemoteSettingsRefresh allowClaudeInChromeWithManagedMcp \
    allowNestedModelAccessUnderForceLogin";

const NULLABLE_SWITCHES: &str = "\
    syncClaudeAiSkills syncClaudeAiPlugins enforceAvailableModels enableAllProjectMcpServers disableAgentView \
    disableClaudeAiConnectors disableBundledSkills disableRemoteControl disableWorkflows disableArtifact \
    enableArtifact enableWorkflows disableSkillShellExecution disableWindowsBashCommandSplit allowManagedHooksOnly \
    allowManagedPermissionRulesOnly allowManagedMcpServersOnly disableCommandPluginSources disableSideloadFlags \
    skipWebFetchPreflight fastModePerSessionOptIn channelsEnabled skipDangerousModePermissionPrompt \
    autoContinueAtUsageLimit fileCheckpointingEnabled remoteControlAtStartup isolatePeerMachines autoUploadSessions \
    skipAutoPermissionPrompt useAutoModeDuringPlan";

const STRINGS: &str = "\
    $schema apiKeyHelper customHeadersHelper proxyAuthHelper awsCredentialExport awsAuthRefresh gcpAuthRefresh \
    processWrapper attributionProject model prUrlTemplate otelHeadersHelper outputStyle language advisorModel agent \
    minimumVersion requiredMinimumVersion requiredMaximumVersion downloadsMirrorUrl plansDirectory timeFormat \
    timeZone autoMemoryDirectory claudeMd pluginTrustMessage attribution.commit attribution.pr workflowSizeGuideline \
    defaultShell parentSettingsBehavior managedSourcesBehavior autoUpdatesChannel tui daemonColdStart defaultView";

const STRING_LISTS: &str = "\
    fallbackModel availableModels allowedHttpHookUrls httpHookAllowedEnvVars pluginSuggestionMarketplaces \
    companyAnnouncements claudeMdExcludes permissions.additionalDirectories sandbox.excludedCommands";

const OBJECTS: &str = "\
    env permissions modelOverrides skillOverrides worktree sandbox sandbox.network pluginConfigs remote voice \
    autoMode spinnerVerbs";

const MODES: [&str; 7] = ["acceptEdits", "auto", "bypassPermissions", "default", "dontAsk", "manual", "plan"];

const RULES: [(&str, Test, &str); 15] = [
    ("true or false", Value::is_boolean, SWITCHES),
    ("true or false", |value| value.is_boolean() || value.is_null(), NULLABLE_SWITCHES),
    ("a string", Value::is_string, STRINGS),
    ("a list of strings", is_strings, STRING_LISTS),
    (
        "a list of strings",
        |value| value.is_string() || is_strings(value),
        "enabledMcpjsonServers disabledMcpjsonServers forceLoginOrgUUID",
    ),
    ("a list", Value::is_array, "permissions.allow permissions.deny permissions.ask allowedChannelPlugins sshConfigs"),
    ("an object", Value::is_object, OBJECTS),
    ("an object", |value| value.is_object() || value.is_boolean(), "attribution"),
    ("a number", Value::is_number, "desktopSessionCleanupPeriodDays feedbackSurveyRate skillListingBudgetFraction"),
    (
        "a whole number above 0",
        |value| value.as_f64().is_some_and(|number| number >= 1.0 && number.fract() == 0.0),
        "cleanupPeriodDays skillListingMaxDescChars",
    ),
    ("a permission mode", |value| MODES.iter().any(|mode| value == mode), "permissions.defaultMode"),
    ("\"disable\"", |value| value == "disable", "permissions.disableBypassPermissionsMode"),
    ("a command", |value| value["type"] == "command" && value["command"].is_string(), "statusLine fileSuggestion"),
    (
        "an object of true or false",
        |value| value.as_object().is_some_and(|all| all.values().all(|one| one.is_boolean() || is_strings(one))),
        "enabledPlugins",
    ),
    ("inside `hooks`", |value| value.as_array().is_none_or(Vec::is_empty), "PreToolUse"),
];

/// A bad hook for any other event is dropped alone.
const STRICT_EVENTS: [&str; 3] = ["PreToolUse", "PermissionRequest", "PreSkillShellCommand"];

pub(super) fn error(document: &Document) -> Option<String> {
    for (expected, test, keys) in RULES {
        if let Some(key) = keys.split_whitespace().find(|key| document.get(key).is_some_and(|value| !test(value))) {
            return Some(format!("`{key}` is not {expected}"));
        }
    }
    STRICT_EVENTS.into_iter().find_map(|event| {
        let groups = document.value["hooks"].get(event)?;
        let fault =
            groups.as_array().map_or(Some("no list of groups"), |groups| groups.iter().find_map(group_fault))?;
        Some(format!("`hooks.{event}` holds {fault}"))
    })
}

fn group_fault(group: &Value) -> Option<&'static str> {
    let Some(handlers) = group["hooks"].as_array() else { return Some("a group without a `hooks` list") };
    if group.get("matcher").is_some_and(|matcher| !matcher.is_string()) {
        return Some("a `matcher` that is not a string");
    }
    handlers.iter().find_map(|handler| {
        let wrong = |field: &str, test: Test| handler.get(field).is_some_and(|value| !test(value));
        let command = handler["type"] == "command";
        if !handler["type"].is_string() || (command && !handler["command"].is_string()) {
            Some("a hook without its `type` or `command`")
        } else if !command && ["prompt", "url", "tool"].iter().all(|field| handler[field].is_null()) {
            Some("a hook of an unknown `type`")
        } else if wrong("timeout", |timeout| timeout.as_f64().is_some_and(|seconds| seconds > 0.0)) {
            Some("a `timeout` that is not a positive number")
        } else if wrong("args", is_strings) || wrong("async", Value::is_boolean) {
            Some("a hook whose `args` or `async` has the wrong type")
        } else {
            wrong("onFailure", |action| action == "block" || action == "continue").then_some("an unknown `onFailure`")
        }
    })
}

fn is_strings(value: &Value) -> bool {
    value.as_array().is_some_and(|items| items.iter().all(Value::is_string))
}
