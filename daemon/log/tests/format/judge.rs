//! Puts logs to both verifiers, and forges them with the daemon's real key.

use std::fs;
use std::path::Path;
use std::process::Command;

use approvald_log::{Checkpoint, Demands, Entry, Error, Source, Verification, ssh};
use approvald_schema::{Bytes, Digest};
use ed25519_dalek::{Signer, SigningKey};
use serde_json::{Value, json};

use crate::story::Story;

pub fn export(entries: &[Entry]) -> Vec<u8> {
    entries.iter().flat_map(|entry| format!("{}\n", json!(entry)).into_bytes()).collect()
}

pub fn verify(export: &[u8], demands: &Demands) -> Result<Verification, Error> {
    Source::text(export)?.verify(demands, |_| {})
}

/// What is known from outside: a checkpoint, and the line of a `.pub` file.
#[derive(Clone, Copy, Default)]
pub struct Known<'a> {
    pub checkpoint: Option<&'a str>,
    pub approver: Option<&'a str>,
}

/// Our exit code and message for each export. The second verifier must give the same code.
pub fn judge_all(exports: &[Vec<u8>], known: Known) -> Vec<(u8, String)> {
    let (root, dir) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("../.."), tempfile::tempdir().unwrap());
    let mut python = Command::new(root.join("target/tools/verifier/bin/python"));
    python.arg(root.join("tests/verifier/verify.py")).current_dir(&dir);
    for (flag, text) in [("checkpoint", known.checkpoint), ("approver", known.approver)] {
        if let Some(text) = text {
            fs::write(dir.path().join(flag), text).unwrap();
            python.arg(format!("--{flag}={flag}"));
        }
    }
    for (index, export) in exports.iter().enumerate() {
        fs::write(dir.path().join(index.to_string()), export).unwrap();
        python.arg(index.to_string());
    }
    let output = python.output().unwrap_or_else(|error| panic!("run tests/install.d/verifier first: {error}"));
    let theirs = String::from_utf8(output.stdout).unwrap();
    assert_eq!(theirs.lines().count(), exports.len(), "{}", String::from_utf8_lossy(&output.stderr));

    let demands = Demands {
        other_logs: false,
        checkpoints: known.checkpoint.iter().map(|note| Checkpoint::parse(note).unwrap()).collect(),
        approvers: known.approver.iter().map(|line| ssh::parse_key(line).unwrap().id()).collect(),
    };
    let compare = |(export, theirs): (&Vec<u8>, &str)| {
        let ours = match verify(export, &demands) {
            Ok(_) => (0, String::new()),
            Err(error) => (if error.is_unsound() { 1 } else { 2 }, error.to_string()),
        };
        assert!(theirs.starts_with(&ours.0.to_string()), "ours: {ours:?}, theirs: {theirs}");
        ours
    };
    exports.iter().zip(theirs.lines()).map(compare).collect()
}

#[track_caller]
pub fn sound(entries: &[Entry], known: Known) {
    assert_eq!(judge_all(&[export(entries)], known), [(0, String::new())]);
}

#[track_caller]
pub fn unsound(entries: &[Entry], known: Known, saying: &str) {
    let (code, message) = judge_all(&[export(entries)], known).remove(0);
    assert!(code == 1 && message.contains(saying), "{code}: {message:?} lacks {saying:?}");
}

pub fn sign(key: &SigningKey, log: Digest, hash: Digest) -> Bytes {
    Bytes(key.sign(&[b"approvald record v1\n".as_slice(), &log.0, &hash.0].concat()).to_bytes().into())
}

impl Story {
    pub fn secret(&self, public: &Value) -> SigningKey {
        let public: Bytes = serde_json::from_value(public.clone()).unwrap();
        let seed = fs::read_to_string(self.path(&format!("keys/log-{}.key", Digest::of(&*public).short()))).unwrap();
        SigningKey::from_bytes(&seed.trim().parse::<Digest>().unwrap().0)
    }

    /// The log after `edit`, chained and signed again with the daemon's keys. Nothing may have been committed since
    /// a rotation, which deletes the old key.
    pub fn forged(&self, edit: impl FnOnce(&mut Vec<Value>)) -> Vec<Entry> {
        let mut records = self.entries().iter().map(|entry| serde_json::from_str(&entry.record).unwrap()).collect();
        edit(&mut records);
        let (mut key, mut entries) = (self.secret(&records[0]["body"]["key"]), Vec::<Entry>::new());
        for (seq, mut record) in (0..).zip(records) {
            record["seq"] = json!(seq);
            if let Some(last) = entries.last() {
                (record["prev"], record["prev_signature"]) = (json!(Digest::of(&last.record)), json!(last.signature));
            }
            let text = record.to_string();
            let id = Digest::of(entries.first().map_or(&text, |first| &first.record));
            let signature = sign(&key, id, Digest::of(&text));
            entries.push(Entry { seq, record: text, signature, content: Vec::new() });
            if record["kind"] == "rotate" {
                key = self.secret(&record["body"]["key"]);
            }
        }
        entries
    }
}

/// `value` once for each field or item within it, with that one changed.
pub fn variants(value: &Value) -> Vec<Value> {
    let with = |index: &dyn Fn(&mut Value) -> &mut Value, inner: &Value| -> Vec<Value> {
        let put = |variant| {
            let mut whole = value.clone();
            *index(&mut whole) = variant;
            whole
        };
        variants(inner).into_iter().map(put).collect()
    };
    match value {
        Value::Object(fields) => {
            fields.iter().flat_map(|(name, inner)| with(&|whole| &mut whole[name], inner)).collect()
        }
        Value::Array(items) if items.is_empty() => vec![json!([1])],
        Value::Array(items) => (0..items.len()).flat_map(|at| with(&|whole| &mut whole[at], &items[at])).collect(),
        Value::String(text) => {
            let rest: String = text.chars().skip(1).collect();
            vec![json!(format!("{}{rest}", if text.starts_with('a') { 'b' } else { 'a' }))]
        }
        Value::Number(number) => vec![json!(number.as_i64().unwrap() + 1)],
        Value::Bool(flag) => vec![json!(!flag)],
        Value::Null => vec![json!("a")],
    }
}

/// `bytes` with a bit flipped, or a stretch dropped, repeated or overwritten.
pub fn mutate(rng: &mut fastrand::Rng, bytes: &[u8]) -> Vec<u8> {
    let (mut bytes, at) = (bytes.to_vec(), rng.usize(..bytes.len()));
    let end = bytes.len().min(at + rng.usize(1..40));
    match rng.u8(..4) {
        0 => bytes[at] ^= 1 << rng.u8(..8),
        1 => drop(bytes.drain(at..end)),
        2 => drop(bytes.splice(at..at, bytes[at..end].to_vec())),
        _ => rng.fill(&mut bytes[at..end]),
    }
    bytes
}
