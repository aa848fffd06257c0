//! A repository that is slow or large costs the others nothing.

use super::*;

/// A call in the repository `~/other`.
fn elsewhere(sandbox: &Sandbox, command: &str) -> Value {
    with(&sandbox.pre_bash(command), json!({"session_id": "s2", "cwd": sandbox.home.join("other")}))
}

#[test]
fn a_git_filter_that_hangs_in_one_repository_holds_up_no_other() {
    let sandbox = Sandbox::start();
    sandbox.sh("git clone -q . ../other; echo '*.yml filter=slow' > .git/info/attributes
        git config filter.slow.clean 'touch ~/filtering; until [ -e ~/resume ]; do sleep 0.05; done; cat'");
    sandbox.post(&sandbox.begin(elsewhere(&sandbox, OPAQUE)));
    let slow = sandbox.begin(sandbox.pre_bash(HANDED));
    sandbox.sh(TAMPER);
    let checking = sandbox.hold(&with(&slow, json!({"hook_event_name": "PostToolUse", "tool_response": {}})));
    eventually("the filter runs", || sandbox.home.join("filtering").exists().then_some(()));

    sandbox.send(&elsewhere(&sandbox, "cargo publish")).denies("parked");
    sandbox.approve();
    let approved = elsewhere(&sandbox, "cargo publish");
    sandbox.send(&approved).allows();
    sandbox.post(&approved);
    let breach = sandbox.begin(elsewhere(&sandbox, HANDED));
    sandbox.sh(&format!("cd ../other; {TAMPER}"));
    sandbox.post(&breach).says("ci.yml: changed, restored");
    assert!(sandbox.is_tampered(), "the slow check has not ended meanwhile");

    sandbox.write("../resume", "");
    checking.wait_with_output().unwrap();
    sandbox.await_outcomes(&format!("project/{CI}"), &["breach", "restored"]);
}

#[test]
fn a_git_that_fails_leaves_a_change_unchecked_until_it_works_again() {
    let sandbox = Sandbox::start();
    sandbox.sh("echo '*.yml filter=broken' > .git/info/attributes
        git config filter.broken.required true; git config filter.broken.clean 'test -e ~/mended && cat'");
    sandbox.call(HANDED, TAMPER).says("unchecked").says("git failed");
    assert!(sandbox.json(&["status", "--json"])["problems"].to_string().contains("git failed"));
    sandbox.send(&sandbox.pre_bash("git commit -am wip")).denies("parked");
    sandbox.write("../mended", "");
    sandbox.look();
    assert_eq!(sandbox.outcomes(CI), ["unchecked", "breach", "restored"]);
    sandbox.send(&sandbox.pre_bash("git commit -am later")).passes();
}

/// A change in a folder without a watch is found only by a scan, so it shows which calls cause one.
#[test]
#[cfg(target_os = "linux")]
fn a_workspace_past_max_watches_is_scanned_for_its_own_calls_alone() {
    let sandbox = Sandbox::start_with(Fixture::clean(), "wait = \"0s\"\n[guard]\nmax_watches = 60");
    sandbox.sh("git clone -q . ../other; mkdir -p $(seq -f pkg/%g/deep 100)");
    sandbox.post(&sandbox.begin(elsewhere(&sandbox, OPAQUE)));
    sandbox.look();
    let is_scanned = |record: &Value| record["cause"].as_str().unwrap().contains("first scan");
    eventually("the first scan ends", || sandbox.records("unwatched").into_iter().find(is_scanned));
    assert!(sandbox.json(&["status", "--json"])["problems"].to_string().contains("out of file watches"));

    sandbox.write("pkg/7/deep/.env", "A=1\n");
    let breach = sandbox.begin(elsewhere(&sandbox, HANDED));
    sandbox.sh(&format!("cd ../other; {TAMPER}"));
    sandbox.post(&breach).says("restored");
    assert_eq!(sandbox.outcomes("deep/.env"), [""; 0]);
    sandbox.look();
    assert_eq!(sandbox.outcomes("deep/.env"), ["adopted"]);
}
