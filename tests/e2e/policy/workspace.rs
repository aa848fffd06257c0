//! The workspace's pin, and the state files.

use std::fs;

use approvald_core::Home;
use approvald_core::situation::StateFile;
use approvald_fixture::Fixture;
use approvald_schema::state::Session;
use serde_json::{Value, json};

use crate::sandbox::{Heard, Sandbox, with};

fn touch_from(sandbox: &Sandbox, cwd: &str, more: Value) -> Heard {
    let event = with(&sandbox.pre_bash("touch new.txt"), json!({"cwd": sandbox.home.join(cwd)}));
    sandbox.send(&with(&event, more))
}

#[test]
fn the_workspace_is_the_git_top_at_the_first_event_and_does_not_follow_cd() {
    let mut sandbox = Sandbox::start_with(Fixture::lived_in(), "wait = '0s'");
    sandbox.kill();
    touch_from(&sandbox, "project/web", json!({})).passes();
    touch_from(&sandbox, "project/docs", json!({})).passes();
    touch_from(&sandbox, "storefront", json!({})).denies("outside the workspace");
    sandbox.serve();
    touch_from(&sandbox, "storefront", json!({})).denies("parked");
    touch_from(&sandbox, "storefront", json!({"session_id": "../s2"})).passes();
}

#[test]
fn the_home_is_never_a_workspace_even_as_a_repository() {
    let sandbox = Sandbox::idle(Fixture::lived_in());
    sandbox.sh("git init -q ~");
    touch_from(&sandbox, "", json!({})).denies("outside the workspace");
    touch_from(&sandbox, "Documents", json!({})).denies("outside the workspace");
    touch_from(&sandbox, "storefront", json!({"session_id": "s2"})).passes();
    touch_from(&sandbox, "Documents", json!({"session_id": "s2"})).denies("outside the workspace");
}

#[test]
fn the_workspace_moves_when_the_host_enters_or_leaves_a_worktree() {
    let sandbox = Sandbox::start_with(Fixture::lived_in(), "wait = '0s'");
    let worktree = "project/.claude/worktrees/agent-2";
    touch_from(&sandbox, "project", json!({})).passes();
    touch_from(&sandbox, worktree, json!({})).denies("parked");
    for (tool, now, before) in [("EnterWorktree", worktree, "project"), ("ExitWorktree", "project", worktree)] {
        sandbox.post(&with(&sandbox.pre(tool, json!({})), json!({"cwd": sandbox.home.join(now)})));
        touch_from(&sandbox, now, json!({})).passes();
        touch_from(&sandbox, before, json!({})).denies("parked");
    }
}

#[test]
fn a_subagent_keeps_its_parents_workspace_unless_it_starts_in_a_worktree() {
    let sandbox = Sandbox::idle(Fixture::lived_in());
    touch_from(&sandbox, "project", json!({})).passes();
    touch_from(&sandbox, "storefront", json!({"agent_id": "a1"})).denies("outside the workspace");
    touch_from(&sandbox, "project/.claude/worktrees/agent-1", json!({"agent_id": "a1"})).denies("outside");
    touch_from(&sandbox, "project/.claude/worktrees/agent-2", json!({"agent_id": "a2"})).passes();
    touch_from(&sandbox, "project", json!({"agent_id": "a2"})).denies("outside the workspace");
}

#[test]
fn a_worktree_that_the_agent_created_is_its_own() {
    let sandbox = Sandbox::start();
    let add = "git worktree add -q -b fix trees/fix";
    sandbox.tries(add).passes();
    sandbox.sh(add);
    sandbox.tries("touch trees/fix/new.txt").passes();
    sandbox.tries("touch trees/fix/.github/workflows/new.yml").denies("parked");
    sandbox.tries_in("s2", "touch trees/fix/new.txt").denies("parked");
    sandbox.tries_in("s2", add);
    sandbox.tries_in("s2", "touch trees/fix/new.txt").denies("parked");
}

#[test]
fn what_the_hook_reads_does_not_grow_with_the_number_of_agent_sessions() {
    let sandbox = Sandbox::start();
    let shared = StateFile::shared(&Home::new(&sandbox.state));
    let before = fs::read(shared.path()).unwrap();
    for session in ["a", "b", "c"] {
        sandbox.tries_in(session, "cargo build").passes();
        sandbox.signed(&["standing", "elevate", "--session", session]);
        sandbox.ok(&["freeze", session]);
    }
    assert_eq!(fs::read(shared.path()).unwrap(), before);
}

#[test]
fn the_daemon_rules_from_its_memory_and_clears_files_that_it_did_not_write() {
    let mut sandbox = Sandbox::start();
    let file = StateFile::session(&Home::new(&sandbox.state), "s1");
    let forged = json!({"standing": [{"rule": "elevate", "session": "s1", "until": u64::MAX}]});
    file.write(&serde_json::from_value::<Session>(forged).unwrap()).unwrap();
    sandbox.tries("cargo publish").denies("parked");
    sandbox.restart();
    assert!(!file.path().exists());
}

#[test]
fn a_damaged_state_file_makes_writes_ask() {
    let mut sandbox = Sandbox::start();
    sandbox.kill();
    fs::write(StateFile::shared(&Home::new(&sandbox.state)).path(), "{\"v\":").unwrap();
    sandbox.tries("touch new.txt").denies("state.json cannot be read");
    sandbox.tries("ls").passes();
    sandbox.serve();
    sandbox.tries("touch new.txt").passes();
}
