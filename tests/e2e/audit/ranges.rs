//! What an audit accepts, and what it does not. The daemon is stopped before anything is changed without approval,
//! since it would log that as a person's own edit.

use approvald_fixture::{CI_YML, Fixture};
use serde_json::json;

use super::{NAME, TEST, ci};
use crate::sandbox::{CI, Sandbox, eventually};

#[test]
fn an_approved_hunk_is_told_from_one_that_slipped_in_beside_it() {
    let mut sandbox = Sandbox::tagged();
    sandbox.write_approved(CI, &ci(&[TEST]));
    sandbox.kill();
    sandbox.write("src/lib.rs", "// not protected\n");
    sandbox.commit("approved");
    let report = sandbox.audits(&["--strict", "--approver", &sandbox.public_key()], &["approved: approved"]);
    let finding = &report["findings"][0];
    assert_eq!([&finding["path"], &finding["line"], &finding["signed"]], [&json!(CI), &json!(9), &json!(true)]);
    assert_eq!([&finding["approval"]["approver"], &finding["approval"]["proof"]], ["approver", "ssh"]);
    sandbox.exits(0, &["audit", "base..HEAD", "--diff"], "+       - run: cargo nextest run");

    sandbox.sh("git reset -q base");
    sandbox.commit_ci(&ci(&[NAME, TEST]), "both");
    sandbox.audits(&[], &["both: approved", "both: unaccounted"]);
    sandbox.exits(1, &["audit", "base..HEAD"], "unaccounted  .github/workflows/ci.yml:1  adds 1 line and removes 1");
    let annotation = "::error file=.github/workflows/ci.yml,line=1,title=unaccounted::";
    sandbox.exits(1, &["audit", "base..HEAD", "--format", "github"], annotation);

    sandbox.sh("git reset -q base");
    sandbox.commit_ci(&ci(&[("cargo test", "cargo nextest run ")]), "one more byte");
    sandbox.audits(&[], &["one more byte: unaccounted"]);
}

#[test]
fn hunks_that_were_denied_or_revoked_are_not_approved() {
    let mut sandbox = Sandbox::tagged();
    sandbox.send(&sandbox.pre_write(CI, &ci(&[NAME, TEST]))).denies("parked");
    let request = sandbox.request();
    sandbox.signed(&[
        "approve",
        request["id"].as_str().unwrap(),
        "--hunk",
        request["hunks"][1]["id"].as_str().unwrap(),
    ]);
    sandbox.write_granted(CI, &ci(&[TEST]));
    sandbox.send(&sandbox.pre_write("CODEOWNERS", "* @a\n")).denies("parked");
    sandbox.approve();
    sandbox.signed(&["grants", "revoke", sandbox.json(&["grants", "--json"])[0]["id"].as_str().unwrap()]);
    sandbox.send(&sandbox.pre_write(".gitlab-ci.yml", "a: b\n")).denies("parked");
    sandbox.signed(&["deny", sandbox.request()["id"].as_str().unwrap()]);
    sandbox.kill();

    sandbox.commit_ci(&ci(&[NAME, TEST]), "partly");
    for (path, content) in [("CODEOWNERS", "* @a\n"), (".gitlab-ci.yml", "a: b\n")] {
        sandbox.write(path, content);
        sandbox.commit(path);
    }
    sandbox.audits(
        &[],
        &["partly: approved", "partly: unaccounted", "CODEOWNERS: unaccounted", ".gitlab-ci.yml: unaccounted"],
    );
}

#[test]
fn an_approval_is_used_once_even_across_ranges_and_logs() {
    let mut sandbox = Sandbox::tagged();
    sandbox.write_approved(CI, &ci(&[TEST]));
    sandbox.commit("first");
    sandbox.write_approved(CI, CI_YML);
    sandbox.commit("revert");
    sandbox.kill();
    sandbox.commit_ci(&ci(&[TEST]), "again");
    let export = sandbox.save("log.jsonl", &["log", "export"]);
    sandbox
        .audits(&["--log", &export, "--log", &export], &["first: approved", "revert: approved", "again: unaccounted"]);
    sandbox.audits(&["HEAD^..HEAD"], &["again: unaccounted"]);
    sandbox.audits(&["HEAD~2..HEAD^"], &["revert: approved"]);
}

