//! Roles, enforced on the tree.

use std::process::{Child, Stdio};

use super::*;
use crate::sandbox::{APPROVALD, HOOK};

const ROLES: &str = "[roles.reviewer]\nwrites = []\n[roles.docs]\nwrites = [\"docs/\"]\n[roles.any]\nwrites = [\"**\"]";

fn with_roles() -> Sandbox {
    Sandbox::start_with(Fixture::lived_in(), &format!("wait = \"0s\"\n{ROLES}"))
}

/// The exit code, and each touched path with its outcome.
fn run(sandbox: &Sandbox, flags: &[&str], script: &str) -> (i32, Vec<String>) {
    report(start(sandbox, flags, script))
}

fn start(sandbox: &Sandbox, flags: &[&str], script: &str) -> Child {
    let mut command = sandbox.approvald(&[&["run", "--json"], flags, &["--", "sh", "-c", script]].concat());
    command.stdout(Stdio::piped()).spawn().unwrap()
}

fn report(run: Child) -> (i32, Vec<String>) {
    let output = run.wait_with_output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let line =
        |touched: &Value| format!("{} {} {}", touched["path"], touched["change"], touched["outcome"]).replace('"', "");
    (output.status.code().unwrap(), report["touched"].as_array().unwrap().iter().map(line).collect())
}

/// A script's step that waits for the test.
const PAUSE: &str = "touch ../paused; until [ -e ../resume ]; do sleep 0.02; done";

fn await_pause(sandbox: &Sandbox) {
    eventually("the command pauses", || sandbox.home.join("paused").exists().then_some(()));
}

#[test]
fn a_role_without_a_list_has_its_paths_reported_and_opens_no_protected_one() {
    let sandbox = Sandbox::start_with(Fixture::clean(), "wait = '0s'\n[roles.builder]");
    let (code, touched) = run(&sandbox, &["--role", "builder"], "echo x >> README.md; echo x > new.txt");
    assert_eq!((code, touched.join(", ").as_str()), (0, "README.md modified permitted, new.txt created permitted"));
    let (code, touched) = run(&sandbox, &["--role", "builder"], "echo x > .github/workflows/a.yml");
    assert_eq!((code, touched.join(", ").as_str()), (1, ".github/workflows/a.yml created restored"));
}

#[test]
fn what_falls_outside_the_role_is_restored_and_named() {
    let sandbox = with_roles();
    let before = sandbox.sh("git diff -- src README.md; cat notes/ideas.md");
    let script =
        "echo more >> docs/faq.md; echo x > src/main.rs; rm notes/ideas.md; echo x > new.txt; echo x > target/log";
    let output = sandbox.run(&["run", "--role", "docs", "--", "sh", "-c", script]);
    assert_eq!(output.status.code(), Some(1));
    let said = text(&output.stderr);
    for line in [
        "docs/faq.md: permitted",
        "new.txt: breach, restored",
        "notes/ideas.md: breach, restored",
        "src/main.rs: breach",
    ] {
        assert!(said.contains(line), "{said}");
    }
    assert_eq!(sandbox.sh("git diff -- src README.md; cat notes/ideas.md"), before);
    assert_eq!(sandbox.sh("cat docs/faq.md target/log; ls new.txt || true"), "# FAQ\nmore\nx\n");
    assert_eq!(sandbox.saved_copy("new.txt"), "x\n");
    sandbox.approve();
    assert_eq!(sandbox.read("src/main.rs"), "x\n");
}

#[test]
fn a_run_within_its_role_exits_as_its_command_does() {
    let sandbox = with_roles();
    let script = "echo chatter; echo x > docs/new.md; touch src/lib.rs; exit 7";
    assert_eq!(run(&sandbox, &["--role", "docs"], script), (7, vec!["docs/new.md created permitted".to_owned()]));
    assert_eq!(run(&sandbox, &["--role", "reviewer"], "git log; git status"), (0, Vec::new()));
}

#[test]
fn always_writable_folders_stay_free_and_protected_files_do_not() {
    let sandbox = Sandbox::start_with(Fixture::clean(), &format!("always_writable = [\"reports/\"]\n{ROLES}"));
    let (code, touched) = run(&sandbox, &["--role", "reviewer"], "mkdir reports; echo x > reports/review.md");
    assert_eq!((code, touched), (0, vec!["reports/review.md created permitted".to_owned()]));
    assert_eq!(run(&sandbox, &["--role", "any"], TAMPER), (1, vec![format!("{CI} modified restored")]));
}

#[test]
fn a_commit_or_a_hard_link_does_not_hide_a_change() {
    let sandbox = with_roles();
    let script = "echo x >> README.md; git commit -qm x README.md; ln src/lib.rs ../alias; echo x >> ../alias";
    let (code, touched) = run(&sandbox, &["--role", "reviewer"], script);
    assert_eq!(
        (code, touched),
        (1, ["README.md modified restored", "src/lib.rs modified restored"].map(String::from).to_vec())
    );
}

