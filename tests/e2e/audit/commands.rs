//! Verifying, reading and sharing the log.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use approvald_fixture::Fixture;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{TEST, ci};
use crate::sandbox::{CI, Sandbox, eventually, text, with};

const PUSH: &str = "git push --force origin main";

#[test]
fn the_verdict_says_how_far_the_log_is_vouched_for() {
    let mut sandbox = Sandbox::start();
    let checkpoint = sandbox.save("checkpoint", &["log", "checkpoint"]);
    let anchored: u64 = sandbox.read(&checkpoint).lines().nth(1).unwrap().parse().unwrap();
    sandbox.write_approved(CI, &ci(&[TEST]));
    sandbox.kill();
    let (export, key) = (sandbox.save("log.jsonl", &["log", "export"]), sandbox.public_key());
    let decision = sandbox
        .json(&["log", "show", "--json"])
        .as_array()
        .unwrap()
        .iter()
        .position(|record| record["kind"] == "decision")
        .unwrap();

    let demands = ["log", "verify", "--checkpoint", &checkpoint, "--approver", &key];
    let verdict = sandbox.json(&[&demands[..], &["--json"]].concat());
    assert_eq!([&verdict["anchored"], &verdict["countersigned"]], [&json!(anchored), &json!(decision)]);
    sandbox.exits(0, &demands, &format!("Only signed     records {decision} to "));
    sandbox.exits(0, &["log", "verify"], "give --checkpoint to detect a cut tail");
    assert_eq!(sandbox.json(&[&demands[..], &["--json", &export]].concat()), verdict);
    let piped =
        sandbox.approvald(&["log", "verify", "-"]).stdin(std::fs::File::open(&export).unwrap()).output().unwrap();
    assert!(text(&piped.stdout).starts_with("Sound"));

    let other = format!("{}.pub", sandbox.spare_key("other"));
    sandbox.exits(1, &["log", "verify", "--approver", &other], "does not have the key");
    let (whole, last) = (sandbox.read(&export), sandbox.save("last", &["log", "checkpoint"]));
    sandbox.write(&export, whole.replacen("\\\"high\\\"", "\\\"low\\\"", 1));
    sandbox.exits(
        1,
        &["log", "verify", &export],
        &format!("record {} is not what the daemon's key signed", decision - 1),
    );
    sandbox.write(&export, whole.trim_end().rsplit_once('\n').unwrap().0);
    sandbox.exits(1, &["log", "verify", &export, "--checkpoint", &last], "its tail was cut");
    sandbox.exits(1, &["audit", "HEAD..HEAD", "--log", &export, "--checkpoint", &last], "its tail was cut");
    sandbox.exits(2, &["log", "verify", "absent"], "cannot use absent");
    sandbox.exits(2, &["log", "verify", "--checkpoint", &key], "the checkpoint is malformed");
    sandbox.exits(2, &["log", "verify", "--approver", sandbox.key.to_str().unwrap()], "give a `.pub` file");
    Sandbox::idle(Fixture::clean()).exits(2, &["log", "verify"], "there is no log at");
}

#[test]
fn an_export_withholds_secrets_resumes_and_still_verifies() {
    let sandbox = Sandbox::start();
    let secret = "API_KEY=not-a-real-key\n";
    sandbox.write_approved(".env", secret);
    let first = sandbox.ok(&["log", "export"]);
    sandbox.send(&sandbox.pre_bash(PUSH)).denies("parked");
    let from = first.lines().count().to_string();
    let resumed = first + &sandbox.ok(&["log", "export", "--from", &from]);

    let export = |flag| sandbox.ok(&["log", "export", flag]);
    for (export, holds) in
        [(resumed, [true, false]), (export("--reveal"), [true, true]), (export("--no-content"), [false, false])]
    {
        assert_eq!([export.contains(PUSH), export.contains(&BASE64_STANDARD.encode(secret))], holds);
        sandbox.write("../log.jsonl", export);
        sandbox.ok(&["log", "verify", "../log.jsonl"]);
    }
    let request = sandbox.json(&["log", "show", "--path", ".env", "--json"])[0]["id"].as_str().unwrap().to_owned();
    let shown = sandbox.ok(&["log", "show", &request[..12]]);
    assert!(
        shown.contains("+ API_KEY=") && shown.contains("approved 1 hunk") && !shown.contains("not-a-real"),
        "{shown}"
    );
    sandbox.exits(2, &["log", "export", "--from", "999"], "it is another or an older log");
}