#[test]
fn a_merged_branch_that_undid_itself_has_used_its_approvals() {
    let mut sandbox = Sandbox::tagged();
    sandbox.write_approved(CI, &ci(&[TEST]));
    sandbox.kill();
    sandbox.sh("git switch -qc topic && git commit -qam first && git revert --no-edit HEAD
                git switch -q main && git merge -q --no-ff --no-edit topic");
    sandbox.commit_ci(&ci(&[TEST]), "again");
    sandbox.audits(&["HEAD^..HEAD"], &["again: unaccounted"]);
}

#[test]
fn a_commit_that_is_dated_before_its_approval_fails_a_strict_audit() {
    let mut sandbox = Sandbox::tagged();
    sandbox.write_approved(CI, &ci(&[TEST]));
    sandbox.kill();
    sandbox.sh("GIT_COMMITTER_DATE='2020-01-01T00:00:00Z' git commit -qam early");
    sandbox.audits(&[], &["early: approved"]);
    let strict = ["audit", "base..HEAD", "--strict", "--approver", &sandbox.public_key()];
    sandbox.exits(1, &strict, "the commit is dated before the request");
    sandbox.sh("git commit -q --amend --no-edit");
    sandbox.exits(0, &strict, "1 approved");
}

#[test]
fn an_approval_from_a_shallow_clone_holds_in_the_whole_history() {
    let fixture = Fixture::clean();
    fixture.sh("git commit -q --allow-empty -m second && mv ../project ../whole && cd ..
                git clone -q --depth 1 file://$PWD/whole project && git -C project tag base");
    let mut sandbox = Sandbox::start_with(fixture, "wait = \"0s\"");
    sandbox.write_approved(CI, &ci(&[TEST]));
    sandbox.kill();
    sandbox.commit("shallow");
    sandbox.exits(2, &["audit", "base..HEAD"], "git fetch --unshallow");
    sandbox.sh("git fetch -q --unshallow");
    sandbox.audits(&[], &["shallow: approved"]);
}

#[test]
fn an_approval_holds_only_for_its_own_path_and_repository() {
    let mut sandbox = Sandbox::tagged();
    sandbox.write_approved(".github/workflows/a.yml", "on: push\n");
    sandbox.write_approved(CI, &ci(&[TEST]));
    sandbox.kill();
    sandbox.sh("mv .github/workflows/a.yml .github/workflows/b.yml");
    sandbox.commit("moved");
    sandbox.audits(&[], &["moved: approved", "moved: unaccounted"]);

    sandbox.sh(
        "git reset -q --hard base && rm -rf .git && git init -q && git add -A && git commit -qm twin && git tag base",
    );
    sandbox.commit_ci(&ci(&[TEST]), "elsewhere");
    sandbox.audits(&[], &["elsewhere: unaccounted"]);
}

#[test]
fn a_change_cannot_excuse_itself() {
    let fixture = Fixture::clean();
    fixture.sh("mkdir -p ~/.ssh && ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/lead");
    let policy = |key: &str, protected: &str| format!("protected = [{protected}]\napprovers = [{:?}]\n", key.trim());
    fixture.write(".approvald.toml", policy(&fixture.read("../.ssh/lead.pub"), "'docs/**'"));
    fixture.sh("git add -A && git commit -qm policy && git tag base");
    let mut sandbox = Sandbox::start_with(fixture, "wait = \"0s\"");
    sandbox.write_approved("docs/faq.md", "# Questions\n");
    sandbox.kill();
    sandbox.write(".approvald.toml", policy(&sandbox.read(sandbox.public_key()), ""));
    sandbox.commit("excuse");
    let report = sandbox.audits(&[], &["excuse: unaccounted", "excuse: unaccounted"]);
    assert!(report["notes"][0].as_str().unwrap().contains("no trusted approver stands behind"), "{report}");
    sandbox.audits(&["--approver", &sandbox.public_key()], &["excuse: approved", "excuse: unaccounted"]);
}

#[test]
fn trust_passes_from_an_approver_to_those_they_enrol_and_not_back() {
    let sandbox = Sandbox::tagged();
    let (first, second) = (sandbox.public_key(), sandbox.spare_key("second"));
    sandbox.signed(&["approver", "add", &format!("{second}.pub")]);
    sandbox.write_approved(CI, &ci(&[NAME]));
    sandbox.commit("by the first");
    sandbox.send(&sandbox.pre_write(CI, &ci(&[NAME, TEST]))).denies("parked");
    sandbox.ok(&["approve", sandbox.request()["id"].as_str().unwrap(), "--key", &second]);
    sandbox.write_granted(CI, &ci(&[NAME, TEST]));
    sandbox.commit("by the second");
    sandbox.audits(&["--approver", &first], &["by the first: approved", "by the second: approved"]);
    sandbox
        .audits(&["--approver", &format!("{second}.pub")], &["by the first: unaccounted", "by the second: approved"]);
}

#[test]
fn what_rests_on_the_daemons_word_is_listed_and_fails_a_strict_audit() {
    let sandbox = Sandbox::tagged();
    let call = sandbox.pre_bash("sed -i s/build/check/ .github/workflows/ci.yml");
    sandbox.send(&call).denies("parked");
    sandbox.approve();
    sandbox.send(&call).allows();
    sandbox.write(CI, ci(&[("build", "check")]));
    sandbox.post(&call).passes();
    sandbox.commit("by sed");
    sandbox.sh("echo '* @a' > ../whole && mv ../whole CODEOWNERS");
    eventually("the edit is adopted", || {
        sandbox.records("change").into_iter().find(|change| change["outcome"] == "adopted")
    });
    sandbox.commit("by hand");

    let report = sandbox.audits(&[], &["by sed: command", "by hand: adopted"]);
    assert_eq!(report["findings"][0]["note"], "sed -i s/build/check/ .github/workflows/ci.yml");
    sandbox.exits(0, &["audit", "base..HEAD"], "no agent call seen");
    sandbox.exits(1, &["audit", "base..HEAD", "--strict", "--approver", &sandbox.public_key()], "of which 2 unsigned");
    sandbox.exits(2, &["audit", "base..HEAD", "--strict"], "must be told whom to trust");
}

#[test]
fn checking_a_commit_out_does_not_account_for_it() {
    let fixture = Fixture::clean();
    fixture.sh("git tag base && git switch -qc theirs && echo '* @a' > CODEOWNERS && git add -A
                GIT_COMMITTER_DATE='2020-01-01T00:00:00Z' git commit -qm theirs && git switch -q main");
    let sandbox = Sandbox::start_with(fixture, "wait = \"0s\"");
    sandbox.write_approved(CI, &ci(&[TEST]));
    sandbox.sh("git switch -q theirs");
    eventually("the checkout is logged", || {
        sandbox.records("change").into_iter().find(|change| change["outcome"] != "granted")
    });
    sandbox.audits(&[], &["theirs: unaccounted"]);
}

#[test]
fn a_breach_is_approved_once_a_person_keeps_it() {
    let sandbox = Sandbox::tagged();
    let call = sandbox.pre_write(CI, &ci(&[NAME]));
    sandbox.send(&call).denies("parked");
    sandbox.approve();
    sandbox.send(&call).allows();
    sandbox.write(CI, ci(&[NAME, TEST]));
    sandbox.post(&call);
    assert_eq!(sandbox.request()["topic"], "breach");
    sandbox.approve();
    eventually("the change is applied", || (sandbox.read(CI) == ci(&[NAME, TEST])).then_some(()));
    sandbox.commit("kept");
    sandbox.audits(&["--strict", "--approver", &sandbox.public_key()], &["kept: approved"; 2]);
}

#[test]
fn without_content_whole_approvals_are_followed_by_their_blob_ids() {
    let mut sandbox = Sandbox::tagged();
    sandbox.write_approved(CI, &ci(&[NAME]));
    sandbox.write_approved(CI, &ci(&[NAME, TEST]));
    sandbox.kill();
    sandbox.commit("squashed");
    let export = sandbox.save("log.jsonl", &["log", "export", "--no-content"]);
    sandbox.audits(&["--log", &export], &["squashed: approved", "squashed: approved"]);
    sandbox.exits(
        1,
        &["audit", "base..HEAD", "--log", &export, "--strict", "--approver", &sandbox.public_key()],
        "only blob ids",
    );
    sandbox.sh("chmod +x .github/workflows/ci.yml && git commit -qa --amend --no-edit");
    sandbox.exits(1, &["audit", "base..HEAD", "--log", &export], "changes its mode to 100755");
}

#[test]
fn every_kind_of_change_to_a_protected_path_is_seen() {
    let sandbox = Sandbox::idle(Fixture::clean());
    sandbox.sh("git tag base");
    let changes = [
        ("mode", "chmod +x .github/workflows/ci.yml"),
        ("link", "ln -s README.md CODEOWNERS"),
        ("empty", "touch '.github/workflows/né, 100%: \n.yml'"),
        ("binary", "printf '\\0\\377' >> .claude/hooks/gate.py"),
        ("deleted", "rm .claude/settings.json"),
    ];
    for (subject, script) in changes {
        sandbox.sh(script);
        sandbox.commit(subject);
    }
    sandbox.sh("git update-index --add --cacheinfo \"160000,$(git rev-parse base),.github/workflows/sub.yml\" && git commit -qm submodule");
    let expected =
        ["mode", "link", "empty", "binary", "deleted", "submodule"].map(|subject| format!("{subject}: unaccounted"));
    sandbox.audits(&[], &expected.each_ref().map(String::as_str));
    sandbox.exits(
        1,
        &["audit", "base...HEAD", "--format", "github"],
        "file=.github/workflows/né%2C 100%25%3A \\n.yml,line=1",
    );
    let from_below =
        sandbox.approvald(&["audit", "base..HEAD"]).current_dir(sandbox.project.join("src")).output().unwrap();
    assert_eq!(crate::sandbox::text(&from_below.stdout), sandbox.fails(&["audit", "base..HEAD"]));
}

#[test]
fn a_committed_secret_is_masked_in_the_diff() {
    let sandbox = Sandbox::idle(Fixture::clean());
    sandbox.sh("echo DATABASE=hunter2 > .env && git add -f .env && git commit -qm secret");
    let shown = sandbox.fails(&["audit", "HEAD^!", "--diff"]);
    assert!(shown.contains("+ DATABASE=") && !shown.contains("hunter2"), "{shown}");
}

#[test]
fn an_audit_that_cannot_be_made_says_why() {
    let sandbox = Sandbox::idle(Fixture::clean());
    sandbox.exits(0, &["audit", "HEAD..HEAD"], "no protected path changed in 0 commits");
    sandbox.exits(1, &["audit", "HEAD"], "creates the file");
    let absent = format!("{}..HEAD", "0".repeat(40));
    for range in ["nowhere..HEAD", "README.md", "HEAD:README.md", "^HEAD", "HEAD^{tree}..HEAD", &absent] {
        sandbox.exits(2, &["audit", range], "is not a range of commits");
    }
    sandbox.exits(2, &["audit", "HEAD..HEAD", "--log", "absent"], "cannot use absent");
    sandbox.exits(2, &["audit", "HEAD..HEAD", "--approver", "README.md"], "holds no key");
    sandbox.exits(1, &["audit", "HEAD..HEAD", "--log", "README.md"], "README.md is not sound");
    sandbox.write(".approvald.toml", "protected = [");
    sandbox.commit("broken");
    sandbox.sh("git rm -q .approvald.toml && git commit -qm mended && git tag mended && git reset -q --hard HEAD^");
    sandbox.exits(0, &["audit", "mended..HEAD"], "mended..HEAD holds no commits");
    sandbox.exits(2, &["audit", "HEAD..HEAD"], ".approvald.toml at the base of the range is broken");
    sandbox.sh("git rev-parse HEAD > .git/shallow");
    sandbox.exits(2, &["audit", "HEAD..HEAD"], "fetch-depth: 0");
    sandbox.sh("rm -rf .git");
    sandbox.exits(2, &["audit", "HEAD..HEAD"], "run this in a git repository");
}
