//! `approvald confine`.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;

use approvald_fixture::CI_YML;
use rustix::process::{Pid, Signal, kill_process};

use super::*;
use crate::pty::Terminal;
use crate::sandbox::{CI, eventually};

fn confine(sandbox: &Sandbox, script: &str) -> Command {
    sandbox.approvald(&["confine", "--", "sh", "-c", script])
}

#[test]
fn the_exit_code_and_streams_are_the_commands_own() {
    let sandbox = machine();
    let mut command = confine(&sandbox, "cat; echo err >&2; echo new > new.txt; exit 7");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"in").unwrap();
    let ran = Ran::from(child.wait_with_output().unwrap());
    assert_eq!((ran.code, ran.out.as_str(), ran.told.as_str()), (Some(7), "in", "err\n"));
    assert_eq!(sandbox.read("new.txt"), "new\n");
    assert_eq!(confine(&sandbox, "kill -USR1 $$").status().unwrap().signal(), Some(Signal::USR1.as_raw()));
    let missing = Ran::from(sandbox.run(&["confine", "--", "./no-such-program"]));
    assert_eq!(missing.tells("cannot start ./no-such-program").code, Some(127));
}

#[test]
fn a_signal_to_the_wrapper_and_ctrl_c_reach_the_command() {
    let sandbox = machine();
    let script = "trap 'echo caught; exit 3' TERM INT; echo ready | tee ready; while :; do sleep 0.05; done";
    let mut child = confine(&sandbox, script).stdout(Stdio::null()).spawn().unwrap();
    eventually("it runs", || sandbox.project.join("ready").exists().then_some(()));
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(3));

    let mut in_session = sandbox.command("env");
    in_session
        .args(["--default-signal=INT", "setsid", "--ctty", "--wait"])
        .arg(sandbox.program(WRAPPER))
        .arg("--home")
        .arg(&sandbox.state);
    in_session.args(["--", "sh", "-c", script]);
    let mut terminal = Terminal::run(in_session);
    terminal.expect("ready");
    terminal.type_in("\x03");
    terminal.expect("caught");
    assert_eq!(terminal.finish().code(), Some(3));
}

#[test]
fn it_asks_and_is_answered_as_an_agents_call_is() {
    let sandbox = set_up("");
    let read = || Ran::from(confine(&sandbox, "cat ~/.aws/credentials").output().unwrap());
    read().tells("cat may not read ~/.aws/credentials").tells("The user has been asked");
    sandbox.approve();
    assert_eq!(read().is_quiet().out, KEY);

    Ran::from(confine(&sandbox, &format!("echo '# more' >> {CI}")).output().unwrap()).tells("were not written");
    assert_eq!(sandbox.read(CI), CI_YML);
    sandbox.approve();
    assert_eq!(sandbox.read(CI), format!("{CI_YML}# more\n"));
}

#[test]
fn it_says_when_it_can_hold_less_or_nothing() {
    let sandbox = machine();
    let run = |options| Ran::from(sandbox.confining(options, &["touch", "ran"]).output().unwrap());
    assert_eq!(run(&["--landlock", "0"]).tells("was not started").code, Some(126));
    assert!(!sandbox.project.join("ran").exists());
    assert_eq!(run(&["--no-supervisor"]).tells("the whole workspace is writable").code, Some(0));
}

#[test]
fn the_workspaces_own_secrets_and_the_caches_are_open_and_what_runs_later_is_not() {
    let sandbox = machine();
    sandbox.write(".env", "PORT=1\n");
    sandbox.sh("mkdir -p ~/.cache/tool/bin ~/.claude/shell-snapshots");
    let path = format!("{}/.cache/tool/bin:{}", sandbox.home.display(), std::env::var("PATH").unwrap());
    let run = |script| Ran::from(confine(&sandbox, script).env("PATH", &path).output().unwrap());
    let work = "cat .env; mkdir -p ~/.npm/a && cp /bin/true ~/.npm/a && ~/.npm/a/true && echo x > ~/.cache/tool/x";
    assert_eq!(run(work).is_quiet().out, "PORT=1\n");
    run("echo x > ~/.cache/tool/bin/ls").tells("may not write ~/.cache/tool/bin/ls");
    run("echo x > ~/.claude/shell-snapshots/a.sh").tells("may not write");
    run("echo x > ~/.bashrc").tells("were not written");
    assert!(!sandbox.home.join(".bashrc").exists());
}
