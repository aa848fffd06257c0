//! Routine calls, which begin before the daemon has heard of them. A stopped daemon stands for one that is slow.

use approvald_core::file_time::LAG;
use approvald_core::marks::{self, Marks};
use approvald_core::situation::StateFile;
use approvald_core::{Home, ready};
use approvald_schema::state::Ready;
use approvald_schema::wire::Mark;
use approvald_schema::{Digest, Time};
use rustix::process::Signal;

use super::*;

impl Sandbox {
    fn ready_file(&self) -> StateFile {
        StateFile::ready(&Home::new(&self.state), Some(&self.project))
    }

    fn marks(&self) -> Marks {
        Marks::of(&Home::new(&self.state))
    }

    /// Waits until the guard is ready for a routine call, and stops the daemon.
    fn stop_when_ready(&self) {
        let files = [self.ready_file(), StateFile::ready(&Home::new(&self.state), None)];
        let holds = |file: &StateFile| {
            let published: Option<Ready> = file.read().unwrap();
            published.is_some_and(|it| ready::is_current(&it, |path| path.symlink_metadata().ok()))
        };
        eventually("the guard is ready", || {
            self.look();
            std::thread::sleep(5 * LAG);
            self.signal(Signal::STOP);
            let is_ready = files.iter().all(holds);
            if !is_ready {
                self.signal(Signal::CONT);
            }
            is_ready.then_some(())
        });
    }

    /// Whether the call, which passes, is let begin without the stopped daemon.
    #[track_caller]
    fn begins_at_once(&self, pre: &Value) -> bool {
        let before = self.marks().all().count();
        self.send(pre).passes();
        self.marks().all().count() > before
    }

    fn resume(&self) {
        self.signal(Signal::CONT);
    }
}

#[test]
fn a_call_that_waited_for_nobody_is_checked_like_any_other() {
    let sandbox = configured("on_breach = \"restore\"");
    let gaps = sandbox.records("unwatched").len();
    for _ in 0..2 {
        sandbox.stop_when_ready();
        let pre = sandbox.pre_bash(OPAQUE);
        assert!(sandbox.begins_at_once(&pre));
        sandbox.sh(TAMPER);
        sandbox.resume();
        sandbox.post(&pre).says("ci.yml: changed, restored");
        sandbox.reject();
    }
    assert_eq!((sandbox.records("unwatched").len(), sandbox.marks().all().count()), (gaps, 0));
}

#[test]
fn a_file_that_a_person_makes_just_before_the_call_is_theirs() {
    let sandbox = configured("on_breach = \"restore\"");
    sandbox.stop_when_ready();
    sandbox.write("web/src/.env", "A=1\n");
    let pre = sandbox.pre_bash(OPAQUE);
    assert!(sandbox.begins_at_once(&pre));
    sandbox.write("docs/.env", "B=2\n");
    sandbox.resume();
    sandbox.post(&pre).says("docs/.env: created");
    assert_eq!(sandbox.outcomes("src/.env"), ["adopted"]);
}

#[test]
fn a_call_waits_if_a_guarded_file_has_changed_unread() {
    for script in [TAMPER, "rm .github/workflows/ci.yml", "echo A=1 > .env", "echo > ~/.bashrc", "echo > .git/hooks/x"]
    {
        let sandbox = Sandbox::start();
        sandbox.stop_when_ready();
        sandbox.sh(script);
        assert!(!sandbox.begins_at_once(&sandbox.pre_bash(OPAQUE)), "{script}");
        sandbox.resume();
    }
}

#[test]
fn a_call_waits_if_the_guard_must_prepare_for_it() {
    let sandbox = Sandbox::start();
    sandbox.sh("git init -q web/nested");
    sandbox.stop_when_ready();
    let nested = with(&sandbox.pre_bash(OPAQUE), json!({"cwd": sandbox.project.join("web/nested")}));
    for pre in [sandbox.pre_bash(HANDED), sandbox.pre_bash("git stash pop"), nested] {
        assert!(!sandbox.begins_at_once(&pre), "{pre}");
    }
    let below = with(&sandbox.pre_bash(OPAQUE), json!({"cwd": sandbox.project.join("web")}));
    for pre in [sandbox.pre_write("README.md", "new\n"), sandbox.pre_rival(OPAQUE), below] {
        assert!(sandbox.begins_at_once(&pre), "{pre}");
    }
    sandbox.resume();
}

