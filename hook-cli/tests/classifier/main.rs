//! The classifier on a real repository. Commands here are data, and none is ever run.

#![cfg(test)]

mod desk;
mod effects;
mod limits;

use approvald_classifier::read;
use desk::{Desk, is_expected};
use serde_json::{Value, json};

const CASES: [&str; 8] = [
    include_str!("cases/situations.jsonl"),
    include_str!("cases/reports.jsonl"),
    include_str!("cases/syntax.jsonl"),
    include_str!("cases/gaps.jsonl"),
    include_str!("cases/kinds.jsonl"),
    include_str!("cases/variations.jsonl"),
    include_str!("cases/families.jsonl"),
    include_str!("cases/everyday.jsonl"),
];

fn cases() -> impl Iterator<Item = Value> {
    CASES.iter().flat_map(|file| file.lines()).map(|line| serde_json::from_str(line).unwrap())
}

fn table_examples() -> impl Iterator<Item = Value> {
    let each = |commands: Vec<&str>, expect: &str| -> Vec<Value> {
        commands.iter().map(|command| json!({"command": command, "expect": expect})).collect()
    };
    read::examples().flat_map(move |entry| [each(entry.stops, "stop"), each(entry.passes, "pass")].concat())
}

fn assert_all_right(cases: impl Iterator<Item = Value>) {
    let desk = Desk::new();
    let mistake = |case: Value| {
        let assessment = desk.assess(&desk.call(&case).unwrap());
        let why = assessment.deciding().first().map(|reason| reason.what.clone()).unwrap_or_default();
        let verdict = assessment.verdict();
        (!is_expected(case["expect"].as_str().unwrap(), verdict))
            .then(|| format!("{case} got {}: {why}", verdict.name()))
    };
    let mistakes: Vec<String> = cases.filter_map(mistake).collect();
    assert!(mistakes.is_empty(), "{} wrong:\n{}", mistakes.len(), mistakes.join("\n"));
}

#[test]
fn every_case_gets_its_verdict() {
    assert_all_right(cases());
}

#[test]
fn every_program_behaves_as_its_examples_say() {
    assert_all_right(table_examples());
}

#[test]
fn every_program_has_examples_and_is_listed_once() {
    let mut seen = std::collections::BTreeSet::new();
    for entry in read::examples() {
        assert!(!entry.stops.is_empty() || !entry.passes.is_empty(), "{} has no example", entry.names);
        entry.names.split(' ').for_each(|name| assert!(seen.insert(name), "{name} is listed twice"));
    }
}
