//! Tightening holds at once, and loosening waits for a signature.

use std::fs;

use approvald_fixture::Fixture;
use serde_json::json;

use super::PROJECT_FILE;
use crate::sandbox::{CI, Sandbox, eventually, with};

const ALLOW_PUBLISH: &str = "[[rules]]\ncommand = 'cargo publish'\naction = 'allow'\n";

fn statuses(sandbox: &Sandbox, file: &str) -> Vec<String> {
    let records = sandbox.records("policy");
    let about = records.iter().filter(|record| record["path"].as_str().unwrap().ends_with(file));
    about.map(|record| record["status"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_project_tightens_at_once_and_loosens_only_for_the_trusted_bytes() {
    let mut sandbox = Sandbox::start();
    let policy = format!("protected = ['docs/']\n{ALLOW_PUBLISH}");
    sandbox.write(PROJECT_FILE, &policy);
    sandbox.tries("rm docs/faq.md").denies("parked");
    sandbox.tries("cargo publish").denies("parked");
    assert!(sandbox.policy_problems().contains("allows `cargo publish`, which waits for `approvald trust`"));
    assert!(sandbox.ok(&["policy", "check"]).contains("waits for `approvald trust`: allows `cargo publish`"));

    let shown = sandbox.signed(&["trust"]);
    assert!(shown.contains("! allows `cargo publish`") && shown.contains("+ action = 'allow'"), "{shown}");
    sandbox.tries("cargo publish").passes();
    assert!(!sandbox.policy_problems().contains("trust"));
    assert_eq!(statuses(&sandbox, PROJECT_FILE), ["untrusted", "applied"]);

    sandbox.write(PROJECT_FILE, format!("{policy}[[rules]]\ncommand = 'npm publish'\naction = 'allow'\n"));
    sandbox.tries("npm publish").denies("parked");
    sandbox.restart();
    sandbox.tries("npm publish").denies("parked");
    sandbox.tries("cargo publish").passes();
    sandbox.kill();
    sandbox.tries("cargo publish").passes();
    sandbox.write(PROJECT_FILE, "protected = ['docs/', 'src/']");
    sandbox.tries("cargo publish").denies("daemon down");
    sandbox.tries("rm src/lib.rs").denies("daemon down");
}

#[test]
fn an_emptied_broken_or_deleted_file_leaves_the_last_policy_in_force() {
    let mut sandbox = Sandbox::start();
    sandbox.write(PROJECT_FILE, format!("protected = ['docs/']\n{ALLOW_PUBLISH}"));
    sandbox.tries("touch src/a.rs").passes();
    for (content, problem) in
        [(Some(""), "stops protecting docs/"), (Some("\nprotected = ["), "line 2, column 14"), (None, "has gone")]
    {
        let path = sandbox.project.join(PROJECT_FILE);
        content.map_or_else(|| fs::remove_file(&path), |content| fs::write(&path, content)).unwrap();
        assert!(sandbox.policy_problems().contains(problem), "{}", sandbox.policy_problems());
        sandbox.restart();
        sandbox.tries("rm docs/faq.md").denies("parked");
        sandbox.tries("touch src/a.rs").passes();
    }
    assert_eq!(statuses(&sandbox, PROJECT_FILE), ["untrusted", "untrusted", "broken", "deleted"]);
    sandbox.write(PROJECT_FILE, "");
    sandbox.signed(&["trust"]);
    sandbox.tries("rm docs/faq.md").passes();
}

#[test]
fn with_no_good_policy_ever_writes_ask_and_reads_pass() {
    let sandbox = Sandbox::start();
    sandbox.write(PROJECT_FILE, "protectd = ['docs/']");
    sandbox.tries("touch src/a.rs").denies(".approvald.toml cannot be read");
    sandbox.tries("cat README.md").passes();
    assert!(sandbox.fails(&["trust"]).contains("did you mean `protected`?"));
    sandbox.write(PROJECT_FILE, "protected = ['docs/']");
    sandbox.tries("touch src/a.rs").passes();
}

#[test]
fn a_role_restricts_untrusted_and_unlocks_only_once_trusted() {
    let sandbox = Sandbox::start();
    sandbox.write(PROJECT_FILE, "[roles.ci]\nwrites = ['.github/workflows/**', 'docs/']");
    let as_ci = |path: &str| {
        let event = with(&sandbox.pre_write(path, "new\n"), json!({"agent_id": "a1", "agent_type": "ci"}));
        let heard = sandbox.send(&event);
        sandbox.post(&event);
        heard
    };
    as_ci("docs/faq.md").passes();
    as_ci("src/lib.rs").denies("parked");
    assert!(sandbox.request()["reasons"].to_string().contains("the role may not write"));
    as_ci(CI).denies("parked");
    assert!(sandbox.signed(&["trust"]).contains("lets the role ci write the protected .github/workflows/**"));
    as_ci(CI).passes();
    sandbox.send(&sandbox.pre_write(CI, "new\n")).denies("parked");
}

#[test]
fn the_users_file_counts_whole_at_the_first_start_and_needs_trust_after() {
    let mut sandbox = Sandbox::start_with(Fixture::clean(), "wait = '0s'\nprofile = 'permissive'");
    sandbox.tries("pkill node").passes();
    sandbox.configure("");
    sandbox.tries("pkill node").denies("parked");
    sandbox.kill();
    sandbox.configure("profile = 'permissive'\ngrant_lifetime = '7m'\npublic_url = 'https://box.example.com'");
    sandbox.tries("pkill node").denies("daemon down");
    sandbox.serve();
    sandbox.tries("pkill node").denies("parked");
    assert_eq!(sandbox.json(&["status", "--json"])["grant_lifetime"], "7m");
    let problems = sandbox.policy_problems();
    assert!(problems.contains("changes the setting public_url") && !problems.contains("grant_lifetime"), "{problems}");
    sandbox.signed(&["trust"]);
    sandbox.tries("pkill node").passes();
}

#[test]
fn a_saved_config_is_taken_in_with_no_call_to_prompt_it() {
    let sandbox = Sandbox::start();
    sandbox.configure("profile = 'cautious'");
    eventually("the change is logged", || (statuses(&sandbox, "config.toml") == ["applied"; 2]).then_some(()));
}

#[test]
fn a_projects_harmless_value_does_not_outrank_a_stricter_config_later() {
    let sandbox = Sandbox::start();
    sandbox.write(PROJECT_FILE, "profile = 'default'");
    sandbox.tries("touch src/a.rs").passes();
    sandbox.configure("profile = 'cautious'");
    sandbox.tries("touch src/a.rs").denies("parked");
}

#[test]
fn a_linked_worktree_has_its_main_worktrees_policy_and_trust() {
    let sandbox = Sandbox::start();
    sandbox.write(PROJECT_FILE, format!("protected = ['docs/']\n{ALLOW_PUBLISH}"));
    sandbox.sh("git worktree add -q ../older && git add -A && git commit -qm policy && git worktree add -q ../newer");
    sandbox.signed(&["trust"]);
    for name in ["older", "newer"] {
        let there = json!({"session_id": name, "cwd": sandbox.home.join(name)});
        sandbox.send(&with(&sandbox.pre_bash("cargo publish"), there.clone())).passes();
        sandbox.send(&with(&sandbox.pre_bash("rm docs/faq.md"), there)).denies("parked");
    }
}

#[test]
fn observe_mode_records_what_would_be_asked_and_holds_back_only_critical_calls() {
    let sandbox = Sandbox::start_with(Fixture::clean(), "mode = 'observe'");
    sandbox.tries("cargo publish").passes();
    sandbox.tries("rm -rf ~").denies("refused");
    let judged = sandbox.records("judgement");
    let judged: Vec<_> = judged.iter().map(|record| json!([record["verdict"], record["observed"]])).collect();
    assert_eq!(judged, [json!(["ask", true]), json!(["refuse", false])]);
    assert_eq!(sandbox.pending().len(), 0);
    sandbox.ok(&["freeze"]);
    sandbox.tries("ls").denies("frozen");
}

#[test]
fn a_deleted_file_is_reported_even_if_it_only_allowed_things() {
    let sandbox = Sandbox::start();
    sandbox.write(PROJECT_FILE, "rules = [{ command = 'cargo publish', action = 'allow' }]");
    sandbox.signed(&["trust"]);
    sandbox.sh("rm .approvald.toml");
    assert!(sandbox.policy_problems().contains(".approvald.toml has gone"));
    sandbox.write(PROJECT_FILE, "");
    assert_eq!(sandbox.policy_problems(), "[]");
    sandbox.sh("rm .approvald.toml");
    assert_eq!(sandbox.policy_problems(), "[]");
    sandbox.tries("cargo publish").denies("parked");

    std::fs::remove_file(sandbox.state.join("config.toml")).unwrap();
    assert!(sandbox.policy_problems().contains("config.toml has gone"));
}
