//! Scores the default policy on files of tool calls. No call is ever run.
//!
//! ```text
//! cargo run -p approvald-hook --example score -- [-v] FILE...
//! ```
//!
//! A `.jsonl` file holds cases, as in `tests/classifier/cases`, whose `expect` may be absent. Any other file holds a
//! command on each line, and gets the share that is parsed of those that `bash -n` accepts. `-v` lists every stop,
//! miss and unparsed line.

#[path = "../tests/classifier/desk.rs"]
mod desk;

use std::collections::BTreeMap;
use std::error::Error;
use std::process::{Command, Stdio};

use approvald_classifier::read;
use approvald_schema::assessment::Verdict;
use desk::{Desk, is_expected};
use serde_json::Value;

type Counts = BTreeMap<String, usize>;

fn main() -> Result<(), Box<dyn Error>> {
    let (flags, files): (Vec<String>, Vec<String>) = std::env::args().skip(1).partition(|word| word == "-v");
    for file in files {
        let text = std::fs::read_to_string(&file).map_err(|error| format!("{file}: {error}"))?;
        let lines = text.split('\n').filter(|line| !line.is_empty());
        let counts = if file.ends_with(".jsonl") {
            verdicts(lines, !flags.is_empty())?
        } else {
            parses(lines, !flags.is_empty())?
        };
        println!("{file}");
        counts.iter().for_each(|(name, count)| println!("{count:>7}  {name}"));
    }
    Ok(())
}

fn verdicts<'a>(lines: impl Iterator<Item = &'a str>, verbose: bool) -> Result<Counts, Box<dyn Error>> {
    let (desk, mut counts) = (Desk::new(), Counts::new());
    for line in lines {
        let case: Value = serde_json::from_str(line)?;
        let assessment = desk.assess(&desk.call(&case).ok_or_else(|| format!("not a tool call: {line}"))?);
        let (verdict, reasons) = (assessment.verdict(), assessment.deciding());
        let stop = reasons.first().filter(|_| verdict != Verdict::Pass);
        let outcome = case["expect"]
            .as_str()
            .map_or("unlabelled", |expect| if is_expected(expect, verdict) { "right" } else { "wrong" });
        let names = [
            Some("calls".to_owned()),
            Some(format!("calls, {outcome}")),
            (desk.git_starts.take() > 0).then(|| "calls that start git".to_owned()),
            (!assessment.may_write()).then(|| "calls that write nothing".to_owned()),
            stop.map(|_| "stops".to_owned()),
            stop.map(|reason| format!("stops by {}", reason.source)),
        ];
        names.into_iter().flatten().for_each(|name| *counts.entry(name).or_default() += 1);
        if verbose && (outcome == "wrong" || (outcome == "unlabelled" && stop.is_some())) {
            let what = stop.map_or("", |reason| &reason.what);
            println!("{outcome}\t{}\t{what}\t{}", verdict.name(), case.get("command").unwrap_or(&case));
        }
    }
    Ok(counts)
}

fn parses<'a>(lines: impl Iterator<Item = &'a str>, verbose: bool) -> Result<Counts, Box<dyn Error>> {
    let mut counts = Counts::new();
    for line in lines {
        if Command::new("bash").args(["-n", "-c", "--", line]).stderr(Stdio::null()).status()?.success() {
            *counts.entry("lines that bash accepts".to_owned()).or_default() += 1;
            match read::check_syntax(line) {
                Ok(()) => *counts.entry("lines that bash accepts, parsed".to_owned()).or_default() += 1,
                Err(why) if verbose => println!("{why}\t{line}"),
                Err(_) => {}
            }
        }
    }
    Ok(counts)
}
