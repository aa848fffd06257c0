//! A simulated machine: it speaks the daemon's protocol with a real signed log, which it keeps in memory.

use std::collections::HashMap;

use approvald_log::{Entry, Sealer, random};
use approvald_schema::{Bytes, Digest, Time};
use ed25519_dalek::{Signer, SigningKey};
use serde_json::{Value, json};

use crate::http::Line;

pub struct Machine {
    pub log: Digest,
    key: SigningKey,
    size: u64,
    last: (Digest, Bytes),
    /// The roots of the tree's complete subtrees, largest first.
    peaks: Vec<Digest>,
    unsent: Vec<Entry>,
    /// By request.
    reports: HashMap<Digest, Value>,
}

fn parent(right: Digest, left: Digest) -> Digest {
    Digest::of_parts(&[&[1], &left.0, &right.0])
}

impl Machine {
    pub fn new() -> Self {
        let key = SigningKey::from_bytes(&random().unwrap().0);
        let (log, size, last, peaks, unsent, reports) = Default::default();
        let mut machine = Self { log, key, size, last, peaks, unsent, reports };
        machine.append(
            "start",
            json!({"key": Bytes(machine.key.verifying_key().to_bytes().into())}),
            Sealer::default(),
        );
        machine
    }

    fn append(&mut self, kind: &str, body: Value, sealer: Sealer) -> Digest {
        let (seq, (prev, prev_signature)) = (self.size, &self.last);
        let record = json!({"v": 1, "seq": seq, "time": Time::now(), "prev": prev, "prev_signature": prev_signature, "kind": kind, "body": body});
        let (hash, record) = (Digest::of(record.to_string()), record.to_string());
        if seq == 0 {
            self.log = hash;
        }
        let signature = self.sign(&[b"approvald record v1\n".as_slice(), &self.log.0, &hash.0].concat());
        let joined = self.peaks.split_off(self.peaks.len() - seq.trailing_ones() as usize);
        self.peaks.push(joined.into_iter().rev().fold(Digest::of_parts(&[&[0], &hash.0]), parent));
        (self.size, self.last) = (seq + 1, (hash, signature.clone()));
        self.unsent.push(Entry { seq, record, signature, content: sealer.contents });
        hash
    }

    fn sign(&self, message: &[u8]) -> Bytes {
        Bytes(self.key.sign(message).to_bytes().into())
    }

    fn checkpoint(&self) -> String {
        let (name, root) =
            (format!("approvald/{}", self.log), self.peaks.iter().rev().copied().reduce(parent).unwrap());
        let text = format!("{name}\n{}\n{}\n", self.size, String::from(Bytes(root.0.into())));
        let id = Digest::of_parts(&[name.as_bytes(), b"\n\x01", self.key.verifying_key().as_bytes()]);
        format!("{text}\n— {name} {}\n", String::from(Bytes([&id.0[..4], &self.sign(text.as_bytes())].concat())))
    }

    /// Records a request about one hunk of a workflow, and returns its id.
    pub fn ask(&mut self, roster: Digest) -> Digest {
        let (mut sealer, path) = (Sealer::default(), "/home/dev/project/.github/workflows/ci.yml");
        let lines = Bytes(b"      - run: cargo build --locked --workspace\n".repeat(3));
        let hunk = json!({"path": path, "change": "lines", "line": 9, "before": lines, "removed": lines, "added": lines, "after": lines});
        let shown = json!({"headline": "edits ci.yml", "tool": "Edit", "command": "", "cwd": "/home/dev/project", "parts": [], "reasons": []});
        let [hunk, shown] = [hunk, shown].map(|value| sealer.seal(&value, false).unwrap());
        let origin =
            json!({"agent": {"host": "claude", "session": "s1"}, "worktree": "/home/dev/project", "branch": "main"});
        let request = json!({"origin": origin, "topic": "edit", "level": "high", "shown": shown, "files": [{"path": path, "hunks": [hunk]}]});
        let (seq, id, people) = (self.size, self.append("request", request, sealer), ["first", "second"]);
        let needs = [json!({"count": 2, "of": "all", "people": people})];
        self.append(
            "quorum",
            json!({"request": id, "roster": roster, "rules": [0], "needs": needs}),
            Sealer::default(),
        );
        let tally = json!({"needs_quorum": true, "signed": [], "needed": "2 of all", "waits_for": people});
        let report = json!({"id": id, "seq": seq, "quorum_seq": seq + 1, "delivery": "releases", "worktree": "/home/dev/project", "sessions": ["s1"], "tally": tally, "counts": people, "finished": false});
        self.reports.insert(id, report);
        id
    }

    /// Records a vote. Returns its request, and whether that now has both.
    pub fn take(&mut self, signature: &Value) -> (Digest, bool) {
        let statement: Value = serde_json::from_str(signature["statement"].as_str().unwrap()).unwrap();
        let id: Digest = serde_json::from_value(statement["act"]["decision"]["request"].clone()).unwrap();
        let report = self.reports.get_mut(&id).unwrap();
        let person = report["tally"]["waits_for"].as_array_mut().unwrap().remove(0);
        report["tally"]["signed"].as_array_mut().unwrap().push(person.clone());
        let is_last = person == "second";
        if is_last {
            (report["receipt"], report["finished"]) = (json!({"verdict": "Approved", "final": true}), json!(true));
        }
        self.append("vote", json!({"person": person, "signature": signature}), Sealer::default());
        if is_last {
            let grant = json!({"request": id, "decision": self.size - 1, "worktree": "/home/dev/project", "until": Time::now()});
            let grant = self.append("grant", grant, Sealer::default());
            self.append("spend", json!({"grant": grant}), Sealer::default());
        }
        (id, is_last)
    }

    pub async fn upload(&mut self, line: &mut Line, requests: &[Digest], results: Vec<Value>) {
        let (entries, reports) =
            (std::mem::take(&mut self.unsent), Vec::from_iter(requests.iter().map(|id| &self.reports[id])));
        let from = self.size - entries.len() as u64;
        let upload = json!({"from": from, "size": self.size, "entries": entries, "checkpoint": self.checkpoint(), "reports": reports, "results": results});
        assert_eq!(line.call("log", Some(upload)).await["stored"], true);
    }
}
