//! Standing decisions, confirmations and freezes.

use approvald_fixture::Fixture;
use serde_json::json;

use crate::pty::Terminal;
use crate::sandbox::{CI, Sandbox, eventually, with};

#[test]
fn always_allow_holds_here_with_the_daemon_down_until_it_is_revoked() {
    let mut sandbox = Sandbox::start();
    sandbox.signed(&["standing", "allow", "fly deploy *"]);
    assert!(sandbox.signed(&["standing", "allow", "fly deploy *"]).contains("says so already"));
    sandbox.kill();
    sandbox.tries("fly deploy --now").passes();
    sandbox.serve();
    sandbox.tries("fly deploy && cargo publish").denies("parked");
    sandbox.write("../storefront/app.py", "");
    let elsewhere = json!({"session_id": "s2", "cwd": sandbox.home.join("storefront")});
    sandbox.send(&with(&sandbox.pre_bash("fly deploy"), elsewhere)).denies("parked");

    let listed = sandbox.json(&["standing", "--json"]);
    assert_eq!((&listed[0]["rule"], &listed[0]["pattern"]), (&json!("allow"), &json!("fly deploy *")));
    sandbox.signed(&["standing", "revoke", &listed[0]["id"].as_str().unwrap()[..8]]);
    sandbox.tries("fly deploy --now").denies("parked");
    assert_eq!((sandbox.json(&["standing", "--json"]), sandbox.records("decision").len()), (json!([]), 2));
}

#[test]
fn a_folder_opens_for_one_agent_session_and_never_a_sensitive_one() {
    let sandbox = Sandbox::start_with(Fixture::lived_in(), "wait = '0s'");
    sandbox.tries("touch ../storefront/new.py").denies("parked");
    sandbox.signed(&["standing", "folder", "../storefront"]);
    sandbox.tries("touch ../storefront/new.py").passes();
    sandbox.tries("touch ../storefront/.env").denies("parked");
    sandbox.tries("touch ../Documents/new").denies("parked");
    sandbox.tries_in("s2", "touch ../storefront/new.py").denies("parked");
    for (folder, why) in [
        ("/etc", "is sensitive"),
        ("..", "is sensitive"),
        ("../.ssh", "is sensitive"),
        ("~/Documents", "is in the workspace"),
        ("../storefront/app.py", "is a file"),
    ] {
        assert!(sandbox.fails(&["standing", "folder", folder, "--session", "s1"]).contains(why), "{folder}");
    }
}

#[test]
fn an_elevation_covers_high_calls_for_a_time_and_nothing_that_is_guarded() {
    let sandbox = Sandbox::start();
    sandbox.tries("cargo build").passes();
    assert!(sandbox.fails(&["standing", "elevate", "--for", "30M"]).contains("`m` for minutes"));
    assert!(sandbox.fails(&["standing", "elevate", "--for", "0s"]).contains("longer than nothing"));
    assert!(sandbox.fails(&["standing", "elevate", "--session", ""]).contains("id is empty"));
    sandbox.signed(&["standing", "elevate", "--for", "1h"]);
    sandbox.signed(&["standing", "ask", "npm install"]);
    sandbox.tries("cargo publish").passes();
    sandbox.tries_in("s2", "cargo publish").denies("parked");
    for asks in [&format!("rm {CI}"), "touch .approvald.toml", "npm install left-pad"] {
        sandbox.tries(asks).denies("parked");
    }
    sandbox.tries("rm -rf ~").denies("refused");

    sandbox.signed(&["standing", "elevate", "--for", "1ms", "--session", "s2"]);
    eventually("it has run out", || {
        (sandbox.json(&["standing", "--json"]).as_array().unwrap().len() == 2).then_some(())
    });
    sandbox.tries_in("s2", "npm publish").denies("parked");
}

#[test]
fn review_offers_to_allow_more_like_it_unless_nothing_could_cover_the_request() {
    let sandbox = Sandbox::start();
    sandbox.tries("cargo test && fly deploy --now").denies("parked");
    sandbox.tries(&format!("rm {CI}")).denies("parked");
    let mut terminal = Terminal::run(sandbox.approvald(&["review", "--key", sandbox.key.to_str().unwrap()]));
    terminal.answer("[q] quit", "a");
    terminal.expect("[1] Always allow `fly deploy --now` in");
    terminal.expect("[2] Always allow `fly deploy *` in");
    terminal.answer("Which one?", "2");
    terminal.expect("is in force");
    assert!(!terminal.expect("[q] quit").contains("[a]"));
    terminal.type_in("q\n");
    assert!(terminal.finish().success());
    sandbox.tries("fly deploy --later").passes();
}

#[test]
fn a_confirm_rule_asks_every_time_or_once_in_an_agent_session() {
    let rules = "wait = '0s'\nrules = [
        { command = 'cargo update', action = 'confirm', reason = 'it rewrites the lock file' },
        { command = 'npm install', action = 'confirm', once = true },
    ]";
    let mut sandbox = Sandbox::start_with(Fixture::clean(), rules);
    sandbox.tries("npm install a").denies("parked");
    sandbox.approve();
    sandbox.tries("npm install b").passes();
    // With its grant revoked, only the confirmation keeps the request from being tidied away at the next start.
    sandbox.signed(&["grants", "revoke", sandbox.json(&["grants", "--json"])[0]["id"].as_str().unwrap()]);
    for session in ["s3", "s4"] {
        sandbox.restart();
        sandbox.tries_in(session, "cargo publish").denies("parked");
        sandbox.signed(&["deny", sandbox.request()["id"].as_str().unwrap()]);
    }
    sandbox.tries("npm install b").passes();
    sandbox.signed(&["standing", "allow", "cargo *"]);
    sandbox.tries("cargo update").denies("it rewrites the lock file");
    sandbox.approve();
    sandbox.tries("cargo update").allows();
    sandbox.tries("cargo update").denies("parked");
    sandbox.tries_in("s2", "npm install b").denies("parked");
}

#[test]
fn anyone_can_freeze_and_only_a_signature_thaws() {
    let mut sandbox = Sandbox::start();
    sandbox.tries_in("alpha-1", "cargo build").passes();
    assert!(sandbox.fails(&["freeze", "alhpa"]).contains("no live agent session"));
    sandbox.ok(&["freeze", "alp"]);
    sandbox.tries("ls").passes();
    sandbox.restart();
    sandbox.tries_in("alpha-1", "ls").denies("frozen");
    assert!(sandbox.fails(&["thaw", "alp"]).contains("--key"));
    sandbox.signed(&["thaw", "alp"]);
    sandbox.tries_in("alpha-1", "ls").passes();

    sandbox.kill();
    sandbox.ok(&["freeze"]);
    sandbox.tries("ls").denies("frozen");
    sandbox.serve();
    sandbox.tries("ls").denies("frozen");
    assert_eq!(sandbox.records("freeze").len(), 2);
    sandbox.signed(&["thaw"]);
    sandbox.restart();
    sandbox.tries("ls").passes();
}
