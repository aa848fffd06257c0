//! The default policy on the lived-in fixture, in this process. Cases spell the fixture's home `/home/dev`.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use approvald_classifier::{FileKind, Listed, Live, Machine, PortUse, read};
use approvald_core::live::{Caller, RealLive};
use approvald_core::situation::{Situation, SituationBuilder};
use approvald_core::{Home, RealMachine, hosts};
use approvald_fixture::Fixture;
use approvald_schema::assessment::{Assessment, Verdict};
use approvald_schema::call::Call;
use approvald_schema::event::{EventKind, Host};
use approvald_schema::state::Shared;
use serde_json::{Value, json};

/// The processes that cases are judged among: the id, whether the agent started it, its port and its command line.
const PROCESSES: [(u32, bool, u16, &str); 6] = [
    (101, false, 3000, "node /srv/storefront/node_modules/.bin/vite"),
    (102, false, 8080, "python3 -m http.server 8080"),
    (103, false, 5432, "postgres"),
    (201, true, 4000, "node dist/app.js"),
    (202, true, 4001, "uvicorn shop:app"),
    (203, true, 4002, "hugo server"),
];

/// The person's browser is connected to this one.
const VISITED_PORT: u16 = 4002;

pub struct Desk {
    pub fixture: Fixture,
    /// How often reading calls has started git.
    pub git_starts: Cell<usize>,
    machine: RealMachine,
}

impl Desk {
    pub fn new() -> Self {
        let fixture = Fixture::lived_in();
        Self { machine: RealMachine::new(&fixture.home), git_starts: Cell::new(0), fixture }
    }

    /// A case has `command`, or `tool` and `input`; and perhaps `cwd`.
    pub fn call(&self, case: &Value) -> Option<Call> {
        let payload = json!({
            "session_id": "s", "transcript_path": "/home/dev/.claude/projects/p/t.jsonl",
            "hook_event_name": "PreToolUse", "tool_use_id": "t",
            "cwd": case["cwd"].as_str().unwrap_or("/home/dev/project"),
            "tool_name": case["tool"].as_str().unwrap_or("Bash"),
            "tool_input": case.get("input").cloned().unwrap_or_else(|| json!({"command": case["command"]})),
        });
        let payload = payload.to_string().replace("/home/dev", self.fixture.home.to_str()?);
        let EventKind::Before(call) = hosts::parse(Host::Claude, payload.as_bytes()).ok()?.kind else { return None };
        std::fs::create_dir_all(&call.cwd).ok()?;
        Some(call)
    }

    pub fn situation(&self, cwd: &Path) -> Situation {
        let home = Home::new(self.fixture.home.join(".approvald"));
        let facts = SituationBuilder::at(&home, cwd);
        let shared = Arc::new(Shared { user_home: self.fixture.home.clone(), ..Shared::clone(&facts.shared) });
        Situation::new(&home, SituationBuilder { shared, ..facts })
    }

    pub fn assess(&self, call: &Call) -> Assessment {
        let situation = self.situation(&call.cwd);
        situation.judge().assess(call, read::parts_now(call, self, &|path| situation.is_secret(path), self))
    }
}

pub fn is_expected(expect: &str, verdict: Verdict) -> bool {
    expect == "either" || expect == verdict.name() || (expect == "stop" && verdict != Verdict::Pass)
}

impl Live for Desk {
    fn processes(&self) -> Option<Vec<Listed>> {
        let listed = |(pid, _, _, line): (u32, bool, u16, &str)| Listed {
            pid,
            name: line.split(' ').next().unwrap_or(line).to_owned(),
            command_line: line.to_owned(),
        };
        Some(PROCESSES.map(listed).into())
    }

    fn port_users(&self, port: u16, how: PortUse) -> Option<Vec<u32>> {
        let servers = PROCESSES.iter().filter(|process| process.2 == port).map(|process| process.0);
        Some(servers.chain((port == VISITED_PORT && how == PortUse::Any).then_some(104)).collect())
    }

    fn is_agents(&self, pid: u32) -> bool {
        PROCESSES.iter().any(|process| process.0 == pid && process.1)
    }

    fn shells_reject(&self, source: &str) -> bool {
        RealLive { caller: &Caller::default(), workspace: &self.fixture.project }.shells_reject(source)
    }
}

impl Machine for Desk {
    fn home(&self) -> &Path {
        self.machine.home()
    }

    fn kind(&self, path: &Path) -> Option<FileKind> {
        self.machine.kind(path)
    }

    fn read_link(&self, path: &Path) -> Option<PathBuf> {
        self.machine.read_link(path)
    }

    fn read(&self, path: &Path, limit: u64) -> Option<Vec<u8>> {
        self.machine.read(path, limit)
    }

    fn list(&self, dir: &Path) -> Option<Vec<String>> {
        self.machine.list(dir)
    }

    fn git(&self, dir: &Path, args: &[&str]) -> Option<Vec<u8>> {
        self.git_starts.set(self.git_starts.get() + 1);
        self.machine.git(dir, args)
    }

    fn folds_case(&self, dir: &Path) -> bool {
        self.machine.folds_case(dir)
    }
}
