//! `approvald blame`, over what the guard has recorded.

use serde_json::json;

use super::{HANDED, OPAQUE, TAMPER};
use crate::sandbox::{CI, Sandbox, text, with};

impl Sandbox {
    /// The lines that have a source, each with the margin that `blame` prints after the id.
    fn blamed(&self, path: &str) -> Vec<String> {
        let printed = self.ok(&["blame", path]);
        let lines = printed.lines().filter_map(|line| line.split_once(" │ ")).filter(|(at, _)| !at.starts_with("no "));
        let answer = |margin: &str| margin[13..].trim_end_matches(|c: char| c.is_ascii_digit()).trim().to_owned();
        lines.map(|(margin, line)| format!("{}: {}", answer(margin), line.trim())).collect()
    }

    fn approved_edit(&self, path: &str, old: &str, new: &str) {
        self.send(&self.pre_edit(path, old, new)).denies("parked");
        self.approve();
        let retry = self.pre_edit(path, old, new);
        self.send(&retry).allows();
        self.write(path, self.read(path).replace(old, new));
        self.post(&retry);
    }
}

#[test]
fn each_line_leads_to_who_answers_for_it_through_later_changes() {
    let sandbox = Sandbox::start();
    sandbox.look();
    sandbox.approved_edit(CI, "cargo build", "cargo build --locked");
    sandbox.sh(&format!("sed -i '1i # mine' {CI}"));
    sandbox.await_outcomes(CI, &["granted", "adopted"]);
    sandbox.call(OPAQUE, TAMPER);
    let mut expected = ["No agent seen: # mine", "Approved by approver: - run: cargo build --locked", ""];
    expected[2] = "Waiting for an answer: - run: evil";
    assert_eq!(sandbox.blamed(CI), expected);
    sandbox.approve();
    expected[2] = "Kept by approver: - run: evil";
    assert_eq!(sandbox.blamed(CI), expected);

    sandbox.call(HANDED, &format!("echo gone > {CI}"));
    sandbox.reject();
    assert_eq!(sandbox.blamed(CI), expected, "putting a file back writes none of its lines");
    sandbox.call("git stash", "git stash -q");
    sandbox.call("git stash pop", "git stash pop -q");
    assert_eq!(sandbox.blamed(CI), expected, "nor does git");

    let blame = sandbox.json(&["blame", CI, "--json"]);
    let source = &blame["sources"][blame["lines"][8]["source"].as_u64().unwrap() as usize];
    assert_eq!((&source["request"]["proof"], &source["request"]["made"]), (&json!("SSH key"), &json!(1)));
    assert_eq!(blame["lines"][1], json!({"number": 2, "text": "name: ci", "source": null}));
}

#[test]
fn what_an_approved_command_wrote_is_its_approvers() {
    let sandbox = Sandbox::start();
    sandbox.look();
    let command = format!("date +%Y >> {CI}");
    sandbox.send(&sandbox.pre_bash(&command)).denies("parked");
    sandbox.approve();
    let retry = sandbox.pre_bash(&command);
    sandbox.send(&retry).allows();
    sandbox.sh(&format!("echo '# a year' >> {CI}"));
    sandbox.post(&retry);
    assert_eq!(sandbox.blamed(CI), ["Approved by approver: # a year"]);

    let phone = crate::inbox::phone::Phone::paired(&sandbox);
    let found = phone.get("history?search=%23+a+year").json();
    assert_eq!(found["entries"][0]["request"]["receipt"]["by"], "approver", "{found}");
}

#[test]
fn an_approval_in_another_worktree_follows_its_lines_through_a_merge() {
    let sandbox = Sandbox::start();
    sandbox.sh("git worktree add -q -b side ../side");
    sandbox.look();
    let side = sandbox.home.join("side");
    let there = format!("{}/{CI}", side.display());
    let edit = || with(&sandbox.pre_edit(&there, "name: ci", "name: side"), json!({"cwd": side, "session_id": "s2"}));
    sandbox.send(&edit()).denies("parked");
    sandbox.approve();
    let retry = edit();
    sandbox.send(&retry).allows();
    sandbox.write(&there, sandbox.read(&there).replace("name: ci", "name: side"));
    sandbox.post(&retry);
    sandbox.sh("git -C ../side commit -qam side");
    sandbox.call("git merge side", "git merge -q side");
    assert_eq!(sandbox.blamed(CI), ["Approved by approver: name: side"]);
}

#[test]
fn it_shows_no_secret_and_no_file_that_the_log_knows_nothing_of() {
    let sandbox = Sandbox::start();
    sandbox.write(".env", "PORT=1\n");
    sandbox.look();
    sandbox.approved_edit(".env", "PORT=1", "GREETING=correct-horse");
    assert_eq!(sandbox.blamed(".env"), ["Approved by approver: GREETING=••••••"]);
    assert!(sandbox.ok(&["blame", ".env", "--reveal"]).contains("correct-horse"));
    sandbox.send(&sandbox.pre_bash("approvald blame .env --reveal")).denies("");

    for flags in [&[][..], &["--json"]] {
        let output = sandbox.run(&[&["blame", "README.md"], flags].concat());
        assert!(output.status.code() == Some(1) && !text(&output.stdout).contains("shop"), "{output:?}");
    }
    assert!(sandbox.fails(&["blame", "src"]).contains("cannot blame src: it is not a file"));
    assert!(sandbox.fails(&["blame", "missing"]).contains("cannot blame missing"));
}
