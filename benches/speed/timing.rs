//! Times one process from its spawn to its exit.

use std::fs::File;
use std::time::Instant;

use serde_json::{Value, json};

use crate::Options;
use crate::sandbox::{HOOK, Sandbox, with};

pub struct Subject {
    pub name: String,
    pub argv: Vec<String>,
    /// It is also run after a call.
    pub checks: bool,
}

impl Subject {
    pub fn baseline() -> Self {
        Self { name: "/bin/true".into(), argv: vec!["/bin/true".into()], checks: true }
    }

    pub fn hook(sandbox: &Sandbox) -> Self {
        Self::hook_at(sandbox, "approvald-hook", HOOK)
    }

    fn hook_at(sandbox: &Sandbox, name: &str, path: &str) -> Self {
        Self {
            name: name.into(),
            argv: vec![path.into(), "--home".into(), sandbox.state.display().to_string()],
            checks: true,
        }
    }

    /// The baseline, then each build of the hook.
    pub fn builds(sandbox: &Sandbox, options: &Options) -> Vec<Self> {
        let further = options.hooks.iter().map(|path| Self::hook_at(sandbox, path, path));
        [Self::baseline(), Self::hook(sandbox)].into_iter().chain(further).collect()
    }

    /// Milliseconds, and all that it printed. Files stand in for pipes, so that only the process is timed.
    pub fn run(&self, sandbox: &Sandbox, event: &Value) -> (f64, String) {
        let thread = std::thread::current().id();
        let [input, output] = ["in", "out"].map(|end| sandbox.home.with_file_name(format!("{thread:?}.{end}")));
        std::fs::write(&input, event.to_string()).unwrap();
        let (mut command, sink) = (sandbox.command(&self.argv[0]), File::create(&output).unwrap());
        command.args(&self.argv[1..]).stdin(File::open(input).unwrap()).stdout(sink.try_clone().unwrap()).stderr(sink);
        let start = Instant::now();
        command.status().unwrap();
        (start.elapsed().as_secs_f64() * 1000.0, std::fs::read_to_string(output).unwrap())
    }

    /// Milliseconds before a call that must pass, and after it.
    pub fn routine(&self, sandbox: &Sandbox, event: &Value) -> (f64, Option<f64>) {
        let (before, said) = self.run(sandbox, event);
        assert!(!said.contains("deny"), "{} did not pass a routine call: {said}", self.name);
        (before, self.checks.then(|| self.run(sandbox, &after(event)).0))
    }
}

pub fn after(event: &Value) -> Value {
    with(event, json!({"hook_event_name": "PostToolUse", "tool_response": {}}))
}

pub fn percentile(samples: &mut [f64], percent: usize) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() * percent / 100).min(samples.len() - 1)]
}

pub fn median(samples: &mut [f64]) -> f64 {
    percentile(samples, 50)
}
