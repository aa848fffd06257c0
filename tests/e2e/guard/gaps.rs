//! When the guard could not watch, could not check, or was killed.

use std::io::Read;
use std::process::Stdio;

use approvald_core::Home;
use approvald_core::client::Connection;
use approvald_schema::event::Host;
use approvald_schema::wire::{Need, Query, Reply, Report, Ruling};
use rustix::process::Signal;

use super::*;
use crate::sandbox::HOOK;

fn causes(sandbox: &Sandbox) -> String {
    sandbox.records("unwatched").iter().map(|record| record["cause"].to_string()).collect()
}

#[test]
fn a_restart_logs_the_unwatched_period_and_what_changed_in_it() {
    let mut sandbox = configured("on_breach = \"restore\"");
    sandbox.write(".env", "A=1\n");
    sandbox.look();
    sandbox.kill();
    sandbox.sh(&format!("{TAMPER}; rm .env; echo B=2 > web/src/.env"));
    sandbox.serve();
    assert!(causes(&sandbox).contains("the daemon was not running"));
    assert_eq!(sandbox.request()["hunks"].as_array().unwrap().len(), 3);
    assert!(sandbox.is_tampered(), "it may be a person's edit");
    sandbox.send(&sandbox.pre_bash(OPAQUE)).says("unattributed").says("web/src/.env: created");
    sandbox.restart();
    sandbox.reject();
    assert_eq!(sandbox.sh("git status --porcelain --ignored; cat .env"), "!! .env\nA=1\n");
}

#[test]
fn a_restart_raises_nothing_if_only_git_was_at_work() {
    let mut sandbox = Sandbox::start();
    sandbox.sh(&format!("git switch -qc other; {TAMPER}; git commit -qam x; git switch -q main"));
    sandbox.look();
    sandbox.kill();
    sandbox.sh("git switch -q other");
    sandbox.serve();
    sandbox.assert_nothing_raised(&sandbox.look());
    assert_eq!(sandbox.outcomes(CI), ["git"]);
}

#[test]
fn a_persons_edit_just_before_the_daemon_stops_is_not_asked_about() {
    let mut sandbox = Sandbox::start();
    sandbox.look();
    sandbox.write(CI, "mine\n");
    sandbox.restart();
    assert_eq!((sandbox.outcomes(CI), sandbox.pending()), (vec!["adopted".to_owned()], Vec::new()));
}

#[test]
fn a_call_keeps_its_window_across_a_crash_and_gets_one_if_it_began_with_the_daemon_down() {
    for begins_while_down in [false, true] {
        let mut sandbox = Sandbox::start();
        sandbox.look();
        let pre = if begins_while_down {
            sandbox.kill();
            let pre = sandbox.pre_bash(OPAQUE);
            sandbox.send(&pre).passes();
            pre
        } else {
            sandbox.begin(sandbox.pre_bash(OPAQUE))
        };
        for _ in 0..2 {
            sandbox.kill();
            sandbox.serve();
        }
        sandbox.sh(TAMPER);
        sandbox.post(&pre).says("unattributed").says("ci.yml: changed");
        sandbox.write("CODEOWNERS", "* @a\n");
        sandbox.await_outcomes("CODEOWNERS", &["adopted"]);
    }
}

