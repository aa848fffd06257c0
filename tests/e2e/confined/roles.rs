//! A role's list of what it writes is prevention.

use super::*;

const ROLES: &str = "[roles.docs]\nwrites = ['docs/']\n[roles.ci]\nwrites = ['.github/workflows/']";
const SCRIPT: &str = "echo more >> docs/faq.md; echo x > src/lib.rs; echo x > target/log";
const LIBRARY: &str = "pub fn total() {}\n";

fn as_subagent(sandbox: &Sandbox, role: &str, script: &str) -> Ran {
    sandbox.plays(&with(&sandbox.pre_bash(&opaque(sandbox, script)), json!({"agent_id": "a1", "agent_type": role})))
}

#[test]
fn a_subagent_writes_only_what_its_role_lists() {
    let sandbox = set_up(ROLES);
    as_subagent(&sandbox, "docs", SCRIPT).tells("src/lib.rs need approval");
    assert_eq!((sandbox.read("docs/faq.md").as_str(), sandbox.read("src/lib.rs").as_str()), ("# FAQ\nmore\n", LIBRARY));
    assert_eq!(sandbox.request()["roles"], json!(["docs"]));
    sandbox.approve();
    assert_eq!(sandbox.read("src/lib.rs"), "x\n");

    as_subagent(&sandbox, "ci", "echo x > .github/workflows/new.yml").is_quiet();
    assert_eq!(sandbox.read(".github/workflows/new.yml"), "x\n");
}

#[test]
fn a_run_never_writes_outside_its_role_and_reports_what_it_tried() {
    let sandbox = set_up(ROLES);
    let run = |flags: &[&str]| {
        let script = format!("mkdir -p target; {SCRIPT}; git diff --name-only > target/seen");
        let output = sandbox.run(&[&["run", "--role", "docs", "--json"], flags, &["--", "sh", "-c", &script]].concat());
        assert_eq!(output.status.code(), Some(1), "{output:?}");
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        report["touched"].as_array().unwrap().iter().find(|touched| touched["path"] == "src/lib.rs").unwrap().clone()
    };
    let touched = run(&[]);
    assert_eq!((&touched["outcome"], &touched["request"]), (&json!("diverted"), &sandbox.request()["id"]));
    assert_eq!((sandbox.read("target/seen").as_str(), sandbox.read("src/lib.rs").as_str()), ("docs/faq.md\n", LIBRARY));
    assert_eq!(run(&["--no-confine"])["outcome"], "restored");
}

#[test]
fn an_agent_under_a_run_is_left_free_so_that_its_hook_works() {
    let sandbox = set_up(ROLES);
    crate::steady::script(&sandbox, &sandbox.home.join("bin/claude"), "cat ~/.approvald/config.toml");
    assert!(sandbox.ok(&["run", "--role", "docs", "--", "../bin/claude"]).contains("roles.docs"));
}
