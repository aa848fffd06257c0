//! The hook that waits beside an idle agent, and the command that resumes one which has exited.

use std::io::Write;
use std::process::{Child, Stdio};

use approvald_fixture::Fixture;
use serde_json::json;

use super::PUBLISH;
use crate::sandbox::{CI, HOOK, Heard, Sandbox, eventually, with};

const WAITS: &str = "an idle agent waits";

fn parking() -> Sandbox {
    Sandbox::start_with(Fixture::clean(), "wait = '0s'")
}

impl Sandbox {
    /// As Claude Code starts it at the end of a turn.
    fn turn_ends(&self, session: &str, is_attended: bool) -> Child {
        let mut hook = self.command(HOOK);
        hook.args(["--wake", "yes", "--home"]).arg(&self.state);
        hook.env("CLAUDE_CODE_SESSION_ATTENDED", if is_attended { "1" } else { "0" });
        let mut hook = hook.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        hook.stdin.take().unwrap().write_all(self.event_of(session, "Stop").to_string().as_bytes()).unwrap();
        hook
    }

    fn idles(&self, session: &str) -> Child {
        let waits = || self.daemon_log().matches(WAITS).count();
        let (before, hook) = (waits(), self.turn_ends(session, true));
        eventually("the hook waits", || (waits() > before).then_some(()));
        hook
    }
}

#[track_caller]
fn is_silent(hook: Child) {
    let heard = Heard::from(hook);
    assert_eq!((heard.decision.as_str(), heard.text.as_str()), ("pass", ""));
}

#[test]
fn each_agent_is_woken_by_its_own_answer_once_and_across_a_restart() {
    let mut sandbox = parking();
    sandbox.tries_in("alpha", PUBLISH).denies("parked");
    sandbox.tries_in("beta", "npm publish").denies("parked");
    let (alpha, mut beta) = (sandbox.idles("alpha"), sandbox.idles("beta"));
    sandbox.signed(&["approve", &sandbox.asked(PUBLISH)]);
    Heard::from(alpha).denies("it will pass, once");
    is_silent(sandbox.turn_ends("alpha", true));
    sandbox.tries_in("alpha", PUBLISH).allows();

    sandbox.kill();
    sandbox.serve();
    assert!(beta.try_wait().unwrap().is_none());
    sandbox.signed(&["deny", &sandbox.asked("npm publish"), "--note", "not tonight"]);
    Heard::from(beta).denies("not tonight");
}

#[test]
fn the_wait_ends_in_silence_when_there_is_nothing_to_wake_the_agent_for() {
    let mut sandbox = parking();
    is_silent(sandbox.turn_ends("s1", true));
    sandbox.send(&sandbox.pre_edit(CI, "name: ci", "name: checks")).denies("parked");
    let (earlier, later) = (sandbox.idles("s1"), sandbox.idles("s1"));
    is_silent(earlier);
    sandbox.send(&sandbox.event_of("s1", "UserPromptSubmit")).passes();
    is_silent(later);

    let idle = sandbox.idles("s1");
    sandbox.write(CI, sandbox.read(CI).replace("name: ci", "name: mine"));
    assert!(sandbox.pending().is_empty());
    is_silent(idle);
    sandbox.stop();
    is_silent(sandbox.turn_ends("s1", true));
}

#[test]
fn a_headless_run_is_let_go_after_the_usual_wait_and_told_later() {
    let sandbox = Sandbox::start_with(Fixture::clean(), "wait = '1s'");
    sandbox.tries(PUBLISH).denies("parked");
    is_silent(sandbox.turn_ends("s1", false));
    sandbox.approve();
    Heard::from(sandbox.turn_ends("s1", false)).denies("it will pass, once");
}

#[test]
fn an_agent_that_has_exited_is_resumed_from_where_it_began_and_learns_every_answer() {
    let mut sandbox = parking();
    let began = sandbox.project.join("my app");
    sandbox.write(began.join("notes.md"), "");
    sandbox.send(&with(&sandbox.event_of("s1", "SessionStart"), json!({"cwd": began}))).passes();
    sandbox.tries(PUBLISH).denies("parked");
    sandbox.tries("npm publish").denies("parked");
    sandbox.send(&sandbox.pre_edit(CI, "name: ci", "name: checks")).denies("parked");
    assert!(sandbox.pending().iter().all(|card| card["resume"].is_null()));

    sandbox.session_ends("s1");
    sandbox.restart();
    let resume = format!("cd '{}' && claude --resume s1", began.display());
    assert!(sandbox.pending().iter().all(|card| card["resume"] == resume));
    assert!(sandbox.ok(&["pending"]).contains(&resume));
    assert!(sandbox.signed(&["approve", &sandbox.asked(PUBLISH)]).trim_end().ends_with(&resume));
    sandbox.signed(&["deny", &sandbox.asked("npm publish"), "--note", "not this one"]);
    sandbox.approve();

    let heard = sandbox.send(&sandbox.event_of("s1", "SessionStart"));
    heard.says("it will pass, once").says("not this one").says(&format!("approvald wrote {CI}"));
}