#[test]
fn show_filters_by_time_agent_path_and_outcome() {
    let sandbox = Sandbox::start();
    sandbox.write_approved(CI, &ci(&[TEST]));
    sandbox
        .send(&with(&sandbox.pre_bash(&format!("{PUSH} # \x1b[2J")), json!({"session_id": "other"})))
        .denies("parked");
    sandbox.signed(&["deny", sandbox.request()["id"].as_str().unwrap(), "--note", "not\nnow"]);
    let kinds = |filter: &[&str]| {
        let records = sandbox.json(&[&["log", "show", "--json"], filter].concat());
        records.as_array().unwrap().iter().map(|record| record["kind"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(kinds(&["--outcome", "denied"]), "request decision");
    assert_eq!(kinds(&["--outcome", "granted,breach"]), "change");
    sandbox.exits(2, &["log", "show", "--outcome", "fine"], "expected an outcome such as");
    assert_eq!(kinds(&["--agent", "oth"]), "request decision");
    assert_eq!(kinds(&["--agent", "codex"]), "");
    assert_eq!(
        kinds(&["--path", "src/../.github", "--outcome", "approved,denied"]),
        "request decision grant reserve spend"
    );
    assert_eq!(kinds(&["--path", ".git"]), "");
    assert_eq!(kinds(&["--agent", "claude", "--last", "1", "--since", "1h"]), "decision");
    assert_eq!(kinds(&["--until", "1h ago"]), "");
    assert_eq!(kinds(&["--since", "2999-01-01"]), "");
    assert!(kinds(&["--since", "2020-01-01 14:30", "--until", "2999-01-01T00:00:00Z"]).starts_with("start "));
    sandbox.exits(2, &["log", "show", "--since", "soon"], "expected an age such as 2h");

    let listing = sandbox.ok(&["log", "show", "--outcome", "denied"]);
    assert!(listing.lines().count() == 2 && listing.contains("not\\nnow") && !listing.contains('\x1b'), "{listing}");
}

#[test]
fn show_follows() {
    let sandbox = Sandbox::start();
    let mut follower =
        sandbox.approvald(&["log", "show", "--follow", "--json"]).stdout(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(follower.stdout.take().unwrap()).lines();
    let mut kinds = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap()["kind"].clone());
    let first = kinds.next();
    sandbox.run(&["log", "rotate"]);
    let followed = kinds.any(|kind| kind == "rotate");
    follower.kill().unwrap();
    follower.wait().unwrap();
    assert_eq!((first, followed), (Some(json!("start")), true));
}

#[test]
fn erasing_takes_only_what_is_old_and_settled() {
    let mut sandbox = Sandbox::start();
    let call = sandbox.pre_bash(PUSH);
    sandbox.send(&call).denies("parked");
    sandbox.approve();
    sandbox.send(&call).allows();
    sandbox.post(&call).passes();
    sandbox.send(&sandbox.pre_write(CI, &ci(&[TEST]))).denies("parked");
    sandbox.exits(0, &["log", "erase", "--older-than", "1d"], "nothing was erased");
    assert!(sandbox.ok(&["log", "export"]).contains(PUSH));
    sandbox.exits(0, &["log", "erase", "--older-than", "0s"], "Erased");
    assert!(!sandbox.ok(&["log", "export", "--reveal"]).contains(PUSH));
    assert!(sandbox.ok(&["log", "show"]).contains("a call whose text was erased"));

    sandbox.kill();
    sandbox.serve();
    sandbox.approve();
    sandbox.write_granted(CI, &ci(&[TEST]));
    sandbox.ok(&["log", "verify"]);
}

#[test]
fn the_daemon_erases_by_age() {
    let sandbox = Sandbox::start_with(Fixture::clean(), "wait = \"0s\"\n[log]\nerase_after = \"1ms\"");
    sandbox.write_approved(CI, &ci(&[TEST]));
    let request = sandbox.json(&["log", "show", "--outcome", "approved", "--json"])[0]["seq"].to_string();
    eventually("the request is erased", || {
        sandbox.ok(&["log", "show", &request]).contains("has been erased").then_some(())
    });
    sandbox.ok(&["log", "verify"]);
}

#[test]
fn old_records_verify_after_the_key_is_rotated_and_their_approver_revoked() {
    let mut sandbox = Sandbox::tagged();
    sandbox.write_approved(CI, &ci(&[TEST]));
    sandbox.commit("before");
    let (checkpoint, first) = (sandbox.save("checkpoint", &["log", "checkpoint"]), sandbox.public_key());
    let id = sandbox.json(&["approver", "list", "--json"])[0]["id"].as_str().unwrap().to_owned();
    let second = sandbox.spare_key("second");
    sandbox.signed(&["approver", "add", &format!("{second}.pub")]);
    sandbox.key = second.into();
    sandbox.signed(&["approver", "revoke", &id]);
    sandbox.exits(0, &["log", "rotate"], "Replaced the daemon's key");
    sandbox.restart();
    sandbox.write_approved("CODEOWNERS", "* @a\n");
    sandbox.commit("after");
    sandbox.ok(&["log", "verify", "--checkpoint", &checkpoint, "--approver", &first]);
    sandbox.audits(&["--approver", &first, "--strict"], &["before: approved", "after: approved"]);
}
