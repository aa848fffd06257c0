use approvald_schema::call::Action;
use approvald_schema::event::EventKind;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::*;

fn file(bytes: impl Into<Vec<u8>>) -> FileData {
    FileData { bytes: bytes.into(), mode: Mode::FILE }
}

fn patched(host: Host, before: &str, chunks: &str) -> Option<String> {
    let op = EditOp::Patch { chunks: format!("{chunks}\n"), move_to: None };
    Some(String::from_utf8(predict(host, &op, Some(&file(before))).ok()?.unwrap().bytes).unwrap())
}

fn replaced(host: Host, before: &str, old: &str, new: &str, all: bool) -> Option<String> {
    let op = EditOp::Replace { old: old.into(), new: new.into(), all };
    Some(String::from_utf8(predict(host, &op, Some(&file(before))).ok()?.unwrap().bytes).unwrap())
}

#[test]
fn every_recorded_claude_edit_is_reproduced_or_inexact() {
    let recorded =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/recordings/claude-edits.jsonl"));
    let (mut exact, mut inexact) = (0, 0);
    for vector in recorded.unwrap().lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let name = vector["name"].as_str().unwrap();
        let data = |key: &str| {
            let bytes = BASE64_STANDARD.decode(vector[key].as_str()?).unwrap();
            Some(FileData { bytes, mode: if name.ends_with("symlink") { Mode::SYMLINK } else { Mode::FILE } })
        };
        // The client turns these away itself, after the hook or before it.
        if name == "write-dangling-symlink" || vector["hook_fired"] == false {
            assert_eq!(vector["applied"], false);
            continue;
        }
        let event = json!({"cwd": "/", "tool_name": vector["tool_name"], "tool_input": vector["tool_input"]});
        let event = crate::hosts::parse(Host::Claude, event.to_string().as_bytes()).unwrap();
        let EventKind::Before(call) = event.kind else { panic!("{name}") };
        let Action::Edit { edits } = call.action else { panic!("{name}") };
        match predict(Host::Claude, &edits[0].op, data("before").as_ref()) {
            Ok(after) => {
                assert_eq!(after, data("after"), "{name}");
                exact += 1;
            }
            Err(_) => inexact += 1,
        }
    }
    assert_eq!((exact, inexact), (266, 24));
}

#[test]
fn a_patch_is_predicted_as_each_host_applies_it() {
    let all = |text| [Some(text); 3];
    for (before, chunks, expected) in [
        ("a\nb\nc\n", "@@\n a\n-b\n+X", all("a\nX\nc\n")),
        ("x\ny\nx\n", "@@\n-x\n+X", all("X\ny\nx\n")),
        ("f\nx\n  g\nx\n", "@@ g\n-x\n+X", all("f\nx\n  g\nX\n")),
        ("a\nb\nc\nd\n", "@@\n-a\n+X\n@@\n-d\n+Y", all("X\nb\nc\nY\n")),
        ("a\n", "@@\n+X", all("a\nX\n")),
        ("a\n", "@@\n-a", all("")),
        ("a\nb", "@@\n-a\n+X", [Some("X\nb\n"), Some("X\nb"), Some("X\nb\n")]),
        ("a\nb\n\n", "@@\n-a\n+X", [Some("X\nb\n\n"), Some("X\nb\n"), Some("X\nb\n")]),
        ("x\ny\nx\n", "@@\n-x\n+X\n*** End of File", [Some("x\ny\nX\n"), Some("x\ny\nX\n"), Some("X\ny\nx\n")]),
        ("a\r\nb\r\n", "@@\n a\n-b\n+X", [Some("a\r\nX\r\n"), Some("a\r\nX\r\n"), None]),
        ("a\n\nb\n", " a\n\n-b\n+X", [Some("a\n\nX\n"), Some("a\n\nX\n"), None]),
        ("  x\nx\n", "@@\n-x\n+X", [Some("  x\nX\n"), None, Some("  x\nX\n")]),
        ("    old\n", "@@\n-old\n+X", [None; 3]),
        ("a \u{2013} b\n", "@@\n-a - b\n+X", [None; 3]),
        ("f\nx\ng\n", "@@ f\n+X", [None; 3]),
        ("f\nx\n", "@@ f\n f\n-x\n+X", [None; 3]),
        ("\u{feff}f\nx\n", "@@ f\n-x\n+X", [None; 3]),
        ("a\r\nb\n", "@@\n-b\n+X", [None; 3]),
    ] {
        let predicted = [Host::Codex, Host::Copilot, Host::OpenCode].map(|host| patched(host, before, chunks));
        assert_eq!(predicted.each_ref().map(Option::as_deref), expected, "{before:?} with {chunks:?}");
    }
}

#[test]
fn a_replacement_is_predicted_as_each_host_makes_it() {
    for (before, old, new, expected) in [
        ("a\nb\n", "b", "$& $$", [Some("a\n$& $$\n"); 3]),
        ("a\r\nb\r\n", "a", "X\nY", [Some("X\r\nY\r\nb\r\n"); 3]),
        ("a\nb\n", "b\n", "X", [Some("a\nX\n"), Some("a\nX"), Some("a\nX")]),
        ("a\nb\nc\n", "b", "", [Some("a\n\nc\n"), None, Some("a\n\nc\n")]),
        ("a\r\nb\r\n", "\nb", "X", [Some("aX\r\n"), None, Some("aX\r\n")]),
        ("aaa\n", "aa", "X", [Some("Xa\n"), Some("Xa\n"), None]),
        ("    a\n    b\n", "a\nb", "X", [None; 3]),
        ("timeout_for_requests = 30\n", "timeout_for_request = 31", "X", [None; 3]),
        ("x\nx\n", "x", "X", [None; 3]),
    ] {
        let predicted =
            [Host::Gemini, Host::Copilot, Host::OpenCode].map(|host| replaced(host, before, old, new, false));
        assert_eq!(predicted.each_ref().map(Option::as_deref), expected, "{before:?} with {old:?}");
    }
    assert_eq!(replaced(Host::Gemini, "x\nx\n", "x", "$&", true).unwrap(), "$&\n$&\n");
    assert_eq!(replaced(Host::OpenCode, "x\nx\n", "x", "$&", true), None);
}

#[test]
fn the_mode_is_kept_and_a_move_that_might_lose_it_is_inexact() {
    let script = FileData { bytes: "a\n".into(), mode: Mode::EXECUTABLE };
    let patch = |move_to| EditOp::Patch { chunks: "@@\n-a\n+b\n".into(), move_to };
    assert_eq!(predict(Host::Codex, &patch(None), Some(&script)).unwrap().unwrap().mode, Mode::EXECUTABLE);
    assert!(predict(Host::Codex, &patch(Some("/b".into())), Some(&script)).unwrap_err().0.contains("git mv"));
}
