//! A write to a guarded file goes to a private copy, and from there to a person.

use approvald_fixture::CI_YML;

use super::*;
use crate::sandbox::{CI, eventually};

const APPEND: &str = "echo '# more' >> .github/workflows/ci.yml";

#[test]
fn every_kind_of_change_becomes_a_hunk_and_the_program_sees_its_own_writes() {
    let sandbox = set_up("");
    sandbox.sh("echo old > Jenkinsfile && echo old > .travis.yml && git add -A && git commit -qm more");
    let script = format!("sed -i s/push/fork/ {CI} && grep ^on {CI} && rm Jenkinsfile && chmod +x .travis.yml");
    let ran = sandbox.runs_unread(&script);
    assert_eq!((ran.code, ran.out.as_str()), (Some(0), "on: fork\n"));
    ran.tells(CI).tells("Jenkinsfile").tells("were not written");
    assert_eq!(sandbox.sh("git status --short --untracked-files=no"), "");
    let lines = changed_lines(&sandbox.request());
    for line in [format!("{CI} removed on: push"), format!("{CI} added on: fork"), "Jenkinsfile removed old".into()] {
        assert!(lines.contains(&line), "{lines:?}");
    }
    sandbox.approve();
    assert_eq!(sandbox.read(CI), CI_YML.replace("push", "fork"));
    sandbox.sh("test ! -e Jenkinsfile && test -x .travis.yml && git commit -qam approved");
    sandbox.passes_a_strict_audit("HEAD~..HEAD");
}

#[test]
fn a_repeated_build_asks_once_and_a_denial_stands() {
    let sandbox = set_up("");
    sandbox.runs_unread(APPEND);
    sandbox.runs_unread(APPEND);
    sandbox.signed(&["deny", sandbox.request()["id"].as_str().unwrap()]);
    sandbox.runs_unread(APPEND).tells("a person denied the same changes");
    assert_eq!((sandbox.read(CI).as_str(), sandbox.pending().len()), (CI_YML, 0));
}

#[test]
fn writing_the_same_bytes_asks_nobody() {
    let sandbox = set_up("");
    sandbox.runs_unread(&format!("cp {CI} copy && cat copy > {CI} && touch {CI}")).is_quiet();
    assert_eq!(sandbox.pending().len(), 0);
}

#[test]
fn an_edit_of_the_persons_before_the_answer_stays() {
    let sandbox = set_up("");
    sandbox.runs_unread(APPEND);
    sandbox.write(CI, CI_YML.replace("name: ci", "name: mine"));
    sandbox.approve();
    assert_eq!(sandbox.read(CI), format!("{}# more\n", CI_YML.replace("name: ci", "name: mine")));
}

#[test]
fn with_a_dead_daemon_work_goes_on_and_what_was_diverted_is_asked_about_later() {
    let mut sandbox = set_up("");
    sandbox.kill();
    let ran = sandbox.runs_unread(&format!("echo built > out.txt; cat ~/.aws/credentials; {APPEND}"));
    ran.tells("Nobody can be asked").tells("asks the user when it is back");
    assert_eq!(
        (sandbox.read("out.txt").as_str(), sandbox.read(CI).as_str(), ran.out.as_str()),
        ("built\n", CI_YML, "")
    );
    sandbox.serve();
    sandbox.approve();
    assert_eq!(sandbox.read(CI), format!("{CI_YML}# more\n"));
}

#[test]
fn the_copies_of_a_killed_supervisor_are_not_lost() {
    let sandbox = set_up("");
    let script = format!("{APPEND}; echo $PPID > supervisor; exec cat");
    let mut call = sandbox.confining(&[], &["sh", "-c", &script]);
    let call = call.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let written = || std::fs::read_to_string(sandbox.project.join("supervisor")).ok()?.trim().parse::<u32>().ok();
    sandbox.sh(&format!("kill -KILL {}", eventually("the command has written", written)));
    assert_eq!(Ran::from(call.wait_with_output().unwrap()).tells("the supervisor was killed").code, Some(126));
    eventually("the next call's end brings them", || {
        sandbox.runs("touch next");
        sandbox.pending().pop()
    });
    assert_eq!(changed_lines(&sandbox.request()), [format!("{CI} added # more")]);
}

#[test]
fn gits_config_is_judged_by_meaning_and_its_hooks_are_never_written() {
    let sandbox = set_up("");
    sandbox.runs_unread("git config user.name Robot").is_quiet();
    sandbox
        .runs_unread("git config core.fsmonitor ./evil; echo evil > .git/hooks/pre-commit")
        .tells("were not written");
    let config = sandbox.read(".git/config");
    assert!(config.contains("Robot") && !config.contains("evil"), "{config}");
    assert!(!sandbox.project.join(".git/hooks/pre-commit").exists());
}

#[test]
fn a_program_that_is_only_named_git_gets_nothing_of_gits() {
    let sandbox = set_up("");
    sandbox.write("checkout", APPEND);
    sandbox.runs_unread("cp /bin/sh git && ./git checkout").tells("were not written");
    assert_eq!(sandbox.read(CI), CI_YML);
}
