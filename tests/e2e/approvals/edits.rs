//! An edit grant covers exactly what was shown, once.

use approvald_fixture::{CI_YML, Fixture};
use serde_json::json;

use super::{after_one_edit, grant, id, one_edit, patient, two_changes};
use crate::sandbox::{CI, Heard, Sandbox, eventually, with};

#[test]
fn one_of_two_hunks_is_approved_and_passes_once() {
    let sandbox = patient(Fixture::clean());
    let held = sandbox.hold(&sandbox.pre_write(CI, &two_changes()));
    let request = sandbox.request();
    assert_eq!(request["hunks"].as_array().unwrap().len(), 2);
    sandbox.signed(&["approve", id(&request), "--hunk", id(&request["hunks"][1])]);
    let heard = Heard::from(held);
    heard.denies("approved 1 of the 2 hunks").says("+      - run: cargo nextest run");
    assert!(!heard.text.contains("name: checks"), "{}", heard.text);

    sandbox.send(&sandbox.pre_write(CI, &two_changes())).denies("partly approved");
    assert_eq!(sandbox.pending().len(), 0);

    let redo = one_edit(&sandbox);
    sandbox.send(&redo).allows();
    sandbox.write(CI, after_one_edit());
    sandbox.post(&redo).passes();
    assert_eq!(sandbox.records("spend")[0]["hunks"], json!([id(&request["hunks"][1])]));

    sandbox.write(CI, CI_YML);
    let again = sandbox.hold(&one_edit(&sandbox));
    sandbox.signed(&["deny", id(&sandbox.request())]);
    Heard::from(again).denies("denied");
    sandbox.ok(&["log", "verify", "--approver", &format!("{}.pub", sandbox.key.display())]);
}

#[test]
fn approved_hunks_can_be_spent_one_call_at_a_time() {
    let sandbox = Sandbox::start();
    grant(&sandbox, &sandbox.pre_write(CI, &two_changes()));
    for (call, result) in
        [(one_edit(&sandbox), after_one_edit()), (sandbox.pre_write(CI, &two_changes()), two_changes())]
    {
        sandbox.send(&call).allows();
        sandbox.write(CI, result);
        sandbox.post(&call).passes();
    }
    assert_eq!(sandbox.json(&["grants", "--json"]), json!([]));
}

#[test]
fn an_unrelated_change_does_not_void_a_grant_or_split_a_request() {
    let sandbox = Sandbox::start();
    sandbox.send(&one_edit(&sandbox)).denies("parked");
    sandbox.write(CI, format!("# a person's comment\n{CI_YML}"));
    grant(&sandbox, &one_edit(&sandbox));
    sandbox.write(CI, format!("# two\n# comments\n{CI_YML}"));
    sandbox.send(&one_edit(&sandbox)).allows();
}

#[test]
fn any_other_byte_path_worktree_or_role_voids_a_grant() {
    let sandbox = Sandbox::start_with(Fixture::lived_in(), "wait = \"0s\"\n[roles.helper]\nprofile = \"default\"");
    sandbox.write(".github/workflows/twin.yml", CI_YML);
    grant(&sandbox, &one_edit(&sandbox));

    let mut rng = fastrand::Rng::with_seed(7);
    for _ in 0..20 {
        let mut bytes = after_one_edit().into_bytes();
        let at = rng.usize(..bytes.len());
        match rng.u8(..3) {
            0 => bytes[at] ^= 1,
            1 => _ = bytes.remove(at),
            _ => bytes.insert(at, b' '),
        }
        sandbox.send(&sandbox.pre_write(CI, &String::from_utf8(bytes).unwrap())).denies("parked");
    }
    sandbox.send(&sandbox.pre_write(".github/workflows/twin.yml", &after_one_edit())).denies("parked");
    let elsewhere = json!({"session_id": "s2", "cwd": sandbox.project.join(".claude/worktrees/agent-2")});
    sandbox.send(&with(&one_edit(&sandbox), elsewhere.clone())).denies("parked");
    let its_own = sandbox.pre_write(&format!(".claude/worktrees/agent-2/{CI}"), &after_one_edit());
    sandbox.send(&with(&its_own, elsewhere)).denies("parked");
    sandbox.send(&with(&one_edit(&sandbox), json!({"agent_id": "a1", "agent_type": "helper"}))).denies("parked");

    sandbox.send(&one_edit(&sandbox)).allows();
}

#[test]
fn a_symlink_is_the_file_that_it_leads_to() {
    let sandbox = Sandbox::start();
    sandbox.sh("ln -s .github/workflows flows");
    sandbox.send(&sandbox.pre_write("flows/ci.yml", &after_one_edit())).denies("parked");
    assert_eq!(sandbox.request()["hunks"][0]["path"], CI);
    sandbox.approve();
    sandbox.send(&one_edit(&sandbox)).allows();
}

#[test]
fn a_new_file_is_one_hunk() {
    let sandbox = Sandbox::start();
    let create = |content| sandbox.pre_write(".github/workflows/new.yml", content);
    sandbox.send(&create("on: push\n")).denies("creates .github/workflows/new.yml");
    sandbox.approve();
    sandbox.send(&create("on: push \n")).denies("parked");
    sandbox.send(&create("on: push\n")).allows();
}

#[test]
fn a_reserved_hunk_is_released_if_its_call_changes_nothing() {
    let sandbox = Sandbox::start();
    grant(&sandbox, &one_edit(&sandbox));
    for ending in [
        json!({"hook_event_name": "PostToolUseFailure", "error": "no"}),
        json!({"hook_event_name": "Stop", "stop_hook_active": false, "background_tasks": []}),
    ] {
        let call = one_edit(&sandbox);
        sandbox.send(&call).allows();
        assert_eq!(sandbox.json(&["grants", "--json"])[0]["reserved"], 1);
        sandbox.send(&with(&call, ending));
        assert_eq!(sandbox.json(&["grants", "--json"])[0]["unspent"], 1);
    }
    assert_eq!((sandbox.records("release").len(), sandbox.records("spend").len()), (2, 0));
}

