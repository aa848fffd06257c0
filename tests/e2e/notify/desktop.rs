//! With stand-ins for the desktop's programs, which write down their arguments.
#![cfg(target_os = "linux")]

use super::{await_problem, park_event, start};
use crate::sandbox::{Sandbox, eventually};
use crate::steady::script;

/// `notify_send` is the rest of that stand-in's script.
fn with_desktop(notify_send: &str) -> Sandbox {
    let mut sandbox = start("desktop = true");
    for (program, rest) in [("notify-send", notify_send), ("gdbus", "")] {
        let body = format!("printf '%s\\n' \"$@\" > ~/{program}.new && mv ~/{program}.new ~/{program}\n{rest}");
        script(&sandbox, &sandbox.home.join("bin").join(program), &body);
    }
    sandbox.kill();
    let mut serve = sandbox.approvald(&["serve"]);
    serve.env("PATH", format!("{}/bin:{}", sandbox.home.display(), std::env::var("PATH").unwrap()));
    sandbox.serve_by(serve);
    sandbox
}

fn arguments(sandbox: &Sandbox, program: &str) -> Vec<String> {
    let written = eventually(&format!("{program} runs"), || std::fs::read_to_string(sandbox.home.join(program)).ok());
    written.lines().map(str::to_owned).collect()
}

#[test]
fn an_agents_text_is_shown_as_text_and_withdrawn() {
    let sandbox = with_desktop("echo 41");
    let id = park_event(&sandbox, &sandbox.pre_write(r".github/workflows/<b>&$(touch x)\074.yml", "on: push\n"));
    let shown = arguments(&sandbox, "notify-send");
    assert_eq!(shown[..4], ["--app-name=approvald", "--print-id", "--", "Claude Code asks in project"]);
    assert!(shown[4].contains(r".github/workflows/&lt;b&gt;&amp;$(touch x)\\074.yml"), "{shown:?}");
    sandbox.signed(&["deny", &id]);
    assert!(arguments(&sandbox, "gdbus").join(" ").ends_with("CloseNotification 41"));
}

#[test]
fn an_older_libnotify_still_shows_it() {
    let sandbox = with_desktop("case $2 in --print-id) echo \"Unknown option $2\" >&2; exit 1; esac");
    assert!(sandbox.ok(&["notify", "test"]).contains("Desktop: handed to the desktop"));
    assert_eq!(arguments(&sandbox, "notify-send")[1..3], ["--", "approvald test"]);
}

#[test]
fn a_missing_desktop_is_reported() {
    let sandbox = with_desktop("echo 'Cannot autolaunch D-Bus' >&2; exit 1");
    super::park(&sandbox, &super::publish(1));
    await_problem(&sandbox, "Cannot autolaunch D-Bus");
}
