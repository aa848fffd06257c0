//! What each fuzz target does with its input, and the inputs that it starts from.

use std::sync::Arc;

use approvald_classifier::judge::{Judge, Rulebook};
use approvald_classifier::policy::{Bare, MergedPolicy};
use approvald_classifier::read;
use approvald_core::{hosts, predict};
use approvald_log::passkey::Ceremony;
use approvald_log::{Checkpoint, Demands, Source};
use approvald_schema::Bytes;
use approvald_schema::call::{Action, Call, EditOp};
use approvald_schema::effect::Effect;
use approvald_schema::event::{EventKind, Host};
use approvald_schema::hunk::{FileData, Mode};
use approvald_schema::wire::{self, Query};
use serde_json::{Value, json};

pub struct Target {
    pub name: &'static str,
    pub run: fn(&[u8]),
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub const TARGETS: [Target; 6] = [
    Target { name: "shell", run: shell, seeds: commands },
    Target { name: "host_events", run: host_events, seeds: recordings },
    Target { name: "edits", run: edits, seeds: edit_seeds },
    Target { name: "log_import", run: log_import, seeds: frozen_log },
    Target { name: "socket", run: socket, seeds: frames },
    Target { name: "webauthn", run: webauthn, seeds: passkey_seeds },
];

const NO_FILES: Bare = Bare { folds_case: false };
const WORKSPACE: &str = "/home/user/project";
const EXPORT: &str = include_str!("../../daemon/log/tests/data/format-1/export.jsonl");

/// The classifier catches its parser's panics and asks, but libFuzzer would stop at each.
pub fn spare_the_shell_parser() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !read::is_parsing() {
            report(panic);
        }
    }));
}

pub fn shell(input: &[u8]) {
    let call = Call::shell(String::from_utf8_lossy(input), WORKSPACE);
    let policy = Arc::new(MergedPolicy::in_force(&[], &[]));
    let rulebook = Rulebook {
        workspace: Some(WORKSPACE.into()),
        created: Vec::new(),
        policy: Arc::clone(&policy),
        roles: Vec::new(),
        standing: Vec::new(),
        confirmed: Default::default(),
        holds: Vec::new(),
        frozen: false,
        unknown_policy: None,
        state: "/home/user/.approvald".into(),
        binaries: None,
        displaced: Vec::new(),
    };
    let assessment =
        Judge::new(&rulebook, &NO_FILES, |_| Arc::clone(&policy)).assess(&call, read::parts(&call, &NO_FILES));
    for effect in assessment.effects() {
        if let Effect::Read { path, .. } | Effect::Write { path, .. } | Effect::Delete { path, .. } = effect {
            assert!(path.is_absolute(), "{effect:?}");
        }
    }
}

pub fn host_events(input: &[u8]) {
    let mut payload = input.to_vec();
    hosts::mend_surrogates(&mut payload);
    for event in Host::ALL.into_iter().filter_map(|host| hosts::parse(host, &payload).ok()) {
        let EventKind::Before(call) = event.kind else { continue };
        assert!(call.cwd.is_absolute(), "{call:?}");
        if let Action::Edit { edits } = &call.action {
            assert!(edits.iter().all(|edit| edit.path.is_absolute()), "{edits:?}");
        }
    }
}

/// The file, the old text and the new are separated by NUL.
pub fn edits(input: &[u8]) {
    let mut fields = input.splitn(3, |byte| *byte == 0);
    let file = FileData { bytes: fields.next().unwrap_or_default().to_vec(), mode: Mode::EXECUTABLE };
    let [old, new] = [(); 2].map(|()| String::from_utf8_lossy(fields.next().unwrap_or_default()).into_owned());
    let replace = |all| EditOp::Replace { old: old.clone(), new: new.clone(), all };
    let patch = EditOp::Patch { chunks: old.clone(), move_to: None };
    for op in [replace(false), replace(true), patch, EditOp::Write { content: new.clone() }] {
        for after in Host::ALL.into_iter().filter_map(|host| predict::predict(host, &op, Some(&file)).ok()) {
            assert_eq!(after.map(|after| after.mode), Some(file.mode));
        }
    }
}

pub fn log_import(input: &[u8]) {
    _ = Checkpoint::parse(&String::from_utf8_lossy(input));
    if let Ok(verified) = Source::text(input).and_then(|source| source.verify(&Demands::default(), |_| {})) {
        assert!(verified.head.size <= EXPORT.lines().count() as u64);
    }
}

pub fn socket(input: &[u8]) {
    let Some((header, rest)) = input.split_first_chunk() else { return };
    let Ok(len) = wire::frame_len(*header) else { return };
    assert!(len <= wire::MAX_FRAME);
    if let Ok(query) = serde_json::from_slice::<Query>(rest.get(..len).unwrap_or(rest)) {
        let written = json!(query);
        assert_eq!(serde_json::from_value(written.clone()).ok().map(|again: Query| json!(again)), Some(written));
    }
}

