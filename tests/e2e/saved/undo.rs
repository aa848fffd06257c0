//! `saved undo`.

use super::*;
use crate::pty::Terminal;

fn plan(sandbox: &Sandbox, rest: &[&str]) -> Vec<String> {
    let plan = sandbox.json(&[&["saved", "undo", "--dry-run", "--json"], rest].concat());
    let line = |file: &Value| format!("{} {}", file["state"].as_str().unwrap(), file["path"].as_str().unwrap());
    plan["files"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn all_that_a_session_destroyed_is_shown_and_put_back_as_it_first_was_with_the_daemon_down() {
    let mut sandbox = lived_in("");
    let state = "cat src/main.rs notes/ideas.md docs/faq.md; git status --short; git rev-parse spike stash";
    let before = sandbox.sh(state);
    for command in ["git branch -D spike", "git stash drop"] {
        approved(&sandbox, command);
        sandbox.sh(command);
    }
    sandbox.kill();
    for command in ["echo one > src/main.rs", "echo two > src/main.rs", "rm -r notes docs"] {
        run(&sandbox, command);
    }
    let shown = sandbox.fails(&["saved", "undo"]);
    for words in ["session s1", "rm -r notes docs", "missing      docs/faq.md", "refs/heads/spike", "add --yes"] {
        assert!(shown.contains(words), "{words:?} is not in {shown}");
    }
    assert!(shown.contains("overwritten  src/main.rs (the store also has 1 later version)"), "{shown}");
    assert_eq!(sandbox.read("src/main.rs"), "two\n");
    assert!(sandbox.ok(&["saved", "undo", "--yes"]).contains("To undo this"));
    assert_eq!(sandbox.sh(state), before);
    assert_eq!(sandbox.saved_copy("src/main.rs"), "two\n");
    assert_eq!(sandbox.ok(&["saved", "undo", "--yes"]), "There is nothing to put back.\n");
}

#[test]
fn an_undo_keeps_to_one_session_one_time_and_the_paths_given() {
    let sandbox = lived_in("");
    run_as(&sandbox, "alpha", "rm notes/ideas.md");
    run_as(&sandbox, "beta", "rm src/main.rs");
    assert!(sandbox.fails(&["saved", "undo", "--yes"]).contains("choose one with --session:\n  beta  Claude Code in"));
    assert!(sandbox.fails(&["saved", "undo", "--session", "gamma"]).contains("no work is saved for a session"));
    run_as(&sandbox, "alpha", "rm README.md");
    assert_eq!(plan(&sandbox, &["--session", "al"]), ["missing README.md", "missing notes/ideas.md"]);
    assert_eq!(plan(&sandbox, &["--session", "al", "notes"]), ["missing notes/ideas.md"]);
    let last = sandbox.saved()[0]["ran"][0].as_u64().unwrap();
    let since = sandbox.sh(&format!("date -u -d @{}.{:03} +%FT%T.%3NZ", last / 1000, last % 1000));
    assert_eq!(plan(&sandbox, &["--since", &since]), ["missing README.md"]);
}

#[test]
fn a_call_that_was_only_held_destroyed_nothing() {
    let sandbox = lived_in("");
    sandbox.send(&sandbox.pre_bash("git reset --hard")).denies("parked");
    sandbox.write("src/main.rs", "the person went on\n");
    assert_eq!(sandbox.ok(&["saved", "undo", "--yes"]), "There is nothing to put back.\n");
    sandbox.approve();
    sandbox.send(&sandbox.pre_bash("git reset --hard")).allows();
    sandbox.sh("git reset -q --hard");
    sandbox.ok(&["saved", "undo", "--yes"]);
    assert_eq!(sandbox.read("src/main.rs"), "the person went on\n");
}

#[test]
fn a_repeated_call_does_not_hide_the_first_version() {
    let sandbox = lived_in("");
    for content in ["first\n", "second\n", "first\n"] {
        sandbox.write("draft.md", content);
        run(&sandbox, "rm draft.md");
    }
    sandbox.ok(&["saved", "undo", "--yes"]);
    assert_eq!(sandbox.read("draft.md"), "first\n");
}

#[test]
fn a_later_edit_is_pointed_out_and_one_to_a_file_that_was_only_guessed_at_is_left_alone() {
    let sandbox = lived_in("");
    run(&sandbox, "grep -rl copy notes src | xargs sed -i d; echo x > README.md");
    sandbox.sh("echo mine | tee README.md > src/main.rs; touch -d '10 minutes' README.md src/main.rs");
    assert_eq!(plan(&sandbox, &[]), ["edited_since README.md", "overwritten notes/ideas.md"]);
}

#[test]
fn a_terminal_asks_first_and_an_edit_made_meanwhile_stays() {
    let sandbox = lived_in("");
    run(&sandbox, "rm -r notes src/main.rs");
    let mut terminal = Terminal::run(sandbox.approvald(&["saved", "undo"]));
    terminal.answer("Put it back?", "n");
    assert_eq!(terminal.finish().code(), Some(1));
    assert!(!sandbox.project.join("notes").exists());

    let mut terminal = Terminal::run(sandbox.approvald(&["saved", "undo"]));
    terminal.expect("This would be put back");
    sandbox.write("src/main.rs", "typed while it asked\n");
    terminal.answer("Put it back?", "y");
    terminal.expect("it has just been changed");
    assert_eq!(terminal.finish().code(), Some(2));
    assert_eq!(sandbox.sh("cat notes/ideas.md src/main.rs"), "only copy\ntyped while it asked\n");
}

#[test]
fn an_agent_may_look_at_an_undo_but_must_ask_to_carry_it_out() {
    let sandbox = lived_in("");
    sandbox.send(&sandbox.pre_bash("approvald saved undo --dry-run")).passes();
    sandbox.send(&sandbox.pre_bash("approvald saved undo --yes")).denies("parked");
}
