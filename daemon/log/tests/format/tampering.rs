//! Every way of altering a log must be rejected, by both verifiers.

use std::collections::BTreeSet;

use approvald_log::{Demands, Entry, Receipt, Source, ssh};
use approvald_schema::record::Body;
use approvald_schema::request::Topic;
use serde_json::{Value, json};

use crate::judge::{Known, export, judge_all, mutate, sound, unsound, variants, verify};
use crate::story::{Story, approver, ssh_key};

fn lines(lines: &[Value]) -> Vec<u8> {
    lines.iter().flat_map(|line| format!("{line}\n").into_bytes()).collect()
}

#[test]
fn the_untouched_log_is_sound_and_says_how_far_it_is_vouched_for() {
    let mut story = Story::told();
    let (checkpoint, size) = (story.checkpoint(), story.log.size().unwrap());
    story.add(Body::Passes { count: 1 });
    let approver = story.owner.public_key().to_openssh().unwrap();
    sound(&story.entries(), Known { checkpoint: Some(&checkpoint), approver: Some(&approver) });
    assert_eq!(story.forged(|_| {}).last().unwrap().signature, story.entries().last().unwrap().signature);

    let checkpoints = vec![approvald_log::Checkpoint::parse(&checkpoint).unwrap()];
    let verdict = Source::Database(&story.log).verify(&Demands { checkpoints, ..Demands::default() }, |_| {}).unwrap();
    assert_eq!((verdict.head, verdict.anchored), (story.log.head().unwrap(), size));
    assert_eq!((verdict.countersigned, verdict.decisions, verdict.attested), (size - 4, 5, 1));
}

#[test]
fn every_field_of_every_record_is_covered_and_the_record_is_named() {
    let entries: Vec<Value> = Story::told().entries().iter().map(|entry| json!(entry)).collect();
    let (mut exports, mut seqs) = (Vec::new(), Vec::new());
    for (seq, entry) in entries.iter().enumerate() {
        let record: Value = serde_json::from_str(entry["record"].as_str().unwrap()).unwrap();
        let inner = variants(&record).into_iter().map(|record| {
            let mut entry = entry.clone();
            entry["record"] = json!(record.to_string());
            entry
        });
        for changed in variants(entry).into_iter().chain(inner) {
            exports.push(lines(&[&entries[..seq], &[changed], &entries[seq + 1..]].concat()));
            seqs.push(seq);
        }
    }
    assert!(exports.len() > 15 * entries.len());
    for (seq, (code, message)) in seqs.into_iter().zip(judge_all(&exports, Known::default())) {
        // With another format in record 0 there is no key to check anything with.
        let expected = if message.starts_with("record 0 has format 2") { 2 } else { 1 };
        assert!(code == expected && message.starts_with(&format!("record {seq} ")), "{seq}: {code} {message}");
    }
}

#[test]
fn records_cannot_be_dropped_swapped_repeated_or_spliced() {
    let (entries, other) = (Story::told().entries(), Story::told().entries());
    let mut exports = Vec::new();
    for seq in 0..entries.len() - 1 {
        type Edit<'a> = &'a dyn Fn(&mut Vec<Entry>);
        let edits: [Edit; 5] = [
            &|entries| drop(entries.remove(seq)),
            &|entries| entries.swap(seq, seq + 1),
            &|entries| entries.insert(seq, entries[seq].clone()),
            &|entries| entries[seq] = other[seq].clone(),
            &|entries| entries[seq + 1..].clone_from_slice(&other[seq + 1..]),
        ];
        for edit in edits {
            let mut entries = entries.clone();
            edit(&mut entries);
            exports.push(export(&entries));
            (0..).zip(&mut entries).for_each(|(seq, entry)| entry.seq = seq);
            exports.push(export(&entries));
        }
    }
    assert!(judge_all(&exports, Known::default()).iter().all(|(code, _)| *code == 1));
}

#[test]
fn a_cut_tail_shows_against_a_checkpoint() {
    let story = Story::told();
    let (entries, checkpoint) = (story.entries(), story.checkpoint());
    let cuts: Vec<_> = (1..entries.len()).map(|size| export(&entries[..size])).collect();
    assert!(judge_all(&cuts, Known::default()).iter().all(|(code, _)| *code == 0));
    for (code, message) in judge_all(&cuts, Known { checkpoint: Some(&checkpoint), approver: None }) {
        assert!(code == 1 && message.contains("its tail was cut"), "{message}");
    }
    unsound(&[], Known::default(), "holds no records");
}

