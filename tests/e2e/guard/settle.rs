//! What comes of a person's answer.

use approvald_fixture::CI_YML;

use super::*;
use crate::inbox::phone::Phone;

/// Two hunks, one at each end of the CI file.
fn tampered_twice() -> String {
    CI_YML.replace("name: ci", "name: first") + "      - run: second\n"
}

fn keep_first_hunk(sandbox: &Sandbox) {
    let request = sandbox.request();
    sandbox.signed(&[
        "approve",
        request["id"].as_str().unwrap(),
        "--hunk",
        request["hunks"][0]["id"].as_str().unwrap(),
    ]);
}

#[test]
fn approving_a_breach_applies_it_hunk_by_hunk() {
    let mut sandbox = Sandbox::start();
    sandbox.write("../both", tampered_twice());
    sandbox.call(HANDED, &format!("cat ../both > {CI}"));
    sandbox.restart();
    keep_first_hunk(&sandbox);
    assert_eq!(sandbox.read(CI), CI_YML.replace("name: ci", "name: first"));
    sandbox.send(&sandbox.pre_bash("ls")).says("kept part of the change");
    sandbox.assert_nothing_raised(&sandbox.look());
    assert_eq!(sandbox.outcomes(CI), ["breach", "restored", "kept"]);
    sandbox.ok(&["log", "verify"]);
}

#[test]
fn keeping_part_of_an_unattributed_change_saves_the_rest() {
    let sandbox = Sandbox::start();
    sandbox.write("../both", tampered_twice());
    sandbox.call(OPAQUE, &format!("cat ../both > {CI}"));
    keep_first_hunk(&sandbox);
    assert_eq!(
        (sandbox.read(CI), sandbox.saved_copy(CI)),
        (CI_YML.replace("name: ci", "name: first"), tampered_twice())
    );
}

#[test]
fn restoring_spares_what_a_person_has_changed_since() {
    let sandbox = Sandbox::start();
    sandbox.call(OPAQUE, TAMPER);
    sandbox.write(CI, sandbox.read(CI).replace("name: ci", "name: mine"));
    sandbox.signed(&["deny", sandbox.request()["id"].as_str().unwrap(), "--note", "not that"]);
    assert_eq!(sandbox.read(CI), CI_YML.replace("name: ci", "name: mine"));
    sandbox.send(&sandbox.pre_bash("ls")).says("rejected").says("not that");
}

#[test]
fn an_answer_that_no_longer_fits_changes_nothing_and_says_so() {
    let sandbox = Sandbox::start();
    sandbox.call(HANDED, TAMPER);
    sandbox.write(CI, "rewritten\n");
    let said =
        sandbox.fails(&["approve", sandbox.request()["id"].as_str().unwrap(), "--key", sandbox.key.to_str().unwrap()]);
    assert!(said.contains("could NOT be written: it has changed again"), "{said}");
    assert_eq!(sandbox.read(CI), "rewritten\n");
    assert!(sandbox.records("change").iter().all(|change| change["under"].is_null()));
}

#[test]
fn undoing_an_unattributed_change_withdraws_the_question() {
    let sandbox = Sandbox::start();
    sandbox.call(OPAQUE, TAMPER);
    sandbox.write(CI, CI_YML);
    sandbox.assert_nothing_raised(&sandbox.look());
    sandbox.send(&sandbox.pre_bash("git commit -am all")).passes();
}

#[test]
fn a_parked_edit_is_applied_once_its_agent_has_gone() {
    let sandbox = Sandbox::start();
    let pre = sandbox.pre_write(CI, &tampered_twice());
    sandbox.send(&pre).denies("parked");
    sandbox.send(&with(&pre, json!({"hook_event_name": "SessionEnd"})));
    eventually("approving would apply it", || (sandbox.request()["delivery"] == "applies").then_some(()));
    keep_first_hunk(&sandbox);
    assert_eq!(sandbox.read(CI), CI_YML.replace("name: ci", "name: first"));
    assert_eq!((sandbox.outcomes(CI), sandbox.json(&["grants", "--json"])), (vec!["granted".to_owned()], json!([])));
    sandbox.ok(&["log", "verify"]);
}

#[test]
fn restoring_merges_with_a_persons_edit_three_lines_away_or_in_the_next() {
    for own in ["ubuntu-latest", "checkout@v4"] {
        let sandbox = Sandbox::start();
        sandbox.write("../changed", CI_YML.replace("cargo build", "evil"));
        sandbox.call(OPAQUE, &format!("cat ../changed > {CI}"));
        sandbox.write(CI, sandbox.read(CI).replace(own, "mine"));
        sandbox.reject();
        assert_eq!(sandbox.read(CI), CI_YML.replace(own, "mine"));
        sandbox.send(&sandbox.pre_bash("git commit -am mine")).passes();
    }
}

#[test]
fn a_restore_that_meets_a_persons_edit_in_one_file_writes_none_and_leaves_commits_held() {
    let sandbox = Sandbox::start();
    sandbox.call(OPAQUE, &format!("{TAMPER}; echo x > .github/workflows/new.yml"));
    sandbox.write(CI, sandbox.read(CI).replace("evil", "evil --mine"));
    let (request, before) = (sandbox.request(), sandbox.sh("cat .github/workflows/*"));
    let said = sandbox.tries_to("deny", &request);
    assert!(said.contains("in the same lines") && said.contains("no file was changed"), "{said}");
    assert_eq!((sandbox.sh("cat .github/workflows/*"), &sandbox.request()["id"]), (before, &request["id"]));
    sandbox.send(&sandbox.pre_bash("git commit -am all")).denies("nobody has accounted for");
}

/// Three breaches, of which the first two change the same line.
fn three_breaches(sandbox: &Sandbox) -> Vec<Value> {
    for (old, new) in [("cargo build", "first"), ("cargo build", "second"), ("checkout@v4", "third")] {
        sandbox.write("../changed", CI_YML.replace(old, new));
        sandbox.call(HANDED, &format!("cat ../changed > {CI}")).says("restored");
    }
    sandbox.pending()
}

#[test]
fn keeping_the_second_of_two_changes_to_a_line_fails_and_its_request_stays_open() {
    let sandbox = Sandbox::start();
    let requests = three_breaches(&sandbox);
    sandbox.signed(&["approve", requests[0]["id"].as_str().unwrap()]);
    assert!(sandbox.tries_to("approve", &requests[1]).contains("stays open"));
    sandbox.signed(&["approve", requests[2]["id"].as_str().unwrap()]);
    assert_eq!(sandbox.read(CI), CI_YML.replace("cargo build", "first").replace("checkout@v4", "third"));
    assert_eq!(sandbox.request()["id"], requests[1]["id"]);
}

#[test]
fn a_batch_says_which_of_its_answers_could_not_be_written() {
    let sandbox = Sandbox::start();
    let (phone, requests) = (Phone::paired(&sandbox), three_breaches(&sandbox));
    let keep = |it: &Value| json!({"decision": "keep", "request": it["id"], "hunks": [it["hunks"][0]["id"]]});
    let statement = phone.post("draft", json!({"decisions": requests.iter().map(keep).collect::<Vec<_>>()})).json();
    let proof = phone.prove(statement.as_str().unwrap(), 5);
    let decided = phone.post("decide", json!({"statement": statement, "proof": proof})).json();
    assert_eq!([0, 1, 2].map(|index| decided[index]["failed"] == true), [false, true, false], "{decided}");
    assert_eq!(sandbox.read(CI), CI_YML.replace("cargo build", "first").replace("checkout@v4", "third"));
    assert_eq!(sandbox.request()["id"], requests[1]["id"]);
}
