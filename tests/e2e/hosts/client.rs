//! The real agent clients: how each is set up to use the scripted model, and how it words the same calls.

use std::path::{Path, PathBuf};
use std::process::Command;

use approvald_fixture::Fixture;
use approvald_schema::event::Host;
use serde_json::json;

use super::model::ToolCall;

const CLIENTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clients");

/// Copilot and OpenCode offer `apply_patch` to some models, in place of their other edit tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Client {
    Claude,
    Codex,
    Gemini,
    Copilot,
    CopilotPatching,
    OpenCode,
    OpenCodePatching,
}

impl Client {
    pub fn host(self) -> Host {
        match self {
            Self::Claude => Host::Claude,
            Self::Codex => Host::Codex,
            Self::Gemini => Host::Gemini,
            Self::Copilot | Self::CopilotPatching => Host::Copilot,
            Self::OpenCode | Self::OpenCodePatching => Host::OpenCode,
        }
    }

    pub fn patches(self) -> bool {
        matches!(self, Self::Codex | Self::CopilotPatching | Self::OpenCodePatching)
    }

    pub fn program(self) -> PathBuf {
        let os = if cfg!(target_os = "macos") { "darwin" } else { "linux" };
        let platform = format!("{os}-{}", if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" });
        let program = Path::new(CLIENTS).join("node_modules").join(match self.host() {
            Host::Claude => format!("@anthropic-ai/claude-code-{platform}/claude"),
            Host::Copilot => format!("@github/copilot-{platform}/copilot"),
            Host::OpenCode => format!("opencode-{platform}/bin/opencode"),
            host => format!(".bin/{}", host.name()),
        });
        assert!(program.exists(), "{} is missing: run tests/install.d/clients", program.display());
        program
    }

    /// Writes the settings that a person would have had before they installed approvald.
    pub fn configure(self, fixture: &Fixture, url: &str) {
        let server = format!("{CLIENTS}/mcp-server.mjs");
        let (file, settings) = match self.host() {
            Host::Codex => (
                ".codex/config.toml",
                format!(
                    "model = 'gpt-5.5'\nmodel_provider = 'mock'\ncheck_for_update_on_startup = false\n\
                     [model_providers.mock]\nname = 'mock'\nbase_url = '{url}/v1'\nenv_key = 'MOCK_KEY'\n\
                     wire_api = 'responses'\n[features]\nplugins = false\napps = false\n[analytics]\nenabled = false\n\
                     [mcp_servers.demo]\ncommand = 'node'\nargs = ['{server}']\nrequired = true\nstartup_timeout_sec = 120\n"
                ),
            ),
            Host::Gemini => {
                let settings = json!({
                    "security": {"auth": {"selectedType": "gemini-api-key"}},
                    "privacy": {"usageStatisticsEnabled": false},
                    "general": {"enableAutoUpdate": false},
                    "model": {"disableLoopDetection": true},
                    "mcpServers": {"demo": {"command": "node", "args": [server]}},
                });
                (".gemini/settings.json", settings.to_string())
            }
            Host::Copilot => {
                let demo = json!({"type": "local", "command": "node", "args": [server], "tools": ["*"]});
                (".copilot/mcp-config.json", json!({"mcpServers": {"demo": demo}}).to_string())
            }
            Host::OpenCode => {
                let model = if self.patches() { "gpt-5.4" } else { "m" };
                let options = json!({"baseURL": format!("{url}/v1"), "apiKey": "dummy"});
                let settings = json!({
                    "model": format!("mock/{model}"), "share": "disabled",
                    "provider": {"mock": {"npm": "@ai-sdk/openai-compatible", "models": {model: {}}, "options": options}},
                    "mcp": {"demo": {"type": "local", "command": ["node", server], "timeout": 120_000}},
                });
                (".config/opencode/opencode.json", settings.to_string())
            }
            _ => (".claude.json", json!({"mcpServers": {"demo": {"command": "node", "args": [server]}}}).to_string()),
        };
        fixture.write(fixture.home.join(file), settings);
    }

    /// Adds the prompt, and the environment that points the client at `url` and nowhere else.
    pub fn aim(self, command: &mut Command, url: &str) {
        command.envs([("SHELL", "/bin/bash"), ("HTTP_PROXY", url), ("HTTPS_PROXY", url), ("NO_PROXY", "127.0.0.1")]);
        match self.host() {
            Host::Codex => command.args(["exec", "go"]).env("MOCK_KEY", "dummy"),
            Host::Gemini => command.args(["-m", "gemini-2.5-pro", "-p", "go"]).envs([
                ("GEMINI_API_KEY", "dummy"),
                ("GOOGLE_GEMINI_BASE_URL", url),
                ("GEMINI_CLI_NO_RELAUNCH", "true"),
                ("GEMINI_CLI_TRUST_WORKSPACE", "true"),
            ]),
            Host::Copilot => command.args(["-p", "go"]).envs([
                ("COPILOT_OFFLINE", "true"),
                ("COPILOT_ALLOW_ALL", "true"),
                ("COPILOT_PROVIDER_BASE_URL", &format!("{url}/v1")),
                ("COPILOT_PROVIDER_API_KEY", "dummy"),
                ("COPILOT_MODEL", if self.patches() { "gpt-5.4" } else { "claude-sonnet-4.5" }),
                ("COPILOT_PROVIDER_WIRE_API", if self.patches() { "responses" } else { "completions" }),
            ]),
            Host::OpenCode => command.args(["run", "go"]).env("npm_config_offline", "true").envs(
                ["MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"]
                    .map(|feature| (format!("OPENCODE_DISABLE_{feature}"), "1")),
            ),
            _ => command.args(["-p", "go"]).envs([
                ("ANTHROPIC_API_KEY", "dummy"),
                ("ANTHROPIC_BASE_URL", url),
                ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
                ("MCP_TIMEOUT", "120000"),
            ]),
        };
    }

    /// Arguments with which the client asks nothing of its own, so that only approvald can stop a call.
    pub fn unattended(self) -> &'static [&'static str] {
        match self {
            Self::Claude => {
                &["--permission-mode", "acceptEdits", "--allowedTools", "Bash,Read,Edit,Write,Skill,mcp__demo"]
            }
            Self::Codex => &["-s", "danger-full-access"],
            Self::Gemini => &["--approval-mode", "yolo"],
            _ => &[],
        }
    }