#[test]
fn a_run_that_cannot_be_guarded_does_not_start() {
    let mut sandbox = with_roles();
    assert!(sandbox.fails(&["run", "--role", "nobody", "--", "touch", "ran"]).contains("only any, docs, reviewer"));
    assert!(sandbox.fails(&["run", "--role", "docs", "--", "./missing"]).contains("cannot start ./missing"));
    sandbox.kill();
    assert!(sandbox.fails(&["run", "--role", "docs", "--", "touch", "ran"]).contains("the daemon is not running"));
    assert!(!sandbox.project.join("ran").exists());
}

#[test]
fn beside_a_live_agent_a_run_only_reports() {
    let sandbox = with_roles();
    sandbox.look();
    let said = sandbox.fails(&["run", "--role", "docs", "--", "true"]);
    assert!(said.contains("another agent is live") && said.contains("--report-only"), "{said}");
    let (code, touched) = run(&sandbox, &["--role", "docs", "--report-only"], "echo x > src/lib.rs");
    assert_eq!((code, touched), (1, vec!["src/lib.rs modified reported".to_owned()]));
    assert_eq!(sandbox.read("src/lib.rs"), "x\n");
}

#[test]
fn an_inner_run_cannot_widen_the_role() {
    let sandbox = with_roles();
    let inner =
        format!("{APPROVALD} --home {} run --role any -- sh -c 'echo x | tee docs/a src/a'", sandbox.state.display());
    let (code, touched) = run(&sandbox, &["--role", "docs"], &inner);
    assert_eq!((code, touched), (1, ["docs/a created permitted", "src/a created restored"].map(String::from).to_vec()));
}

#[test]
fn a_hook_finds_its_run_and_an_edit_approved_during_it_stays() {
    let sandbox = with_roles();
    let pre = with(&sandbox.pre_write("src/lib.rs", "approved\n"), json!({"agent_id": "a1", "agent_type": "any"}));
    sandbox.write("../pre", pre.to_string());
    sandbox.write("../post", with(&pre, json!({"hook_event_name": "PostToolUse", "tool_response": {}})).to_string());
    let hook = format!("{HOOK} --home {}", sandbox.state.display());
    let script =
        format!("{hook} < ../pre > ../first; {PAUSE}; {hook} < ../pre; echo approved > src/lib.rs; {hook} < ../post");
    let running = start(&sandbox, &["--role", "reviewer"], &script);
    await_pause(&sandbox);
    assert!(sandbox.read("../first").contains("parked"), "the subagent's wider role does not count");
    sandbox.approve();
    sandbox.write("../resume", "");
    assert_eq!(report(running), (0, vec!["src/lib.rs modified granted".to_owned()]));
    assert_eq!(sandbox.read("src/lib.rs"), "approved\n");
}

#[test]
fn a_killed_run_is_settled_and_does_not_revert_later_work() {
    let sandbox = with_roles();
    let mut running = start(&sandbox, &["--role", "reviewer"], &format!("echo x > src/lib.rs; {PAUSE}"));
    await_pause(&sandbox);
    // Any event makes the guard take in what has happened so far.
    sandbox.send(&with(&sandbox.pre_write("../storefront/x", ""), json!({"cwd": sandbox.home.join("storefront")})));
    running.kill().unwrap();
    running.wait().unwrap();
    sandbox.write("../resume", "");
    sandbox.write("README.md", "a person's edit\n");
    sandbox.await_outcomes("src/lib.rs", &["breach", "restored"]);
    assert_eq!(sandbox.read("README.md"), "a person's edit\n");
}

#[test]
fn a_subagents_role_guards_the_whole_tree_for_its_calls_only() {
    let sandbox = with_roles();
    let reviewer =
        |command: &str| with(&sandbox.pre_bash(command), json!({"agent_id": "a1", "agent_type": "reviewer"}));
    let pre = sandbox.begin(reviewer("./fix src/lib.rs"));
    let parent = sandbox.begin(sandbox.pre_write("README.md", "the parent's\n"));
    sandbox.sh("echo x > src/lib.rs; echo \"the parent's\" > README.md");
    sandbox.post(&pre).says("src/lib.rs: changed, restored");
    sandbox.post(&parent);
    sandbox.call(OPAQUE, "echo free > docs/faq.md");
    assert_eq!(sandbox.sh("cat src/lib.rs README.md docs/faq.md"), "pub fn total() {}\nthe parent's\nfree\n");
    assert_eq!(sandbox.pending().len(), 1);
}

/// The test is the agent's host, so a run that it starts lies below the call that is open.
#[test]
fn a_run_below_an_agents_call_permits_no_more_than_that_call_unless_it_was_approved() {
    let cases = [
        ("./build-all", false, &["--role", "ci", "--report-only"][..], (1, "reported")),
        ("./start approvald", false, &["--role", "ci"], (1, "restored")),
        ("approvald run --role ci -- ./fix", true, &["--role", "ci"], (0, "permitted")),
    ];
    for (command, is_approved, flags, (code, outcome)) in cases {
        let sandbox = Sandbox::start_with(Fixture::clean(), "wait = '0s'\n[roles.ci]\nwrites = ['.github/workflows/']");
        let pre = sandbox.pre_bash(command);
        let _open = if is_approved { sandbox.begin_approved(pre) } else { sandbox.begin(pre) };
        assert_eq!(run(&sandbox, flags, TAMPER), (code, vec![format!("{CI} modified {outcome}")]), "{command}");
    }
}
