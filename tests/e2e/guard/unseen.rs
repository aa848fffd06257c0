//! An agent in a container knows the project by a path at which the daemon finds nothing.

use std::path::PathBuf;

use super::*;

fn inside(sandbox: &Sandbox) -> PathBuf {
    sandbox.home.with_file_name("workspaces/project")
}

fn from_inside(sandbox: &Sandbox, pre: &Value) -> Value {
    with(pre, json!({"session_id": "container", "cwd": inside(sandbox)}))
}

#[test]
fn no_change_is_adopted_while_a_call_runs_where_the_daemon_cannot_see() {
    for restarts in [false, true] {
        let mut sandbox = configured(ON_BREACH[1]);
        sandbox.look();
        let pre = sandbox.begin(from_inside(&sandbox, &sandbox.pre_bash(OPAQUE)));
        if restarts {
            sandbox.restart();
        }
        sandbox.sh(TAMPER);
        sandbox.post(&pre);
        sandbox.await_outcomes(CI, &["unattributed"]);
        sandbox.write("CODEOWNERS", "* @a\n");
        sandbox.await_outcomes("CODEOWNERS", &["adopted"]);
    }
}

#[test]
fn it_is_reported_in_status_doctor_and_the_log_until_it_can_be_seen() {
    let sandbox = Sandbox::start();
    for _ in 0..2 {
        sandbox.post(&sandbox.begin(from_inside(&sandbox, &sandbox.pre_bash(OPAQUE))));
    }
    let said = format!("cannot see the workspace {}", inside(&sandbox).display());
    let logged = sandbox.records("unwatched").into_iter().filter(|it| it["cause"].as_str().unwrap().contains(&said));
    assert_eq!(logged.count(), 1);
    assert!(sandbox.ok(&["status"]).contains(&said));
    let root = sandbox.home.with_file_name("root");
    let mut doctor = sandbox.approvald(&["doctor", "--json", "--root", root.to_str().unwrap()]);
    assert!(text(&doctor.env("PATH", &root).output().unwrap().stdout).contains(&said));

    std::fs::create_dir_all(inside(&sandbox)).unwrap();
    assert_eq!(sandbox.json(&["status", "--json"])["problems"], json!([]));
}

#[test]
fn an_edit_that_cannot_be_shown_is_denied_with_the_cause_and_a_command_is_asked_about() {
    let sandbox = Sandbox::start();
    let path = inside(&sandbox).join(CI).display().to_string();
    for edit in [sandbox.pre_edit(&path, "push", "tag"), sandbox.pre_write(&path, "new\n")] {
        sandbox.send(&from_inside(&sandbox, &edit)).denies("cannot see the workspace");
    }
    sandbox.send(&from_inside(&sandbox, &sandbox.pre_bash("cargo publish"))).denies("parked");
}

/// The hook in the container sees uncommitted work that the daemon does not.
#[test]
fn a_call_that_only_the_hook_finds_risky_does_not_pass() {
    use approvald_core::client::Connection;
    use approvald_schema::wire::{Need, Query, Reply, Report, Ruling};

    let sandbox = Sandbox::start();
    let need = Need::Decision { limit_ms: 0, unsaved: None };
    let query = Query::Event(Report { host: approvald_schema::event::Host::Claude, need });
    let event = from_inside(&sandbox, &sandbox.pre_bash("./scripts/fresh-start.sh")).to_string();
    let (home, deadline) = (approvald_core::Home::new(&sandbox.state), Instant::now() + Duration::from_secs(60));
    let reply: Reply =
        Connection::send(&home, &query, Some(event.as_bytes()), deadline).unwrap().answer(Some(deadline)).unwrap();
    assert!(matches!(&reply.ruling, Ruling::Deny(text) if text.contains("cannot see")), "{reply:?}");
}
