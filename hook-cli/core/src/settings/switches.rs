//! The settings that switch hooks off, and the errors that make a host drop them.

use approvald_schema::event::Host;
use serde_json::Value;

use super::{Document, HOOK_NAME, HOOK_PROGRAM, Kind, claude_schema};

/// The variables behind Claude Code's `--bare` and `--safe-mode`.
const CLAUDE_VARIABLES: [&str; 2] = ["CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Switch {
    /// The key and its value.
    pub setting: String,
    /// Those that obey it.
    hosts: &'static [Host],
    reach: Reach,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Reach {
    Everything,
    /// It stops a managed hook only from a managed file.
    OwnLevel,
    /// It never stops a managed hook.
    Unmanaged,
    /// It stops the hooks that are not managed, and counts only in a managed file.
    FromAbove,
}

impl Switch {
    /// Whether it stops `host`'s hook, given whether that and the switch are in the administrator's files.
    pub fn stops(&self, host: Host, hook_managed: bool, set_managed: bool) -> bool {
        self.hosts.contains(&host)
            && match self.reach {
                Reach::Everything => true,
                Reach::OwnLevel => set_managed || !hook_managed,
                Reach::Unmanaged => !hook_managed,
                Reach::FromAbove => set_managed && !hook_managed,
            }
    }

    /// The switches among the environment variables that `variable` looks up.
    pub fn in_environment(variable: impl Fn(&str) -> Option<String>) -> Vec<Self> {
        let on = |value: &String| matches!(value.trim().to_ascii_lowercase().as_str(), "1" | "true" | "yes" | "on");
        let switch = |name: &str, hosts: &'static [Host]| {
            let value = variable(name).filter(on)?;
            Some(Self { setting: format!("`{name}={value}`"), hosts, reach: Reach::Unmanaged })
        };
        let claude = CLAUDE_VARIABLES.into_iter().map(|name| switch(name, &[Host::Claude]));
        claude.chain([switch("OPENCODE_PURE", &[Host::OpenCode])]).flatten().collect()
    }
}

impl Document {
    pub fn switches(&self) -> Vec<Switch> {
        let mut found = Vec::new();
        let mut check = |key: &str, off: bool, hosts: &'static [Host], reach: Reach| {
            if self.get(key).is_some_and(|value| *value == off) {
                found.push(Switch { setting: format!("`{key}` to {off}"), hosts, reach });
            }
        };
        match self.kind {
            Kind::Claude => {
                check("disableAllHooks", true, &[Host::Claude, Host::Copilot], Reach::OwnLevel);
                check("allowManagedHooksOnly", true, &[Host::Claude], Reach::FromAbove);
                let locked = &self.value["strictPluginOnlyCustomization"];
                if locked == true || locked.as_array().is_some_and(|parts| parts.contains(&"hooks".into())) {
                    let setting = "`strictPluginOnlyCustomization` for hooks".to_owned();
                    found.push(Switch { setting, hosts: &[Host::Claude], reach: Reach::FromAbove });
                }
                let variable = |name: &str| match self.value["env"].get(name)? {
                    Value::String(text) => Some(text.clone()),
                    other => Some(other.to_string()),
                };
                found.extend(Switch::in_environment(variable).into_iter().filter(|one| one.hosts == [Host::Claude]));
            }
            Kind::CodexConfig => {
                check("features.hooks", false, &[Host::Codex], Reach::OwnLevel);
                check("features.codex_hooks", false, &[Host::Codex], Reach::OwnLevel);
                check("allow_managed_hooks_only", true, &[Host::Codex], Reach::FromAbove);
            }
            Kind::Gemini => {
                check("hooksConfig.enabled", false, &[Host::Gemini], Reach::OwnLevel);
                let mut named = self.value["hooksConfig"]["disabled"].as_array().into_iter().flatten();
                if named.any(|name| name.as_str().is_some_and(|name| name == HOOK_NAME || name.contains(HOOK_PROGRAM)))
                {
                    let setting = format!("`hooksConfig.disabled` to hold \"{HOOK_NAME}\"");
                    found.push(Switch { setting, hosts: &[Host::Gemini], reach: Reach::Everything });
                }
            }
            Kind::CopilotSettings => check("disableAllHooks", true, &[Host::Copilot], Reach::Unmanaged),
            // Here it reaches only the file's own hooks.
            Kind::CopilotHooks if !self.entries().is_empty() => {
                check("disableAllHooks", true, &[Host::Copilot], Reach::OwnLevel)
            }
            Kind::CopilotHooks
            | Kind::CodexHooks
            | Kind::GeminiTrust
            | Kind::OpenCodePlugin
            | Kind::OpenCodeConfig
            | Kind::Cursor => {}
        }
        found
    }

    /// A fault for which the host silently drops the hooks of this file.
    pub fn schema_error(&self) -> Option<String> {
        let hooks = &self.value["hooks"];
        if !hooks.is_null() && !hooks.is_object() {
            return Some("`hooks` is not an object".to_owned());
        }
        match self.kind {
            Kind::Claude => claude_schema::error(self),
            Kind::CopilotHooks | Kind::Cursor if hooks.is_object() && self.value["version"] != 1 => {
                Some("`version` is not 1".to_owned())
            }
            _ => self.fault.clone(),
        }
    }
}