#[test]
fn a_restored_backup_shows_even_after_it_has_grown_again() {
    let mut story = Story::new();
    story.log.commit().unwrap();
    story.add(Body::Passes { count: 1 });
    let checkpoint = story.checkpoint();
    story.log.rollback().unwrap();
    (2..5).for_each(|count| drop(story.add(Body::Passes { count })));
    unsound(&story.entries(), Known { checkpoint: Some(&checkpoint), approver: None }, "the history was rewritten");
    unsound(&Story::told().entries(), Known { checkpoint: Some(&checkpoint), approver: None }, "is of log");
}

#[test]
fn the_daemons_real_key_cannot_rewrite_history() {
    let story = Story::told();
    let (checkpoint, size) = (story.checkpoint(), story.entries().len());
    let rewritten: Vec<_> =
        (0..size).map(|seq| export(&story.forged(|records| records[seq]["time"] = json!(1)))).collect();
    // Up to the last decision, an approver has countersigned it. Only a checkpoint holds the rest.
    let codes: Vec<u8> = judge_all(&rewritten, Known::default()).into_iter().map(|(code, _)| code).collect();
    assert_eq!(codes, [vec![1; size - 4], vec![0; 4]].concat());
    let anchored = Known { checkpoint: Some(&checkpoint), approver: None };
    assert!(judge_all(&rewritten, anchored).iter().all(|(code, _)| *code == 1));
}

#[test]
fn the_daemons_real_key_cannot_alter_or_repeat_what_an_approver_signed() {
    let mut story = Story::new();
    let asked = story.ask(Topic::Edit, &["a"]);
    story.decide(asked.approval());
    let statement =
        story.forged(|_| {}).pop().map(|entry| serde_json::from_str::<Value>(&entry.record).unwrap()).unwrap();
    let statement: Value = serde_json::from_str(statement["body"]["statement"].as_str().unwrap()).unwrap();
    let forge =
        |changed: Value| export(&story.forged(|records| records[3]["body"]["statement"] = json!(changed.to_string())));
    for (code, message) in judge_all(&variants(&statement).into_iter().map(forge).collect::<Vec<_>>(), Known::default())
    {
        assert!(code == 1 && message.contains("did not sign this statement"), "{message}");
    }
    unsound(&story.forged(|records| records.push(records[3].clone())), Known::default(), "used before");
}

#[test]
fn a_history_with_another_approver_shows_against_the_pinned_key() {
    let (mut story, thief) = (Story::new(), ssh_key(9));
    let pinned = story.owner.public_key().to_openssh().unwrap();
    let pinned = Known { checkpoint: None, approver: Some(&pinned) };
    let swapped = story.forged(|records| records[1]["body"] = json!(approver("owner", &thief)));
    sound(&swapped, Known::default());
    unsound(&swapped, pinned, "does not have the key that was given");
    unsound(&swapped[..1], pinned, "has no approver");
    let asked = story.ask(Topic::Command, &[]);
    story.add(Body::Decision(ssh::sign(&thief, story.draft(vec![asked.approval()])).unwrap()));
    unsound(&story.entries(), pinned, "is not enrolled");
}

#[test]
fn a_replaced_key_signs_nothing_more() {
    let mut story = Story::new();
    story.add(Body::Passes { count: 1 });
    story.rotate();
    story.add(Body::Passes { count: 2 });
    let mut entries = story.entries();
    sound(&entries, Known::default());
    let hash = approvald_schema::Digest::of(&entries[4].record);
    let start: Value = serde_json::from_str(&entries[0].record).unwrap();
    let old = story.secret(&start["body"]["key"]);
    entries[4].signature = crate::judge::sign(&old, story.log.id(), hash);
    unsound(&entries, Known::default(), "record 4 is not what the daemon's key signed");
}

