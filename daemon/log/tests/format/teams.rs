//! A log of a machine in a team, as it was first written: two votes, one by an SSH key and one by a passkey, that
//! grant an edit, and then a denial. Every later version must verify it, so the files in `data/team-1` never change.

use std::collections::BTreeSet;

use approvald_log::{Demands, Entry, Tail};
use approvald_schema::Digest;
use ed25519_dalek::SigningKey;
use serde_json::{Value, json};

use crate::judge::{Known, export, judge_all, sign, sound, unsound, variants, verify};

fn data(name: &str) -> String {
    std::fs::read_to_string(format!("{}/tests/data/team-1/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn entries() -> Vec<Entry> {
    data("export.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn records() -> Vec<Value> {
    entries().iter().map(|entry| serde_json::from_str(&entry.record).unwrap()).collect()
}

/// The numbers of the records of this kind.
fn all(kind: &str) -> Vec<usize> {
    (0..).zip(records()).filter(|(_, record)| record["kind"] == kind).map(|(seq, _)| seq).collect()
}

/// The first `kept` records and then these, chained and signed with the daemon's own key.
fn forged(kept: usize, more: &[Value]) -> Vec<Entry> {
    let key = SigningKey::from_bytes(&data("daemon.key").trim().parse::<Digest>().unwrap().0);
    let mut entries = entries()[..kept].to_vec();
    for (seq, record) in (kept as u64..).zip(more) {
        let (mut record, last) = (record.clone(), entries.last().unwrap());
        (record["seq"], record["prev"]) = (json!(seq), json!(Digest::of(&last.record)));
        record["prev_signature"] = json!(last.signature);
        let signature = sign(&key, Digest::of(&entries[0].record), Digest::of(record.to_string()));
        entries.push(Entry { seq, record: record.to_string(), signature, content: Vec::new() });
    }
    entries
}

#[test]
fn the_sample_verifies_and_a_hub_would_store_it_in_any_parts() {
    let entries = entries();
    sound(&entries, Known::default());
    let kinds: BTreeSet<String> = records().iter().map(|record| record["kind"].as_str().unwrap().to_owned()).collect();
    assert!(["team_version", "team_join", "quorum", "vote", "grant", "spend"].iter().all(|kind| kinds.contains(*kind)));

    let log = verify(&export(&entries), &Demands::default()).unwrap().log;
    for at in 1..entries.len() - 1 {
        let (tail, _) = Tail::empty(log).extended(&entries[..at]).unwrap();
        assert_eq!(tail.clone().extended(&entries[at..]).unwrap().0.size(), entries.len() as u64);
        assert!(tail.extended(&entries[at + 1..]).is_err());
    }
}

#[test]
fn the_daemons_key_cannot_make_up_a_quorum() {
    let (records, known) = (records(), Known::default());
    let (first, second, grant) = (all("vote")[0], all("vote")[1], all("grant")[0]);
    let with = |seq: usize, field: &str, value: Value| {
        let mut record = records[seq].clone();
        *record.pointer_mut(field).unwrap() = value;
        record
    };
    let granted_by = |vote: usize| with(grant, "/body/decision", json!(vote));
    sound(&forged(first, &[records[second].clone(), records[first].clone()]), known);
    sound(&forged(second, &[records[second].clone(), granted_by(second)]), known);

    unsound(&forged(first + 1, &[granted_by(first)]), known, "grants what was not approved");
    unsound(&forged(first, &[records[second].clone(), granted_by(first)]), known, "grants what was not approved");
    unsound(&forged(first + 1, &[records[first].clone()]), known, "its statement was used before");
    unsound(&forged(first, &[with(first, "/body/person", json!("lead"))]), known, "another person's");
    unsound(&forged(first, &[with(first, "/time", json!(u64::MAX / 2))]), known, "has expired");

    let quorum = all("quorum")[0];
    unsound(
        &forged(quorum, &[with(quorum, "/body/needs/0/count", json!(1))]),
        known,
        "not what the roster in force asks for",
    );
    unsound(&forged(first + 1, &[records[quorum].clone(), records[second].clone()]), known, "was not asked for");
    let versions = all("team_version");
    unsound(&forged(first, &[records[versions[0]].clone()]), known, "does not follow version 2");
    unsound(&forged(versions[1], &[with(versions[1], "/body/signatures", json!([]))]), known, "lacks the signature");
    unsound(&forged(versions[1], &[records[all("team_join")[0]].clone()]), known, "is not in version 1");
}

#[test]
fn no_field_of_a_signed_record_can_be_changed() {
    let (records, mut forgeries) = (records(), Vec::new());
    for seq in ["team_version", "team_join", "vote"].into_iter().flat_map(all) {
        for body in variants(&records[seq]["body"]) {
            let mut record = records[seq].clone();
            record["body"] = body;
            forgeries.push(export(&forged(seq, &[record])));
        }
    }
    assert!(forgeries.len() > 30);
    // A proof of an unknown type is one that cannot be checked, and the two verifiers need not agree on that.
    forgeries.retain(|forgery| verify(forgery, &Demands::default()).map_or_else(|error| error.is_unsound(), |_| true));
    assert!(judge_all(&forgeries, Known::default()).iter().all(|(code, _)| *code == 1));
}
