//! Each real client makes seeded random edits, with no hook installed. Whatever is predicted must be what it leaves.

use std::fs;

use approvald_core::{hosts, predict};
use approvald_fixture::Fixture;
use approvald_schema::call::Action;
use approvald_schema::event::{EventKind, Host};
use approvald_schema::hunk::{FileData, Mode};
use fastrand::Rng;
use serde_json::json;

use super::agent::Agent;
use super::client::Client;
use super::model::{Model, ToolCall};

/// Lines that loose matching confuses with each other, and text that replacement might expand.
const LINES: [&str; 12] =
    ["a", "  a", "a ", "b", "\tb", "", "c = \"x\"", "c = \u{201c}x\u{201d}", "$& $$", "d\\n", "e é", "fn f() {"];

fn lines(rng: &mut Rng, count: std::ops::Range<usize>) -> Vec<&'static str> {
    (0..rng.usize(count)).map(|_| rng.choice(LINES).unwrap()).collect()
}

fn file(rng: &mut Rng, lines: &[&str]) -> String {
    let end = if rng.u8(..5) == 0 { "\r\n" } else { "\n" };
    let (bom, last) = (if rng.u8(..10) == 0 { "\u{feff}" } else { "" }, if rng.u8(..5) == 0 { "" } else { end });
    format!("{bom}{}{last}", lines.join(end))
}

fn chunks(rng: &mut Rng, file: &[&str]) -> String {
    let (mut text, mut at) = (String::new(), 0);
    while at < file.len() && (text.is_empty() || rng.bool()) {
        let start = rng.usize(at..file.len());
        let anchor = (start > at && rng.u8(..3) == 0).then(|| file[rng.usize(at..=start)].trim_start());
        text += &anchor.map_or("@@\n".to_owned(), |anchor| format!("@@ {anchor}\n"));
        at = rng.usize(start..=file.len().min(start + 3));
        text.extend(file[start..at].iter().map(|line| format!("{}{line}\n", rng.choice([" ", "-"]).unwrap())));
        text.extend(lines(rng, 0..3).iter().map(|line| format!("+{line}\n")));
        if at == file.len() && rng.bool() {
            text += "*** End of File\n";
        }
    }
    text
}

/// What the hook would make of the call.
fn predicted(host: Host, (tool, input): ToolCall, before: Option<&str>) -> Option<Vec<u8>> {
    let event = match host {
        Host::OpenCode => json!({"directory": "/", "input": {"tool": tool}, "output": {"args": input}}),
        Host::Codex => json!({"cwd": "/", "tool_name": tool, "tool_input": {"command": input}}),
        _ => json!({"cwd": "/", "tool_name": tool, "tool_input": input}),
    };
    let EventKind::Before(call) = hosts::parse(host, event.to_string().as_bytes()).unwrap().kind else { panic!() };
    let Action::Edit { edits } = call.action else { panic!("{call:?}") };
    let before = before.map(|text| FileData { bytes: text.into(), mode: Mode::FILE });
    Some(predict::predict(host, &edits[0].op, before.as_ref()).ok()??.bytes)
}

fn compare(client: Client) {
    let number = |name: &str, usual: u64| std::env::var(name).map_or(usual, |text| text.parse().unwrap());
    let (mut rng, edits) = (Rng::with_seed(number("EDIT_SEED", 1)), number("EDITS", 40));
    let (fixture, model) = (Fixture::clean(), Model::start());
    client.configure(&fixture, &model.url);
    let mut agent = Agent::start(client, fixture.command(client.program()), client.unattended(), &fixture, &model);
    let (mut exact, mut wrong) = (0, Vec::new());
    for index in 0..edits * 4 {
        let (path, old_lines) = (fixture.project.join(format!("dist/{index}.md")), lines(&mut rng, 1..9));
        let (mut before, new_lines) = (Some(file(&mut rng, &old_lines)), lines(&mut rng, 0..3));
        let call = if rng.u8(..6) == 0 {
            before = before.filter(|_| rng.bool());
            client.write(&path, &file(&mut rng, &new_lines))
        } else if client.patches() {
            client.patch(&format!("*** Update File: {}\n{}", path.display(), chunks(&mut rng, &old_lines)))
        } else {
            let text: Vec<char> = old_lines.join("\n").chars().chain(['\n']).collect();
            let start = rng.usize(..text.len());
            let old = String::from_iter(&text[start..rng.usize(start + 1..=text.len())]);
            client.edit(&path, &old, &new_lines.join("\n"))
        };
        let Some(expected) = predicted(client.host(), call.clone(), before.as_deref()) else { continue };
        before.iter().for_each(|text| fixture.write(&path, text));
        agent.call(call.clone());
        let left = fs::read(&path).ok();
        if left.as_ref() != Some(&expected) {
            let [expected, left] = [expected, left.unwrap_or_default()].map(|bytes| crate::sandbox::text(&bytes));
            wrong.push(format!("{before:?} with {} is {left:?}, not {expected:?}", call.1));
        }
        exact += 1;
        if exact == edits {
            break;
        }
    }
    assert!(wrong.is_empty(), "{} of {exact} predictions were wrong:\n{}", wrong.len(), wrong.join("\n"));
    assert_eq!(exact, edits, "fewer than one edit in four could be predicted");
}

super::for_each_client!(compare: Claude, Codex, Gemini, Copilot, CopilotPatching, OpenCode, OpenCodePatching);
