//! What approvald costs, measured on whole processes. `docs/figures.md` explains each part.
//!
//!     cargo bench --bench speed -- [PART]... [--hook FILE]... [--peer COMMAND] [--traffic FILE] [--files N] [--rounds N]
//!     cargo bench --bench speed -- --layout SCRIPT
#![expect(clippy::unwrap_used, clippy::panic, reason = "a benchmark that goes wrong should stop")]

mod calls;
mod daemon;
mod layout;
#[path = "../../tests/e2e/inbox/node.rs"]
mod node;
#[expect(dead_code, reason = "shared with the tests, which use the rest")]
#[path = "../../tests/e2e/sandbox.rs"]
mod sandbox;
mod sizes;
mod timing;

use std::path::PathBuf;

pub struct Options {
    /// Further builds of the hook, such as the static one.
    pub hooks: Vec<String>,
    pub peer: Option<String>,
    /// JSON Lines, each with a `command`.
    pub traffic: Option<PathBuf>,
    /// Further tracked files in the project.
    pub files: usize,
    pub rounds: usize,
}

type Part = (&'static str, fn(&Options));

const PARTS: [Part; 8] = [
    ("calls", calls::routine),
    ("traffic", calls::traffic),
    ("role", calls::whole_tree_role),
    ("sizes", sizes::growth),
    ("release", daemon::release),
    ("inbox", |_| print!("{}", node::play("timing", "request_to_card"))),
    ("idle", daemon::idle),
    ("crowd", daemon::crowd),
];

fn main() {
    let mut options = Options { hooks: Vec::new(), peer: None, traffic: None, files: 0, rounds: 300 };
    let (mut wanted, mut script) = (Vec::new(), None);
    let mut args = std::env::args().skip(1);
    while let Some(arg) = args.next() {
        let mut value = || args.next().unwrap_or_else(|| panic!("{arg} needs a value"));
        match arg.as_str() {
            "--bench" => {}
            "--hook" => options.hooks.push(std::fs::canonicalize(value()).unwrap().display().to_string()),
            "--peer" => options.peer = Some(value()),
            "--traffic" => options.traffic = Some(value().into()),
            "--layout" => script = Some(PathBuf::from(value())),
            "--files" => options.files = value().parse().unwrap(),
            "--rounds" => options.rounds = value().parse().unwrap(),
            name => wanted
                .push(PARTS.iter().find(|part| part.0 == name).unwrap_or_else(|| panic!("there is no part {name}"))),
        }
    }
    if let Some(script) = script {
        return layout::write(&options, &script);
    }
    for (name, measure) in if wanted.is_empty() { PARTS.iter().collect() } else { wanted } {
        println!("\n== {name}");
        measure(&options);
    }
}
