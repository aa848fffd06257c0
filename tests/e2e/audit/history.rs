//! Approvals are followed through what git does to commits.

use approvald_fixture::{CI_YML, Fixture};

use super::{NAME, TEST, ci};
use crate::sandbox::{CI, Sandbox};

/// Within three lines of [`TEST`], so it changes that hunk's context.
const CHECKOUT: (&str, &str) = ("checkout@v4", "checkout@v5");

/// The branch `topic` has [`TEST`], approved. The daemon is stopped, and `main` is checked out and unchanged.
fn with_topic() -> Sandbox {
    let mut sandbox = Sandbox::tagged();
    sandbox.write_approved(CI, &ci(&[TEST]));
    sandbox.kill();
    sandbox.sh("git switch -qc topic && git commit -qam topic && git switch -q main");
    sandbox
}

impl Sandbox {
    /// Starts the daemon for an agent to write each of `steps` to the workflow, with approval.
    fn resolve(&mut self, steps: &[&str]) {
        self.serve();
        for step in steps {
            self.send(&self.pre_write(CI, step)).denies("parked");
            // The daemon also asks about what changed while it was down.
            let request = self.pending().into_iter().find(|request| request["topic"] == "edit");
            self.signed(&["approve", request.unwrap()["id"].as_str().unwrap()]);
            self.write_granted(CI, step);
        }
        self.kill();
    }
}

#[test]
fn edits_may_be_squashed_or_split() {
    let mut sandbox = Sandbox::tagged();
    let twice = ("cargo test", "cargo nextest run --all");
    sandbox.write_approved(CI, &ci(&[NAME, TEST]));
    sandbox.write_approved(CI, &ci(&[NAME, twice]));
    sandbox.kill();
    sandbox.commit("squashed");
    sandbox.audits(&[], &["squashed: approved"; 3]);

    sandbox.sh("git reset -q base");
    sandbox.commit_ci(&ci(&[twice]), "end");
    sandbox.commit_ci(&ci(&[NAME, twice]), "start");
    sandbox.audits(&[], &["end: approved", "end: approved", "start: approved"]);
}

#[test]
fn edits_that_take_a_detour_may_be_squashed_onto_a_newer_base() {
    let file = |top: &str, lines: &[String]| {
        let spaced = lines.iter().enumerate().map(|(at, line)| format!("{at}a\n{at}b\n{at}c\n{at}d\n{line}\n"));
        format!("{top}\n{}", spaced.collect::<String>())
    };
    let (fixture, mut lines) = (Fixture::clean(), vec!["old".to_owned(); 6]);
    fixture.write(CI, file("top", &lines));
    fixture.sh("git commit -qam long");
    let (upstream, mut sandbox) = (file("upstream", &lines), Sandbox::start_with(fixture, "wait = \"0s\""));
    for version in ["long\ndraft", "new"] {
        for at in 0..lines.len() {
            lines[at] = version.to_owned();
            sandbox.write_approved(CI, &file("top", &lines));
        }
    }
    sandbox.kill();
    sandbox.commit_ci(&upstream, "upstream");
    sandbox.commit_ci(&file("upstream", &lines), "squashed");
    sandbox.audits(&["HEAD^..HEAD"], &["squashed: approved"; 12]);
}

#[test]
fn a_rebase_may_change_the_lines_around_a_hunk_but_not_move_it() {
    let sandbox = with_topic();
    sandbox.commit_ci(&ci(&[NAME, CHECKOUT]), "upstream");
    sandbox.sh("git rebase -q main topic");
    sandbox.audits(&["main..topic"], &["topic: approved"]);

    sandbox.sh("git reset -q --hard main");
    sandbox.commit_ci(&ci(&[NAME, CHECKOUT, ("cargo build", "cargo nextest run")]), "moved");
    sandbox.audits(&["main..topic"], &["moved: unaccounted"]);
}