#[test]
fn a_call_that_ended_with_the_daemon_down_or_whose_host_has_gone_gets_no_window() {
    let mut sandbox = Sandbox::start();
    let ended = sandbox.begin(sandbox.pre_bash(OPAQUE));
    sandbox.kill();
    sandbox.post(&ended).passes();
    sandbox.write("../event", with(&sandbox.pre_bash(OPAQUE), json!({"session_id": "s2"})).to_string());
    let run_hook = format!("import os; os.system('{HOOK} --home ~/.approvald < ../event'); print(flush=True); input()");
    let mut host = sandbox.command("python3");
    let mut host = host.args(["-c", &run_hook]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    host.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    sandbox.serve();
    let live = || sandbox.json(&["status", "--json"])["agents"].as_array().unwrap().clone();
    assert_eq!(live().iter().map(|live| &live["agent"]["session"]).collect::<Vec<_>>(), ["s2"]);
    host.kill().unwrap();
    host.wait().unwrap();
    eventually("its session ends", || live().is_empty().then_some(()));
    sandbox.write(CI, "mine\n");
    sandbox.await_outcomes(CI, &["adopted"]);
}

#[test]
fn an_approved_edit_that_lands_while_the_daemon_is_down_is_granted() {
    for ends_while_down in [false, true] {
        let mut sandbox = Sandbox::start();
        sandbox.look();
        sandbox.send(&sandbox.pre_write(CI, "new\n")).denies("parked");
        sandbox.approve();
        let edit = sandbox.pre_write(CI, "new\n");
        sandbox.send(&edit).allows();
        sandbox.kill();
        sandbox.write(CI, "new\n");
        if ends_while_down {
            sandbox.post(&edit).passes();
        }
        sandbox.serve();
        assert_eq!((sandbox.outcomes(CI), sandbox.pending()), (vec!["granted".to_owned()], Vec::new()));
        sandbox.ok(&["log", "verify"]);
    }
}

#[test]
fn a_call_that_a_stopped_daemon_missed_is_not_taken_for_a_persons_edit() {
    let sandbox = Sandbox::start();
    sandbox.write("CODEOWNERS", "* @a\n");
    sandbox.look();
    sandbox.signal(Signal::STOP);
    // It names a guarded file, so its hook waits for the window and then gives up.
    sandbox.send(&sandbox.pre_bash("./fix CODEOWNERS")).passes();
    sandbox.sh(TAMPER);
    sandbox.signal(Signal::CONT);
    sandbox.await_outcomes(CI, &["unattributed"]);
    assert!(causes(&sandbox).contains("before the daemon was ready"));
}

#[test]
#[cfg(target_os = "linux")]
fn after_an_overflow_the_tree_is_scanned_again() {
    let sandbox = Sandbox::start();
    let pre = sandbox.begin(sandbox.pre_bash(HANDED));
    let queue: usize = sandbox.read("/proc/sys/fs/inotify/max_queued_events").trim().parse().unwrap();
    sandbox.signal(Signal::STOP);
    (0..queue).for_each(|n| std::fs::write(sandbox.project.join(["a", "b"][n % 2]), "").unwrap());
    sandbox.sh(&format!("{TAMPER}; mkdir -p new/deep; echo A=1 > new/deep/.env"));
    sandbox.signal(Signal::CONT);
    sandbox.post(&pre).says("ci.yml: changed, restored").says("new/deep/.env: created");
    assert!(causes(&sandbox).contains("overflowed"));
    sandbox.call(OPAQUE, "echo A=1 > new/.env").says("new/.env: created");
}

#[test]
fn without_watches_the_tree_is_scanned_and_status_warns() {
    let sandbox = Sandbox::start_with(Fixture::clean(), "on_breach = \"restore\"\n[guard]\nmax_watches = 2");
    let same_size = format!("cp -p {CI} ../old && sed s/push/evil/ ../old > {CI} && touch -r ../old {CI}");
    for script in [&same_size, "rm -r .github", "mkdir -p web/src/new && echo A=1 > web/src/new/.env"] {
        sandbox.call(OPAQUE, script).says("restored");
        assert_eq!(sandbox.sh("git status --porcelain --ignored"), "");
    }
    assert!(sandbox.json(&["status", "--json"])["problems"].to_string().contains("out of file watches"));
}

#[test]
fn nothing_is_put_back_that_could_not_be_saved() {
    let sandbox = Sandbox::start();
    sandbox.write(sandbox.state.join("saved"), "in the way");
    sandbox.call(HANDED, TAMPER).says("could NOT be restored: it cannot be saved first");
    assert!(sandbox.is_tampered());
    sandbox.send(&sandbox.pre_bash("git commit -am all")).denies("nobody has accounted for");
}

#[test]
fn a_check_that_fails_is_reported_as_unchecked_and_is_tried_again() {
    let sandbox = Sandbox::start();
    let pre = sandbox.begin(sandbox.pre_bash(HANDED));
    sandbox.sh(TAMPER);
    let log = rusqlite::Connection::open(sandbox.state.join("approvald.db")).unwrap();
    log.execute_batch("CREATE TRIGGER full BEFORE INSERT ON records BEGIN SELECT RAISE(FAIL, 'no room'); END").unwrap();
    sandbox.post(&pre).says("unchecked").says("no room");
    assert!(sandbox.json(&["status", "--json"])["problems"].to_string().contains("unchecked"));
    log.execute_batch("DROP TRIGGER full").unwrap();
    sandbox.look();
    assert!(!sandbox.is_tampered());
    assert_eq!(sandbox.json(&["status", "--json"])["problems"], json!([]));
}

/// Kills the daemon as soon as it has written the first of many files, both in a restore and in an answer.
#[test]
fn a_crash_leaves_no_restore_and_no_answer_half_done() {
    let mut sandbox = configured("on_breach = \"restore\"");
    let files: Vec<String> = (0..40).map(|n| format!(".git/hooks/{n:02}")).collect();
    files.iter().for_each(|file| sandbox.write(file, "old"));
    let crash_once_first_is = |sandbox: &mut Sandbox, content: &str| {
        let deadline = Instant::now() + Duration::from_secs(60);
        while sandbox.read(&files[0]) != content {
            assert!(Instant::now() < deadline);
        }
        sandbox.kill();
        sandbox.serve();
        assert!(files.iter().all(|file| sandbox.read(file) == content));
        assert_eq!(sandbox.sh("ls -A .git/hooks | grep -c approvald || true"), "0\n");
    };
    let pre = sandbox.begin(sandbox.pre_bash(OPAQUE));
    files.iter().for_each(|file| sandbox.write(file, "new"));
    let post = sandbox.hold(&with(&pre, json!({"hook_event_name": "PostToolUse", "tool_response": {}})));
    crash_once_first_is(&mut sandbox, "old");
    post.wait_with_output().unwrap();

    let id = sandbox.request()["id"].as_str().unwrap().to_owned();
    let mut approve = sandbox.approvald(&["approve", &id, "--key", sandbox.key.to_str().unwrap()]);
    let approve = approve.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    crash_once_first_is(&mut sandbox, "new");
    approve.wait_with_output().unwrap();
    let mut outcomes = sandbox.outcomes("hooks/39");
    outcomes.dedup();
    assert_eq!((outcomes, sandbox.pending()), (["breach", "restored", "kept"].map(str::to_owned).to_vec(), Vec::new()));
    sandbox.ok(&["log", "verify"]);
}

#[test]
fn only_the_first_call_in_a_workspace_is_asked_to_wait() {
    let sandbox = Sandbox::start();
    let deadline = Instant::now() + Duration::from_secs(60);
    let send = || {
        let (query, event) = (Query::Event(Report { host: Host::Claude, need: Need::Ahead }), sandbox.pre_bash(OPAQUE));
        Connection::send(&Home::new(&sandbox.state), &query, Some(event.to_string().as_bytes()), deadline).unwrap()
    };
    let ruling = |connection: &mut Connection| connection.answer::<Reply>(Some(deadline)).unwrap().ruling;
    let mut first = send();
    assert_eq!([ruling(&mut first), ruling(&mut first)], [Ruling::Held { wait_ms: 5000 }, Ruling::Pass]);
    assert_eq!(ruling(&mut send()), Ruling::Pass);
}
