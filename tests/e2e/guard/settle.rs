//! What comes of a person's answer.

use approvald_fixture::CI_YML;

use super::*;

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
