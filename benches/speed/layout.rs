//! Lists the functions that routine calls run, as a script that has the linker put them side by side.

use std::collections::HashSet;
use std::path::Path;

use crate::Options;
use crate::calls::{machine, routine_calls};
use crate::timing::{Subject, after};

/// Needs valgrind, and a hook that was built in the release profile with its symbols.
pub fn write(options: &Options, script: &Path) {
    let sandbox = machine(options, "wait = \"0s\"");
    let hook = Subject::builds(&sandbox, options).pop().unwrap();
    let trace = sandbox.home.with_file_name("trace");
    let callgrind = "valgrind --tool=callgrind --demangle=no --compress-strings=no".split(' ').map(str::to_owned);
    let argv = callgrind.chain([format!("--callgrind-out-file={}", trace.display())]).chain(hook.argv.clone());
    let traced = Subject { name: hook.name.clone(), argv: argv.collect(), checks: false };

    // The simplest first, so that each kind of call touches only the start of the list.
    let mut events: Vec<_> = routine_calls(&sandbox).map(|(_, call)| call).into();
    events.insert(0, after(&events[3]));
    events.push(
        sandbox.pre_bash("git add -A && git commit -m \"$(cat <<'E'\nwork\nE\n)\" && sed -n 1,9p \"$PWD\"/src/*.rs"),
    );
    let (mut seen, mut lines) = (HashSet::new(), String::new());
    for event in &events {
        hook.run(&sandbox, event);
        traced.run(&sandbox, event);
        let trace = sandbox.read(&trace);
        let patterns = trace.lines().filter_map(|line| pattern(line.strip_prefix("fn=")?));
        lines.extend(patterns.filter(|pattern| seen.insert(pattern.clone())).map(|it| format!("*(.text*.{it})\n")));
    }
    assert!(lines.contains("approvald_hook"), "{} has no symbols", hook.name);
    let head = "/* Generated: see \"The hook's layout\" in docs/architecture.md. */";
    std::fs::write(script, format!("{head}\nSECTIONS {{ .text.routine : {{\n{lines}}} }} INSERT BEFORE .text;\n"))
        .unwrap();
}

/// A Rust symbol without the hashes that differ from build to build.
fn pattern(symbol: &str) -> Option<String> {
    // Callgrind marks a recursive call with a quote and a number.
    let symbol = symbol.split('\'').next()?;
    if symbol.starts_with("_ZN") {
        return Some(format!("{}17h*", symbol.rsplit_once("17h")?.0));
    }
    let mut pieces = symbol.strip_prefix("_R")?.split("Cs");
    let first = format!("_R{}", pieces.next()?);
    pieces.try_fold(first, |pattern, piece| Some(format!("{pattern}Cs*_{}", piece.split_once('_')?.1)))
}