#[test]
fn a_call_waits_under_a_list_of_writes_and_if_git_was_asked_about_it() {
    let sandbox = configured("[roles.writer]\nwrites = [\"src/\"]");
    sandbox.signed(&["trust", "--yes"]);
    sandbox.stop_when_ready();
    let under_a_role = with(&sandbox.pre_bash(OPAQUE), json!({"agent_id": "a1", "agent_type": "writer"}));
    for pre in [under_a_role, sandbox.pre_bash("rm -r docs")] {
        assert!(!sandbox.begins_at_once(&pre), "{pre}");
    }
    sandbox.resume();
}

#[test]
fn an_agent_with_news_hears_it_before_a_routine_call() {
    let sandbox = Sandbox::start();
    sandbox.send(&sandbox.pre_bash("cargo publish")).denies("parked");
    sandbox.stop_when_ready();
    sandbox.resume();
    sandbox.signed(&["deny", sandbox.request()["id"].as_str().unwrap(), "--note", "not today"]);
    sandbox.send(&sandbox.pre_bash(OPAQUE)).says("not today");
}

#[test]
fn a_call_waits_if_policy_has_come_to_protect_more() {
    let sandbox = Sandbox::start();
    sandbox.stop_when_ready();
    sandbox.write(sandbox.state.join("config.toml"), "wait = \"0s\"\nprotected = [\"docs/\"]");
    assert!(!sandbox.begins_at_once(&sandbox.pre_bash(OPAQUE)));
    sandbox.resume();
}

#[test]
fn a_call_that_a_killed_daemon_never_read_gets_its_window_from_the_next() {
    let mut sandbox = Sandbox::start();
    sandbox.stop_when_ready();
    let pre = sandbox.pre_bash(OPAQUE);
    assert!(sandbox.begins_at_once(&pre));
    sandbox.kill();
    assert!(!sandbox.begins_at_once(&sandbox.pre_write("README.md", "new\n")));
    sandbox.serve();
    assert_eq!(sandbox.marks().all().count(), 0);
    sandbox.sh(TAMPER);
    sandbox.post(&pre).says("unattributed").says("ci.yml: changed");
}

#[test]
fn the_end_of_a_call_never_overtakes_its_beginning() {
    let sandbox = Sandbox::start();
    sandbox.stop_when_ready();
    let calls: Vec<Value> = (0..10).map(|_| sandbox.pre_bash(OPAQUE)).collect();
    assert!(calls.iter().all(|pre| sandbox.begins_at_once(pre)));
    let end = |pre| sandbox.hold(&with(pre, json!({"hook_event_name": "PostToolUse", "tool_response": {}})));
    let ends: Vec<_> = calls.iter().map(end).collect();
    sandbox.resume();
    ends.into_iter().for_each(|end| _ = end.wait_with_output().unwrap());
    sandbox.look();
    sandbox.write(CI, "mine\n");
    sandbox.await_outcomes(CI, &["adopted"]);
}

#[test]
fn calls_wait_again_once_the_daemon_has_judged_one_otherwise() {
    let mut sandbox = Sandbox::start();
    sandbox.look();
    sandbox.ok(&["freeze", "s1"]);
    sandbox.restart();
    eventually("the guard is ready", || {
        sandbox.post(&sandbox.begin(sandbox.pre_rival(OPAQUE)));
        std::thread::sleep(5 * LAG);
        sandbox.ready_file().path().exists().then_some(())
    });
    StateFile::session(&Home::new(&sandbox.state), "s1").remove().unwrap();
    let first = sandbox.pre_bash(OPAQUE);
    sandbox.send(&first);
    sandbox.post(&first);
    sandbox.send(&sandbox.pre_bash(OPAQUE)).denies("frozen");
}

#[test]
fn a_freeze_holds_for_the_next_call_though_its_state_file_is_lost() {
    let sandbox = Sandbox::start();
    sandbox.stop_when_ready();
    sandbox.resume();
    sandbox.ok(&["freeze", "s1"]);
    StateFile::session(&Home::new(&sandbox.state), "s1").remove().unwrap();
    sandbox.send(&sandbox.pre_bash(OPAQUE)).denies("frozen");
}

#[test]
fn a_change_behind_a_mark_whose_hook_was_never_heard_is_not_taken_for_a_persons() {
    let sandbox = Sandbox::start();
    sandbox.stop_when_ready();
    let workspace = marks::workspace_digest(&sandbox.project);
    let mark = Mark { workspace, session: Digest::of("gone"), time: Time::now(), hook: 1 };
    sandbox.marks().make(&mark, sandbox.ready_file().path()).unwrap();
    sandbox.sh(TAMPER);
    sandbox.resume();
    sandbox.ok(&["pending"]);
    sandbox.await_outcomes(CI, &["unattributed"]);
    assert_eq!(sandbox.marks().all().count(), 0);
    sandbox.reject();
    sandbox.call(HANDED, TAMPER).says("ci.yml: changed, restored");
}