#[test]
fn a_reservation_outlasts_the_daemon() {
    let mut sandbox = Sandbox::start();
    grant(&sandbox, &one_edit(&sandbox));
    sandbox.send(&one_edit(&sandbox)).allows();
    sandbox.restart();
    sandbox.send(&one_edit(&sandbox)).denies("parked");
    sandbox.kill();
    sandbox.write(CI, after_one_edit());
    sandbox.serve();
    assert_eq!(sandbox.records("spend").len(), 1);
}

#[test]
fn of_many_calls_racing_for_one_grant_exactly_one_wins() {
    let sandbox = Sandbox::start();
    for call in [one_edit as fn(&Sandbox) -> _, |sandbox| sandbox.pre_bash("cargo publish")] {
        let parked = sandbox.send(&call(&sandbox));
        let request = sandbox.pending().pop().unwrap();
        parked.denies(&id(&request)[..12]);
        sandbox.signed(&["approve", id(&request)]);
        let racers: Vec<_> =
            (0..8).map(|n| sandbox.hold(&with(&call(&sandbox), json!({"session_id": n.to_string()})))).collect();
        assert_eq!(racers.into_iter().map(Heard::from).filter(|heard| heard.decision == "allow").count(), 1);
    }
    sandbox.ok(&["log", "verify"]);
}

#[test]
fn of_two_calls_waiting_on_one_request_exactly_one_wins() {
    let sandbox = patient(Fixture::clean());
    let held = ["a", "b"].map(|session| sandbox.hold(&with(&one_edit(&sandbox), json!({"session_id": session}))));
    eventually("both are waiting", || (sandbox.daemon_log().matches("holding").count() == 2).then_some(()));
    sandbox.approve();
    let mut decisions = held.map(|hook| Heard::from(hook).decision);
    decisions.sort();
    assert_eq!(decisions, ["allow", "deny"]);
}

#[test]
fn the_file_is_checked_again_at_the_moment_of_allowing() {
    let sandbox = patient(Fixture::clean());
    let held = sandbox.hold(&sandbox.pre_write(CI, &after_one_edit()));
    let request = sandbox.request();
    // The hunk still fits, but the call would now also undo this line.
    sandbox.write(CI, format!("# a person's comment\n{CI_YML}"));
    sandbox.signed(&["approve", id(&request)]);
    Heard::from(held).denies("stale");
    assert_eq!(sandbox.records("reserve").len(), 0);
}

#[test]
fn a_request_goes_stale_when_its_lines_change() {
    let sandbox = patient(Fixture::clean());
    let held = sandbox.hold(&one_edit(&sandbox));
    let request = sandbox.request();
    sandbox.write(CI, CI_YML.replace("cargo build", "make"));
    assert!(sandbox.fails(&["approve", id(&request), "--key", sandbox.key.to_str().unwrap()]).contains("stale"));
    Heard::from(held).denies("stale");
    assert_eq!((sandbox.pending().len(), &sandbox.records("close")[0]["why"]), (0, &json!("stale")));
}

#[test]
fn an_edit_that_cannot_be_predicted_is_denied_without_asking() {
    let sandbox = Sandbox::start();
    let notebook =
        json!({"notebook_path": sandbox.project.join(".github/workflows/a.ipynb"), "cell_id": "1", "new_source": "x"});
    sandbox.send(&sandbox.pre("NotebookEdit", notebook)).denies("cannot be predicted");
    sandbox.send(&sandbox.pre_write(CI, CI_YML)).denies("would change nothing");
    sandbox.send(&sandbox.pre_write(CI, &"x".repeat(9 << 20))).denies("over the limit of 8 MiB");
    assert_eq!(sandbox.pending().len(), 0);
}

#[test]
fn a_secret_file_is_masked_for_listings_and_for_the_agent() {
    let sandbox = Sandbox::start();
    let old = "TOKEN=hunter2hunter2\nA=1\nB=2\nC=3\nD=4\nPORT=80\n";
    sandbox.write(".env", old);
    let edit = |_| {
        sandbox.pre("Edit", json!({"file_path": sandbox.project.join(".env"), "old_string": "T", "new_string": "X", "replace_all": true}))
    };
    sandbox.send(&edit(1)).denies("parked");
    for listing in [&["pending"][..], &["pending", "--json"], &["log", "show"], &["log", "export"]] {
        assert!(!sandbox.ok(listing).contains("hunter2"), "{listing:?}");
    }
    assert!(sandbox.ok(&["pending", "--reveal"]).contains("TOKEN=hunter2hunter2"));
    assert_eq!(sandbox.records("request")[0]["files"][0].get("git"), None);

    let request = sandbox.request();
    sandbox.signed(&["approve", id(&request), "--hunk", id(&request["hunks"][0])]);
    let heard = sandbox.send(&edit(2));
    assert!(!heard.denies("partly approved").text.contains("hunter2"), "{}", heard.text);
}

#[test]
fn a_right_and_a_wrong_guess_at_a_secret_get_one_answer() {
    let sandbox = Sandbox::start();
    sandbox.write(".env", "TOKEN=hunter2\n");
    let [right, wrong] = ["TOKEN=h", "TOKEN=x"].map(|guess| sandbox.send(&sandbox.pre_edit(".env", guess, guess)).text);
    assert_eq!(right, wrong);
}
