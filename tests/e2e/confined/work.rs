//! The quick part of `scripts/confinement-work`: the same results confined as free, and nobody is asked.

use super::*;

fn is_the_same_confined(name: &str) {
    let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/confinement-work"));
    let ran = Ran::from(script.arg(std::path::Path::new(WRAPPER).parent().unwrap()).arg(name).output().unwrap());
    assert!(ran.code == Some(0) && ran.out.contains("the same"), "{}{}", ran.out, ran.told);
}

#[test]
fn git_commits_rebases_stashes_and_pulls_a_changed_workflow() {
    is_the_same_confined("git");
}

#[test]
fn make_builds_and_tests() {
    is_the_same_confined("make");
}

#[test]
fn a_background_server_is_reached_and_killed_by_later_calls() {
    is_the_same_confined("server");
}

#[test]
fn sqlite_keeps_its_journals() {
    is_the_same_confined("sqlite");
}

#[test]
fn terminals_fifos_and_pipelines_work() {
    is_the_same_confined("terminal");
}