#[test]
fn a_merge_answers_only_for_what_git_did_not_make() {
    let sandbox = with_topic();
    sandbox.commit_ci(&ci(&[CHECKOUT]), "upstream");
    sandbox.sh("git switch -q topic && git merge -q --no-edit main");
    let objects = sandbox.sh("git count-objects");
    sandbox.audits(&["main..topic"], &["topic: approved"]);
    assert_eq!(sandbox.sh("git count-objects"), objects);

    sandbox.write(CI, ci(&[NAME, CHECKOUT, TEST]));
    sandbox.sh("git commit -qa --amend -m evil");
    sandbox.audits(&["main..topic"], &["topic: approved", "evil: unaccounted"]);

    sandbox.sh("git reset -q --hard HEAD^ && git merge -q -s ours -m dropped main");
    sandbox.audits(&["main..topic"], &["topic: approved", "dropped: unaccounted"]);

    sandbox.sh("git switch -qc third base && echo more >> README.md && git commit -qam third
                git switch -qc octopus main && git merge -q -m octopus topic^ third");
    sandbox.audits(&["main..octopus"], &["topic: approved"]);
}

#[test]
fn resolving_a_conflict_needs_its_own_approval() {
    let (upstream, resolved) =
        (ci(&[("cargo test", "cargo test --all")]), ci(&[("cargo test", "cargo nextest run --all")]));
    for (start, finish, expected) in [
        ("git merge main", "git commit -qam merged", &["topic: approved", "merged: approved"][..]),
        (
            "git -c merge.conflictStyle=diff3 rebase main",
            "git add -A && GIT_EDITOR=true git rebase --continue",
            &["topic: approved"],
        ),
    ] {
        let mut sandbox = with_topic();
        sandbox.commit_ci(&upstream, "upstream");
        sandbox.sh(&format!("git switch -q topic && ! {start}"));
        sandbox.resolve(&[&resolved]);
        sandbox.sh(finish);
        sandbox.audits(&["main..topic"], expected);
    }

    for side in ["ours", "theirs"] {
        let sandbox = with_topic();
        sandbox.commit_ci(&upstream, "upstream");
        sandbox.sh(&format!("git switch -q topic && git merge -q -X {side} -m {side} main"));
        sandbox.audits(&["main..topic"], &["topic: approved", &format!("{side}: unaccounted")]);
    }
}

#[test]
fn a_long_conflict_may_be_resolved_in_several_hunks_and_edits() {
    let steps = |name: &str| (0..12).map(|step| format!("      - run: {name} {step}\n")).collect::<String>();
    let resolved = [CI_YML, &steps("ours"), &steps("theirs")].concat();
    for style in ["merge", "diff3"] {
        let mut sandbox = Sandbox::tagged();
        sandbox.kill();
        sandbox.commit_ci(&[CI_YML, &steps("theirs")].concat(), "theirs");
        sandbox.sh("git switch -qc topic base");
        sandbox.commit_ci(&[CI_YML, &steps("ours")].concat(), "ours");
        sandbox.sh(&format!("! git -c merge.conflictStyle={style} merge main"));
        sandbox.resolve(&[&sandbox.read(CI).replace("<<<<<<< HEAD\n", ""), &resolved]);
        sandbox.commit("merged");
        let audit = ["audit", "HEAD^!", "--strict", "--approver", &sandbox.public_key()];
        sandbox.exits(0, &audit, "3 approved");
        // No hunk showed this line.
        sandbox.write(CI, resolved.replace("ours 6", "evil"));
        sandbox.sh("git commit -qa --amend --no-edit");
        sandbox.exits(1, &audit, "unaccounted");
    }
}

#[test]
fn an_edit_follows_its_file_through_a_rename_upstream() {
    let sandbox = with_topic();
    sandbox.sh("git mv .github/workflows/ci.yml .github/workflows/main.yml && git commit -qm renamed
                git switch -qc merged topic && git merge -q --no-edit main && git rebase -q main topic");
    sandbox.audits(&["main..topic"], &["topic: approved"]);
    sandbox.audits(&["main..merged"], &["topic: approved"]);
    sandbox.audits(&["base..main"], &["renamed: unaccounted"; 2]);
}

#[test]
fn an_approved_rename_may_be_squashed_with_edits_on_either_side() {
    let (mut sandbox, moved) = (Sandbox::tagged(), ".github/workflows/main.yml");
    sandbox.write_approved(CI, &ci(&[NAME]));
    let call = sandbox.pre_bash(&format!("git mv {CI} {moved}"));
    sandbox.send(&call).denies("parked");
    sandbox.approve();
    sandbox.send(&call).allows();
    std::fs::rename(sandbox.project.join(CI), sandbox.project.join(moved)).unwrap();
    sandbox.post(&call).passes();
    sandbox.write_approved(moved, &ci(&[NAME, TEST]));
    sandbox.kill();
    sandbox.commit("all");
    let (code, output) = sandbox.outcome(&["audit", "base..HEAD"]);
    assert!(code == 0 && output.contains("2 approved, ") && output.contains("by command"), "{output}");
}

#[test]
fn line_ends_that_git_converts_are_no_change() {
    let fixture = Fixture::clean();
    fixture.sh("git config core.autocrlf true && git tag base");
    fixture.write(CI, CI_YML.replace('\n', "\r\n"));
    let sandbox = Sandbox::start_with(fixture, "wait = \"0s\"");
    sandbox.write_approved(CI, &ci(&[TEST]).replace('\n', "\r\n"));
    sandbox.commit("converted");
    sandbox.audits(&["--strict", "--approver", &sandbox.public_key()], &["converted: approved"]);
}