#[test]
fn the_first_bad_record_is_named_in_a_long_log_that_was_chained_again() {
    let mut story = Story::new();
    (0..2500).for_each(|count| drop(story.add(Body::Passes { count })));
    let mut entries = story.entries();
    for seq in 1030..entries.len() {
        let mut record: Value = serde_json::from_str(&entries[seq].record).unwrap();
        (record["time"], record["prev"]) = (json!(1), json!(approvald_schema::Digest::of(&entries[seq - 1].record)));
        entries[seq].record = record.to_string();
    }
    unsound(&entries, Known::default(), "record 1030 is not what the daemon's key signed");
}

#[test]
fn what_a_later_version_signed_cannot_be_checked() {
    let mut story = Story::new();
    story.add(Body::Passes { count: 1 });
    let later = |field: &str, value: Value| export(&story.forged(|records| records[2][field] = value));
    let judged =
        judge_all(&[later("kind", json!("wish")), later("v", json!(2)), later("more", json!(1))], Known::default());
    assert_eq!(judged.iter().map(|(code, _)| *code).collect::<Vec<_>>(), [2, 2, 0]);
    assert!(
        judged[0].1.starts_with("record 2 is of a kind, or holds a value, that is unknown: \"wish\""),
        "{judged:?}"
    );
}

#[test]
fn a_decision_from_a_later_version_cannot_be_checked() {
    let mut story = Story::new();
    let signed = ssh::sign(&story.owner, story.draft(Vec::new()).replace("[]", r#"[{"decision":"wish"}]"#)).unwrap();
    story.add(Body::Passes { count: 1 });
    let later = story.forged(|records| (records[2]["kind"], records[2]["body"]) = (json!("decision"), json!(signed)));
    assert_eq!(judge_all(&[export(&later)], Known::default())[0].0, 2);
}

#[test]
fn an_export_survives_withholding_and_the_ways_that_files_are_saved() {
    let mut entries = Story::told().entries();
    let text = String::from_utf8(export(&entries)).unwrap();
    let joined = format!("\u{feff}{}", text.replacen('\n', "\n\u{feff}", 1));
    for saved in [joined, text.replace('\n', "\r\n"), text.replace('\n', "\n\n"), text.trim().into()] {
        assert_eq!(verify(saved.as_bytes(), &Demands::default()).unwrap().checked, entries.len() as u64);
        assert_eq!(judge_all(&[saved.into()], Known::default()), [(0, String::new())]);
    }
    let wide: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let error = verify(&wide, &Demands::default()).unwrap_err();
    assert!(!error.is_unsound() && error.to_string().contains("UTF-16"), "{error}");
    entries.iter_mut().for_each(|entry| entry.content.clear());
    sound(&entries, Known::default());
}

#[test]
fn mangled_bytes_are_rejected_unless_they_mean_the_same() {
    let mut story = Story::new();
    let asked = story.ask(Topic::Edit, &["a"]);
    story.grant(&asked);
    let (original, head, mut rng) = (export(&story.entries()), story.log.head().unwrap(), fastrand::Rng::with_seed(6));
    let values =
        |bytes| serde_json::Deserializer::from_slice(bytes).into_iter::<Value>().map(Result::ok).collect::<Vec<_>>();
    let mutants: Vec<_> = (0..2000).map(|_| mutate(&mut rng, &original)).collect();
    for mangled in &mutants {
        if let Ok(verdict) = verify(mangled, &Demands::default()) {
            assert_eq!((verdict.head, values(mangled)), (head, values(&original)));
        }
    }
}

#[test]
fn every_field_of_a_receipt_is_covered() {
    let story = Story::told();
    let receipt = json!(Receipt::new(&story.log, &story.path("keys"), &BTreeSet::from([4, 5]), |_| true).unwrap());
    let check =
        |receipt: &Value| verify(serde_json::to_string_pretty(receipt).unwrap().as_bytes(), &Demands::default());
    let verdict = check(&receipt).unwrap();
    assert_eq!((verdict.head, verdict.checked), (story.log.head().unwrap(), 7));
    for changed in variants(&receipt) {
        assert!(check(&changed).is_err(), "{changed}");
    }
    // Without the start, the first approver or the rotation, the rest does not hold.
    for index in [0, 1, 5] {
        let mut cut = receipt.clone();
        cut["records"].as_array_mut().unwrap().remove(index);
        assert!(check(&cut).unwrap_err().is_unsound());
    }
}