    pub fn shell(self, command: &str) -> ToolCall {
        let input = json!({"command": command, "description": "A step of the test"});
        match self {
            Self::Claude => ("Bash", input),
            Self::Codex => ("exec_command", json!({"cmd": command, "login": false, "yield_time_ms": 30_000})),
            Self::Gemini => ("run_shell_command", input),
            _ => ("bash", input),
        }
    }

    pub fn read(self, path: &Path) -> ToolCall {
        match self.host() {
            Host::Claude => ("Read", json!({"file_path": path})),
            Host::Gemini => ("read_file", json!({"file_path": path})),
            Host::Copilot => ("view", json!({"path": path})),
            Host::OpenCode => ("read", json!({"filePath": path})),
            _ => self.shell(&format!("cat {}", path.display())),
        }
    }

    /// A client that patches takes `old` and `new` for whole lines.
    pub fn edit(self, path: &Path, old: &str, new: &str) -> ToolCall {
        match self {
            Self::Claude => ("Edit", json!({"file_path": path, "old_string": old, "new_string": new})),
            Self::Gemini => {
                ("replace", json!({"file_path": path, "instruction": "edit", "old_string": old, "new_string": new}))
            }
            Self::Copilot => ("edit", json!({"path": path, "old_str": old, "new_str": new})),
            Self::OpenCode => ("edit", json!({"filePath": path, "oldString": old, "newString": new})),
            _ => self.patch(&format!(
                "*** Update File: {}\n@@\n{}{}",
                path.display(),
                marked('-', old),
                marked('+', new)
            )),
        }
    }

    pub fn write(self, path: &Path, content: &str) -> ToolCall {
        match self {
            Self::Claude => ("Write", json!({"file_path": path, "content": content})),
            Self::Gemini => ("write_file", json!({"file_path": path, "content": content})),
            Self::Copilot => ("create", json!({"path": path, "file_text": content})),
            Self::OpenCode => ("write", json!({"filePath": path, "content": content})),
            _ => self.patch(&format!("*** Add File: {}\n{}", path.display(), marked('+', content))),
        }
    }

    /// `body` ends with a line end.
    pub fn patch(self, body: &str) -> ToolCall {
        let text = format!("*** Begin Patch\n{body}*** End Patch\n");
        ("apply_patch", if self.host() == Host::OpenCode { json!({"patchText": text}) } else { text.into() })
    }

    /// Calls the one tool of `tests/clients/mcp-server.mjs`.
    pub fn mcp(self) -> ToolCall {
        let name = match self.host() {
            Host::Codex => "mcp__demo.echo",
            Host::Gemini => "mcp_demo_echo",
            Host::Copilot => "demo-echo",
            Host::OpenCode => "demo_echo",
            _ => "mcp__demo__echo",
        };
        (name, json!({"text": "hello"}))
    }
}

fn marked(mark: char, text: &str) -> String {
    text.lines().map(|line| format!("{mark}{line}\n")).collect()
}
