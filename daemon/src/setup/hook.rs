//! The hook as each host's settings should register it.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, ensure};
use approvald_core::Home;
use approvald_core::hosts::{self, HostEvent, Stage};
use approvald_core::settings::{HOOK_NAME, HOOK_PROGRAM, Layer, Scope, WAKE_FIELD, portable};
use approvald_schema::event::Host;
use serde_json::{Value, json};

use super::{lasting, text_of};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// How much longer than `wait` a host must hold on.
const MARGIN: Duration = Duration::from_secs(60);

/// Seconds. The least leaves room to raise `wait` later. The most keeps Gemini's milliseconds within 31 bits.
const HELD: (u64, u64) = (3600, 2_000_000);

#[derive(Clone, Debug)]
pub struct Hook {
    pub program: PathBuf,
    pub home: Home,
    /// Shell calls are to go through the wrapper.
    pub confines: bool,
    /// It is registered by names that are the same on every machine.
    pub portable: bool,
    /// Seconds that a host waits for a held call.
    timeout: u64,
}

impl Hook {
    /// The next step when [`Self::check`] fails.
    pub const REINSTALL: &str =
        "install all three programs from one release into one folder, then run `approvald setup`";

    pub fn new(program: PathBuf, home: &Home, wait: Duration) -> Self {
        let program = lasting::path(home, &program);
        Self {
            program,
            home: home.clone(),
            confines: false,
            portable: false,
            timeout: wait.saturating_add(MARGIN).as_secs().clamp(HELD.0, HELD.1),
        }
    }

    /// The hook that was installed together with this program.
    pub fn beside_this_program() -> anyhow::Result<PathBuf> {
        Ok(this_program()?.with_file_name(HOOK_PROGRAM))
    }

    /// Fails unless `program` runs, and is of this release.
    pub fn check(program: &Path) -> anyhow::Result<()> {
        let output = Command::new(program).arg("--version").stdin(Stdio::null()).output();
        let output = output.map_err(|error| anyhow::anyhow!("cannot run {} ({error})", program.display()))?;
        let said = String::from_utf8_lossy(&output.stdout);
        let version = said.trim().strip_prefix(HOOK_PROGRAM).map_or("unknown", str::trim);
        ensure!(version == VERSION, "{} is version {version} and approvald is {VERSION}", program.display());
        Ok(())
    }

    /// As it is registered in this file. One that is portable stays so, since other machines may share it.
    pub fn in_layer(&self, layer: &Layer) -> Self {
        let is_shared = self.portable || super::plan::text_in(layer).contains(portable::PROGRAM);
        Self { portable: is_shared && layer.scope != Scope::Managed, ..self.clone() }
    }

    /// The element of `hooks.EVENT` in the host's settings.
    pub fn registration(&self, host: Host, event: &HostEvent) -> anyhow::Result<Value> {
        let wakes = host == Host::Claude && event.name == "Stop";
        let timeout = match event.stage {
            _ if wakes => HELD.1,
            Stage::Before | Stage::Prompt => self.timeout,
            // A host that is closing waits for this hook, and Codex allows no more.
            Stage::SessionEnd => 3,
            Stage::After | Stage::BatchEnd | Stage::Stop | Stage::ConfigChange | Stage::Other => 120,
        };
        let (program, seconds) = (text_of(&self.program)?, timeout.to_string());
        let mut args = vec!["--home", text_of(self.home.dir())?, "--host", host.name(), "--timeout", &seconds];
        if host == Host::Copilot {
            args.extend(["--event", event.name]);
        }
        if wakes {
            args.extend(["--wake", "yes"]);
        }
        let line = match self.portable {
            true => portable::line(&args[2..]),
            false => shlex::try_join([program].into_iter().chain(args.iter().copied()))?,
        };
        let mut handler = match host {
            // Only a shell expands the `~`.
            Host::Claude if self.portable => json!({"type": "command", "command": line, "timeout": timeout}),
            Host::Claude => json!({"type": "command", "command": program, "args": args, "timeout": timeout}),
            Host::Codex => json!({"type": "command", "command": line, "timeout": timeout}),
            Host::Gemini => json!({"name": HOOK_NAME, "type": "command", "command": line, "timeout": timeout * 1000}),
            Host::Copilot => json!({"type": "command", "bash": line, "timeoutSec": timeout}),
            Host::Cursor | Host::OpenCode => json!({"command": line, "timeout": timeout}),
        };
        match (host, event.stage) {
            (Host::Claude | Host::Codex, Stage::Before) => handler["onFailure"] = "block".into(),
            (Host::Cursor, Stage::Before) => handler["failClosed"] = true.into(),
            _ if wakes => handler[WAKE_FIELD] = true.into(),
            _ => {}
        }
        Ok(match host {
            Host::Claude | Host::Codex | Host::Gemini => json!({"matcher": "*", "hooks": [handler]}),
            Host::Copilot | Host::Cursor | Host::OpenCode => handler,
        })
    }

    /// The value that has Claude Code start the wrapper. It takes all from the last ` -` on for options.
    pub fn claude_prefix(&self) -> Option<Value> {
        let link = approvald_core::confinement::wrapper_link(&self.home);
        text_of(&link).ok().filter(|link| !link.contains(" -") && !self.portable).map(Value::from)
    }

    pub fn opencode_plugin(&self) -> String {
        match self.portable {
            true => hosts::opencode_plugin(Path::new(portable::PROGRAM), Path::new(portable::HOME)),
            false => hosts::opencode_plugin(&self.program, self.home.dir()),
        }
    }
}

pub fn this_program() -> anyhow::Result<PathBuf> {
    std::env::current_exe().and_then(|path| path.canonicalize()).context("cannot tell where approvald is installed")
}
