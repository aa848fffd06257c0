//! A log of format 1, as the first release wrote it. Every later version must open and verify it, so the files in
//! `data/format-1` never change.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use approvald_log::{Checkpoint, Demands, Log, Reader, Source, kind, ssh, summary};
use approvald_schema::record::Body;

use crate::judge::{Known, export, judge_all, verify};

fn data(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/format-1").join(name)
}

fn text(name: &str) -> String {
    fs::read_to_string(data(name)).unwrap()
}

fn demands() -> Demands {
    Demands {
        other_logs: false,
        checkpoints: vec![Checkpoint::parse(&text("checkpoint")).unwrap()],
        approvers: vec![ssh::parse_key(&text("approver.pub")).unwrap().id()],
    }
}

#[test]
fn the_export_and_the_receipt_verify() {
    let known = Known { checkpoint: Some(&text("checkpoint")), approver: Some(&text("approver.pub")) };
    assert_eq!(judge_all(&[text("export.jsonl").into()], known), [(0, String::new())]);
    assert_eq!(verify(text("receipt.json").as_bytes(), &demands()).unwrap().checked, 7);
}

#[test]
fn the_database_opens_reads_the_same_and_grows() {
    let dir = tempfile::tempdir().unwrap();
    let database = dir.path().join("approvald.db");
    fs::write(&database, fs::read(data("approvald.db")).unwrap()).unwrap();
    let reader = Reader::open(&database).unwrap();
    let size = Source::Database(&reader).verify(&demands(), |_| {}).unwrap().head.size;
    assert_eq!(
        export(&(0..size).map(|seq| reader.entry(seq).unwrap()).collect::<Vec<_>>()),
        text("export.jsonl").as_bytes()
    );

    let bodies: Vec<Body> = reader.records(0..size).unwrap().map(|stored| stored.unwrap().record.body).collect();
    assert_eq!(bodies.iter().map(kind).collect::<BTreeSet<_>>().len(), 17);
    let lines: Vec<String> = bodies.iter().map(|body| summary(&reader, body).unwrap()).collect();
    assert_eq!(
        lines[2],
        "owner (SSH key) enrolled the SSH key spare; enrolled the passkey phone; enrolled the Telegram user chat"
    );
    assert_eq!(lines[11], ".github/9.yml changed as granted");
    assert_eq!(lines[13], "Claude Code asked: does something risky: `git push --force`");
    assert!(lines[18].starts_with("chat (Telegram tap, unsigned) denied request "), "{}", lines[18]);

    let mut log = Log::open(&database, &data("keys")).unwrap();
    log.append(Body::Passes { count: 1 }, Vec::new()).unwrap();
    log.commit().unwrap();
    assert_eq!(Source::Database(&reader).verify(&demands(), |_| {}).unwrap().head.size, size + 1);
}