/// The first byte picks a field of one of the vectors, and the rest takes its place.
pub fn webauthn(input: &[u8]) {
    let Some((pick, field)) = input.split_first() else { return };
    let site = Ceremony { challenge: b"challenge", rp_id: "inbox.example", origin: "https://inbox.example" };
    let (vectors, pick) = (passkeys(), usize::from(*pick));
    let original = &vectors[pick / PASSKEY_FIELDS % vectors.len()];
    let mut fields = original.clone();
    fields[pick % PASSKEY_FIELDS] = field.to_vec();
    let [attestation, registration, key, data, client, signature] = &fields;
    _ = site.register(attestation, registration);
    let is_as_signed = fields[3..5] == original[3..5];
    assert!(site.verify(key, data, client, signature).is_err() || is_as_signed);
}

const PASSKEY_FIELDS: usize = 6;

fn passkeys() -> Vec<[Vec<u8>; PASSKEY_FIELDS]> {
    let vectors: Vec<Value> = serde_json::from_str(include_str!("../../daemon/log/tests/data/passkeys.json")).unwrap();
    let bytes = |value: &Value| serde_json::from_value::<Bytes>(value.clone()).unwrap().0;
    let fields = |it: &Value| {
        let assertion = &it["assertion"];
        [&it["attestation_object"], &it["registration"], &it["key"], &assertion[0], &assertion[1], &assertion[2]]
            .map(bytes)
    };
    vectors.iter().map(fields).collect()
}

fn passkey_seeds() -> Vec<Vec<u8>> {
    passkeys().into_iter().flatten().zip(0u8..).map(|(field, pick)| [&[pick], &field[..]].concat()).collect()
}

fn lines_of(text: &str) -> impl Iterator<Item = Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap())
}

fn commands() -> Vec<Vec<u8>> {
    let files = [
        include_str!("../../hook-cli/tests/classifier/cases/syntax.jsonl"),
        include_str!("../../hook-cli/tests/classifier/cases/situations.jsonl"),
        include_str!("../../hook-cli/tests/classifier/cases/kinds.jsonl"),
    ];
    files.into_iter().flat_map(lines_of).filter_map(|case| Some(case["command"].as_str()?.into())).collect()
}

fn recordings() -> Vec<Vec<u8>> {
    let files = [
        include_str!("../recordings/claude.jsonl"),
        include_str!("../recordings/codex.jsonl"),
        include_str!("../recordings/copilot.jsonl"),
        include_str!("../recordings/gemini.jsonl"),
        include_str!("../recordings/opencode.jsonl"),
    ];
    files.into_iter().flat_map(lines_of).map(|recording| recording["payload"].to_string().into()).collect()
}

fn edit_seeds() -> Vec<Vec<u8>> {
    let seeds = [
        "one\ntwo\none\n\0one\0three",
        "\u{feff}one\r\ntwo\r\n\0one\ntwo\0$& “é”",
        "say “hi”\n\0say \"hi\"\0",
        "a\nb\nc\n\0@@ a\n-b\n+d\n c\n*** End of File\n\0",
    ];
    seeds.map(Vec::from).into()
}

fn frozen_log() -> Vec<Vec<u8>> {
    let receipt = include_str!("../../daemon/log/tests/data/format-1/receipt.json");
    [EXPORT, receipt, include_str!("../../daemon/log/tests/data/format-1/checkpoint")].map(Vec::from).into()
}

fn frames() -> Vec<Vec<u8>> {
    let frame = |body: &[u8]| [&wire::header(body.len()).unwrap()[..], body].concat();
    let event = json!({"session_id": "s", "cwd": WORKSPACE, "hook_event_name": "PreToolUse", "tool_name": "Bash",
                       "tool_input": {"command": "ls"}, "tool_use_id": "t"});
    let mark = json!({"workspace": "0".repeat(64), "session": "1".repeat(64), "time": 5, "hook": 7});
    let queries = [
        json!("status"),
        json!({"pending": {"after": null}}),
        json!({"freeze": {"session": "s"}}),
        json!({"policy": {"files": {"worktree": WORKSPACE}}}),
        json!({"enrol_first": {"name": "a", "type": "telegram", "user": 1, "chat": 2}}),
        json!({"decide": {"statement": "{}", "approver": "0".repeat(64), "proof": {"type": "ssh", "signature": ""}}}),
        json!({"event": {"host": "claude", "need": {"decision": {"limit_ms": 5, "unsaved": null}}}}),
        json!({"event": {"host": "claude", "need": {"begun": {"mark": mark, "host": 1}}}}),
    ];
    let with_event = |query: Value| [query.to_string(), event.to_string()].map(|body| frame(body.as_bytes())).concat();
    queries.map(with_event).into()
}
